"""Summaries that several sections share."""

import pandas as pd

from lnrobust.analysis.bootstrap import Interval
from lnrobust.analysis.results import Results

INTERVALS = "Intervals are 95% bootstrap intervals over seeds and test units, with all cells sharing each draw."


def interval_note(cells: pd.DataFrame) -> str:
    if cells["seed"].nunique() > 1:
        return INTERVALS
    return "With one seed, the 95% intervals cover the choice of test images only, not the luck of training."


def bounds(interval: Interval) -> dict[str, float]:
    return {"95% low": interval.low, "95% high": interval.high}


def verdict(difference: Interval) -> str:
    return "" if difference.excludes_zero else ", which does not tell them apart"


def with_clean(results: Results) -> pd.DataFrame:
    """The cells with a rate, with the clean ones repeated as each noise model's rate 0."""
    rated = results.noisy.dropna(subset="rate")
    return pd.concat([rated, *(results.clean.assign(noise=noise) for noise in rated["noise"].unique())])


def mean_points(cells: pd.DataFrame, score: str, *, panel: str, series: str, x: str = "rate") -> pd.DataFrame:
    """Average over seeds, for `plots.lines`. The error is the standard error."""
    named = cells.assign(panel=cells[panel], series=cells[series], x=cells[x], y=cells[score])
    grouped = named.groupby(["panel", "series", "rate"], sort=False)
    return grouped.agg(x=("x", "mean"), y=("y", "mean"), error=("y", "sem")).reset_index()


def at_endpoint(results: Results) -> pd.DataFrame | None:
    """The finished cells of the designated setting; None if the study designates none."""
    if (endpoint := results.options.endpoint) is None:
        return None
    done = results.done
    names = [place.cell.noise.name for place in results.places]
    chosen = (
        (done["noise"] == endpoint.noise)
        if (done["noise"] == endpoint.noise).any()
        else pd.Series(names) == endpoint.noise
    )
    if endpoint.rate is not None:
        chosen &= done["rate"] == endpoint.rate
    reduction = done["reduction"].min() if endpoint.reduction is None else endpoint.reduction
    cells = done[chosen & (done["reduction"] == reduction)]
    return cells if cells["condition"].nunique() == 1 else cells.iloc[:0]
