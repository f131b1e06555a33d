"""Choosing what the review page shows, and in which order."""

import numpy as np
import pandas as pd

from lnrobust.analysis.document import Section
from lnrobust.auditing import page
from lnrobust.auditing.corrected import record, starting_table
from lnrobust.auditing.verdict import Verdict
from lnrobust.data import Listing
from lnrobust.study import DataOptions, digest

_THUMBNAIL_SIDE = 256


def review_page(
    listing: Listing, options: DataOptions, chosen: np.ndarray, verdict: Verdict, copies: pd.Series, summary: Section
) -> bytes:
    """`copies` numbers the sets with conflicting labels, by position. Their members show even if not audited."""
    rows, table = listing.rows, starting_table(listing, options)
    scores = {"chance": verdict.error_probability, "flagged": verdict.flagged}
    cases = pd.DataFrame(scores | {"suggested": verdict.suggested}, chosen).join(copies.rename("copies"), how="outer")
    cases = cases.sort_values("chance", ascending=False, kind="stable")

    wanted = cases.index[np.argsort(cases["copies"].isna(), kind="stable")]
    fitting = page.as_many_as_fit(page.pictures(rows.images.take(wanted.to_numpy()), _THUMBNAIL_SIDE))
    if len(fitting) < len(cases):
        summary.text.append(f"The page shows the first {len(fitting):,} images; its export holds every row.")
    cases = cases.join(pd.Series(fitting, wanted[: len(fitting)], object, "picture"), how="inner")

    at = cases.index.to_numpy()
    addresses = table.iloc[: len(rows), 0].to_numpy()
    cases = cases.round(4).assign(row=at, id=addresses[at])
    cases["suggested"] = cases["suggested"].fillna(pd.Series(rows.labels)).astype(int)
    return page.render(
        f"Audit of {listing.source.name}",
        summary,
        storage=digest([listing.source.origin, table.columns[1]]),
        # A decision outlasts a new audit, but not a new image under the old name.
        keys=[digest(pair)[:12] for pair in zip(addresses, rows.images.hashes.tolist(), strict=True)],
        classes=rows.classes,
        cases=cases,
        table=table,
        labels=rows.labels.tolist(),
        constants=record(listing, options),
        groups=rows.attributes.iloc[at],
    )
