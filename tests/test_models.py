"""`train`, saved models and `predict`."""

import pickle
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score

import lnrobust
from lnrobust import InputError
from lnrobust.analysis.statistics import proportion
from lnrobust.tracking import Store, artifacts
from tests.support import QUICK, SHORT_ROBUST, TINY_ENCODER, cli, run, stored_file, toy_arrays, toy_people

pytestmark = pytest.mark.usefixtures("workspace", "weights")

SHORT = {f"training.{key}": value for key, value in (QUICK | TINY_ENCODER).items()}


def train(data, overrides=None, **options):
    return lnrobust.train(data, overrides=SHORT | (overrides or {}), device="cpu", quiet=True, **options)


def predict(run_id, data, **options):
    return lnrobust.predict(run_id, data, device="cpu", quiet=True, **options)


def write_table(folder, classes=("=well", "ill, é"), side=40):
    """A folder of PNGs, and a table of their labels and patients."""
    people = toy_people(120, classes, side)
    (folder / "images").mkdir()
    for row, image in enumerate(people["images"]):
        Image.fromarray(image).save(folder / "images" / f"scan{row}.png")
    table = people["metadata"].assign(image=[f"scan{row}" for row in range(120)], finding=people["labels"])
    table.to_csv(folder / "table.csv", index=False)
    return people


@pytest.mark.parametrize(
    "entry",
    [
        {"strategies": [SHORT_ROBUST]},
        {"strategies": [{"name": "jocor", "select": "mean", "decision": "balanced"}]},
        {"networks": [{"name": "frozen", "model": TINY_ENCODER["encoder"], "size": 32}]},
        {"networks": [{"name": TINY_ENCODER["encoder"], "pretrained": True}]},
    ],
    ids=["robust", "pair", "frozen", "pretrained"],
)
def test_a_saved_model_gives_the_logged_predictions_exactly(workspace, monkeypatch, entry):
    arrays, recipe = toy_arrays(side=16), TINY_ENCODER | QUICK | {"precision": "auto", "normalise": "z-score"}
    cell = run(arrays, rates=[0.2], save_models=True, training=recipe, **entry).iloc[0]
    logged = artifacts.Predictions.from_csv(stored_file(cell["run_id"], artifacts.PREDICTIONS))
    shutil.rmtree(workspace / "cache")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, None)
    test = predict(cell["run_id"], arrays).query("split == 'test'")
    assert (test[["p(0)", "p(1)", "p(2)"]].to_numpy() == logged.probabilities).all()
    assert balanced_accuracy_score(test["given_label"], test["label"]) == pytest.approx(cell["balanced_accuracy"])
    alone = predict(cell["run_id"], {"images": arrays["test_images"][7:8]})
    assert (alone.iloc[0, 2:].to_numpy() == logged.probabilities[7]).all()


def test_asking_for_models_later_trains_only_the_cells_that_lack_one():
    first = run()["run_id"][0]
    with pytest.raises(InputError, match="has no model"):
        predict(first, toy_arrays())
    with pytest.raises(InputError, match="has no run 'nonesuch'"):
        predict("nonesuch", toy_arrays())
    saved = run(save_models=True)["run_id"][0]
    assert first != saved == run(save_models=True)["run_id"][0] == run()["run_id"][0]


def test_a_model_never_answers_with_names_that_were_corrected_since():
    for names in (["a", "b", "c"], ["c", "b", "a"]):
        scores = train(toy_arrays(), {"data.classes": names}, strategy="erm")
        assert list(scores["class"]) == names
        assert list(predict(scores["run_id"][0], toy_arrays()))[2:5] == [f"p({name})" for name in names]


def test_train_then_predict_from_the_command_line(workspace):
    write_table(workspace)
    settings = [f"--set={key}={value}" for key, value in SHORT.items()]
    trained = cli("train", "table.csv", "--label", "finding", "--by", "sex", *settings)
    assert trained.returncode == 0, trained.stderr
    assert "unverified labels" in trained.stdout
    assert re.search(r"ill, é +\d+ +[\d.]+ \([\d.]+ to [\d.]+\) +[\d.]+ \(", trained.stdout)
    run_id = re.search(r"lnrobust predict (\w+)", trained.stdout)[1]
    logged = Store().client.get_run(run_id).data.metrics["balanced_accuracy"]
    assert f"balanced accuracy is {logged:.3f}" in cli("predict", run_id, "table.csv").stdout
    written = pd.read_csv("predictions.csv")
    assert list(written) == ["id", "label", "p(=well)", "p(ill, é)", "split", "given_label"]
    assert set(written["given_label"]) == {"'=well", "ill, é"}
    stored = b"".join(path.read_bytes() for path in (workspace / "mlruns").rglob("model/**/*") if path.is_file())
    assert b"ill, " in stored
    assert not re.search(rb"secret-|scan1|" + re.escape(bytes(workspace)), stored)


