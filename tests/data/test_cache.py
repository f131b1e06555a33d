import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from lnrobust.data import Images, image_files
from lnrobust.data.store import Store
from tests.data.samples import picture, pixels_by_id, read, refusal, save, table_with_images


@pytest.fixture
def table(tmp_path):
    return table_with_images(tmp_path / "set", label=["a", "b"] * 10 + ["c"] * 4)


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that get decoded."""
    names, open_image = [], image_files.open_image

    def spy(path, *arguments):
        names.append(path.name)
        return open_image(path, *arguments)

    monkeypatch.setattr(image_files, "open_image", spy)
    return names


def has_the_right_pixels(data):
    return all(np.array_equal(pixels[..., 0], picture(int(name[:-4]))) for name, pixels in pixels_by_id(data).items())


def test_only_the_images_in_use_are_decoded_and_only_once(table, decoded):
    read(table, classes=["a", "b"])
    assert len(decoded) == 20
    table.write_text(table.read_text().replace(",a", ",z"))
    assert has_the_right_pixels(read(table))
    assert len(decoded) == 24


def test_a_changed_file_is_noticed_even_with_its_old_size_and_time(table, decoded):
    before, path = read(table), table.parent / "images/3.png"
    status = path.stat()
    save(path, picture(99))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    decoded.clear()
    assert np.array_equal(pixels_by_id(read(table))["3.png"][..., 0], picture(99))
    assert decoded == ["3.png"]
    assert has_the_right_pixels(before)


DAMAGES = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-5]),
    "overwritten": lambda path: path.write_bytes(path.read_bytes()[::-1]),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("pattern", ["*.pixels", "*.npz", "*.json"])
def test_damage_to_the_cache_is_repaired(table, tmp_path, pattern, damage):
    before = read(table)
    (path,) = (tmp_path / "cache").rglob(pattern)
    DAMAGES[damage](path)
    after = read(table)
    assert after.digest == before.digest
    assert has_the_right_pixels(after)


def test_interrupted_decoding_keeps_its_work():
    asked = []

    def decode(positions):
        asked.append(positions)
        yield positions[0], picture(positions[0])
        if len(positions) > 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Store("name", (8, 8, 1)).fetch([10, 11], decode)
    rows, _ = Store("name", (8, 8, 1)).fetch([10, 11], decode)
    assert (asked, rows.tolist()) == ([[0, 1], [1]], [0, 1])


def test_readers_that_start_together_share_the_work(table, decoded):
    with ThreadPoolExecutor(3) as pool:
        assert all(map(has_the_right_pixels, pool.map(read, [table] * 3)))
    assert len(decoded) == 24


def test_a_cache_refilled_in_another_order_is_never_misread(table):
    old = read(table)
    old.train.images.path.unlink()
    read(table, classes=["b", "c"])
    read(table)
    with pytest.raises(OSError, match="changed while it was in use"):
        pixels_by_id(old)


def test_images_that_would_fill_the_disk_are_refused(table, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e9))
    assert "need 1.5 GB" in refusal(table, size=8000)


def test_images_carry_no_pixels_and_read_back_in_chunks():
    pixels = picture(0, (30, 256, 256, 3))
    images = Images.from_array(pixels).take(np.arange(30)[::-1])
    chunks = [chunk for _, chunk in images.chunks()]
    assert len(pickle.dumps(images)) < 2_000
    assert len(chunks) == 2
    assert np.array_equal(np.concatenate(chunks), pixels[::-1])
