"""The commands for judging labels."""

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
    Out,
    Side,
    TrackingUri,
    UnitColumn,
    overrides,
)


def audit(
    data: Data,
    label: LabelColumn = None,
    image: ImageColumn = None,
    unit: UnitColumn = None,
    by: ByColumns = None,
    metadata: Metadata = None,
    split: Side = None,
    out: Out = None,
    assignments: Assignments = None,
    device: Device = "auto",
    tracking_uri: TrackingUri = None,
) -> None:
    """Find wrong labels, and groups that were hit harder."""
    from lnrobust.cli import display

    done = lnrobust.audit(
        data,
        label=label,
        image=image,
        unit=unit,
        by=by or (),
        metadata=metadata,
        split=split,
        out=out,
        overrides=overrides(assignments),
        tracking_uri=tracking_uri,
        device=device,
    )
    display.findings(done.findings, f"Review them: {done.page}")


def blind(
    data: Data,
    sample: Annotated[int, Option(metavar="N", min=1, help="How many images to draw.")] = 200,
    seed: Annotated[int, Option(metavar="N", min=0, help="The seed of the draw.")] = 0,
    split: Side = None,
    size: Annotated[int | None, Option(metavar="PX", min=1, max=4096, help="The images' longer side.")] = None,
    label: LabelColumn = None,
    image: ImageColumn = None,
    unit: UnitColumn = None,
    metadata: Metadata = None,
    out: Out = None,
    assignments: Assignments = None,
) -> None:
    """Make a page of random images for readers, with no labels."""
    from lnrobust.cli import display

    page = lnrobust.blind(
        data,
        sample=sample,
        seed=seed,
        split=split,
        size=size,
        label=label,
        image=image,
        unit=unit,
        metadata=metadata,
        out=out,
        overrides=overrides(assignments),
    )
    steps = ["Keep key.json, which lies beside the page and holds the labels, from the readers."]
    steps += [f"With their exports, run: lnrobust readings {page.parent} READING.csv..."]
    display.findings(steps, f"Send each reader this page: {page}")


def readings(
    sample: Annotated[Path, Argument(metavar="SAMPLE", help="The folder that `blind` wrote, or its key.json.")],
    exports: Annotated[list[Path], Argument(metavar="READING.csv...", help="The readers' exports.")],
    rescore: Annotated[
        str | None, Option(metavar="STUDY", help="Score this study's predictions against the verified labels.")
    ] = None,
    out: Out = None,
    tracking_uri: TrackingUri = None,
) -> None:
    """Measure the labels' accuracy from blind readings."""
    from lnrobust.cli import display

    done = lnrobust.readings(sample, *exports, rescore=rescore, out=out, tracking_uri=tracking_uri)
    display.findings(done.findings, f"Report: {done.page}")
