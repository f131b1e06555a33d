"""Two small networks of two convolution blocks each."""

from torch import nn

from lnrobust.networks.base import FlattenPixels, Network, Shape


class LeNet5(Network):
    """LeNet-5 with ReLU and max pooling: 5 × 5 convolutions of 6 and 16 channels, then 120 and 84 units."""

    smallest_side = 16

    def build(self, shape: Shape, class_count: int) -> nn.Module:
        return _plain_network(shape, kernel=5, channels=[6, 16], units=[120, 84, class_count])


class TwoBlock(Network):
    """The balance study's network, as interpreted: two pooled 3 × 3 convolutions of 32 channels, then 128 units."""

    smallest_side = 10

    def build(self, shape: Shape, class_count: int) -> nn.Module:
        return _plain_network(shape, kernel=3, channels=[32, 32], units=[128, class_count])


def _plain_network(shape: Shape, kernel: int, channels: list[int], units: list[int]) -> nn.Module:
    height, width, inputs = shape
    layers = nn.Sequential()
    for outputs in channels:
        layers.extend([nn.Conv2d(inputs, outputs, kernel), nn.MaxPool2d(2), nn.ReLU()])
        height, width, inputs = (height - kernel + 1) // 2, (width - kernel + 1) // 2, outputs
    layers.append(FlattenPixels())
    inputs *= height * width
    for outputs in units:
        layers.extend([nn.Linear(inputs, outputs), nn.ReLU()])
        inputs = outputs
    return layers[:-1]
