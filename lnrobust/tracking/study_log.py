"""One study's experiment: a run per cell, and an overview run that holds the plans and the report."""

import gzip
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

from filelock import BaseFileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from lnrobust.errors import InputError
from lnrobust.files import atomic
from lnrobust.study import CellInfo, StoredPlan, digest
from lnrobust.tracking import models
from lnrobust.tracking.records import FORMAT_VERSION, DetectorRecord, Entry, RunRecord, StoredRun

FORMAT_TAG = "lnrobust.format"
_KIND, _KEY, _CELL, _CAUSE = "lnrobust.kind", "lnrobust.key", "lnrobust.cell", "lnrobust.cause"
_SETTING, _DETECTOR, _PLAN = "lnrobust.setting", "lnrobust.detector.", "lnrobust.plan."
_MODEL = "lnrobust.model"
_SCORED = "scored"
_LONGEST_TEXT = 4000  # MLflow's limits on tags and params lie above this


class StoreRefusal(Exception):
    """The store would not take a write."""


def all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    """Follow a search to its end; MLflow silently stops at one page."""
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page


class StudyLog:
    def __init__(self, client: MlflowClient, experiment: Experiment, lock: Callable[..., BaseFileLock]) -> None:
        self.name: str = experiment.name
        self.lock = lock
        self._client, self._id = client, experiment.experiment_id

    def runs(self, setting: str | None = None) -> list[StoredRun]:
        """Return the cells' runs, oldest first: all, or those of one setting."""
        runs = self._search(_KIND, "cell") if setting is None else self._search(_SETTING, setting)
        return [_stored(run) for run in runs]

    def log_cell(self, record: RunRecord, setting: str, earlier_tries: Iterable[StoredRun] = ()) -> None:
        """Log a cell. It counts as done only after the last call, so a kill at any point costs this cell alone."""
        for earlier in earlier_tries:
            self._client.delete_run(earlier.id)
        tags = {_KEY: record.cell.key, _SETTING: setting, _CELL: record.cell.model_dump_json()}
        tags |= {_MODEL: digest(record.classes)} if record.model else {}
        files = {**record.files, **(models.as_mlflow_model(record.model) if record.model else {})}
        tags |= record.tags
        entry = Entry("cell", record.name, record.params, record.metrics, record.curves, files, tags, record.cause)
        self.log(entry, record.detectors)

    def log(self, entry: Entry, detectors: tuple[DetectorRecord, ...] = ()) -> str:
        """Log a whole run, and return its id."""
        tags = {**entry.tags, **({_CAUSE: entry.cause[:_LONGEST_TEXT]} if entry.cause else {})}
        run = self._create(entry.kind, entry.name, tags, entry.metrics.get("seconds", 0))
        curves = [(name, value, step) for name, curve in entry.curves.items() for step, value in enumerate(curve, 1)]
        self._log(run, detectors, entry.files, entry.params, entry.metrics, curves)
        self._client.set_terminated(run.info.run_id, "FAILED" if entry.cause else "FINISHED")
        return run.info.run_id

    def add_detectors(self, run: StoredRun, detectors: Iterable[DetectorRecord]) -> None:
        self._log(self._client.get_run(run.id), tuple(detectors), {}, {}, {}, [])

    def read(self, run: StoredRun, path: str) -> bytes:
        return self._read(run.id, run.artifact_uri, path)

    def read_model(self, run_id: str, names: Iterable[str]) -> list[bytes]:
        """Read files of the model that a cell saved."""
        run = self._client.get_run(run_id)
        if _MODEL not in run.data.tags or run.info.status != "FINISHED":
            raise InputError(f"the run {run_id} has no model. Run its study again with `save_models: true`.")
        return [self._read(run_id, run.info.artifact_uri, f"{models.OWN_FILES}/{name}") for name in names]

    def log_plan(self, plan: StoredPlan) -> None:
        """Record what a command means to do. A plan that is already there only becomes the newest."""
        content = plan.model_dump_json()
        name, overview = digest(content), self._overview()
        if _PLAN + name not in overview.data.tags:
            self._upload(overview, {f"plans/{name}.json.gz": gzip.compress(content.encode())})
        self._client.set_tag(overview.info.run_id, _PLAN + name, time.time_ns())

    def plans(self) -> list[StoredPlan]:
        """Return the plans, oldest first."""
        found = sorted(
            (int(when), run.info.run_id, run.info.artifact_uri, f"plans/{tag.removeprefix(_PLAN)}.json.gz")
            for run in self._search(_KIND, "overview")
            for tag, when in run.data.tags.items()
            if tag.startswith(_PLAN)
        )
        return [StoredPlan.model_validate_json(gzip.decompress(self._read(*where))) for _, *where in found]

    def log_overview_file(self, path: str, content: bytes) -> None:
        try:
            self._upload(self._overview(), {path: content})
        except (MlflowException, OSError) as error:
            raise StoreRefusal from error

    def _overview(self) -> Run:
        with self.lock("overview"):
            overview = next(self._search(_KIND, "overview"), None) or self._create("overview", "overview", {}, 0)
            if overview.info.status != "FINISHED":
                self._client.set_terminated(overview.info.run_id)
            return overview

    def _search(self, tag: str, value: str) -> Iterator[Run]:
        query = f"tags.`{tag}` = '{value}'"
        runs = list(all_pages(partial(self._client.search_runs, [self._id], query, max_results=5000)))
        if any(int(run.data.tags[FORMAT_TAG]) > FORMAT_VERSION for run in runs):
            raise InputError(f"the study '{self.name}' was stored by a newer lnrobust. Upgrade lnrobust to open it.")
        return iter(sorted(runs, key=lambda run: run.info.end_time or run.info.start_time))

    def _create(self, kind: str, name: str, tags: Mapping[str, str], seconds: float) -> Run:
        started = int((time.time() - seconds) * 1000)
        tags = {**tags, _KIND: kind, FORMAT_TAG: str(FORMAT_VERSION)}
        return self._client.create_run(self._id, started, tags, name[:250])

    def _log(
        self,
        run: Run,
        detectors: tuple[DetectorRecord, ...],
        files: Mapping[str, bytes],
        params: Mapping[str, str],
        metrics: Mapping[str, float],
        curves: list[tuple[str, float, int]],
    ) -> None:
        for detector in detectors:
            files, metrics = {**files, **detector.files}, {**metrics, **detector.metrics}
        # Files go first: a detector's tag promises that its scores are there.
        self._upload(run, files)
        now = int(time.time() * 1000)
        points = [*curves, *((name, value, 0) for name, value in metrics.items() if value == value)]  # NaN: not judged
        self._client.log_batch(
            run.info.run_id,
            [Metric(name, value, now, step) for name, value, step in points],
            [Param(name, value[:_LONGEST_TEXT]) for name, value in params.items()],
            [RunTag(_DETECTOR + each.key, each.cause[:_LONGEST_TEXT] or _SCORED) for each in detectors],
            synchronous=True,
        )

    def _upload(self, run: Run, files: Mapping[str, bytes]) -> None:
        # MLflow remembers each run's folder for the life of the process, and would write there after a move.
        if local := _local_folder(run.info.artifact_uri):
            _write(local, files)
            return
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), files)
            self._client.log_artifacts(run.info.run_id, folder)

    def _read(self, run_id: str, artifact_uri: str, path: str) -> bytes:
        if local := _local_folder(artifact_uri):
            return (local / path).read_bytes()
        with tempfile.TemporaryDirectory() as folder:
            try:
                return Path(self._client.download_artifacts(run_id, path, folder)).read_bytes()
            except MlflowException:
                # A failed download does not say why it failed.
                if path in {each.path for each in self._client.list_artifacts(run_id, path.rpartition("/")[0])}:
                    raise
                raise FileNotFoundError(path) from None


def _local_folder(artifact_uri: str) -> Path | None:
    return Path(url2pathname(artifact_uri.removeprefix("file://"))) if artifact_uri.startswith("file://") else None


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with atomic(folder / path) as temporary:
            temporary.write_bytes(content)


def _stored(run: Run) -> StoredRun:
    tags = run.data.tags
    return StoredRun(
        id=run.info.run_id,
        artifact_uri=run.info.artifact_uri,
        cell=CellInfo.model_validate_json(tags[_CELL]),
        finished=run.info.status == "FINISHED",
        cause=tags.get(_CAUSE, ""),
        metrics=run.data.metrics,
        tags=tags,
        model_classes=tags.get(_MODEL, ""),
        detectors={
            tag.removeprefix(_DETECTOR): "" if outcome == _SCORED else outcome
            for tag, outcome in tags.items()
            if tag.startswith(_DETECTOR)
        },
    )
