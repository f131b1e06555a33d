"""The commands for one model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lnrobust
from lnrobust.cli.options import (
    Assignments,
    ByColumns,
    Data,
    Device,
    ImageColumn,
    LabelColumn,
    Metadata,
    TrackingUri,
    UnitColumn,
    overrides,
)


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
    from lnrobust.study.parsing import parse_yaml

    scores = lnrobust.train(
        data,
        strategy=parse_yaml(strategy, "--strategy") if strategy.startswith("{") else strategy,
        label=label,
        image=image,
        unit=unit,
        by=by or (),
        metadata=metadata,
        name=name,
        overrides=overrides(assignments),
        tracking_uri=tracking_uri,
        device=device,
    )
    display.trained(scores)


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

    frame = lnrobust.predict(
        run_id,
        data,
        out=out,
        image=image,
        metadata=metadata,
        overrides=overrides(assignments),
        tracking_uri=tracking_uri,
        device=device,
    )
    display.predicted(frame, out)
