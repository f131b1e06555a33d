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
from lnrobust.runner.pool import Failure
from lnrobust.strategies import Strategy
from lnrobust.study import Recipe, Spec, digest
from lnrobust.training.datamodule import Labelled
from lnrobust.training.devices import device_name, reproducible, resolve_precision
from lnrobust.training.evidence import covariates, out_of_fold
from lnrobust.training.fit import Seeds, fit


@dataclass(frozen=True)
class Prepared:
    evidence: Evidence
    warmup: Failure | float = 0.0  # its seconds, if it ran
    scores: dict[str, np.ndarray | Failure] = field(default_factory=dict)


@dataclass(frozen=True)
class Prepare:
    """Gather one setting's evidence and run its detectors."""

    images: Images
    evidence: Evidence
    needs: Set[Need]
    network: Spec[Network]
    recipe: Recipe
    seed: int
    detectors: dict[str, Spec[Detector]]

    def __call__(self, device_id: str) -> Prepared:
        device = torch.device(device_id)
        declared: dict[Need, Any] = dict(self.evidence.declared)
        warmup: Failure | float = 0.0
        with reproducible(device, self.recipe.threads):
            if "covariates" in self.needs:
                declared["covariates"] = covariates(self.images)
            if "probabilities" in self.needs:
                try:
                    declared["probabilities"], warmup = out_of_fold(
                        self.images, self.evidence, self.network, self.recipe, self.seed, device
                    )
                except Exception as error:
                    warmup = Failure.of(error, "in the warm-up: ")
            evidence = replace(self.evidence, declared=declared)
            scores = {key: _detect(spec.build(), evidence, warmup) for key, spec in self.detectors.items()}
        return Prepared(evidence, warmup, scores)


def _detect(detector: Detector, evidence: Evidence, warmup: Failure | float) -> np.ndarray | Failure:
    if "probabilities" in detector.needs and isinstance(warmup, Failure):
        return warmup
    try:
        return detector.suspicion(evidence)
    except Exception as error:
        return Failure.of(error)


@dataclass(frozen=True)
class Trained:
    probabilities: np.ndarray  # for the test images
    curves: dict[str, list[float]]
    kept_epoch: int  # counted from 1
    seconds: float
    device: str
    precision: str


@dataclass(frozen=True)
class Train:
    """Train one cell, then predict the test images, which `fit` never receives."""

    key: str
    strategy: Spec[Strategy]
    network: Spec[Network]
    recipe: Recipe
    images: Images
    evidence: Evidence
    val: Labelled
    test_images: Images
    seeds: Seeds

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
                checkpoint=cache_folder("checkpoints") / f"{digest([self.key, name, precision])}.ckpt",
            )
            started = time.perf_counter()
            probabilities = fitted.predict(self.test_images).astype(np.float32)
        history = fitted.history
        seconds = history.seconds + time.perf_counter() - started
        return Trained(probabilities, history.curves, history.kept_epoch + 1, seconds, name, precision)
