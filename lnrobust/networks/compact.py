"""Small networks for small images: the DermaMNIST paper's, and a deeper one for longer recipes."""

import math

from torch import nn

from lnrobust.networks.base import FlattenPixels, Network, Shape
from lnrobust.networks.blocks import ConvBlock, InputBlock
from lnrobust.study import option

_GRID = 7  # the side of the last feature map for a 28 px image


class Compact(Network):
    """Three conv–BN–ReLU blocks of 24, 48 and 96 channels and 64 hidden units: 354,399 parameters on DermaMNIST."""

    class Options(Network.Options):
        dropout: float = option(0.3, "Dropout before the last layer", ge=0, lt=1, search=(0, 0.6))

    smallest_side = 4

    def build(self, shape: Shape, class_count: int) -> nn.Module:
        height, width, channels = shape
        # Larger images are averaged down to at most 7 × 7 features, so the head does not grow with them.
        sides = height // 4, width // 4
        window = math.ceil(sides[0] / _GRID), math.ceil(sides[1] / _GRID)
        positions = math.prod(math.ceil(side / step) for side, step in zip(sides, window, strict=True))
        return nn.Sequential(
            InputBlock(channels, 24),
            ConvBlock(24, 48, pool=True),
            ConvBlock(48, 96, pool=False),
            nn.Identity() if window == (1, 1) else nn.AvgPool2d(window, ceil_mode=True),
            FlattenPixels(),
            nn.Linear(96 * positions, 64),
            nn.ReLU(),
            nn.Dropout(self.options.dropout),
            nn.Linear(64, class_count),
        )


class FourBlock(Network):
    """Four conv–BN–ReLU blocks of 32, 64, 96 and 128 channels, averaged over the image. It is `robust`'s network."""

    class Options(Network.Options):
        largest_side: int = option(32, "Larger images are scaled down to this many pixels a side", ge=8)

    def input_shape(self, shape: Shape) -> Shape:
        return min(shape[0], self.options.largest_side), min(shape[1], self.options.largest_side), shape[2]

    def build(self, shape: Shape, class_count: int) -> nn.Module:
        side = min(shape[:2])
        return nn.Sequential(
            InputBlock(shape[2], 32) if side >= 16 else ConvBlock(shape[2], 32, pool=False),
            ConvBlock(32, 64, pool=side >= 8),
            ConvBlock(64, 96, pool=side >= 8),
            ConvBlock(96, 128, pool=False),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(128, class_count),
        )
