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
    from lnrobust.study import Study
    from lnrobust.tuning.tune import Tuning


def run(
    study: Location | Mapping[str, Any],
    *,
    data: Data | None = None,
    overrides: Mapping[str, Any] | None = None,
    tracking_uri: Location | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    rerun: str | Iterable[str] = (),
    dry_run: bool = False,
    quiet: bool = False,
) -> pd.DataFrame:
    """Train the cells of a study that the store lacks, and return a row for each of the study's cells.

    `study` is a file, a bundled study's name, or a mapping. `data` replaces its source with a path or with arrays
    (`train_images`, `train_labels` and so on). `overrides` has dotted keys, such as `{"training.epochs": 2}`.
    `workers=0` trains in this process, where a debugger can reach; `scheduler` is the address of a Dask cluster.
    A cell that fails raises nothing: its row has the `status` "failed" and a `cause`.
    """
    from lnrobust.console import Messages
    from lnrobust.runner.bench import choose_workers, set_up

    (parsed, arrays, folders), messages = _load(study, data, overrides or {}), Messages(quiet=quiet)
    chosen = choose_workers(*((0, None) if dry_run else (workers, scheduler)), device, messages)
    with set_up(parsed, arrays, folders, tracking_uri, chosen, messages) as bench:
        from lnrobust.analysis.survey import cell_frame, match
        from lnrobust.runner.launch import launch

        cells, runs = launch(parsed, bench, rerun=names_of(rerun), dry_run=dry_run)
    return cell_frame(match(parsed.name, cells, runs))


def tune(
    study: Location | Mapping[str, Any],
    *,
    trials: int | None = None,
    out: Location | None = None,
    data: Data | None = None,
    overrides: Mapping[str, Any] | None = None,
    tracking_uri: Location | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    quiet: bool = False,
) -> Tuning:
    """Search each strategy's options by validation balanced accuracy, until each has had `trials` trials.

    It writes a study with the best values to `out`, by default `NAME-tuned.yaml` beside the study's file. The other
    arguments are those of `run`.
    """
    from lnrobust.console import Messages
    from lnrobust.runner.bench import choose_workers, set_up
    from lnrobust.study.loading import as_written
    from lnrobust.text import slug

    changes = dict(overrides or {}) | ({} if trials is None else {"tune.trials": trials})
    (parsed, arrays, folders), messages = _load(study, data, changes), Messages(quiet=quiet)
    path = Path(out or folders[0] / f"{slug(parsed.name)}-tuned.yaml").absolute()
    chosen = choose_workers(workers, scheduler, device, messages)
    with set_up(parsed, arrays, folders, tracking_uri, chosen, messages) as bench:
        from lnrobust.tuning.tune import tune as search

        return search(parsed, as_written(study, changes), bench, path)


def new(path: Location, *, data: Location = "digits", like: str | None = None) -> Path:
    """Start a commented study file on `data`, or a copy of the bundled study that `like` names."""
    import json
    import re

    from lnrobust.study.bundled import STARTER, locate
    from lnrobust.study.loading import is_study_file

    file = Path(path if is_study_file(path) else f"{path}.yaml").absolute()
    if like is not None and data != "digits":
        raise InputError("a copy keeps its study's data. Leave --data out here, and give it to `run`.")
    source = str(Path(data).absolute() if file.parent != Path.cwd() and Path(data).exists() else data)
    try:
        text = (locate(like) if like else STARTER).read_text(encoding="utf-8")
        name, source = (json.dumps(each, ensure_ascii=False) for each in (file.stem, source))
        text = re.sub(r"(?m)^name: .*", lambda _: f"name: {name}", text.replace(" SOURCE ", f" {source} "))
        with file.open("x", encoding="utf-8") as handle:
            handle.write(text)
    except OSError as error:
        raise InputError(f"cannot start {file}: {error.strerror}: {error.filename}.") from None
    return file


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
    """Return all that a study can name, and the bundled studies, with a row per option."""
    from lnrobust.runner.catalogue import component_frame

    return component_frame()


def _load(
    study: Location | Mapping[str, Any], data: Data | None, overrides: Mapping[str, Any]
) -> tuple[Study, Mapping[str, Any] | None, list[Path]]:
    """Return the study, any arrays that replace its source, and the folders in which its own modules may lie."""
    from lnrobust.study import load_study

    source, arrays = (None, None) if data is None else source_of(data)
    folders = [Path()] if isinstance(study, Mapping) else [Path(study).parent, Path()]
    return load_study(study, data=source, overrides=overrides), arrays, folders
