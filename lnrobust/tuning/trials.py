"""Trials as the store keeps them, and what Optuna and the pruning rule make of them."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import optuna
from optuna.trial import TrialState
from pydantic import BaseModel

from lnrobust.tuning.space import Space, Values

_RANDOM_TRIALS = 6  # Optuna's ten would use up half of a usual search
_FEWEST_TO_PRUNE = 4


class Trial(BaseModel):
    number: int
    values: Values
    state: Literal["running", "complete", "pruned", "diverged", "failed"] = "running"
    scores: list[float] = []  # validation balanced accuracy in each setting that it finished
    curves: list[list[float]] = []  # and by epoch, in each that it began
    cause: str = ""

    @property
    def score(self) -> float:
        return float(np.mean(self.scores)) if self.state == "complete" else math.nan


def best(trials: Iterable[Trial]) -> Trial | None:
    """Of equals, the earliest; so the defaults stay unless they are beaten."""
    complete = [trial for trial in trials if trial.state == "complete"]
    return max(complete, key=lambda trial: (trial.score, -trial.number), default=None)


def propose(space: Space, trials: Sequence[Trial], seed: int) -> Values:
    """Ask Optuna's TPE. It is told the whole history each time, so the store is all that a search needs to resume."""
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS, constant_liar=True)
    distributions = {name: each.distribution for name, each in space.dimensions.items()}
    with warnings.catch_warnings(action="ignore"):
        points = as_optuna(space, trials, sampler).ask(distributions).params
    return {name: each.value(points[name]) for name, each in space.dimensions.items()}


def as_optuna(space: Space, trials: Sequence[Trial], sampler: Any = None) -> optuna.Study:
    """It holds the trials that lie within the space. One that was given up counts as the worst."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    distributions = {name: each.distribution for name, each in space.dimensions.items()}
    states = {"complete": TrialState.COMPLETE, "running": TrialState.RUNNING}
    for trial in sorted(trials, key=lambda each: each.number):
        points = {name: each.point(trial.values[name]) for name, each in space.dimensions.items()}
        if None not in points.values() and trial.state != "failed":
            state, value = (
                states.get(trial.state, TrialState.PRUNED),
                trial.score if trial.state == "complete" else None,
            )
            study.add_trial(optuna.create_trial(state=state, value=value, params=points, distributions=distributions))
    return study


def floor(trials: Iterable[Trial], scores: Sequence[float], epochs: int, last: bool) -> tuple[float, ...]:
    """Return by epoch what a trial with these `scores` must have reached in its next setting to match the median.

    A trial's standing is the sum of its earlier settings' scores and its best epoch so far. Trials are compared at
    the same share of their epochs, from half-way on. Nothing is gained by giving up at the very end.
    """
    complete, setting = [trial for trial in trials if trial.state == "complete"], len(scores)
    if len(complete) < _FEWEST_TO_PRUNE:
        return ()
    shares = np.arange(1, epochs + 1 - last) / epochs
    standings = [sum(trial.scores[:setting]) + _best_by(trial.curves[setting], shares) for trial in complete]
    return tuple(np.where(shares >= 0.5, np.median(standings, axis=0) - sum(scores), -np.inf).tolist())


def _best_by(curve: Sequence[float], shares: np.ndarray) -> np.ndarray:
    return np.interp(shares, np.arange(1, len(curve) + 1) / len(curve), np.maximum.accumulate(curve))
