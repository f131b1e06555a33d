"""Long-lived worker processes. This module imports nothing heavy, so a new worker is under control at once."""

import gc
import importlib
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import loky
import psutil

Job = Callable[[str], Any]  # from a device's name to a result

_WORKER_BYTES = 1.5e9
_WORKERS_PER_CARD = 4
_SMALL_IMAGE_PIXELS = 64 * 64
_ENVIRONMENT = {
    # Each job sets its own thread count; these only keep idle pools from being started.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would hand each large tensor back to the kernel and fault it in again at the next step.
    "MALLOC_MMAP_THRESHOLD_": str(2**28),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    # loky would take the growth that torch's first step brings for a leak, and restart the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": str(2**50),
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # needed for deterministic matrix products
}


@dataclass(frozen=True)
class Failure:
    cause: str
    details: str = ""

    @classmethod
    def of(cls, error: BaseException, prefix: str = "") -> Self:
        return cls(f"{prefix}{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def default_workers(devices: Sequence[str], threads: int, pixels: int) -> int:
    """Fill the cores that this process may use, as far as free memory and the accelerators allow."""
    count = min(loky.cpu_count() // threads, int(psutil.virtual_memory().available / _WORKER_BYTES))
    if devices[0] != "cpu":
        # A network on small images cannot fill a card; on large ones, several might not fit in its memory.
        count = min(count, len(devices) * (_WORKERS_PER_CARD if pixels <= _SMALL_IMAGE_PIXELS else 1))
    return max(1, count)


@contextmanager
def importable(folders: Iterable[Path]) -> Iterator[None]:
    """Let a study name modules that lie in `folders`. Workers inherit the search path."""
    before = list(sys.path)
    sys.path.extend(str(folder.absolute()) for folder in folders)
    try:
        yield
    finally:
        sys.path[:] = before


@dataclass
class _Task:
    job: Job
    then: Callable[[Any], None]
    retried: bool = False


class Pool:
    """Runs jobs in the order given.

    Each worker has its own executor, so one that dies takes only its own job along. That job is tried once more.
    """

    def __init__(self) -> None:
        self._in_process, self._devices = True, ["cpu"]
        self._executors: dict[int, loky.ProcessPoolExecutor] = {}
        self._queue: deque[_Task] = deque()
        self._running: dict[Future[Any], tuple[int, _Task]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._executors:
            self._executors.popitem()[1].shutdown(kill_workers=True)

    @property
    def hungry(self) -> bool:
        """Whether a worker could soon run out of jobs."""
        return len(self._queue) < len(self._devices)

    @property
    def idle(self) -> bool:
        return not self._queue and not self._running

    def size(self, workers: int, devices: Sequence[str]) -> None:
        """Spread this many workers over the devices. With none, jobs run in this process."""
        self._in_process = workers == 0
        self._devices = [devices[slot % len(devices)] for slot in range(max(1, workers))]

    def start(self, count: int) -> None:
        """Start workers ahead of their first job, so that their imports overlap with the caller's."""
        for slot in range(count):
            self._executor(slot).submit(int)  # an executor starts its process at the first call

    def submit(self, job: Job, then: Callable[[Any], None]) -> None:
        """Queue a job. `step` calls `then` with its result, or with a `Failure`."""
        self._queue.append(_Task(job, then))
        self._dispatch()

    def step(self, timeout: float) -> None:
        """Wait for jobs to end, and hand their results on."""
        if self._in_process and self._queue:
            task = self._queue.popleft()
            task.then(_attempt(task.job, self._devices[0]))
            return
        if not self._running:
            time.sleep(timeout)
        ended = [pair for future in wait(self._running, timeout, FIRST_COMPLETED).done for pair in self._end(future)]
        self._dispatch()  # before the results are logged, so that no worker waits for the store
        for task, result in ended:
            task.then(result)

    def _end(self, future: Future[Any]) -> Iterator[tuple[_Task, Any]]:
        slot, task = self._running.pop(future)
        if (error := future.exception()) is None:
            yield task, future.result()
            return
        self._executors.pop(slot).shutdown(kill_workers=True)
        if task.retried:
            yield task, Failure.of(error, "its worker died twice, perhaps for lack of memory: ")
        else:
            self._queue.appendleft(_Task(task.job, task.then, retried=True))

    def _dispatch(self) -> None:
        busy = {slot for slot, _ in self._running.values()}
        for slot, device in enumerate(self._devices):
            if self._queue and slot not in busy and not self._in_process:
                task = self._queue.popleft()
                try:
                    future = self._executor(slot).submit(_work, task.job, device)
                except loky.BrokenProcessPool:  # it died while idle
                    del self._executors[slot]
                    future = self._executor(slot).submit(_work, task.job, device)
                self._running[future] = slot, task

    def _executor(self, slot: int) -> loky.ProcessPoolExecutor:
        if slot not in self._executors:
            self._executors[slot] = loky.ProcessPoolExecutor(
                1, initializer=_serve, initargs=(os.getpid(),), env=_ENVIRONMENT
            )
        return self._executors[slot]


def _attempt(job: Job, device: str) -> Any:
    try:
        return job(device)
    except Exception as error:
        return Failure.of(error)


def _work(job: Job, device: str) -> Any:
    result = _attempt(job, device)
    gc.collect()  # a Trainer and its module refer to each other, and would keep their tensors
    return result


def _serve(driver: int) -> None:
    """Set up a worker. It leaves Ctrl-C to the driver and does not outlive it, even when that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        try:
            process = psutil.Process(driver)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    # What the imports create lives to the end, so the collector need never look at it.
    gc.disable()
    importlib.import_module("lnrobust.runner.jobs")
    gc.freeze()
    gc.enable()
