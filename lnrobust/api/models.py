"""Training and using one model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lnrobust.api.arguments import Data, Location, data_keys, source_of
from lnrobust.api.studies import run
from lnrobust.errors import TrainingFailed

if TYPE_CHECKING:
    import pandas as pd


def train(
    data: Data,
    *,
    strategy: str | Mapping[str, Any] = "robust",
    label: str | None = None,
    image: str | None = None,
    unit: str | None = None,
    by: str | Iterable[str] = (),
    metadata: Location | None = None,
    name: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    tracking_uri: Location | None = None,
    device: str = "auto",
    quiet: bool = False,
) -> pd.DataFrame:
    """Train and save one model. Return a row per class: the model's `run_id`, and its sensitivity and specificity.

    Those are measured on the test split, against your own unverified labels. `data` is a path or arrays. The model is
    the one cell of a study called `name`, whose keys `overrides` changes, as in `{"data.size": 64}`.
    """
    from lnrobust.models.single import scores_of, single_study
    from lnrobust.study import importable
    from lnrobust.tracking import Store

    source, _ = source_of(data)
    options = {"source": source} | data_keys(label, image, unit, by, metadata)
    with importable([Path()]):
        study = single_study(name or f"train-{Path(source).absolute().stem}", options, strategy, overrides or {})
    cell = run(study, data=data, tracking_uri=tracking_uri, workers=0, device=device, quiet=quiet).iloc[0]
    if cell["status"] != "done":
        raise TrainingFailed(f"{cell['cause']}. The run {cell['run_id']} holds the traceback.")
    store = Store(tracking_uri)
    with store.explaining_failures():
        return scores_of(store.get(cell["study"]), cell["run_id"])


def predict(
    run_id: str,
    data: Data,
    *,
    out: Location | None = None,
    image: str | None = None,
    metadata: Location | None = None,
    overrides: Mapping[str, Any] | None = None,
    tracking_uri: Location | None = None,
    device: str = "auto",
    quiet: bool = False,
) -> pd.DataFrame:
    """Return a row per image with its `id`, predicted `label` and `p(CLASS)`, and write that to `out` if given.

    The images need no labels. If they are the model's own training data, `split` and `given_label` are added.
    `overrides` changes data options, as in `{"data.skip_bad_rows": True}`.
    """
    from lnrobust.console import Messages
    from lnrobust.models.predicting import Predictor, check_destination, write_predictions
    from lnrobust.study import importable
    from lnrobust.tracking import Store
    from lnrobust.training.saving import CARD, WEIGHTS

    (source, arrays), store, say = source_of(data), Store(tracking_uri), Messages(quiet=quiet).say
    with store.explaining_failures():
        files = store.study_of(run_id).read_model(run_id, [CARD, WEIGHTS])
    with importable([Path()]):
        predictor = Predictor.from_files(files[0], files[1], device, say)
    given = {"source": source, "metadata": metadata and str(metadata)} | ({"image": image} if image else {})
    given |= {key.removeprefix("data."): value for key, value in (overrides or {}).items()}
    options = predictor.options(**given)
    if out:
        check_destination(Path(out), options)
    frame = predictor.predict_source(options, arrays, say)
    if out:
        write_predictions(frame, Path(out))
    return frame
