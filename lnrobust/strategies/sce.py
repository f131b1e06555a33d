from torch import Tensor
from torch.nn.functional import cross_entropy

from lnrobust.strategies.base import Batch, Strategy, of_label
from lnrobust.study import option


def reverse_cross_entropy(logits: Tensor, labels: Tensor, log_zero: float) -> Tensor:
    """The cross-entropy of the one-hot label under the prediction, with `log_zero` standing for log 0."""
    return -log_zero * (1 - of_label(logits.softmax(1), labels)).mean()


class SymmetricCrossEntropy(Strategy):
    """Cross-entropy plus its reverse, in which the prediction and the label change places."""

    class Options(Strategy.Options):
        alpha: float = option(0.1, "α, the weight of cross-entropy", ge=0, search=(0.01, 6))
        beta: float = option(1, "β, the weight of its reverse", ge=0, search=(0.1, 1))
        log_zero: float = option(-4, "A, which stands for log 0", lt=0)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        reverse = reverse_cross_entropy(logits, batch.labels, self.options.log_zero)
        return self.options.alpha * cross_entropy(logits, batch.labels) + self.options.beta * reverse
