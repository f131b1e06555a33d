"""Reports, from real stores."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as reference

import lnrobust
from lnrobust.strategies import ERM, STRATEGIES
from lnrobust.tracking import Store, artifacts
from tests.support import QUICK, run, stored_file, toy_arrays, toy_people

pytestmark = pytest.mark.usefixtures("workspace")

HOSTILE = ['=HYPERLINK("x")', "<script>document.title='run'</script>", "50% & $a_b$, é\\"]
ONE_EPOCH = QUICK | {"epochs": 1}


def read(run_id, name):
    return pd.read_csv(io.BytesIO(stored_file(run_id, name)))


def files(report, pattern):
    return {path.stem for path in report.page.parent.glob(pattern)}


def test_the_whole_comparison_agrees_with_independent_sums_and_shows_offline(page):
    options = {"endpoint": {"noise": "instance", "rate": 0.4}, "contrasts": [["mind", "erm"], ["loss-gmm", "rarity"]]}
    grid = {"noise": ["symmetric", "instance"], "rates": [0, 0.2, 0.4], "seeds": [0, 1]}
    run(**grid, strategies=["erm", "fc", "mind"], report=options, training=ONE_EPOCH)
    report = lnrobust.report("toy")
    results = pd.read_csv(report.page.with_name("results.csv"))
    assert " ".join(results.columns[:11]) == (
        "noise rate seed network strategy balanced_accuracy accuracy auc realised_rate seconds run_id"
    )
    assert " ".join(report.detectors.columns[:10]) == (
        "noise rate seed network detector auc within_label_auc average_precision precision recall"
    )
    cell = results.iloc[-1]
    stored = read(cell["run_id"], artifacts.PREDICTIONS)
    assert cell["balanced_accuracy"] == pytest.approx(reference.balanced_accuracy_score(*stored.iloc[:, 1:3].T.values))

    noisy = results[results["rate"] > 0]
    blocks = noisy.pivot(index=["noise", "rate", "seed"], columns="strategy", values="balanced_accuracy")
    table = report.tables["comparison"].set_index("strategy").loc[blocks.columns]
    clean = results.query("rate == 0 and strategy == 'erm'")["balanced_accuracy"].mean()
    assert list(table["n"]) == [8] * 3
    assert list(table["SD"]) == pytest.approx(list(blocks.std()))
    assert list(table["degradation"]) == pytest.approx(list(clean - blocks.mean()))
    endpoint = report.tables["endpoint"].set_index("strategy")["mean"]
    assert endpoint.to_dict() == pytest.approx(blocks.loc["instance", 0.4].mean().to_dict())
    contrast = report.tables["contrasts"].iloc[0]
    assert contrast["A − B"] == pytest.approx((blocks["mind"] - blocks["erm"]).mean())
    assert contrast["p (Wilcoxon)"] == pytest.approx(stats.wilcoxon((blocks["mind"] - blocks["erm"]).round(12)).pvalue)

    assert all("n" in frame or name == "setup" or name == "single-class" for name, frame in report.tables.items())
    assert files(report, "tables/*.csv") == files(report, "tables/*.tex") == set(report.tables)
    figures = {"balanced-accuracy", "critical-difference", "contrasts", "matched-rates", "confusion"}
    figures |= {"detector-auc", "detector-precision", "detector-calibration"}
    assert files(report, "figures/*.png") == files(report, "figures/*.pdf") == figures

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.page.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [report.page.as_uri()]
    assert page.locator("#findings li").all_inner_texts() == report.findings
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 500).length") == len(figures)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_one_seed_and_one_strategy_give_no_p_value_and_no_nan():
    run(rates=[0.2])
    report = lnrobust.report("toy")
    text = re.sub(r'src="[^"]*"', "", report.page.read_text())
    assert report.findings[0].startswith("Over 1 noisy setting, erm has a mean balanced accuracy of")
    assert "one seed" in text
    assert not re.search(r"\bnan\b|\bp = ", text, re.IGNORECASE)


def test_ties_and_single_class_models_are_named():
    blank = {name: value * ("labels" in name) for name, value in toy_arrays().items()}
    run(blank, strategies=["erm", "fc", "mind"], seeds=list(range(6)), training=ONE_EPOCH)
    report = lnrobust.report("toy")
    assert "erm, fc and mind tie" in report.findings[0]
    assert any("do not clearly differ" in finding for finding in report.findings)
    assert len(report.tables["single-class"]) == report.results["single_class"].sum() == 18


def test_an_empty_study_says_so():
    Store().create("toy")
    assert lnrobust.report("toy").findings == ["There is nothing to report yet."]


def test_failed_and_missing_cells_are_listed_and_left_out_of_comparisons(monkeypatch):
    tries = iter([None, RuntimeError("out of luck"), KeyboardInterrupt()])

    class Unlucky(ERM):
        def prepare(self, evidence):
            if error := next(tries):
                raise error

    monkeypatch.setitem(STRATEGIES.built_in, "unlucky", Unlucky)
    with pytest.raises(KeyboardInterrupt):
        run(strategies=["erm", "unlucky"], seeds=[0, 1, 2])
    report = lnrobust.report("toy")
    assert report.tables["unfinished"][["seed", "status"]].to_numpy().tolist() == [[1, "failed"], [2, "missing"]]
    table = report.tables["comparison"].set_index("strategy")
    assert table[["n", "n shared"]].to_dict("index")["erm"] == {"n": 3, "n shared": 1}
    assert report.findings[0].startswith("Over 1 clean setting")


def test_several_studies_are_compared_on_the_cells_that_they_share():
    first = run(rates=[0.2], seeds=[0, 1, 2])
    second = run(rates=[0.2], seeds=[0, 1], name="short", training=ONE_EPOCH)
    (row,) = lnrobust.report("toy", "short").tables["variant-contrasts"].to_dict("records")
    assert (row["A"], row["B"], row["n"]) == ("short", "toy", 2)
    assert row["A − B"] == pytest.approx((second["balanced_accuracy"] - first["balanced_accuracy"]).mean())


def test_users_text_stays_text(page):
    arrays = {name: np.array(HOSTILE)[v.ravel()] if "labels" in name else v for name, v in toy_arrays().items()}
    name = "../<b>a study</b>"
    run(arrays, name=name, strategies=[{"name": "erm", "label": HOSTILE[1]}, {"name": "fc", "label": "=1+1"}])
    report = lnrobust.report(name)
    assert report.page.parent.parent.name == "reports"
    page.goto(report.page.as_uri())
    assert page.title() == f"{name} · lnrobust"
    assert page.locator("script, b").count() == 0
    assert set(HOSTILE) <= set(page.locator("td").all_text_contents())
    for path in report.page.parent.rglob("*.csv"):
        assert not pd.read_csv(path, dtype=str).stack().dropna().str.startswith("=").any()
    assert r"50\% \& \$a\_b\$, é\textbackslash{}" in (report.page.parent / "tables" / "classes.tex").read_text()


def test_a_new_report_removes_its_own_stale_files_and_no_others(workspace):
    run(rates=[0.2])
    run(name="clean")
    lnrobust.report("toy", out="out")
    (workspace / "out" / "figures" / "mine.png").touch()
    assert files(lnrobust.report("clean", out="out"), "figures/*.png") == {"confusion", "mine"}


def test_dose_response_agrees_with_scikit_learn():
    arrays = toy_people()
    arrays["labels"] = np.where(arrays["labels"] == "well", "No Finding", np.resize(["Mass", "Mass|Edema"], 400))
    data = {"source": "toy", "multi_label": "abnormal"}
    cells = run(arrays, data=data, rates=[0, 0.1, 0.5], seeds=[0, 1], training=ONE_EPOCH)
    report = lnrobust.report("toy")
    stored = [read(run_id, artifacts.PREDICTIONS) for run_id in cells.query("rate == 0.5")["run_id"]]
    row = report.tables["dose-response"].iloc[-1]
    aucs = [reference.roc_auc_score(each["true_label"] == "abnormal", each["p(abnormal)"]) for each in stored]
    f1s = [reference.f1_score(each["true_label"], each["predicted_label"], pos_label="abnormal") for each in stored]
    assert [row["AUC"], row["F1"]] == pytest.approx([np.mean(aucs), np.mean(f1s)], abs=1e-3)
    assert set(report.tables["subclasses"]["subclass"]) == {"Mass", "Edema"}
    assert {"roc", "dose-auc", "dose-f1", "subclasses"} <= files(report, "figures/*.png")
    assert any("first differs from clean" in finding for finding in report.findings)


def test_subgroup_sections_show_the_harm_to_the_group_that_was_hit():
    arrays = toy_people(800, side=16)
    male = (arrays["metadata"]["sex"] == "male").to_numpy()
    arrays["images"][male, :8] = 255  # only a group that can be seen can be singled out
    run(
        arrays,
        data={"source": "toy", "attributes": ["sex"]},
        noise=[{"name": "subgroup", "group": {"sex": "male"}, "target": "well"}],
        rates=[0, 1],
        reduction={"group": {"sex": "male"}, "shares": [0, 0.5]},
        networks=["compact", "lenet-5"],
    )
    report = lnrobust.report("toy")
    groups = report.tables["groups"].set_index(["setting", "network", "class", "group"])["recall"].sort_index()
    assert groups["subgroup 100%", "compact", "ill"].to_dict() == {"sex = female": 1, "sex = male": 0}
    fairness = report.tables["fairness"].set_index(["setting", "network"]).loc["subgroup 100%", "compact"]
    assert [fairness["worst-group recall"], fairness["equalised-odds gap"]] == [0, 1]
    assert {"recall-compact", "precision-lenet-5", "before-after-compact"} <= files(report, "figures/*.png")
    assert set(report.tables["sensitivity"]["network"]) == {"compact", "lenet-5"}


def test_a_swept_balance_gets_a_line_each_against_nominal_and_realised_rates():
    run(toy_people(), noise=[{"name": "balance", "balance": {"sweep": [-1, 0, 1]}}], rates=[0, 0.4], training=ONE_EPOCH)
    report = lnrobust.report("toy")
    table = report.tables["noise-options"]
    assert list(table["noise"]) == [f"balance(balance={value})" for value in (-1, 0, 1)]
    assert list(table["realised rate"]) == pytest.approx([0.2] * 3, abs=0.02)
    assert {"accuracy-by-rate", "accuracy-by-realised-rate"} <= files(report, "figures/*.png")


def test_each_network_degrades_from_its_own_clean_score_and_a_collapsed_one_is_not_called_steady():
    dead = {"name": "two-block", "label": "dead", "training": {"learning_rate": 10}}
    cells = run(toy_arrays(side=12), networks=[dead, "compact", "two-block"], rates=[0, 0.7])
    scores = cells.pivot(index="network", columns="rate", values="balanced_accuracy")
    assert scores.loc["dead"].tolist() == pytest.approx([1 / 3, 1 / 3])
    report = lnrobust.report("toy")
    degradation = report.tables["comparison"].set_index("network")["degradation"]
    assert degradation.to_dict() == pytest.approx((scores[0] - scores[0.7]).to_dict())
    assert "dead loses least" not in next(each for each in report.findings if "loses least" in each)
