"""Finding the store, and the studies in it."""

from __future__ import annotations

import os
import re
import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from filelock import BaseFileLock, FileLock

from lnrobust.errors import InputError, unknown
from lnrobust.files import cache_folder
from lnrobust.study import digest
from lnrobust.tracking import embedded, server
from lnrobust.tracking.outbox import Outbox
from lnrobust.tracking.records import FORMAT_TAG, FORMAT_VERSION
from lnrobust.tracking.study_log import StudyLog

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

_REFUSALS: dict[int | None, str] = {
    401: "it refused the login. Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD to a valid one.",
    403: "it denied access. Ask its admin for the right to this study, and to allow the host name that you use.",
}


class Store:
    """An MLflow server by URL, or an embedded store by its folder or SQLite URI. Reading never creates one."""

    def __init__(self, location: str | Path | None = None) -> None:
        location = str(location or os.environ.get("MLFLOW_TRACKING_URI") or "mlruns")
        self.database: Path | None = None
        self.uri, self.name = location, re.sub(r"(?<=://).*@", "", location)
        if re.match(r"https?://.*[/?#\s].*@", location):
            raise InputError(
                f"the login for {self.name} cannot stand in a URL as it is. "
                "Give it in MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
            )
        if location.startswith("sqlite:///"):
            self.database = Path(unquote(location.removeprefix("sqlite:///"))).expanduser().resolve()
        elif "://" not in location or location.startswith("file://"):
            path = Path(unquote(location[7:]) if "://" in location else location).expanduser().resolve()
            self.database = path if path.suffix == ".db" else path / "mlflow.db"
        elif not location.startswith(("http://", "https://")):
            raise InputError(f"cannot use {self.name} as the store: give a folder, a sqlite:/// URI or a server's URL.")
        if self.database:
            self.uri, self.name = embedded.sqlite_uri(self.database), str(self.database)

    @property
    def exists(self) -> bool:
        return self.database is None or self.database.exists()

    def require(self) -> None:
        if not self.exists:
            raise InputError(f"there is no store at {self.name}. Run a study first, or give --tracking-uri.")

    def check(self) -> None:
        """Fail now if the store cannot be used, before any long work. This makes no store."""
        with self.explaining_failures():
            self.find("Default")

    @cached_property
    def client(self) -> MlflowClient:
        from mlflow import MlflowClient

        with self.explaining_failures():
            if not self.database:
                server.knock(self.uri)
            elif self.exists:
                embedded.follow_move(self.database)
            else:
                embedded.create_database(self.database)
            return MlflowClient(self.uri)

    @cached_property
    def index(self) -> embedded.EmbeddedIndex | server.ServerIndex:
        """What finds studies and runs."""
        return embedded.EmbeddedIndex(self.database) if self.database else server.ServerIndex(self.client)

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            import requests
            from mlflow.exceptions import MlflowException

            if isinstance(error, requests.ConnectionError | requests.Timeout):
                raise InputError(f"no MLflow server answers at {self.name}. Check the address, or start it.") from None
            if not isinstance(error, MlflowException | sqlite3.Error | OSError):
                raise
            status = error.get_http_status_code() if isinstance(error, MlflowException) else None
            cause = _REFUSALS.get(status) or without_credentials(str(error)).partition("\n[SQL:")[0]
            raise InputError(f"cannot use the store {self.name}: {cause}") from None

    def lock(self, *names: str) -> BaseFileLock:
        """A lock that every command on this machine which uses this store shares."""
        if self.database:
            return FileLock(self.database.parent / "locks" / digest(names))
        return FileLock(cache_folder("locks") / digest([self.name.rstrip("/"), names]))

    def study_names(self) -> list[str]:
        return sorted(self.index.study_names()) if self.exists else []

    def find(self, name: str) -> StudyLog | None:
        experiment_id = self.index.experiment_id(name) if self.exists else None
        return None if experiment_id is None else StudyLog(self, name, experiment_id)

    def get(self, name: str) -> StudyLog:
        if study := self.find(name):
            return study
        self.require()
        raise InputError(f"{self.name}: {unknown('study', name, self.study_names())}")

    def study_of(self, run_id: str) -> StudyLog:
        from mlflow.exceptions import MlflowException

        self.require()
        try:
            experiment = self.client.get_experiment(self.client.get_run(run_id).info.experiment_id)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            raise InputError(
                f"{self.name} has no run '{run_id}'. `lnrobust train` prints a model's id; results.csv has each cell's."
            ) from None
        return StudyLog(self, experiment.name, experiment.experiment_id)

    def create(self, name: str, *, is_study: bool = True) -> StudyLog:
        """Open an experiment, making it first if it is new. Only a study's is listed by `status`."""
        client = self.client
        with self.lock(name):
            experiment = client.get_experiment_by_name(name)
            if experiment and experiment.lifecycle_stage != "active":
                self._free_name(experiment)
            if experiment is None or experiment.lifecycle_stage != "active":
                tags = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on the table of runs
                tags |= {FORMAT_TAG: str(FORMAT_VERSION)} if is_study else {}
                client.create_experiment(name, self._new_artifact_location(), tags)
            elif is_study and FORMAT_TAG not in experiment.tags:
                client.set_experiment_tag(experiment.experiment_id, FORMAT_TAG, FORMAT_VERSION)
        return self.get(name)

    def outbox(self, name: str, say: Callable[[str], None]) -> Outbox:
        """Open a study for writing, and first log what an earlier command could not."""
        folder = None if self.database else cache_folder(f"outbox/{digest([self.name.rstrip('/'), name])}")
        outbox = Outbox(self.create(name), folder, say)
        outbox.empty()
        return outbox

    def _new_artifact_location(self) -> str | None:
        if not self.database:
            return None
        folder = embedded.artifact_root(self.database) / uuid.uuid4().hex[:12]
        folder.mkdir(parents=True)
        return folder.as_uri()

    def _free_name(self, deleted: Experiment) -> None:
        """A deleted experiment keeps its name and blocks new runs. It stays restorable under another name."""
        self.client.restore_experiment(deleted.experiment_id)
        self.client.rename_experiment(deleted.experiment_id, f"{deleted.name} (deleted {deleted.experiment_id})")
        self.client.delete_experiment(deleted.experiment_id)


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
