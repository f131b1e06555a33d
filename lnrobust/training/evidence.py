"""Computing the evidence that strategies and detectors declare. Each piece is cached by its content."""

import time

import numpy as np
import torch

from lnrobust.data import Images, folds
from lnrobust.detection import Evidence
from lnrobust.files import cached_arrays
from lnrobust.networks import Network
from lnrobust.strategies import ERM
from lnrobust.study import Recipe, Spec, digest, stream_seed
from lnrobust.training.devices import device_name, resolve_precision
from lnrobust.training.fit import Seeds, fit

# Raise this when a change to the shared training code alters results, so that stored cells are run again.
REVISION = 1


def out_of_fold(
    images: Images, evidence: Evidence, network: Spec[Network], recipe: Recipe, seed: int, device: torch.device
) -> tuple[np.ndarray, float]:
    """Predict each row with a network trained on the other folds. Also return the seconds that this first took."""
    labels = evidence.given_labels

    def compute() -> dict[str, np.ndarray]:
        started = time.perf_counter()
        fold_of = folds(labels, evidence.units, recipe.warmup_folds, stream_seed(seed, "folds"))
        probabilities = np.empty((len(labels), evidence.class_count))
        for fold in np.unique(fold_of).tolist():
            inside, outside = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
            seeds = Seeds(stream_seed(seed + fold, "init"), stream_seed(seed + fold, "order"))
            known = Evidence(labels[inside], evidence.class_count)
            fitted = fit(
                ERM(), network.build(), recipe, images.take(inside), known, val=None, seeds=seeds, device=device
            )
            probabilities[outside] = fitted.predict(images.take(outside))
        return {"probabilities": probabilities, "seconds": np.array(time.perf_counter() - started)}

    # The hardware is in the key, or a warm cache could change a cell's numbers.
    hardware = [device_name(device), resolve_precision(recipe.precision, device), torch.__version__]
    content = [images.digest, labels, evidence.class_count, evidence.units]
    key = digest([REVISION, content, network.identity(), recipe.identity(), seed, hardware])
    arrays = cached_arrays("warmup", key, compute)
    return arrays["probabilities"], float(arrays["seconds"])


def covariates(images: Images) -> np.ndarray:
    """Each image's channel means and SDs, brightness and gradient energy."""

    def compute() -> dict[str, np.ndarray]:
        return {"covariates": np.concatenate([_statistics(pixels) for _, pixels in images.chunks()])}

    return cached_arrays("covariates", digest([REVISION, images.digest]), compute)["covariates"]


def _statistics(pixels: np.ndarray) -> np.ndarray:
    images = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)) / 255
    energy = sum(np.square(np.diff(images, axis=axis)).mean((1, 2, 3)) for axis in (2, 3))
    return np.column_stack([images.mean((2, 3)), images.std((2, 3)), images.mean((1, 2, 3)), energy])
