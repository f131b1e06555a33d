"""Running studies, and reading them back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lnrobust.api.arguments import Data, Location, names_of, open_study, source_of
from lnrobust.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from lnrobust.analysis.reporting import Report


def run(
    study: Location | Mapping[str, Any],
    *,
    data: Data | None = None,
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
    source, arrays = (None, None) if data is None else source_of(data)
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
            rerun=names_of(rerun),
            dry_run=dry_run,
            messages=messages,
        )
    return cell_frame(match(parsed.name, cells, runs))


def status(study: Location | None = None, *, tracking_uri: Location | None = None) -> pd.DataFrame:
    """Return a row per cell of one study, or of all, with its `status` (done, failed or missing) and `cause`."""
    from lnrobust.analysis.survey import cell_frame, survey
    from lnrobust.tracking import Store

    store = Store(tracking_uri)
    with store.explaining_failures():
        logs = [open_study(store, study)] if study else map(store.get, store.study_names())
        return cell_frame([place for log in logs for place in survey(log).places])


def report(*studies: Location, out: Location | None = None, tracking_uri: Location | None = None) -> Report:
    """Write the report of one or more studies, given by name or by file, to `out` (by default under `reports/`)."""
    from lnrobust.analysis.reporting import write_report
    from lnrobust.tracking import Store

    if not studies:
        raise InputError("name at least one study to report on.")
    store = Store(tracking_uri)
    with store.explaining_failures():
        logs = {log.name: log for log in (open_study(store, study) for study in studies)}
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
