"""Which data a job reads, and which of its rows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lnrobust.data import Listing
from lnrobust.data.sides import SIDES, side_named
from lnrobust.errors import InputError, unknown
from lnrobust.study import DataOptions, Recipe, Study, load_study
from lnrobust.study.loading import is_study_file, with_overrides


def settings(source: str, columns: Mapping[str, Any], overrides: Mapping[str, Any]) -> tuple[DataOptions, Recipe]:
    """Return the data options, and the recipe that names the encoder. A study file lends its own."""
    encoder_keys = [f"training.{key}" for key in ("encoder", "encoder_size", "precision")]
    if fixed := [key for key in overrides if not key.startswith("data.") and key not in encoder_keys]:
        raise InputError(f"cannot set {fixed[0]} here: only keys under `data`, and {', '.join(encoder_keys)}.")
    changes = {f"data.{key}": value for key, value in columns.items() if value} | dict(overrides)
    if is_study_file(source):
        study = load_study(source, overrides=changes)
    else:
        study = Study.parse(with_overrides({"name": "audit", "data": source}, changes), "the settings")
    return study.data, study.training[0]


def chosen_rows(listing: Listing, split: str | None) -> np.ndarray:
    """Return the positions on one side, or `all`. By default those given as train, which with no split are all."""
    if split is None:
        return np.flatnonzero(listing.given_sides == "train")
    if split.lower() == "all":
        return np.arange(len(listing.rows))
    if not side_named(split):
        raise InputError(unknown("split", split, ["all", *SIDES]))
    return np.flatnonzero(listing.sides == side_named(split))


def inputs_of(options: DataOptions) -> list[Path]:
    return [Path(each).expanduser() for each in (options.source, options.metadata) if each]
