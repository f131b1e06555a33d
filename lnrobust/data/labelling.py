"""Giving each row of a source its class."""

from dataclasses import dataclass, field, replace

import pandas as pd

from lnrobust.data import columns, findings, spelling
from lnrobust.data.classes import Vocabulary, commonest, merged, name_numbers
from lnrobust.data.notes import Notes, first_few
from lnrobust.data.source import Source
from lnrobust.errors import InputError
from lnrobust.study import DataOptions
from lnrobust.study.data import MultiLabel

MAX_CLASSES = 2_000


@dataclass(frozen=True, eq=False)
class Labelling:
    labels: pd.Series  # class positions, for the rows that have a class
    vocabulary: Vocabulary
    subclasses: pd.DataFrame | None
    column: str | None  # that the labels came from; None for a column per finding


@dataclass(frozen=True, eq=False)
class _Originals:
    """Labels as text, before classes are chosen and merged."""

    labels: pd.Series
    classes: list[str]
    numbers: dict[str, str] = field(default_factory=dict)  # the name of each label that was a number
    diseases: pd.DataFrame | None = None
    cell_rule: MultiLabel | None = None


def label_rows(source: Source, options: DataOptions, notes: Notes) -> Labelling:
    rule = options.multi_label
    originals = _from_findings(source, options.label, rule, notes) if rule else _from_column(source, options, notes)
    classes = originals.classes
    if options.classes and options.classes != source.finding_columns:
        classes = [spelling.look_up(name, classes, "class") for name in options.classes]
    if len(set(map(spelling.key, classes))) < len(classes):
        raise InputError(f"`classes` has a name twice: {', '.join(classes)}. Give each once.")
    if options.commonest:
        classes = commonest(originals.labels, classes, options.commonest)
    kept = originals.labels[originals.labels.isin(classes)]
    others = first_few((name for name in originals.classes if name not in classes), 20)
    notes.dropped(len(originals.labels) - len(kept), f"of the classes that were not chosen: {others}")

    vocabulary = merged(classes, options.merge)
    by_number = {spelling.key(number): vocabulary.position(name) for number, name in originals.numbers.items()}
    labels = kept.map({name: vocabulary.position(name) for name in classes})
    _check_class_count(vocabulary.classes, labels)
    subclasses = originals.diseases
    if subclasses is None and options.merge:
        subclasses = pd.DataFrame({name: kept == name for name in classes})
    vocabulary = replace(vocabulary, positions={**vocabulary.positions, **by_number}, rule=originals.cell_rule)
    by_finding = rule is not None and originals.cell_rule is None
    column = None if by_finding else columns.required("label", options.label, source.table)
    return Labelling(labels, vocabulary, subclasses, column)


def _from_column(source: Source, options: DataOptions, notes: Notes) -> _Originals:
    recognised = options.label or columns.recognise("label", source.table)
    if not recognised and findings.finding_columns(source, None):
        raise InputError(f"{source.name} has a column per finding. {findings.NEEDS_A_RULE}")
    cells = _label_cells(source, options.label, notes)
    if len(several := cells[cells.str.contains("|", regex=False)]):
        raise InputError(
            f"'{cells.name}' has several labels in a cell, as in '{several.iloc[0]}'. {findings.NEEDS_A_RULE}"
        )
    labels = spelling.merge_spellings(cells, notes)
    found = spelling.in_order(labels.unique())
    names = source.class_names if name_numbers(found, source.class_names) and cells.name == "label" else ()
    # `classes` chooses among the classes if it can, and otherwise names them.
    if options.classes and not set(map(spelling.key, options.classes)) <= set(map(spelling.key, names or found)):
        names = options.classes if name_numbers(found, options.classes) else names
    if numbers := name_numbers(found, names):
        return _Originals(labels.map(numbers), list(names), numbers)
    if source.record:
        found = [name for name in dict.fromkeys([*source.record.classes, *found]) if name in found]
    return _Originals(labels, found)


def _from_findings(source: Source, label: str | None, rule: MultiLabel, notes: Notes) -> _Originals:
    marked = [] if label else findings.finding_columns(source, rule)
    if marked:
        presence = findings.from_columns(source.table[marked], rule)
    else:
        presence = findings.from_cells(_label_cells(source, label, notes), rule, notes)
    labels, classes = findings.one_label(presence, rule)
    reason = "with several findings or an undecided one" if rule.rule == "single" else "whose findings are undecided"
    notes.dropped(int((labels == "").sum()), reason)
    diseases = findings.diseases(presence, rule)
    return _Originals(labels[labels != ""], classes, diseases=diseases, cell_rule=None if marked else rule)


def _label_cells(source: Source, name: str | None, notes: Notes) -> pd.Series:
    if len(source.table.columns) == 1:
        raise InputError(
            f"{source.name} has images but no labels. Put the images in a folder per class, or give a table "
            "with a column of labels as the source or as `metadata`."
        )
    cells = source.table[columns.required("label", name, source.table)]
    if name is None and cells.name != "label":
        notes.add(f"The labels are those in the column '{cells.name}'.")
    notes.bad_rows(source.ids[cells == ""].tolist(), "with no label", "Give them one")
    return cells[cells != ""]


def _check_class_count(classes: tuple[str, ...], labels: pd.Series) -> None:
    present = [classes[position] for position in labels.unique()]
    if len(present) < 2:
        found = f"only the class '{present[0]}'" if present else "no labelled image"
        raise InputError(
            f"found {found}, and two classes or more are needed. Check `label` and the choice of classes; "
            "a folder needs a sub-folder per class, and if a table holds the labels, give that as the source."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"found {len(classes):,} classes ({first_few(classes)}), and the limit is {MAX_CLASSES:,}. "
            "Check that `label` names the column of classes, or set `commonest`."
        )
