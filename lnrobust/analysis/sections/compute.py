"""What each arm cost, and what it was allowed to know."""

import pandas as pd

from lnrobust.analysis import plots
from lnrobust.analysis.document import Section, Table, listed
from lnrobust.analysis.results import Results


def section(results: Results, looks: plots.Looks) -> Section:
    cells = results.grid.assign(total=results.grid["seconds"] + results.grid["warmup_seconds"])
    times = {"training seconds": "seconds", "warm-up seconds": "warmup_seconds", "total seconds": "total"}
    frame = cells.groupby("arm", sort=False).agg(
        n=("seed", "size"),
        **{title: (name, "median") for title, name in times.items()},
        privileges=("privileges", "first"),
        pretraining=("pretraining", "first"),
    )
    frame.insert(4, "relative cost", frame["total seconds"] / frame["total seconds"].get(results.reference))
    caption = (
        f"Median wall-clock time over n cells, relative to {results.reference}. A warm-up or noise estimate is shared, "
        "but is counted in full for each that needs it. Embedding a data set is done once, and is not counted. "
        "Privileges: being told the expected share of flipped labels, and letting clean validation labels decide "
        "something. Users with real noise have neither."
    )
    table = Table("compute", caption, frame.reset_index(names=results.arm_kind))
    return Section("Compute and privileges", warnings=_unlike(cells), items=[table])


def _unlike(cells: pd.DataFrame) -> list[str]:
    """Name the arms with an advantage that the others lack."""
    advantages = {
        "Own network and recipe": cells["brings_network"],
        "Pretrained weights": cells["pretraining"] != "none",
    }
    found = [
        f"{name}: {listed(cells.loc[has, 'arm'].unique())}." for name, has in advantages.items() if has.nunique() > 1
    ]
    return [" ".join(["The comparison is not like for like.", *found])] if found else []
