"""The forms in which callers name data and studies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lnrobust.errors import InputError

if TYPE_CHECKING:
    from lnrobust.tracking import Store, StudyLog

Location = str | Path
Data = Location | Mapping[str, Any]  # a path or a built-in name, or arrays


def source_of(data: Data) -> tuple[str, Mapping[str, Any] | None]:
    if not isinstance(data, Mapping | str | PathLike):
        raise InputError(f"`data` is a {type(data).__name__}. Give a path, or a mapping of `images` and `labels`.")
    return ("arrays", data) if isinstance(data, Mapping) else (str(data), None)


def names_of(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def data_keys(
    label: str | None, image: str | None, unit: str | None, by: str | Iterable[str], metadata: Location | None
) -> dict[str, Any]:
    """Spell the shared arguments as keys of a study's `data`."""
    columns = {"label": label, "image": image, "unit": unit, "attributes": names_of(by)}
    return columns | {"metadata": str(metadata) if metadata else None}


def open_study(store: Store, study: Location) -> StudyLog:
    """Find a study by its file or by its name."""
    from lnrobust.study import read_study_file
    from lnrobust.study.loading import is_study_file

    if is_study_file(study) and not store.find(str(study)):
        return store.get(str(read_study_file(Path(study)).get("name", "")))
    return store.get(str(study))
