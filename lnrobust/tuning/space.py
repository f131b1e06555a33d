"""What is searched for one strategy."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import model_validator
from pydantic.fields import FieldInfo

from lnrobust.errors import InputError, naming, unknown
from lnrobust.networks import NETWORKS
from lnrobust.strategies import STRATEGIES
from lnrobust.study import Choice, Options, Recipe, Spec, Study, option, show
from lnrobust.study.loading import with_overrides

Values = dict[str, Any]  # by dotted name, such as `training.learning_rate`

_FOR_ALL = ("training", "network")
_WIDE = 50  # a declared range whose ends lie this many times apart is searched on a log scale


class Range(Options):
    low: float = option(..., "The lowest value")
    high: float = option(..., "The highest")
    log: bool = option(False, "Search on a log scale")

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("`low` must be under `high`, and on a log scale above 0.")
        return self


@dataclass(frozen=True)
class Dimension:
    default: Any  # the study's own value, which may lie outside the range, as `threshold: rate` does
    distribution: BaseDistribution
    choices: tuple[Any, ...] = ()  # Optuna sees these by position, as it takes no mappings

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.choices or (self.distribution.low, self.distribution.high)  # type: ignore[attr-defined]

    def value(self, point: Any) -> Any:
        if self.choices:
            return self.choices[point]
        low, high = self.extremes
        return point if isinstance(point, int) else min(high, max(low, float(f"{point:.3g}")))

    def point(self, value: Any) -> Any:
        """The reverse of `value`; None for one that the search does not cover."""
        if self.choices:
            return self.choices.index(value) if value in self.choices else None
        low, high = self.extremes
        return value if isinstance(value, int | float) and low <= value <= high else None


@dataclass(frozen=True)
class Space:
    label: str
    entry: Mapping[str, Any]  # as in a study file
    dimensions: dict[str, Dimension]

    @property
    def defaults(self) -> Values:
        return {name: each.default for name, each in self.dimensions.items()}

    def entry_at(self, values: Values) -> dict[str, Any]:
        return dict(with_overrides(self.entry, values))

    def describe(self) -> dict[str, str]:
        scales = {name: " (log)" * getattr(each.distribution, "log", False) for name, each in self.dimensions.items()}
        return {
            name: show(each.choices) if each.choices else " to ".join(map(show, each.extremes)) + scales[name]
            for name, each in self.dimensions.items()
        }


def spaces(study: Study) -> list[Space]:
    """Return a space for each of the study's strategies. It has no dimension where there is nothing to search."""
    search, labels = study.tune.search, [choice.label or choice.name for choice in study.strategies]
    known = dict.fromkeys([*_FOR_ALL, *labels, *(choice.name for choice in study.strategies)])
    for name in search.keys() - known.keys():
        raise InputError(f"tune.search: {unknown('strategy', name, known)}")
    found = []
    for label, choice in zip(labels, study.strategies, strict=True):
        if labels.count(label) > 1:
            raise InputError(f"{label} is listed twice, or swept. To tune it, list it once or give each a `label`.")
        wishes = dict(_flat({part: search.get(part, {}) for part in _FOR_ALL}))
        wishes |= dict(_flat(search.get(choice.name, {}))) | dict(_flat(search.get(label, {})))
        with naming(f"tune.search: {label}"):
            found.append(_space(label, choice, wishes, study))
    return found


