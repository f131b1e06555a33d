from torch import Tensor

from lnrobust.strategies.base import Batch, Strategy, of_label
from lnrobust.study import option


def generalised_cross_entropy(logits: Tensor, labels: Tensor, q: float) -> Tensor:
    """(1 − p_y^q) / q. It is computed from log p_y, where the slope stays finite as p_y falls to 0."""
    return -(q * of_label(logits.log_softmax(1), labels)).expm1().mean() / q


class GeneralisedCrossEntropy(Strategy):
    """A loss between cross-entropy and the absolute error, which bounds what one wrong label can cost."""

    class Options(Strategy.Options):
        q: float = option(0.7, "Near 0 it is cross-entropy, and at 1 the absolute error", gt=0, le=1, search=(0.1, 1))

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return generalised_cross_entropy(logits, batch.labels, self.options.q)
