"""Pretrained encoders that are never trained, and the linear head that learns from their embeddings."""

import inspect
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from lnrobust.errors import InputError
from lnrobust.files import checksum
from lnrobust.networks.base import Network, Shape
from lnrobust.networks.weights import Announce, TimmName, create_timm_model, timm_name, weights_file
from lnrobust.networks.zoo import AsColour
from lnrobust.study import option
from lnrobust.study.recipe import ENCODER, ENCODER_SIZE

_DEPTHS = 4


class Embedder(nn.Module):
    """From images in [0, 1] to a timm model's mean activations, and class tokens if it has them, at four depths.

    Early layers keep the colour and texture that a model trained on photographs later discards.
    """

    def __init__(self, model: Any, size: int) -> None:
        super().__init__()
        self.model, self.size = model, size
        self.colour = AsColour(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
        offered = inspect.signature(model.forward_intermediates).parameters
        self.has_token = "return_prefix_tokens" in offered and model.num_prefix_tokens > 0
        stages = len(model.feature_info)
        self.depths = sorted({stages * (step + 1) // _DEPTHS - 1 for step in range(_DEPTHS)} - {-1})

    def forward(self, images: Tensor) -> Tensor:
        images = interpolate(images, (self.size, self.size), mode="bicubic", antialias=True).clamp(0, 1)
        images = self.colour(images).to(next(self.model.parameters()).dtype)
        at_depths = partial(self.model.forward_intermediates, images, self.depths, norm=True, intermediates_only=True)
        maps, tokens = zip(*at_depths(return_prefix_tokens=True), strict=True) if self.has_token else (at_depths(), ())
        return torch.cat([*(each[:, 0].float() for each in tokens), *(each.float().mean((2, 3)) for each in maps)], 1)


@dataclass(frozen=True)
class Encoder:
    """A pretrained timm model at one image size."""

    model: str
    size: int

    def build(self, pretrained: bool = True) -> nn.Module:
        with torch.random.fork_rng([]):
            model = create_timm_model(self.model, (self.size, self.size), 0, pretrained)
        return Embedder(model, self.size).eval().requires_grad_(False)

    @property
    def width(self) -> int:
        return _width(self)

    @property
    def checksum(self) -> str:
        """A hash of its weights."""
        return checksum(weights_file(self.model))

    def check(self) -> None:
        """Refuse a model or size that cannot serve."""
        _width(self)

    def fetch(self, announce: Announce) -> dict[str, Path]:
        return {self.model: weights_file(self.model, announce)}


@cache
def _width(encoder: Encoder) -> int:
    try:
        timm_name(encoder.model)
        return encoder.build(pretrained=False)(torch.zeros(1, 3, 8, 8)).shape[1]
    except Exception as error:
        raise InputError(f"{encoder.model} cannot embed images at {encoder.size} px: {error}") from error


class Frozen(Network):
    """A linear head on a pretrained encoder's embeddings, which are computed once and never augmented."""

    class Options(Network.Options):
        model: TimmName = option(ENCODER, "The encoder's name in timm")
        size: int = option(ENCODER_SIZE, "The side at which it sees images", ge=16, le=1024)

    @property
    def encoder(self) -> Encoder:
        return Encoder(self.options.model, self.options.size)

    @property
    def pretraining(self) -> str:
        return self.options.model

    def build(self, shape: Shape, class_count: int) -> nn.Module:
        head = nn.Linear(self.encoder.width, class_count)
        nn.init.zeros_(head.weight)
        return nn.Sequential(nn.BatchNorm1d(head.in_features, affine=False), head)

    def check(self, shape: Shape, class_count: int) -> None:
        self.encoder.check()

    def fetch(self, announce: Announce) -> dict[str, Path]:
        return self.encoder.fetch(announce)
