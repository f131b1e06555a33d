"""The cache folder, and writing files so that no reader ever sees half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from lnrobust.errors import InputError


def cache_folder(stage: str) -> Path:
    """Return the folder in which one costly stage keeps its results."""
    root = Path(os.environ.get("LNROBUST_CACHE") or platformdirs.user_cache_dir("lnrobust")).expanduser()
    folder = root.absolute() / stage
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create the cache folder {folder}: {error.strerror}. Set LNROBUST_CACHE to a writable folder."
        ) from error
    return folder


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` only if the block succeeds."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
