"""Everything that a study can name."""

import inspect
import itertools
from pathlib import Path
from typing import Any

import pandas as pd

from lnrobust.data import catalogue
from lnrobust.detection import DETECTORS
from lnrobust.networks import NETWORKS
from lnrobust.noise import NOISE_MODELS
from lnrobust.strategies import STRATEGIES
from lnrobust.study import Registry, show
from lnrobust.study.bundled import bundled

REGISTRIES: tuple[Registry[Any], ...] = (NOISE_MODELS, NETWORKS, STRATEGIES, DETECTORS)


def component_frame() -> pd.DataFrame:
    """A row per option; a component with no options has one row with an empty `option`."""
    rows = [("data set", name, summary, "", "", "") for name, summary in catalogue().items()]
    rows += [("bundled study", name, _purpose(path), "", "", "") for name, path in bundled().items()]
    for registry in REGISTRIES:
        for name, component in registry.built_in.items():
            summary = (inspect.getdoc(component) or "").partition("\n")[0]
            options = [
                (option, "required" if field.is_required() else show(field.default), field.description)
                for option, field in component.Options.model_fields.items()
            ]
            rows += [(registry.kind, name, summary, *option) for option in options or [("", "", "")]]
    return pd.DataFrame(rows, columns=["kind", "name", "summary", "option", "default", "help"])


def _purpose(study: Path) -> str:
    """The first sentence of its opening comment."""
    lines = itertools.takewhile(lambda line: line.startswith("#"), study.read_text(encoding="utf-8").splitlines())
    return " ".join(line.removeprefix("# ") for line in lines).partition(". ")[0]
