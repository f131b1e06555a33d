"""The parts of a report, before any of them is drawn or written."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    caption: str
    frame: pd.DataFrame

    def as_text(self, most_rows: int | None = None) -> pd.DataFrame:
        columns = self.frame.iloc[:most_rows].items()
        return pd.DataFrame({name: [_text(name, value) for value in column] for name, column in columns})


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[], "Figure"]


@dataclass
class Section:
    """`findings` open the page; `warnings` stand beside them; `text` stays in the section."""

    title: str
    findings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    items: list[Table | Plot] = field(default_factory=list)


@dataclass(frozen=True)
class Chapter:
    """The sections on one variant, or on all of them together."""

    title: str
    folder: str  # of its files; empty where it is the only one
    sections: list[Section]


def p_text(p: float) -> str:
    return f"{p:.3f}" if p >= 0.001 else f"{p:.1e}"


def listed(names: Iterable[str]) -> str:
    """Write 'a, b and c'."""
    *rest, last = names
    return f"{', '.join(rest)} and {last}" if rest else last


def _text(column: str, value: object) -> str:
    if pd.isna(value):
        return "–"
    if not isinstance(value, float):
        return str(value)
    if column.startswith(("p (", "p_value")):
        return p_text(value)
    if column in ("rate", "reduction"):
        return f"{value:g}"
    return f"{value:.1f}" if "seconds" in column else f"{value:.3f}".replace("-0.000", "0.000")
