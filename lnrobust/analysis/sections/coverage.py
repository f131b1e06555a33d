"""What was run, and everything that a mean could hide."""

import pandas as pd

from lnrobust.analysis.document import Section, Table, listed
from lnrobust.analysis.results import Results
from lnrobust.study import show
from lnrobust.text import counted

_PLACE = ["condition", "seed", "network", "strategy"]


def section(results: Results) -> Section:
    cells, done = results.cells, results.done
    counts = ", ".join(f"{(cells['status'] == state).sum():,} {state}" for state in ("done", "failed", "missing"))
    section = Section("Cells and settings", text=[f"{counted(len(cells), 'cell')}: {counts}.", *results.notes])
    if done.empty:
        section.findings.append("No cell has finished yet, so there is nothing to compare.")
    if len(open_cells := cells[(cells["status"] != "done") | (cells["cause"] != "")]):
        section.warnings.append(
            f"Of {counted(len(cells), 'cell')}: {counts}. Those with no result or a failure are listed."
        )
        section.items.append(_listing("unfinished", "missing or with a failure", open_cells, "status", "cause"))
    if len(done):
        _add_warnings(section, done)
    tuned = {row.strategy: results.places[row.Index].cell.strategy.tuned for row in done.itertuples()}
    section.warnings += [
        f"{label} was tuned ({listed(how.searched)}) in {counted(how.trials, 'trial')}, by {how.validation} validation "
        f"labels, on {how.on}."
        for label, how in tuned.items()
        if how
    ]
    section.items.append(Table("setup", f"What the n = {len(cells):,} cells were run with.", _setup(results)))
    return section


def _add_warnings(section: Section, done: pd.DataFrame) -> None:
    if len(collapsed := done[done["single_class"]]):
        section.warnings.append(
            f"{len(collapsed):,} of {counted(len(done), 'model')} predicted a single class for every test image. "
            "They stay in the means, and are marked."
        )
        section.items.append(_listing("single-class", "that predict a single class", collapsed, "run_id"))
    for tag in ("device", "precision"):
        if mixed := (done.groupby("block")[tag].nunique() > 1).sum():
            section.warnings.append(
                f"In {counted(mixed, 'setting')}, paired cells differ in {tag} ({listed(done[tag].unique())}), "
                "so their differences are not due to the method alone."
            )
    if "balanced_accuracy_unseen_units" in done:
        section.warnings.append(
            "Some test images share a patient or lesion with training images. Mean balanced accuracy is "
            f"{done['balanced_accuracy'].mean():.3f} on all test images and "
            f"{done['balanced_accuracy_unseen_units'].mean():.3f} on the others alone."
        )


def _listing(name: str, which: str, cells: pd.DataFrame, *columns: str) -> Table:
    frame = cells[[*_PLACE, *columns]].rename(columns={"condition": "setting"})
    return Table(name, f"Cells {which} (n = {len(cells):,}).", frame)


def _setup(results: Results) -> pd.DataFrame:
    info, done = results.info, results.done
    rows = {
        "data": f"{info.data} (content {info.data_digest[:12]})",
        "seeds": show(results.cells["seed"].unique().tolist()),
    }
    rows |= {"training": show(info.training)}
    if info.reduced_group:
        rows["reduced group"] = show(info.reduced_group)
    if len(done):
        rows["test images"] = f"{len(results.true_labels):,}"
        rows |= {tag: listed(done[tag].unique()) for tag in ("device", "precision")}
    for axis in ("noise", "network", "strategy"):
        for row, label in done[axis].drop_duplicates().items():
            pick = getattr(results.places[row].cell, axis)
            rows[f"{axis} {label}"] = show({"name": pick.name} | pick.options)
    for row, label in done.loc[done["brings_network"], "strategy"].drop_duplicates().items():
        rows[f"training of {label}"] = show(results.places[row].cell.own_recipe)
    return pd.DataFrame(rows.items(), columns=["item", "value"])
