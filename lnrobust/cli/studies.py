"""The commands for studies."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import lnrobust
from lnrobust.cli.options import (
    Assignments,
    Device,
    Out,
    TrackingUri,
    overrides,
)


def run(
    study: Annotated[Path, Argument(metavar="STUDY.yaml", help="The study file.")],
    data: Annotated[str | None, Option(metavar="PATH", help="Replace the study's data source.")] = None,
    assignments: Assignments = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=0, help="Cells at a time; 0 trains in this process. Default: all cores.")
    ] = None,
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
