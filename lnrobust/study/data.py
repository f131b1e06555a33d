"""The `data` section of a study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from lnrobust.study.options import Options, option

Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)]
Treatment = Literal["positive", "negative", "drop"]


class MultiLabel(Options):
    """How several findings per image become one label."""

    rule: Literal["abnormal", "finding", "single"] = option(
        ..., "Normal against abnormal, one finding against its absence, or only the images with at most one finding"
    )
    finding: str | None = option(None, "The finding of the rule `finding`")
    uncertain: Treatment = option("drop", "What -1 in a finding's column counts as")
    blank: Treatment = option("negative", "What a blank in a finding's column counts as")
    normal: str | None = option(None, "The name that stands for no finding, if not `No Finding` or `normal`")
    columns: Names = option((), "The columns of a table with one per finding, if they are not CheXpert's")
    separator: str = option("|", "What stands between the findings in one cell", min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and "finding" in values:
            return {"rule": "finding", **values}
        return {"rule": values} if isinstance(values, str) else values

    @model_validator(mode="after")
    def _check_finding(self) -> Self:
        if (self.rule == "finding") != (self.finding is not None):
            raise ValueError("name a finding for the rule `finding`, and for no other: {finding: Effusion}.")
        return self


class FixedTest(Options):
    """A test split with the same number of images from each class and group."""

    count: int = option(..., "Test images per class and group", ge=1)
    by: Names = option((), "The columns whose values make the groups")

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, values: Any) -> Any:
        return {"count": values} if isinstance(values, int) else values


class DataOptions(Options):
    """Where the images come from and how they are read."""

    source: str = option(..., "A MedMNIST name, `digits`, or the path of an .npz, a folder or a table", min_length=1)
    metadata: str | None = option(None, "A table joined on `split,index` or on the image column")
    image_folder: str | None = option(None, "Where a table's images are, if not under the table's own folder")
    skip_bad_rows: bool = option(False, "Leave out and count the rows that have no usable image, label or split")

    image: str | None = option(None, "The column of paths, file names or ids")
    label: str | None = option(None, "The column of labels")
    unit: str | None = option(None, "The patient or lesion column, or `none` to ignore one that is recognised")
    split: str | None = option(None, "The column of train, val and test, or `none` to split afresh")
    attributes: Names = option((), "The columns to report by, such as sex and age")
    bands: dict[str, Annotated[tuple[float, ...], Field(min_length=1)]] = option(
        {}, "Where to cut numeric columns: {age: [40, 60]}"
    )

    size: PositiveInt | tuple[PositiveInt, PositiveInt] | None = option(None, "A side in pixels, or [height, width]")
    resampling: Literal["bilinear", "lanczos", "bicubic"] = option("bilinear", "The filter for resizing")
    colour: Literal["auto", "grey", "rgb"] = option("auto", "One channel or three")
    window: tuple[float, float] | None = option(None, "The values shown as black and white in images above 8 bits")

    multi_label: MultiLabel | None = option(None, "`abnormal`, `single` or {finding: NAME}")
    classes: Names | None = option(None, "The classes to keep, in order; or names for numbered classes")
    commonest: int | None = option(None, "Keep this many of the commonest classes", ge=2)
    merge: dict[str, Literal["rest"] | Names] = option({}, "New classes from old: {melanoma: [mel], other: rest}")

    per_class: PositiveInt | dict[str, PositiveInt] | None = option(None, "Draw at most so many images of a class")
    balance_by: Names = option((), "Draw equally many images of each combination of `class` and these columns")
    fixed_test: FixedTest | None = option(None, "Test images per class and group: {count: 50, by: [sex]}")
    shares: tuple[PositiveFloat, PositiveFloat, NonNegativeFloat] = option(
        (0.7, 0.1, 0.2), "The proportions of train, val and test, for the sides that are not given"
    )
    split_seed: int = option(0, "The seed for drawing and splitting, the same for all cells", ge=0)

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, values: Any) -> Any:
        return {"source": values} if isinstance(values, str) else values

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.window and self.window[0] >= self.window[1]:
            raise ValueError("window: give the lower value first, as in [0, 4095].")
        return self

    def relative_to(self, folder: Path) -> Self:
        """Rebase each relative path that exists under `folder`."""
        paths = {key: folder / value for key in ("source", "metadata", "image_folder") if (value := getattr(self, key))}
        return self.model_copy(update={key: str(path) for key, path in paths.items() if path.exists()})
