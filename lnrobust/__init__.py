"""Label noise in medical image classification."""

from lnrobust.api import components, report, run, status, ui
from lnrobust.errors import InputError

__all__ = ["InputError", "components", "report", "run", "status", "ui"]
