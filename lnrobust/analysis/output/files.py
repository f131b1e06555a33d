"""From chapters to the files of a report folder."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import matplotlib

from lnrobust.analysis import plots
from lnrobust.analysis.document import Chapter, Plot, Table
from lnrobust.analysis.output.pages import PAGE, fill
from lnrobust.analysis.output.tables import to_latex
from lnrobust.text import to_csv

_DPI = 160


def items_of(chapters: Sequence[Chapter]) -> Iterator[tuple[str, Table | Plot]]:
    """Yield each table and figure with its name in the report, such as `ranks` or `variant/ranks`."""
    for chapter in chapters:
        for item in (item for section in chapter.sections for item in section.items):
            yield str(PurePosixPath(chapter.folder, item.name)), item


def render(title: str, chapters: Sequence[Chapter], remarks: Sequence[str]) -> dict[str, bytes]:
    """Return the files' contents by relative path."""
    files, images = {}, {}
    for name, item in items_of(chapters):
        if isinstance(item, Table):
            files[f"tables/{name}.csv"] = to_csv(item.frame).encode()
            files[f"tables/{name}.tex"] = to_latex(item).encode()
        else:
            png, files[f"figures/{name}.pdf"], inches = _draw(item)
            files[f"figures/{name}.png"] = png
            images[id(item)] = {"data": base64.b64encode(png).decode(), "width": round(100 * inches)}
    values = {"title": title, "chapters": chapters, "remarks": remarks, "image": lambda item: images.get(id(item))}
    return files | {PAGE: fill("analysis/output/page.html", **values)}


def _draw(plot: Plot) -> tuple[bytes, bytes, float]:
    png, pdf = io.BytesIO(), io.BytesIO()
    with matplotlib.rc_context(plots.RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = plot.draw()
        # Laying out is most of the work, so it is done once for both formats.
        figure.set_dpi(_DPI)
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)
        figure.savefig(png, format="png", dpi=_DPI)
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue(), figure.get_figwidth()
