"""Tables as frames of text, with every cell kept as it was typed."""

import csv
import warnings
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from lnrobust.data.notes import Notes
from lnrobust.data.spelling import as_text
from lnrobust.errors import InputError
from lnrobust.text import unescape_cell

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOK_SUFFIXES)


def read_table(path: Path, notes: Notes) -> pd.DataFrame:
    """Read a CSV, a TSV or a workbook's first sheet. The index holds the row numbers that a spreadsheet shows."""
    if not path.is_file():
        raise InputError(f"there is no table at {path}. Check the path.")
    cells = _read_workbook(path, notes) if path.suffix.lower() in _WORKBOOK_SUFFIXES else _read_delimited(path)
    cells = cells.fillna("").map(lambda cell: unescape_cell(cell.strip())).set_axis(cells.index + 1)
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    if len(cells) < 2:
        raise InputError(f"{path} has no rows. It needs a header and a row per image.")
    header, body = cells.iloc[0], cells.iloc[1:]
    _check_header(header, body, path)
    return body.set_axis([name or "unnamed" for name in header], axis=1)


def text_table(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn a frame of any types into what `read_table` would give."""
    return frame.astype(object).map(as_text).rename(columns=as_text).reset_index(drop=True)


def _read_delimited(path: Path) -> pd.DataFrame:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
        rows = csv.reader(lines, delimiter=_delimiter(lines), skipinitialspace=True, strict=True)
        return pd.DataFrame(dict(enumerate(zip_longest(*rows, fillvalue=""))))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from error
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {error}. Look for a stray quotation mark.") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check its permissions.") from error


def _delimiter(lines: list[str]) -> str:
    header = next(filter(str.strip, lines), "")
    try:
        return csv.Sniffer().sniff(header, delimiters=",;\t").delimiter
    except csv.Error:
        return ","  # a table of one column has none


def _read_workbook(path: Path, notes: Notes) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and drop-down lists, which are not read
            sheets = pd.read_excel(
                path, sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="openpyxl"
            )
    except Exception as error:  # a damaged workbook raises whatever its zip or XML layer does
        raise InputError(f"cannot read {path} as a workbook: {error}. Save it again as .xlsx or CSV.") from error
    first, *others = [sheet for sheet in sheets.values() if not sheet.empty] or [pd.DataFrame()]
    if others and min(first.shape) < 2:
        raise InputError(
            f"the first sheet of {path} holds no table, and only it is read. Move the table's sheet first."
        )
    if others:
        notes.add(f"Only the first of the workbook's {len(others) + 1} sheets is read.")
    return first


def _check_header(header: pd.Series, body: pd.DataFrame, path: Path) -> None:
    # The first column may lack a name: that is how pandas and R write their row numbers.
    if nameless := [column for column, name in header.iloc[1:].items() if not name]:
        column = nameless[0]
        row = (body[column] != "").idxmax()
        raise InputError(
            f"{path}: row {row} has '{body.loc[row, column]}' in a column with no name. The first row must name every "
            "column: remove any title above it, and put quotation marks round cells that hold a comma."
        )
    if header.duplicated().any():
        raise InputError(
            f"{path}: row {header.name} is read as the header, and has '{header[header.duplicated()].iloc[0]}' twice. "
            "Give each column a name of its own."
        )
