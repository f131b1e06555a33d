"""Drawing. Each function takes data that is ready to plot and returns a figure."""

import itertools
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "text.parse_math": False,  # a class may be called $a$
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}
# Okabe and Ito's colours without their yellow, then some of Tol's; markers tell any further series apart.
_COLOURS = (
    "#000000",
    "#E69F00",
    "#56B4E9",
    "#009E73",
    "#D55E00",
    "#0072B2",
    "#CC79A7",
    "#999933",
    "#882255",
    "#332288",
)
_MARKERS = "os^DvPX"
_GREY = "#666666"
_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:g}%")


class Look(NamedTuple):
    colour: Any
    marker: str


Looks = Mapping[str, Look]


def distinct(names: Iterable[str]) -> dict[str, Look]:
    """Give unordered series their colours and markers."""
    looks = map(Look, itertools.cycle(_COLOURS), itertools.cycle(_MARKERS))
    return dict(zip(dict.fromkeys(names), looks, strict=False))


def graded(names: Iterable[str]) -> dict[str, Look]:
    """Colour series that are not strategies along one ramp, so that a strategy's colour means nothing else."""
    names = list(dict.fromkeys(names))
    colours = colormaps["viridis"](np.linspace(0.05, 0.85, len(names)))
    return dict(zip(names, map(Look, colours, itertools.cycle(_MARKERS)), strict=False))


def lines(
    points: pd.DataFrame,
    looks: Looks,
    x_label: str,
    y_label: str,
    *,
    level: tuple[str, float] | None = None,
    log_x: bool = False,
    unit_square: bool = False,
    marked: bool = True,
) -> Figure:
    """Draw `y` against a share `x`, with any `error` as bars: a line per `series`, in a `panel` each."""
    figure, panels = _panels(points["panel"].unique(), 3.1, 2.9, x_label, y_label)
    series = [name for name in looks if name in set(points["series"])]
    # Error bars at one x would hide each other, so the series are set slightly apart.
    spacing = 0 if log_x or "error" not in points else 0.008 * np.ptp(points["x"])
    for title, axes in panels.items():
        for position, name in enumerate(series):
            line = points[(points["panel"] == title) & (points["series"] == name)].sort_values("x", kind="stable")
            style: dict[str, Any] = {"color": looks[name].colour, "marker": looks[name].marker if marked else None}
            x = line["x"] + spacing * (position - (len(series) - 1) / 2)
            axes.errorbar(x, line["y"], line.get("error"), linewidth=1.3, elinewidth=0.8, markersize=4, **style)
        if level:
            axes.axhline(level[1], color=_GREY, linestyle=":", linewidth=1.2)
        if unit_square:
            axes.plot([0, 1], [0, 1], color=_GREY, linestyle=":", linewidth=1)
            continue
        ticks = np.unique(points["x"])
        if log_x:
            axes.set_xscale("symlog", linthresh=ticks[ticks > 0].min(), linscale=0.4)
            axes.xaxis.set_minor_locator(NullLocator())
        if log_x or (len(ticks) <= 7 and np.diff(ticks).min(initial=1) > np.ptp(ticks) / 8):
            axes.set_xticks(ticks[:: math.ceil(len(ticks) / 8)])
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(_PERCENT)
    _legend(figure, {name: looks[name] for name in series}, marked, level and level[0])
    return figure


def scatter(points: pd.DataFrame, looks: Looks) -> Figure:
    """Draw `y` against `x` round the diagonal. Each `panel` is a pair of axis labels."""
    figure, panels = _panels(points["panel"].unique(), 3.1, 3.1, "", "")
    for pair, axes in panels.items():
        for name, look in looks.items():
            chosen = points[points["panel"].isin([pair]) & (points["series"] == name)]
            axes.scatter(chosen["x"], chosen["y"], color=look.colour, marker=look.marker, s=22)
        low, high = points[["x", "y"]].min(axis=None), points[["x", "y"]].max(axis=None)
        axes.plot([low, high], [low, high], color=_GREY, linestyle=":", linewidth=1)
        axes.set(title="", xlabel=_wrap(pair[0], 36), ylabel=_wrap(pair[1], 36))
    _legend(figure, looks, True, None)
    return figure


