"""From a study to its cells, each with a key. All that can be refused is refused here, before any training."""

import itertools
import json
import math
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any, Generic

from lnrobust.data import Dataset
from lnrobust.detection import DETECTORS, WARMUP_DETECTORS, Detector, Need
from lnrobust.errors import InputError
from lnrobust.networks import NETWORKS, Network
from lnrobust.noise import NOISE_MODELS, NoiseModel
from lnrobust.strategies import STRATEGIES, Strategy
from lnrobust.study import MAX_CELLS, CellInfo, Choice, Pick, Recipe, Registry, Spec, Study, digest
from lnrobust.study.components import C
from lnrobust.training.evidence import REVISION

_LONGEST_SHOWN_OPTION = 600


@dataclass(frozen=True)
class Entry(Generic[C]):
    """A resolved entry of one axis."""

    spec: Spec[C]
    pick: Pick
    changes: dict[str, Any]  # to the recipe
    identity: dict[str, Any]
    needs: Set[Need]

    @property
    def title(self) -> str:
        return self.pick.label if self.pick.label != self.pick.name else str(self.spec)


@dataclass(frozen=True)
class Cell:
    info: CellInfo
    strategy: Entry[Strategy]
    recipe: Recipe
    cost: float  # network-epochs, for ordering the work and reckoning the time left


@dataclass(frozen=True)
class Setting:
    """Cells that share their given labels, network and warm-up."""

    group: str  # the same for all settings that could share a cell; commands claim their work by it
    noise: Entry[NoiseModel]
    rate: float | None
    seed: int
    network: Entry[Network]
    recipe: Recipe
    detectors: dict[str, Entry[Detector]]  # by the key of their scores
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class _Strategy:
    entry: Entry[Strategy]
    recipe: Recipe
    recipe_identity: dict[str, Any]
    privileges: tuple[str, ...]
    cost: float


def plan(study: Study, dataset: Dataset) -> list[Setting]:
    noises = list(_noises(study, dataset))
    networks = [_network(choice, dataset) for choice in study.networks]
    strategies = [_resolve(STRATEGIES, choice) for choice in study.strategies]
    warm = any("probabilities" in strategy.needs for strategy in strategies)
    defaults = [Choice.model_validate(name) for name in WARMUP_DETECTORS if warm]
    detectors = [_resolve(DETECTORS, choice) for choice in (defaults if study.detectors is None else study.detectors)]

    count = math.prod(map(len, (study.training, networks, noises, study.seeds, strategies)))
    if count > MAX_CELLS:
        raise InputError(f"the study has {count:,} cells, and the limit is {MAX_CELLS:,}. Split it into several.")
    settings = {
        setting.cells[0].info.slot: setting
        for recipe, network in itertools.product(study.training, networks)
        for setting in _settings(dataset, recipe, network, noises, study.seeds, strategies, detectors)
    }
    # Seed by seed, so that a grid which is stopped early has whole repetitions.
    return sorted(settings.values(), key=lambda setting: study.seeds.index(setting.seed))


def _settings(
    dataset: Dataset,
    study_recipe: Recipe,
    network: Entry[Network],
    noises: list[tuple[Entry[NoiseModel], float | None]],
    seeds: tuple[int, ...],
    strategy_entries: list[Entry[Strategy]],
    detector_entries: list[Entry[Detector]],
) -> Iterator[Setting]:
    recipe = study_recipe.updated(network.changes, f"network {network.spec.name}: training")
    strategies = [_with_recipe(entry, recipe) for entry in strategy_entries]
    warmup, training = recipe.for_warmup().identity(), study_recipe.identity()
    variant = digest([dataset.digest, training])

    def evidence(needs: Set[Need]) -> dict[str, Any]:
        return {"warmup": warmup} if "probabilities" in needs else {}

    for (noise, rate), seed in itertools.product(noises, seeds):
        shared = {"data": dataset.digest, "noise": noise.identity, "rate": rate, "seed": seed}
        shared |= {"network": network.identity, "revision": REVISION}
        detectors = {
            digest(shared | evidence(each.needs) | {"detector": each.identity}): each for each in detector_entries
        }
        cells = {}
        for strategy in strategies:
            own = {"strategy": strategy.entry.identity, "training": strategy.recipe_identity}
            place = [[pick.name, pick.options] for pick in (noise.pick, network.pick, strategy.entry.pick)]
            info = CellInfo(
                key=digest(shared | evidence(strategy.entry.needs) | own),
                slot=digest([variant, rate, seed, place]),
                variant=variant,
                data=dataset.name,
                data_digest=dataset.digest,
                training=training,
                noise=noise.pick,
                rate=rate,
                seed=seed,
                network=network.pick,
                strategy=strategy.entry.pick,
                privileges=strategy.privileges,
                detectors={key: each.pick for key, each in detectors.items()},
            )
            cells[info.slot] = Cell(info, strategy.entry, strategy.recipe, strategy.cost)
        yield Setting(digest(shared), noise, rate, seed, network, recipe, detectors, tuple(cells.values()))


