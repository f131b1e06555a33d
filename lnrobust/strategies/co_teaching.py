"""Two networks that learn from their lowest-loss rows."""

from collections.abc import Sequence, Set

from torch import Tensor
from torch.nn.functional import cross_entropy

from lnrobust.detection import RATE_HELP, Evidence, Need, Rate, rate_needs
from lnrobust.strategies.base import Batch, PairOptions, Strategy
from lnrobust.study import option


def kept_share(rate: float, epoch: int, epochs: int) -> float:
    """Fall linearly from 1 in the first epoch to 1 − rate in the last."""
    return 1 - rate * epoch / max(1, epochs - 1)


def mean_where_lowest(losses: Tensor, ranking: Tensor, share: float) -> Tensor:
    return losses[ranking.argsort(stable=True)[: max(1, round(share * len(losses)))]].mean()


def co_teaching_loss(first: Tensor, second: Tensor, labels: Tensor, share: float) -> Tensor:
    """Sum each network's mean loss on the `share` of rows where its peer's loss is lowest."""
    one, other = (cross_entropy(logits, labels, reduction="none") for logits in (first, second))
    return mean_where_lowest(one, other, share) + mean_where_lowest(other, one, share)


def jocor_loss(first: Tensor, second: Tensor, labels: Tensor, share: float, agreement: float) -> Tensor:
    """The mean of (1 − λ)·(CE₁ + CE₂) + λ·symmetric KL, on the `share` of rows where that is lowest."""
    one, other = (cross_entropy(logits, labels, reduction="none") for logits in (first, second))
    divergence = ((first.softmax(1) - second.softmax(1)) * (first.log_softmax(1) - second.log_softmax(1))).sum(1)
    losses = (1 - agreement) * (one + other) + agreement * divergence
    return mean_where_lowest(losses, losses, share)


class CoTeaching(Strategy):
    """Two networks, each learning from its peer's lowest-loss rows; the kept share falls from 1 to 1 − r."""

    class Options(PairOptions):
        rate: Rate = option("expected", RATE_HELP, neutral="expected")

    copies = 2

    @property
    def needs(self) -> Set[Need]:
        return rate_needs(self.options.rate)

    @property
    def share(self) -> float:
        return kept_share(self.rate, self.current_epoch, self.epochs)

    def prepare(self, evidence: Evidence) -> None:
        self.rate = evidence.rate(self.options.rate)

    def joint_loss(self, logits: Sequence[Tensor], batch: Batch) -> Tensor:
        return co_teaching_loss(logits[0], logits[1], batch.labels, self.share)


class JoCoR(CoTeaching):
    """Two networks with one joint loss that rewards agreement, on the rows where that loss is lowest."""

    class Options(CoTeaching.Options):
        agreement: float = option(0.5, "λ, the weight of the symmetric KL", ge=0, lt=1, search=(0.05, 0.95))

    def joint_loss(self, logits: Sequence[Tensor], batch: Batch) -> Tensor:
        return jocor_loss(logits[0], logits[1], batch.labels, self.share, self.options.agreement)
