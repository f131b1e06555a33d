"""What a study file may hold."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from lnrobust.study.data import DataOptions
from lnrobust.study.options import Options, option
from lnrobust.study.recipe import Recipe

MAX_CELLS = 200_000


class Tuned(Options):
    """What `lnrobust tune` says of an entry that it wrote, for reports to repeat."""

    trials: int = option(..., "How many were run")
    searched: tuple[str, ...] = option(..., "The options")
    on: str = option(..., "The data and settings")
    validation: Literal["clean", "noisy"] = option(..., "The labels that chose")


class Choice(BaseModel):
    """One entry of an axis: a name, or a mapping of `name` and options."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    name: str
    label: str | None = None  # what reports call it
    training: dict[str, Any] = {}  # a network's or strategy's changes to the study's recipe
    network: dict[str, Any] = {}  # a strategy's changes to the options of the study's network
    tuned: Tuned | None = None
    options: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _gather_options(cls, entry: Any) -> Any:
        if isinstance(entry, str):
            return {"name": entry}
        if not isinstance(entry, Mapping):
            raise ValueError(f"got {entry!r}; expected a name, or a mapping of `name` and options.")
        own = {key: entry[key] for key in ("name", "label", "training", "network", "tuned") if key in entry}
        return own | {"options": {key: value for key, value in entry.items() if key not in own}}


def _as_list(value: Any) -> list[Any]:
    single = isinstance(value, str | Mapping) or not isinstance(value, Iterable)
    return [value] if single else list(value)


def _count(value: Any) -> int:
    """The length of `_variants`, which is cheap to know beforehand."""
    if not isinstance(value, Mapping):
        return 1
    return len(_as_list(value["sweep"])) if set(value) == {"sweep"} else math.prod(map(_count, value.values()))


def _check_size(count: int, noun: str) -> None:
    if count > MAX_CELLS:
        raise ValueError(f"it gives {count:,} {noun}, and the limit is {MAX_CELLS:,} cells. Split the study.")


def _variants(value: Any) -> list[Any]:
    """Expand every `{sweep: [...]}` inside a value, giving the product."""
    if not isinstance(value, Mapping):
        return [value]
    if set(value) == {"sweep"}:
        if not (swept := _as_list(value["sweep"])):
            raise ValueError("a sweep needs at least one value.")
        return swept
    choices = [_variants(item) for item in value.values()]
    return [dict(zip(value, combination, strict=True)) for combination in itertools.product(*choices)]


def _expand(entries: Any) -> list[Any]:
    listed = _as_list(entries)
    _check_size(sum(map(_count, listed)), "entries")
    return [variant for entry in listed for variant in _variants(entry)]


def _expand_some(entries: Any) -> list[Any]:
    if not (variants := _expand(entries)):
        raise ValueError("the list is empty. Give at least one value, or leave the key out for its default.")
    return variants


def _check_share(value: float) -> float:
    if not 0 <= value <= 1:
        hint = f" For {value:g}%, write {value / 100:g}." if 1 < value <= 100 else ""
        raise ValueError(f"{value:g} is not between 0 and 1.{hint}")
    return value


Axis = BeforeValidator(_expand_some)
Share = Annotated[float, AfterValidator(_check_share)]
Group = dict[str, Any]  # a column's name to a value, a list of values, or {min: …, max: …}


class Reduction(Options):
    """Dropping a share of the training and validation rows."""

    shares: Annotated[tuple[Share, ...], Axis] = option([0], "The shares to drop")
    group: Group = option({}, "Whose rows are dropped, as `{sex: male}`; by default everyone's")


def _reductions(value: Any) -> list[Any]:
    """A list of shares is short for `{shares: [...]}`."""
    entries = _expand_some(value)
    return entries if all(isinstance(entry, Mapping) for entry in entries) else [{"shares": entries}]


class Endpoint(Options):
    """The one setting that a study designates before it is run."""

    noise: str = option(..., "A noise model's name or label")
    rate: Share | None = option(None, "Its nominal rate")
    reduction: Share | None = option(None, "Its reduction; by default the study's smallest")


class ReportOptions(Options):
    """What the report should single out. None of it affects training."""

    endpoint: Endpoint | None = option(None, "The designated setting, as `{noise: instance, rate: 0.2}`")
    contrasts: tuple[tuple[str, str], ...] = option(
        (), "Pairs of strategies, or of detectors, to contrast, as `[[mind-ct, mind]]`"
    )


class TuneOptions(Options):
    """What `lnrobust tune` searches. `run` ignores it."""

    trials: int = option(20, "Trials per strategy", ge=1, le=10_000)
    prune: bool = option(True, "Give up trials that fall behind the median")
    search: dict[str, dict[str, Any]] = option(
        {},
        "Ranges by strategy, or under `training` and `network` for all strategies: `{low: 0, high: 1}` with an "
        "optional `log: true`, a list of values, `declared` or `fixed`",
    )


class Study(Options):
    """A study: the grid is the product of its lists."""

    name: str = option(..., "The study's name, and its MLflow experiment's", min_length=1, max_length=200)
    data: DataOptions = option(..., "A source, or a mapping of `source` and data options")
    noise: Annotated[tuple[Choice, ...], Axis] = option(["symmetric"], "Noise models")
    rates: Annotated[tuple[Share, ...], Axis] = option([0], "Nominal rates; 0 is one clean cell for all noise models")
    seeds: Annotated[tuple[Annotated[int, Field(ge=0)], ...], Axis] = option([0], "Repetitions")
    reduction: Annotated[tuple[Reduction, ...], BeforeValidator(_reductions)] = option(
        [0], "Shares of the training and validation rows to drop, or a mapping of `shares` and `group`"
    )
    networks: Annotated[tuple[Choice, ...], Axis] = option(["compact"], "Networks")
    strategies: Annotated[tuple[Choice, ...], Axis] = option(["erm"], "Training strategies")
    detectors: Annotated[tuple[Choice, ...], BeforeValidator(_expand)] | None = option(
        None, "Detectors to score; by default the warm-up's five if a strategy needs the warm-up, else none"
    )
    training: Annotated[tuple[Recipe, ...], Axis] = option({}, "The recipe")
    save_models: bool = option(False, "Store each cell's model, for `predict`; cells that lack one are trained again")
    report: ReportOptions = option({}, "What the report singles out")
    tune: TuneOptions = option({}, "What `lnrobust tune` searches")

    @model_validator(mode="after")
    def _check_cells(self) -> Self:
        noisy = sum(map(bool, self.rates))
        noises = len(self.noise) * max(noisy, 1) + (0 < noisy < len(self.rates))
        cuts = sum(len(reduction.shares) for reduction in self.reduction)
        others = math.prod(map(len, (self.training, self.networks, self.seeds, self.strategies)))
        _check_size(noises * cuts * others, "cells")
        return self
