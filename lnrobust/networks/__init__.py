"""Networks: from an image shape and a class count to a torch module."""

from typing import Any

from lnrobust.networks import zoo
from lnrobust.networks.base import Network, Shape
from lnrobust.networks.classic import LeNet5, TwoBlock
from lnrobust.networks.compact import Compact, FourBlock
from lnrobust.networks.frozen import Encoder, Frozen
from lnrobust.networks.weights import is_timm_model
from lnrobust.study import Choice, Registry, Spec


class _Networks(Registry[Network]):
    def resolve(self, entry: Any) -> Spec[Network]:
        """Take a timm model's name as short for `{name: timm, model: …}`."""
        choice = Choice.model_validate(entry)
        if choice.name not in self.built_in and ":" not in choice.name and is_timm_model(choice.name):
            return super().resolve({**choice.options, "name": "timm", "model": choice.name})
        return super().resolve(choice)


NETWORKS = _Networks(
    "network",
    Network,
    {
        "compact": Compact,
        "four-block": FourBlock,
        "lenet-5": LeNet5,
        "two-block": TwoBlock,
        "alexnet": zoo.AlexNet,
        "vgg-16": zoo.VGG16,
        "resnet-18": zoo.ResNet18,
        "resnet-50": zoo.ResNet50,
        "densenet-121": zoo.DenseNet121,
        "vit": zoo.ViT,
        "timm": zoo.Timm,
        "frozen": Frozen,
    },
)

__all__ = ["NETWORKS", "Encoder", "Network", "Shape"]
