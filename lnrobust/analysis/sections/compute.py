"""What each arm cost, and what it was allowed to know."""

from lnrobust.analysis import plots
from lnrobust.analysis.document import Section, Table
from lnrobust.analysis.results import Results


def section(results: Results, looks: plots.Looks) -> Section:
    cells = results.grid.assign(total=results.grid["seconds"] + results.grid["warmup_seconds"])
    times = {"training seconds": "seconds", "warm-up seconds": "warmup_seconds", "total seconds": "total"}
    frame = cells.groupby("arm", sort=False).agg(
        n=("seed", "size"),
        **{title: (name, "median") for title, name in times.items()},
        privileges=("privileges", "first"),
    )
    frame.insert(4, "relative cost", frame["total seconds"] / frame["total seconds"].get(results.reference))
    caption = (
        f"Median wall-clock time over n cells, relative to {results.reference}. A warm-up is shared, but is counted in "
        "full for each that needs it. Privileges: being told the expected share of flipped labels, and letting clean "
        "validation labels decide something. Users with real noise have neither."
    )
    return Section(
        "Compute and privileges", items=[Table("compute", caption, frame.reset_index(names=results.arm_kind))]
    )
