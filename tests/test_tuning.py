"""Searches: what is searched, what they may see, resuming, and what they leave."""

import signal
from pathlib import Path

import numpy as np
import pytest

import lnrobust
from lnrobust import InputError
from lnrobust.runner.jobs import Train
from lnrobust.study import Study, read_study_file
from lnrobust.tracking import Store
from lnrobust.training.evidence import Supplier
from lnrobust.tuning.space import spaces
from lnrobust.tuning.trials import Trial, floor, propose
from tests.support import QUICK, spy, start, study, toy_arrays, write_study

pytestmark = pytest.mark.usefixtures("workspace")

RATE = {"training": {"learning_rate": {"low": 1e-7, "high": 1e-2, "log": True}}}


def tune(trials, arrays=None, **keys):
    return lnrobust.tune(study(**keys), data=arrays or toy_arrays(), trials=trials, workers=0, quiet=True)


def space_of(strategy, search=None, **keys):
    return spaces(Study.parse(study(strategies=[strategy], tune={"search": search or {}}, **keys), "test"))[0]


def stored_runs(kind, name="toy"):
    client = Store().client
    return client.search_runs([client.get_experiment_by_name(name).experiment_id], f"tags.`lnrobust.kind` = '{kind}'")


def test_a_search_of_mind_ct_from_its_defaults_to_a_report_that_says_so(workspace, monkeypatch):
    warm_up_folds = spy(monkeypatch, Supplier, "_fit")
    file = write_study(workspace, strategies=["erm", "mind-ct"], rates=[0.3], seeds=[0, 1], tune={"prune": False})
    done = lnrobust.tune(file, trials=6, workers=0, quiet=True)
    assert tuple(done.trials.loc[0, ["agreement", "threshold"]]) == (0.1, "rate")
    assert len(warm_up_folds) == 2 * 2
    winner = done.trials.loc[done.trials["val_balanced_accuracy"].idxmax()]
    assert done.best == {"mind-ct": dict(winner[["agreement", "threshold"]])}
    assert {path.stem for path in done.page.parent.glob("figures/**/*.png")} == {"history", "importances", "surface"}
    (parent,) = stored_runs("search")
    assert [run.data.tags["mlflow.parentRunId"] for run in stored_runs("trial")] == [parent.info.run_id] * 6

    assert done.best["mind-ct"].items() <= read_study_file(done.study)["strategies"][1].items()
    monkeypatch.chdir(workspace / "reports")
    cells = lnrobust.run(done.study, workers=0, quiet=True)
    tuned = Store().client
    curves = [tuned.get_run(each).data.metrics["val_balanced_accuracy"] for each in cells["run_id"][1::2]]
    assert np.mean(curves) == pytest.approx(winner["val_balanced_accuracy"])
    warnings = " ".join(lnrobust.report(done.study).warnings)
    assert "in 6 trials, by clean validation labels, on toy at symmetric 30%, with the seeds [0, 1]" in warnings
    assert "erm was tuned" not in warnings


def test_a_search_never_holds_the_test_split(monkeypatch):
    arrays, trained = toy_arrays(), spy(monkeypatch, Train, "__call__")
    first = tune(1, arrays, strategies=["gce"], rates=[0.3])
    assert "No trial beat the defaults, q = 0.7" in first.findings[0]
    scrambled = arrays | {"test_images": 255 - arrays["test_images"], "test_labels": arrays["test_labels"][::-1]}
    assert tune(1, scrambled, strategies=["gce"], rates=[0.3]).trials.equals(first.trials)
    (((job, _), _, _),) = trained  # with another test split it is even the same search
    assert np.array_equal(job.to_predict.read(), arrays["val_images"])


def test_every_strategy_gets_as_many_trials_and_poor_ones_are_pruned():
    training = QUICK | {"epochs": 4}
    done = tune(9, strategies=["erm", "gce", "oracle"], training=training, tune={"search": RATE})
    assert done.trials["strategy"].value_counts().to_dict() == {"erm": 9, "gce": 9}
    pruned, complete = (done.trials.query(f"state == '{state}'") for state in ("pruned", "complete"))
    assert pruned["training.learning_rate"].median() < complete["training.learning_rate"].median()
    client = Store().client
    lengths = {
        len(client.get_metric_history(run.info.run_id, "curve/setting 1"))
        for run in stored_runs("trial")
        if run.data.tags["state"] == "pruned"
    }
    assert lengths <= {2, 3}


