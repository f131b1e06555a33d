import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lnrobust import metrics
from lnrobust.detection import Evidence
from lnrobust.networks import NETWORKS
from lnrobust.networks.compact import Compact
from lnrobust.strategies import ERM
from lnrobust.study import Augmentation, Recipe
from lnrobust.training import datamodule, evidence, inputs, monitor
from lnrobust.training.devices import reproducible
from lnrobust.training.fit import Seeds, fit
from lnrobust.training.transforms import augment, normalise
from tests.support import dataset

CPU = torch.device("cpu")


class Watched(ERM):
    """Notes each epoch's learning rate, and can be interrupted."""

    stop_at = None

    def on_fit_start(self):
        self.rates = {}

    def on_train_epoch_start(self):
        if self.current_epoch == self.stop_at:
            raise KeyboardInterrupt
        self.rates[self.current_epoch] = self.trainer.optimizers[0].param_groups[0]["lr"]


def train(strategy=None, *, misleading=False, checkpoint=None, **recipe):
    """With `misleading` validation labels, the more a network learns the worse it validates."""
    data = dataset()
    val = datamodule.Labelled(data.val.images, (data.val.labels + misleading) % 3)
    recipe = Recipe(**{"epochs": 6, "batch_size": 16, "precision": "fp32"} | recipe)
    known, arguments = Evidence(data.train.labels, 3), {"seeds": Seeds(0, 0), "device": CPU, "checkpoint": checkpoint}
    with reproducible(CPU, 1):
        fitted = fit(strategy or ERM(), Compact(), recipe, data.train.images, known, val=val, **arguments)
        return fitted, fitted.model.predict(data.val.images), val.labels


@pytest.mark.parametrize("keep", ["last", "lowest-loss", "best-balanced-accuracy"])
def test_the_named_epoch_is_the_one_that_predicts(keep):
    fitted, probabilities, labels = train(keep=keep, misleading=True)
    losses, accuracies = (fitted.history.curves[name] for name in ("val_loss", "val_balanced_accuracy"))
    epoch = {"last": 5, "lowest-loss": np.argmin(losses), "best-balanced-accuracy": np.argmax(accuracies)}[keep]
    assert fitted.history.kept_epoch == epoch
    assert (epoch < 5) == (keep != "last")
    assert -np.log(probabilities[np.arange(30), labels]).mean() == pytest.approx(losses[epoch])


def test_training_stops_early_and_a_plateau_cuts_the_rate():
    strategy = Watched()
    fitted, _, _ = train(strategy, misleading=True, epochs=20, patience=5, schedule="plateau", plateau_patience=2)
    assert np.argmin(fitted.history.curves["val_loss"]) == 0
    assert list(strategy.rates.values()) == pytest.approx([2e-3, 2e-3, 2e-3, 1e-3, 1e-3, 5e-4])


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "sgd"])
def test_one_cycle_rises_and_falls(optimizer):
    strategy = Watched()
    train(strategy, schedule="one-cycle", epochs=10, optimizer=optimizer)
    rates = list(strategy.rates.values())
    assert (rates[0], np.argmax(rates)) == (pytest.approx(2e-3 / 25), 3)
    assert rates[-1] < 2e-4