def intervals(points: pd.DataFrame, looks: Looks, x_label: str, *, zero: bool = False) -> Figure:
    """Draw a row per `label`: its `estimate` between `low` and `high`, in the look of its `series`."""
    labels = [_wrap(label, 48) for label in points["label"]]
    figure = Figure((7, 0.8 + _rows_height(labels)), layout="constrained")
    axes = figure.subplots()
    for position, row in enumerate(points.itertuples()):
        look = looks[row.series]
        axes.plot([row.low, row.high], [position, position], color=look.colour, linewidth=1.5)
        axes.plot(row.estimate, position, color=look.colour, marker=look.marker)
    if zero:
        axes.axvline(0, color=_GREY, linestyle=":", linewidth=1)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel=x_label, ylim=(len(labels) - 0.5, -0.5))
    axes.grid(axis="x")
    return figure


def boxes(panels: Mapping[str, Mapping[str, np.ndarray]], looks: Looks, level: float) -> Figure:
    """Draw quartiles and ranges, a row per series."""
    labels = [_wrap(name, 30) for name in looks]
    figure = Figure((1.5 + 3 * len(panels), 0.8 + _rows_height(labels)), layout="constrained")
    row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, values) in zip(row, panels.items(), strict=True):
        style: dict[str, Any] = {"whis": (0, 100), "widths": 0.55, "medianprops": {"color": "black"}}
        drawn = axes.boxplot([values[name] for name in looks], orientation="horizontal", patch_artist=True, **style)
        for box, look in zip(drawn["boxes"], looks.values(), strict=True):
            box.set_facecolor((*look.colour[:3], 0.6))
        axes.axvline(level, color=_GREY, linestyle=":", linewidth=1)
        axes.set(xlabel=title, ylim=(len(labels) + 0.5, 0.5))
        axes.grid(axis="x")
    row[0].set_yticks(range(1, len(labels) + 1), labels)
    return figure


def bars(values: pd.DataFrame, looks: Looks, y_label: str) -> Figure:
    """Draw a cluster of bars per row of `values`, with a bar per column, in a panel per outer index level."""
    titles = values.index.unique(0)
    clusters = len(values) // len(titles)
    figure, panels = _panels(titles, max(3.1, 0.22 * clusters * (values.shape[1] + 1)), 2.9, "", y_label, columns=2)
    width = 0.8 / values.shape[1]
    for title, axes in panels.items():
        for position, (name, heights) in enumerate(values.loc[title].items()):
            axes.bar(np.arange(clusters) + position * width, heights, width, color=looks[name].colour)
        names = [_shorten(name) for name in values.loc[title].index]
        axes.set_xticks(np.arange(clusters) + 0.4 - width / 2, names, **_slant(names))
        axes.grid(False, axis="x")
    _legend(figure, {name: Look(looks[name].colour, "s") for name in values}, True, None)
    return figure


def heat_maps(
    maps: Mapping[str, pd.DataFrame], x_label: str, y_label: str, scale: str, *, columns: int, top: float = 1
) -> Figure:
    """Draw frames of one shape on one colour scale from 0. Small ones show their values; gaps are grey."""
    first = next(iter(maps.values()))
    numbered = max(first.shape) <= 12 and len(maps) <= 12
    width, height = (max(2, 0.34 * side + 0.5) if numbered else 2.1 for side in first.shape[::-1])
    figure, panels = _panels(maps, width, height, x_label, y_label, columns=columns, margin=1.6)
    colours = colormaps["cividis"].with_extremes(bad="#dddddd")
    for title, axes in panels.items():
        image = axes.imshow(maps[title].to_numpy(float), colours, vmin=0, vmax=top, aspect="auto")
        axes.grid(False)
        for axis, names in ((axes.xaxis, first.columns), (axes.yaxis, first.index)):
            step = 1 if numbered else math.ceil(len(names) / 5)
            shown = [_shorten(str(name)) for name in names[::step]]
            axis.set_ticks(range(0, len(names), step), shown, **(_slant(shown) if axis is axes.xaxis else {}))
        for (row, column), value in np.ndenumerate(maps[title].to_numpy(float)):
            if numbered and not np.isnan(value):
                colour = "black" if value > 0.55 * top else "white"
                axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=7, color=colour, in_layout=False)
    figure.colorbar(image, ax=list(panels.values()), label=scale, shrink=0.8, aspect=25)
    return figure


