"""Label noise in medical image classification."""

from lnrobust.api import components, predict, report, run, status, train, ui
from lnrobust.errors import InputError, TrainingFailed

__all__ = ["InputError", "TrainingFailed", "components", "predict", "report", "run", "status", "train", "ui"]
