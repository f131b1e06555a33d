"""The rules that keep results honest, each tried through the public functions."""

import dataclasses
import gc
import io
import os
import sys
import types

import numpy as np
import pandas as pd
import pytest

import lnrobust
from lnrobust.data import Dataset, Split
from lnrobust.noise import Corruption
from lnrobust.runner import grid, jobs
from lnrobust.runner.plan import plan
from lnrobust.strategies import ERM, STRATEGIES
from lnrobust.study import load_study, stream_seed
from lnrobust.tracking import StudyLog, artifacts
from lnrobust.training import evidence
from tests.support import (
    QUICK,
    SHORT_ROBUST,
    SIX,
    TINY_ENCODER,
    dataset,
    run,
    spy,
    stored_file,
    study,
    study_log,
    toy_arrays,
    toy_people,
)

pytestmark = pytest.mark.usefixtures("workspace")

OWN = """
from lnrobust.strategies import ERM

class Own(ERM):
    def loss(self, logits, batch):
        return {} * super().loss(logits, batch)
"""


def predictions(cells):
    return [stored_file(run_id, artifacts.PREDICTIONS) for run_id in cells["run_id"]]


def keys(arrays=None, **settings):
    planned = plan(load_study(study(**settings)), dataset(arrays))
    return [cell.info.key for setting in planned for cell in setting.cells]


def write_own(folder, factor):
    (folder / "own.py").write_text(OWN.format(factor))
    sys.modules.pop("own", None)


def test_scrambled_answers_give_identical_weights(monkeypatch, weights):
    """The given labels come from a column, so the true training labels and the test split can change alone."""
    fits, arrays, rng = spy(monkeypatch, jobs, "fit"), toy_arrays(), np.random.default_rng(0)
    given = (arrays["train_labels"].ravel() + (np.arange(120) < 24)) % 3
    table = pd.DataFrame({"split": "train", "index": range(120), "reader": given})
    scrambled = {name: rng.permutation(arrays[name]) for name in ("test_images", "test_labels")}
    # As many labels are wrong as before, since the expected rate is a declared privilege; but other ones are.
    scrambled["train_labels"] = ((given + (np.arange(120) >= 96)) % 3)[:, None]
    noise = {"name": "given", "column": "reader"}
    strategies = [*SIX, "forward", SHORT_ROBUST | {"training": {"epochs": 1, "validation": "clean"}}]
    for version in (arrays, arrays | scrambled):
        cells = run(version | {"metadata": table}, noise=[noise], strategies=strategies, training=QUICK | TINY_ENCODER)
        assert set(cells["status"]) == {"done"}
    weights = [[each.detach().numpy() for each in arguments[0].parameters()] for arguments, _, _ in fits]
    assert len(weights) == 16
    for before, after in zip(weights[:8], weights[8:], strict=True):
        assert all((one == other).all() for one, other in zip(before, after, strict=True))


def test_a_strategy_can_reach_no_answer(monkeypatch):
    reached = {}

    class Prying(ERM):
        def on_train_end(self):
            waiting = [self]
            while waiting:
                item = waiting.pop()
                if id(item) not in reached and not isinstance(item, type | types.ModuleType | types.FunctionType):
                    reached[id(item)] = item
                    waiting += gc.get_referents(item)

    monkeypatch.setitem(STRATEGIES.built_in, "prying", Prying)
    data = dataset()
    run(strategies=["prying"], rates=[0.4], seeds=[5])
    found = list(reached.values())
    arrays = [np.asarray(item) for item in found if type(item).__name__ == "ndarray"]
    assert any(np.array_equal(each, data.val.labels) for each in arrays)  # the search does reach the callbacks
    assert not any(isinstance(item, Dataset | Split | Corruption | artifacts.Mask | pd.DataFrame) for item in found)
    assert not any(np.array_equal(each, answer) for each in arrays for answer in (data.train.labels, data.test.labels))
    assert not any(isinstance(item, int) and item == stream_seed(5, "noise") for item in found)


def test_privileges_are_declared_and_reported():
    strategies = [
        *SIX,
        {"name": "mind", "label": "cut-off", "threshold": 0.5},
        {"name": "erm", "label": "stopped", "training": {"keep": "lowest-loss"}},
        {"name": "erm", "label": "noisy", "training": {"keep": "lowest-loss", "validation": "noisy"}},
    ]
    run(strategies=strategies, rates=[0.2])
    rate, validation = "expected rate", "clean validation"
    assert lnrobust.report("toy").tables["compute"].set_index("strategy")["privileges"].to_dict() == {
        **dict.fromkeys(["erm", "fc", "cut-off", "noisy"], "none"),
        **dict.fromkeys(["cl-conf", "mind"], rate),
        **dict.fromkeys(["co-teaching", "mind-ct"], f"{rate}, {validation}"),
        "stopped": validation,
    }


