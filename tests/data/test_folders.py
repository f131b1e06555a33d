import subprocess
import sys

import numpy as np
import pytest

from tests.data.samples import (
    by_id,
    class_folders,
    labels_by_id,
    notes,
    picture,
    pixels_by_id,
    read,
    refusal,
    save,
    splits,
    write_csv,
)


@pytest.fixture
def folder(tmp_path):
    return class_folders(tmp_path / "set")


def test_classes_ids_and_pixels_come_from_the_folders(folder):
    data = read(folder)
    assert (data.name, data.classes) == ("set", ("a", "b"))
    assert labels_by_id(data) == {f"{name}/{number}.png": name for name in "ab" for number in range(10)}
    assert np.array_equal(pixels_by_id(data)["b/3.png"][..., 0], picture(13))
    assert [len(split) for split in splits(data)] == [14, 2, 4]


@pytest.mark.parametrize(
    "names", [("train", "val", "test"), ("Training", "VALID", "Testing"), ("TRAIN", "validation", "Test")]
)
def test_splits_come_from_the_folders(tmp_path, names):
    for size, name in enumerate(names, start=1):
        class_folders(tmp_path / "set" / name, a=size, b=size)
    data = read(tmp_path / "set")
    assert [{path.split("/")[0] for path in split.ids} for split in splits(data)] == [{name} for name in names]


def test_a_missing_side_is_drawn_from_train(tmp_path):
    class_folders(tmp_path / "set/train", a=8, b=8)
    class_folders(tmp_path / "set/test", a=2, b=2)
    data = read(tmp_path / "set")
    assert [len(split) for split in splits(data)] == [14, 2, 4]
    assert all(path.startswith("train/") for path in data.val.ids)


def test_system_files_and_notes_are_not_images(folder):
    clean = read(folder).digest
    for name in (".DS_Store", "a/Thumbs.db", "a/._0.png", "a/notes.txt", "README", "__MACOSX/a/0.png", ".git/x.png"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("not an image")
    (folder / "b/loop").symlink_to(folder)
    data = read(folder)
    assert data.digest == clean
    assert "Passed over 1 file" in notes(data)


def test_spellings_of_a_class_folder_are_merged(tmp_path):
    class_folders(tmp_path / "set/train", Mel=8, nv=8)
    class_folders(tmp_path / "set/test", MEL=2, nv=2)
    assert read(tmp_path / "set").classes == ("Mel", "nv")


def test_a_class_of_one_image_is_named_once(tmp_path):
    data = read(class_folders(tmp_path / "set", a=50, b=50, rare=1))
    assert [note for note in data.notes if "rare" in note] == ["Classes that cannot be judged: rare (no test images)."]


def test_an_empty_class_folder_is_named(folder):
    (folder / "empty").mkdir()
    data = read(folder)
    assert data.classes == ("a", "b")
    assert "cannot be judged, as their folders hold no images: empty" in notes(data)


def test_an_image_outside_the_class_folders_has_no_label(folder):
    save(folder / "stray.png", picture(99))
    assert "1 row with no label: stray.png" in refusal(folder)
    assert "Left out 1 row with no label" in notes(read(folder, skip_bad_rows=True))


def test_a_broken_link_is_a_missing_image(folder):
    (folder / "a/link.png").symlink_to(folder / "nowhere.png")
    assert "whose image is missing: a/link.png" in refusal(folder)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_in_another_encoding_is_refused(folder):
    save(folder / "a/n\udce6vus.png", picture(99))
    assert "not UTF-8" in refusal(folder)


def test_one_class_or_none_is_refused(tmp_path):
    class_folders(tmp_path / "set", only=10)
    (tmp_path / "empty").mkdir()
    assert "only the class 'only'" in refusal(tmp_path / "set")
    assert "no labels" in refusal(tmp_path / "set/only")
    assert "holds no PNG" in refusal(tmp_path / "empty")
    assert "no file or folder at" in refusal(tmp_path / "absent")


def test_metadata_is_joined_on_the_image_column(folder, tmp_path):
    metadata = write_csv(tmp_path / "meta.csv", file=["b/1.png", "a\\1", "c/1.png"], sex=["F", "M", "F"])
    data = read(folder, metadata=str(metadata), attributes=["sex"])
    sexes = by_id(data, lambda split: split.attributes["sex"])
    assert {name: sex for name, sex in sexes.items() if sex != "unknown"} == {"b/1.png": "F", "a/1.png": "M"}
    assert "no row for 18 images" in notes(data)
    assert "unknown column 'fil'" in refusal(folder, metadata=str(metadata), image="fil")


def test_a_flat_folder_takes_labels_from_the_metadata(tmp_path):
    class_folders(tmp_path, flat=20)
    metadata = write_csv(tmp_path / "meta.csv", id=range(20), dx=["mel", "nv"] * 10)
    assert labels_by_id(read(tmp_path / "flat", metadata=str(metadata)))["3.png"] == "nv"


@pytest.mark.parametrize(("files", "cause"), [(["x", "y"], "no row of the metadata"), (["a/1", "a/1.png"], "disagree")])
def test_metadata_that_does_not_fit_is_refused(folder, tmp_path, files, cause):
    assert cause in refusal(folder, metadata=str(write_csv(tmp_path / "meta.csv", file=files, sex="FM")))


def test_the_users_files_are_left_alone(folder):
    def state():
        return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}

    before = state()
    read(folder, size=4)
    assert state() == before


def test_a_script_with_no_main_guard_runs_once_and_loads_no_torch(folder, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\nfrom lnrobust.data import load\nfrom lnrobust.study import DataOptions\n"
        "data = load(DataOptions(source=sys.argv[1]))\nprint(len(data.train), {'torch', 'mlflow'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, script, folder], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("14 set()\n", "")
