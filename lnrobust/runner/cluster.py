"""Workers on a Dask cluster, which share neither files nor the store with this machine."""

import pickle
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

from lnrobust.errors import InputError
from lnrobust.runner import shipping
from lnrobust.runner.pool import Workers
from lnrobust.runner.work import Failure, Job, serve
from lnrobust.text import counted

_CONNECT_SECONDS, _POLL_SECONDS = 5, 0.5
_MOST_WORKERS = 1024


class WorkerLost(Exception):
    pass


class Cluster(Workers):
    """A job is tied to one worker, since it reads that worker's cache and must have its process to itself."""

    def __init__(self, address: str, device_kind: str, say: Callable[[str], None]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask. Install it with `pip install distributed`.") from None
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}. Check the address.") from None
        warnings.filterwarnings("ignore", "Sending large graph")  # the advice is for data that many tasks share
        self._address, self._kind, self._say = address, device_kind, say
        self._threads = ThreadPoolExecutor(_MOST_WORKERS)
        self._hosts: dict[str, str] = {}  # by the worker's address
        self._looked, self._waiting, self._closed = -_POLL_SECONDS, False, threading.Event()

    def __str__(self) -> str:
        return f"{counted(len(self.slots()), 'worker')} at {self._address}"

    def slots(self) -> list[str]:
        if time.monotonic() - self._looked > _POLL_SECONDS:
            self._hosts, self._looked = self._ask_scheduler(), time.monotonic()
            if not self._hosts and not self._waiting:
                self._say(f"Waiting for a worker to join {self._address}.")
            self._waiting = not self._hosts
        return list(self._hosts)

    def run(self, slot: str, job: Job) -> Future[Any]:
        # The workers of one machine take its cards in turn.
        rank = [address for address, host in self._hosts.items() if host == self._hosts.get(slot)].index(slot)
        return self._threads.submit(self._run, slot, rank, shipping.Parcel(job, self.weights))

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close(timeout=_CONNECT_SECONDS)

    def _ask_scheduler(self) -> dict[str, str]:
        try:
            addresses = self._client.nthreads() if self._client.status == "running" else None
        except OSError:
            addresses = None
        if addresses is None:
            raise InputError(f"the scheduler at {self._address} went away. Finished work is kept; run this again.")
        return {address: address.rpartition(":")[0] for address in sorted(addresses)}

    def _run(self, worker: str, rank: int, parcel: shipping.Parcel) -> Any:
        try:
            order = parcel.order(self._kind, rank)
        except Exception as error:
            return Failure.of(error, "it cannot be sent to a worker: ")
        if isinstance(result := self._call(worker, order), shipping.Lacking):
            for delivery in parcel.deliveries(result):
                if failure := self._call(worker, delivery):
                    return failure
            result = self._call(worker, order)
        return Failure("the worker's cache does not keep its data") if isinstance(result, shipping.Lacking) else result

    def _call(self, worker: str, request: Callable[[], Any]) -> Any:
        future = self._client.submit(serve, version("lnrobust"), pickle.dumps(request), workers=[worker], pure=False)
        # Dask would wait for ever for a named worker to come back.
        while worker in self._hosts and not self._closed.is_set():
            try:
                return future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                continue
        future.cancel()
        raise WorkerLost(f"{worker} left the cluster")
