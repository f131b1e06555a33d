"""Noise models, networks, strategies and detectors are components: named classes with declared options."""

import hashlib
import importlib
import inspect
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from lnrobust.errors import InputError, unknown
from lnrobust.study import options as declared
from lnrobust.study.schema import Choice


class Component:
    """The first line of a subclass's docstring is what `lnrobust list` shows."""

    # Raise this when a built-in component's results change, so that stored cells are run again.
    revision: ClassVar[int] = 1

    class Options(declared.Options):
        pass

    def __init__(self, options: Any = None) -> None:
        super().__init__()
        self.options: Any = self.Options() if options is None else options


C = TypeVar("C", bound=Component)


@dataclass(frozen=True)
class Spec(Generic[C]):
    """A choice whose name was found and whose options were validated and filled in."""

    name: str
    component: type[C]
    options: declared.Options
    revision: int | str

    def build(self) -> C:
        return self.component(self.options)

    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "options": self.options.identity(), "revision": self.revision}

    def describe(self) -> dict[str, Any]:
        """Return the options that count, as plain values with no revisions."""
        return {
            key: str(value) if isinstance(value := getattr(self.options, key), Spec) else plain
            for key, plain in self.options.identity().items()
        }

    def __str__(self) -> str:
        defaults = {key: field.default for key, field in type(self.options).model_fields.items()}
        changed = {key: value for key, value in self.describe().items() if defaults[key] not in (value, _tuple(value))}
        return with_options(self.name, changed)


def _tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def with_options(name: str, options: dict[str, Any]) -> str:
    """Write `mind-ct(agreement=0)`."""
    listed = ", ".join(f"{key}={show(value)}" for key, value in options.items())
    return f"{name}({listed})" if listed else name


def show(value: Any) -> str:
    """Write a value the way a study file would."""
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {show(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(show, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


@contextmanager
def importable(folders: Iterable[Path]) -> Iterator[None]:
    """Let a study name modules that lie in `folders`. Local workers inherit the search path."""
    before = list(sys.path)
    sys.path.extend(str(folder.absolute()) for folder in folders)
    try:
        yield
    finally:
        sys.path[:] = before


class Registry(Generic[C]):
    """The built-in components of one kind. A name with a colon is a user's own, by import path."""

    def __init__(self, kind: str, base: type[C], built_in: dict[str, type[C]]) -> None:
        self.kind, self.base, self.built_in = kind, base, built_in

    def resolve(self, entry: Any) -> Spec[C]:
        if isinstance(entry, Spec):
            return entry
        choice = entry if isinstance(entry, Choice) else Choice.model_validate(entry)
        revision: int | str
        if choice.name in self.built_in:
            component = self.built_in[choice.name]
            revision = component.revision
        elif ":" in choice.name:
            component, revision = self._import(choice.name)
        else:
            raise InputError(unknown(self.kind, choice.name, self.built_in))
        options = component.Options.parse(choice.options, f"{self.kind} {choice.name}")
        return Spec(choice.name, component, options, revision)

    def _import(self, path: str) -> tuple[type[C], str]:
        module_name, _, class_name = path.partition(":")
        try:
            module = importlib.import_module(module_name)
            component = getattr(module, class_name)
            source = Path(inspect.getfile(module)).read_bytes()
        except Exception as error:
            raise InputError(
                f"cannot load the {self.kind} {path}: {type(error).__name__}: {error}. "
                "Its module must be a file beside the study, in the current folder or installed."
            ) from error
        if not (isinstance(component, type) and issubclass(component, self.base)):
            raise InputError(f"{path} is not a {self.kind}: it must subclass {self.base.__name__}.")
        return component, hashlib.sha256(source).hexdigest()[:16]
