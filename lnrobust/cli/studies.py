"""The commands for studies."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import lnrobust
from lnrobust.cli.options import (
    Assignments,
    Device,
    OtherData,
    Out,
    Scheduler,
    StudyFile,
    TrackingUri,
    Workers,
    overrides,
)


def run(
    study: StudyFile,
    data: OtherData = None,
    assignments: Assignments = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "auto",
    rerun: Annotated[list[str] | None, Option(metavar="STRATEGY", help="Train this strategy's cells again.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the cells to do and done.")] = False,
    out: Out = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Train a study's unfinished cells, then report on it."""
    from lnrobust.cli import display

    cells = lnrobust.run(
        study,
        data=data,
        overrides=overrides(assignments),
        tracking_uri=tracking_uri,
        workers=workers,
        scheduler=scheduler,
        device=device,
        rerun=rerun or (),
        dry_run=dry_run,
    )
    if dry_run:
        return
    gc.freeze()  # statsmodels collects garbage in every call, which would walk all of torch
    display.report(lnrobust.report(cells["study"].iloc[0], out=out, tracking_uri=tracking_uri))
    if (cells["cause"] != "").any():
        display.failures(cells)
        raise Exit(1)


def tune(
    study: StudyFile,
    trials: Annotated[int | None, Option(metavar="N", min=1, help="Trials per strategy. Default: 20.")] = None,
    out: Annotated[Path | None, Option(metavar="TUNED.yaml", help="Where the tuned study goes.")] = None,
    data: OtherData = None,
    assignments: Assignments = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "auto",
    tracking_uri: TrackingUri = None,
) -> None:
    """Search the strategies' options, and write a tuned study."""
    from lnrobust.cli import display

    done = lnrobust.tune(
        study,
        trials=trials,
        out=out,
        data=data,
        overrides=overrides(assignments),
        tracking_uri=tracking_uri,
        workers=workers,
        scheduler=scheduler,
        device=device,
    )
    display.findings(done.findings, f"Report: {done.page}" + (f"\nTuned study: {done.study}" if done.best else ""))
    if not done.best or (done.trials["state"] == "failed").any():
        raise Exit(1)


def new(
    path: Annotated[Path, Argument(metavar="STUDY.yaml", help="The file to start.")],
    data: Annotated[str, Option(metavar="PATH", help="Its data source.")] = "digits",
    like: Annotated[str | None, Option(metavar="NAME", help="Copy this bundled study instead.")] = None,
) -> None:
    """Start a commented study file."""
    print(f"Edit {lnrobust.new(path, data=data, like=like)}, then give it to `lnrobust run`.")


def status(
    study: Annotated[str | None, Argument(help="A study's name or file. Default: all studies.")] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Show the cells that are done, failed and missing."""
    from lnrobust.cli import display

    display.status(lnrobust.status(study, tracking_uri=tracking_uri))


def report(
    studies: Annotated[list[str], Argument(metavar="STUDY...", help="Studies' names or files.")],
    out: Out = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Write a page, figures and tables from the store."""
    from lnrobust.cli import display

    display.report(lnrobust.report(*studies, out=out, tracking_uri=tracking_uri))


def ui(
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="The port on 127.0.0.1.")] = 5000,
    tracking_uri: TrackingUri = None,
) -> None:
    """Open the store in the MLflow UI, on loopback."""
    lnrobust.ui(port=port, tracking_uri=tracking_uri)


def list_components() -> None:
    """List what a study can name, with options."""
    from lnrobust.cli import display

    display.components(lnrobust.components())
