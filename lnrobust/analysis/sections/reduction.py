"""Corruption against reduction: heat maps, and the arms ranked by performance and by sensitivity."""

from functools import partial

import pandas as pd

from lnrobust.analysis import plots
from lnrobust.analysis.document import Plot, Section, Table
from lnrobust.analysis.results import Results, complete_blocks, contenders, matched, percent
from lnrobust.analysis.sections.common import bounds, interval_note
from lnrobust.analysis.sections.groups import MACRO, large_groups, scores_by_class, targeted_attribute
from lnrobust.text import slug

_MOST_CLASS_PANELS = 8
_FEWEST_SETTINGS_FOR_A_MAP = 3


def section(results: Results, looks: plots.Looks) -> Section | None:
    reduced = results.done["reduction"].nunique() > 1
    if not (reduced or results.arm_kind == "network"):
        return None
    section = Section("Corruption × reduction" if reduced else "Networks")
    _add_ranking(section, results)
    done = results.done.dropna(subset="rate")
    noises = done.loc[done["rate"] != 0, "noise"].unique().tolist() or ["none"]
    for arm in results.arms if reduced else ():
        for noise in noises:
            cells = done[(done["arm"] == arm) & ((done["noise"] == noise) | (done["rate"] == 0))]
            if cells["condition"].nunique() >= _FEWEST_SETTINGS_FOR_A_MAP:
                section.items += _heat_maps(results, cells, arm if len(noises) == 1 else f"{arm}, {noise}")
    return section if section.items else None


def _heat_maps(results: Results, cells: pd.DataFrame, subject: str) -> list[Plot]:
    names = dict(enumerate([*results.classes, MACRO]))
    if len(results.classes) > _MOST_CLASS_PANELS:
        names = {len(results.classes): MACRO}
    groups = large_groups(results, targeted_attribute(results))
    scores = {group: scores_by_class(results, cells, rows) for group, rows in groups.items()}
    figures = []
    for score in ("precision", "recall"):
        maps = {
            f"{name}, {group}": cells.assign(value=scores[group][score][:, column])
            .pivot_table("value", "rate", "reduction", dropna=False)
            .sort_index(ascending=False)
            .rename(index=percent, columns=percent)
            for group in groups
            for column, name in names.items()
        }
        draw = partial(plots.heat_maps, maps, "Reduction", "Corruption", score.capitalize(), columns=len(names))
        caption = f"Test {score} of {subject} by class and group: means over up to {cells['seed'].nunique()} seeds."
        figures.append(Plot(f"{score}-{slug(subject)}", f"{caption} Grey cells have no result.", draw))
    return figures


def _add_ranking(section: Section, results: Results) -> None:
    shared = complete_blocks(contenders(results.done))
    untouched = shared.index.isin(results.clean.index)
    changed, baseline = matched(shared[~untouched], shared[untouched], ["arm", "seed"])
    if changed.empty:
        return
    rows = []
    for arm in changed["arm"].unique():
        after, before = changed[changed["arm"] == arm], baseline[baseline["arm"] == arm]
        loss = results.interval(before, after)
        rows.append(
            {results.arm_kind: arm, "n": len(after), "untouched": before["balanced_accuracy"].mean()}
            | {"changed": after["balanced_accuracy"].mean(), "mean loss": loss.estimate}
            | bounds(loss)
            | {"single-class models": pd.concat([after, before.drop_duplicates("block")])["single_class"].sum()}
        )
    frame = pd.DataFrame(rows).sort_values("changed", ascending=False, kind="stable")
    frame["performance rank"] = frame["changed"].rank(ascending=False, method="min").astype(int)
    frame["sensitivity rank"] = frame["mean loss"].rank(method="min").astype(int)
    caption = (
        "Balanced accuracy on untouched data, and its mean over the n corrupted or reduced settings that all finished. "
        "Rank 1 is the highest such mean, and the smallest loss; a model that learns nothing also loses nothing. "
    )
    section.items.append(Table("sensitivity", caption + interval_note(shared), frame))
    collapsed = baseline.groupby("arm")["single_class"].all()
    if len(learners := frame[~frame.iloc[:, 0].map(collapsed)]) > 1:
        best, steadiest = frame.iloc[0], learners.sort_values("mean loss").iloc[0]
        section.findings.append(
            f"On corrupted or reduced data {best.iloc[0]} performs best ({best['changed']:.3f}), and "
            f"{steadiest.iloc[0]} loses least ({steadiest['mean loss']:.3f}, from {steadiest['untouched']:.3f})."
        )
