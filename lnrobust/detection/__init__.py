"""Detectors: from evidence to a suspicion for each given label."""

from typing import Annotated

from pydantic import PlainValidator

from lnrobust.detection.base import Detector, most_suspect
from lnrobust.detection.confident import ConfidentLearning
from lnrobust.detection.estimator import NoiseEstimate, estimate_noise
from lnrobust.detection.evidence import FROM_ENCODER, RATE_HELP, Evidence, Need, Rate, rate_needs
from lnrobust.detection.mixture import THRESHOLD_HELP, Combined, Covariates, LossMixture, Threshold
from lnrobust.detection.neighbours import Neighbours
from lnrobust.detection.probe import Probe
from lnrobust.detection.simple import AreaUnderMargin, Confidence, Estimator, Rarity, SelfConfidence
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
        "estimator": Estimator,
        "aum": AreaUnderMargin,
        "knn": Neighbours,
        "confident-learning": ConfidentLearning,
    },
)
WARMUP_DETECTORS = ("loss-gmm", "confidence", "covariates", "combined", "rarity")

# The type of an option that names a detector.
DetectorSpec = Annotated[Spec, PlainValidator(DETECTORS.resolve)]

__all__ = [
    "DETECTORS",
    "FROM_ENCODER",
    "RATE_HELP",
    "THRESHOLD_HELP",
    "WARMUP_DETECTORS",
    "Detector",
    "DetectorSpec",
    "Evidence",
    "Need",
    "NoiseEstimate",
    "Probe",
    "Rate",
    "Threshold",
    "estimate_noise",
    "most_suspect",
    "rate_needs",
]
