"""The MLflow store. No other package imports MLflow."""

import logging
import os

# MLflow reads these when it is imported. The first two keep it from contacting anyone but the user's store.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
for _name, _value in {
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # it logs a traceback for errors that it also raises
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "60",
}.items():
    os.environ.setdefault(_name, _value)
logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)

from lnrobust.tracking.outbox import Outbox  # noqa: E402
from lnrobust.tracking.records import DetectorRecord, Entry, StoredRun  # noqa: E402
from lnrobust.tracking.store import Store  # noqa: E402
from lnrobust.tracking.study_log import StoreRefusal, StudyLog  # noqa: E402

__all__ = ["DetectorRecord", "Entry", "Outbox", "Store", "StoreRefusal", "StoredRun", "StudyLog"]
