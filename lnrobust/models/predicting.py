"""Predicting with a saved model."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from lnrobust.data import Dataset, Images
from lnrobust.data.loading import list_rows
from lnrobust.data.notes import Notes
from lnrobust.data.opening import open_source
from lnrobust.data.sides import SIDES
from lnrobust.data.source import Source
from lnrobust.errors import InputError
from lnrobust.files import atomic
from lnrobust.networks.weights import Announce
from lnrobust.study import DataOptions
from lnrobust.text import to_csv
from lnrobust.training import saving
from lnrobust.training.devices import find_devices, reproducible
from lnrobust.training.model import Model

_HEADER = b"id,label,p("


@dataclass(frozen=True)
class Predictor:
    card: saving.Card
    model: Model

    @classmethod
    def from_files(cls, card: bytes, weights: bytes, device: str, announce: Announce) -> Self:
        described = saving.read_card(card)
        model = saving.load(described, weights, torch.device(find_devices(device)[0]))
        for encoder in saving.encoders_of(model):
            encoder.fetch(announce)
            if encoder.checksum != described.encoder_checksums[encoder.model]:
                raise InputError(
                    f"the weights of {encoder.model} here are not those that this model was trained on. "
                    "Set LNROBUST_WEIGHTS to a folder with the original ones."
                )
        return cls(described, model)

    def options(self, **given: Any) -> DataOptions:
        """The training data's options with `given` on top, reading images at the model's own size and colour."""
        height, width, channels = self.card.shape
        pixels = {"size": (height, width), "colour": "grey" if channels == 1 else "rgb"}
        # A row that training could do without must not go missing from predictions unasked.
        return DataOptions.parse(self.card.data.model_dump() | {"skip_bad_rows": False} | pixels | given, "the data")

    def predict(self, images: Images) -> pd.DataFrame:
        with reproducible(self.model.device, self.card.recipe.threads):
            probabilities = self.model.predict(images).astype(np.float32)
        frame = pd.DataFrame(probabilities, columns=[f"p({name})" for name in self.card.classes])
        frame.insert(0, "label", np.array(self.card.classes, dtype=object)[probabilities.argmax(1)])
        return frame

    def predict_source(
        self, options: DataOptions, arrays: Mapping[str, Any] | None, announce: Announce
    ) -> pd.DataFrame:
        """Predict every row, labelled or not. The model's own training data also gets its splits and labels back."""
        notes = Notes(options.skip_bad_rows)
        source = open_source(options, arrays, notes)
        images, rows = source.read_images(source.table.index)
        for line in notes.lines:
            announce(line)
        if not len(rows):
            raise InputError(f"{source.name} has no image that can be read.")
        frame = self.predict(images).set_axis(rows)
        frame.insert(0, "id", source.ids[rows])
        if dataset := self._training_data(source, options):
            frame[["split", "given_label"]] = ""
            for side in SIDES:
                split = getattr(dataset, side)
                frame.loc[split.source_rows, "split"] = side
                frame.loc[split.source_rows, "given_label"] = np.array(self.card.classes)[split.labels]
        elif "split" in source.table:  # an npz numbers its rows within each split
            frame["split"] = source.table["split"]
        return frame.reset_index(drop=True)

    def _training_data(self, source: Source, options: DataOptions) -> Dataset | None:
        try:
            dataset = list_rows(source, options, Notes(options.skip_bad_rows)).dataset()
        except InputError:
            return None
        return dataset if dataset.digest == self.card.data_digest else None


def check_destination(out: Path, options: DataOptions) -> None:
    """Refuse to replace any file but earlier predictions, and even those while they are the input."""
    if not out.exists():
        return
    inputs = (Path(each).expanduser().resolve() for each in (options.source, options.metadata) if each)
    if out.is_file() and out.resolve() not in inputs:
        with out.open("rb") as file:
            if file.read(len(_HEADER)) in (_HEADER, b""):
                return
    raise InputError(f"{out} exists, and is either the input or not a file of predictions. Choose another --out.")


def write_predictions(frame: pd.DataFrame, out: Path) -> None:
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with atomic(out) as temporary:
            temporary.write_bytes(to_csv(frame).encode())
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}. Choose another --out.") from None
