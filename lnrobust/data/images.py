"""Decoded images, kept in a memory-mapped file in the cache."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from lnrobust.files import atomic, cache_folder
from lnrobust.study import digest

_CHUNK_BYTES = 2**22


@dataclass(frozen=True, eq=False)
class Images:
    """Some rows of a cached (n, height, width, channels) uint8 array. It holds no pixels, so it is cheap to pickle."""

    path: Path
    rows: np.ndarray
    hashes: np.ndarray  # one uint64 per row, from its pixels alone
    shape: tuple[int, int, int]  # height, width, channels

    @classmethod
    def from_array(cls, pixels: np.ndarray) -> Self:
        hashes = hash_rows(pixels)
        path = cache_folder("images") / f"{digest([pixels.shape, hashes])}.npy"
        # Always rewritten: that costs no more than checking the old file, and repairs a damaged one.
        with atomic(path) as temporary:
            np.save(temporary, pixels)
        return cls(path, np.arange(len(pixels)), hashes, pixels.shape[1:])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return len(self) * int(np.prod(self.shape))

    @property
    def digest(self) -> str:
        """A hash of these rows' pixels, whatever file they came from."""
        return digest([self.shape, self.hashes])

    def take(self, positions: np.ndarray) -> Self:
        return replace(self, rows=self.rows[positions], hashes=self.hashes[positions])

    def read(self, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Copy pixels into memory. The map is closed again, so pages that were read do not pile up."""
        return np.asarray(np.load(self.path, mmap_mode="r")[self.rows[positions]])

    def chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield positions and their pixels, a few megabytes at a time."""
        step = max(1, _CHUNK_BYTES // int(np.prod(self.shape)))
        for start in range(0, len(self), step):
            positions = slice(start, start + step)
            yield positions, self.read(positions)


def hash_rows(pixels: np.ndarray) -> np.ndarray:
    digests = (hashlib.sha256(np.ascontiguousarray(image)).digest()[:8] for image in pixels)
    return np.frombuffer(b"".join(digests), dtype="<u8")
