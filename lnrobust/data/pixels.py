"""Bringing any image to one size, one number of channels and eight bits."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from lnrobust.data.store import Shape
from lnrobust.errors import InputError
from lnrobust.study import DataOptions

Window = tuple[float, float]  # the values shown as black and as white

MAX_PIXELS = 175_000_000  # of an original: just under what Pillow takes for a decompression bomb
MAX_SIDE = 8192  # of what it is turned into

_USUAL_MAXIMA = (2**8 - 1, 2**12 - 1, 2**16 - 1)
_DIM = 64  # floats that all lie below this are on a scale of their own, and would be nearly black as bytes


@dataclass(frozen=True)
class Target:
    """What images are turned into."""

    shape: Shape
    resampling: str
    window: Window | None

    def fit(self, image: Image.Image) -> np.ndarray:
        height, width, channels = self.shape
        mode = "L" if channels == 1 else "RGB"
        if image.mode != mode:
            image = image.convert(mode)
        return np.asarray(image.resize((width, height), Image.Resampling[self.resampling.upper()])).reshape(self.shape)


def choose_target(options: DataOptions, natural: Shape) -> Target:
    """Take from the images' `natural` shape whatever the options leave open."""
    size = (options.size, options.size) if isinstance(options.size, int) else options.size or natural[:2]
    if max(size) > MAX_SIDE:
        raise InputError(
            f"the images would be read at {size[0]:,}×{size[1]:,}, and the limit is {MAX_SIDE:,} px a side. "
            "Set a smaller `size`."
        )
    channels = {"grey": 1, "rgb": 3, "auto": natural[2]}[options.colour]
    return Target((*size, channels), options.resampling, options.window)


def usual_window(values: np.ndarray) -> Window:
    """Return the narrowest usual range that holds `values`, or their own range if none does.

    Stretching every image to its own range would erase the differences in brightness between images.
    """
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("some pixels are NaN or infinite")
    own = (low, high if high > low else low + 1)
    if values.dtype.kind in "fb" and high < _DIM:
        # Interpolation overshoots a little, and fractions must still be taken for fractions.
        return (0, 1) if low > -0.25 and high < 1.25 else own
    return next(((0, maximum) for maximum in _USUAL_MAXIMA if low >= 0 and high <= maximum), own)


def to_bytes(values: np.ndarray, window: Window) -> np.ndarray:
    low, high = window
    scaled = (values.astype(np.float32) - low) * (255 / (high - low))
    return np.rint(scaled.clip(0, 255)).astype(np.uint8)
