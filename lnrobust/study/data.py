"""The `data` section of a study."""

from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from lnrobust.study.options import Options, option


class DataOptions(Options):
    """Where the images come from and how they are read."""

    source: str = option(..., "A MedMNIST name, `digits`, or the path of an .npz")
    size: int | None = option(None, "Which of a MedMNIST set's sizes to use: 28, 64, 128 or 224", ge=1)
    classes: tuple[str, ...] | None = option(None, "Names for an npz's numbered classes, in order")

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, values: Any) -> Any:
        return {"source": values} if isinstance(values, str) else values

    def relative_to(self, folder: Path) -> Self:
        """Rebase each relative path that exists under `folder`."""
        path = folder / self.source
        return self.model_copy(update={"source": str(path)}) if path.exists() else self
