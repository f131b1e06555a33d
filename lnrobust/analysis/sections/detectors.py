"""How well each detector finds the flipped labels."""

from functools import partial

import numpy as np
import pandas as pd

from lnrobust.analysis import plots
from lnrobust.analysis.bootstrap import seed_interval
from lnrobust.analysis.document import Plot, Section, Table
from lnrobust.analysis.results import DETECTION_SCORES, Results, matched
from lnrobust.analysis.sections.common import bounds, mean_points, verdict

_TITLES = {name: name.replace("_", " ") for name in DETECTION_SCORES} | {
    "auc": "AUC",
    "within_label_auc": "within-label AUC",
}
_FEWEST_ROWS_IN_A_BIN = 20


def section(results: Results, looks: plots.Looks) -> Section | None:
    rows = results.detectors.dropna(subset="auc")
    rows = rows[rows["reduction"] == rows["reduction"].min()]
    if rows.empty:
        return None
    if rows["network"].nunique() > 1:
        rows = rows.assign(detector=rows["detector"] + " · " + rows["network"])
    by_detector, looks = dict(iter(rows.groupby("detector", sort=False))), plots.graded(rows["detector"])

    frame = rows.groupby("detector", sort=False).agg(
        n=("auc", "size"), **{title: (name, "mean") for name, title in _TITLES.items()}
    )
    frame.insert(2, "AUC SD", rows.groupby("detector")["auc"].std())
    by_noise = rows.groupby(["noise", "detector"], sort=False).agg(
        n=("auc", "size"), **{title: (name, "mean") for name, title in _TITLES.items()}
    )
    caption = (
        "Detectors against the true mask: means over n noisy settings. Within-label AUC compares only rows with one "
        "given label, so knowing how rare a label is scores 0.5. Precision and recall flag as many rows as were "
        "flipped, which makes them equal. Calibration error is over ten equal-width bins."
    )
    panels = {
        _TITLES[name]: {detector: own[name].dropna().to_numpy() for detector, own in by_detector.items()}
        for name in ("auc", "within_label_auc")
    }
    box_caption = f"Detector AUCs over {frame['n'].max()} noisy settings: quartiles and ranges. Dotted: chance."
    section = Section("Detectors", findings=[_finding(frame)])
    section.items += [
        Plot("detector-auc", box_caption, partial(plots.boxes, panels, looks, 0.5)),
        Table("detectors", caption, frame.reset_index()),
    ]
    if rows["noise"].nunique() > 1:
        section.items.append(
            Table("detectors-by-noise", "The same by noise model, over n settings.", by_noise.reset_index())
        )
    _add_contrasts(section, results, by_detector)
    if rows["rate"].nunique() > 1:
        points = mean_points(rows.dropna(subset="rate"), "precision", panel="noise", series="detector")
        caption = (
            "Precision at the true prevalence: means ± standard errors over seeds. Chance equals the realised rate."
        )
        draw = partial(plots.lines, points, looks, "Nominal noise rate", "Precision")
        section.items.append(Plot("detector-precision", caption, draw))
    if len(points := _reliability(rows)):
        caption = (
            f"Calibration, pooled over settings, in bins of at least {_FEWEST_ROWS_IN_A_BIN} rows. Dotted: perfect."
        )
        draw = partial(plots.lines, points, looks, "Suspicion", "Share flipped", unit_square=True)
        section.items.append(Plot("detector-calibration", caption, draw))
    return section


def _finding(frame: pd.DataFrame) -> str:
    best = frame["AUC"].idxmax()
    text = f"The detector with the highest AUC is {best} ({frame.at[best, 'AUC']:.3f})"
    if "rarity" in frame.index and best != "rarity":
        text += f"; rarity, which sees no image, has {frame.at['rarity', 'AUC']:.3f}"
    if (within := frame["within-label AUC"]).notna().any():
        text += f". Within labels the highest is {within.idxmax()} ({within.max():.3f}, where chance is 0.5)"
    return f"{text}."


def _add_contrasts(section: Section, results: Results, by_detector: dict[str, pd.DataFrame]) -> None:
    rows = []
    for a, b in (pair for pair in results.options.contrasts if set(pair) <= by_detector.keys()):
        first, second = matched(by_detector[a], by_detector[b], ["block"])
        for name in ("auc", "within_label_auc") if len(first) else ():
            gap = seed_interval(first[name].to_numpy() - second[name].to_numpy(), first["seed"].to_numpy())
            rows.append({"A": a, "B": b, "score": _TITLES[name], "n": len(first), "A − B": gap.estimate} | bounds(gap))
            if name == "auc":
                section.findings.append(f"In detector AUC, {a} minus {b} is {gap:+}{verdict(gap)}.")
    if rows:
        caption = "The study's named contrasts over n settings, with Student's 95% intervals over the seeds' means."
        section.items.append(Table("detector-contrasts", caption, pd.DataFrame(rows)))


def _reliability(rows: pd.DataFrame) -> pd.DataFrame:
    curves = []
    for (noise, detector), own in rows.groupby(["noise", "detector"], sort=False):
        table = np.sum(own["reliability"].tolist(), axis=0)
        count, expected, found = table[:, table[0] >= _FEWEST_ROWS_IN_A_BIN]
        curves.append(pd.DataFrame({"panel": noise, "series": detector, "x": expected / count, "y": found / count}))
    return pd.concat(curves)
