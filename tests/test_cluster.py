"""A real Dask scheduler and workers on loopback."""

import sys
from pathlib import Path

import pytest

import lnrobust
from lnrobust import InputError
from lnrobust.runner import shipping
from tests.servers import DaskCluster
from tests.support import (
    QUICK,
    SHORT_ROBUST,
    TINY_ENCODER,
    free_port,
    spy,
    stored_predictions,
    study,
    study_log,
    toy_arrays,
)

pytestmark = [pytest.mark.usefixtures("workspace"), pytest.mark.xdist_group("cluster")]

OWN = """
import os
from pathlib import Path
from lnrobust.strategies import ERM
from lnrobust.study import option

class Own(ERM):
    class Options(ERM.Options):
        marker: str = option("", "The first worker to train this leaves the file and dies")

    def loss(self, logits, batch):
        return super().loss(logits * SCALE, batch)

    def on_train_epoch_end(self):
        if self.options.marker and not Path(self.options.marker).exists():
            Path(self.options.marker).touch()
            os.kill(os.getpid(), 9)
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_worker()
        cluster.add_worker()
        yield cluster


@pytest.fixture
def own(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(scale):
        sys.modules.pop("own", None)
        Path("own.py").write_text(f"{OWN}\nSCALE = {scale}\n")

    yield write
    sys.modules.pop("own", None)


def both(cluster, **keys):
    """Run a study on the cluster and in this process, and return whether all predictions are the same."""
    for name, where in {"remote": {"scheduler": cluster.address}, "local": {"workers": 0}}.items():
        cells = lnrobust.run(study(name=name, **keys), data=toy_arrays(), quiet=True, **where)
        assert set(cells["cause"]) == {""}
    return stored_predictions("remote") == stored_predictions("local")


@pytest.mark.usefixtures("weights")
def test_the_numbers_are_a_local_runs_and_data_reaches_each_worker_once(cluster, monkeypatch):
    monkeypatch.setattr(shipping, "_CHUNK_BYTES", 200_000)
    asked = spy(monkeypatch, shipping.Parcel, "deliveries")
    strategies = ["erm", "mind-ct", "oracle", SHORT_ROBUST]
    assert both(cluster, strategies=strategies, rates=[0.2], seeds=[0, 1], training=QUICK | TINY_ENCODER)
    lacking = [arguments[1] for arguments, _, _ in asked]
    assert 210 <= sum(len(rows) for each in lacking for rows in each.images.values()) <= 2 * 210
    assert 1 <= sum(each.weights for each in lacking) <= 2


def test_a_users_own_class_travels_and_so_does_its_edit(cluster, own):
    for scale in (1, 3):
        own(scale)
        assert both(cluster, strategies=["own:Own"], seeds=[0, 1])


def test_trials_score_as_they_do_locally(cluster):
    found = [
        lnrobust.tune(study(name=name, strategies=["gce"]), data=toy_arrays(), trials=4, quiet=True, **where).trials
        for name, where in {"remote": {"scheduler": cluster.address}, "local": {"workers": 0}}.items()
    ]
    assert found[0].equals(found[1])


def test_a_worker_killed_in_a_cell_costs_only_that_cells_time(cluster, own, workspace):
    own(1)
    assert both(cluster, strategies=["erm", {"name": "own:Own", "marker": str(workspace / "died")}], seeds=[0, 1])
    assert [worker.poll() for worker in cluster.workers].count(-9) == 1
    assert [run.finished for run in study_log("remote").runs()] == [True] * 4


def test_a_scheduler_that_is_not_there_is_refused(monkeypatch):
    monkeypatch.setattr("lnrobust.runner.cluster._CONNECT_SECONDS", 0.5)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(InputError, match=f"no Dask scheduler answers at {address}"):
        lnrobust.run(study(), scheduler=address)
    with pytest.raises(InputError, match="not both"):
        lnrobust.run(study(), scheduler=address, workers=2)
