"""Weaknesses of a finished split that its user should know about."""

from collections.abc import Iterator

import numpy as np

from lnrobust.data.dataset import Dataset, Split
from lnrobust.data.notes import first_few
from lnrobust.errors import InputError
from lnrobust.text import counted


def review(dataset: Dataset) -> Iterator[str]:
    train, val, test = dataset.train, dataset.val, dataset.test
    present = {"training": _present(train), "test": _present(test)}
    if len(present["training"]) < 2:
        raise InputError(
            f"the train split has only the class '{train.classes[train.labels[0]]}', and two or more are needed. "
            "Add images of another class to it, or set `split: none` to split afresh."
        )
    gaps = []
    for name in dataset.classes:
        if sides := [side for side, names in present.items() if name not in names]:
            gaps.append(f"{name} (no {' or '.join(sides)} images)")
    if gaps:
        yield f"Classes that cannot be judged: {first_few(gaps, 20)}."

    if train.units is not None and val.units is not None and test.units is not None:
        sides_per_unit = np.bincount(
            np.concatenate([np.unique(units) for units in (train.units, val.units, test.units)])
        )
        if crossing := int((sides_per_unit > 1).sum()):
            yield (
                f"The given split has {counted(crossing, 'unit')} on more than one side: "
                f"{(~dataset.unit_disjoint_test).sum():,} of {len(test):,} test images share a unit with train or val. "
                "It is used as given; `split: none` draws one without that leak."
            )


def _present(split: Split) -> set[str]:
    return {split.classes[label] for label in np.unique(split.labels)}
