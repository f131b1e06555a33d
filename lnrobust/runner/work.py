"""What a worker does with a job, wherever it runs. This module imports nothing heavy."""

import gc
import os
import pickle
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, Self

Job = Callable[[str], Any]  # from a device's name to a result

CUBLAS = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}  # needed for deterministic matrix products
_alone = threading.Lock()  # torch has one random state for the whole process


@dataclass(frozen=True)
class Failure:
    cause: str
    details: str = ""

    @classmethod
    def of(cls, error: BaseException, prefix: str = "") -> Self:
        return cls(f"{prefix}{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def attempt(job: Job, device: str) -> Any:
    """Return the job's result, or a `Failure`."""
    try:
        return job(device)
    except Exception as error:
        return Failure.of(error)


def work(job: Job, device: str) -> Any:
    """`attempt`, in a process that does nothing else."""
    result = attempt(job, device)
    gc.collect()  # a Trainer and its module refer to each other, and would keep their tensors
    return result


@cache
def import_jobs() -> None:
    """What the imports create lives to the end, so the collector need never look at it."""
    gc.disable()
    import lnrobust.runner.jobs  # noqa: F401

    gc.freeze()
    gc.enable()


def serve(release: str, request: bytes) -> Any:
    """Answer a driver on another machine. The request stays bytes until here, so a scheduler need not import torch."""
    if release != version("lnrobust"):
        return Failure(f"a worker has lnrobust {version('lnrobust')}, and this machine {release}. Install the same.")
    with _alone:
        os.environ.update(CUBLAS)
        import_jobs()
        return attempt(lambda _: pickle.loads(request)(), "")