def test_an_undeclared_privilege_cannot_be_used(monkeypatch):
    class Peeking(ERM):
        def prepare(self, evidence):
            self.rate = evidence.expected_rate

    monkeypatch.setitem(STRATEGIES.built_in, "peeking", Peeking)
    cells = run(strategies=["peeking", "co-teaching"], rates=[0.2])
    assert list(cells["status"]) == ["failed", "done"]
    assert "not declared" in cells["cause"][0]


def test_a_strategy_is_told_the_overall_share_not_the_nominal_rate(monkeypatch):
    fits = spy(monkeypatch, jobs, "fit")
    noise = {"name": "subgroup", "group": {"sex": "male"}, "target": "well"}
    cells = run(toy_people(), noise=[noise], rates=[0.4], strategies=["co-teaching"])
    assert fits[0][0][4].expected_rate == pytest.approx(cells["realised_rate"][0])
    assert 0.05 < cells["realised_rate"][0] < 0.15


def test_noisy_validation_labels_are_as_noisy_as_the_training_labels(monkeypatch):
    fits = spy(monkeypatch, jobs, "fit")
    run(noise=[{"name": "symmetric", "exact": True}], rates=[0.4], training=QUICK | {"validation": "noisy"})
    assert (fits[0][1]["val"].labels != dataset().val.labels).mean() == 0.4


def test_comparisons_are_paired_and_seed_zero_is_a_seed():
    cells = run(strategies=["erm", "fc"], rates=[0.3], seeds=[0, 1])
    masks = [stored_file(run_id, artifacts.MASK) for run_id in cells["run_id"]]
    assert masks[0] == masks[1] != masks[2] == masks[3]
    assert predictions(run(strategies=["fc", "erm"], rates=[0.3], seeds=[1, 0], rerun=["erm", "fc"])[::-1]) == (
        predictions(cells)
    )


def test_numbers_depend_on_neither_the_workers_nor_the_cache(workspace, monkeypatch):
    settings = {"strategies": ["mind-ct", "erm"], "rates": [0.3], "noise": ["instance"], "seeds": [0, 1]}
    settings["training"] = QUICK | {"precision": "auto"}
    alone = predictions(run(**settings))
    monkeypatch.setenv("LNROBUST_CACHE", str(workspace / "other"))
    again = lnrobust.run(study(**settings), data=toy_arrays(), workers=2, device="cpu", rerun=settings["strategies"])
    assert predictions(again) == alone


def test_the_report_warns_of_pairs_that_differ_in_precision():
    run(strategies=["erm", {"name": "fc", "training": {"precision": "bf16"}}])
    assert any("differ in precision" in warning for warning in lnrobust.report("toy").warnings)


def test_keys_are_pinned():
    """A change here makes every user's stored cells run again."""
    arrays = {
        f"{split}_{part}": values
        for split in ("train", "val", "test")
        for part, values in {"images": np.arange(256, dtype=np.uint8).reshape(4, 8, 8), "labels": [0, 1, 0, 1]}.items()
    }
    assert keys(arrays, training={}, rates=[0, 0.2], strategies=["erm", "mind-ct"]) == [
        "40946b0f46a711ae774b0104",
        "c4f471b3308608822b784b41",
        "5e31cf6ee13c3722d412c59c",
        "bed1ba95718823628c05a8e8",
    ]


def test_a_key_follows_content_and_settings_but_not_names_or_spelling():
    plain, other = keys(training={}), toy_arrays()
    other["train_images"][0, 0, 0, 0] ^= 1
    assert keys(name="another", training={"epochs": 7}, strategies=[{"name": "erm", "label": "mine"}]) == plain
    assert keys(training={"warmup_epochs": 5}, noise=["instance"]) == plain  # neither touches a clean ERM cell
    changed = [keys(other, training={}), keys(training={"precision": "fp32"}), keys(training={}, seeds=[1])]
    assert len({plain[0], *(each[0] for each in changed)}) == 4


