"""The docs' examples, run as they are written."""

import re
import sys

import pytest

import lnrobust
from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("workspace")

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_example_strategy_runs_and_editing_it_reruns_its_cells(workspace, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source = blocks("extending.md", "python")[0]
    (workspace / "mine.yaml").write_text(blocks("extending.md", "yaml")[0])
    (workspace / "bootstrap.py").write_text(source)
    first = lnrobust.run("mine.yaml", workers=0, quiet=True)
    assert first["balanced_accuracy"].min() > 0.8
    del sys.modules["bootstrap"]
    (workspace / "bootstrap.py").write_text(source.replace("1 - evidence", "0.9 - evidence"))
    assert list(lnrobust.run("mine.yaml", dry_run=True, quiet=True)["status"]) == ["done", "missing", "missing"]
    del sys.modules["bootstrap"]


@pytest.mark.parametrize("page", ["studies.md", "models.md"])
def test_the_python_examples_run(workspace, page):
    exec(blocks(page, "python")[0], {})
    assert set(lnrobust.status()["status"]) == {"done"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