def critical_difference(ranks: pd.Series, difference: float, looks: Looks) -> Figure:
    """Draw Demšar's diagram: arms on an axis of mean rank, with bars that join those which do not differ."""
    ranks, count = ranks.sort_values(), len(ranks)
    reach = [int(np.searchsorted(ranks, rank + difference, "right")) - 1 for rank in ranks]
    cliques = [(first, last) for first, last in enumerate(reach) if last > first and last not in reach[:first]]
    labels, left = [_wrap(f"{name} ({rank:.2f})", 34) for name, rank in ranks.items()], math.ceil(count / 2)
    top, pitch = 0.6 + 0.4 * len(cliques), max(label.count("\n") for label in labels) * 0.6 + 1
    figure = Figure((8, 0.9 + 0.25 * (top + left * pitch + 1)), layout="constrained")
    axes = figure.subplots()
    for position, (name, label) in enumerate(zip(ranks.index, labels, strict=True)):
        on_left = position < left
        depth, edge = top + pitch * (position if on_left else count - 1 - position), 0.8 if on_left else count + 0.2
        axes.plot([ranks[name], ranks[name], edge], [0, depth, depth], color=looks[name].colour, clip_on=False)
        offset, side = (-4, "right") if on_left else (4, "left")
        axes.annotate(label, (edge, depth), (offset, 0), textcoords="offset points", ha=side, va="center")
    for level, (first, last) in enumerate(cliques):
        axes.plot(
            [ranks.iloc[first] - 0.03, ranks.iloc[last] + 0.03], [0.4 + 0.4 * level] * 2, color=_GREY, linewidth=3
        )
    bottom = top + left * pitch
    axes.plot([1, min(1 + difference, count)], [bottom] * 2, color=_GREY, marker="|")
    axes.annotate(f"critical difference {difference:.3f}", (1, bottom), (0, -13), textcoords="offset points")
    axes.set(xlim=(0.8, count + 0.2), ylim=(bottom + 0.9, 0), yticks=[], xlabel="Mean rank (1 is best)")
    axes.xaxis.set(ticks_position="top", label_position="top", major_locator=MaxNLocator(integer=True))
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    return figure


def _panels(
    titles: Iterable[Any],
    width: float,
    height: float,
    x_label: str,
    y_label: str,
    columns: int = 3,
    margin: float = 0.6,
) -> tuple[Figure, dict[Any, Axes]]:
    titles = list(titles)
    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure((max(5, columns * width + margin), rows * height + 0.6), layout="constrained")
    panels: dict[Any, Axes] = {}
    for position, title in enumerate(titles):
        axes = figure.add_subplot(rows, columns, position + 1, sharey=next(iter(panels.values()), None))
        axes.set_title(_wrap(str(title), int(13 * max(width, 4 / columns))))
        axes.grid(True)
        if position % columns == 0:
            axes.set_ylabel(y_label)
        else:
            axes.tick_params(labelleft=False)
        if position + columns >= len(titles):
            axes.set_xlabel(x_label)
        panels[title] = axes
    return figure, panels


def _legend(figure: Figure, looks: Looks, marked: bool, dotted: str | None) -> None:
    handles = {
        _wrap(name, 44): Line2D([], [], color=look.colour, marker=look.marker if marked else None, markersize=5)
        for name, look in looks.items()
    }
    if dotted:
        handles[_wrap(dotted, 44)] = Line2D([], [], color=_GREY, linestyle=":")
    widest = 0.65 + 0.07 * max(len(line) for name in handles for line in name.split("\n"))
    rows = math.ceil(len(handles) / max(1, int(figure.get_figwidth() / widest)))
    figure.set_figheight(figure.get_figheight() + 0.2 * rows)
    columns = math.ceil(len(handles) / rows)
    figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=columns)


def _wrap(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=4, placeholder="…")


def _shorten(text: str) -> str:
    return text if len(text) <= 24 else f"{text[:11]}…{text[-12:]}"


def _slant(names: Sequence[str]) -> dict[str, Any]:
    return {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 4 else {}


def _rows_height(labels: Sequence[str]) -> float:
    return len(labels) * (0.32 + 0.13 * max(label.count("\n") for label in labels))
