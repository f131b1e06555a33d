"""One study's experiment: a run per cell, and an overview run that holds the plans and the report."""

from __future__ import annotations

import gzip
import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.request import url2pathname

from lnrobust.errors import InputError
from lnrobust.files import atomic
from lnrobust.study import CellInfo, StoredPlan, digest
from lnrobust.tracking import models
from lnrobust.tracking.records import (
    CAUSE,
    CELL,
    DETECTOR,
    FORMAT_TAG,
    FORMAT_VERSION,
    KIND,
    LONGEST_TEXT,
    MODEL,
    SCORED,
    SETTING,
    DetectorRecord,
    Entry,
    StoredEntry,
    StoredRun,
)
from lnrobust.tracking.server import entry_of

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from lnrobust.tracking.store import Store

_PLAN = "lnrobust.plan."


class StoreRefusal(Exception):
    """The store would not take a write."""


def write_errors() -> tuple[type[Exception], ...]:
    """For an `except` clause, which Python evaluates only when something is raised: reading need not import MLflow."""
    from mlflow.exceptions import MlflowException

    return MlflowException, OSError


class StudyLog:
    def __init__(self, store: Store, name: str, experiment_id: str) -> None:
        self.name, self.lock = name, partial(store.lock, name)
        self._store, self._id = store, experiment_id

    @property
    def _client(self) -> MlflowClient:
        return self._store.client

    def runs(self, setting: str | None = None) -> list[StoredRun]:
        """Return the cells' runs, oldest first: all, or those of one setting."""
        runs = self.tagged(KIND, "cell") if setting is None else self.tagged(SETTING, setting)
        return [_stored(run) for run in runs]

    def tagged(self, tag: str, value: str) -> list[StoredEntry]:
        """Return the runs of any kind that have this tag, oldest first."""
        runs = self._store.index.search(self._id, tag, value)
        if any(int(run.tags[FORMAT_TAG]) > FORMAT_VERSION for run in runs):
            raise InputError(f"the study '{self.name}' was stored by a newer lnrobust. Upgrade lnrobust to open it.")
        return sorted(runs, key=lambda run: (run.time, run.id))

    def log(self, entry: Entry) -> str:
        """Return the run's id. It counts as done only after the last call, so a kill at any point costs it alone."""
        for earlier in entry.replaces:
            self.delete(earlier)
        tags = {**entry.tags, **({CAUSE: entry.cause[:LONGEST_TEXT]} if entry.cause else {})}
        run = self._create(entry.kind, entry.name, tags, entry.metrics.get("seconds", 0))
        self._log(run, replace(entry, tags={}))
        self._client.set_terminated(run.id, "FAILED" if entry.cause else "FINISHED")
        return run.id

    def add(self, run_id: str, entry: Entry) -> None:
        """Add an entry's files, metrics and tags to a run that is there."""
        self._log(entry_of(self._client.get_run(run_id)), entry)

    def add_detectors(self, run: StoredRun, detectors: Iterable[DetectorRecord]) -> None:
        self.add(run.id, Entry("cell", "").with_detectors(detectors))

    def delete(self, run_id: str) -> None:
        from mlflow.exceptions import MlflowException

        try:
            self._client.delete_run(run_id)
        except MlflowException as error:
            # On a team's server it may be a colleague's. A later run takes its place all the same.
            if error.get_http_status_code() not in (400, 403, 404):
                raise

    def read(self, run: StoredRun | StoredEntry, path: str) -> bytes:
        if local := _local_folder(run.artifact_uri):
            return (local / path).read_bytes()
        from mlflow.exceptions import MlflowException

        with tempfile.TemporaryDirectory() as folder:
            try:
                return Path(self._client.download_artifacts(run.id, path, folder)).read_bytes()
            except MlflowException:
                # A failed download does not say why it failed.
                if path in {each.path for each in self._client.list_artifacts(run.id, path.rpartition("/")[0])}:
                    raise
                raise FileNotFoundError(path) from None

    def read_model(self, run_id: str, names: Iterable[str]) -> list[bytes]:
        """Read files of the model that a cell saved."""
        run = entry_of(self._client.get_run(run_id))
        if MODEL not in run.tags or not run.finished:
            raise InputError(f"the run {run_id} has no model. Run its study again with `save_models: true`.")
        return [self.read(run, f"{models.OWN_FILES}/{name}") for name in names]

    def log_plan(self, plan: StoredPlan) -> None:
        """Record what a command means to do. A plan that is already there only becomes the newest."""
        content = plan.model_dump_json()
        name, overview = digest(content), self._overview()
        if _PLAN + name not in overview.tags:
            self._upload(overview, {f"plans/{name}.json.gz": gzip.compress(content.encode())})
        self._client.set_tag(overview.id, _PLAN + name, time.time_ns())

    def plans(self) -> list[StoredPlan]:
        """Return the plans, oldest first."""
        found = {
            int(when): (run, f"plans/{tag.removeprefix(_PLAN)}.json.gz")
            for run in self.tagged(KIND, "overview")
            for tag, when in run.tags.items()
            if tag.startswith(_PLAN)
        }
        return [StoredPlan.model_validate_json(gzip.decompress(self.read(*found[when]))) for when in sorted(found)]

    def log_overview_file(self, path: str, content: bytes) -> None:
        try:
            self._upload(self._overview(), {path: content})
        except write_errors() as error:
            raise StoreRefusal from error

    def _overview(self) -> StoredEntry:
        with self.lock("overview"):
            overview = next(iter(self.tagged(KIND, "overview")), None) or self._create("overview", "overview", {}, 0)
            if not overview.finished:
                self._client.set_terminated(overview.id)
            return overview

    def _create(self, kind: str, name: str, tags: Mapping[str, str], seconds: float) -> StoredEntry:
        started = int((time.time() - seconds) * 1000)
        tags = {**tags, KIND: kind, FORMAT_TAG: str(FORMAT_VERSION)}
        try:
            return entry_of(self._client.create_run(self._id, started, tags, name[:250]))
        except write_errors() as error:
            refused = getattr(error, "error_code", None) == "INVALID_PARAMETER_VALUE"
            if refused and self._store.index.experiment_id(self.name) != self._id:
                raise InputError(
                    f"the study '{self.name}' was deleted from the store. "
                    "Restore it in MLflow to go on, or give the same command to start it again."
                ) from None
            raise

    def _log(self, run: StoredEntry, entry: Entry) -> None:
        from mlflow.entities import Metric, Param, RunTag

        # Files go first: a detector's tag promises that its scores are there.
        self._upload(run, entry.files)
        points = [(name, value, step) for name, curve in entry.curves.items() for step, value in enumerate(curve, 1)]
        points += [(name, value, 0) for name, value in entry.metrics.items() if value == value]  # NaN: not judged
        now = int(time.time() * 1000)
        self._client.log_batch(
            run.id,
            [Metric(name, float(value), now, step) for name, value, step in points],
            [Param(name, value[:LONGEST_TEXT]) for name, value in entry.params.items()],
            [RunTag(name, value) for name, value in entry.tags.items()],
            synchronous=True,
        )

    def _upload(self, run: StoredEntry, files: Mapping[str, bytes]) -> None:
        # MLflow remembers each run's folder for the life of the process, and would write there after a move.
        if local := _local_folder(run.artifact_uri):
            _write(local, files)
            return
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), files)
            self._client.log_artifacts(run.id, folder)


def _local_folder(artifact_uri: str) -> Path | None:
    return Path(url2pathname(artifact_uri.removeprefix("file://"))) if artifact_uri.startswith("file://") else None


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with atomic(folder / path) as temporary:
            temporary.write_bytes(content)


def _stored(run: StoredEntry) -> StoredRun:
    tags = run.tags
    return StoredRun(
        id=run.id,
        artifact_uri=run.artifact_uri,
        cell=CellInfo.model_validate_json(tags[CELL]),
        finished=run.finished,
        cause=tags.get(CAUSE, ""),
        metrics=run.metrics,
        tags=tags,
        model_classes=tags.get(MODEL, ""),
        detectors={
            tag.removeprefix(DETECTOR): "" if outcome == SCORED else outcome
            for tag, outcome in tags.items()
            if tag.startswith(DETECTOR)
        },
    )
