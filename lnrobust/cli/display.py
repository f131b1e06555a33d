"""Frames as text on standard output."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lnrobust.console import printable
from lnrobust.text import counted

if TYPE_CHECKING:
    from lnrobust.analysis.reporting import Report

_MOST_LISTED = 20


def _show(*parts: str | Table) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # a log has no width to fit
    for part in parts:
        if isinstance(part, str):
            console.print(printable(part), soft_wrap=True)
        else:
            console.print(part)


def _table(frame: pd.DataFrame) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in frame.columns:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(printable(str(value))) for value in row))
    return table


def _cells(cells: pd.DataFrame, *extra: str) -> list[str | Table]:
    varied = [name for name in ("variant", "network", "reduction") if name in cells and cells[name].nunique() > 1]
    listed = cells[[*varied, "noise", "rate", "seed", "strategy", *extra]].head(_MOST_LISTED).astype(object).fillna("")
    rest = len(cells) - len(listed)
    return [_table(listed), *([f"… and {rest:,} more; lnrobust.status() returns them all."] if rest else [])]


def failures(cells: pd.DataFrame) -> None:
    failed = cells[cells["cause"] != ""]
    if len(failed):
        _show(f"{counted(len(failed), 'cell')} with a failure; `lnrobust run` tries again:", *_cells(failed, "cause"))


def status(cells: pd.DataFrame) -> None:
    if cells.empty:
        _show("The store holds no cells yet.")
    for study, own in cells.groupby("study", sort=False):
        counts = ", ".join(f"{(own['status'] == state).sum():,} {state}" for state in ("done", "failed", "missing"))
        _show(f"{study}: {counted(len(own), 'cell')}, {counts}.")
        failures(own)
        if len(missing := own[own["status"] == "missing"]):
            _show("Missing:", *_cells(missing))


def report(written: Report) -> None:
    for title, frame in written.comparisons.items():
        _show("", f"{title}: test balanced accuracy", _table(frame))
    _show(*(f"- {text}" for text in written.findings), *(f"! {text}" for text in written.warnings))
    _show("", f"Report: {written.page}")


def findings(lines: list[str], last: str) -> None:
    _show(*(f"- {line}" for line in lines), "", last)


def trained(scores: pd.DataFrame) -> None:
    shown = scores[["class", "n"]].copy()
    for score in ("sensitivity", "specificity"):
        values = scores[[score, f"{score}_low", f"{score}_high"]].to_numpy()
        shown[f"{score} (95% interval)"] = [
            "no test image" if pd.isna(share) else f"{share:.3f} ({low:.3f} to {high:.3f})"
            for share, low, high in values
        ]
    _show(
        _table(shown),
        f"Balanced accuracy is {scores['sensitivity'].mean():.3f} on {counted(scores['n'].sum(), 'held-out image')}.",
        "These scores are measured against your own, unverified labels: where one is wrong, a right answer counts "
        "as an error.",
        f"The model is saved. To use it: lnrobust predict {scores['run_id'].iloc[0]} DATA",
    )


def predicted(frame: pd.DataFrame, out: Path) -> None:
    _show(f"Wrote {counted(len(frame), 'prediction')} to {out.absolute()}")
    if "given_label" in frame:
        test = frame[frame["split"] == "test"]
        score = (test["label"] == test["given_label"]).groupby(test["given_label"]).mean().mean()
        _show(f"This is the model's own data. On its test split, balanced accuracy is {score:.3f}.")


def components(frame: pd.DataFrame) -> None:
    for kind, of_kind in frame.groupby("kind", sort=False):
        table = Table(kind, "", box=box.SIMPLE_HEAD, pad_edge=False)
        table.columns[0].no_wrap = True
        for (name, summary), options in of_kind.groupby(["name", "summary"], sort=False):
            table.add_row(Text(name, "bold"), Text(summary))
            for row in options[options["option"] != ""].itertuples():
                table.add_row(Text(f"  {row.option}: {row.default}"), Text(row.help, "dim"))
        _show(table)
