"""Finding columns: by the name that the user gave, or by the names that public data sets use."""

import re
from collections.abc import Iterable

from lnrobust.errors import InputError, unknown

# In order of preference. A patient comes before a lesion, since one patient can have several.
_USUAL_NAMES = {
    "image": "image imagepath imagefile imagename imageid imageindex path filepath filename file img isicid id",
    "label": "label labels findinglabels dx diagnosis class classname target category",
    "unit": "patientid patient subjectid subject caseid lesionid unit",
    "split": "split datasplit partition subset set",
    "sex": "sex patientsex gender patientgender",
    "age": "age patientage ageapprox",
}


def recognise_all(role: str, columns: Iterable[str]) -> list[str]:
    """Return the columns that have one of the usual names for `role`, the likeliest first."""
    known = list(columns)
    return [column for name in _USUAL_NAMES[role].split() for column in known if _bare(column) == name]


def recognise(role: str, columns: Iterable[str]) -> str | None:
    return next(iter(recognise_all(role, columns)), None)


def match(name: str, columns: Iterable[str]) -> str | None:
    """Return the column called `name`, whatever its case, spaces and underscores."""
    known = list(columns)
    if name in known:
        return name
    alike = next((column for column in known if _bare(column) == _bare(name)), None)
    # One study file can then serve HAM10000, with its `sex`, and NIH, with its `Patient Gender`.
    return alike or (recognise(name, known) if name in ("sex", "age") else None)


def find(name: str, columns: Iterable[str]) -> str:
    known = list(columns)
    column = match(name, known)
    if column is None:
        raise InputError(unknown("column", name, known))
    return column


def optional(role: str, name: str | None, columns: Iterable[str]) -> list[str]:
    """Return the column that the user named for `role`, or else those recognised. The name `none` declines both."""
    if name is None:
        return recognise_all(role, columns)
    return [] if name.lower() == "none" else [find(name, columns)]


def required(role: str, name: str | None, columns: Iterable[str]) -> str:
    known = list(columns)
    column = recognise(role, known) if name is None else find(name, known)
    if column is None:
        raise InputError(f"cannot tell which is the {role} column. Set `{role}` to one of: {', '.join(known)}.")
    return column


def _bare(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()
