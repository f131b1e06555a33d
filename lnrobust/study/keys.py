"""Content keys and named random streams."""

import hashlib
import json
from typing import Any, Literal

import numpy as np

Stream = Literal["subset", "noise", "validation-noise", "folds", "init", "order", "warmup", "detectors"]


def digest(value: Any) -> str:
    """Hash JSON-like data, which may hold arrays, to 24 hexadecimal digits. The order of keys does not matter."""
    text = json.dumps(value, sort_keys=True, default=_array_digest)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _array_digest(array: np.ndarray) -> list[Any]:
    if array.dtype.kind in "OUT":
        return array.tolist()
    return [array.dtype.str, array.shape, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()]


def stream_seed(seed: int, stream: Stream) -> int:
    """Derive one stream's 32-bit seed. Streams are independent, and none depends on the strategy."""
    return int(digest([seed, stream])[:8], 16)
