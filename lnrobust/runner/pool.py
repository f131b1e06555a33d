"""A queue of jobs over some workers. Each worker has one job at a time, so one that dies takes only that along."""

import time
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from lnrobust.runner.work import Failure, Job


class Workers:
    """Where jobs run: in local processes, in this one, or on a cluster."""

    device: str | None = None  # on which this machine can embed images for them beforehand
    in_background = True
    weights: Mapping[str, Path] = {}  # the files of the pretrained models that jobs will load

    def start(self, count: int) -> None:
        """Start up to so many ahead of their first job, so that their imports overlap with the caller's."""

    def fit(self, threads: int, pixels: int) -> None:
        """Settle their number and devices, for jobs of so many threads on images of this size."""

    def slots(self) -> Sequence[Hashable]:
        """Name the workers that there are now."""
        raise NotImplementedError

    def run(self, slot: Any, job: Job) -> Future[Any]:
        """The future holds an exception only if the worker was lost."""
        raise NotImplementedError

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class _Task:
    job: Job
    then: Callable[[Any], None]
    retried: bool = False


class Pool:
    """Runs jobs in the order given. One whose worker is lost is tried once more."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self._queue: deque[_Task] = deque()
        self._running: dict[Future[Any], tuple[Hashable, _Task]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.workers.close()

    @property
    def hungry(self) -> bool:
        """Whether a worker could soon run out of jobs."""
        return len(self._queue) < max(1, len(self.workers.slots()))

    @property
    def idle(self) -> bool:
        return not self._queue and not self._running

    def submit(self, job: Job, then: Callable[[Any], None]) -> None:
        """Queue a job. `step` calls `then` with its result, or with a `Failure`."""
        self._queue.append(_Task(job, then))

    def step(self, timeout: float = 0.5) -> None:
        """Wait for jobs to end, and hand their results on."""
        self._dispatch()
        if not self._running:
            time.sleep(timeout)
        ended = []
        for future in wait(self._running, timeout, FIRST_COMPLETED).done:
            _, task = self._running.pop(future)
            if (error := future.exception()) is None:
                ended.append((task, future.result()))
            elif task.retried:
                ended.append((task, Failure.of(error, "its worker died twice, perhaps for lack of memory: ")))
            else:
                self._queue.appendleft(replace(task, retried=True))
        if self.workers.in_background:
            self._dispatch()  # before the results are logged, so that no worker waits for the store
        for task, result in ended:
            task.then(result)

    def _dispatch(self) -> None:
        busy = {slot for slot, _ in self._running.values()}
        for slot in self.workers.slots():
            if self._queue and slot not in busy:
                task = self._queue.popleft()
                self._running[self.workers.run(slot, task.job)] = slot, task
