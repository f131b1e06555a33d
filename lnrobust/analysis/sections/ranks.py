"""Whether the arms differ: ranks, all pairs, and the contrasts that the study names."""

import itertools
from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from lnrobust.analysis import plots, statistics
from lnrobust.analysis.bootstrap import Interval
from lnrobust.analysis.document import Plot, Section, Table, p_text
from lnrobust.analysis.results import Results, matched
from lnrobust.analysis.sections.common import bounds, interval_note, verdict

_MOST_ARMS_FOR_ALL_PAIRS = 12


def section(results: Results, looks: plots.Looks) -> Section | None:
    arms = list(results.pooled["arm"].unique())
    if len(arms) < 2:
        return None
    section = Section("Ranks and contrasts")
    section.text.append(
        "The settings reuse one data set and a few seeds, so they are not independent and the p-values are "
        "exploratory. The intervals allow for that sharing."
    )
    scores = results.shared.pivot(index="block", columns="arm", values="balanced_accuracy")
    if len(scores) < statistics.FEWEST_BLOCKS:
        section.text.append(
            f"Tests need at least {statistics.FEWEST_BLOCKS} settings that all have finished, "
            f"and this study has {len(scores)}, so they give no p-value."
        )
    elif len(scores.columns) > 2:
        _add_friedman(section, scores, results.arm_kind, looks)

    named = [pair for pair in results.options.contrasts if set(pair) <= set(arms)]
    known = {*arms, *results.detectors["detector"]}
    for pair in results.options.contrasts:
        if not set(pair) <= known:
            section.text.append(f"The contrast of {pair[0]} with {pair[1]} is left out: one has no finished cell here.")
    if len(frame := _contrasts(results, results.pooled, named)):
        caption = "The study's named contrasts, each on the n settings that both finished."
        section.items += _show_contrasts("contrasts", caption, frame, results, looks)
        for row in frame.itertuples(index=False):
            difference = Interval(*row[3:6])
            section.findings.append(f"{row.A} minus {row.B} is {difference:+}{verdict(difference)}.")

    order = list(scores.mean().sort_values(ascending=False, kind="stable").index)
    few = len(order) <= _MOST_ARMS_FOR_ALL_PAIRS
    pairs = itertools.combinations(order, 2) if few else [(order[0], arm) for arm in order[1:]]
    if len(frame := _contrasts(results, results.shared, pairs)):
        caption = f"{'All pairs' if few else 'The best against each other'}, on the n settings that all finished."
        section.items.append(_show_contrasts("pairs", caption, frame, results, looks)[0])
    return section


def _add_friedman(section: Section, scores: pd.DataFrame, kind: str, looks: plots.Looks) -> None:
    blocks, arms = scores.shape
    chi_square, p = statistics.friedman(scores.to_numpy())
    ranks = pd.Series(statistics.mean_ranks(scores.to_numpy()), scores.columns).sort_values()
    difference = statistics.critical_difference(arms, blocks)
    outcome = "differ" if p < statistics.ALPHA else "do not clearly differ"
    test = f"Friedman χ²({arms - 1}) = {chi_square:.1f}, p = {p_text(p)}, n = {blocks}"
    section.findings.append(f"The ranks {outcome} ({test}; exploratory).")
    caption = f"Mean ranks over {blocks} settings. A bar joins those within Nemenyi's critical difference at 0.05."
    section.items.append(
        Plot("critical-difference", caption, partial(plots.critical_difference, ranks, difference, looks))
    )
    frame = pd.DataFrame({kind: ranks.index, "n": blocks, "mean rank": ranks.to_numpy()})
    section.items.append(Table("ranks", f"Rank 1 is the best. {test}; critical difference {difference:.3f}.", frame))


def _contrasts(results: Results, cells: pd.DataFrame, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    rows = []
    for a, b in pairs:
        first, second = matched(cells[cells["arm"] == a], cells[cells["arm"] == b], ["block"])
        if first.empty:
            continue
        differences = (first["balanced_accuracy"].to_numpy() - second["balanced_accuracy"].to_numpy()).round(12)
        interval = results.interval(first, second)
        record = "/".join(str((np.sign(differences) == sign).sum()) for sign in (1, 0, -1))
        row = {"A": a, "B": b, "n": len(first), "A − B": interval.estimate} | bounds(interval)
        rows.append(row | {"wins/ties/losses": record, "p (Wilcoxon)": statistics.wilcoxon(differences)})
    frame = pd.DataFrame(rows)
    return frame.assign(**{"p (Holm)": statistics.holm(frame["p (Wilcoxon)"].to_numpy())}) if rows else frame


def _show_contrasts(
    name: str, caption: str, frame: pd.DataFrame, results: Results, looks: plots.Looks
) -> list[Table | Plot]:
    note = interval_note(results.pooled)
    points = frame.rename(columns={"A": "series", "A − B": "estimate", "95% low": "low", "95% high": "high"})
    points["label"] = frame["A"] + " − " + frame["B"]
    draw = partial(plots.intervals, points, looks, "Difference in balanced accuracy", zero=True)
    return [
        Table(name, f"{caption} Holm's adjustment covers this table. {note}", frame),
        Plot(name, f"{caption} {note}", draw),
    ]
