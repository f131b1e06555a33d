"""Decoded images, kept in a memory-mapped file in the cache."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from lnrobust.data.store import Decoder, Shape, Store, short_hash
from lnrobust.study import digest

_CHUNK_BYTES = 2**22


@dataclass(frozen=True, eq=False)
class Images:
    """Some rows of a cached (n, height, width, channels) uint8 array. It holds no pixels, so it is cheap to pickle."""

    path: Path
    rows: np.ndarray
    hashes: np.ndarray  # one uint64 per row, from its pixels alone
    shape: Shape

    @classmethod
    def cached(cls, identity: Any, shape: Shape, fingerprints: Sequence[int], decode: Decoder) -> Self:
        """Get images from the store that `identity` names. See `Store.fetch`."""
        store = Store(identity, shape)
        return cls(store.path, *store.fetch(fingerprints, decode), shape)

    @classmethod
    def from_array(cls, pixels: np.ndarray) -> Self:
        hashes = [short_hash(image) for image in pixels]
        return cls.cached(hashes, pixels.shape[1:], hashes, lambda positions: ((p, pixels[p]) for p in positions))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return len(self) * math.prod(self.shape)

    @property
    def digest(self) -> str:
        """A hash of these rows' pixels, whatever file they came from."""
        return digest([self.shape, self.hashes])

    def take(self, positions: np.ndarray) -> Self:
        return replace(self, rows=self.rows[positions], hashes=self.hashes[positions])

    def derived(self, identity: Any, shape: Shape, convert: Callable[[Self], Iterable[np.ndarray]]) -> Self:
        """Cache a function of each image. `convert` gets the images that are new to `identity`, and yields in order."""

        def decode(positions: list[int]) -> Iterator[tuple[int, np.ndarray]]:
            return zip(positions, convert(self.take(np.array(positions))), strict=True)

        return self.cached(identity, shape, self.hashes.tolist(), decode)

    def read(self, positions: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Copy pixels into memory. The map is closed again, so pages that were read do not pile up."""
        rows = self.rows[positions]
        stored = np.memmap(self.path, dtype=np.uint8, mode="r", shape=(int(rows.max(initial=0)) + 1, *self.shape))
        pixels = np.asarray(stored[rows])
        # A cache that was emptied and filled again by another command may hold its rows in another order.
        if len(rows) and short_hash(pixels[-1]) != self.hashes[positions][-1]:
            raise OSError(f"the cache file {self.path} changed while it was in use. Run the command again.")
        return pixels

    def chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield positions and their pixels, a few megabytes at a time."""
        step = images_per_chunk(self.shape)
        for start in range(0, len(self), step):
            positions = slice(start, start + step)
            yield positions, self.read(positions)


def images_per_chunk(shape: Sequence[int]) -> int:
    return max(1, _CHUNK_BYTES // math.prod(shape))
