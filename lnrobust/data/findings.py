"""From several findings per image to one label."""

import numpy as np
import pandas as pd

from lnrobust.data import columns, spelling
from lnrobust.data.notes import Notes
from lnrobust.data.source import Source
from lnrobust.errors import InputError
from lnrobust.study.data import MultiLabel

NEEDS_A_RULE = (
    "Say how to get one label: `multi_label: abnormal` for normal against abnormal, `multi_label: {finding: NAME}` "
    "for one finding, or `multi_label: single` for the images with at most one."
)

# CheXpert's `Support Devices` is left out: it is no disease, and images with no finding have it too.
_CHEXPERT = (
    *("No Finding", "Enlarged Cardiomediastinum", "Cardiomegaly", "Lung Opacity", "Lung Lesion", "Edema"),
    *("Consolidation", "Pneumonia", "Atelectasis", "Pneumothorax", "Pleural Effusion", "Pleural Other", "Fracture"),
)
_NORMAL_NAMES = ("No Finding", "normal")
_MARKS = {
    "1": "positive",
    "true": "positive",
    "yes": "positive",
    "0": "negative",
    "false": "negative",
    "no": "negative",
}
_PRESENCE = {"positive": 1.0, "negative": 0.0, "drop": np.nan}


def finding_columns(source: Source, rule: MultiLabel | None) -> list[str]:
    """Return the columns of a table that has one per finding. Other tables have none."""
    table = source.table
    if rule and rule.columns:
        return [columns.find(name, table) for name in rule.columns]
    chexpert = [column for name in _CHEXPERT if (column := columns.match(name, table))]
    found = list(source.finding_columns) or (chexpert if len(chexpert) > 1 else [])
    named = columns.match(rule.finding, table) if rule and rule.finding else None
    return [*found, named] if named and named not in found else found


def from_columns(marks: pd.DataFrame, rule: MultiLabel) -> pd.DataFrame:
    """Return a column per finding: 1 where it is present, 0 where it is absent, NaN where that is left open."""
    treatments = {**_MARKS, "-1": rule.uncertain, "": rule.blank}
    values = pd.unique(marks.to_numpy(object).ravel())
    if strange := [value for value in values if spelling.key(value) not in treatments]:
        column = marks.eq(strange[0]).any().idxmax()
        raise InputError(f"the finding '{column}' has the value '{strange[0]}'. Use 1, 0, -1 or a blank.")
    meanings = {value: _PRESENCE[treatments[spelling.key(value)]] for value in values}
    findings = marks.apply(lambda cells: cells.map(meanings))
    if not rule.finding and (normal := _normal_name(marks, rule)):
        # Silence does not make an image normal: the table has to say so, or the rule for -1.
        doubted = marks.isin([value for value in values if spelling.key(value) == "-1"]).any(axis=1)
        findings[normal] = (((marks[normal] != "") & (findings[normal] == 1)) | doubted).astype(float)
    return findings


def from_cells(cells: pd.Series, rule: MultiLabel, notes: Notes) -> pd.DataFrame:
    """Do the same for cells such as `Effusion|Mass`."""
    listed = cells.str.split(rule.separator, regex=False).explode().str.strip()
    listed = spelling.merge_spellings(listed[listed != ""], notes)
    findings = pd.get_dummies(listed, dtype=float).groupby(level=0).max().reindex(cells.index)
    if rule.rule == "abnormal" and not _normal_name(findings, rule):
        raise InputError(
            f"no image in '{cells.name}' is marked as normal. Set `label` to the column of findings, or "
            f"`multi_label: {{rule: abnormal, normal: NAME}}` with one of: {', '.join(findings)}."
        )
    return findings


def one_label(findings: pd.DataFrame, rule: MultiLabel) -> tuple[pd.Series, list[str]]:
    """Return each row's class, blank where the rule gives none, and all classes with the negative one first."""
    if rule.finding is not None:
        finding = spelling.look_up(rule.finding, findings, "finding")
        return findings[finding].map({0: f"no {finding}", 1: finding}).fillna(""), [f"no {finding}", finding]
    normal = _normal_name(findings, rule)
    present = diseases(findings, rule)
    count = present.sum(axis=1)
    decided = findings[present.columns].notna().all(axis=1)
    is_normal = (count == 0) & decided & (findings[normal] == 1 if normal else True)
    labels = pd.Series("", index=findings.index)
    if rule.rule == "abnormal":
        return labels.mask(is_normal, "normal").mask(count > 0, "abnormal"), ["normal", "abnormal"]
    labels = labels.mask(is_normal, normal or "normal").mask((count == 1) & decided, present.idxmax(axis=1))
    classes = [normal or "normal", *spelling.in_order(present)]
    return labels, [name for name in classes if (labels == name).any()]


def diseases(findings: pd.DataFrame, rule: MultiLabel) -> pd.DataFrame:
    """Return a bool column for each finding but the normal one."""
    return findings.loc[:, findings.columns != _normal_name(findings, rule)] == 1


def _normal_name(findings: pd.DataFrame, rule: MultiLabel) -> str | None:
    if rule.normal:
        return spelling.look_up(rule.normal, findings, "finding")
    return next(filter(None, (columns.match(name, findings) for name in _NORMAL_NAMES)), None)
