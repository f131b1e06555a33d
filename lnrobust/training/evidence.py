"""Computing the evidence that strategies and detectors declare. The costly pieces are cached by their content."""

import time
from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lnrobust.data import Images, folds
from lnrobust.detection import FROM_ENCODER, Evidence, Need, estimate_noise, estimator
from lnrobust.files import cached_arrays
from lnrobust.networks import Network
from lnrobust.strategies import ERM, Batch, of_label
from lnrobust.study import Recipe, Spec, digest, stream_seed
from lnrobust.training import embedding
from lnrobust.training.devices import hardware
from lnrobust.training.fit import Fitted, Seeds, fit
from lnrobust.training.model import encoder_of

# Raise this when a change to the shared training code alters results, so that stored cells are run again.
REVISION = 1

BUILT_ON: dict[Need, Need] = {"estimate": "embeddings"}  # the stages that read another's result

Timed = tuple[Any, float]  # a piece of evidence, and the seconds that it first took


def evidence_identity(needs: Set[Need], recipe: Recipe) -> dict[str, Any]:
    """What computed evidence adds to the key of whoever reads it."""
    identity: dict[str, Any] = {}
    if "probabilities" in needs:
        identity["warmup"] = recipe.for_warmup().identity()
    if "margins" in needs:
        identity["margins"] = recipe.for_margins().identity()
    if needs & FROM_ENCODER:
        identity["encoder"] = [recipe.encoder, recipe.encoder_size, recipe.precision, embedding.REVISION]
        identity["estimator"] = estimator.REVISION
    return identity


@dataclass(frozen=True)
class Supplier:
    """Computes evidence on one setting's training images."""

    images: Images
    network: Spec[Network]
    recipe: Recipe
    seed: int
    device: torch.device

    def stages(self, needs: Set[Need]) -> dict[Need, Callable[[Evidence], Timed]]:
        """Return the steps that meet these needs, in order. A step may read what earlier ones gave."""
        stages: dict[Need, Callable[[Evidence], Timed]] = {
            "covariates": lambda _: (covariates(self.images), 0.0),
            "probabilities": self.out_of_fold,
            "margins": self.margins,
            "embeddings": self.embeddings,
            "estimate": self.estimate,
        }
        wanted = needs | {BUILT_ON[need] for need in needs if need in BUILT_ON}
        return {need: stage for need, stage in stages.items() if need in wanted}

    def out_of_fold(self, evidence: Evidence) -> Timed:
        """Predict each row with a network trained on the other folds."""
        labels, recipe = evidence.given_labels, self.recipe.for_warmup()

        def compute() -> np.ndarray:
            fold_of = folds(labels, evidence.units, recipe.warmup_folds, stream_seed(self.seed, "folds"))
            probabilities = np.empty((len(labels), evidence.class_count))
            for fold in np.unique(fold_of).tolist():
                inside, outside = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
                fitted = self._fit(ERM(), recipe, evidence, inside, self.seed + fold)
                probabilities[outside] = fitted.model.predict(self.images.take(outside))
            return probabilities

        return self._cached("warmup", recipe, evidence, compute)

    def margins(self, evidence: Evidence) -> Timed:
        recipe = self.recipe.for_margins()

        def compute() -> np.ndarray:
            recorder = _MarginRecorder()
            self._fit(recorder, recipe, evidence, np.arange(len(self.images)), self.seed)
            return recorder.total.cpu().double().numpy() / recipe.epochs

        return self._cached("margins", recipe, evidence, compute)

    def embeddings(self, evidence: Evidence) -> Timed:
        """They are computed once for a whole data set, so no cell is charged for them."""
        return embedding.embeddings(self.images, encoder_of(self.recipe), self.recipe.precision, self.device), 0.0

    def estimate(self, evidence: Evidence) -> Timed:
        started = time.perf_counter()
        return estimate_noise(evidence), time.perf_counter() - started

    def _fit(self, strategy: ERM, recipe: Recipe, evidence: Evidence, rows: np.ndarray, seed: int) -> Fitted:
        known = Evidence(evidence.given_labels[rows], evidence.class_count)
        seeds, images = Seeds(stream_seed(seed, "init"), stream_seed(seed, "order")), self.images.take(rows)
        return fit(strategy, self.network.build(), recipe, images, known, val=None, seeds=seeds, device=self.device)

    def _cached(self, stage: str, recipe: Recipe, evidence: Evidence, compute: Callable[[], np.ndarray]) -> Timed:
        def timed() -> dict[str, np.ndarray]:
            started = time.perf_counter()
            return {"values": compute(), "seconds": np.array(time.perf_counter() - started)}

        content = [self.images.digest, evidence.given_labels, evidence.class_count, evidence.units]
        method = [self.network.identity(), recipe.identity(), self.seed, hardware(self.device, recipe.precision)]
        arrays = cached_arrays(stage, digest([REVISION, content, method]), timed)
        return arrays["values"], float(arrays["seconds"])


class _MarginRecorder(ERM):
    total: Tensor

    def prepare(self, evidence: Evidence) -> None:
        self.register_buffer("total", torch.zeros(len(evidence.given_labels)))

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        self.total[batch.rows] += margin(logits.detach(), batch.labels)
        return super().loss(logits, batch)


def margin(logits: Tensor, labels: Tensor) -> Tensor:
    """The given label's logit, less the largest other."""
    return of_label(logits, labels) - logits.scatter(1, labels[:, None], -torch.inf).amax(1)


def covariates(images: Images) -> np.ndarray:
    """Each image's channel means and SDs, brightness and gradient energy."""

    def compute() -> dict[str, np.ndarray]:
        return {"covariates": np.concatenate([_statistics(pixels) for _, pixels in images.chunks()])}

    return cached_arrays("covariates", digest([REVISION, images.digest]), compute)["covariates"]


def _statistics(pixels: np.ndarray) -> np.ndarray:
    images = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)) / 255
    energy = sum(np.square(np.diff(images, axis=axis)).mean((1, 2, 3)) for axis in (2, 3))
    return np.column_stack([images.mean((2, 3)), images.std((2, 3)), images.mean((1, 2, 3)), energy])
