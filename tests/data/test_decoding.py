import numpy as np
import pytest
from PIL import ExifTags, Image

from lnrobust.data import decoding
from tests.data.samples import class_folders, notes, picture, pixels_by_id, read, refusal, save, save_dicom

GREY = picture(100) // 2 + 20  # neither black nor white occurs, so any stretching shows
COLOUR = picture(101, (8, 8, 3))


def deep(bits):
    return np.rint(GREY * ((2**bits - 1) / 255)).astype(np.uint16)


def rotated(path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save(path, np.rot90(GREY), exif=exif)


@pytest.fixture
def folder(tmp_path):
    return class_folders(tmp_path / "set")


GREY_FORMS = {
    "rgb.png": lambda path: Image.fromarray(GREY).convert("RGB").save(path),
    "rgba.PNG": lambda path: Image.fromarray(GREY).convert("RGBA").save(path),
    "palette.png": lambda path: Image.fromarray(GREY).convert("P").save(path),
    "cmyk.tif": lambda path: Image.fromarray(GREY).convert("CMYK").save(path),
    "plain.bmp": lambda path: save(path, GREY),
    "rotated.png": rotated,
    "12-bit.png": lambda path: save(path, deep(12)),
    "16-bit.png": lambda path: save(path, deep(16)),
    "12-bit.tiff": lambda path: save(path, deep(12)),
    "white-is-zero.tif": lambda path: save(path, 4095 - deep(12), tiffinfo={262: 0}),
    "float.tif": lambda path: save(path, (GREY / 255).astype(np.float32)),
    "preview.tif": lambda path: save(path, GREY, save_all=True, append_images=[Image.new("L", (2, 2))]),
    "plain.dcm": lambda path: save_dicom(path, deep(12)),
    "IM0001": lambda path: save_dicom(path, deep(10), bits=10),
    "monochrome1.DCM": lambda path: save_dicom(path, 4095 - deep(12), "MONOCHROME1"),
    "windowed.dcm": lambda path: save_dicom(
        path,
        GREY.astype(np.int16) + 1000,
        bits=16,
        RescaleSlope=1,
        RescaleIntercept=-1100,
        WindowCenter=[28, 500],
        WindowWidth=[256, 2000],
    ),
}


@pytest.mark.parametrize("name", GREY_FORMS)
def test_every_form_of_an_image_gives_the_same_pixels(folder, name):
    GREY_FORMS[name](folder / "a" / name)
    assert np.array_equal(pixels_by_id(read(folder))[f"a/{name}"], GREY[..., None])


def test_colour_is_kept_unless_grey_is_asked_for(folder):
    save(folder / "a/colour.png", COLOUR)
    save_dicom(folder / "a/colour.dcm", COLOUR, "RGB", bits=8)
    pixels = pixels_by_id(read(folder))
    assert np.array_equal(pixels["a/colour.png"], COLOUR)
    assert np.array_equal(pixels["a/colour.dcm"], COLOUR)
    assert np.array_equal(pixels["a/0.png"], np.dstack([picture(0)] * 3))
    grey = pixels_by_id(read(folder, colour="grey"))["a/colour.png"][..., 0]
    assert np.abs(grey - COLOUR @ [0.299, 0.587, 0.114]).max() < 1


def test_a_large_cmyk_jpeg_is_shrunk_with_its_colours(folder):
    Image.new("RGB", (300, 200), (200, 90, 30)).convert("CMYK").save(folder / "a/photo.JPG")
    assert np.abs(pixels_by_id(read(folder, size=8))["a/photo.JPG"] - np.array([200, 90, 30])).max() <= 2


def test_a_window_sets_black_and_white(folder):
    save(folder / "a/ct.png", GREY.astype(np.uint16) + 1000)
    assert np.array_equal(pixels_by_id(read(folder, window=[1000, 1255]))["a/ct.png"][..., 0], GREY)


@pytest.mark.parametrize("resampling", ["bilinear", "lanczos", "bicubic"])
def test_resizing_is_pillows(folder, resampling):
    expected = Image.fromarray(picture(0)).resize((3, 5), Image.Resampling[resampling.upper()])
    assert np.array_equal(pixels_by_id(read(folder, size=[5, 3], resampling=resampling))["a/0.png"][..., 0], expected)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([(150, 200)], (150, 200)), ([(450, 600)], (168, 224)), ([(70, 90), (100, 60)], (64, 64))],
)
def test_the_default_size_follows_the_images(tmp_path, sizes, expected):
    for row in range(20):
        save(tmp_path / "set" / "ab"[row // 10] / f"{row}.png", np.zeros(sizes[row % len(sizes)], np.uint8))
    assert read(tmp_path / "set").train.images.shape == (*expected, 1)


def test_undecodable_images_are_listed_or_counted(folder):
    (folder / "a/0.png").write_bytes((folder / "a/0.png").read_bytes()[:70])
    (folder / "a/1.png").write_text("<html>")
    (folder / "b/empty.dcm").touch()
    message = refusal(folder)
    assert all(
        part in message for part in ("3 rows", "a/0.png", "a/1.png (not an image)", "empty.dcm", "skip_bad_rows")
    )
    data = read(folder, skip_bad_rows=True)
    assert np.array_equal(pixels_by_id(data)["a/2.png"][..., 0], picture(2))
    assert "Left out 3 rows whose image cannot be decoded" in notes(data)


def test_volumes_are_refused(folder):
    save_dicom(folder / "a/volume.dcm", np.zeros((3, 8, 8), np.uint16))
    save(folder / "a/stack.tif", GREY, save_all=True, append_images=[Image.fromarray(GREY)])
    message = refusal(folder)
    assert "volume.dcm (it has 3 frames" in message
    assert "stack.tif (it has 2 frames" in message


def test_an_image_past_the_limit_is_refused(folder, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 100)
    save(folder / "a/large.png", picture(0, (10, 11)))
    assert "11×10 pixels, and the limit is 100" in refusal(folder)
