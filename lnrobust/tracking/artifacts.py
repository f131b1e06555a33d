"""The files of a cell's run, each with its writer and its reader. Rows are numbered, never named."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from lnrobust.text import escape_cell, unescape_cell

MASK = "mask.csv"
PREDICTIONS = "predictions.csv"
CONFUSION = "confusion.csv"


@dataclass(frozen=True)
class Mask:
    """The training rows that a cell was given, with the answers."""

    rows: np.ndarray
    true_labels: np.ndarray
    given_labels: np.ndarray
    flip_probability: np.ndarray

    @property
    def flipped(self) -> np.ndarray:
        return self.given_labels != self.true_labels

    def to_csv(self, classes: Sequence[str]) -> bytes:
        names = _escaped(classes)
        return _write(
            {
                "row": self.rows,
                "true_label": names[self.true_labels],
                "given_label": names[self.given_labels],
                "flipped": self.flipped,
                "flip_probability": self.flip_probability.round(6),
            }
        )

    @classmethod
    def from_csv(cls, content: bytes, classes: Sequence[str]) -> "Mask":
        table = _read(content)
        true_labels, given_labels = (_positions(table[name], classes) for name in ("true_label", "given_label"))
        return cls(table["row"].to_numpy(), true_labels, given_labels, table["flip_probability"].to_numpy())


@dataclass(frozen=True)
class Predictions:
    """A cell's float32 probabilities for the test split, in its row order."""

    classes: tuple[str, ...]
    true_labels: np.ndarray
    probabilities: np.ndarray

    @property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(1)

    def to_csv(self) -> bytes:
        names = _escaped(self.classes)
        labels = {"true_label": names[self.true_labels], "predicted_label": names[self.predicted]}
        columns = {f"p({name})": column for name, column in zip(self.classes, self.probabilities.T, strict=True)}
        return _write({"row": np.arange(len(self.true_labels))} | labels | columns)

    @classmethod
    def from_csv(cls, content: bytes) -> "Predictions":
        table = _read(content)
        classes = tuple(name[2:-1] for name in table.column_names[3:])
        probabilities = np.column_stack([column.to_numpy() for column in table.columns[3:]]).astype(np.float32)
        return cls(classes, _positions(table["true_label"], classes), probabilities)


def confusion_csv(confusion: np.ndarray, classes: Sequence[str]) -> bytes:
    names = _escaped(classes)
    return pd.DataFrame(confusion, names, names).to_csv(index_label="true \\ predicted").encode()


def scores_path(detector_key: str) -> str:
    return f"detectors/{detector_key}.npy"


def scores_to_npy(suspicion: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, suspicion)
    return buffer.getvalue()


def scores_from_npy(content: bytes) -> np.ndarray:
    return np.load(io.BytesIO(content))


def _escaped(classes: Sequence[str]) -> np.ndarray:
    return np.array([escape_cell(name) for name in classes])


def _positions(column: pa.ChunkedArray, classes: Sequence[str]) -> np.ndarray:
    coded = column.combine_chunks().dictionary_encode()
    positions = np.array([classes.index(unescape_cell(name)) for name in coded.dictionary.to_pylist()])
    return positions[coded.indices.to_numpy()]


def _write(columns: dict[str, np.ndarray]) -> bytes:
    buffer = io.BytesIO()
    csv.write_csv(pa.table(columns), buffer)
    return buffer.getvalue()


def _read(content: bytes) -> pa.Table:
    text = dict.fromkeys(("true_label", "given_label", "predicted_label"), pa.string())
    return csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(use_threads=False),
        csv.ParseOptions(newlines_in_values=True),
        csv.ConvertOptions(column_types=text),
    )
