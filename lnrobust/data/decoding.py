"""Opening one image file as an upright image of eight bits."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from lnrobust.data.pixels import MAX_PIXELS, Window, to_bytes, usual_window

PILLOW_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".pgm", ".ppm"}
DICOM_SUFFIXES = {".dcm", ".dicom", ".ima"}


def open_image(path: Path, window: Window | None, size: tuple[int, int] | None = None) -> Image.Image:
    """Decode a file. If it is to be shrunk to `size`, a JPEG may come out smaller than it is, which is far quicker."""
    if path.suffix.lower() not in PILLOW_SUFFIXES:
        return _open_dicom(path, window)
    with Image.open(path) as image:
        _check_extent(*image.size, _frame_count(image))
        # Pillow inverts such TIFFs only up to eight bits.
        white_is_zero = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
        if size:
            # As in Pillow's own thumbnails, twice the size is left to the chosen filter. EXIF may yet swap the sides.
            image.draft(None, (2 * max(size),) * 2)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):  # Pillow's `convert` would clip these at 255
            values = np.asarray(image)
            grey = to_bytes(values, window or usual_window(values))
            return Image.fromarray(255 - grey if white_is_zero else grey)
        return image


def _frame_count(image: Image.Image) -> int:
    """Count the slices. Frames of another size, and those in a phone's JPEG, are only previews and depth maps."""
    if image.format == "MPO" or getattr(image, "n_frames", 1) == 1:
        return 1
    sizes = [frame.size for frame in ImageSequence.Iterator(image)]
    image.seek(0)
    return sizes.count(sizes[0])


def _open_dicom(path: Path, window: Window | None) -> Image.Image:
    import pydicom
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    try:
        dicom = pydicom.dcmread(path)
    except pydicom.errors.InvalidDicomError as error:
        raise UnidentifiedImageError from error
    _check_extent(dicom.Columns, dicom.Rows, frames=int(dicom.get("NumberOfFrames") or 1))
    values = dicom.pixel_array
    if dicom.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, dicom)
    if values.ndim == 3:
        return Image.fromarray(to_bytes(values, usual_window(values)))
    values = apply_modality_lut(values, dicom)
    grey = to_bytes(values, window or _stated_window(dicom, values) or usual_window(values))
    return Image.fromarray(255 - grey if dicom.PhotometricInterpretation == "MONOCHROME1" else grey)


def _stated_window(dicom: Any, values: np.ndarray) -> Window | None:
    """Return the file's first display window, or else the range of its stored bits where that says anything."""
    centre, width = (np.array(dicom.get(name), dtype=float).flat[0] for name in ("WindowCenter", "WindowWidth"))
    if width > 1 and np.isfinite(centre):
        return centre - width / 2, centre + width / 2 - 1
    if dicom.BitsStored < 16 and not dicom.PixelRepresentation and np.array_equal(values, dicom.pixel_array):
        return 0, 2**dicom.BitsStored - 1
    return None


def _check_extent(width: int, height: int, frames: int) -> None:
    if frames > 1:
        raise ValueError(f"it has {frames} frames, and only 2D images can be read")
    if width * height > MAX_PIXELS:
        raise ValueError(f"it has {width:,}×{height:,} pixels, and the limit is {MAX_PIXELS:,}")
