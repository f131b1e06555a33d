"""Dropping a share of one group's training and validation rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lnrobust.data import Dataset
from lnrobust.errors import InputError
from lnrobust.noise import lowest
from lnrobust.study import Group, digest, stream_seed


@dataclass(frozen=True, eq=False)
class Cut:
    """One value of the `reduction` axis."""

    share: float
    group: Group
    eligible: tuple[np.ndarray, np.ndarray]  # the group's training rows, and its validation rows

    @classmethod
    def of(cls, dataset: Dataset, share: float, group: Group) -> "Cut":
        try:
            cut = cls(share, group, (dataset.train.select(group), dataset.val.select(group)))
        except InputError as error:
            raise InputError(f"reduction: {error}") from None
        train, val = map(len, cut.kept(seed=0))
        if train < 2 or val < 1:
            raise InputError(
                f"reduction: dropping {share:g} leaves {train} training and {val} validation rows. "
                "Use a smaller share, or name a `group`."
            )
        return cut

    def identity(self) -> dict[str, Any]:
        return {"reduction": [self.share, digest(self.eligible)]} if self.share else {}

    def kept(self, seed: int) -> list[np.ndarray]:
        """Return the training and validation rows that stay. With one seed, a larger share drops a superset."""
        rng = np.random.default_rng(stream_seed(seed, "subset"))
        dropped = (lowest(rng.random(len(rows)), rows, round(self.share * rows.sum())) for rows in self.eligible)
        return [np.flatnonzero(~rows) for rows in dropped]
