"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

TrackingUri = Annotated[
    str | None,
    Option(metavar="URI", help="A folder, sqlite:/// URI or server URL. Default: MLFLOW_TRACKING_URI, else ./mlruns."),
]
Out = Annotated[Path | None, Option(metavar="DIR", help="The folder for the results.")]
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


StudyFile = Annotated[Path, Argument(metavar="STUDY.yaml", help="A study file, or the name of a bundled one.")]
OtherData = Annotated[str | None, Option("--data", metavar="PATH", help="Replace the study's data source.")]
Workers = Annotated[
    int | None, Option(metavar="N", min=0, help="Cells at a time; 0 trains in this process. Default: all cores.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster's workers.")]
Side = Annotated[
    str | None, Option(metavar="SIDE", help="train, val, test or all. Default: train where splits are given, else all.")
]


def overrides(assignments: list[str] | None) -> dict[str, Any]:
    from lnrobust.study import parse_assignments

    return parse_assignments(assignments or ())
