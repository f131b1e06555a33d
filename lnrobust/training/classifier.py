"""A network with its preprocessing, and prediction from one or several of them."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from lnrobust.training.transforms import normalise


class Diverged(ArithmeticError):
    """Training produced numbers that are not finite."""


class Classifier(nn.Module):
    """From images in [0, 1] to float32 logits. Only the network runs in reduced precision; losses never do."""

    def __init__(self, network: nn.Module, normalisation: str, precision: str) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.normalisation, self.precision = normalisation, precision

    def forward(self, images: Tensor) -> Tensor:
        if images.ndim == 2:  # embeddings, whose head is too small to gain from reduced precision
            return self.network(images)
        images = normalise(images, self.normalisation)
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            return self.network(images).float()


@torch.no_grad()
def predict(classifiers: Sequence[nn.Module], batches: Iterable[Tensor]) -> np.ndarray:
    """Return (classifiers, rows, K) probabilities. The classifiers are left in evaluation mode."""
    for classifier in classifiers:
        classifier.eval()
    logits = torch.cat([torch.stack([classifier(images) for classifier in classifiers]) for images in batches], dim=1)
    probabilities = logits.cpu().double().softmax(2).numpy()
    if not np.isfinite(probabilities).all():
        raise Diverged("training diverged: the predictions are not finite. Try a lower learning rate")
    return probabilities
