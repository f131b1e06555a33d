"""Fetching one file, once."""

import hashlib
from pathlib import Path

import requests
from filelock import FileLock

from lnrobust.data.progress import progress
from lnrobust.data.store import stamp
from lnrobust.errors import InputError
from lnrobust.files import atomic, cache_folder
from lnrobust.study import digest

_CHUNK_BYTES = 2**18
_TIMEOUT_SECONDS = 30


def ensure_downloaded(url: str, path: Path, md5: str) -> None:
    """Fetch `url` to `path`, unless it is there. The file appears only once it is whole and has the right MD5 sum."""
    folder = cache_folder("downloads")
    with FileLock(folder / f"{path.name}.lock"):
        if not path.exists():
            _download(url, path, md5)
        elif not _receipt(folder, path, md5).exists() and _md5_of(path) != md5:
            raise InputError(
                f"{path} is not the official file: its MD5 sum differs. "
                "Delete it to download it again, or give its path as the source to use it as it is."
            )
        _receipt(folder, path, md5).touch()


def _receipt(folder: Path, path: Path, md5: str) -> Path:
    """Name the empty file that spares an unchanged download, of up to several gigabytes, a second check."""
    return folder / digest([stamp(path), md5])


def _download(url: str, path: Path, md5: str) -> None:
    remedy = f"Try again, or download it by hand and save it as {path}."
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as temporary:
            _fetch(url, temporary, f"Downloading {path.name} from {url} to {path.parent}")
            if _md5_of(temporary) != md5:
                raise InputError(f"{path.name} from {url} arrived with the wrong MD5 sum. {remedy}")
    except requests.HTTPError as error:
        raise InputError(f"cannot download {path.name}: {error}. {remedy}") from error
    except OSError as error:
        cause = error.strerror or type(error).__name__
        raise InputError(f"cannot download {path.name} from {url} ({cause}). {remedy}") from error


def _fetch(url: str, path: Path, announcement: str) -> None:
    with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        total = int(response.headers.get("Content-Length", 0)) or None
        with path.open("wb") as file, progress(announcement, total) as advance:
            for chunk in response.iter_content(_CHUNK_BYTES):
                advance(file.write(chunk))


def _md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