def _resolve(registry: Registry[C], choice: Choice, reads: Any = None) -> Entry[C]:
    spec = registry.resolve(choice)
    where = f"{registry.kind} {spec.name}"
    if choice.training and registry not in (NETWORKS, STRATEGIES):
        raise InputError(f"{where}: only a network or a strategy can have its own `training`.")
    changes = Recipe().updated(choice.training, f"{where}: training").model_dump(include=set(choice.training))
    options = spec.describe() | {f"training.{key}": value for key, value in changes.items()}
    # A description lives in a tag of limited length, so a large matrix is known there by its hash.
    shown = {k: f"#{digest(v)[:8]}" if len(json.dumps(v)) > _LONGEST_SHOWN_OPTION else v for k, v in options.items()}
    component, identity = spec.build(), spec.identity()
    try:
        if isinstance(component, NoiseModel) and (fingerprint := component.fingerprint(reads)) is not None:
            identity["reads"] = digest(fingerprint)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    pick = Pick(name=spec.name, label=choice.label or spec.name, options=shown)
    return Entry(spec, pick, changes, identity, frozenset(getattr(component, "needs", ())))


def _noises(study: Study, dataset: Dataset) -> Iterator[tuple[Entry[NoiseModel], float | None]]:
    clean = _resolve(NOISE_MODELS, Choice.model_validate("none"))
    entries = [_resolve(NOISE_MODELS, choice, dataset.train) for choice in study.noise]
    rated = [entry for entry in entries if entry.spec.component.has_rate]
    if (rated and 0 in study.rates) or any(entry.spec.name == "none" for entry in entries):
        yield clean, 0.0
    yield from itertools.product(rated, [rate for rate in study.rates if rate])
    yield from ((entry, None) for entry in entries if entry not in rated and entry.spec.name != "none")


def _network(choice: Choice, dataset: Dataset) -> Entry[Network]:
    entry = _resolve(NETWORKS, choice)
    height, width, _ = dataset.train.images.shape
    if min(height, width) < (smallest := entry.spec.build().smallest_side()):
        raise InputError(
            f"network {entry.spec.name} needs images of at least {smallest} px, and these are {height} × {width}. "
            "Raise `data.size`, or choose another network."
        )
    return entry


def _with_recipe(entry: Entry[Strategy], base: Recipe) -> _Strategy:
    where = f"strategy {entry.spec.name}: training"
    if any(key.startswith("warmup_") for key in entry.changes):
        raise InputError(f"{where}: all strategies share one warm-up, so set it in the study's `training`.")
    recipe, strategy = base.updated(entry.changes, where), entry.spec.build()
    decides = recipe.consults_validation or strategy.selection == "best"
    used = {
        "expected rate": "expected_rate" in entry.needs,
        "clean validation": decides and recipe.validation == "clean",
    }
    identity = {key: value for key, value in recipe.identity().items() if not key.startswith("warmup_")}
    return _Strategy(entry, recipe, identity, tuple(filter(used.get, used)), recipe.epochs * strategy.copies)
