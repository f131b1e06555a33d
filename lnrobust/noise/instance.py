"""Noise that prefers images which look unlike their class."""

import numpy as np
from scipy.special import expit

from lnrobust.data import Images, Split
from lnrobust.files import cached_arrays
from lnrobust.noise.base import Corruption, NoiseModel, flip, other_classes
from lnrobust.study import digest, option


class Instance(NoiseModel):
    """Flip images far from their class's mean image more often, at mean rate r, to a uniform other class."""

    class Options(NoiseModel.Options):
        sharpness: float = option(2.2, "Slope of the sigmoid over standardised distance; 0 is symmetric", ge=0, le=20)

    def corrupt(self, split: Split, rate: float, rng: np.random.Generator) -> Corruption:
        distances = cached_arrays(
            "distances",
            digest([self.revision, split.images.digest, split.labels]),
            lambda: {"distances": centroid_distances(split.images, split.labels)},
        )["distances"]
        standardised = (distances - distances.mean()) / (distances.std() or 1)
        # The floor keeps a far outlier's weight from underflowing to a chance that no rescaling could raise.
        weights = expit(self.options.sharpness * standardised).clip(min=1e-12)
        return flip(split.labels, capped_probabilities(weights, rate), other_classes(split, rng), rng)


def centroid_distances(images: Images, labels: np.ndarray) -> np.ndarray:
    """Euclidean distance from each image to the mean image of its class."""
    centroids = np.zeros((labels.max() + 1, np.prod(images.shape)))
    for positions, pixels in images.chunks():
        for label in np.unique(labels[positions]):
            centroids[label] += pixels[labels[positions] == label].sum(0).ravel()
    centroids /= np.bincount(labels).clip(min=1)[:, None]
    return np.concatenate(
        [
            np.linalg.norm(pixels.reshape(len(pixels), -1) - centroids[labels[positions]], axis=1)
            for positions, pixels in images.chunks()
        ]
    )


def capped_probabilities(weights: np.ndarray, rate: float) -> np.ndarray:
    """Scale positive weights to the mean `rate`. Those that would pass 1 are capped and the rest make up for it."""
    probabilities, free = np.ones(len(weights)), np.ones(len(weights), dtype=bool)
    while free.any():
        scaled = weights[free] * (rate * len(weights) - (~free).sum()) / weights[free].sum()
        probabilities[free] = scaled.clip(max=1)
        if (scaled <= 1).all():
            break
        free &= probabilities < 1
    return probabilities
