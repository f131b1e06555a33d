"""`robust`, the oracle, frozen encoders and the decision rule, in studies."""

import numpy as np
import pytest
import torch

import lnrobust
from lnrobust import InputError
from lnrobust.data import Images
from lnrobust.networks import Encoder
from lnrobust.runner import jobs
from lnrobust.tracking import artifacts
from lnrobust.training import embedding
from lnrobust.training.model import voter_weights
from tests.support import QUICK, SHORT_ROBUST, TINY_ENCODER, run, spy, stored_file, toy_arrays, toy_people

pytestmark = pytest.mark.usefixtures("workspace", "weights")

RECIPE = QUICK | TINY_ENCODER
FROZEN = {"name": "frozen", "model": TINY_ENCODER["encoder"], "size": 32}
CONTROL = SHORT_ROBUST | {"correction": "none"}


def probabilities(run_id):
    return artifacts.Predictions.from_csv(stored_file(run_id, artifacts.PREDICTIONS)).probabilities


def test_robust_gives_one_cell_per_setting_whatever_the_other_axes_hold():
    axes = {"networks": ["compact", FROZEN], "training": RECIPE | {"epochs": {"sweep": [1, 2]}}, "rates": [0.2]}
    cells = run(strategies=["erm", SHORT_ROBUST], **axes)
    assert sorted(cells["strategy"]) == ["erm"] * 4 + ["robust"]
    robust = cells[cells["strategy"] == "robust"].iloc[0]
    assert (robust["network"], robust["status"]) == ("four-block", "done")
    alone = run(strategies=[SHORT_ROBUST], networks=["alexnet"], rates=[0.2], training=RECIPE | {"epochs": 9})
    assert list(alone["run_id"]) == [robust["run_id"]]
    arms = [set(frame.iloc[:, 0]) for frame in lnrobust.report("toy").comparisons.values()]
    assert arms == [{"erm · compact", "erm · frozen", "robust"}, {"compact", "frozen"}, {"robust"}]


def test_robust_is_told_nothing_and_its_control_differs_only_in_the_correction(monkeypatch):
    fits = spy(monkeypatch, jobs, "fit")
    run(strategies=[SHORT_ROBUST, CONTROL, "erm"], rates=[0.3], training=RECIPE)
    (robust, named, _), (control, _, _), (_, plain, _) = fits
    assert (set(robust[4].declared), set(control[4].declared)) == ({"estimate"}, {"embeddings"})
    assert (type(robust[1]), robust[2]) == (type(control[1]), control[2])
    assert (named["val"].labels != plain["val"].labels).any()
    report = lnrobust.report("toy")
    compute = report.tables["compute"]
    assert list(compute["privileges"]) == ["none"] * 3
    assert list(compute["pretraining"]) == [TINY_ENCODER["encoder"]] * 2 + ["none"]
    assert any("not like for like" in each for each in report.warnings)
    assert any("minus its fair control" in each for each in report.findings)


def test_robust_acts_at_rate_zero_on_errors_that_the_data_came_with():
    arrays = toy_arrays(600, 2)
    truth = arrays["train_labels"].copy()
    arrays["train_labels"][:240] = 1  # two in five of class 0
    short = {"training": {"epochs": 4, "batch_size": 32}, "decision": "plain"}
    cells = run(arrays, strategies=[SHORT_ROBUST | short, CONTROL | short], training=RECIPE)
    corrected, control = (probabilities(each)[arrays["test_labels"].ravel() == 0, 0].mean() for each in cells["run_id"])
    assert (truth != arrays["train_labels"]).any()
    assert corrected > control + 0.1


def test_the_better_voter_gets_the_weight():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=1000)
    evidence = np.stack([rng.normal(size=(1000, 3)), np.eye(3)[labels] + rng.normal(size=(1000, 3))])
    assert voter_weights(evidence, np.zeros(3), np.eye(3)[:, labels]) == pytest.approx([0, 1], abs=0.12)


def test_the_balanced_decision_divides_by_the_mean_prediction_on_the_training_images():
    arrays = toy_arrays()
    arrays["train_labels"][:80] = 0
    arrays["test_images"], arrays["test_labels"] = arrays["train_images"], arrays["train_labels"]
    cells = run(arrays, strategies=[{"name": "gce", "decision": {"sweep": ["plain", "balanced"]}}])
    plain, balanced = map(probabilities, cells["run_id"])
    ratios = plain / (plain.sum(0) + 1)
    assert balanced == pytest.approx(ratios / ratios.sum(1, keepdims=True), abs=1e-5)


