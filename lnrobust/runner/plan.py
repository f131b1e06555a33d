"""From a study to its cells, each with a key."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from lnrobust.data import Dataset
from lnrobust.detection import DETECTORS, WARMUP_DETECTORS, Detector
from lnrobust.errors import naming
from lnrobust.networks import Network
from lnrobust.noise import NoiseModel
from lnrobust.runner.entries import Entry, Noise, resolve, resolve_network, resolve_noises
from lnrobust.runner.methods import Method, brings_network, evidence_key, own_setup
from lnrobust.runner.reduction import Cut
from lnrobust.strategies import STRATEGIES, Strategy
from lnrobust.study import CellInfo, Choice, DataOptions, Recipe, Study, digest
from lnrobust.training.evidence import REVISION
from lnrobust.training.saving import Card


@dataclass(frozen=True)
class Cell:
    info: CellInfo
    strategy: Entry[Strategy]
    network: Entry[Network]
    recipe: Recipe
    cost: float
    card: Card | None  # where the model is to be saved


@dataclass(frozen=True)
class Setting:
    """Cells that share their rows, given labels and evidence, and the network unless they bring their own."""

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
    saved_with: DataOptions | None  # what saved models record of the data; None where none are saved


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
        study.data if study.save_models else None,
    )
    settings, slots = [], set[str]()  # an entry that is listed twice counts once
    for recipe, network in itertools.product(study.training, study.networks):
        if not axes.strategies:
            break
        if all(map(brings_network, axes.strategies)):
            chosen, own_recipe = own_setup(axes.strategies[0], recipe, dataset)
        else:
            chosen = resolve_network(network, dataset)
            own_recipe = recipe.updated(chosen.changes, f"network {chosen.spec.name}: training")
        for setting in _settings(dataset, recipe, own_recipe, chosen, axes):
            if any(cell.info.slot not in slots for cell in setting.cells):
                slots.update(cell.info.slot for cell in setting.cells)
                settings.append(setting)
        # A strategy that brings its own network and recipe joins the first of the study's only.
        axes = replace(axes, strategies=[each for each in axes.strategies if not brings_network(each)])
    # Seed by seed, so that a grid which is stopped early has whole repetitions.
    return sorted(settings, key=lambda setting: study.seeds.index(setting.seed))


def _settings(
    dataset: Dataset, study_recipe: Recipe, recipe: Recipe, network: Entry[Network], axes: _Axes
) -> Iterator[Setting]:
    methods = [Method.of(strategy, network, recipe, dataset) for strategy in axes.strategies]
    cards = [_card(method, axes.saved_with, dataset) if axes.saved_with else None for method in methods]
    detectors = [
        (each, evidence_key(each.needs, recipe, dataset) | {"detector": each.identity}) for each in axes.detectors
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
            for method, own, card in zip(methods, owns, cards, strict=True):
                picks = [[pick.name, pick.options] for pick in (noise.pick, method.network.pick, method.strategy.pick)]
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
                    network=method.network.pick,
                    strategy=method.strategy.pick,
                    privileges=method.privileges,
                    detectors={key: detector.pick for key, detector in scored.items()},
                    pretraining=method.pretraining,
                    own_recipe=method.recipe.identity() if brings_network(method.strategy) else None,
                )
                cells[info.slot] = Cell(info, method.strategy, method.network, method.recipe, method.cost, card)
            yield Setting(digest(shared), noise, rate, cut, seed, network, recipe, scored, tuple(cells.values()))


def _card(method: Method, data: DataOptions, dataset: Dataset) -> Card:
    spec = method.network.spec
    return Card(
        classes=dataset.classes,
        shape=dataset.train.images.shape,
        data=data.model_copy(update={"source": dataset.name, "metadata": None, "image_folder": None}),
        data_digest=dataset.digest,
        network={"name": spec.name} | spec.options.model_dump(mode="json"),
        recipe=method.recipe,
    )


def _validation_noise(noise: Entry[NoiseModel], recipe: Recipe, dataset: Dataset) -> dict[str, Any]:
    if recipe.validation == "clean":
        return {}
    with naming(f"noise model {noise.spec.name}, on the validation split"):
        return {"validation": digest(noise.spec.build().fingerprint(dataset.val))}
