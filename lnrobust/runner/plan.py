"""From a study to its cells, each with a key."""

import itertools
import math
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any

from lnrobust.data import Dataset
from lnrobust.detection import DETECTORS, WARMUP_DETECTORS, Detector, Need
from lnrobust.errors import InputError
from lnrobust.networks import Network
from lnrobust.noise import NoiseModel
from lnrobust.runner.entries import Entry, Noise, naming, resolve, resolve_network, resolve_noises
from lnrobust.runner.reduction import Cut
from lnrobust.strategies import STRATEGIES, Strategy
from lnrobust.study import MAX_CELLS, CellInfo, Choice, Recipe, Study, digest
from lnrobust.training.evidence import REVISION


@dataclass(frozen=True)
class Cell:
    info: CellInfo
    strategy: Entry[Strategy]
    recipe: Recipe
    cost: float  # network-epochs, for ordering the work and reckoning the time left


@dataclass(frozen=True)
class Setting:
    """Cells that share their rows, given labels, network and warm-up."""

    group: str  # the same for all settings that could share a cell; commands claim their work by it
    noise: Entry[NoiseModel]
    rate: float | None
    cut: Cut
    seed: int
    network: Entry[Network]
    recipe: Recipe
    detectors: dict[str, Entry[Detector]]  # by the key of their scores
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class _Axes:
    noises: list[Noise]
    cuts: list[Cut]
    seeds: tuple[int, ...]
    strategies: list[Entry[Strategy]]
    detectors: list[Entry[Detector]]


def plan(study: Study, dataset: Dataset) -> list[Setting]:
    strategies = [resolve(STRATEGIES, choice) for choice in study.strategies]
    warm = any("probabilities" in strategy.needs for strategy in strategies)
    defaults = [Choice.model_validate(name) for name in WARMUP_DETECTORS if warm]
    axes = _Axes(
        list(resolve_noises(study, dataset)),
        [Cut.of(dataset, share, reduction.group) for reduction in study.reduction for share in reduction.shares],
        study.seeds,
        strategies,
        [resolve(DETECTORS, choice) for choice in (defaults if study.detectors is None else study.detectors)],
    )
    count = math.prod(map(len, (study.training, study.networks, axes.noises, axes.cuts, axes.seeds, strategies)))
    if count > MAX_CELLS:
        raise InputError(f"the study has {count:,} cells, and the limit is {MAX_CELLS:,}. Split it into several.")
    networks = [resolve_network(choice, dataset) for choice in study.networks]
    settings = {  # an entry that is listed twice counts once
        setting.cells[0].info.slot: setting
        for recipe, network in itertools.product(study.training, networks)
        for setting in _settings(dataset, recipe, network, axes)
    }
    # Seed by seed, so that a grid which is stopped early has whole repetitions.
    return sorted(settings.values(), key=lambda setting: study.seeds.index(setting.seed))


def _settings(dataset: Dataset, study_recipe: Recipe, network: Entry[Network], axes: _Axes) -> Iterator[Setting]:
    recipe = study_recipe.updated(network.changes, f"network {network.spec.name}: training")
    methods = [_Method.of(strategy, recipe, dataset) for strategy in axes.strategies]
    detectors = [
        (each, _evidence(each.needs, recipe, dataset) | {"detector": each.identity}) for each in axes.detectors
    ]
    training = study_recipe.identity()
    for (noise, rate), cut in itertools.product(axes.noises, axes.cuts):
        variant = digest([dataset.digest, training, *filter(None, [cut.group])])
        parts = {"data": dataset.digest, "noise": noise.identity, "rate": rate, "network": network.identity}
        parts |= {"revision": REVISION} | cut.identity()
        owns = [method.identity | _validation_noise(noise, method.recipe, dataset) for method in methods]
        for seed in axes.seeds:
            shared = parts | {"seed": seed}
            scored = {digest(shared | own): detector for detector, own in detectors}
            cells = {}
            for method, own in zip(methods, owns, strict=True):
                picks = [[pick.name, pick.options] for pick in (noise.pick, network.pick, method.strategy.pick)]
                info = CellInfo(
                    key=digest(shared | own),
                    slot=digest([variant, rate, seed, picks, *filter(None, [cut.share])]),
                    variant=variant,
                    data=dataset.name,
                    data_digest=dataset.digest,
                    training=training,
                    noise=noise.pick,
                    rate=rate,
                    seed=seed,
                    reduction=cut.share,
                    reduced_group=cut.group,
                    network=network.pick,
                    strategy=method.strategy.pick,
                    privileges=method.privileges,
                    detectors={key: detector.pick for key, detector in scored.items()},
                )
                cells[info.slot] = Cell(info, method.strategy, method.recipe, method.cost)
            yield Setting(digest(shared), noise, rate, cut, seed, network, recipe, scored, tuple(cells.values()))


@dataclass(frozen=True)
class _Method:
    """A strategy under its own recipe."""

    strategy: Entry[Strategy]
    recipe: Recipe
    identity: dict[str, Any]
    privileges: tuple[str, ...]
    cost: float

    @classmethod
    def of(cls, strategy: Entry[Strategy], base: Recipe, dataset: Dataset) -> "_Method":
        where = f"strategy {strategy.spec.name}: training"
        if any(key.startswith("warmup_") for key in strategy.changes):
            raise InputError(f"{where}: all strategies share one warm-up, so set it in the study's `training`.")
        recipe, built = base.updated(strategy.changes, where), strategy.spec.build()
        training = {key: value for key, value in recipe.identity().items() if not key.startswith("warmup_")}
        identity = {"strategy": strategy.identity, "training": training} | _evidence(strategy.needs, base, dataset)
        consults_validation = recipe.consults_validation or built.selection == "best"
        used = {
            "expected rate": "expected_rate" in strategy.needs,
            "clean validation": consults_validation and recipe.validation == "clean",
        }
        return cls(strategy, recipe, identity, tuple(filter(used.get, used)), recipe.epochs * built.copies)


def _evidence(needs: Set[Need], recipe: Recipe, dataset: Dataset) -> dict[str, Any]:
    """What the evidence adds to the key of whoever reads it."""
    identity: dict[str, Any] = {"warmup": recipe.for_warmup().identity()} if "probabilities" in needs else {}
    if "attributes" in needs:
        if dataset.train.attributes.empty:
            raise InputError("a detector asks for clinical attributes, but `data.attributes` names none.")
        identity["attributes"] = digest(dataset.train.attributes.to_numpy(str))
    return identity


def _validation_noise(noise: Entry[NoiseModel], recipe: Recipe, dataset: Dataset) -> dict[str, Any]:
    if recipe.validation == "clean":
        return {}
    with naming(f"noise model {noise.spec.name}, on the validation split"):
        return {"validation": digest(noise.spec.build().fingerprint(dataset.val))}
