"""The report on a blind sample's readings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from lnrobust.analysis.document import Chapter, Section, Table
from lnrobust.analysis.output.files import render
from lnrobust.analysis.output.pages import PAGE
from lnrobust.auditing import agreement
from lnrobust.auditing.agreement import NO_ANSWER
from lnrobust.auditing.blind import CASE, READER, READING, Key
from lnrobust.auditing.rescoring import rescore
from lnrobust.data import columns, spelling
from lnrobust.data.notes import Notes, first_few
from lnrobust.data.table import read_table
from lnrobust.errors import InputError, naming
from lnrobust.folders import write_folder
from lnrobust.text import counted, to_csv
from lnrobust.tracking import StudyLog

_MAJORITY = "majority"
_CAPTIONS = {
    "accuracy": "The share of labels that a reading confirms, with 95% intervals.",
    "by_class": "The labels' sensitivity and specificity, with a reading taken as the truth.",
    "concordance": "Agreement between readings.",
    "rescored": "Each cell on the verified test images, against their given and their verified labels.",
}


@dataclass(frozen=True)
class Readings:
    """What was written to `page` and beside it."""

    page: Path
    findings: list[str]
    verified: pd.DataFrame  # a row per case: its label, each reading, and the majority's `verified_label`
    accuracy: pd.DataFrame
    by_class: pd.DataFrame
    concordance: pd.DataFrame  # a row per pair of readings that share a case
    rescored: pd.DataFrame  # empty unless a study was named


def report_readings(key: Key, exports: Sequence[Path], study: StudyLog | None, folder: Path) -> Readings:
    cases, classes = key.frame(), key.classes
    labels, units = cases["label"].map(classes.index).to_numpy(), cases["unit"].to_numpy()
    files = {name: (path, read_table(path, Notes())) for name, path in _named(exports).items()}
    readers = pd.Series({str(path): table[READER].iloc[0] for path, table in files.values() if READER in table})
    if len(twice := readers[readers.duplicated(keep=False)]):
        raise InputError(f"{first_few(twice.index)} are exports of one reading. Give only the latest.")
    answers = pd.DataFrame({name: _read(path, table, key) for name, (path, table) in files.items()})
    verified = agreement.majority(answers, len(classes))
    truths = answers.assign(**{_MAJORITY: verified}) if len(exports) > 1 else answers
    tables = {
        "accuracy": agreement.label_accuracy(truths, labels, units),
        "by_class": agreement.label_scores(truths, labels, units, classes),
        "concordance": agreement.concordance(answers, units, len(classes)),
        "rescored": rescore(study, key, verified) if study else pd.DataFrame(),
    }
    names = np.array([*classes, ""], dtype=object)  # the last stands for no answer
    read = pd.DataFrame(names[answers], columns=[f"reading.{name}" for name in answers])
    by_case = cases[["case", "id", "split", "label"]].join(read).assign(verified_label=names[verified])

    findings = _findings(tables)
    items = [Table(name, _CAPTIONS[name], frame) for name, frame in tables.items() if len(frame)]
    chapter = Chapter("", "", [Section("Labels and readings", findings, items=[*items])])
    report = render(f"Blind readings of {key.name}", [chapter], [])
    write_folder(folder, report | {"verified.csv": to_csv(by_case).encode()})
    return Readings(folder / PAGE, findings, by_case, **tables)


def _named(exports: Sequence[Path]) -> dict[str, Path]:
    if len({path.resolve() for path in exports}) < len(exports):
        raise InputError("one reading is given twice, which would count as perfect agreement. Give each file once.")
    stems = [path.stem for path in exports]
    return {path.stem if [*stems, _MAJORITY].count(path.stem) == 1 else str(path): path for path in exports}


def _read(path: Path, table: pd.DataFrame, key: Key) -> np.ndarray:
    case, reading = (columns.match(name, table) for name in (CASE, READING))
    if not case or not reading:
        raise InputError(f"{path} lacks the columns `{CASE}` and `{READING}`, or has no answer. Give a page's export.")
    known = [each.case for each in key.cases]
    if strangers := table[case][~table[case].isin(known)].tolist():
        raise InputError(f"{path} is a reading of another sample: the key has no {first_few(strangers, 3)}.")
    if repeated := table[case][table[case].duplicated()].tolist():
        raise InputError(f"{path} has {first_few(repeated)} twice. Keep each reading in a file of its own.")
    cells = table.set_index(case)[reading].reindex(known, fill_value="")
    if not cells.any():
        raise InputError(f"{path} holds no answer. Export it again from the page that was filled in.")
    with naming(str(path)):
        names = [each and spelling.look_up(each, key.classes, "class") for each in cells]
    return np.array([key.classes.index(name) if name else NO_ANSWER for name in names])


def _findings(tables: dict[str, pd.DataFrame]) -> list[str]:
    findings = [
        f"{row.reading} confirms {row.accuracy:.1%} of {counted(row.n, 'label')} "
        f"({row.accuracy_low:.1%} to {row.accuracy_high:.1%})."
        for row in tables["accuracy"].itertuples()
        if row.n
    ]
    findings += [
        f"{row.first} and {row.second} agree on {row.concordance:.1%} of {counted(row.n, 'image')}"
        + ("." if np.isnan(row.kappa) else f", with a kappa of {row.kappa:.2f}.")
        for row in tables["concordance"].itertuples()
    ]
    if len(rescored := tables["rescored"]):
        findings.append(
            f"On {counted(rescored['n'][0], 'verified test image')}, the cells' mean balanced accuracy is "
            f"{rescored['balanced_accuracy_verified'].mean():.3f}, against "
            f"{rescored['balanced_accuracy_given'].mean():.3f} by the given labels."
        )
    return findings
