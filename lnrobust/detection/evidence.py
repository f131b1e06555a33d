"""What a detector or a strategy is told about the training rows."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

if TYPE_CHECKING:
    from lnrobust.detection.estimator import NoiseEstimate

Need = Literal["probabilities", "margins", "embeddings", "estimate", "covariates", "attributes", "expected_rate"]
FROM_ENCODER: Set[Need] = frozenset({"embeddings", "estimate"})

Rate = Literal["expected", "estimated"] | Annotated[float, Field(ge=0, lt=1)]
RATE_HELP = "r, the share of wrong labels: the noise model's `expected` one (a privilege), `estimated`, or a number"


def rate_needs(rate: Rate) -> Set[Need]:
    sources: dict[Rate, Set[Need]] = {"expected": {"expected_rate"}, "estimated": {"estimate"}}
    return sources.get(rate, set())


@dataclass(frozen=True)
class Evidence:
    """The given labels, and whatever else the reader declared in its `needs`. It never holds an answer."""

    given_labels: np.ndarray
    class_count: int
    seed: int = 0  # for the reader's own random choices; the noise cannot be derived from it
    units: np.ndarray | None = None
    declared: Mapping[Need, Any] = field(default_factory=dict)

    @property
    def probabilities(self) -> np.ndarray:
        """(n, K) predictions, each from a warm-up network that never saw its row or unit."""
        return self._get("probabilities")

    @property
    def margins(self) -> np.ndarray:
        """(n,) the given label's logit less the largest other, averaged over the epochs of a plain training run."""
        return self._get("margins")

    @property
    def embeddings(self) -> np.ndarray:
        """(n, d) features from the pretrained encoder."""
        return self._get("embeddings")

    @property
    def estimate(self) -> "NoiseEstimate":
        """What the noise estimator makes of the embeddings and the given labels."""
        return self._get("estimate")

    @property
    def covariates(self) -> np.ndarray:
        """(n, d) simple statistics of each image."""
        return self._get("covariates")

    @property
    def attributes(self) -> np.ndarray:
        """(n, g) indicators of the groups of the study's clinical attributes."""
        return self._get("attributes")

    @property
    def expected_rate(self) -> float:
        """The share of flipped labels that the noise model expects. Reading it is a privilege."""
        return self._get("expected_rate")

    @property
    def given_probability(self) -> np.ndarray:
        """The out-of-fold probability of each row's given label."""
        return self.probabilities[np.arange(len(self.given_labels)), self.given_labels]

    def rate(self, source: Rate) -> float:
        """The share of wrong labels, from the source that an option of the type `Rate` names."""
        if source == "expected":
            return self.expected_rate
        return self.estimate.rate if source == "estimated" else source

    def only(self, needs: Set[Need]) -> Self:
        return replace(self, declared={need: value for need, value in self.declared.items() if need in needs})

    def _get(self, need: Need) -> Any:
        if need not in self.declared:
            raise LookupError(f"'{need}' was read but not declared: add it to the class's `needs`")
        return self.declared[need]
