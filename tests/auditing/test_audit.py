"""Audits, on embeddings and images whose wrong labels are known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import lnrobust
from lnrobust import InputError, metrics
from lnrobust.auditing import duplicates
from lnrobust.tracking import Store
from tests.support import TINY_OVERRIDES, cli, toy_arrays, toy_people

pytestmark = pytest.mark.usefixtures("workspace")

NAMES = np.array(["benign", "malignant", "other"])


def population(rows=2400, apart=3.5, seed=0):
    """Men are ill twice as often as women, and that is no mislabelling."""
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.5
    true = rng.multinomial(1, np.where(male[:, None], [0.4, 0.4, 0.2], [0.7, 0.2, 0.1])).argmax(1)
    return apart * np.eye(3, 12)[true] + rng.normal(size=(rows, 12)), true, male, rng


def audit(labels, table=None, **arguments):
    data = {"labels": NAMES[labels]} | ({"metadata": pd.DataFrame(table)} if table else {})
    return lnrobust.audit(data, by=["sex"] if table else [], quiet=True, **arguments)


def in_order(done):
    return done.issues.sort_values("id", key=lambda ids: ids.astype(int))


def sexes(male):
    return {"sex": np.where(male, "male", "female")}


@pytest.mark.parametrize("evidence", ["embeddings", "probabilities"])
def test_planted_errors_are_flagged_with_their_true_class(evidence):
    values, true, _, rng = population()
    given = np.where((true == 1) & (rng.random(len(true)) < 0.3), 0, true)
    if evidence == "probabilities":
        values = cross_val_predict(LogisticRegression(), values, given, method="predict_proba")
    done, flipped = audit(given, **{evidence: values}), given != true
    issues = in_order(done)
    assert 2 * (issues["flagged"] & flipped).sum() / (issues["flagged"].sum() + flipped.sum()) > 0.88
    assert (issues["suggested_label"] == NAMES[true])[flipped].mean() > 0.9
    assert metrics.calibration_error(metrics.reliability(flipped, issues["error_probability"].to_numpy())) < 0.02
    assert done.summary["estimated_noise_rate"] == pytest.approx(flipped.mean(), abs=0.02)
    assert tuple(done.confusions.iloc[0, :2]) == ("malignant", "benign")
    assert done.confusions["share_of_class"][0] == pytest.approx(0.3, abs=0.05)


def test_the_files_are_the_frames_and_only_aggregates_reach_the_store():
    values, true, male, _ = population(400)
    done = audit(true, sexes(male) | {"patient": [f"secret-{row // 2}" for row in range(400)]}, embeddings=values)
    written = pd.read_csv(done.page.with_name("issues.csv"), dtype=str)
    assert list(written) == ["id", "label", "suggested_label", "error_probability", "flagged"]
    assert list(written["id"]) == list(done.issues["id"])
    assert done.issues["error_probability"].is_monotonic_decreasing
    assert set(written["flagged"]) <= {"true", "false"}
    assert json.loads(done.page.with_name("summary.json").read_text()) == done.summary

    client = Store().client
    (run,) = client.search_runs([client.get_experiment_by_name("audits").experiment_id])
    assert run.data.metrics["estimated_noise_rate"] == done.summary["estimated_noise_rate"]
    stored = [path for path in Path("mlruns").rglob("*") if path.is_file()]
    assert {path.name for path in stored if path.suffix == ".csv"} == {"confusions.csv", "subgroups.csv"}
    assert not any(b"secret-" in path.read_bytes() for path in stored)
    assert lnrobust.status().empty


@pytest.mark.parametrize("apart", [0, 0.5])
def test_images_that_say_little_get_no_flags_and_no_rate(apart):
    values, true, male, _ = population(800, apart)
    done = audit(true, sexes(male), embeddings=values)
    assert "too poorly" in done.findings[0]
    assert not done.issues["flagged"].any()
    assert (done.summary["estimated_noise_rate"], done.summary["subgroup_alerts"]) == (None, [])


def test_heavy_noise_on_clear_images_is_still_judged():
    values, true, _, rng = population()
    given = (true + (rng.random(len(true)) < 0.45) * rng.integers(1, 3, len(true))) % 3
    assert audit(given, embeddings=values).summary["estimated_noise_rate"] == pytest.approx(0.45, abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_the_group_that_was_hit_is_named_with_its_rate(seed):
    values, true, male, rng = population(seed=seed)
    given = np.where(~male & (rng.random(len(true)) < 0.25), 0, true)
    (alert,) = audit(given, sexes(male), embeddings=values).summary["subgroup_alerts"]
    assert (alert["attribute"], alert["group"], alert["label"]) == ("sex", "female", "benign")
    assert alert["low"] < 0.25 < alert["high"] < 0.4


@pytest.mark.parametrize("flips", ["none", "both sexes", "one class"])
def test_a_difference_in_prevalence_is_no_alert(flips):
    """Where one class is flipped, the sex with more of it gets more wrong labels, and is still treated alike."""
    values, true, male, rng = population(6000)
    among = {"none": False, "both sexes": True, "one class": true == 0}[flips]
    done = audit(np.where(among & (rng.random(len(true)) < 0.35), 2, true), sexes(male), embeddings=values)
    assert len(done.subgroups) == 6
    assert done.subgroups["p_value"].min() > 0.01


def test_a_patient_counts_once():
    values, true, male, rng = population(300)
    given = np.where(male & (rng.random(300) < 0.12), 0, true)
    rows = np.repeat(np.arange(300), 10)
    tests = {
        name: audit(given[rows], sexes(male[rows]) | {name: rows}, embeddings=values[rows]).subgroups
        for name in ("patient", "note")
    }
    counted_once, counted_often = (tests[name].query("group == 'male' and label == 'benign'").iloc[0] for name in tests)
    assert counted_often["p_value"] < 1e-6 < 1e-3 < counted_once["p_value"]
    assert counted_once["high"] - counted_once["low"] > 2 * (counted_often["high"] - counted_often["low"])


def test_a_small_group_gets_a_wide_interval_even_with_no_errors():
    values, true, _, _ = population(1000, apart=6)
    tests = audit(true, sexes(np.arange(1000) < 60), embeddings=values).subgroups
    assert tests.query("group == 'male'")["high"].min() > 0.1


def pictures(count, side=48):
    smooth = gaussian_filter(np.random.default_rng(0).normal(size=(count, side, side)), (0, 2, 2))
    return (110 + 35 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


def test_copies_with_other_labels_and_leaks_are_found(workspace):
    images, patients = pictures(60), {}

    def save(name, image, patient, **options):
        path = workspace / "scans" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path, **options)
        patients[name] = patient

    for row, pixels in enumerate(images):
        save(f"{'train' if row < 50 else 'test'}/{'ab'[row % 2]}/{row}.png", Image.fromarray(pixels), row)
    save("train/b/same.png", Image.fromarray(images[0]), 100)
    save("train/a/agrees.png", Image.fromarray(images[4]), 101)
    save("train/b/brighter.jpg", Image.fromarray(images[2] // 5 * 6).resize((36, 36)), 102, quality=70)
    save("test/b/leaked.png", Image.fromarray(images[7]), 103)
    patients["test/b/59.png"] = 9
    pd.Series(patients, name="patient").to_csv("people.csv", index_label="image")
    before = {path: path.read_bytes() for path in (workspace / "scans").rglob("*.*")}

    own = np.random.default_rng(0).normal(size=(64, 4))
    done = lnrobust.audit("scans", metadata="people.csv", embeddings=own, quiet=True)

    def sets(frame):
        return {(rows["kind"].iloc[0], *sorted(rows["id"])) for _, rows in frame.groupby("set")}

    assert sets(done.duplicates) == {
        ("identical", "train/a/0.png", "train/b/same.png"),
        ("similar", "train/a/2.png", "train/b/brighter.jpg"),
    }
    assert sets(done.leaks) == {
        ("identical", "test/b/leaked.png", "train/b/7.png"),
        ("unit", "test/b/59.png", "train/b/9.png"),
    }
    assert done.summary["across_splits"] == {"identical": 1, "similar": 0, "unit": 1}
    assert len(done.issues) == 53
    assert {path: path.read_bytes() for path in (workspace / "scans").rglob("*.*")} == before


def test_blank_images_of_different_shades_are_no_copies():
    images = np.arange(40, dtype=np.uint8)[:, None, None] * np.ones((8, 8), np.uint8)
    done = lnrobust.audit({"images": images, "labels": np.arange(40) % 2}, embeddings=np.eye(40), quiet=True)
    assert done.duplicates.empty


@pytest.mark.usefixtures("weights")
@pytest.mark.parametrize(("split", "rows"), [(None, 120), ("test", 60), ("all", 210)])
def test_it_audits_the_training_split_unless_told_otherwise(split, rows):
    done = lnrobust.audit(toy_arrays(), split=split, overrides=TINY_OVERRIDES, quiet=True)
    assert len(done.issues) == rows
    assert ("split" in done.issues) == (split == "all")


@pytest.mark.usefixtures("weights")
def test_the_command_reads_a_study_file(workspace):
    people = toy_people(200)
    np.savez("toy.npz", images=people["images"], labels=people["labels"])
    people["metadata"].to_csv("people.csv", index=False)
    Path("toy.yaml").write_text("{name: toy, data: {source: toy.npz, metadata: people.csv}}")
    settings = [f"--set={key}={value}" for key, value in TINY_OVERRIDES.items()]
    result = cli("audit", "toy.yaml", "--label", "reader", "--by", "sex", "--out", "out", *settings)
    assert result.returncode == 0, result.stderr
    assert str(workspace / "out" / "report.html") in result.stdout
    issues = pd.read_csv("out/issues.csv")
    assert set(issues["id"][issues["flagged"]]) == set(np.flatnonzero(people["metadata"]["reader"] != people["labels"]))


def test_a_file_of_the_users_is_never_replaced():
    Path("mine").mkdir()
    Path("mine/issues.csv").write_text("my notes")
    with pytest.raises(InputError, match=r"issues\.csv would be replaced"):
        audit(np.arange(30) % 2, embeddings=np.eye(30), out="mine")
    assert [path.read_text() for path in Path("mine").iterdir()] == ["my notes"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"embeddings": np.eye(29)}, "Give 30 rows"),
        ({"embeddings": np.full((30, 2), np.nan)}, "NaN"),
        ({"embeddings": "features.npy"}, "array of numbers"),
        ({"probabilities": np.ones((30, 2))}, "sum to 1"),
        ({"probabilities": np.eye(30), "embeddings": np.eye(30)}, "not both"),
        ({"embeddings": np.eye(30), "split": "tset"}, "Did you mean 'test'"),
        ({"embeddings": np.eye(30), "split": "val"}, "needs 10 images"),
        ({"embeddings": np.eye(30), "overrides": {"training.epochs": 2}}, "cannot set training.epochs"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        audit(np.arange(30) % 2, **arguments)


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_search_for_copies_misses_no_pair(monkeypatch, seed):
    monkeypatch.setattr(duplicates, "_TILE", 70)
    rng = np.random.default_rng(seed)
    signatures = rng.normal(size=(300, 256)).astype(np.float32)
    signatures[:40] = signatures[40:80] + rng.normal(size=(40, 256)) * rng.uniform(0, 0.5, (40, 1))
    signatures = rng.permutation(signatures / np.linalg.norm(signatures, axis=1, keepdims=True))
    expected = np.nonzero(signatures @ signatures.T - np.eye(300) > 0.93)
    assert 40 < len(expected[0]) <= len(duplicates._may_have_a_copy(signatures)) < 150
    assert np.array_equal(duplicates._similar_pairs(signatures), expected)
