"""Scoring a strategy's entry on the study's settings, by their validation labels."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lnrobust.data import Dataset
from lnrobust.metrics import balanced_accuracy
from lnrobust.runner.briefs import preparation, training
from lnrobust.runner.jobs import Prepared, Trained
from lnrobust.runner.labels import Given, corrupt
from lnrobust.runner.plan import Setting, plan
from lnrobust.runner.pool import Pool
from lnrobust.runner.work import Failure
from lnrobust.study import Choice, Study, digest

Outcome = tuple[float, Trained] | Failure


class Objective:
    """It holds no test image or label, and keeps no mask."""

    def __init__(self, study: Study, dataset: Dataset, pool: Pool) -> None:
        self._study = study.model_copy(update={"detectors": (), "save_models": False})
        self.dataset = Dataset(dataset.name, dataset.train, dataset.val, dataset.test.take(np.arange(0)))
        self._pool = pool
        self._prepared: dict[str, tuple[Given, Prepared | Failure]] = {}
        self._waiting: dict[str, list[Callable[[], None]]] = {}

    def settings(self, entry: Mapping[str, Any]) -> list[Setting]:
        """Plan the study with this one strategy. Each setting then has one cell."""
        return plan(self._study.model_copy(update={"strategies": (Choice.model_validate(entry),)}), self.dataset)

    def score(self, setting: Setting, floor: tuple[float, ...], then: Callable[[Outcome], None]) -> None:
        """Train a setting's cell. Its evidence is prepared once, for all the trials that need the same."""
        (cell,) = setting.cells
        key = digest([setting.group, setting.recipe.identity(), sorted(cell.strategy.needs), cell.recipe.validation])
        train = partial(self._train, key, setting, floor, then)
        if key in self._prepared:
            train()
        elif key in self._waiting:
            self._waiting[key].append(train)
        else:
            self._waiting[key] = [train]
            given = corrupt(self.dataset, setting)[0]
            self._pool.submit(preparation(setting, setting.cells, given), partial(self._keep, key, given))

    def _keep(self, key: str, given: Given, prepared: Prepared | Failure) -> None:
        self._prepared[key] = given, prepared
        for train in self._waiting.pop(key):
            train()

    def _train(self, key: str, setting: Setting, floor: tuple[float, ...], then: Callable[[Outcome], None]) -> None:
        (given, prepared), (cell,) = self._prepared[key], setting.cells
        cost = prepared if isinstance(prepared, Failure) else prepared.cost(cell.strategy.needs)
        if isinstance(cost, Failure):
            then(Failure(f"before training: {cost.cause}", cost.details))
            return
        assert isinstance(prepared, Prepared)
        val = given.validation[cell.recipe.validation]

        def scored(result: Trained | Failure) -> None:
            then(
                result if isinstance(result, Failure) else (balanced_accuracy(val.labels, result.probabilities), result)
            )

        self._pool.submit(replace(training(setting, cell, given, prepared.evidence, val.images), floor=floor), scored)
