"""Confident learning, by cleanlab."""

from collections.abc import Set
from importlib.util import find_spec
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from lnrobust.detection.base import Detector
from lnrobust.detection.estimator import estimate_noise
from lnrobust.detection.evidence import Evidence, Need
from lnrobust.study import option


class ConfidentLearning(Detector):
    """cleanlab's label issues, which score above 0.5, ranked by its label quality. It needs lnrobust[cleanlab]."""

    class Options(Detector.Options):
        probabilities: Literal["probe", "warm-up"] = option(
            "probe", "Whose held-out probabilities it gets: an uncorrected `probe` on embeddings, or the `warm-up`"
        )

        @model_validator(mode="after")
        def _installed(self) -> Self:
            if find_spec("cleanlab") is None:
                raise ValueError("it needs cleanlab, which is not installed. Run `pip install cleanlab`.")
            return self

    @property
    def needs(self) -> Set[Need]:
        return {"embeddings"} if self.options.probabilities == "probe" else {"probabilities"}

    def score(self, evidence: Evidence) -> np.ndarray:
        from cleanlab.filter import find_label_issues
        from cleanlab.rank import get_label_quality_scores

        from_probe = "embeddings" in self.needs
        held_out = estimate_noise(evidence, correct=False).probabilities if from_probe else evidence.probabilities
        flagged = find_label_issues(evidence.given_labels, held_out, n_jobs=1)
        return (flagged + 1 - get_label_quality_scores(evidence.given_labels, held_out)) / 2
