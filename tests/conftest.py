import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import TINY_ENCODER, require

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.setenv("LNROBUST_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    require(folder.is_dir(), "the real data sets in ../shared")
    return folder


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from lnrobust.tracking.embedded import create_database

    folder = tmp_path_factory.mktemp("empty")
    create_database(folder / "mlflow.db")
    return folder


@pytest.fixture
def workspace(tmp_path, monkeypatch, empty_store):
    """A current folder with an empty ./mlruns, copied because making one takes a second."""
    shutil.copytree(empty_store, tmp_path / "mlruns")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def weights_folder(tmp_path_factory):
    import timm
    import torch
    from safetensors.torch import save_file

    folder, name = tmp_path_factory.mktemp("weights"), TINY_ENCODER["encoder"]
    (folder / name).mkdir()
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        save_file(timm.create_model(name).state_dict(), folder / name / "model.safetensors")
    return folder


@pytest.fixture
def weights(weights_folder, monkeypatch):
    """A folder of weights in place of the hub, holding a tiny encoder that was never trained."""
    monkeypatch.setenv("LNROBUST_WEIGHTS", str(weights_folder))
    return weights_folder


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    path = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium on the PATH")
    with sync_playwright() as playwright:
        # No host but this one resolves, so a page that needs the network shows it.
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=path, args=arguments)
        yield browser.new_page(viewport={"width": 1400, "height": 1000})
        browser.close()
