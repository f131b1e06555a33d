"""Workers on this machine. This module imports nothing heavy, so a new worker is under control at once."""

import os
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import loky
import psutil

from lnrobust.runner.pool import Workers
from lnrobust.runner.work import CUBLAS, Job, attempt, import_jobs, work
from lnrobust.text import counted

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
    **CUBLAS,
}


def default_workers(devices: Sequence[str], threads: int, pixels: int) -> int:
    """Fill the cores that this process may use, as far as free memory and the accelerators allow."""
    count = min(loky.cpu_count() // threads, int(psutil.virtual_memory().available / _WORKER_BYTES))
    if devices[0] != "cpu":
        # A network on small images cannot fill a card; on large ones, several might not fit in its memory.
        count = min(count, len(devices) * (_WORKERS_PER_CARD if pixels <= _SMALL_IMAGE_PIXELS else 1))
    return max(1, count)


class Processes(Workers):
    """Long-lived processes, spread over the devices. Each has an executor of its own, which only its death breaks."""

    def __init__(self, count: int | None, device_kind: str) -> None:
        self._count, self._kind = count, device_kind
        self._devices: list[str] = []
        self._executors: dict[int, loky.ProcessPoolExecutor] = {}

    def __str__(self) -> str:
        return f"{counted(len(self._devices), 'worker')} on {', '.join(dict.fromkeys(self._devices))}"

    def start(self, count: int) -> None:
        for slot in range(min(count, len(self._devices) or 1)):
            self._executor(slot).submit(int)  # an executor starts its process at the first call

    def fit(self, threads: int, pixels: int) -> None:
        from lnrobust.training.devices import find_devices

        found = find_devices(self._kind)
        count = self._count or default_workers(found, threads, pixels)
        self._devices, self.device = [found[slot % len(found)] for slot in range(count)], found[0]

    def slots(self) -> range:
        return range(len(self._devices))

    def run(self, slot: int, job: Job) -> Future[Any]:
        try:
            return self._executor(slot).submit(work, job, self._devices[slot])
        except loky.BrokenProcessPool:
            self._executors.pop(slot).shutdown(kill_workers=True)
            return self._executor(slot).submit(work, job, self._devices[slot])

    def close(self) -> None:
        while self._executors:
            self._executors.popitem()[1].shutdown(kill_workers=True)

    def _executor(self, slot: int) -> loky.ProcessPoolExecutor:
        if slot not in self._executors:
            self._executors[slot] = loky.ProcessPoolExecutor(
                1, initializer=_serve, initargs=(os.getpid(),), env=_ENVIRONMENT
            )
        return self._executors[slot]


class ThisProcess(Processes):
    """No worker at all: jobs run where a debugger can reach them."""

    in_background = False

    def __init__(self, device_kind: str) -> None:
        super().__init__(1, device_kind)

    def __str__(self) -> str:
        return f"this process on {self.device}"

    def start(self, count: int) -> None:
        pass

    def run(self, slot: int, job: Job) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(attempt(job, self._devices[slot]))
        return future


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
    import_jobs()
