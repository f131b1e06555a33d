from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import cross_entropy

from lnrobust.detection import Evidence
from lnrobust.strategies.base import Batch, PairOptions, Strategy


def kept_share(rate: float, epoch: int, epochs: int) -> float:
    """Fall linearly from 1 in the first epoch to 1 − rate in the last."""
    return 1 - rate * epoch / max(1, epochs - 1)


def co_teaching_loss(first: Tensor, second: Tensor, labels: Tensor, share: float) -> Tensor:
    """Sum each network's mean loss on the `share` of rows where its peer's loss is lowest."""
    count = max(1, round(share * len(labels)))
    one, other = (cross_entropy(logits, labels, reduction="none") for logits in (first, second))
    return one[other.argsort(stable=True)[:count]].mean() + other[one.argsort(stable=True)[:count]].mean()


class CoTeaching(Strategy):
    """Two networks, each learning from its peer's lowest-loss rows; the kept share falls from 1 to 1 − r."""

    class Options(PairOptions):
        pass

    needs = frozenset({"expected_rate"})
    copies = 2

    def prepare(self, evidence: Evidence) -> None:
        self.rate = evidence.expected_rate

    def joint_loss(self, logits: Sequence[Tensor], batch: Batch) -> Tensor:
        share = kept_share(self.rate, self.current_epoch, self.trainer.max_epochs or 1)
        return co_teaching_loss(logits[0], logits[1], batch.labels, share)
