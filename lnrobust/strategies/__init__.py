"""Training strategies: each is a loss as a free function under a thin Lightning module."""

from lnrobust.strategies.base import Batch, PairOptions, Selection, Strategy
from lnrobust.strategies.co_teaching import CoTeaching
from lnrobust.strategies.erm import ERM
from lnrobust.strategies.filtering import ConfidenceFiltering
from lnrobust.strategies.mind import Mind, MindCoTraining
from lnrobust.strategies.softening import ClassSoftening
from lnrobust.study import Registry

STRATEGIES = Registry(
    "strategy",
    Strategy,
    {
        "erm": ERM,
        "cl-conf": ConfidenceFiltering,
        "fc": ClassSoftening,
        "mind": Mind,
        "co-teaching": CoTeaching,
        "mind-ct": MindCoTraining,
    },
)

__all__ = ["ERM", "STRATEGIES", "Batch", "PairOptions", "Selection", "Strategy"]