def _space(label: str, choice: Choice, wishes: Values, study: Study) -> Space:
    strategy = STRATEGIES.resolve(choice)
    entry = choice.model_dump(exclude_defaults=True, exclude={"options", "tuned"}) | choice.options
    if strategy.component.clean_rows_only:  # its rows come from the mask, which a search never has
        return Space(label, entry, {})
    declared = {name: "declared" for name, field in type(strategy.options).model_fields.items() if _declared(field)}
    wishes = {name: wish for name, wish in (declared | wishes).items() if wish != "fixed"}
    dimensions = {}
    for name, wish in wishes.items():
        part, _, rest = name.partition(".")
        if name == "training.validation":
            raise InputError("`validation` says which labels judge the trials, so it cannot be searched.")
        if name in _FOR_ALL:
            raise InputError(f"name the options to search under `{name}`, as in {{learning_rate: declared}}.")
        owners = _owners(part, choice, strategy, study)
        path = rest.split(".") if part in _FOR_ALL else name.split(".")
        (default, field), *others = (_look_up(owner, path, name) for owner in owners)
        if any(other != default for other, _ in others):
            raise InputError(f"the study already varies {name}. Give it one value, to start the search from.")
        if len(path) > 1:  # the rest of a mapping such as `augment` must not fall back to its defaults
            whole = _written(getattr(owners[0], path[0]))
            entry = dict(with_overrides(entry, {f"{part}.{path[0]}" if part in _FOR_ALL else path[0]: whole}))
        dimensions[name] = _dimension(name, wish, default, field)
    return Space(label, entry, dimensions)


def _flat(wishes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, wish in wishes.items():
        if isinstance(wish, Mapping) and not wish.keys() & {*Range.model_fields, "min", "max", "sweep"}:
            yield from _flat(wish, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", wish


def _owners(part: str, choice: Choice, strategy: Spec[Any], study: Study) -> list[Options]:
    """The options that a name starting with `part` refers to: the strategy's, or each recipe's or network's."""
    if part not in _FOR_ALL:
        return [strategy.options]
    own = strategy.component.own_network
    networks = [Choice.model_validate(own)] if own else study.networks
    if part == "network":
        changed = (each.model_copy(update={"options": each.options | choice.network}) for each in networks)
        return [NETWORKS.resolve(each).options for each in changed]
    recipes: list[Recipe] = [each.replaced(strategy.component.own_recipe) if own else each for each in study.training]
    return [recipe.updated(each.training | choice.training, "training") for recipe in recipes for each in networks]


def _look_up(options: Any, path: list[str], name: str) -> tuple[Any, FieldInfo]:
    options = options.options if isinstance(options, Spec) else options
    if not isinstance(options, Options):
        raise InputError(f"cannot search {name}: set what holds it in the study first.")
    fields = type(options).model_fields
    if path[0] not in fields:
        raise InputError(unknown("option", path[0], fields))
    value = getattr(options, path[0])
    return _look_up(value, path[1:], name) if path[1:] else (_written(value), fields[path[0]])


def _written(value: Any) -> Any:
    """Spell a value as a study file would."""
    if isinstance(value, Spec):
        own = {key: _written(getattr(value.options, key)) for key in sorted(value.options.model_fields_set)}
        return {"name": value.name} | own
    return value.model_dump(mode="json") if isinstance(value, Options) else value


def _declared(field: FieldInfo) -> Any:
    return field.json_schema_extra.get("search") if isinstance(field.json_schema_extra, dict) else None


def _dimension(name: str, wish: Any, default: Any, field: FieldInfo) -> Dimension:
    if isinstance(wish, list) and wish:
        return Dimension(default, CategoricalDistribution(range(len(wish))), tuple(wish))
    if wish == "declared" and (ends := _declared(field)):
        wish = {"low": ends[0], "high": ends[1], "log": 0 < _WIDE * ends[0] <= ends[1]}
    if not isinstance(wish, Mapping) or not wish.keys() & Range.model_fields.keys():
        options = "`{low: …, high: …}`, a list of values" + (", `declared`" if _declared(field) else "")
        raise InputError(f"{name} is {show(wish)}; give {options} or `fixed`.")
    span = Range.parse(wish, name)
    if field.annotation in (int, int | None):
        if span.low % 1 or span.high % 1:
            raise InputError(f"{name} takes whole numbers, so give such as `low` and `high`.")
        return Dimension(default, IntDistribution(round(span.low), round(span.high), span.log))
    return Dimension(default, FloatDistribution(span.low, span.high, span.log))
