"""Options are declared once, with type, default, bounds and help. The CLI, the docs and the keys read that."""

from collections.abc import Mapping
from typing import Any, Protocol, Self, runtime_checkable

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, to_jsonable_python

from lnrobust.errors import InputError, unknown

_ALWAYS_IN_KEY: Any = object()


@runtime_checkable
class Identified(Protocol):
    def identity(self) -> dict[str, Any]: ...


def option(
    default: Any,
    description: str,
    *,
    search: tuple[float, float] | None = None,
    neutral: Any = _ALWAYS_IN_KEY,
    **bounds: Any,
) -> Any:
    """Declare an option. A default of `...` makes it required.

    `search` is the range that is worth exploring. An option that is added after results were stored names the
    `neutral` value at which it changes nothing; at that value it stays out of cell keys.
    """
    extra: dict[str, Any] = {} if search is None else {"search": list(search)}
    if neutral is not _ALWAYS_IN_KEY:
        extra["neutral"] = neutral
    return Field(default, description=description, json_schema_extra=extra, **bounds)


class Options(BaseModel):
    """A frozen set of options that refuses unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(unknown("key", key, cls.model_fields))
        return values

    @classmethod
    def parse(cls, values: Any, where: str) -> Self:
        """Validate `values`. `where` names the file or entry for the error message."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{where}: {_explain(error.errors())}") from None

    def identity(self) -> dict[str, Any]:
        """Return what these options contribute to a key."""
        identity = {}
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            value = value.identity() if isinstance(value, Identified) else to_jsonable_python(value)
            extra = field.json_schema_extra
            if not (isinstance(extra, dict) and "neutral" in extra and extra["neutral"] == value):
                identity[name] = value
        return identity


def _explain(errors: list[ErrorDetails]) -> str:
    # Of a union's members, one that got as far as its own check knows best what is wrong.
    first = next((error for error in errors if error["type"] == "value_error"), errors[0])
    # Pydantic also puts list positions and the members of a union in the location; users know only the keys.
    path = [part for part in first["loc"] if isinstance(part, str) and part.isidentifier() and part not in _TYPES]
    prefix = f"{'.'.join(path)}: " if path else ""
    if first["type"] == "value_error":
        return prefix + first["msg"].removeprefix("Value error, ")
    if first["type"] == "missing":
        return f"{prefix}this key is required."
    alike = (e["msg"] for e in errors if e["loc"][:-1] == first["loc"][:-1] and e["input"] is first["input"])
    wanted = ", or ".join(dict.fromkeys(message.removeprefix("Input should be ") for message in alike))
    return f"{prefix}got {first['input']!r}; expected {wanted[0].lower()}{wanted[1:]}."


_TYPES = {"str", "int", "float", "bool"}
