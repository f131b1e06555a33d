"""The shape that suits a set of image files when the study names none."""

import json
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from lnrobust.data.decoding import open_image
from lnrobust.data.store import Shape, stamp
from lnrobust.files import atomic, cache_folder
from lnrobust.study import digest

_SAMPLE = 64
_LARGEST_KEPT = 256
_SIDES = (32, 64, 128, 224)
_TINT = 4  # grey pictures that were saved in colour differ this much between channels at most


def natural_shape(paths: Sequence[Path]) -> Shape:
    """Judge by evenly spaced files. The answer is kept, since even a few large scans take seconds to open."""
    sample = sorted(paths, key=str)[:: -(-len(paths) // _SAMPLE)]
    record = cache_folder("shapes") / f"{digest([stamp(path) for path in sample])}.json"
    with suppress(OSError, ValueError, TypeError):
        height, width, channels = json.loads(record.read_text())
        return height, width, channels
    shapes = _shapes(sample)
    shape = (*_size_for([shape[:2] for shape in shapes]), max((shape[2] for shape in shapes), default=1))
    if len(shapes) == len(sample):  # a file may become readable without changing, once its codec is installed
        with atomic(record) as temporary:
            temporary.write_text(json.dumps(shape))
    return shape


def _shapes(paths: Sequence[Path]) -> list[Shape]:
    shapes = []
    for path in paths:
        # Files that cannot be read are reported when all are decoded.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            image = open_image(path, window=None)
            tint = np.ptp(np.asarray(image.convert("RGB").resize((32, 32))), axis=2).max()
            shapes.append((image.height, image.width, 3 if tint > _TINT else 1))
    return shapes


def _size_for(sizes: list[tuple[int, int]]) -> tuple[int, int]:
    if len(set(sizes)) == 1:
        height, width = sizes[0]
        scale = 1 if max(height, width) <= _LARGEST_KEPT else _SIDES[-1] / max(height, width)
        return max(1, round(height * scale)), max(1, round(width * scale))
    # A few fixed steps, so that adding some images seldom changes the size of all.
    typical = np.median([max(size) for size in sizes] or [0])
    side = max((side for side in _SIDES if side <= typical), default=_SIDES[0])
    return side, side
