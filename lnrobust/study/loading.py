"""Reading a study from a file or a mapping, with the user's overrides."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lnrobust.errors import InputError
from lnrobust.study.bundled import locate
from lnrobust.study.parsing import MAX_CHARACTERS, parse_yaml
from lnrobust.study.schema import Study


def load_study(
    source: str | Path | Mapping[str, Any], *, data: str | None = None, overrides: Mapping[str, Any] | None = None
) -> Study:
    """Validate a study. `overrides` has dotted keys; `data` replaces the data source.

    A relative path in a study file is looked for beside that file first. One in an override is the caller's own.
    """
    changes = dict(overrides or {}) | ({} if data is None else {"data.source": data})
    values = as_written(source, changes)
    if isinstance(source, Mapping):
        return Study.parse(values, "the study")
    study = Study.parse(values, str(source))
    overridden = {key: value for key, value in study.data if {"data", f"data.{key}"} & changes.keys()}
    rebased = study.data.relative_to(Path(source).parent).model_copy(update=overridden)
    return study.model_copy(update={"data": rebased})


def as_written(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any]) -> Mapping[str, Any]:
    return with_overrides(source if isinstance(source, Mapping) else read_study_file(locate(source)), overrides)


def is_study_file(location: str | Path) -> bool:
    return Path(location).suffix.lower() in (".yaml", ".yml")


def with_overrides(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> Mapping[str, Any]:
    for dotted, value in overrides.items():
        values = _override(values, dotted.split("."), value, dotted)
    return values


def read_study_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            values = parse_yaml(file.read(MAX_CHARACTERS + 1), str(path))
    except OSError as error:
        raise InputError(f"cannot read the study file {path}: {error.strerror}.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} is not a study: it should be a YAML mapping with at least `name` and `data`.")
    return values


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn `KEY=VALUE` texts, whose values are YAML, into overrides."""
    overrides = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: expected KEY=VALUE, such as training.epochs=2.")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def _override(values: Mapping[str, Any], path: list[str], value: Any, dotted: str) -> dict[str, Any]:
    key, *rest = path
    if not rest:
        return {**values, key: value}
    inner = values.get(key) or {}
    if key == "data" and isinstance(inner, str | Path):
        inner = {"source": str(inner)}
    if not isinstance(inner, Mapping):
        raise InputError(f"cannot set {dotted}: `{key}` is not a mapping. Set the whole of `{key}` instead.")
    return {**values, key: _override(inner, rest, value, dotted)}
