import tarfile

import numpy as np
import pytest

from tests.data.samples import notes, read, splits


@pytest.fixture
def unpack(shared, tmp_path):
    def unpacked(name):
        with tarfile.open(shared / f"data/{name}.tar.gz") as archive:
            archive.extractall(tmp_path, filter="data")
        return tmp_path / name

    return unpacked


def test_dermamnist_keeps_its_digest_and_shows_its_leak(shared):
    npz = shared / "data/dermamnist-rebuilt.npz"
    assert read(npz).digest == "a2c488d6c761fe3906e97092"
    data = read(npz, metadata=str(shared / "data/dermamnist-metadata.csv"))
    assert np.bincount(data.train.labels).tolist() == [228, 359, 769, 80, 779, 4693, 99]
    assert np.array_equal(data.test.labels_from("dx"), data.test.labels)
    assert np.isin(data.test.units, data.train.units).sum() == 693


def test_nih_as_folders_and_as_a_table(unpack):
    folder = unpack("nih-chest")
    table = folder / "Data_Entry_2017.csv"
    data = read(folder, metadata=str(table))
    assert ([len(split) for split in splits(data)], data.train.images.shape) == ([600, 200, 200], (64, 64, 1))
    assert "on more than one side" in notes(data)
    assert read(table, multi_label="abnormal").unit_disjoint_test.all()


@pytest.mark.slow
def test_ham10000_as_it_comes(unpack):
    data = read(unpack("ham10000") / "HAM10000_metadata.csv", size=32)
    assert sum(map(len, splits(data))) == 10_015
    assert sum(split.select({"sex": "unknown"}).sum() for split in splits(data)) == 57
    assert data.unit_disjoint_test.all()


@pytest.mark.slow
def test_cifar10n_has_its_real_noise(unpack):
    folder = unpack("cifar10n")
    data = read(folder / "labels.csv", metadata=str(folder / "answers.csv"), label="clean")
    wrong = np.concatenate([split.labels_from("random1") != split.labels for split in splits(data)])
    assert wrong.mean() == pytest.approx(0.178, abs=0.001)
