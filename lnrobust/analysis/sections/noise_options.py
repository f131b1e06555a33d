"""Accuracy against corruption where a number of the noise model is swept, such as a balance or a portion."""

from functools import partial

import pandas as pd

from lnrobust.analysis import plots
from lnrobust.analysis.document import Plot, Section, Table
from lnrobust.analysis.results import Results, percent
from lnrobust.analysis.sections.common import mean_points, with_clean


def swept_numbers(results: Results) -> list[str]:
    """Return the columns of the noise options that take several numeric values."""
    options = results.noisy.filter(regex=r"^noise\.").select_dtypes("number")
    return [name for name in options if options[name].nunique() > 1]


def section(results: Results, looks: plots.Looks) -> Section | None:
    if not (swept := swept_numbers(results)):
        return None
    noisy = results.noisy.dropna(subset=swept, how="all").dropna(subset="rate").sort_values(swept, kind="stable")
    if noisy.empty:
        return None
    cells = with_clean(results)
    cells = cells[cells["noise"].isin(noisy["noise"])]
    names = " and ".join(name.removeprefix("noise.") for name in swept)
    section = Section(f"Corruption by {names}")
    for x, label in {"rate": "Nominal corruption", "realised_rate": "Realised share of flipped labels"}.items():
        points = mean_points(cells, "accuracy", panel="arm", series="noise", x=x)
        draw = partial(plots.lines, points, plots.graded(noisy["noise"]), label, "Accuracy")
        caption = f"Test accuracy against the {label.lower()}: means ± standard errors over seeds."
        section.items.append(Plot(f"accuracy-by-{x.replace('_', '-')}", caption, draw))

    scores = {"realised rate": "realised_rate", "accuracy": "accuracy", "balanced accuracy": "balanced_accuracy"}
    table = noisy.groupby(["arm", "noise", "rate"], sort=False).agg(
        n=("seed", "size"), **{name: (column, "mean") for name, column in scores.items()}, AUC=("auc", "mean")
    )
    frame = table.reset_index().rename(columns={"arm": results.arm_kind})
    section.items.append(Table("noise-options", "Means over n seeds.", frame))

    own = frame[frame[results.arm_kind] == results.reference]
    if len(top := own[own["rate"] == own["rate"].max()].sort_values("accuracy")) > 1:
        worst, best = top.iloc[0], top.iloc[-1]
        clean = results.clean[results.clean["arm"] == results.reference]["accuracy"].mean()
        section.findings.append(
            f"At {percent(worst['rate'])} corruption, the accuracy of {results.reference} runs from "
            f"{worst['accuracy']:.3f} under {worst['noise']} to {best['accuracy']:.3f} under {best['noise']}"
            + ("." if pd.isna(clean) else f"; on clean labels it is {clean:.3f}.")
        )
    return section
