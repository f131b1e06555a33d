"""When two cells mean the same, and what a cell means as a number."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from lnrobust.data.notes import Notes, first_few
from lnrobust.errors import InputError, unknown

_MISSING = {"", "unknown", "na", "n/a", "nan", "null", "?", "-", "#n/a", "#div/0!", "#ref!", "#value!", "#name?"}
_ZERO_DECIMALS = re.compile(r"^([+-]?\d+)[.,]0{1,2}$")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d{1,2}$)")  # with three digits it may as well mark thousands
_DICOM_AGE = re.compile(r"(\d{3})([YMWD])")
_UNITS_PER_YEAR = {"Y": 1, "M": 12, "W": 52, "D": 365}


def key(text: str) -> str:
    """Reduce text to what all its spellings share: case and spaces are ignored, and 1.0 is 1."""
    return _ZERO_DECIMALS.sub(r"\1", "".join(unicodedata.normalize("NFC", text).casefold().split()))


def is_missing(text: str) -> bool:
    """Tell whether a cell says nothing. This is not for labels, where `NA` can be a class."""
    return key(text) in _MISSING


def number(text: str) -> float:
    """Read a cell as a number, or NaN. Ages such as 058Y, from DICOM and NIH's first CSV, come out in years."""
    if age := _DICOM_AGE.fullmatch(text):
        return int(age[1]) / _UNITS_PER_YEAR[age[2]]
    try:
        return float(_DECIMAL_COMMA.sub(".", unicodedata.normalize("NFKC", text)))
    except ValueError:
        return np.nan


def as_text(value: Any) -> str:
    """Write a Python value as it would stand in a table."""
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def in_order(names: Iterable[str]) -> list[str]:
    """Sort numbers by value, and the other names after them by the alphabet."""
    return sorted(names, key=lambda name: (np.nan_to_num(number(name), nan=np.inf, posinf=np.inf), key(name)))


def look_up(name: str, names: Iterable[str], kind: str) -> str:
    """Return the one of `names` that `name` spells."""
    spelled = {key(known): known for known in names}
    if key(name) not in spelled:
        raise InputError(unknown(kind, name, spelled.values()))
    return spelled[key(name)]


def merge_spellings(cells: pd.Series, notes: Notes) -> pd.Series:
    """Replace each cell by its commonest spelling."""
    variants: dict[str, list[str]] = {}
    for text in cells.value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        variants.setdefault(key(text), []).append(text)
    merged = [" = ".join(map(repr, texts)) for texts in variants.values() if len(texts) > 1]
    if merged:
        notes.add(f"Merged spellings in '{cells.name}': {first_few(merged, 20)}.")
    return cells.map({text: texts[0] for texts in variants.values() for text in texts})
