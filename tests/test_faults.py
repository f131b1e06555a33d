"""Kills, full and read-only disks, damage, and edits between runs. Each must end with an undisturbed run's numbers."""

import json
import os
import random
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

import lnrobust
from tests.support import (
    QUICK,
    TINY_ENCODER,
    cli,
    gone,
    require,
    start,
    stored_predictions,
    study_log,
    toy_arrays,
    wait_until,
    write_study,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("workspace")]

SMALL = {"strategies": ["erm", "mind"], "rates": [0.2], "seeds": [0, 1]}


def assert_as_if_undisturbed(study, workspace, monkeypatch):
    cells = lnrobust.run(study, workers=0, quiet=True)
    runs = study_log().runs()
    assert set(cells["status"]) == {"done"}
    assert sorted(run.id for run in runs) == sorted(cells["run_id"])
    monkeypatch.setenv("LNROBUST_CACHE", str(workspace / "another cache"))
    lnrobust.run(study, workers=0, quiet=True, overrides={"name": "undisturbed"})
    assert stored_predictions("toy") == stored_predictions("undisturbed")
    ours, theirs = (
        lnrobust.report(name).detectors.drop(columns=["study", "variant"]) for name in ("toy", "undisturbed")
    )
    assert ours.equals(theirs)


def started_in(folder):
    """Every other process whose working folder this is, whoever its parent has become."""
    here = [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(folder)]
    return [each for each in here if each.pid != os.getpid() and not gone(each)]


def test_a_grid_killed_at_twenty_random_moments(workspace, monkeypatch):
    shutil.rmtree(workspace / "mlruns")  # making the store is among the moments
    study = write_study(workspace, **SMALL | {"seeds": list(range(150)), "training": QUICK | {"epochs": 4}})
    rng, done, start_up = random.Random(0), [], 5.0
    for kill in range(20):
        began, process = time.monotonic(), start("run", study, "--workers", "2")
        if kill % 4 == 0:
            time.sleep(rng.uniform(0, start_up))
        else:
            next(line for line in process.stderr if line.startswith("[1/"))
            start_up = time.monotonic() - began
            time.sleep(rng.uniform(0, 0.5))
        for each in [process, *(process.children(recursive=True) if rng.random() < 0.5 else [])]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        assert "Traceback" not in process.communicate()[1]
        wait_until(lambda: not started_in(workspace), 30)
        done.append(set(lnrobust.status().query("status == 'done'")["run_id"]))
    assert all(map(set.issubset, done, done[1:]))
    assert 15 <= len(done[-1]) < 300
    assert_as_if_undisturbed(study, workspace, monkeypatch)