def test_the_floor_is_the_median_standing_from_half_way():
    done = [
        Trial(number=0, values={}, state="complete", scores=[first, 0.5], curves=[[], [0.1, 0.4, 0.3, 0.5]])
        for first in (0.2, 0.4, 0.6, 0.9)
    ]
    assert floor(done, [0.45], 4, last=True) == pytest.approx((-np.inf, 0.45, 0.45))
    assert floor(done, [0.45], 2, last=False) == pytest.approx((0.45, 0.55))
    assert floor(done[:3], [0.45], 4, last=True) == ()


def test_proposals_close_in_on_a_peak():
    space, trials = space_of("gce"), []
    for number in range(30):
        values = propose(space, trials, seed=number)
        trials.append(Trial(number=number, values=values, state="complete", scores=[-abs(values["q"] - 0.25)]))
    assert np.median([-trial.score for trial in trials[-15:]]) < 0.1


def test_after_sigkill_a_search_goes_on_to_the_same_trials(workspace):
    file = write_study(workspace, strategies=["gce"], rates=[0.3], training=QUICK | {"epochs": 6})
    process = start("tune", file, "--trials", "8", "--workers", "0")
    next(line for line in process.stderr if line.startswith("[3/"))
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert 3 <= len(stored_runs("trial")) < 8
    resumed = lnrobust.tune(file, trials=8, workers=0, quiet=True)
    assert len(stored_runs("trial")) == 8
    whole = lnrobust.tune(file, trials=8, workers=0, quiet=True, overrides={"name": "undisturbed"})
    assert resumed.trials.equals(whole.trials)


def test_a_trial_that_diverges_is_a_result_and_one_that_fails_is_tried_again(monkeypatch):
    search = {"search": {"training": {"learning_rate": [1e30]}}}
    with monkeypatch.context() as broken:
        broken.setattr("lnrobust.runner.jobs.fit", None)
        assert list(tune(2, tune=search).trials["state"]) == ["failed"] * 2
        assert not Path("toy-tuned.yaml").exists()
    assert list(tune(2, tune=search).trials["state"]) == ["complete", "diverged"]
    assert len(stored_runs("trial")) == 2


def test_any_option_recipe_value_or_network_option_can_be_searched():
    search = {
        "network": {"dropout": "declared"},
        "training": {"epochs": {"low": 1, "high": 3}, "augment": {"shift": {"low": 0, "high": 0.2}}},
        "mind": {"threshold": "fixed", "detector": ["loss-gmm", {"name": "combined", "cross_fit": True}]},
    }
    keys = {"training": QUICK | {"augment": {"rotation": 10}}, "rates": [0.2]}
    space = space_of("mind", search, **keys)
    values = propose(space, [], seed=0)
    assert set(values) == {"network.dropout", "training.epochs", "training.augment.shift", "detector"}
    assert isinstance(values["training.epochs"], int)
    assert space.entry_at(values)["training"]["augment"]["rotation"] == 10
    done = tune(2, strategies=["mind"], tune={"search": search}, **keys)
    assert list(done.trials["state"]) == ["complete"] * 2
    assert list(lnrobust.run(done.study, data=toy_arrays(), workers=0, quiet=True)["status"]) == ["done"]


def test_a_strategys_network_options_act_like_the_networks_own():
    def auc(**keys):
        return lnrobust.run(study(**keys), data=toy_arrays(side=4), workers=0, quiet=True)["run_id"][0]

    own = auc(strategies=[{"name": "erm", "network": {"dropout": 0.9}}])
    assert own == auc(networks=[{"name": "compact", "dropout": 0.9}]) != auc()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"strategies": ["erm"]}, "none of the study's strategies declares"),
        ({"tune": {"search": {"gec": {"q": "declared"}}}}, "Did you mean 'gce'"),
        ({"tune": {"search": {"training": {"epoch": [1, 2]}}}}, "Did you mean 'epochs'"),
        ({"tune": {"search": {"gce": {"q": {"low": 0.5, "high": 2}}}}}, "q = 2"),
        ({"tune": {"search": {"gce": {"q": {"low": 0.5, "high": 0.2}}}}}, "`low` must be under"),
        ({"tune": {"search": {"training": {"epochs": "declared"}}}}, "give `{low"),
        ({"tune": {"search": {"training": {"validation": ["clean", "noisy"]}}}}, "cannot be searched"),
        ({"strategies": [{"name": "gce", "q": {"sweep": [0.3, 0.5]}}]}, "swept"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_any_trial(keys, cause):
    with pytest.raises(InputError, match=cause):
        tune(2, **{"strategies": ["gce"]} | keys)
    assert Store().find("toy") is None


def test_the_users_own_study_file_is_never_replaced(workspace):
    file = write_study(workspace, strategies=["gce"])
    with pytest.raises(InputError, match="not a file that `tune` may replace"):
        lnrobust.tune(file, out=file, workers=0)
