"""Dealing rows into parts, so that every class is spread evenly and no unit is divided."""

from collections.abc import Sequence

import numpy as np


def folds(labels: np.ndarray, units: np.ndarray | None, count: int, seed: int) -> np.ndarray:
    """Give each row a fold number below `count`. A class with fewer rows than folds is missing from some of them."""
    return deal(labels, units, [1 / count] * count, seed)


def deal(labels: np.ndarray, units: np.ndarray | None, shares: Sequence[float], seed: int) -> np.ndarray:
    """Give each row the number of a part, so that each part holds about its share of every class.

    scikit-learn's splitters refuse or warn about rare classes, and with groups they offer only equal shares.
    """
    _, class_of_row = np.unique(labels, return_inverse=True)
    _, unit_of_row = np.unique(np.arange(len(labels)) if units is None else units, return_inverse=True)
    counts = np.zeros((unit_of_row.max() + 1, class_of_row.max() + 1), dtype=np.int32)
    np.add.at(counts, (unit_of_row, class_of_row), 1)
    class_sizes = counts.sum(axis=0)
    share_of_part = np.divide(shares, sum(shares))

    # Large units go first, which leaves the small ones to even things out.
    order = np.random.default_rng(seed).permutation(len(counts))
    order = order[np.argsort(-counts.sum(axis=1)[order], kind="stable")]
    held = np.zeros((len(shares), len(class_sizes)))
    part_of_unit = np.empty(len(counts), dtype=np.int64)
    for unit in order:
        # How full each part would be in this unit's classes, with the part's overall size as the tie-break.
        fullness = (held + counts[unit] / 2) @ (counts[unit] / class_sizes**2) / share_of_part
        part_of_unit[unit] = np.lexsort((held.sum(axis=1) / share_of_part, fullness))[0]
        held[part_of_unit[unit]] += counts[unit]
    return part_of_unit[unit_of_row]
