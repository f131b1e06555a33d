"""A random sample for readers who must not see the labels, and the key that only its organiser keeps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from lnrobust.auditing import page
from lnrobust.auditing.scope import inputs_of
from lnrobust.data import Images, Listing
from lnrobust.data.notes import Notes
from lnrobust.data.opening import open_source
from lnrobust.errors import InputError
from lnrobust.folders import check_folder, write_folder
from lnrobust.study import DataOptions, digest

PAGE, KEY = "reading.html", "key.json"
CASE, READING, READER = "case", "reading", "reader"


class Case(BaseModel):
    case: str  # all that a reader sees, since a path or a row number can give the class away
    id: str
    label: str
    split: str
    unit: int
    test_row: int | None  # its place in a study's stored predictions


class Key(BaseModel):
    format: Literal[1] = 1
    name: str
    data_digest: str
    classes: tuple[str, ...]
    cases: list[Case]

    @classmethod
    def read(cls, location: Path) -> Self:
        path = location / KEY if location.is_dir() else location
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}. Give the folder that `blind` wrote.") from None
        except ValidationError:
            raise InputError(f"{path} is not the {KEY} of `lnrobust blind`, or is from a newer release.") from None

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame([case.model_dump() for case in self.cases]).astype({"test_row": "Int64"})


def draw(listing: Listing, chosen: np.ndarray, count: int, seed: int) -> tuple[Key, np.ndarray]:
    """Return the key, and the sample's positions in a random order."""
    rows, in_test = listing.rows, listing.sides == "test"
    drawn = np.random.default_rng(seed).permutation(chosen)[:count]
    sample, test_rows = digest([rows.images.hashes[drawn], drawn, rows.classes])[:6], in_test.cumsum() - 1
    cases = [
        Case(
            case=f"case-{sample}-{number}",
            id=rows.ids[at],
            label=rows.classes[rows.labels[at]],
            split=listing.sides[at],
            unit=unit,
            test_row=test_rows[at] if in_test[at] else None,
        )
        for number, (at, unit) in enumerate(zip(drawn, rows.unit_numbers[drawn], strict=True), 1)
    ]
    return Key(name=listing.source.name, data_digest=listing.dataset().digest, classes=rows.classes, cases=cases), drawn


def as_seen(
    options: DataOptions, arrays: Mapping[str, Any] | None, source_rows: np.ndarray, side: int | None
) -> Images:
    """Decode rows for people, who may need more pixels than the networks get."""

    def decoded(size: tuple[int, int] | None) -> Images:
        source = open_source(options.model_copy(update={"size": size}), arrays, Notes(options.skip_bad_rows))
        return source.read_images(pd.Index(source_rows))[0]

    natural = decoded(None)
    if side is None:
        return natural
    height, width = (max(1, round(each * side / max(natural.shape[:2]))) for each in natural.shape[:2])
    return decoded((height, width))


def write_sample(key: Key, images: Images, options: DataOptions, folder: Path) -> None:
    check_folder(folder, [PAGE, KEY], inputs_of(options))
    if (folder / KEY).exists() and Key.read(folder) != key:
        raise InputError(f"{folder} holds the key of another sample, which its readings need. Choose another --out.")
    names = [case.case for case in key.cases]
    cases = pd.DataFrame({"row": range(len(names)), "id": names, "picture": list(page.pictures(images))})
    table = pd.DataFrame({CASE: names, READING: "", "status": ""})
    content = page.render(
        "Blind reading", None, storage=names[0], keys=names, classes=key.classes, cases=cases, table=table
    )
    write_folder(folder, {KEY: key.model_dump_json(indent=1).encode(), PAGE: content})
