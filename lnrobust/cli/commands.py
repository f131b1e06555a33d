"""The commands and their options."""

import gc
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from lnrobust import api

app = Typer(
    help="Measure what wrong labels cost in medical image classification, and which training strategy holds up.",
    epilog="Exit status: 0 all done, 1 some cells failed, 2 bad input, 128 + the signal when stopped.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

TrackingUri = Annotated[
    str | None,
    Option(metavar="URI", help="A folder, sqlite:/// URI or server URL. Default: MLFLOW_TRACKING_URI, else ./mlruns."),
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Where the report goes. Default: reports/STUDY.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a dotted key with a YAML value.")
]
Device = Annotated[str, Option(metavar="KIND", help="auto, cuda, mps or cpu.")]
Data = Annotated[str, Argument(metavar="DATA", help="An image folder, a table, an .npz or a MedMNIST name.")]
LabelColumn = Annotated[str | None, Option(metavar="COL", help="The column of labels.")]
ImageColumn = Annotated[str | None, Option(metavar="COL", help="The column of paths, file names or ids.")]
UnitColumn = Annotated[str | None, Option(metavar="COL", help="The patient or lesion column.")]
ByColumns = Annotated[list[str] | None, Option(metavar="COL", help="A column of patient groups, such as sex.")]
Metadata = Annotated[Path | None, Option(metavar="CSV", help="A table to join to the images.")]


@app.command()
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
    from lnrobust.study import parse_assignments

    cells = api.run(
        study,
        data=data,
        overrides=parse_assignments(assignments or ()),
        tracking_uri=tracking_uri,
        workers=workers,
        device=device,
        rerun=rerun or (),
        dry_run=dry_run,
    )
    if dry_run:
        return
    gc.freeze()  # statsmodels collects garbage in every call, which would walk all of torch
    display.report(api.report(cells["study"].iloc[0], out=out, tracking_uri=tracking_uri))
    if (cells["cause"] != "").any():
        display.failures(cells)
        raise Exit(1)


@app.command()
def train(
    data: Data,
    label: LabelColumn = None,
    image: ImageColumn = None,
    unit: UnitColumn = None,
    by: ByColumns = None,
    metadata: Metadata = None,
    strategy: Annotated[
        str, Option(metavar="NAME", help="A name, or an entry such as '{name: gce, q: 0.5}'.")
    ] = "robust",
    name: Annotated[str | None, Option(metavar="STUDY", help="The study that holds it. Default: train-DATA.")] = None,
    assignments: Assignments = None,
    device: Device = "auto",
    tracking_uri: TrackingUri = None,
) -> None:
    """Train and save one model from labels that may be wrong."""
    from lnrobust.cli import display
    from lnrobust.study.loading import parse_assignments, parse_yaml

    scores = api.train(
        data,
        strategy=parse_yaml(strategy, "--strategy") if strategy.startswith("{") else strategy,
        label=label,
        image=image,
        unit=unit,
        by=by or (),
        metadata=metadata,
        name=name,
        overrides=parse_assignments(assignments or ()),
        tracking_uri=tracking_uri,
        device=device,
    )
    display.trained(scores)


@app.command()
def predict(
    run_id: Annotated[str, Argument(metavar="RUN_ID", help="A run that holds a model.")],
    data: Data,
    out: Annotated[Path, Option(metavar="CSV", help="Where the predictions go.")] = Path("predictions.csv"),
    image: ImageColumn = None,
    metadata: Metadata = None,
    assignments: Assignments = None,
    device: Device = "auto",
    tracking_uri: TrackingUri = None,
) -> None:
    """Write a saved model's labels and probabilities for some images."""
    from lnrobust.cli import display
    from lnrobust.study import parse_assignments

    overrides = parse_assignments(assignments or ())
    frame = api.predict(
        run_id,
        data,
        out=out,
        image=image,
        metadata=metadata,
        overrides=overrides,
        tracking_uri=tracking_uri,
        device=device,
    )
    display.predicted(frame, out)


@app.command()
def status(
    study: Annotated[str | None, Argument(help="A study's name or file. Default: all studies.")] = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Show the cells that are done, failed and missing."""
    from lnrobust.cli import display

    display.status(api.status(study, tracking_uri=tracking_uri))


@app.command()
def report(
    studies: Annotated[list[str], Argument(metavar="STUDY...", help="Studies' names or files.")],
    out: Out = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Write a page, figures and tables from the store."""
    from lnrobust.cli import display

    display.report(api.report(*studies, out=out, tracking_uri=tracking_uri))


@app.command()
def ui(
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="The port on 127.0.0.1.")] = 5000,
    tracking_uri: TrackingUri = None,
) -> None:
    """Open the store in the MLflow UI, on loopback."""
    api.ui(port=port, tracking_uri=tracking_uri)


@app.command("list")
def list_components() -> None:
    """List what a study can name, with options."""
    from lnrobust.cli import display

    display.components(api.components())
