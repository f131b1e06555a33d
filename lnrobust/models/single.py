"""The one-cell study behind `lnrobust train`, and its scores by class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lnrobust.analysis.statistics import by_class
from lnrobust.analysis.survey import survey
from lnrobust.errors import InputError
from lnrobust.strategies import STRATEGIES, Robust
from lnrobust.study import Study
from lnrobust.study.loading import with_overrides
from lnrobust.study.recipe import SHARED_KEYS
from lnrobust.tracking import StudyLog
from lnrobust.tracking.artifacts import PREDICTIONS, Predictions

# Nothing is injected here, so the expected rate is 0, and a strategy that relied on it would do nothing.
_FOR_REAL_NOISE = {"decision": "balanced", "rate": "estimated", "threshold": "estimated"}


def single_study(
    name: str, data: Mapping[str, Any], strategy: str | Mapping[str, Any], overrides: Mapping[str, Any]
) -> Mapping[str, Any]:
    """Any strategy gets `robust`'s network, recipe and decision rule, as the paper's are too weak to use."""
    entry: dict[str, Any] = {"name": strategy} if isinstance(strategy, str) else dict(strategy)
    choices = Study.parse({"name": name, "data": data, "strategies": entry}, "the settings").strategies
    spec = STRATEGIES.resolve(choices[0])
    if spec.component.clean_rows_only:
        raise InputError(f"{spec.name} needs to know which labels are wrong, so it serves in studies only.")
    fields = type(spec.options).model_fields
    for key, value in _FOR_REAL_NOISE.items():
        if key in fields and fields[key].default in ("plain", "expected", "rate"):
            entry.setdefault(key, value)
    study = {
        "name": name,
        "data": data,
        "networks": [Robust.own_network],
        "strategies": [entry],
        "detectors": [],
        "training": dict(Robust.own_recipe),
        "save_models": True,
    }
    if fixed := [key for key in overrides if key.partition(".")[0] not in ("data", "training", "networks", "seeds")]:
        raise InputError(f"cannot set {fixed[0]} for one model: only `data`, `training`, `networks` and `seeds`.")
    changed = dict(with_overrides(study, overrides))
    parsed = Study.parse(changed, "the settings")
    if max(map(len, (choices, parsed.training, parsed.networks, parsed.seeds))) > 1:
        raise InputError("these settings make several models. Write a study with `save_models: true` for that.")
    if spec.component.own_network:
        if "networks" in overrides:
            raise InputError(f"{spec.name} brings its own network. Choose another --strategy to set `networks`.")
        own = {key: value for key, value in changed["training"].items() if key not in SHARED_KEYS}
        entry["training"] = own | entry.get("training", {})
    return changed


def scores_of(log: StudyLog, run_id: str) -> pd.DataFrame:
    """Each class against the rest on the test split, with 95% intervals."""
    run = next(each for each in log.runs() if each.id == run_id)
    predictions = Predictions.from_csv(log.read(run, PREDICTIONS))
    known = survey(log).test_rows[run.cell.data_digest].units
    units = np.array(known or range(len(predictions.true_labels)))
    return by_class(predictions.classes, predictions.true_labels, predictions.predicted, units).assign(run_id=run_id)
