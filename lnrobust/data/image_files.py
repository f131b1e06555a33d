"""Decoding many image files into the cache, in parallel."""

import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from loky import cpu_count
from PIL import UnidentifiedImageError

from lnrobust.data.decoding import open_image
from lnrobust.data.images import Images, images_per_chunk
from lnrobust.data.notes import Notes
from lnrobust.data.pixels import Target, choose_target
from lnrobust.data.progress import progress
from lnrobust.data.store import stamp
from lnrobust.data.survey import natural_shape
from lnrobust.study import DataOptions
from lnrobust.text import counted

Decoded = np.ndarray | Exception

_MAX_THREADS = 16  # each holds a full-sized image
_MAX_BATCH = 32


def read_files(
    files: pd.Series, rows: pd.Index, root: Path, options: DataOptions, notes: Notes
) -> tuple[Images, pd.Index]:
    """Decode the `rows` of `files`. Return their images, and the rows that are left."""
    target = choose_target(options, natural_shape(files.tolist()))
    height, width, channels = target.shape
    if options.size is None:
        notes.add(f"Going by a sample, the images are read at {height}×{width}; `size` changes that.")
    if options.colour == "auto" and channels == 1:
        notes.add("Going by a sample, the images are read as grey; `colour: rgb` changes that.")
    paths = files[rows].tolist()
    problems = []

    def decode(positions: list[int]) -> Iterator[tuple[int, np.ndarray]]:
        for position, decoded in zip(positions, _decode_all([paths[p] for p in positions], target), strict=True):
            if isinstance(decoded, Exception):
                problems.append(f"{paths[position]} ({_cause(decoded)})")
            else:
                yield position, decoded

    identity = [str(root), target.resampling, target.window]
    images = Images.cached(identity, target.shape, [stamp(path) for path in paths], decode)
    notes.bad_rows(problems, "whose image cannot be decoded", "Replace the files")
    decoded = np.flatnonzero(images.rows >= 0)
    return images.take(decoded), rows[decoded]


def _decode_all(paths: Sequence[Path], target: Target) -> Iterator[Decoded]:
    """Decode in threads, as Pillow lets go of the interpreter lock. Only a few batches ever wait in memory."""
    threads = min(cpu_count(), _MAX_THREADS)
    step = min(_MAX_BATCH, images_per_chunk(target.shape), -(-len(paths) // threads))
    waiting: deque[Future[list[Decoded]]] = deque()
    with (
        progress(f"Decoding {counted(len(paths), 'image')} into the cache", len(paths), least=500) as advance,
        warnings.catch_warnings(action="ignore"),  # about faulty tags, in files that decode all the same
        ThreadPoolExecutor(threads) as pool,
    ):
        for start in range(0, len(paths), step):
            waiting.append(pool.submit(_decode_batch, paths[start : start + step], target))
            if len(waiting) > 2 * threads:
                yield from waiting.popleft().result()
                advance(step)
        for future in waiting:
            yield from future.result()


def _decode_batch(paths: Sequence[Path], target: Target) -> list[Decoded]:
    decoded: list[Decoded] = []
    for path in paths:
        try:
            decoded.append(target.fit(open_image(path, target.window, target.shape[:2])))
        except Exception as error:  # damaged files raise all kinds
            decoded.append(error.with_traceback(None))
    return decoded


def _cause(error: Exception) -> str:
    return "not an image" if isinstance(error, UnidentifiedImageError) else " ".join(str(error).split())
