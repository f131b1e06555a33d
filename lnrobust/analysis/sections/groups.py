"""Scores within each patient group, before and after the corruption."""

from functools import partial

import numpy as np
import pandas as pd

from lnrobust import metrics
from lnrobust.analysis import plots
from lnrobust.analysis.document import Plot, Section, Table
from lnrobust.analysis.results import FEWEST_GROUP_ROWS, Results, matched
from lnrobust.analysis.sections.classes import CLASS_SCORES
from lnrobust.analysis.sections.common import at_endpoint
from lnrobust.text import counted, slug

MACRO = "macro mean"
_GAPS = {
    "worst_group_recall": "worst-group recall",
    "equalised_odds_gap": "equalised-odds gap",
    "demographic_parity_gap": "demographic-parity gap",
}


def targeted_attribute(results: Results) -> str | None:
    """The first attribute by which noise or reduction picks its rows."""
    groups = [results.info.reduced_group, *(place.cell.noise.options.get("group") for place in results.places)]
    named = {name.strip().lower() for group in groups if isinstance(group, dict) for name in group}
    return next((name for name in results.rows.attributes if name.lower() in named), None)


def large_groups(results: Results, attribute: str | None) -> dict[str, np.ndarray]:
    """Mark all test rows, then those of each group that has enough of them."""
    groups = results.groups(attribute) if attribute else {}
    large = {f"{attribute} = {name}": rows for name, rows in groups.items() if rows.sum() >= FEWEST_GROUP_ROWS}
    return {"all": np.ones(len(results.true_labels), dtype=bool)} | large


def scores_by_class(results: Results, cells: pd.DataFrame, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return precision, recall and F1 as (cells, K + 1) arrays whose last column is the macro mean."""
    confusions = results.confusions(cells, rows)
    scores = {name: score(confusions) for name, score in CLASS_SCORES.items()}
    return {name: np.column_stack([each, metrics.mean_of_known(each)]) for name, each in scores.items()}


def section(results: Results, looks: plots.Looks) -> Section | None:
    if not results.rows.attributes:
        return None
    section = Section("Patient groups")
    if attribute := targeted_attribute(results):
        for arm in results.arms:
            _add_before_and_after(section, results, arm, attribute)
    settings = results.grid.groupby(["condition", "arm"], sort=False)
    gaps = pd.concat(
        settings.agg(n=("seed", "size"), **{title: (f"{name}.{attribute}", "mean") for name, title in _GAPS.items()})
        .reset_index(names=["setting", results.arm_kind])
        .assign(attribute=attribute)
        for attribute in results.rows.attributes
    )
    caption = (
        "Means over n seeds. Worst-group recall is the lowest recall of any class in any group. A gap is the widest "
        "difference between two groups, for any class against the rest: in true- or false-positive rate (equalised "
        f"odds), or in how often it is predicted (parity). Rates on under {FEWEST_GROUP_ROWS} images are left out."
    )
    section.items.append(Table("fairness", caption, gaps[["attribute", *gaps.columns[:-1]]]))
    section.items.append(Table("groups", "Scores by group and class: means over n seeds.", _group_table(results)))
    return section


def _group_table(results: Results) -> pd.DataFrame:
    done, names, parts = results.done, [*results.classes, MACRO], []
    for attribute in results.rows.attributes:
        for group, rows in results.groups(attribute).items():
            support = [*np.bincount(results.true_labels[rows], minlength=len(results.classes)), rows.sum()]
            cells = done.loc[done.index.repeat(len(names)), ["condition", "arm"]].assign(
                group=f"{attribute} = {group}",
                **{"class": np.tile(names, len(done)), "test images": np.tile(support, len(done))},
                **{name: each.ravel() for name, each in scores_by_class(results, done, rows).items()},
            )
            parts.append(cells)
    grouped = pd.concat(parts).groupby(["condition", "arm", "group", "class", "test images"], sort=False)
    frame = grouped.agg(n=("recall", "size"), **{name: (name, "mean") for name in CLASS_SCORES}).reset_index()
    return frame.rename(columns={"condition": "setting", "arm": results.arm_kind})


def _add_before_and_after(section: Section, results: Results, arm: str, attribute: str) -> None:
    """Set clean labels against the designated endpoint, or else against the highest rate."""
    changed = at_endpoint(results)
    if changed is None or changed.empty:
        changed = results.done[results.done["arm"] == arm].sort_values(["rate", "reduction"], ascending=[True, False])
        changed = changed[changed["condition"] == changed["condition"].iloc[-1]]
    after, before = matched(changed[changed["arm"] == arm], results.clean, ["arm", "seed"])
    if after.empty or after.index.equals(before.index):
        return
    groups, where = large_groups(results, attribute), after["condition"].iloc[0]
    groups = {name: rows for name, rows in groups.items() if name != "all"} or groups
    values = {
        (f"{score.capitalize()}, {group}", state): scores_by_class(results, cells, rows)[score].mean(0)
        for score in ("precision", "recall")
        for group, rows in groups.items()
        for state, cells in {"clean": before, where: after}.items()
    }
    frame = pd.DataFrame(values, index=[*results.classes, MACRO]).stack(0).swaplevel()
    draw = partial(plots.bars, frame, plots.graded(frame.columns), "Score")
    caption = f"Precision and recall of {arm} before and after ({where}): means over {counted(len(after), 'seed')}."
    section.items.append(Plot(f"before-after-{slug(arm)}", caption, draw))
    if arm == results.reference:
        macro = {group: frame.loc[f"Recall, {group}", MACRO] for group in groups}
        changes = "; ".join(
            f"from {each['clean']:.3f} to {each[where]:.3f} for {group}" for group, each in macro.items()
        )
        section.findings.append(
            f"With {where}, the macro recall of {arm} goes {changes} ({counted(len(after), 'seed')})."
        )
