"""What every network takes and returns."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor, nn

from lnrobust.errors import InputError
from lnrobust.study import Component

if TYPE_CHECKING:
    from lnrobust.networks.frozen import Encoder

Shape = tuple[int, int, int]  # height, width, channels


class Network(Component):
    """Subclass this and write `build`."""

    smallest_side: ClassVar[int] = 1

    @property
    def pretraining(self) -> str:
        """The name of the published weights that it starts from, if any. Reports show it."""
        return ""

    @property
    def encoder(self) -> "Encoder | None":
        """The frozen encoder whose embeddings it takes in place of images, if any."""
        return None

    def input_shape(self, shape: Shape) -> Shape:
        """The shape to which images are scaled before it sees them."""
        return shape

    def build(self, shape: Shape, class_count: int) -> nn.Module:
        """Return a new module from (n, channels, height, width) images in [0, 1] to (n, class_count) logits."""
        raise NotImplementedError

    def build_bare(self, shape: Shape, class_count: int) -> nn.Module:
        """Return the same architecture, without anything that would have to be downloaded."""
        return self.build(shape, class_count)

    def fetch(self, announce: Callable[[str], None]) -> dict[str, Path]:
        """Download whatever `build` needs, saying so first. Return timm's files by model, for workers elsewhere."""
        return {}

    def check(self, shape: Shape, class_count: int) -> None:
        """Refuse images that the network cannot take, by trying one."""
        height, width, channels = shape = self.input_shape(shape)
        refusal = f"it cannot take {height} × {width} images"
        remedy = "Change `data.size`, or choose another network."
        if min(height, width) < self.smallest_side:
            raise InputError(f"{refusal}: it needs at least {self.smallest_side} px a side. {remedy}")
        try:
            with torch.random.fork_rng([]), torch.no_grad():
                logits = self.build_bare(shape, class_count).eval()(torch.zeros(1, channels, height, width))
        except Exception as error:
            raise InputError(f"{refusal}: {error}. {remedy}") from error
        if logits.shape != (1, class_count):
            raise InputError(f"it gives the shape {tuple(logits.shape)} for one image, not (1, {class_count}).")


class FlattenPixels(nn.Module):
    """Flatten in height, width, channel order, which needs no copy of a channels-last tensor."""

    def forward(self, features: Tensor) -> Tensor:
        return features.permute(0, 2, 3, 1).flatten(1)
