"""Training strategies: each is a loss as a free function under a thin Lightning module."""

from lnrobust.strategies.base import Batch, PairOptions, Selection, Strategy, of_label
from lnrobust.strategies.co_teaching import CoTeaching, JoCoR
from lnrobust.strategies.dividemix import DivideMix
from lnrobust.strategies.elr import EarlyLearningRegularisation
from lnrobust.strategies.erm import ERM, Oracle
from lnrobust.strategies.filtering import ConfidenceFiltering
from lnrobust.strategies.forward import ForwardCorrection
from lnrobust.strategies.gce import GeneralisedCrossEntropy
from lnrobust.strategies.mind import Mind, MindCoTraining
from lnrobust.strategies.robust import Robust
from lnrobust.strategies.sce import SymmetricCrossEntropy
from lnrobust.strategies.softening import ClassSoftening
from lnrobust.study import Registry

STRATEGIES = Registry(
    "strategy",
    Strategy,
    {
        "robust": Robust,
        "erm": ERM,
        "cl-conf": ConfidenceFiltering,
        "fc": ClassSoftening,
        "mind": Mind,
        "co-teaching": CoTeaching,
        "mind-ct": MindCoTraining,
        "gce": GeneralisedCrossEntropy,
        "sce": SymmetricCrossEntropy,
        "elr": EarlyLearningRegularisation,
        "forward": ForwardCorrection,
        "jocor": JoCoR,
        "dividemix": DivideMix,
        "oracle": Oracle,
    },
)

__all__ = ["ERM", "STRATEGIES", "Batch", "PairOptions", "Robust", "Selection", "Strategy", "of_label"]