def test_editing_a_users_module_reruns_its_cells_and_supersedes_the_old(workspace, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write_own(workspace, 1)
    first = run(strategies=["erm", "own:Own"])
    write_own(workspace, 20)
    second = run(strategies=["erm", "own:Own"])
    assert list(first["run_id"] == second["run_id"]) == [True, False]
    report = lnrobust.report("toy")
    assert set(report.results["run_id"]) == set(second["run_id"])
    assert any("1 superseded run" in warning for warning in report.warnings)


def test_resuming_trains_only_what_is_missing(monkeypatch):
    first = run(seeds=[0, 1])
    fits = spy(monkeypatch, jobs, "fit")
    assert list(run(seeds=[0, 1, 2], dry_run=True)["status"]) == ["done", "done", "missing"]
    assert list(run(seeds=[0, 1, 2])["run_id"][:2]) == list(first["run_id"])
    assert len(fits) == 1


def test_a_run_that_was_cut_off_while_it_was_logged_is_done_again(monkeypatch):
    def cut_off(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(StudyLog, "_log", cut_off)
        with pytest.raises(KeyboardInterrupt):
            run()
    assert list(lnrobust.status("toy")["status"]) == ["missing"]
    run()
    assert [each.finished for each in study_log().runs()] == [True]


def test_a_report_neither_mixes_nor_hides():
    run(seeds=[0, 1])
    run(seeds=[0], strategies=["fc"])
    run(seeds=[0], training=QUICK | {"epochs": 1})
    run(toy_arrays(seed=1), seeds=[0])
    replaced = run(seeds=[1], rerun=["erm"])
    report = lnrobust.report("toy")
    counts = report.results.groupby("variant", sort=False)["strategy"].agg(list)
    assert list(counts) == [["erm", "erm", "fc"], ["erm"], ["erm"]]
    assert replaced["run_id"][0] in set(report.results["run_id"])
    assert any("1 superseded run" in warning for warning in report.warnings)


def test_the_warm_up_is_computed_once_and_a_damaged_one_again(workspace, monkeypatch):
    folds = spy(monkeypatch, evidence, "fit")
    first = run(strategies=["fc", "mind"], rates=[0.2])
    run(strategies=["cl-conf"], rates=[0.2], name="another")
    assert len(folds) == 2
    (cached,) = (workspace / "cache" / "warmup").glob("*.npz")
    os.truncate(cached, 100)
    assert predictions(run(strategies=["fc", "mind"], rates=[0.2], rerun=["fc", "mind"])) == predictions(first)
    assert len(folds) == 4


def test_a_new_group_or_detector_needs_no_retraining(monkeypatch):
    run(toy_people(), rates=[0.2])
    fits = spy(monkeypatch, jobs, "fit")
    run(toy_people(), rates=[0.2], data={"source": "toy", "attributes": ["sex"]}, detectors=["rarity"])
    report = lnrobust.report("toy")
    assert not fits
    assert set(report.tables["groups"]["group"]) == {"sex = female", "sex = male"}
    assert list(report.detectors["detector"]) == ["rarity"]


def test_one_vocabulary():
    cells = run(rates=[0.3], noise=[{"name": "asymmetric"}])
    mask = pd.read_csv(io.BytesIO(stored_file(cells["run_id"][0], artifacts.MASK)))
    assert list(mask) == ["row", "true_label", "given_label", "flipped", "flip_probability"]
    assert list(mask["flipped"]) == list(mask["given_label"] == (mask["true_label"] + 1) % 3)
    assert mask["flipped"].mean() == pytest.approx(cells["realised_rate"][0])
    assert {"true_labels", "given_labels"} <= {field.name for field in dataclasses.fields(Corruption)}


def test_no_patient_id_reaches_the_store(workspace):
    import gzip

    run(toy_people(), rates=[0.2], data={"source": "toy", "attributes": ["sex"]}, strategies=["mind"])
    lnrobust.report("toy")
    files = [path for path in (workspace / "mlruns").rglob("*") if path.is_file()]
    contents = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files]
    assert any(b"female" in content for content in contents)
    assert not any(b"secret-" in content for content in contents)


def test_a_cell_that_fails_or_diverges_is_recorded_and_the_others_go_on(monkeypatch):
    class Broken(ERM):
        def loss(self, logits, batch):
            raise RuntimeError("no such loss")

    class Unstable(ERM):
        def loss(self, logits, batch):
            return super().loss(logits, batch) * float("inf")

    monkeypatch.setitem(STRATEGIES.built_in, "broken", Broken)
    monkeypatch.setitem(STRATEGIES.built_in, "unstable", Unstable)
    for _ in range(2):
        cells = run(strategies=["broken", "unstable", "erm"])
    assert list(cells["status"]) == ["failed", "failed", "done"]
    assert list(cells["cause"].str[:27]) == ["RuntimeError: no such loss", "Diverged: training diverged", ""]
    assert b"test_rules.py" in stored_file(cells["run_id"][0], "traceback.txt")
    assert len(study_log().runs()) == 3


def test_a_failed_noise_model_or_warm_up_fails_only_what_needs_it(monkeypatch):
    def fail(*_):
        raise MemoryError("full")

    monkeypatch.setattr(evidence.Supplier, "out_of_fold", fail)
    cells = run(strategies=["erm", "fc"], rates=[0.2])
    assert list(cells["status"]) == ["done", "failed"]
    assert cells["cause"][1] == "in the warm-up: MemoryError: full"
    monkeypatch.setattr(grid, "corrupt", fail)
    assert run(seeds=[1])["cause"][0] == "in the noise model: MemoryError: full"


def test_reduction_drops_one_groups_rows_and_larger_shares_drop_more():
    arrays, reduction = toy_people(), {"group": {"sex": "male"}, "shares": [0, 0.5, 1]}
    cells, male = run(arrays, reduction=reduction), dataset(arrays).train.select({"sex": "male"})
    kept = [pd.read_csv(io.BytesIO(stored_file(run_id, artifacts.MASK)))["row"] for run_id in cells["run_id"]]
    assert [male[rows].sum() for rows in kept] == [male.sum(), male.sum() - round(male.sum() / 2), 0]
    assert {(~male[rows]).sum() for rows in kept} == {(~male).sum()}
