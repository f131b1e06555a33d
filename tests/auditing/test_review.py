"""The review page and the blind page in a real browser, and what becomes of their exports."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score
from statsmodels.stats.proportion import proportion_confint

import lnrobust
from lnrobust import InputError
from lnrobust.auditing import page as pages
from lnrobust.auditing.blind import Key
from lnrobust.data import read
from lnrobust.study import DataOptions
from lnrobust.tracking.artifacts import Predictions
from tests.support import QUICK, cli, stored_file, toy_arrays, toy_people

pytestmark = pytest.mark.usefixtures("workspace")

AWKWARD = ("</script><b>x", '=1+1, "so"')


def listing(source, **options):
    return read(DataOptions(source=str(source), **options))


def labels_of(rows):
    return dict(zip(rows.ids, np.array(rows.classes)[rows.labels], strict=True))


def open_page(page, path):
    problems = []
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    page.goto(path.as_uri())
    return problems


def export(page, path):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(path)
    return Path(path)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@pytest.fixture
def table(workspace):
    """A table of images whose `finding` is wrong in some rows, and embeddings that show the truth."""
    people, folder = toy_people(160, AWKWARD), workspace / "data"
    folder.mkdir()
    names = [f"{row:05}" for row in range(160)]
    for name, pixels in zip(names, people["images"], strict=True):
        Image.fromarray(pixels).save(folder / f"{name}.png")
    frame = people["metadata"].rename(columns={"reader": "finding"}).assign(image_id=names)
    frame.to_csv(folder / "table.csv", index=False)
    return folder / "table.csv", people["images"].reshape(160, -1), people["labels"]


def test_decisions_by_keyboard_survive_a_reload_and_export_as_a_table_that_is_read(page, table):
    path, embeddings, true = table
    done = lnrobust.audit(path, label="finding", by="sex", embeddings=embeddings, quiet=True)
    problems = open_page(page, done.page)
    first = list(done.issues["id"][:4])
    assert page.locator(".id").all_inner_texts()[:4] == first
    assert page.locator("article img").first.evaluate("image => image.naturalWidth") == 8
    assert AWKWARD[0] in page.inner_text("#keys")

    press(page, "s", "k", "d", "d", "u", "2")
    page.reload()
    assert page.inner_text("#count") == "4 of 160 decided"
    Path("downloads").mkdir()
    corrected = export(page, "downloads/corrected.csv")
    assert problems == []

    before, after = listing(path, label="finding"), listing(corrected, label="finding")
    expected = labels_of(before.rows) | {first[0]: true[int(first[0])], first[3]: AWKWARD[1]}
    del expected[first[2]]
    assert labels_of(after.rows) == expected
    assert list(after.sides) == list(before.sides[before.rows.ids != first[2]])
    saved = pd.read_csv(corrected, dtype=str, keep_default_na=False).set_index("image_id")
    assert list(saved.loc[first, "review_decision"]) == ["relabel", "keep", "drop", "relabel"]
    assert [cell.removeprefix("'") for cell in saved["original_label"]] == list(labels_of(before.rows).values())
    assert not saved["finding"].str.startswith("=").any()

    saved.rename(columns=str.upper).to_csv(shouted := path.with_name("shouted.csv"))
    assert labels_of(listing(shouted, label="finding").rows) == expected
    saved.drop(columns="review_record").to_csv(tidied := path.with_name("tidied.csv"))
    with pytest.raises(InputError, match="'review_record' is gone"):
        listing(tidied, label="finding")

    kept = np.delete(embeddings, int(first[2]), 0)
    again = lnrobust.audit(corrected, label="finding", by="sex", embeddings=kept, quiet=True)
    assert dict(zip(again.issues["id"], again.issues["label"], strict=True)) == expected
    study = {"name": "after", "data": {"source": str(corrected), "label": "finding"}, "training": QUICK}
    assert list(lnrobust.run(study, workers=0, quiet=True)["status"]) == ["done"]


def test_rounds_of_review_add_up_and_an_old_decision_never_undoes_a_later_fix(page, table):
    path, embeddings, _ = table
    frame = pd.read_csv(path, dtype=str).set_index("image_id")
    frame["split"], frame["original_label"] = np.where(np.arange(160) < 120, "train", "test"), "mine"
    frame.to_csv(path)

    def review(source, split, *keys, rows=slice(None)):
        done = lnrobust.audit(source, label="finding", split=split, embeddings=embeddings[rows], quiet=True)
        open_page(page, done.page)
        decided = page.inner_text("#count").split()[0]
        page.select_option("#show", "open")
        ids = page.locator(".id").all_inner_texts()[: len(keys)]
        press(page, *keys)
        saved = pd.read_csv(export(page, "corrected.csv"), dtype=str, keep_default_na=False).set_index("image_id")
        assert (len(saved), set(saved["own.original_label"])) == (160, {"mine"})
        return ids, int(decided), saved.query("review_decision != ''")["review_decision"].to_dict()

    (fixed, relabelled, dropped), _, _ = review(path, "train", "k", "s", "d")
    frame.loc[fixed, "finding"] = next(name for name in AWKWARD if name != frame.loc[fixed, "finding"])
    frame.to_csv(path)
    (kept,), _, decisions = review(path, "test", "k")
    assert decisions == {relabelled: "relabel", dropped: "drop", kept: "keep"}
    page.evaluate("localStorage.clear()")
    (last,), decided, after = review("corrected.csv", "all", "d", rows=np.arange(160) != int(dropped))
    assert (decided, after) == (2, decisions | {last: "drop"})


def test_a_tiny_class_is_not_judged_and_review_may_empty_it(page, table):
    path, embeddings, _ = table
    frame = pd.read_csv(path, dtype=str)
    frame.loc[3, "finding"] = "rare"
    frame.to_csv(path, index=False)
    classes = ["rare", *AWKWARD]
    done = lnrobust.audit(path, label="finding", embeddings=embeddings, overrides={"data.classes": classes}, quiet=True)
    assert done.summary["too_rare_to_judge"] == ["rare"]
    assert not done.issues.set_index("id").loc["00003", "flagged"]
    open_page(page, done.page)
    page.select_option("#label", label="rare")
    press(page, "2")
    assert listing(export(page, "corrected.csv"), label="finding", classes=classes).rows.classes == AWKWARD


def test_an_output_that_the_user_edited_is_kept(table):
    path, embeddings, _ = table
    for notes in ("", "my notes", "", ""):
        issues = lnrobust.audit(path, label="finding", embeddings=embeddings, quiet=True).page.with_name("issues.csv")
        issues.write_bytes(issues.read_bytes() + notes.encode())
    assert [each.read_text()[-8:] for each in issues.parent.glob("*edited*")] == ["my notes"]


def test_filters_and_pages(page, table):
    path, embeddings, _ = table
    done = lnrobust.audit(path, label="finding", by="sex", embeddings=embeddings, quiet=True)
    open_page(page, done.page)
    page.click("#later")
    press(page, "ArrowLeft")
    assert page.inner_text(".current .id") == done.issues["id"][59]
    page.select_option("#show", "flagged")
    assert page.locator("article").count() == done.summary["flagged"] > 0
    page.select_option("#show", "all")
    page.select_option("#label", label=AWKWARD[1])
    page.locator("#filters select").last.select_option(label="male")
    frame = pd.read_csv(path, dtype=str).query("sex == 'male' and finding == @AWKWARD[1]")
    assert set(page.locator(".id").all_inner_texts()) == set(frame["image_id"])
    page.locator("article select").nth(1).select_option(label="drop")
    assert page.locator("article.drop").count() == 1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"merge": {"ill": ["1", "2"], "well": "rest"}},
        {"classes": ["c", "a", "b"]},
        {"classes": ["2", "0"], "per_class": 50},
        {"split": "none", "balance_by": "class", "fixed_test": 5},
    ],
)
def test_corrections_to_an_npz_are_read_with_the_same_options(page, monkeypatch, options):
    arrays, overrides = toy_arrays(), {f"data.{key}": value for key, value in options.items()}
    np.savez("toy.npz", **arrays)
    monkeypatch.setattr(pages, "MOST_PICTURE_BYTES", 20_000)
    count = len((before := listing("toy.npz", **options)).rows)
    done = lnrobust.audit("toy.npz", embeddings=np.eye(count), overrides=overrides, quiet=True)
    open_page(page, done.page)
    assert 0 < page.locator("article").count() < 60
    row = list(before.source.addresses[before.rows.source_rows]).index(page.inner_text(".current .id"))
    other = (before.rows.labels[row] + 1) % len(before.rows.classes)
    name = before.rows.classes[other]
    press(page, name if name.isdigit() else str(other + 1))

    after = listing(export(page, "corrected.csv"), **options)
    assert len(pd.read_csv("corrected.csv")) == 210
    assert (after.rows.classes, list(after.given_sides)) == (before.rows.classes, list(before.given_sides))
    expected = np.array(before.rows.classes)[np.where(np.arange(count) == row, other, before.rows.labels)]
    assert list(np.array(after.rows.classes)[after.rows.labels]) == list(expected)
    assert after.rows.images.digest == before.rows.images.digest
    assert list(after.sides) == list(before.sides)


def test_corrected_findings_are_not_made_again_from_the_old_columns(page):
    rng = np.random.default_rng(0)
    np.savez("toy.npz", images=toy_arrays(60)["train_images"], labels=rng.integers(2, size=(60, 3)))
    overrides = {"data.multi_label": "abnormal"}
    done = lnrobust.audit("toy.npz", embeddings=np.eye(60), overrides=overrides, quiet=True)
    open_page(page, done.page)
    press(page, *"1" * 30)
    after = labels_of(listing(export(page, "corrected.csv"), multi_label="abnormal").rows)
    assert {after[name] for name in done.issues["id"][:30]} == {"normal"}


def test_a_blind_page_holds_nothing_that_gives_a_label_away(page, workspace):
    arrays = toy_arrays(40, classes=2)
    for row, (pixels, label) in enumerate(zip(arrays["train_images"], arrays["train_labels"].ravel(), strict=True)):
        (folder := workspace / "scans" / ("ill", "well")[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"secret-{row}.png")
    path = lnrobust.blind("scans", sample=6, size=32)
    assert "secret" not in path.read_text()
    problems, key = open_page(page, path), Key.read(path.parent)
    assert set(page.evaluate("Object.keys(data.cases)")) == {"row", "id", "picture", "label"}
    assert page.evaluate("[cases.label, data.labels]") == [None, []]
    assert page.locator("article img").first.evaluate("image => image.naturalWidth") == 32

    right = [str(key.classes.index(case.label) + 1) for case in key.cases]
    press(page, *right[:5], "d")
    page.fill("#reading", "first")
    press(page, "Enter")
    page.reload()
    first = export(page, "first.csv")
    page.reload()
    assert page.inner_text("#count") == "0 of 6 decided"
    with pytest.raises(InputError, match="exports of one reading"):
        lnrobust.readings(path.parent, first, shutil.copy(first, "first (1).csv"))
    page.fill("#reading", "second")
    press(page, "Enter")
    assert page.inner_text("#count") == "0 of 6 decided"
    press(page, "12"[right[0] == "1"], *right[1:])
    result = cli("readings", str(path.parent), str(first), str(export(page, "second.csv")))
    assert problems == []
    assert "first confirms 100.0% of 5 labels" in result.stdout
    assert "second confirms 83.3% of 6 labels" in result.stdout
    assert "agree on 80.0% of 5 images" in result.stdout
    with pytest.raises(InputError, match="another sample"):
        lnrobust.blind("scans", sample=7)


def reading(name, key, answers):
    frame = pd.DataFrame({"case": [case.case for case in key.cases], "reading": answers})
    frame.sample(frac=1, random_state=0).to_csv(name, index=False)
    return name


def test_readings_are_scored_as_the_libraries_do_and_rescore_a_study():
    np.savez("toy.npz", **toy_arrays())
    Path("toy.yaml").write_text("{name: toy, data: toy.npz, training: {epochs: 2, batch_size: 32}}")
    (run_id,) = lnrobust.run("toy.yaml", workers=0, quiet=True)["run_id"]
    folder = lnrobust.blind("toy.yaml", sample=50, split="test").parent
    key, rng = Key.read(folder), np.random.default_rng(0)
    given = np.array([int(case.label) for case in key.cases])
    true = np.where(np.arange(50) < 10, (given + 1) % 3, given)
    careless = np.where(rng.random(50) < 0.3, rng.integers(3, size=50), true)
    files = [reading(f"{name}.csv", key, each) for name, each in {"a": true, "b": true, "c": careless}.items()]
    done = lnrobust.readings(folder, *files, rescore="toy")

    majority = done.accuracy.set_index("reading").loc["majority"]
    assert majority["accuracy"] == 0.8
    assert tuple(majority[["accuracy_low", "accuracy_high"]]) == pytest.approx(
        proportion_confint(40, 50, 0.05, "wilson")
    )
    scores = done.by_class.set_index(["reading", "class"]).loc["c", "1"]
    assert scores["sensitivity"] == (given[careless == 1] == 1).mean()
    assert scores["specificity"] == (given[careless != 1] != 1).mean()
    assert list(done.concordance["kappa"]) == pytest.approx([1, *[cohen_kappa_score(true, careless)] * 2])
    assert list(done.concordance["concordance"]) == [1, *[(true == careless).mean()] * 2]
    predicted = Predictions.from_csv(stored_file(run_id, "predictions.csv")).predicted
    predicted = predicted[[int(case.id) for case in key.cases]]
    for kind, labels in {"given": given, "verified": true}.items():
        assert done.rescored[f"balanced_accuracy_{kind}"][0] == pytest.approx(
            balanced_accuracy_score(labels, predicted)
        )

    halves = [reading(f"{at}.csv", key, np.where(np.arange(50) % 2 == at, true.astype(str), "")) for at in (0, 1)]
    assert list(lnrobust.readings(folder, *halves).accuracy["n"]) == [25, 25, 50]

    other = lnrobust.blind("toy.npz", sample=50, split="test", overrides={"data.size": 6}, out="other").parent
    with pytest.raises(InputError, match="no finished cell on the data"):
        lnrobust.readings(other, reading("d.csv", Key.read(other), true), rescore="toy")
    for exports, cause in {
        ("d.csv",): "another sample",
        ("a.csv", "./a.csv"): "given twice",
        (reading("e.csv", key, "7"),): "unknown class '7'",
        (reading("f.csv", key, ""),): "no answer",
    }.items():
        with pytest.raises(InputError, match=cause):
            lnrobust.readings(folder, *exports)
