"""The cache of decoded pixels.

A store is one file of equal-sized images, which only ever grows, so that rows stay valid for every process that
holds them. An index beside it maps each original's fingerprint to the hash of its pixels. Rows are found by that hash
alone. A damaged row therefore matches nothing once the file is hashed again, and its image is simply decoded anew.
"""

import hashlib
import math
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from lnrobust.errors import InputError
from lnrobust.files import atomic, cache_folder
from lnrobust.study import digest

Shape = tuple[int, int, int]  # height, width, channels
Decoder = Callable[[list[int]], Iterable[tuple[int, np.ndarray]]]

_REVISION = 1  # raise it when decoding gives other pixels
_ELSEWHERE = "Free some space, choose a smaller `size`, or set LNROBUST_CACHE to a folder on a larger disk."


def short_hash(content: bytes | np.ndarray) -> int:
    buffer = content if isinstance(content, bytes) else np.ascontiguousarray(content).data
    return int.from_bytes(hashlib.sha256(buffer).digest()[:8], "little")


def stamp(path: Path) -> int:
    """Fingerprint a file without reading it. The change time catches a copy that keeps size and modification time."""
    status = path.stat()
    return short_hash(ascii((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())


class Store:
    """The decoded images of one source at one shape."""

    def __init__(self, identity: Any, shape: Shape) -> None:
        self.path = cache_folder("images") / f"{digest([_REVISION, identity, shape])}.pixels"
        self._index_path = self.path.with_suffix(".npz")
        self._image_bytes = math.prod(shape)
        self._hash_of: dict[int, int] = {}  # by fingerprint
        self._row_hashes: list[int] = []

    def fetch(self, fingerprints: Sequence[int], decode: Decoder) -> tuple[np.ndarray, np.ndarray]:
        """Return each original's row and hash, decoding those that are not here yet.

        `decode` gets positions in `fingerprints` and yields them with their pixels. One it leaves out gets row -1.
        """
        try:
            with FileLock(self.path.with_suffix(".lock")):
                self._open()
                held = set(self._row_hashes)
                missing = [position for position, f in enumerate(fingerprints) if self._hash_of.get(f) not in held]
                if missing:
                    self._check_room(len(missing))
                    self._append(((fingerprints[position], pixels) for position, pixels in decode(missing)), held)
        except OSError as error:
            raise InputError(f"cannot write the cache {self.path.parent}: {error.strerror}. {_ELSEWHERE}") from error
        row_of = {pixel_hash: row for row, pixel_hash in enumerate(self._row_hashes)}
        hashes = [self._hash_of.get(fingerprint, 0) for fingerprint in fingerprints]
        return np.array([row_of.get(pixel_hash, -1) for pixel_hash in hashes]), np.array(hashes, dtype="<u8")

    def _open(self) -> None:
        # With no usable index the images are decoded again, whatever the kind of damage.
        with suppress(Exception), self._index_path.open("rb") as saved, np.load(saved) as index:
            self._hash_of = dict(index["hash_of"].tolist())
            if index["stamp"] == stamp(self.path):
                self._row_hashes = index["row_hashes"].tolist()
                return
        with self.path.open("a+b") as file:
            count = file.tell() // self._image_bytes
            file.truncate(count * self._image_bytes)
            file.seek(0)
            self._row_hashes = [short_hash(file.read(self._image_bytes)) for _ in range(count)]
        self._save_index()

    def _check_room(self, count: int) -> None:
        needed, free = count * self._image_bytes, shutil.disk_usage(self.path.parent).free
        if needed > free:
            raise InputError(
                f"the decoded images need {needed / 1e9:,.1f} GB, and {self.path.parent} has {free / 1e9:,.1f} GB "
                f"free. {_ELSEWHERE}"
            )

    def _append(self, decoded: Iterable[tuple[int, np.ndarray]], held: set[int]) -> None:
        try:
            with self.path.open("ab", buffering=2**20) as file:
                for fingerprint, pixels in decoded:
                    content = pixels.tobytes()
                    self._hash_of[fingerprint] = pixel_hash = short_hash(content)
                    if pixel_hash not in held:
                        file.write(content)
                        held.add(pixel_hash)
                        self._row_hashes.append(pixel_hash)
        except BaseException:
            # Work done before Ctrl-C is kept, but the last write may be incomplete: have the next reader check.
            self._save_index(trusted=False)
            raise
        self._save_index()

    def _save_index(self, trusted: bool = True) -> None:
        with atomic(self._index_path) as temporary:
            np.savez(
                temporary,
                hash_of=np.array(list(self._hash_of.items()), dtype=np.uint64),
                row_hashes=np.array(self._row_hashes, dtype=np.uint64),
                stamp=np.uint64(stamp(self.path) if trusted else 0),
            )
