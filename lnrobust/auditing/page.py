"""The page on which people read images, with labels and scores or blind to them."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from lnrobust.analysis.document import Section
from lnrobust.analysis.output.pages import fill
from lnrobust.data import Images
from lnrobust.text import escape_cell

MOST_PICTURE_BYTES = 40_000_000  # a browser opens a page of this size in about a second
_DIGITS = tuple("1234567890")


def pictures(images: Images, longest_side: int | None = None) -> Iterator[str]:
    """Yield each image as base64 JPEG, scaled down if it is longer than `longest_side`."""
    for _, chunk in images.chunks():
        for pixels in chunk:
            image, buffer = Image.fromarray(pixels.squeeze(2) if pixels.shape[2] == 1 else pixels), io.BytesIO()
            if longest_side:
                image.thumbnail((longest_side, longest_side))
            # A small image is shown enlarged, where any loss would show.
            image.save(buffer, "JPEG", quality=95 if max(image.size) <= 64 else 88, subsampling=0, optimize=True)
            yield base64.b64encode(buffer.getvalue()).decode()


def as_many_as_fit(encoded: Iterator[str]) -> list[str]:
    kept, size = [], 0
    for picture in encoded:
        if (size := size + len(picture)) > MOST_PICTURE_BYTES:
            break
        kept.append(picture)
    return kept


def _digit_keys(classes: Sequence[str]) -> list[str]:
    """The keys of the first ten classes. A class that is named by a digit has that digit, as a reader expects."""
    free = (digit for digit in _DIGITS if digit not in classes[:10])
    return [name if name in _DIGITS else next(free) for name in classes[:10]]


def render(
    title: str,
    summary: Section | None,
    *,
    storage: str,
    keys: Sequence[str],
    classes: Sequence[str],
    cases: pd.DataFrame,
    table: pd.DataFrame,
    labels: Sequence[int] = (),
    constants: Mapping[str, str] | None = None,
    groups: pd.DataFrame | None = None,
) -> bytes:
    """With no summary the page is blind.

    `table` is what it exports, with decisions written into the second and third columns and `constants` added to each
    row. Its first rows have `keys`, under which the browser keeps their decisions, and `labels`. `cases` are those
    shown, with their `row`, `id` and `picture`; and unless blind, `suggested`, `chance`, `flagged` and `copies`.
    `groups` has a row per case.
    """
    data: dict[str, Any] = {
        "blind": summary is None,
        "storage": f"lnrobust/{storage}",
        "keys": list(keys),
        "labels": list(labels),
        "constants": dict(constants or {}),
        "classes": list(classes),
        "digits": _digit_keys(classes),
        "classCells": [escape_cell(name) for name in classes],
        "cases": cases.astype(object).replace({np.nan: None}).to_dict("list"),
        "groups": [
            {"name": name, "values": column.cat.categories.tolist(), "of": column.cat.codes.tolist()}
            for name, column in ({} if groups is None else groups).items()
        ],
        "table": [[escape_cell(cell) for cell in row] for row in (table.columns, *table.to_numpy())],
    }
    return fill("auditing/page.html", title=title, summary=summary, data=data)
