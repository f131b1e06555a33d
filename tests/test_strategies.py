import math

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from lnrobust import metrics
from lnrobust.detection import Evidence, estimate_noise
from lnrobust.networks.compact import Compact
from lnrobust.strategies import STRATEGIES, Batch
from lnrobust.strategies.co_teaching import co_teaching_loss, jocor_loss, kept_share
from lnrobust.strategies.dividemix import mix_match_loss, prior_penalty, refined_targets
from lnrobust.strategies.forward import anchor_transition
from lnrobust.strategies.mind import disagreement, mind_targets
from lnrobust.study import Recipe
from lnrobust.training.datamodule import Labelled
from lnrobust.training.devices import reproducible
from lnrobust.training.embedding import embeddings
from lnrobust.training.fit import Seeds, fit
from lnrobust.training.model import encoder_of
from tests.support import TINY_ENCODER, dataset, toy_arrays

CPU = torch.device("cpu")

pytestmark = pytest.mark.usefixtures("weights")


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
    recipe = Recipe(**{"epochs": 2, "batch_size": 16, "precision": "fp32"} | TINY_ENCODER | recipe)
    val = Labelled(data.val.images, data.val.labels)
    with reproducible(CPU, 1):
        if "estimate" in strategy.needs:
            declared["embeddings"] = embeddings(data.train.images, encoder_of(recipe), recipe.precision, CPU)
            declared["estimate"] = estimate_noise(evidence)
        fitted = fit(
            strategy, Compact(), recipe, data.train.images, evidence, val=val, seeds=Seeds(seed, seed), device=CPU
        )
        return fitted.model.predict(data.test.images)


@pytest.mark.parametrize("name", STRATEGIES.built_in)
class TestEveryStrategy:
    def test_it_learns_in_spite_of_noise(self, name):
        assert metrics.balanced_accuracy(dataset().test.labels, train(build(name), epochs=6)) > 0.7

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


def test_gce_and_sce_by_hand():
    evidence, outputs = Evidence(np.array([0]), 2), logits([0.25, 0.75])
    assert loss_of(build("gce", q=0.5), evidence, outputs) == pytest.approx((1 - 0.5) / 0.5)
    assert loss_of(build("gce", q=1e-6), evidence, outputs) == pytest.approx(math.log(4), rel=1e-4)
    assert loss_of(build("sce"), evidence, outputs) == pytest.approx(0.1 * math.log(4) + 4 * 0.75)


def test_elr_by_hand_and_its_targets_are_in_the_checkpoint():
    strategy, outputs = build("elr"), logits([0.25, 0.75])
    # ⟨p, p⟩ is 0.625, and the target is 0.3·p after one step and 0.51·p after two.
    first = loss_of(strategy, Evidence(np.array([0]), 2), outputs)
    second = strategy.loss(outputs, Batch(None, torch.tensor([0]), torch.tensor([0]))).item()
    assert [first, second] == pytest.approx([math.log(4) + 3 * math.log(1 - 0.625 * t) for t in (0.3, 0.51)], abs=1e-5)
    assert strategy.state_dict()["targets"][0].tolist() == pytest.approx([0.51 * 0.25, 0.51 * 0.75])


def test_forward_by_hand():
    strategy = build("forward", transition=[[0.9, 0.1], [0.4, 0.6]])
    loss = loss_of(strategy, Evidence(np.array([0]), 2), logits([0.25, 0.75]))
    assert loss == pytest.approx(-math.log(0.25 * 0.9 + 0.75 * 0.4))
    first = np.linspace(0, 1, 101)
    assert anchor_transition(np.column_stack([first, 1 - first])) == pytest.approx(
        np.array([[0.97, 0.03], [0.03, 0.97]])
    )


def test_jocor_by_hand():
    first, second = logits([0.75, 0.25], [0.1, 0.9]), logits([0.5, 0.5], [0.1, 0.9])
    loss = jocor_loss(first, second, torch.tensor([0, 0]), share=0.5, agreement=0.2)
    assert loss.item() == pytest.approx(-0.8 * math.log(0.75 * 0.5) + 0.2 * 0.25 * math.log(3))


def test_dividemix_by_hand():
    own, peer = torch.tensor([[0.5, 0.5], [0.5, 0.5]]), torch.tensor([[0.0, 1], [0, 1]])
    labelled, one_hot = torch.tensor([True, False]), torch.tensor([[1.0, 0], [1, 0]])
    targets = refined_targets(own, peer, one_hot, torch.tensor([0.5, 0.1]), labelled, 0.5)
    assert targets.numpy() == pytest.approx(np.array([[0.9, 0.1], [0.1, 0.9]]))  # 3 : 1, squared
    assert mix_match_loss(own.log(), targets, labelled, 10).item() == pytest.approx(math.log(2) + 10 * 0.4**2)
    assert mix_match_loss(own.log(), targets, labelled & False, 10).item() == pytest.approx(10 * 0.4**2)
    assert mix_match_loss(own.log(), targets, labelled | True, 10).item() == pytest.approx(math.log(2))
    assert prior_penalty(own.log(), torch.tensor([1.0, 0])).item() == pytest.approx(math.log(2))


def test_dividemix_doubts_the_wrong_labels():
    strategy = build("dividemix", warmup=0.5)
    train(strategy, epochs=12)
    assert strategy.trust[:, :24].mean() < 0.2
    assert strategy.trust[:, 24:].mean() > 0.8


def test_cl_conf_drops_the_least_likely_labels():
    probabilities = np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4], [0.3, 0.7]])
    evidence = Evidence(np.array([0, 0, 1, 1]), 2, declared={"probabilities": probabilities, "expected_rate": 0.5})
    assert build("cl-conf").rows(evidence).tolist() == [True, False, False, True]


def test_with_nothing_to_correct_a_strategy_is_erm():
    erm, pair = train(build("erm"), rate=0), train(build("erm", copies=2), rate=0)
    assert (train(build("cl-conf"), rate=0) == erm).all()
    assert train(build("forward", transition=np.eye(3).tolist()), rate=0) == pytest.approx(erm, abs=1e-3)
    assert train(build("elr", strength=0), rate=0) == pytest.approx(erm, abs=1e-3)
    assert train(build("mind"), rate=0) == pytest.approx(erm, abs=1e-3)
    assert train(build("fc", mix=0), rate=0) == pytest.approx(erm, abs=1e-3)
    assert train(build("co-teaching"), rate=0) == pytest.approx(pair, abs=1e-3)
    assert train(build("mind-ct", agreement=0), rate=0) == pytest.approx(pair, abs=1e-3)
