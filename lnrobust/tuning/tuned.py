"""The study file that a search leaves."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML

from lnrobust.analysis.document import listed
from lnrobust.analysis.results import condition_name
from lnrobust.errors import InputError
from lnrobust.files import atomic
from lnrobust.runner.plan import Setting
from lnrobust.study import Study, Tuned, show
from lnrobust.tuning.search import Search
from lnrobust.tuning.trials import best

HEADER = "# Written by `lnrobust tune`, which may replace it. Delete this line to make the file your own.\n"
_MOST_NAMED = 6


def check_destination(out: Path) -> None:
    if out.exists() and not (out.is_file() and out.read_bytes().startswith(HEADER.encode())):
        raise InputError(f"{out} exists, and is not a file that `tune` may replace. Choose another --out.")


def tuned_entry(search: Search) -> Mapping[str, Any]:
    if (winner := best(search.trials.values())) is None:
        return search.space.entry
    validation = {setting.cells[0].recipe.validation for setting in search.settings}
    how = Tuned(
        trials=len(search.trials),
        searched=tuple(search.space.dimensions),
        on=described(search.settings),
        validation="clean" if "clean" in validation else "noisy",
    )
    return search.space.entry_at(winner.values) | {"tuned": how}


def described(settings: Sequence[Setting]) -> str:
    names = list(
        dict.fromkeys(
            condition_name(each.noise.title, np.nan if each.rate is None else each.rate, each.cut.share)
            for each in settings
        )
    )
    names = names if len(names) <= _MOST_NAMED else [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    seeds = list(dict.fromkeys(setting.seed for setting in settings))
    return f"{settings[0].cells[0].info.data} at {listed(names)}, with the seeds {show(seeds[:20])}"


def write_study(original: Mapping[str, Any], study: Study, strategies: list[Mapping[str, Any]], out: Path) -> None:
    """Keep the user's own spelling of the rest. Paths become absolute, so that the file can lie anywhere."""
    data = study.data.relative_to(Path.cwd()).model_dump(mode="json", exclude_defaults=True)
    values = {**original, "name": f"{study.name[:194]}-tuned", "data": data, "strategies": strategies}
    values.pop("tune", None)
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width, yaml.representer.sort_base_mapping_type_on_output = None, 120, False
    yaml.dump(to_jsonable_python(values, fallback=lambda array: array.tolist()), text)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with atomic(out) as temporary:
            temporary.write_bytes((HEADER + text.getvalue()).encode())
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}. Choose another --out; the trials are kept.") from None
