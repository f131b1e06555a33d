"""One setting's labels, parted into what training may see and the answers that stay in the driver."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lnrobust.data import Dataset, Images, Split
from lnrobust.detection import Evidence
from lnrobust.noise import Corruption
from lnrobust.runner.plan import Setting
from lnrobust.study import stream_seed
from lnrobust.study.keys import Stream
from lnrobust.tracking.artifacts import Mask
from lnrobust.training.datamodule import Labelled


@dataclass(frozen=True)
class Given:
    images: Images
    evidence: Evidence
    validation: dict[str, Labelled]  # by the recipe's `validation`


def corrupt(dataset: Dataset, setting: Setting) -> tuple[Given, Mask]:
    rows, val_rows = setting.cut.kept(setting.seed)
    train, val = dataset.train.take(rows), dataset.val.take(val_rows)
    corruption = _apply(setting, train, "noise")
    validation = {"clean": Labelled(val.images, val.labels)}
    if any(cell.recipe.validation == "noisy" for cell in setting.cells):
        validation["noisy"] = Labelled(val.images, _apply(setting, val, "validation-noise").given_labels)
    evidence = Evidence(
        corruption.given_labels,
        len(dataset.classes),
        stream_seed(setting.seed, "detectors"),
        train.units,
        {"expected_rate": corruption.expected_rate, "attributes": _indicators(train.attributes)},
    )
    mask = Mask(rows, train.labels, corruption.given_labels, corruption.flip_probability)
    return Given(train.images, evidence, validation), mask


def unflipped(given: Given, mask: Mask) -> Given:
    """The oracle's rows, with no further evidence."""
    rows, evidence = np.flatnonzero(~mask.flipped), given.evidence
    bare = Evidence(evidence.given_labels[rows], evidence.class_count, evidence.seed)
    return Given(given.images.take(rows), bare, given.validation)


def _indicators(attributes: pd.DataFrame) -> np.ndarray | None:
    return None if attributes.empty else pd.get_dummies(attributes).to_numpy()


def _apply(setting: Setting, split: Split, stream: Stream) -> Corruption:
    rng = np.random.default_rng(stream_seed(setting.seed, stream))
    return setting.noise.spec.build().corrupt(split, setting.rate or 0.0, rng)
