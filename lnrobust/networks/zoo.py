"""Published architectures from timm and torchvision, which are imported only when one is used."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from lnrobust.errors import InputError
from lnrobust.networks.base import Network, Shape
from lnrobust.networks.weights import TimmName, create_timm_model, weights_file
from lnrobust.study import option


class AsColour(nn.Module):
    """Turn grey or colour images in [0, 1] into the three standardised channels that a network expects."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float] = (0, 0, 0), std: Sequence[float] = (1, 1, 1)) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(std, dtype=torch.float32).view(1, -1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)


class Published(Network):
    """A network that can start from published weights."""

    class Options(Network.Options):
        pretrained: bool = option(False, "Start from the published weights, which are downloaded once")

    model_name: ClassVar[str]

    @property
    def model(self) -> str:
        return self.model_name

    @property
    def pretraining(self) -> str:
        return self.model if self.options.pretrained else ""

    def build(self, shape: Shape, class_count: int) -> nn.Module:
        return self.create(shape, class_count, self.options.pretrained)

    def build_bare(self, shape: Shape, class_count: int) -> nn.Module:
        return self.create(shape, class_count, pretrained=False)

    def create(self, shape: Shape, class_count: int, pretrained: bool) -> nn.Module:
        raise NotImplementedError


class FromTimm(Published):
    def create(self, shape: Shape, class_count: int, pretrained: bool) -> nn.Module:
        import timm

        config = timm.get_pretrained_cfg(self.model)
        model = create_timm_model(self.model, shape[:2], class_count, pretrained)
        return nn.Sequential(AsColour(config.mean, config.std) if pretrained and config else AsColour(), model)

    def fetch(self, announce: Callable[[str], None]) -> dict[str, Path]:
        return {self.model: weights_file(self.model, announce)} if self.options.pretrained else {}


class Timm(FromTimm):
    """Any timm model. Its name alone, such as `convnext_atto.d2_in1k`, also serves as an entry."""

    class Options(Published.Options):
        model: TimmName = option(..., "The model's name in timm")

    @property
    def model(self) -> str:
        return self.options.model


class ResNet18(FromTimm):
    """ResNet-18."""

    model_name = "resnet18.a1_in1k"


class ResNet50(FromTimm):
    """ResNet-50."""

    model_name = "resnet50.a1_in1k"


class DenseNet121(FromTimm):
    """DenseNet-121, the network of CheXNet."""

    model_name, smallest_side = "densenet121.tv_in1k", 29


class ViT(FromTimm):
    """ViT-B/16, at any size whose sides are multiples of 16."""

    model_name, smallest_side = "vit_base_patch16_224.augreg2_in21k_ft_in1k", 16


class FromTorchvision(Published):
    """A torchvision model whose head is called `classifier`."""

    @property
    def _weights(self) -> Any:
        from torchvision.models import get_model_weights

        return get_model_weights(self.model_name)["IMAGENET1K_V1"]

    def create(self, shape: Shape, class_count: int, pretrained: bool) -> nn.Module:
        from torchvision.models import get_model

        model = get_model(self.model_name, weights=self._weights if pretrained else None, progress=False)
        model.classifier[-1] = nn.Linear(model.classifier[-1].in_features, class_count)
        preset = self._weights.transforms()
        return nn.Sequential(AsColour(preset.mean, preset.std) if pretrained else AsColour(), model)

    def fetch(self, announce: Callable[[str], None]) -> dict[str, Path]:
        url = self._weights.url
        path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
        if not self.options.pretrained or path.exists():
            return {}
        announce(f"Downloading the weights {url}, once.")
        try:
            self._weights.get_state_dict(progress=False, check_hash=True)
        except (OSError, RuntimeError) as error:
            raise InputError(f"could not download {url} ({error}). Put it at {path} by hand.") from error
        return {}


class AlexNet(FromTorchvision):
    """AlexNet, as in torchvision."""

    model_name, smallest_side = "alexnet", 63


class VGG16(FromTorchvision):
    """VGG-16, without batch norm."""

    # timm's has a 7 × 7 convolution in place of the first linear layer, which is far slower on a processor.
    model_name, smallest_side = "vgg16", 32
