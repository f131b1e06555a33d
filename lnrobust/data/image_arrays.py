"""Bringing arrays of images into the cache."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from PIL import Image

from lnrobust.data.images import Images, images_per_chunk
from lnrobust.data.npz import Member
from lnrobust.data.pixels import MAX_PIXELS, Target, Window, choose_target, to_bytes, usual_window
from lnrobust.data.store import Shape, short_hash
from lnrobust.errors import InputError
from lnrobust.study import DataOptions, digest

Stack = np.ndarray | Member


def check_stack(name: str, stack: Stack) -> None:
    if stack.dtype.kind not in "biuf" or len(stack.shape) < 3 or 0 in stack.shape[1:]:
        raise InputError(
            f"`{name}` holds {stack.dtype} in the shape {stack.shape}. "
            "Give numbers in the shape (n, height, width) or (n, height, width, channels)."
        )
    if len(stack.shape) > 4 or _image_shape(stack)[2] not in (1, 3):
        raise InputError(f"`{name}` has the shape {stack.shape}, which looks like 3D data. Give 2D slices instead.")
    height, width, _ = _image_shape(stack)
    if height * width > MAX_PIXELS:
        raise InputError(f"`{name}` has images of {width:,}×{height:,} pixels, and the limit is {MAX_PIXELS:,}.")


def read_stacks(stacks: Sequence[Stack], rows: pd.Index, options: DataOptions) -> tuple[Images, pd.Index]:
    """Return the images at `rows`, which count on through all the stacks."""
    shapes = {_image_shape(stack) for stack in stacks}
    if len({shape[:2] for shape in shapes}) > 1 and options.size is None:
        raise InputError("the splits' images differ in size. Set `size` to bring them to one.")
    target = choose_target(options, max(shapes, key=lambda shape: shape[2]))
    identity = [[_checksum(stack) for stack in stacks], target.resampling, target.window]
    numbers = rows.tolist()
    return Images.cached(identity, target.shape, numbers, partial(_convert, stacks, target, numbers)), rows


def resized(images: Images, shape: Shape) -> Images:
    target = Target(shape, "bilinear", None)

    def convert(new: Images) -> Iterator[np.ndarray]:
        return (_fit(image, target) for _, chunk in new.chunks() for image in chunk)

    return images if images.shape == shape else images.derived(["resized", images.shape], shape, convert)


def _convert(
    stacks: Sequence[Stack], target: Target, rows: list[int], positions: list[int]
) -> Iterator[tuple[int, np.ndarray]]:
    position_of = {rows[position]: position for position in positions}
    for row, image in enumerate(_eight_bit_images(stacks, target.window)):
        if row in position_of:
            yield position_of[row], _fit(image, target)


def _fit(image: np.ndarray, target: Target) -> np.ndarray:
    plain = image[..., 0] if image.shape[2] == 1 else image
    return image if image.shape == target.shape else target.fit(Image.fromarray(plain))


def _eight_bit_images(stacks: Sequence[Stack], window: Window | None) -> Iterator[np.ndarray]:
    deep = [stack for stack in stacks if stack.dtype != np.uint8]
    # One window for all the images keeps their differences in brightness.
    if deep:
        extremes = np.array([(chunk.min(), chunk.max()) for stack in deep for chunk in _chunks(stack)])
        if not np.isfinite(extremes).all():
            raise InputError("some of the images' pixels are NaN or infinite. Replace them with numbers.")
        window = window or usual_window(extremes)
    for stack in stacks:
        for chunk in _chunks(stack):
            yield from to_bytes(chunk, window) if window and chunk.dtype != np.uint8 else chunk


def _chunks(stack: Stack) -> Iterator[np.ndarray]:
    if isinstance(stack, Member):
        return map(_channels_last, stack.chunks())
    step = images_per_chunk(stack.shape[1:])
    return (_channels_last(stack[start : start + step]) for start in range(0, len(stack), step))


def _channels_last(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3:
        return images[..., None]
    if images.shape[3] in (1, 3, 4):
        return images[..., :3]
    return images.transpose(0, 2, 3, 1) if images.shape[1] in (1, 3) else images


def _image_shape(stack: Stack) -> Shape:
    return _channels_last(np.empty((0, *stack.shape[1:]))).shape[1:]


def _checksum(stack: Stack) -> str:
    """Identify a stack by its content alone, so that new labels in the same file reuse the cached images."""
    content = stack.checksum if isinstance(stack, Member) else [short_hash(chunk) for chunk in _chunks(stack)]
    return digest([stack.shape, stack.dtype.str, content])
