from torch import Tensor
from torch.nn.functional import cross_entropy

from lnrobust.strategies.base import Batch, PairOptions, Strategy
from lnrobust.study import option


class ERM(Strategy):
    """Plain cross-entropy on the given labels."""

    class Options(PairOptions):
        copies: int = option(1, "Independent networks to train; 2 matches a pair's compute and selection", ge=1, le=16)

    @property
    def copies(self) -> int:
        return self.options.copies

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return cross_entropy(logits, batch.labels)


class Oracle(ERM):
    """The ceiling: cross-entropy on the rows that were not flipped. Reports mark it and leave it out of rankings."""

    clean_rows_only = True
