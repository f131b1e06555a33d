"""Installed outside the checkout, into a new environment, the product does its main job."""

import os
import subprocess
import sys

import pandas as pd
import pytest

from tests.support import ROOT, require

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_a_bundled_study_and_a_new_one(programs, tmp_path, origin):
    def call(program, *arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(
            [programs / program, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    call("pip", "uninstall", "--yes", "lnrobust")
    if origin == "wheel":
        call("pip", "wheel", "--no-deps", ROOT)
        call("pip", "install", "--no-compile", *tmp_path.glob("*.whl"))
    else:
        require((ROOT / ".git").exists(), "a git checkout")
        call("pip", "install", "--no-compile", f"git+{ROOT.as_uri()}")
    assert call("python", "-c", "import lnrobust; print(lnrobust.__file__)").startswith(str(programs.parent))
    call("lnrobust", "run", "demo", "--set", "seeds=[1]")
    call("lnrobust", "new", "mine.yaml")
    call("lnrobust", "run", "mine.yaml", "--set", "seeds=[1]")
    for name, cells in {"demo": 12, "mine": 6}.items():
        results = pd.read_csv(tmp_path / "reports" / name / "results.csv")
        assert len(results) == cells
        assert results["balanced_accuracy"].min() > 0.7
    call("lnrobust", "blind", "digits", "--sample", "5")
    assert "localStorage" in (tmp_path / "blind" / "digits" / "reading.html").read_text()
