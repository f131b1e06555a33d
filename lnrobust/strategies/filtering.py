from collections.abc import Set

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy

from lnrobust.detection import RATE_HELP, DetectorSpec, Evidence, Need, Rate, most_suspect, rate_needs
from lnrobust.strategies.base import Batch, Strategy
from lnrobust.study import option


class ConfidenceFiltering(Strategy):
    """Drop the share r of rows whose given label the warm-up finds least likely, then use cross-entropy."""

    class Options(Strategy.Options):
        detector: DetectorSpec = option("self-confidence", "The detector that ranks the rows")
        rate: Rate = option("expected", RATE_HELP, neutral="expected")

    @property
    def needs(self) -> Set[Need]:
        return self.options.detector.build().needs | rate_needs(self.options.rate)

    def rows(self, evidence: Evidence) -> np.ndarray:
        suspicion = self.options.detector.build().suspicion(evidence)
        # Ties fall at random: in file order they would fall on whichever class comes first.
        ties = np.random.default_rng(evidence.seed).random(len(suspicion))
        return ~most_suspect(evidence.rate(self.options.rate), suspicion, ties)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return cross_entropy(logits, batch.labels)
