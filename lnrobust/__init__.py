"""Label noise in medical image classification."""

from lnrobust.api.audits import audit, blind, readings
from lnrobust.api.models import predict, train
from lnrobust.api.studies import components, new, report, run, status, tune, ui
from lnrobust.errors import InputError, TrainingFailed

__all__ = [
    "InputError",
    "TrainingFailed",
    "audit",
    "blind",
    "components",
    "new",
    "predict",
    "readings",
    "report",
    "run",
    "status",
    "train",
    "tune",
    "ui",
]
