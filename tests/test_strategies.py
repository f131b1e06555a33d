import math

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from lnrobust import metrics
from lnrobust.detection import Evidence
from lnrobust.networks.compact import Compact
from lnrobust.strategies import STRATEGIES, Batch
from lnrobust.strategies.co_teaching import co_teaching_loss, kept_share
from lnrobust.strategies.mind import disagreement, mind_targets
from lnrobust.study import Recipe
from lnrobust.training.datamodule import Labelled
from lnrobust.training.devices import reproducible
from lnrobust.training.fit import Seeds, fit
from tests.support import dataset, toy_arrays

CPU = torch.device("cpu")


def build(name, **options):
    return STRATEGIES.resolve({"name": name} | options).build()


def train(strategy, data=None, rate=0.2, seed=0, **recipe):
    """Fit on labels of which the first `rate` are wrong, with a warm-up that knows better."""
    data, rng = data or dataset(), np.random.default_rng(0)
    rows, classes = len(data.train), len(data.classes)
    probabilities = np.exp(3 * np.eye(classes)[data.train.labels] + rng.normal(0, 0.3, (rows, classes)))
    declared = {"probabilities": probabilities / probabilities.sum(1, keepdims=True), "expected_rate": rate}
    declared["covariates"] = rng.normal(size=(rows, 2))
    evidence = Evidence((data.train.labels + (np.arange(rows) < rate * rows)) % classes, classes, declared=declared)
    recipe = Recipe(**{"epochs": 2, "batch_size": 16, "precision": "fp32"} | recipe)
    val = Labelled(data.val.images, data.val.labels)
    with reproducible(CPU, 1):
        fitted = fit(
            strategy, Compact(), recipe, data.train.images, evidence, val=val, seeds=Seeds(seed, seed), device=CPU
        )
        return fitted.predict(data.test.images)


@pytest.mark.parametrize("name", STRATEGIES.built_in)
class TestEveryStrategy:
    def test_it_learns_in_spite_of_noise(self, name):
        assert metrics.balanced_accuracy(dataset().test.labels, train(build(name), epochs=4)) > 0.7

    def test_the_seed_alone_decides(self, name):
        first, again, other = (train(build(name), seed=seed) for seed in (0, 0, 1))
        assert (first == again).all()
        assert (first != other).any()

    @pytest.mark.parametrize("precision", ["fp32", "bf16"])
    @pytest.mark.parametrize("rate", [0, 0.4])
    def test_blank_images_of_two_classes_and_a_lone_last_row_give_no_nan(self, name, rate, precision):
        arrays = {key: value * ("labels" in key) for key, value in toy_arrays(65, 2, channels=1).items()}
        probabilities = train(build(name), dataset(arrays), rate, batch_size=64, epochs=1, precision=precision)
        assert probabilities.sum(1) == pytest.approx(1)

    def test_a_step_reads_nothing_back_from_the_device(self, name):
        strategy, seen = build(name), set()

        class Watch(TorchDispatchMode):
            def __torch_dispatch__(self, function, types, args=(), kwargs=None):
                seen.add(function.overloadpacket.__name__)
                return function(*args, **kwargs or {})

        train(strategy, epochs=1)
        with Watch():
            strategy.train().training_step(
                Batch(torch.rand(4, 3, 8, 8), torch.arange(4) % 3, torch.arange(4))
            ).backward()
        assert "convolution_backward" in seen
        assert not seen & {"_local_scalar_dense", "nonzero", "masked_select", "_unique2"}


def logits(*rows):
    return torch.tensor(rows).log()


def loss_of(strategy, evidence, *outputs):
    strategy.prepare(evidence)
    batch = Batch(None, torch.tensor(evidence.given_labels), torch.arange(len(evidence.given_labels)))
    return strategy.joint_loss(outputs, batch).item()


def test_erm_by_hand():
    loss = loss_of(build("erm"), Evidence(np.array([0, 1]), 2), logits([0.5, 0.5], [0.75, 0.25]))
    assert loss == pytest.approx((math.log(2) + math.log(4)) / 2)


def test_fc_by_hand():
    evidence = Evidence(np.array([0, 0]), 2, declared={"probabilities": np.array([[0.8, 0.2], [0.4, 0.6]])})
    # The target is 0.7·(1, 0) + 0.3·(0.6, 0.4).
    loss = loss_of(build("fc"), evidence, logits([0.75, 0.25], [0.75, 0.25]))
    assert loss == pytest.approx(-0.88 * math.log(0.75) - 0.12 * math.log(0.25))


def test_mind_and_mind_ct_by_hand():
    assert mind_targets(np.array([1]), np.array([0.4]), 3).tolist() == [[0.2, 0.6, 0.2]]
    evidence = Evidence(np.array([0]), 2, declared={"probabilities": np.array([[0.6, 0.4]])})
    first, second = logits([0.75, 0.25]), logits([0.5, 0.5])
    own = -0.6 * math.log(0.75) - 0.4 * math.log(0.25)
    assert loss_of(build("mind", detector="self-confidence"), evidence, first) == pytest.approx(own)
    both_ways = 0.25 * math.log(3)  # Σ (p − q)·log(p / q)
    pair = loss_of(build("mind-ct", detector="self-confidence"), evidence, first, second)
    assert pair == pytest.approx(own + math.log(2) + 0.1 * both_ways)


def test_each_kl_term_moves_only_its_own_network():
    first = logits([0.75, 0.25]).requires_grad_()
    disagreement(first, logits([0.5, 0.5])).backward()
    # The derivative of KL(p ‖ q) by p's first logit is p₀·p₁·log(p₀·q₁ / (p₁·q₀)).
    assert first.grad[0, 0].item() == pytest.approx(0.75 * 0.25 * math.log(3))


def test_co_teaching_by_hand():
    first, second = logits([0.9, 0.1], [0.2, 0.8]), logits([0.4, 0.6], [0.7, 0.3])
    # Each learns from the row that its peer finds easier, and the mean is taken once.
    assert co_teaching_loss(first, second, torch.tensor([0, 0]), 0.5).item() == pytest.approx(-math.log(0.2 * 0.4))
    assert [kept_share(0.4, epoch, 3) for epoch in range(3)] == pytest.approx([1, 0.8, 0.6])
    assert kept_share(0.4, 0, 1) == 1


def test_cl_conf_drops_the_least_likely_labels():
    probabilities = np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4], [0.3, 0.7]])
    evidence = Evidence(np.array([0, 0, 1, 1]), 2, declared={"probabilities": probabilities, "expected_rate": 0.5})
    assert build("cl-conf").rows(evidence).tolist() == [True, False, False, True]


def test_with_nothing_to_correct_a_strategy_is_erm():
    erm, pair = train(build("erm"), rate=0), train(build("erm", copies=2), rate=0)
    assert (train(build("cl-conf"), rate=0) == erm).all()
    assert train(build("mind"), rate=0) == pytest.approx(erm, abs=1e-3)
    assert train(build("fc", mix=0), rate=0) == pytest.approx(erm, abs=1e-3)
    assert train(build("co-teaching"), rate=0) == pytest.approx(pair, abs=1e-3)
    assert train(build("mind-ct", agreement=0), rate=0) == pytest.approx(pair, abs=1e-3)
