"""Fetching one file, once."""

import hashlib
import sys
from pathlib import Path

import requests
from filelock import FileLock
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from lnrobust.errors import InputError
from lnrobust.files import atomic, cache_folder

_CHUNK_BYTES = 2**18
_TIMEOUT_SECONDS = 30


def download(url: str, path: Path, md5: str) -> None:
    """Fetch `url` to `path`, unless it is there. The file appears only once it is whole and has the right MD5 sum."""
    with FileLock(cache_folder("locks") / f"{path.name}.lock"):
        if path.exists():
            return
        print(f"Downloading {path.name} from {url} to {path.parent}", file=sys.stderr)
        remedy = f"Try again, or download it by hand and save it as {path}."
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic(path) as temporary:
                _fetch(url, temporary)
                if md5_of(temporary) != md5:
                    raise InputError(f"{path.name} from {url} arrived with the wrong MD5 sum. {remedy}")
        except OSError as error:
            cause = f"HTTP {error.response.status_code}" if isinstance(error, requests.HTTPError) else None
            cause = cause or error.strerror or type(error).__name__
            raise InputError(f"cannot download {path.name} from {url} ({cause}). {remedy}") from error


def md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _fetch(url: str, path: Path) -> None:
    console = Console(stderr=True)
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    with (
        requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response,
        path.open("wb") as file,
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        response.raise_for_status()
        task = progress.add_task("", total=int(response.headers.get("Content-Length", 0)) or None)
        for chunk in response.iter_content(_CHUNK_BYTES):
            progress.advance(task, file.write(chunk))
