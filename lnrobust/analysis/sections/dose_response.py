"""How a two-class model's AUC falls as the rate rises, and where the fall first shows."""

from functools import partial

import numpy as np
import pandas as pd

from lnrobust import metrics
from lnrobust.analysis import plots, statistics
from lnrobust.analysis.document import Plot, Section, Table
from lnrobust.analysis.results import Results, matched, percent
from lnrobust.analysis.sections.common import with_clean
from lnrobust.analysis.sections.noise_options import swept_numbers

_TESTS = {"Hanley–McNeil": "p (Hanley–McNeil)", "DeLong–Holm": "p (DeLong, Holm)"}
_WITH_SEEDS = "p (with seeds, Holm)"
_FEWEST_SUBCLASS_ROWS = 5


def section(results: Results, looks: plots.Looks) -> Section | None:
    two_classes = len(results.classes) == 2 and np.bincount(results.true_labels, minlength=2).min() > 1
    if not two_classes or results.clean.empty or results.noisy["rate"].nunique() < 2 or swept_numbers(results):
        return None
    cells = with_clean(results).sort_values("rate", kind="stable")
    doses = dict(iter(cells.groupby(["noise", "arm"], sort=False)))
    frame = pd.concat([_dose_table(results, own).assign(noise=noise, arm=arm) for (noise, arm), own in doses.items()])
    frame = frame[["noise", "arm", *frame.columns[:-2]]]

    section = Section("Dose response")
    for (noise, arm), own in frame[frame["arm"] == results.reference].groupby(["noise", "arm"], sort=False):
        if own["AUC change"].notna().any():
            section.findings.append(_finding(own, f"{arm} under {noise} noise"))
    points = frame.rename(columns={"noise": "panel", "arm": "series", "rate": "x"})
    for score, error, bars in (
        ("AUC", points["SE"], "Hanley–McNeil standard errors"),
        ("F1", points["F1 SD"] / np.sqrt(points["n"]), "standard errors over seeds"),
    ):
        draw = partial(plots.lines, points.assign(y=points[score], error=error), looks, "Noise rate (log scale)", score)
        caption = f"Mean test {score} for '{results.classes[1]}' against the rate. Bars are {bars}."
        section.items.append(Plot(f"dose-{score.lower()}", caption, partial(draw, log_x=True)))
    section.items.append(_roc_plot(results, doses))
    caption = (
        "Each rate against clean labels, over n seeds. Hanley–McNeil treats the two AUCs as independent and is not "
        "adjusted. DeLong pairs them on the test images. Both take the trained models as fixed; the last test adds "
        "the spread over seeds. The detectable drop is the smallest that it would find with 80% power."
    )
    section.items.append(Table("dose-response", caption, frame.rename(columns={"arm": results.arm_kind})))
    _add_subclasses(section, results, cells)
    return section


def _dose_table(results: Results, cells: pd.DataFrame) -> pd.DataFrame:
    positive = results.true_labels == 1
    error = partial(statistics.hanley_mcneil, positives=positive.sum(), negatives=(~positive).sum())
    rows = []
    for rate, own in cells.groupby("rate"):
        f1 = pd.Series(metrics.f1_scores(results.confusions(own))[:, 1])
        row = {"rate": rate, "n": len(own), "AUC": own["auc"].mean(), "SE": error(own["auc"].mean())}
        row |= {"SD": own["auc"].std(), "F1": f1.mean(), "F1 SD": f1.std()}
        after, before = matched(own, cells[cells["rate"] == 0], ["seed"])
        row |= dict.fromkeys(["AUC change", *_TESTS.values(), _WITH_SEEDS, "detectable drop"], np.nan)
        if rate and len(after):
            change = statistics.auc_change(positive, results.positive[after.index], results.positive[before.index])
            unpaired = np.hypot(error(after["auc"].mean()), error(before["auc"].mean()))
            row |= {
                "AUC change": change.change,
                _TESTS["Hanley–McNeil"]: statistics.two_sided_p(change.change, unpaired),
                _TESTS["DeLong–Holm"]: statistics.two_sided_p(change.change, change.image_error),
                _WITH_SEEDS: statistics.two_sided_p(change.change, change.error, change.freedom),
                "detectable drop": change.detectable(cells["rate"].nunique() - 1),
            }
        rows.append(row)
    frame = pd.DataFrame(rows)
    for name in (_TESTS["DeLong–Holm"], _WITH_SEEDS):
        frame[name] = statistics.holm(frame[name].to_numpy())
    return frame


