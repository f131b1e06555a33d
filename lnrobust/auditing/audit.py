"""An audit from start to end."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from lnrobust.analysis.output.pages import PAGE
from lnrobust.auditing import duplicates, summary
from lnrobust.auditing.review import review_page
from lnrobust.auditing.scope import inputs_of
from lnrobust.auditing.subgroups import subgroup_tests
from lnrobust.auditing.verdict import Verdict
from lnrobust.data import Listing
from lnrobust.detection import Evidence, estimate_noise
from lnrobust.errors import InputError
from lnrobust.folders import check_folder, write_folder
from lnrobust.study import DataOptions
from lnrobust.text import counted, to_csv
from lnrobust.tracking import Entry, Store

EXPERIMENT = "audits"
_ISSUES, _SUMMARY = "issues.csv", "summary.json"
_AGGREGATES = ("confusions", "subgroups")  # the tables that name no image
_TABLES = (*_AGGREGATES, "duplicates", "leaks")
_FEWEST_IMAGES = 10


@dataclass(frozen=True)
class Audit:
    """An audit that was written to `page` and the files beside it. Each frame is the CSV file of its name."""

    page: Path
    findings: list[str]
    summary: dict[str, Any]
    issues: pd.DataFrame
    confusions: pd.DataFrame
    subgroups: pd.DataFrame
    duplicates: pd.DataFrame
    leaks: pd.DataFrame


def audit(
    listing: Listing, options: DataOptions, chosen: np.ndarray, embed: Callable[[], np.ndarray], folder: Path
) -> Audit:
    """Audit the `chosen` rows. `embed` is called only once the rest is known to be in order."""
    rows = listing.rows.take(chosen)
    if len(rows) < _FEWEST_IMAGES or len(np.unique(rows.labels)) < 2:
        raise InputError(
            f"an audit needs {_FEWEST_IMAGES} images and two classes, and there are {counted(len(rows), 'image')} of "
            f"{counted(len(np.unique(rows.labels)), 'class', 'classes')}. Add more, or audit with `--split all`."
        )
    check_folder(folder, [PAGE, _ISSUES, _SUMMARY, *(f"{name}.csv" for name in _TABLES)], inputs_of(options))
    evidence = Evidence(rows.labels, len(rows.classes), units=rows.units, declared={"embeddings": embed()})
    with threadpool_limits(1):  # its products are too small to share, and their last digits would vary
        verdict = Verdict(rows, estimate_noise(evidence))
        tested = rows if verdict.judgeable else replace(rows, attributes=pd.DataFrame())
        tables = {"confusions": verdict.confusions(), "subgroups": subgroup_tests(tested, verdict.estimate)}
    sets = duplicates.copy_sets(listing.rows.images)
    tables |= {"duplicates": duplicates.conflicts(listing, sets), "leaks": duplicates.leaks(listing, sets)}

    issues = verdict.issues()
    if len(set(listing.given_sides[chosen])) > 1:
        issues["split"] = listing.given_sides[chosen][issues.index]
    facts, notes = summary.numbers(verdict, tables), list(listing.notes)
    words = summary.words(facts, tables, list(rows.attributes), notes)
    if len(rows) < len(listing.rows):
        words.findings.append(
            f"These are {len(rows):,} of the {len(listing.rows):,} images; `--split all` audits every one."
        )
    files = {f"{name}.csv": to_csv(frame).encode() for name, frame in tables.items()}
    files |= {_ISSUES: to_csv(issues).encode(), _SUMMARY: _as_json(facts)}
    files[PAGE] = review_page(listing, options, chosen, verdict, tables["duplicates"]["set"], words)
    write_folder(folder, files)
    frames = {name: frame.reset_index(drop=True) for name, frame in (tables | {"issues": issues}).items()}
    return Audit(folder / PAGE, words.warnings + words.findings, facts, **frames)


def log_audit(done: Audit, store: Store, params: dict[str, str]) -> None:
    """Log the aggregates alone."""
    facts = done.summary
    metrics = {name: value for name, value in facts.items() if isinstance(value, int | float) and name != "format"}
    metrics |= {f"across_splits/{kind}": count for kind, count in facts["across_splits"].items()}
    metrics["subgroup_alerts"] = len(facts["subgroup_alerts"])
    files = {f"{name}.csv": to_csv(getattr(done, name)).encode() for name in _AGGREGATES}
    entry = Entry("audit", params["data"], params=params, metrics=metrics, files=files | {_SUMMARY: _as_json(facts)})
    store.create(EXPERIMENT, is_study=False).log(entry)


def _as_json(facts: dict[str, Any]) -> bytes:
    return json.dumps(facts, indent=1, ensure_ascii=False, allow_nan=False).encode()
