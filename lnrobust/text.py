"""Keeping users' text as text in spreadsheets, file names and MLflow keys."""

import hashlib
import re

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


def slug(text: str) -> str:
    """Make a name that is safe as one path component or in an MLflow key. Different texts give different slugs."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[:60]
    if safe and safe == text:
        return safe
    return f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:6]}".lstrip("-")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write '1 cell' or '2,000 cells'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
