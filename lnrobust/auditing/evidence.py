"""What the estimator is shown of each image: the encoder's embeddings, or the user's own arrays."""

from typing import Any

import numpy as np

from lnrobust.data import Images
from lnrobust.errors import InputError
from lnrobust.networks.weights import Announce
from lnrobust.study import Recipe

_SMALLEST_PROBABILITY = 1e-6


def encoded(images: Images, recipe: Recipe, device_kind: str, announce: Announce) -> np.ndarray:
    import torch

    from lnrobust.networks import Encoder
    from lnrobust.training.devices import find_devices, reproducible
    from lnrobust.training.embedding import embeddings

    encoder, device = Encoder(recipe.encoder, recipe.encoder_size), torch.device(find_devices(device_kind)[0])
    encoder.check()
    encoder.fetch(announce)
    with reproducible(device, threads=1):
        return embeddings(images, encoder, recipe.precision, device)


def own_embeddings(values: Any, chosen: np.ndarray, row_count: int, name: str = "embeddings") -> np.ndarray:
    """Take a row for each chosen image from an array that has one for those, or for every image."""
    try:
        array = np.asarray(values, dtype=np.float32)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be an array of numbers with a row per image.") from None
    if array.ndim != 2 or not array.size or len(array) not in (len(chosen), row_count):
        counts = " or ".join(f"{count:,}" for count in dict.fromkeys((len(chosen), row_count)))
        raise InputError(f"`{name}` has the shape {array.shape}. Give {counts} rows, in the data's order.")
    if not np.isfinite(array).all():
        raise InputError(f"`{name}` holds NaN or infinite values. Replace them with numbers.")
    return array[chosen] if len(array) == row_count else array


def own_probabilities(values: Any, chosen: np.ndarray, row_count: int, class_count: int) -> np.ndarray:
    """Turn held-out probabilities into features. A model of noisy labels levels off, which the probe must undo."""
    array = own_embeddings(values, chosen, row_count, "probabilities")
    if array.shape[1] != class_count or array.min() < 0 or not np.allclose(array.sum(1), 1, atol=0.02):
        raise InputError(
            f"`probabilities` needs a column for each of the {class_count} classes, and rows that sum to 1. "
            "Pass logits or other scores as `embeddings`."
        )
    return np.hstack([array, np.log(array.clip(min=_SMALLEST_PROBABILITY))])