def _finding(table: pd.DataFrame, subject: str) -> str:
    def first(column: str) -> str:
        rates = table.loc[table[column] < statistics.ALPHA, "rate"]
        return percent(rates.iloc[0]) if len(rates) else "no rate"

    low, high = table.iloc[0], table.iloc[-1]
    fixed = " and ".join(f"{first(column)} by {name}" for name, column in _TESTS.items())
    text = f"The AUC of {subject} goes from {low['AUC']:.3f} on clean labels to {high['AUC']:.3f} at "
    text += f"{percent(high['rate'])}. It first differs from clean at {fixed}"
    if table[_WITH_SEEDS].isna().all():
        return f"{text}; with one seed, the luck of training is not allowed for."
    smallest, largest = table["detectable drop"].agg(["min", "max"])
    return (
        f"{text}, and at {first(_WITH_SEEDS)} once the spread over seeds is allowed for. "
        f"Drops of {smallest:.3f} to {largest:.3f}, depending on the rate, could have been detected."
    )


def roc_curve(positive: np.ndarray, scores: np.ndarray, false_positive_rates: np.ndarray) -> np.ndarray:
    """The true-positive rate at each of the given false-positive rates."""
    _, level = np.unique(-scores, return_inverse=True)
    false, true = (np.bincount(level, rows).cumsum() / rows.sum() for rows in (~positive, positive))
    return np.interp(false_positive_rates, [0, *false], [0, *true])


def _roc_plot(results: Results, doses: dict[tuple[str, str], pd.DataFrame]) -> Plot:
    grid, positive = np.linspace(0, 1, 201), results.true_labels == 1
    curves = [
        pd.DataFrame({"panel": f"{arm}, {noise}", "series": percent(rate), "x": grid}).assign(
            y=np.mean([roc_curve(positive, scores, grid) for scores in results.positive[own.index]], axis=0)
        )
        for (noise, arm), cells in doses.items()
        for rate, own in cells.groupby("rate")
    ]
    looks = plots.graded(map(percent, np.unique(results.grid["rate"].dropna())))
    draw = partial(plots.lines, pd.concat(curves), looks, "False-positive rate", "True-positive rate")
    return Plot("roc", "ROC curves at each rate, averaged over seeds.", partial(draw, unit_square=True, marked=False))


def _add_subclasses(section: Section, results: Results, cells: pd.DataFrame) -> None:
    normal, rows = results.true_labels == 0, []
    for name, marks in results.rows.subclasses.items():
        diseased = np.array(marks) & ~normal
        if diseased.sum() < _FEWEST_SUBCLASS_ROWS:
            continue
        either = diseased | normal
        for (noise, arm, rate), own in cells.groupby(["noise", "arm", "rate"], sort=False):
            auc = float(
                np.mean([metrics.auc(diseased[either], scores[either]) for scores in results.positive[own.index]])
            )
            rows.append(
                {"subclass": name, "test images": int(diseased.sum()), "noise": noise, results.arm_kind: arm}
                | {
                    "rate": rate,
                    "n": len(own),
                    "AUC": auc,
                    "SE": statistics.hanley_mcneil(auc, diseased.sum(), normal.sum()),
                }
            )
    if (frame := pd.DataFrame(rows)).empty or frame["subclass"].nunique() < 2:
        return
    points = frame.rename(columns={"subclass": "series", "rate": "x", "AUC": "y"})
    points["panel"] = frame[results.arm_kind] + ", " + frame["noise"]
    caption = f"AUC of each subclass with at least {_FEWEST_SUBCLASS_ROWS} test images against '{results.classes[0]}'"
    draw = partial(plots.lines, points, plots.graded(frame["subclass"]), "Noise rate (log scale)", "AUC", log_x=True)
    section.items.append(Plot("subclasses", f"{caption}, averaged over seeds.", draw))
    section.items.append(Table("subclasses", f"{caption}, over n seeds, with Hanley–McNeil errors.", frame))