def test_a_model_reads_new_unlabelled_images_as_it_read_its_own(workspace):
    people = write_table(workspace)
    run_id = train("table.csv", {"data.size": 16, "data.colour": "grey"}, label="finding")["run_id"][0]
    own, new = predict(run_id, "table.csv"), predict(run_id, "images").set_index("id")
    assert (new.loc[own["id"] + ".png"].to_numpy() == own.iloc[:, 1:4].to_numpy()).all()

    import mlflow

    mlflow.set_tracking_uri(Store().uri)
    shutil.rmtree(workspace / "cache")
    served = mlflow.pyfunc.load_model(f"runs:/{run_id}/model")
    mlflow.set_tracking_uri(None)
    for given in (people["images"][:2], ["images/scan0.png", "images/scan1.png"]):
        pd.testing.assert_frame_equal(served.predict(given), own.iloc[:2, 1:4])
    assert not (workspace / "cache").exists()


def test_predictions_never_replace_another_file(workspace):
    write_table(workspace, side=8)
    run_id, before = (
        train("table.csv", label="finding", strategy="erm")["run_id"][0],
        (workspace / "table.csv").read_bytes(),
    )
    for _ in range(2):
        predict(run_id, "images", out="new/out.csv")
    with pytest.raises(InputError, match="Choose another --out"):
        predict(run_id, "images", out="table.csv")
    assert (workspace / "table.csv").read_bytes() == before


def test_a_model_refuses_other_weights_for_its_encoder(workspace, weights, monkeypatch):
    run_id = train(toy_arrays())["run_id"][0]
    monkeypatch.setenv("LNROBUST_WEIGHTS", str(shutil.copytree(weights, workspace / "other")))
    path = next((workspace / "other").rglob("*.safetensors"))
    path.write_bytes(path.read_bytes()[:-4] + b"\1\1\1\1")
    with pytest.raises(InputError, match="not those that this model was trained on"):
        predict(run_id, toy_arrays())


@pytest.mark.parametrize("strategy", ["co-teaching", "cl-conf", "mind"])
def test_train_estimates_the_rate_for_a_strategy_that_needs_one(strategy):
    scores = train(toy_arrays(), strategy=strategy)
    stored = Store().client.get_run(scores["run_id"][0]).data
    assert "estimated" in stored.params.values()
    assert stored.tags["privileges"] == "none"
    assert list(scores["sensitivity"]) == [stored.metrics[f"recall/{label}"] for label in range(3)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "oracle"}, "in studies only"),
        ({"strategy": "robsut"}, "Did you mean 'robust'"),
        ({"strategy": {"name": "gce", "q": {"sweep": [0.5, 1]}}}, "several models"),
        ({"overrides": {"seeds": [0, 1]}}, "several models"),
        ({"overrides": {"rates": [0.2]}}, "cannot set rates"),
        ({"overrides": {"networks": ["compact"]}}, "brings its own network"),
    ],
)
def test_train_refuses_what_is_not_one_usable_model(options, message):
    with pytest.raises(InputError, match=message):
        train(toy_arrays(), **options)


def test_train_says_why_it_failed():
    with pytest.raises(lnrobust.TrainingFailed, match="diverged"):
        train(toy_arrays(), {"training.learning_rate": 1e30}, strategy="erm")


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_intervals_are_wilsons_and_copies_of_an_image_do_not_narrow_them(hits):
    correct, units = np.arange(20) < hits, np.arange(20)
    wilson = binomtest(hits, 20).proportion_ci(method="wilson")
    assert proportion(correct, units) == pytest.approx((hits / 20, *wilson))
    assert proportion(correct.repeat(3), units.repeat(3)) == pytest.approx((hits / 20, *wilson))