def test_the_oracle_trains_on_unflipped_rows_and_is_marked_but_not_ranked(monkeypatch):
    fits = spy(monkeypatch, jobs, "fit")
    noise = {"name": "symmetric", "exact": True}
    run(strategies=["oracle", "erm", "gce", "sce"], noise=[noise], rates=[0.5, 0.6], seeds=[0, 1, 2], training=QUICK)
    assert [len(arguments[3]) for arguments, _, _ in fits[:2]] == [60, 120]
    report = lnrobust.report("toy")
    assert report.tables["comparison"]["strategy"].iloc[-1] == "oracle (ceiling)"
    assert set(report.tables["ranks"]["strategy"]) == {"erm", "gce", "sce"}
    assert not any("oracle" in each for each in report.findings)
    assert report.tables["compute"]["privileges"][0] == "true mask"


def test_an_estimated_rate_is_no_privilege(monkeypatch):
    fits = spy(monkeypatch, jobs, "fit")
    strategies = [{"name": name, "rate": "estimated", "select": "mean"} for name in ("co-teaching", "jocor")]
    cells = run(toy_arrays(600), strategies=strategies, rates=[0.3], training=RECIPE | {"epochs": 1})
    assert fits[0][0][0].rate == pytest.approx(cells["realised_rate"][0], abs=0.05)
    assert set(lnrobust.report("toy").tables["compute"]["privileges"]) == {"none"}


def test_embeddings_are_computed_once_for_all_cells_strategies_and_detectors(monkeypatch):
    passes = spy(monkeypatch, embedding, "_embed")
    detectors = ["knn", "estimator", "confident-learning", "aum"]
    grid = {"rates": [0.2], "seeds": [0, 1], "reduction": [0, 0.3], "detectors": detectors, "training": RECIPE}
    cells = run(toy_people(), networks=[FROZEN], strategies=["forward", "dividemix"], **grid)
    assert set(cells["cause"]) == {""}
    assert sum(len(arguments[3]) for arguments, _, _ in passes) == 400
    assert cells["balanced_accuracy"].min() > 0.8
    assert lnrobust.report("toy").detectors.groupby("detector")["auc"].mean().min() > 0.8


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_an_embedding_depends_on_its_image_alone(workspace, monkeypatch, precision):
    pixels, encoder, found = toy_arrays(channels=1)["train_images"], Encoder(*TINY_ENCODER.values()), []
    for rows in (np.arange(50), np.array([49, 3, 17])):
        monkeypatch.setenv("LNROBUST_CACHE", str(workspace / str(len(rows))))
        found.append(embedding.embeddings(Images.from_array(pixels[rows]), encoder, precision, torch.device("cpu")))
    assert (found[0][[49, 3, 17]] == found[1]).all()


@pytest.mark.parametrize("model", ["resnet18", "convnext_atto", "swin_tiny_patch4_window7_224"])
def test_other_kinds_of_network_serve_as_encoders(model):
    encoder = Encoder(model, 64)
    assert encoder.build(pretrained=False)(torch.rand(2, 1, 20, 30)).shape == (2, encoder.width)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"strategies": ["robust"]}, r"there is no .*dinov2.*hf download"),
        ({"strategies": ["robust"], "training": {"encoder": "nonesuch"}}, "timm has no model 'nonesuch'"),
        ({"detectors": ["knn"], "training": {"encoder_size": 100}}, "multiple of its patches' 14 px"),
        ({"strategies": [{"name": "robust", "training": TINY_ENCODER}]}, "all strategies share `encoder`"),
        ({"strategies": [{"name": "forward", "transition": [[1, 0], [0, 1]]}]}, "the matrix has 2 rows"),
        ({"strategies": [{"name": "forward", "transition": [[1, 1], [0, 1]]}]}, "row 1 sums to 2"),
    ],
)
def test_what_cannot_work_is_refused_before_training(keys, message):
    with pytest.raises(InputError, match=message):
        run(**keys)
    assert lnrobust.status().empty


@pytest.mark.slow
def test_on_real_images_robust_withstands_a_flood_that_sinks_its_control(shared, monkeypatch):
    monkeypatch.delenv("LNROBUST_WEIGHTS")
    short = {"name": "robust", "correction": {"sweep": ["estimated", "none"]}, "training": {"epochs": 10}}
    study = {"name": "real", "data": "x", "noise": ["asymmetric"], "rates": [0.4], "strategies": [short]}
    robust, control = lnrobust.run(study, data=shared / "data" / "dermamnist-rebuilt.npz")["balanced_accuracy"]
    assert robust > max(0.5, control + 0.1)
