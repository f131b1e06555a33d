"""A search as a chapter: its history, the options' importances, and the surface over two of them."""

import warnings
from functools import partial

import numpy as np
import optuna
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

from lnrobust.analysis.document import Chapter, Plot, Section, Table, listed
from lnrobust.study import show
from lnrobust.text import counted, slug
from lnrobust.tuning.search import Search
from lnrobust.tuning.space import Dimension
from lnrobust.tuning.trials import Trial, as_optuna, best
from lnrobust.tuning.tuned import described

SCORE = "val_balanced_accuracy"
_AXIS = "validation balanced accuracy"
_FEWEST_TRIALS = 4
_NEAR_CHANCE = 0.02
_GRID = 40


def trial_frame(search: Search) -> pd.DataFrame:
    rows = [
        {"trial": number, "state": trial.state, SCORE: trial.score}
        | {name: show(value) if isinstance(value, dict | list) else value for name, value in trial.values.items()}
        | {"cause": trial.cause}
        for number, trial in sorted(search.trials.items())
    ]
    return pd.DataFrame(rows)


def chapter(search: Search) -> Chapter:
    frame, space, winner = trial_frame(search), search.space, best(search.trials.values())
    states = listed(f"{count} {state}" for state, count in frame["state"].value_counts().items())
    ranges = listed(f"{name} over {text}" for name, text in space.describe().items())
    section = Section(
        "Search", text=[f"{counted(len(frame), 'trial')} ({states}) of {ranges}, on {described(search.settings)}."]
    )
    if winner is None:
        section.warnings.append(f"No trial was completed: {frame['cause'].iloc[0]}")
    else:
        if winner.score < search.chance + _NEAR_CHANCE:
            section.warnings.append("Even the best trial is near chance, so its values mean little. Train for longer.")
        section.findings.append(_finding(winner, search.trials[0]))
        section.items += [Plot("history", "Each trial, and the best so far.", partial(_history, frame))]
        section.items += _analyses(search, frame)
    shown = frame.assign(**{name: frame[name].map(show) for name in space.dimensions})
    section.items.append(Table("trials", "The trials. The first has the study's own values.", shown))
    return Chapter(space.label, slug(space.label), [section])


def _finding(winner: Trial, first: Trial) -> str:
    values = listed(f"{name} = {show(value)}" for name, value in winner.values.items())
    if winner.number == first.number:
        return f"No trial beat the defaults, {values}: {_AXIS} {winner.score:.3f}."
    defaults = f"{first.score:.3f} for the defaults" if first.state == "complete" else f"defaults that {first.state}"
    return (
        f"Trial {winner.number} is best, with {values}: {_AXIS} {winner.score:.3f}, against {defaults}. "
        "The best of many noisy scores flatters itself, so compare the two on fresh seeds."
    )


def _analyses(search: Search, frame: pd.DataFrame) -> list[Table | Plot]:
    dimensions, study = search.space.dimensions, as_optuna(search.space, list(search.trials.values()))
    scores = [trial.value for trial in study.trials if trial.value is not None]
    if len(scores) < _FEWEST_TRIALS or len(set(scores)) < 2:
        return []
    with warnings.catch_warnings(action="ignore"):
        importances = pd.Series(optuna.importance.get_param_importances(study))
    caption = f"Each option's importance by PED-ANOVA, from {counted(len(scores), 'completed trial')}."
    items: list[Table | Plot] = [Plot("importances", caption, partial(_importances, importances))]
    leading = [name for name in importances.index if not dimensions[name].choices][:2]
    if len(leading) == 2:
        pair = {name: dimensions[name] for name in sorted(leading)}
        caption = (
            "A Gaussian process through the completed trials within these ranges: dots, and a star for the best of "
            "them. Crosses were given up."
        )
        items.append(Plot("surface", caption, partial(_surface, frame, pair)))
    return items


def _history(frame: pd.DataFrame) -> Figure:
    figure = Figure((6, 3), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "trial", "ylabel": _AXIS})
    axes.step(frame["trial"], frame[SCORE].cummax().ffill(), where="post", color="#0072B2", label="best so far")
    axes.plot(frame["trial"], frame[SCORE], "o", color="black", markersize=4, label="completed")
    axes.axhline(frame[SCORE].iloc[0], color="#666666", linestyle=":", label="defaults")
    if len(rest := frame["trial"][frame[SCORE].isna()]):
        axes.plot(
            rest, [0.03] * len(rest), "x", color="#D55E00", transform=axes.get_xaxis_transform(), label="given up"
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right center")
    return figure


def _importances(importances: pd.Series) -> Figure:
    figure = Figure((6, 0.8 + 0.3 * len(importances)), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "importance", "xlim": (0, 1.08)})
    axes.bar_label(axes.barh(importances.index[::-1], importances.to_numpy()[::-1], color="#0072B2"), fmt=" %.2f")
    return figure


def _surface(frame: pd.DataFrame, pair: dict[str, Dimension]) -> Figure:
    logs = [getattr(each.distribution, "log", False) for each in pair.values()]
    ends = zip(logs, (each.extremes for each in pair.values()), strict=True)
    sides = [(np.geomspace if log else np.linspace)(low, high, _GRID) for log, (low, high) in ends]
    points = frame[list(pair)].map(lambda value: np.nan if isinstance(value, str) else value).astype(float)
    for name, each in pair.items():
        points = points[points[name].between(*each.extremes)]
    scores, steps = frame.loc[points.index, SCORE], np.linspace(0, 1, _GRID)
    done = points[scores.notna()]
    scaled = np.column_stack([np.interp(done[name], side, steps) for name, side in zip(pair, sides, strict=True)])
    process = GaussianProcessRegressor(Matern([0.5, 0.5], (0.15, 5)) + WhiteKernel(0.3, (0.01, 10)), normalize_y=True)
    with warnings.catch_warnings(action="ignore"):  # a flat surface puts its scales at their bounds
        process.fit(scaled, scores.dropna())
    heights = process.predict(np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2)).reshape(_GRID, _GRID)

    figure = Figure((5.2, 3.8), layout="constrained")
    (x, y), scales = pair, ["log" if log else "linear" for log in logs]
    axes = figure.subplots(subplot_kw={"xlabel": x, "ylabel": y, "xscale": scales[0], "yscale": scales[1]})
    colours = {"cmap": "viridis", "vmin": scores.min(), "vmax": scores.max()}
    figure.colorbar(axes.pcolormesh(*sides, heights, shading="gouraud", rasterized=True, **colours), label=_AXIS)
    axes.scatter(done[x], done[y], c=scores.dropna(), edgecolors="white", clip_on=False, **colours)
    axes.plot(*points[scores.isna()].T.to_numpy(), "x", color="white")
    axes.plot(*points.loc[scores.idxmax()], "*", color="#D55E00", markeredgecolor="white", markersize=15, clip_on=False)
    return figure
