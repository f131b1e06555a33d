"""Noise models: from true labels to given labels."""

from lnrobust.noise.base import Corruption, NoiseModel, flip, lowest
from lnrobust.noise.by_class import Asymmetric, NoNoise, Symmetric
from lnrobust.noise.instance import Instance
from lnrobust.noise.supplied import Given, Matrix, TransitionMatrix, transition_array
from lnrobust.noise.targeted import Balance, Subgroup
from lnrobust.study import Registry

NOISE_MODELS = Registry(
    "noise model",
    NoiseModel,
    {
        "none": NoNoise,
        "symmetric": Symmetric,
        "asymmetric": Asymmetric,
        "instance": Instance,
        "subgroup": Subgroup,
        "balance": Balance,
        "matrix": Matrix,
        "given": Given,
    },
)

__all__ = ["NOISE_MODELS", "Corruption", "NoiseModel", "TransitionMatrix", "flip", "lowest", "transition_array"]
