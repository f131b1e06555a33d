"""The MLflow store: what a run holds, servers, moves, deletions and the stored format."""

import shutil
import subprocess
import tarfile
from functools import partial

import pandas as pd
import psutil
import pytest

import lnrobust
from lnrobust import InputError
from lnrobust.tracking import Store
from lnrobust.tracking.records import FORMAT_TAG
from lnrobust.tracking.server import ServerIndex, all_pages
from tests.support import COMMAND, ROOT, answers, free_port, run, study_log, wait_until

pytestmark = pytest.mark.usefixtures("workspace")


def test_a_run_holds_settings_curves_scores_files_and_provenance():
    run_id = run(strategies=["mind-ct"], rates=[0.2])["run_id"][0]
    client = Store().client
    stored = client.get_run(run_id)
    assert stored.info.run_name == "mind-ct · symmetric 20% · compact · seed 0"
    expected = {"strategy": "mind-ct", "strategy.agreement": "0.1", "rate": "0.2", "training.learning_rate": "0.002"}
    assert expected.items() <= stored.data.params.items()
    assert {"balanced_accuracy", "accuracy", "auc", "recall/2", "detector/loss-gmm/auc"} <= stored.data.metrics.keys()
    assert [point.step for point in client.get_metric_history(run_id, "val_balanced_accuracy")] == [1, 2]
    assert {"mask.csv", "predictions.csv", "confusion.csv"} <= {each.path for each in client.list_artifacts(run_id)}
    assert {"version.torch", "device", "precision", FORMAT_TAG} <= stored.data.tags.keys()


def test_a_moved_store_reads_and_writes_where_it_now_lies(workspace, monkeypatch):
    run(rates=[0.2])
    moved = (workspace / "mlruns").rename(workspace / "100% moved? é")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(moved))
    run(rates=[0.2], seeds=[0, 1])
    assert len(lnrobust.report("toy").results) == len(list(moved.rglob("mask.csv"))) == 2
    assert not (workspace / "mlruns").exists()


def test_what_was_deleted_in_the_ui_is_run_again():
    first, client = run(seeds=[0, 1]), Store().client
    client.delete_run(first["run_id"][0])
    assert list(lnrobust.status("toy")["status"]) == ["missing", "done"]
    assert list(run(seeds=[0, 1])["run_id"] == first["run_id"]) == [False, True]
    client.delete_experiment(client.get_experiment_by_name("toy").experiment_id)
    assert list(run(seeds=[0])["status"]) == ["done"]
    assert len(study_log().runs()) == 1


@pytest.mark.parametrize("name", ["predictions.csv", "mask.csv", "*.npy"])
def test_a_report_survives_a_lost_file_and_says_so(workspace, name):
    cells = run(seeds=[0, 1], rates=[0.2], detectors=["rarity"])
    next(workspace.glob(f"mlruns/**/{cells['run_id'][0]}/**/{name}")).unlink()
    report = lnrobust.report("toy")
    assert list(report.tables["unfinished"]["seed"]) == [0]
    assert list(report.detectors["seed"]) == [1]


def test_searches_follow_every_page():
    run(seeds=[0, 1, 2], training={"epochs": 1})
    client = Store().client
    search = partial(client.search_runs, [client.get_experiment_by_name("toy").experiment_id], max_results=1)
    assert len({each.info.run_id for each in all_pages(search)}) == 4  # with the overview


def test_searching_the_database_directly_finds_what_mlflow_finds():
    cells, store = run(seeds=[0, 1, 2], rates=[0.2], detectors=["rarity"], training={"epochs": 1}), Store()
    run(name="other"), run(name="deleted")
    store.client.delete_experiment(store.index.experiment_id("deleted"))
    store.client.delete_run(cells["run_id"][0])
    store.client.set_terminated(cells["run_id"][1], "FAILED")

    def seen(index):
        ids = [index.experiment_id(name) for name in ("toy", "TOY", "deleted", "Default")]
        runs = {each.id: each for each in index.search(ids[0], "lnrobust.kind", "cell")}
        return sorted(index.study_names()), ids, runs

    assert seen(store.index) == seen(ServerIndex(store.client))
    assert seen(store.index)[2].keys() == set(cells["run_id"][1:])


def test_reading_never_creates_a_store_and_a_wrong_name_gets_a_hint(workspace):
    with pytest.raises(InputError, match="there is no store"):
        lnrobust.report("toy", tracking_uri="elsewhere")
    assert not (workspace / "elsewhere").exists()
    run()
    with pytest.raises(InputError, match="Did you mean 'toy'"):
        lnrobust.report("toys")


def test_a_newer_format_is_refused():
    Store().client.set_tag(run()["run_id"][0], FORMAT_TAG, "99")
    with pytest.raises(InputError, match="newer lnrobust"):
        lnrobust.status("toy")


@pytest.mark.parametrize("archive", sorted((ROOT / "tests" / "stores").glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_store_of_each_released_format_opens_whole(workspace, archive):
    """Each archive holds a study, its data, its store, and the tables and predictions that its own release gave."""
    shutil.rmtree(workspace / "mlruns")
    with tarfile.open(archive) as content:
        content.extractall(workspace, filter="data")
    assert set(lnrobust.run("study.yaml", dry_run=True, quiet=True)["status"]) == {"done"}
    report = lnrobust.report("study.yaml")
    for name in ("results.csv", "detectors.csv"):
        then, now = pd.read_csv(name), pd.read_csv(report.page.with_name(name))
        pd.testing.assert_frame_equal(now[then.columns], then)
    predicted = lnrobust.predict(report.results["run_id"][0], "toy.npz", quiet=True)
    pd.testing.assert_frame_equal(
        predicted, pd.read_csv("predictions.csv", dtype=predicted.dtypes.to_dict()), atol=1e-4
    )


def test_the_ui_shows_a_cells_curves_and_mask_on_loopback(page):
    run_id, port = run(rates=[0.2])["run_id"][0], free_port()
    experiment = Store().client.get_run(run_id).info.experiment_id
    process = psutil.Popen([*COMMAND, "ui", "--port", str(port)], stderr=subprocess.PIPE, text=True)
    try:
        next(line for line in process.stderr if f"http://127.0.0.1:{port}" in line)
        servers = process.children(recursive=True)
        listening = [each.laddr for one in servers for each in one.net_connections() if each.status == "LISTEN"]
        assert {address.ip for address in listening} == {"127.0.0.1"}
        page.set_default_timeout(90_000)
        address = f"http://127.0.0.1:{port}/#/experiments/{experiment}/runs/{run_id}"
        page.goto(f"{address}/model-metrics")
        page.get_by_placeholder("Search metric charts").fill("train_loss")
        page.locator(".scatterlayer path.js-line").first.wait_for(state="attached")
        page.goto(f"{address}/artifacts/mask.csv")
        page.get_by_text("given_label").first.wait_for()
    finally:
        process.terminate()
        said = process.communicate()[1]
    assert said == "Stopped.\n"
    wait_until(lambda: not answers(port), 20)
