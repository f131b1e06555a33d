"""The docs' examples, run as they are written."""

import json
import os
import re
import runpy
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import lnrobust
from lnrobust.cli.commands import app
from lnrobust.study import load_study
from tests.support import ROOT, TINY_OVERRIDES, blocks, free_port, toy_people

pytestmark = pytest.mark.usefixtures("workspace")

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def lesions(workspace, weights):
    """The files that the guides speak of."""
    people = toy_people(rows=120)
    (workspace / "new-images").mkdir()
    for number, image in enumerate(people["images"]):
        Image.fromarray(image).save(f"new-images/{number}.png")
    table = people["metadata"].rename(columns={"patient_id": "patient"})
    table.assign(image=table.index, diagnosis=people["labels"]).to_csv("lesions.csv", index=False)


def as_the_reader_would(words):
    """Fill in what a guide leaves to its reader. The encoder is a tiny one, and no worker is started."""
    if words[0] in ("audit", "train"):
        return words + [f"--set={key}={value}" for key, value in TINY_OVERRIDES.items()]
    if words[0] == "predict":
        return [word.replace("RUN_ID", lnrobust.status("train-lesions")["run_id"][0]) for word in words]
    if words[0] == "readings":
        cases = pd.DataFrame(json.loads(Path(words[1], "key.json").read_text())["cases"])
        for name in words[2:]:
            cases.rename(columns={"label": "reading"}).to_csv(name)
    return [*words, "--workers=0"] if words[0] in ("run", "tune") else words


@pytest.mark.usefixtures("lesions")
@pytest.mark.parametrize("page", ["../README.md", "studies.md", "audit.md", "models.md", "tuning.md"])
def test_a_guides_commands_run(workspace, page):
    if page == "tuning.md":
        (workspace / "search.yaml").write_text(blocks(page, "yaml")[0] + "training: {epochs: 2}")
    commands = re.findall(r"^(?:\.venv/bin/)?lnrobust (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    assert len(commands) >= 2
    for command in commands:
        words = as_the_reader_would(shlex.split(command, comments=True))
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, (command, result.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_study_file_and_link_is_valid(page):
    for text in blocks(page, "yaml"):
        missing = {"name": "shown", "data": "digits"}.items()
        added = "".join(f"{key}: {value}\n" for key, value in missing if not re.search(f"^{key}:", text, re.MULTILINE))
        Path("shown.yaml").write_text(added + text)
        load_study("shown.yaml")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_the_reference_is_what_the_code_declares():
    written = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))["reference"]()
    assert written == (ROOT / "docs" / "reference.md").read_text(), "run python docs/write_reference.py"


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["tcp", "tls"])
def test_the_clusters_commands_run(workspace, protocol):
    _, _, cluster, certificates = blocks("team.md", "sh")
    script = cluster.replace("8786", str(port := free_port())).replace("tcp:", f"{protocol}:")
    if protocol == "tls":
        stranger = f"env -i PATH=$PATH lnrobust run demo --scheduler tcp://127.0.0.1:{port} || echo refused $?"
        script = certificates + script + stranger
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "TMPDIR": str(workspace)}
    with Path("output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", script], env=environment, stdout=output, stderr=output, start_new_session=True
        )
        status = shell.wait()
    os.killpg(shell.pid, signal.SIGKILL)
    said = Path("output").read_text()
    assert status == 0, said
    assert list(lnrobust.status("demo")["status"]) == ["done"] * 24
    assert ("refused 2" in said) == (protocol == "tls")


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


def test_the_audit_example_ranks_its_planted_errors_first():
    exec(blocks("audit.md", "python")[0], names := {})
    assert {"0", "1", "2"} <= set(names["audit"].issues["id"].head(5))


def test_a_new_study_file_takes_any_name_and_source_and_replaces_nothing():
    path = lnrobust.new("no: #1", data="a [b]: c.npz")
    assert (load_study(path).name, load_study(path).data.source) == ("no: #1", "a [b]: c.npz")
    path.write_text(re.sub(r"(?m)^( *)# (?=label|unit|attributes|size|tune| )", r"\1", path.read_text()))
    assert (load_study(path).data.size, list(load_study(path).tune.search)) == (64, ["training"])
    with pytest.raises(lnrobust.InputError, match="exists"):
        lnrobust.new(path)
    assert load_study(lnrobust.new("copy", like="demo")) == load_study("demo", overrides={"name": "copy"})
