"""The cache folder, and writing files so that no reader ever sees half of one."""

import hashlib
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import platformdirs
from filelock import FileLock

from lnrobust.errors import InputError

_scratch = ContextVar("scratch", default="")


def cache_folder(stage: str) -> Path:
    """Return the folder in which one costly stage keeps its results."""
    root = _scratch.get() or os.environ.get("LNROBUST_CACHE") or platformdirs.user_cache_dir("lnrobust")
    folder = Path(root).expanduser().absolute() / stage
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create the cache folder {folder}: {error.strerror}. Set LNROBUST_CACHE to a writable folder."
        ) from error
    return folder


@contextmanager
def scratch_cache() -> Iterator[None]:
    """Keep nothing of what this thread caches within the block."""
    with tempfile.TemporaryDirectory() as folder:
        token = _scratch.set(folder)
        try:
            yield
        finally:
            _scratch.reset(token)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` only if the block succeeds."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def checksum(path: Path) -> str:
    """Hash a file's content, once for as long as it is not changed."""
    return _checksum(path, path.stat().st_mtime_ns)


@cache
def _checksum(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def cached_arrays(stage: str, key: str, compute: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Compute named arrays once per key, however many processes ask. A damaged file is computed again."""
    path = cache_folder(stage) / f"{key}.npz"
    with FileLock(path.with_suffix(".lock")):
        with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as file:
            return dict(np.load(file))
        arrays = compute()
        with suppress(OSError), atomic(path) as temporary:  # a full disk only means computing it again next time
            np.savez(temporary, allow_pickle=False, **arrays)
        return arrays
