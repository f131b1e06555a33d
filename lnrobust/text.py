"""Keeping users' text as text in spreadsheets, file names and MLflow keys."""

import hashlib
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _looks_like_formula(text: str) -> bool:
    bare = text.lstrip("'")
    return bare.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(bare)


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula. Numbers are spared."""
    return f"'{text}" if _looks_like_formula(text) else text


def unescape_cell(text: str) -> str:
    """Reverse `escape_cell`."""
    return text[1:] if text.startswith("'") and _looks_like_formula(text) else text


def to_csv(frame: "pd.DataFrame") -> str:
    """Numbers keep their full precision; text is kept from being taken for a formula."""
    frame = frame.rename(columns=lambda name: escape_cell(name.strip()))
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = frame[name].map(_csv_text, na_action="ignore")
    return frame.to_csv(index=False, lineterminator="\n")


def _csv_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else escape_cell(str(value))


def slug(text: str) -> str:
    """Make a name that is safe as one path component or in an MLflow key. Different texts give different slugs."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[:60]
    if safe and safe == text:
        return safe
    return f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:6]}".lstrip("-")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write '1 cell' or '2,000 cells'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
