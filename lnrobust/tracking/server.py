"""A store behind an MLflow server."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from lnrobust.tracking.records import FORMAT_TAG, StoredEntry

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run


class ServerIndex:
    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def study_names(self) -> list[str]:
        search = partial(self._client.search_experiments, filter_string=f"tags.`{FORMAT_TAG}` != ''")
        return [experiment.name for experiment in all_pages(search)]

    def experiment_id(self, name: str) -> str | None:
        experiment = self._client.get_experiment_by_name(name)
        return experiment.experiment_id if experiment and experiment.lifecycle_stage == "active" else None

    def search(self, experiment_id: str, tag: str, value: str) -> list[StoredEntry]:
        search = partial(self._client.search_runs, [experiment_id], f"tags.`{tag}` = '{value}'", max_results=5000)
        return [entry_of(run) for run in all_pages(search)]


def entry_of(run: Run) -> StoredEntry:
    info, finished = run.info, run.info.status == "FINISHED"
    when = info.end_time or info.start_time
    return StoredEntry(info.run_id, info.artifact_uri, finished, run.data.tags, run.data.metrics, when)


def all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    """Follow a search to its end; MLflow silently stops at one page."""
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page


def knock(url: str) -> None:
    """Raise at once if nobody answers. MLflow's own calls retry for a long time before they say so."""
    import requests

    insecure = os.environ.get("MLFLOW_TRACKING_INSECURE_TLS", "").lower() in ("true", "1")
    trust = os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH") or not insecure
    requests.get(f"{url.rstrip('/')}/health", timeout=5, verify=trust)
