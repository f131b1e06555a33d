"""Label noise in medical image classification."""

from lnrobust.api.audits import audit, blind, readings
from lnrobust.api.models import predict, train
from lnrobust.api.studies import components, report, run, status, ui
from lnrobust.errors import InputError, TrainingFailed

__all__ = [
    "InputError",
    "TrainingFailed",
    "audit",
    "blind",
    "components",
    "predict",
    "readings",
    "report",
    "run",
    "status",
    "train",
    "ui",
]
