"""The work that a worker does. A job is all that a worker ever gets, and it holds no answer."""

import time
from collections.abc import Set
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from lnrobust.data import Images
from lnrobust.detection import Detector, Evidence, Need
from lnrobust.files import cache_folder
from lnrobust.networks import Network
from lnrobust.runner.work import Failure
from lnrobust.strategies import Strategy
from lnrobust.study import Recipe, Spec, digest
from lnrobust.training.datamodule import Labelled
from lnrobust.training.devices import device_name, reproducible, resolve_precision
from lnrobust.training.evidence import BUILT_ON, Supplier
from lnrobust.training.fit import Seeds, fit
from lnrobust.training.saving import Card, save


@dataclass(frozen=True)
class Prepared:
    evidence: Evidence
    costs: dict[Need, Failure | float] = field(default_factory=dict)  # each stage's seconds, or why it failed
    scores: dict[str, np.ndarray | Failure] = field(default_factory=dict)

    def cost(self, needs: Set[Need]) -> Failure | float:
        """Return the seconds that this evidence took, or its first failure."""
        total = 0.0
        for cost in (cost for need, cost in self.costs.items() if need in needs):
            if isinstance(cost, Failure):
                return cost
            total += cost
        return total


@dataclass(frozen=True)
class Prepare:
    """Gather one setting's evidence and run its detectors."""

    images: Images
    evidence: Evidence
    needs: Set[Need]
    wanted_back: Set[Need]  # by the strategies; embeddings are too large to send back unasked
    network: Spec[Network]
    recipe: Recipe
    seed: int
    detectors: dict[str, Spec[Detector]]

    def __call__(self, device_id: str) -> Prepared:
        device = torch.device(device_id)
        declared: dict[Need, Any] = dict(self.evidence.declared)
        prepared = Prepared(replace(self.evidence, declared=declared))
        supplier = Supplier(self.images, self.network, self.recipe, self.seed, device)
        with reproducible(device, self.recipe.threads):
            for need, stage in supplier.stages(self.needs).items():
                if isinstance(earlier := prepared.cost({BUILT_ON.get(need, need)}), Failure):
                    prepared.costs[need] = earlier
                    continue
                try:
                    declared[need], prepared.costs[need] = stage(prepared.evidence)
                except Exception as error:
                    prepared.costs[need] = Failure.of(error, f"in the {need.replace('probabilities', 'warm-up')}: ")
            scores = {key: _detect(spec.build(), prepared) for key, spec in self.detectors.items()}
        return Prepared(prepared.evidence.only(self.wanted_back), prepared.costs, scores)


def _detect(detector: Detector, prepared: Prepared) -> np.ndarray | Failure:
    if isinstance(cost := prepared.cost(detector.needs), Failure):
        return cost
    try:
        return detector.suspicion(prepared.evidence)
    except Exception as error:
        return Failure.of(error)


@dataclass(frozen=True)
class Trained:
    probabilities: np.ndarray  # for `to_predict`
    curves: dict[str, list[float]]
    kept_epoch: int  # counted from 1
    seconds: float
    device: str
    precision: str
    model_files: dict[str, bytes]  # empty unless the model was asked for
    given_up: bool


@dataclass(frozen=True)
class Train:
    """Train one cell, then predict some images: in a study the test split, which `fit` never receives."""

    key: str
    strategy: Spec[Strategy]
    network: Spec[Network]
    recipe: Recipe
    images: Images
    evidence: Evidence
    val: Labelled
    to_predict: Images
    seeds: Seeds
    card: Card | None = None  # given where the model is to be saved
    floor: tuple[float, ...] = ()  # by epoch, the validation score under which a tuning trial is given up

    def __call__(self, device_id: str) -> Trained:
        device = torch.device(device_id)
        name, precision = device_name(device), resolve_precision(self.recipe.precision, device)
        with reproducible(device, self.recipe.threads):
            fitted = fit(
                self.strategy.build(),
                self.network.build(),
                self.recipe,
                self.images,
                self.evidence,
                val=self.val,
                seeds=self.seeds,
                device=device,
                floor=self.floor,
                checkpoint=cache_folder("checkpoints") / f"{digest([self.key, name, precision])}.ckpt",
            )
            started = time.perf_counter()
            probabilities = fitted.model.predict(self.to_predict).astype(np.float32)
        history = fitted.history
        seconds = history.seconds + time.perf_counter() - started
        files = save(fitted.model, self.card) if self.card else {}
        return Trained(
            probabilities, history.curves, history.kept_epoch + 1, seconds, name, precision, files, history.given_up
        )