@pytest.mark.parametrize(
    "recipe",
    [
        {"schedule": "one-cycle", "augment": {"rotation": 20}},
        {"schedule": "plateau", "keep": "lowest-loss", "patience": 5, "epochs": 20, "misleading": True},
    ],
)
def test_a_cell_resumes_from_its_last_epoch_to_the_same_numbers(tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(monitor, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(monitor, "CHECKPOINT_PATIENCE", 0)
    whole, expected, _ = train(**recipe)
    stopped, resumed, checkpoint = Watched(), Watched(), tmp_path / "cell.ckpt"
    stopped.stop_at = 3
    with pytest.raises(KeyboardInterrupt):
        train(stopped, checkpoint=checkpoint, **recipe)
    fitted, probabilities, _ = train(resumed, checkpoint=checkpoint, **recipe)
    assert min(resumed.rates) == 3
    assert fitted.history.curves == whole.history.curves
    assert (probabilities == expected).all()
    assert not checkpoint.exists()


def test_a_damaged_checkpoint_is_ignored(tmp_path):
    (tmp_path / "cell.ckpt").write_bytes(b"PK half a file")
    assert (train(checkpoint=tmp_path / "cell.ckpt")[1] == train()[1]).all()


def test_streaming_from_the_cache_equals_holding_the_images(monkeypatch):
    held = train()[1]
    monkeypatch.setitem(inputs.RESIDENT_BYTES, "cpu", 0)
    assert (train()[1] == held).all()


def test_which_of_a_pair_predicts():
    probabilities = np.array([[[0.6, 0.4], [0.6, 0.4]], [[0.9, 0.1], [0.2, 0.8]]])
    chosen = [monitor.choose_networks(rule, np.array([0, 1]), probabilities) for rule in ("best", "first", "mean")]
    assert chosen == [[1], [0], [0, 1]]


@given(st.integers(1, 500), st.integers(2, 100))
def test_batches_cover_every_row_and_none_is_alone(count, size):
    batches = [range(count)[each] for each in inputs.batch_slices(count, size)]
    assert [row for batch in batches for row in batch] == list(range(count))
    assert all(min(2, count) <= len(batch) <= size + 1 for batch in batches)


def test_out_of_fold_predictions_never_saw_their_unit():
    """Each unit is six copies of one noise image with one random label, so only a leak could predict it."""
    rng, units = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    images = type(dataset().train.images).from_array(rng.integers(256, size=(60, 8, 8, 3), dtype=np.uint8)[units])
    labels, recipe = rng.permutation(np.arange(60) % 2)[units], Recipe(warmup_epochs=8, batch_size=16, precision="fp32")

    def accuracy(units):
        with reproducible(CPU, 1):
            known = Evidence(labels, 2, units=units)
            probabilities, _ = evidence.Supplier(images, NETWORKS.resolve("compact"), recipe, 0, CPU).out_of_fold(known)
        return metrics.balanced_accuracy(labels, probabilities)

    assert accuracy(None) > 0.9
    assert accuracy(units) < 0.7


def test_margins_by_hand_and_lowest_for_wrong_labels():
    assert evidence.margin(torch.tensor([[1.0, 3, 2], [1, 3, 2]]), torch.tensor([0, 1])).tolist() == [-2, 1]
    data, flipped = dataset().train, np.arange(120) < 24
    supplier = evidence.Supplier(data.images, NETWORKS.resolve("compact"), Recipe(epochs=4, batch_size=16), 0, CPU)
    with reproducible(CPU, 1):
        margins, _ = supplier.margins(Evidence((data.labels + flipped) % 3, 3))
    assert metrics.auc(flipped, -margins) > 0.95


def test_covariates_by_hand():
    images = type(dataset().train.images).from_array(np.array([[0, 255], [0, 255]], np.uint8).reshape(1, 2, 2, 1))
    assert evidence.covariates(images).tolist() == [[0.5, 0.5, 0.5, 1]]


def test_normalisations_follow_their_definitions():
    images = torch.cat([0.2 + 0.3 * torch.rand(2, 1, 4, 4), torch.full((1, 1, 4, 4), 0.5)])
    flat = images[:2].flatten(1)
    z = (flat - flat.mean(1, keepdim=True)) / flat.std(1, keepdim=True)

    def stretch(x):
        return (x - x.amin(1, keepdim=True)) / (x.amax(1, keepdim=True) - x.amin(1, keepdim=True))

    for rule, expected in {"min-max": stretch(flat), "z-score": z, "mvsr": stretch(z.softmax(1))}.items():
        normalised = normalise(images, rule).flatten(1)
        torch.testing.assert_close(normalised[:2], expected)
        assert not normalised[2].any()


def test_augmentation_changes_each_image_on_its_own():
    torch.manual_seed(0)
    image = torch.rand(1, 3, 6, 6)
    flipped = augment(image.expand(200, -1, -1, -1), Augmentation(horizontal_flip=True))
    same, mirrored = ((flipped == each).flatten(1).all(1) for each in (image, image.flip(3)))
    assert (same ^ mirrored).all()
    assert 70 < same.sum() < 130


def test_rotation_keeps_distances_in_an_oblong_image():
    torch.manual_seed(0)
    image = torch.zeros(50, 1, 41, 81)
    image[:, :, 20, 50] = 1  # ten pixels from the centre
    peaks = augment(image, Augmentation(rotation=180))[..., 20:61].flatten(1).argmax(1)  # without the reflected margins
    assert ((torch.hypot(peaks // 41 - 20.0, peaks % 41 - 20.0) - 10).abs() < 1).all()
    assert len(peaks.unique()) > 20
