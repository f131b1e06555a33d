"""Several studies, or several variants of one, side by side. Nothing is averaged across them."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from lnrobust.analysis import plots
from lnrobust.analysis.document import Plot, Section, Table
from lnrobust.analysis.results import SETTING, Results, matched
from lnrobust.analysis.sections.common import INTERVALS, bounds, verdict


def section(variants: Sequence[Results], looks: plots.Looks) -> Section:
    section = Section("Studies and variants side by side")
    variants = [results for results in variants if len(results.done)]
    rows = [
        {"variant": results.name, "data": results.info.data, "arm": arm, "n": len(own)}
        | {"mean": own["balanced_accuracy"].mean()}
        | bounds(results.interval(own))
        for results in variants
        for arm, own in results.pooled.groupby("arm", sort=False)
    ]
    if not rows:
        return section
    frame = pd.DataFrame(rows)
    points = frame.rename(columns={"arm": "series", "mean": "estimate", "95% low": "low", "95% high": "high"})
    points["label"] = frame["variant"] + ": " + frame["arm"]
    caption = f"Balanced accuracy over each variant's own n settings, which need not be alike. {INTERVALS}"
    section.items.append(Plot("variants", caption, partial(plots.intervals, points, looks, "Balanced accuracy")))
    section.items.append(Table("variants", caption, frame.rename(columns={"arm": "trained"})))
    _add_paired(section, variants)
    return section


def _add_paired(section: Section, variants: Sequence[Results]) -> None:
    """Set each variant against the first with the same data, on the cells that both have."""
    rows, first_with = [], dict[str, Results]()
    for results in variants:
        base = first_with.setdefault(results.info.data_digest, results)
        if base is results:
            continue
        own, others = matched(_identified(results), _identified(base), ["settings", *SETTING[1:]])
        for arm in own["arm"].unique():
            chosen = (own["arm"] == arm).to_numpy()
            gap = results.interval(own[chosen], others[chosen], base)
            row = {"A": results.name, "B": base.name, "trained": arm, "n": int(chosen.sum()), "A − B": gap.estimate}
            rows.append(row | bounds(gap))
            if arm == results.reference:
                section.findings.append(f"For {arm}, {results.name} minus {base.name} is {gap:+}{verdict(gap)}.")
    if rows:
        caption = f"Differences in balanced accuracy over n cells with the same data, noise and seed. {INTERVALS}"
        section.items.append(Table("variant-contrasts", caption, pd.DataFrame(rows)))


def _identified(results: Results) -> pd.DataFrame:
    """Labels are only unique within a study, so cells are matched by their options."""
    cells = [place.cell for place in results.places]
    picks = [str([(pick.name, pick.options) for pick in (cell.noise, cell.network, cell.strategy)]) for cell in cells]
    groups = [str(cell.reduced_group) if cell.reduction else "" for cell in cells]
    return results.done.assign(settings=[pick + group for pick, group in zip(picks, groups, strict=True)])