@contextmanager
def own_disk(folder):
    """Put a folder on a small disk in memory, and yield a function that changes its mount options."""
    folder.mkdir(exist_ok=True)
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", folder], check=False).returncode == 0
    require(mounted, "the right to mount a tmpfs")
    try:
        yield lambda options: subprocess.run(["mount", "-o", f"remount,{options}", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder, leaving=0):
    (folder / "filling").write_bytes(bytes(shutil.disk_usage(folder).free - leaving))


def assert_refused(result, *words):
    assert result.returncode == 2, result.stderr
    assert "Traceback" not in result.stderr
    assert all(word in result.stderr.partition("error: ")[2] for word in words), result.stderr


@pytest.mark.parametrize("room", [0, 60_000, 130_000])
def test_a_store_whose_disk_fills_up(workspace, monkeypatch, empty_store, room):
    study = write_study(workspace, **SMALL | {"seeds": list(range(6))})
    with own_disk(workspace / "mlruns"):
        shutil.copytree(empty_store, "mlruns", dirs_exist_ok=True)
        fill(workspace / "mlruns", room)
        assert_refused(cli("run", study, "--workers", "0"), "mlruns", "is full")
        (workspace / "mlruns" / "filling").unlink()
        assert_as_if_undisturbed(study, workspace, monkeypatch)


def test_a_read_only_store_still_reports(workspace):
    study = write_study(workspace, **SMALL)
    with own_disk(workspace / "mlruns") as remount:
        assert cli("run", study, "--workers", "0").returncode == 0  # this process would hold the database open
        remount("ro")
        assert len(lnrobust.report("toy").results) == len(lnrobust.status()) == 4
        assert_refused(cli("run", study, "--workers", "0", "--set", "seeds=[2]"), "mlruns")


def test_a_cache_with_no_room_for_the_images_is_refused_and_one_that_fills_later_is_borne(workspace, monkeypatch):
    study = write_study(workspace, **SMALL)
    monkeypatch.setattr("lnrobust.training.monitor.CHECKPOINT_SECONDS", 0)
    with own_disk(workspace / "cache"):
        fill(workspace / "cache")
        assert_refused(cli("run", study), "LNROBUST_CACHE")
        (workspace / "cache" / "filling").unlink()
        lnrobust.run(study, dry_run=True, quiet=True)
        fill(workspace / "cache")
        assert_as_if_undisturbed(study, workspace, monkeypatch)


def test_a_read_only_cache_is_refused_before_any_training(workspace, monkeypatch):
    study = write_study(workspace, **SMALL)
    with own_disk(workspace / "cache") as remount:
        lnrobust.run(study, workers=0, quiet=True, overrides={"seeds": [0]})
        remount("ro")
        assert_refused(cli("run", study), "Read-only", "LNROBUST_CACHE")
        remount("rw")
        assert_as_if_undisturbed(study, workspace, monkeypatch)


DAMAGE = {
    "emptied": lambda content: b"",
    "cut in half": lambda content: content[: len(content) // 2],
    "one byte changed": lambda content: bytes(byte ^ (at == len(content) // 2) for at, byte in enumerate(content)),
    "overwritten": lambda content: random.Random(0).randbytes(len(content)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_changes_no_number(workspace, monkeypatch, weights, damage):
    study = write_study(workspace, **SMALL, detectors=["knn", "aum", "combined"], training=QUICK | TINY_ENCODER)
    lnrobust.run(study, workers=0, quiet=True, overrides={"name": "first"})
    cached = [path for path in (workspace / "cache").rglob("*.*") if path.suffix != ".lock"]
    assert {path.parent.name for path in cached} >= {"images", "warmup", "margins", "covariates"}
    for path in cached:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert_as_if_undisturbed(study, workspace, monkeypatch)


@pytest.mark.parametrize("deleted", ["run", "overview", "experiment"])
def test_deleting_in_the_ui_while_a_grid_runs(workspace, monkeypatch, deleted):
    from lnrobust.tracking import Store

    study, store = write_study(workspace, **SMALL | {"seeds": list(range(12))}), Store()
    client, process = store.client, start("run", study, "--workers", "0")
    next(line for line in process.stderr if line.startswith("[1/"))
    if deleted == "experiment":
        client.delete_experiment(store.index.experiment_id("toy"))
    else:
        client.delete_run(study_log().tagged("lnrobust.kind", deleted.replace("run", "cell"))[0].id)
    said = process.communicate()[1]
    assert "Traceback" not in said
    assert (process.returncode, "was deleted" in said) == ((2, True) if deleted == "experiment" else (0, False)), said
    assert_as_if_undisturbed(study, workspace, monkeypatch)


@pytest.mark.parametrize("name", ["train_labels", "train_images", "test_images"])
def test_changed_data_is_a_new_variant_even_with_the_same_size_and_time(workspace, name):
    study, arrays = write_study(workspace, **SMALL), toy_arrays()
    first, before = lnrobust.run(study, workers=0, quiet=True), (workspace / "toy.npz").stat()
    arrays[name].flat[0] = arrays[name].flat[0] == 0
    np.savez("toy.npz", **arrays)
    os.utime("toy.npz", ns=(before.st_atime_ns, before.st_mtime_ns))
    second = lnrobust.run(study, workers=0, quiet=True)
    assert not set(first["run_id"]) & set(second["run_id"])
    assert list(lnrobust.report("toy").results["variant"].value_counts()) == [4, 4]
    np.savez("toy.npz", **toy_arrays())
    assert list(lnrobust.run(study, workers=0, quiet=True)["run_id"]) == list(first["run_id"])


def test_an_edited_study_trains_only_what_is_new_and_loses_nothing(workspace):
    path, seen = workspace / write_study(workspace, **SMALL), set()
    edits = [
        ({}, 4),
        ({"seeds": [1, 2]}, 2),
        ({"strategies": [{"name": "mind", "label": "renamed"}, "erm"]}, 0),
        ({"strategies": ["erm", {"name": "gce", "q": 0.5}]}, 2),
        ({"training": QUICK | {"epochs": 1}}, 4),
        (SMALL | {"training": QUICK}, 0),
    ]
    for edit, new in edits:
        path.write_text(json.dumps(json.loads(path.read_text()) | edit))
        runs = set(lnrobust.run(path, workers=0, quiet=True)["run_id"])
        assert len(runs - seen) == new
        seen |= runs
        assert set(lnrobust.report("toy").results["run_id"]) == seen


def test_a_workers_memory_is_flat_over_500_cells(workspace):
    strategies = ["erm", "fc", "mind", "co-teaching", "mind-ct"]
    process = start(
        "run", write_study(workspace, **SMALL | {"strategies": strategies, "seeds": list(range(100))}), "--workers", "1"
    )
    workers, sizes = set(), []
    for _ in (line for line in process.stderr if line.startswith("[")):
        if children := process.children():
            worker = max(children, key=lambda each: each.memory_info().rss)
            workers.add(worker.pid), sizes.append(worker.memory_info().rss / 1e6)
        if len(sizes) == 490:
            break
    process.communicate()
    print(f"The worker had {sizes[50]:.0f} MB after 50 cells, and {sizes[-1]:.0f} MB at the end.")
    assert (process.returncode, len(workers), len(sizes)) == (0, 1, 490)
    assert sizes[-1] - sizes[50] < 20
