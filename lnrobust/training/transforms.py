"""Whole-batch changes to (n, channels, height, width) images in [0, 1], on their own device."""

import math

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from lnrobust.study import Augmentation

_IMAGE = (1, 2, 3)


def normalise(images: Tensor, rule: str) -> Tensor:
    """Rescale each image by its own statistics. A blank image becomes zeros.

    `mvsr` is named but not defined by its paper; it is read here as z-score, softmax over pixels, min-max.
    """
    if rule in ("z-score", "mvsr"):
        images = (images - images.mean(_IMAGE, keepdim=True)) / images.std(_IMAGE, keepdim=True).clamp(min=1e-4)
    if rule == "mvsr":
        # The softmax's denominator cancels in the min-max step.
        images = (images - images.amax(_IMAGE, keepdim=True)).exp()
    if rule in ("min-max", "mvsr"):
        images = images - images.amin(_IMAGE, keepdim=True)
        images = images / images.amax(_IMAGE, keepdim=True).clamp(min=1e-6)
    return images


def mirror_axes(how: Augmentation) -> list[list[int]]:
    """List the axes to flip for each mirror image that `how` can make, starting with the image itself."""
    axes = [[], [3]] if how.horizontal_flip else [[]]
    return axes + [[2, *each] for each in axes if how.vertical_flip]


def augment(images: Tensor, how: Augmentation) -> Tensor:
    """Change each image at random. All geometric changes share one resampling."""
    count, _, height, width = images.shape
    mirror_x, mirror_y, angle, zoom, shift_x, shift_y, light = torch.rand(7, count, device=images.device) * 2 - 1
    if how.horizontal_flip:
        images = torch.where(mirror_x[:, None, None, None] > 0, images.flip(3), images)
    if how.vertical_flip:
        images = torch.where(mirror_y[:, None, None, None] > 0, images.flip(2), images)
    if how.rotation or how.shift or how.zoom:
        angle, scale = angle * math.radians(how.rotation), 1 + zoom * how.zoom
        cosine, sine = angle.cos() / scale, angle.sin() / scale
        # Grid coordinates span [-1, 1] on both sides, so a true rotation needs the aspect ratio.
        across = [cosine, -sine * height / width, 2 * how.shift * shift_x]
        down = [sine * width / height, cosine, 2 * how.shift * shift_y]
        grid = affine_grid(torch.stack(across + down, 1).view(count, 2, 3), list(images.shape), align_corners=False)
        images = grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    if how.brightness:
        images = (images * (1 + how.brightness * light[:, None, None, None])).clamp(0, 1)
    return images.contiguous(memory_format=torch.channels_last)
