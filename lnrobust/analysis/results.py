"""One variant's results: its cells, with everything that is derived from their stored files."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from lnrobust import metrics
from lnrobust.analysis.bootstrap import Bootstrap, Interval
from lnrobust.analysis.survey import Place
from lnrobust.study import CellInfo, Pick, ReportOptions, RowFacts

SETTING = ["noise", "rate", "reduction", "seed"]
DETECTION_SCORES = ["auc", "within_label_auc", "average_precision", "precision", "recall", "calibration_error"]
FEWEST_GROUP_ROWS = 10


@dataclass(frozen=True)
class Results:
    """Cells that share their data and recipe.

    An *arm* is what is compared: the strategy, the network, or both where both vary. A *condition* is a noise
    model at one rate and reduction, and a *block* is a condition at one seed.
    """

    name: str
    cells: pd.DataFrame  # every cell, whatever its status
    done: pd.DataFrame  # its index is the position in the next three
    places: list[Place]
    predicted: np.ndarray  # (cells, test rows)
    positive: np.ndarray  # (cells, test rows) probabilities of the second class, where there are two
    true_labels: np.ndarray
    classes: tuple[str, ...]
    class_rates: pd.DataFrame  # realised rates, a row per block and a column per true class
    detectors: pd.DataFrame  # a row per setting and detector
    rows: RowFacts
    notes: tuple[str, ...]
    options: ReportOptions
    info: CellInfo  # of any one cell, for what all of them share

    @cached_property
    def arms(self) -> list[str]:
        return [arm for arm in self.cells["arm"].unique() if arm in set(self.done["arm"].unique())]

    @cached_property
    def arm_kind(self) -> str:
        return "network" if self.cells["network"].nunique() > 1 == self.cells["strategy"].nunique() else "strategy"

    @cached_property
    def grid(self) -> pd.DataFrame:
        """The finished cells at the smallest reduction, which is what all sections but one speak of."""
        return self.done[self.done["reduction"] == self.done["reduction"].min()]

    @cached_property
    def clean(self) -> pd.DataFrame:
        return self.grid[self.grid["rate"] == 0]

    @cached_property
    def noisy(self) -> pd.DataFrame:
        return self.grid[self.grid["rate"] != 0]

    @cached_property
    def pooled(self) -> pd.DataFrame:
        """The cells that overall means cover: the noisy ones, if there are any."""
        return self.noisy if len(self.noisy) else self.grid

    @cached_property
    def shared(self) -> pd.DataFrame:
        """The pooled cells that are ranked, in complete blocks."""
        return complete_blocks(contenders(self.pooled))

    @cached_property
    def reference(self) -> str:
        """The arm that stands for no noise handling: the first `erm`, else `robust`'s control, else the first arm."""
        picks = {arm: place.cell.strategy for arm, place in zip(self.done["arm"], self.places, strict=True)}
        plain = [arm for arm, pick in picks.items() if pick.name == "erm"]
        return [*plain, *(arm for arm, pick in picks.items() if is_control(pick)), *self.arms][0]

    def pooled_noun(self, count: int) -> str:
        return f"{count:,} {'noisy' if len(self.noisy) else 'clean'} setting{'s' * (count != 1)}"

    def confusions(self, cells: pd.DataFrame, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return (cells, K, K) confusion matrices on some of the test rows."""
        true, size = self.true_labels[rows], len(self.classes)
        each = [metrics.confusion_matrix(true, self.predicted[cell][rows], size) for cell in cells.index]
        return np.array(each).reshape(len(cells), size, size)

    def groups(self, attribute: str) -> dict[str, np.ndarray]:
        """Mark the test rows of each of an attribute's groups."""
        values = np.array(self.rows.attributes[attribute])
        return {str(group): values == group for group in np.unique(values)}

    def interval(self, cells: pd.DataFrame, minus: pd.DataFrame | None = None, of: Self | None = None) -> Interval:
        """Bootstrap the cells' mean balanced accuracy, or its difference from that of cells on the same seeds.

        Those may be `of` another variant with the same test images.
        """
        seeds = sorted(cells["seed"].unique())

        def correct(results: Results, frame: pd.DataFrame) -> np.ndarray:
            by_seed = (frame.index[frame["seed"] == seed] for seed in seeds)
            return np.stack([(results.predicted[each] == self.true_labels).mean(0) for each in by_seed])

        scores = correct(self, cells) - (0 if minus is None else correct(of or self, minus))
        interval = self._bootstrap.interval(scores, cells["seed"].value_counts()[seeds].to_numpy())
        return Interval(*np.clip(interval, 0 if minus is None else -1, 1).tolist())

    @cached_property
    def _bootstrap(self) -> Bootstrap:
        return Bootstrap(self.true_labels, None if self.rows.units is None else np.array(self.rows.units))


def is_control(strategy: Pick) -> bool:
    return strategy.name == "robust" and strategy.options["correction"] == "none"


def contenders(cells: pd.DataFrame) -> pd.DataFrame:
    """Leave out the oracle, unless there is nothing else."""
    return cells if cells["ceiling"].all() else cells[~cells["ceiling"]]


def complete_blocks(cells: pd.DataFrame) -> pd.DataFrame:
    """Keep the blocks that every arm among these cells has finished."""
    return cells[cells.groupby("block")["arm"].transform("size") == cells["arm"].nunique()]


def matched(first: pd.DataFrame, second: pd.DataFrame, on: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pair two sets of cells row for row, keeping their indices. Cells with no partner are left out."""
    pairs = first[on].reset_index(names="first").merge(second[on].reset_index(names="second"), on=on)
    return first.loc[pairs["first"]], second.loc[pairs["second"]]


def condition_name(noise: str, rate: float, reduction: float = 0) -> str:
    name = "clean" if rate == 0 else noise if np.isnan(rate) else f"{noise} {percent(rate)}"
    return f"{name}, {percent(reduction)} dropped" if reduction else name


def percent(share: float) -> str:
    return f"{100 * share:g}%"
