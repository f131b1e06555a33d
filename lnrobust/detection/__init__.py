"""Detectors: from evidence to a suspicion for each given label."""

from typing import Annotated

from pydantic import PlainValidator

from lnrobust.detection.base import Detector, most_suspect
from lnrobust.detection.evidence import Evidence, Need
from lnrobust.detection.mixture import THRESHOLD_HELP, Combined, Covariates, LossMixture, Threshold
from lnrobust.detection.simple import Confidence, Rarity, SelfConfidence
from lnrobust.study import Registry, Spec

DETECTORS = Registry(
    "detector",
    Detector,
    {
        "loss-gmm": LossMixture,
        "confidence": Confidence,
        "covariates": Covariates,
        "combined": Combined,
        "rarity": Rarity,
        "self-confidence": SelfConfidence,
    },
)
WARMUP_DETECTORS = ("loss-gmm", "confidence", "covariates", "combined", "rarity")

# The type of an option that names a detector.
DetectorSpec = Annotated[Spec, PlainValidator(DETECTORS.resolve)]

__all__ = [
    "DETECTORS",
    "THRESHOLD_HELP",
    "WARMUP_DETECTORS",
    "Detector",
    "DetectorSpec",
    "Evidence",
    "Need",
    "Threshold",
    "most_suspect",
]
