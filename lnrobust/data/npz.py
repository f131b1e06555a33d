"""Reading an npz member by member, so that a large one need not fit in memory. Nothing is ever unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from lnrobust.data.images import images_per_chunk
from lnrobust.errors import InputError

_CHECK_BYTES = 2**20


class Member:
    """One array in an npz. Only its header is read until more is asked for."""

    def __init__(self, path: Path, entry: zipfile.ZipInfo) -> None:
        self._path, self._entry = path, entry
        self.checksum = (entry.CRC, entry.compress_size)
        with self._open() as file:
            self.shape, self._by_columns, self.dtype = _read_header(file)
        if self.dtype.hasobject:
            raise InputError(
                f"{entry.filename} in {path} holds pickled objects, which could run code and are never loaded. "
                "Save it as an array of numbers or, with `astype(str)`, of text."
            )

    def read(self) -> np.ndarray:
        with self._open() as file:
            return npy.read_array(file, allow_pickle=False)

    def chunks(self) -> Iterator[np.ndarray]:
        if self._by_columns:  # no image is whole before the end of the file
            yield self.read()
            return
        count, *image_shape = self.shape
        step = images_per_chunk(image_shape)
        with self._open() as file:
            # The checksum is tested only at the end, and by then damaged images would be in the cache.
            while file.read(_CHECK_BYTES):
                pass
            file.seek(0)
            _read_header(file)
            for start in range(0, count, step):
                shape = (min(step, count - start), *image_shape)
                yield np.frombuffer(file.read(math.prod(shape) * self.dtype.itemsize), self.dtype).reshape(shape)

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        with _archive(self._path) as archive, archive.open(self._entry) as file:
            yield file


def open_npz(path: Path, names: set[str]) -> dict[str, Member]:
    """Return those of `names` that the file has."""
    with _archive(path) as archive:
        entries = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
    return {name: Member(path, entry) for name, entry in entries.items() if name in names}


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OSError) as error:
        raise InputError(f"{path} is truncated, damaged or no npz ({error}). Copy or save it again.") from error


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    return read(file)
