"""How `mlflow.pyfunc.load_model` loads a saved model. Stored models name this module."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lnrobust.console import Messages
from lnrobust.data.image_files import read_files
from lnrobust.data.notes import Notes
from lnrobust.data.opening import open_source
from lnrobust.errors import InputError
from lnrobust.files import scratch_cache
from lnrobust.models.predicting import Predictor
from lnrobust.training.saving import CARD, WEIGHTS


class _Served:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """From an array of images, or a list or column of paths, to a row each of `label` and `p(CLASS)`."""
        values, options, notes = np.asarray(model_input), self._predictor.options(), Notes()
        with scratch_cache():  # a served model must not hoard the images that it is shown
            if values.dtype.kind in "OU":
                files = pd.Series([Path(each).absolute() for each in values.ravel()])
                if missing := [path for path in files if not path.is_file()]:
                    raise InputError(f"there is no image at {missing[0]}.")
                images, _ = read_files(files, files.index, Path(), options, notes)
            else:
                source = open_source(options, {"images": values}, notes)
                images, _ = source.read_images(source.table.index)
            return self._predictor.predict(images)


def _load_pyfunc(folder: str) -> _Served:
    card, weights = (Path(folder, name).read_bytes() for name in (CARD, WEIGHTS))
    return _Served(Predictor.from_files(card, weights, "auto", Messages().say))
