"""A model as two files: a JSON card and its weights as safetensors. Loading them unpickles nothing."""

from typing import Any

import numpy as np
import safetensors.torch
import torch
from pydantic import BaseModel
from torch import nn

from lnrobust.detection import Probe
from lnrobust.errors import InputError
from lnrobust.networks import NETWORKS, Encoder, Shape
from lnrobust.study import DataOptions, Recipe
from lnrobust.training.classifier import Classifier
from lnrobust.training.devices import resolve_precision
from lnrobust.training.model import Model, encoder_of

CARD, WEIGHTS = "card.json", "weights.safetensors"
FORMAT_VERSION = 1


class Card(BaseModel):
    """All that is needed to rebuild a model, and to read images as it was trained to see them."""

    format: int = FORMAT_VERSION
    classes: tuple[str, ...]
    shape: Shape
    data: DataOptions  # with no paths
    data_digest: str
    network: dict[str, Any]  # as an entry of a study file
    recipe: Recipe
    encoder_checksums: dict[str, str] = {}  # a frozen encoder's weights are published, so they are only named


def encoders_of(model: Model) -> list[Encoder]:
    return [each for each in (model.network.encoder, encoder_of(model.recipe) if model.probe else None) if each]


def save(model: Model, card: Card) -> dict[str, bytes]:
    arrays = {"weights": model.weights, "shift": model.shift} | (model.probe._asdict() if model.probe else {})
    tensors = {f"networks.{name}": value for name, value in nn.ModuleList(model.classifiers).state_dict().items()}
    tensors |= {f"rule.{name}": torch.tensor(values) for name, values in arrays.items()}
    checksums = {encoder.model: encoder.checksum for encoder in encoders_of(model)}
    return {
        CARD: card.model_copy(update={"encoder_checksums": checksums}).model_dump_json(indent=1).encode(),
        WEIGHTS: safetensors.torch.save({name: value.cpu().contiguous().clone() for name, value in tensors.items()}),
    }


def read_card(content: bytes) -> Card:
    if _Stamp.model_validate_json(content).format > FORMAT_VERSION:
        raise InputError("this model was saved by a newer lnrobust. Upgrade lnrobust to load it.")
    return Card.model_validate_json(content)


class _Stamp(BaseModel):
    format: int


def load(card: Card, weights: bytes, device: torch.device) -> Model:
    tensors = safetensors.torch.load(weights)
    rule: dict[str, np.ndarray] = {
        name.removeprefix("rule."): tensors.pop(name).numpy() for name in list(tensors) if name.startswith("rule.")
    }
    network, recipe = NETWORKS.resolve(card.network).build(), card.recipe
    with torch.random.fork_rng([]):
        classifiers = nn.ModuleList(
            Classifier(
                network.build_bare(network.input_shape(card.shape), len(card.classes)),
                recipe.normalise,
                resolve_precision(recipe.precision, device),
            )
            for _ in {name.split(".")[1] for name in tensors}
        )
    nn.ModuleDict({"networks": classifiers}).load_state_dict(tensors)
    probe = Probe(rule["slopes"], rule["bias"]) if "slopes" in rule else None
    return Model(network, recipe, list(classifiers.to(device)), device, probe, rule["weights"], rule["shift"])
