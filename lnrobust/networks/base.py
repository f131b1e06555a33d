"""What every network takes and returns."""

from torch import Tensor, nn

from lnrobust.study import Component

Shape = tuple[int, int, int]  # height, width, channels


class Network(Component):
    """Subclass this and write `build`."""

    def build(self, shape: Shape, class_count: int) -> nn.Module:
        """Return a new module from (n, channels, height, width) images in [0, 1] to (n, class_count) logits."""
        raise NotImplementedError

    def smallest_side(self) -> int:
        """Images with a shorter side are refused before any training."""
        return 1


class FlattenPixels(nn.Module):
    """Flatten in height, width, channel order, which needs no copy of a channels-last tensor."""

    def forward(self, features: Tensor) -> Tensor:
        return features.permute(0, 2, 3, 1).flatten(1)
