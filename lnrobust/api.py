"""The jobs, as Python functions. Each imports what it needs when it is called, so that `import lnrobust` is quick."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lnrobust.errors import InputError, TrainingFailed

if TYPE_CHECKING:
    import pandas as pd

    from lnrobust.analysis.reporting import Report
    from lnrobust.tracking import Store, StudyLog

Location = str | Path


def run(
    study: Location | Mapping[str, Any],
    *,
    data: Location | Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    tracking_uri: Location | None = None,
    workers: int | None = None,
    device: str = "auto",
    rerun: str | Iterable[str] = (),
    dry_run: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Train the cells of a study that the store lacks, and return a row for each of the study's cells.

    `study` is a study file, or a mapping with the same keys. `data` replaces its source with a path or with arrays
    (`train_images`, `train_labels` and so on). `overrides` has dotted keys, such as `{"training.epochs": 2}`.
    `workers=0` trains in this process, where a debugger can reach. A cell that fails raises nothing: its row has
    the `status` "failed" and a `cause`.
    """
    from lnrobust.runner.pool import Pool, importable
    from lnrobust.study import load_study

    if workers is not None and workers < 0:
        raise InputError(f"workers is {workers}; give 0 to train in this process, or more.")
    source, arrays = (None, None) if data is None else _source(data)
    parsed = load_study(study, data=source, overrides=overrides)
    with importable([Path()] if isinstance(study, Mapping) else [Path(study).parent, Path()]), Pool() as pool:
        if workers != 0 and not dry_run:
            pool.start(1)  # it spends seconds on imports, and so does this process from here on
        from lnrobust.analysis.survey import cell_frame, match
        from lnrobust.console import Messages
        from lnrobust.data import load
        from lnrobust.tracking import Store

        store, dataset, messages = Store(tracking_uri), load(parsed.data, arrays), Messages(quiet=quiet)
        for note in dataset.notes:
            messages.say(note)
        from lnrobust.runner.launch import launch

        cells, runs = launch(
            parsed,
            dataset,
            store,
            pool,
            workers=workers,
            device=device,
            rerun=_names(rerun),
            dry_run=dry_run,
            messages=messages,
        )
    return cell_frame(match(parsed.name, cells, runs))


def train(
    data: Location | Mapping[str, Any],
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
    from lnrobust.runner.pool import importable
    from lnrobust.tracking import Store

    source, _ = _source(data)
    options = {"source": source, "label": label, "image": image, "unit": unit, "attributes": _names(by)}
    options["metadata"] = str(metadata) if metadata else None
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
    data: Location | Mapping[str, Any],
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
    from lnrobust.runner.pool import importable
    from lnrobust.tracking import Store
    from lnrobust.training.saving import CARD, WEIGHTS

    (source, arrays), store, say = _source(data), Store(tracking_uri), Messages(quiet=quiet).say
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


def status(study: Location | None = None, *, tracking_uri: Location | None = None) -> pd.DataFrame:
    """Return a row per cell of one study, or of all, with its `status` (done, failed or missing) and `cause`."""
    from lnrobust.analysis.survey import cell_frame, survey
    from lnrobust.tracking import Store

    store = Store(tracking_uri)
    with store.explaining_failures():
        logs = [_open(store, study)] if study else map(store.get, store.study_names())
        return cell_frame([place for log in logs for place in survey(log).places])


def report(*studies: Location, out: Location | None = None, tracking_uri: Location | None = None) -> Report:
    """Write the report of one or more studies, given by name or by file, to `out` (by default under `reports/`)."""
    from lnrobust.analysis.reporting import write_report
    from lnrobust.tracking import Store

    if not studies:
        raise InputError("name at least one study to report on.")
    store = Store(tracking_uri)
    with store.explaining_failures():
        logs = {log.name: log for log in (_open(store, study) for study in studies)}
        return write_report(list(logs.values()), None if out is None else Path(out))


def ui(*, port: int = 5000, tracking_uri: Location | None = None) -> None:
    """Serve the MLflow UI for the store on loopback, until interrupted."""
    from lnrobust.console import Messages
    from lnrobust.tracking import Store
    from lnrobust.tracking.ui import serve

    store, say = Store(tracking_uri), Messages().say
    if store.database is None:
        say(f"This store is a server with its own UI: open {store.name}")
        return
    store.require()
    serve(store.database, port, lambda address: say(f"The MLflow UI is at {address} (Ctrl-C stops it)."))


def components() -> pd.DataFrame:
    """Return the built-in data sets, noise models, networks, strategies and detectors, with a row per option."""
    from lnrobust.runner.catalogue import component_frame

    return component_frame()


def _source(data: Location | Mapping[str, Any]) -> tuple[str, Mapping[str, Any] | None]:
    return ("arrays", data) if isinstance(data, Mapping) else (str(data), None)


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _open(store: Store, study: Location) -> StudyLog:
    """Find a study by its file or by its name."""
    from lnrobust.study import read_study_file

    path = Path(study)
    if path.suffix.lower() in (".yaml", ".yml") and not store.find(str(study)):
        return store.get(str(read_study_file(path).get("name", "")))
    return store.get(str(study))
