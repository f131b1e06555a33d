import pytest
from hypothesis import given
from hypothesis import strategies as st

from lnrobust import InputError
from lnrobust.study import Options, digest, load_study, option, parse_assignments, stream_seed
from lnrobust.text import escape_cell, slug, unescape_cell
from tests.support import run


def parse(tmp_path, text, **arguments):
    (tmp_path / "study.yaml").write_text(f"name: s\ndata: digits\n{text}")
    return load_study(tmp_path / "study.yaml", **arguments)


def test_the_defaults_inject_no_noise(tmp_path):
    study = parse(tmp_path, "")
    assert (study.rates, study.seeds, study.detectors) == ((0,), (0,), None)
    assert [axis[0].name for axis in (study.noise, study.networks, study.strategies)] == ["symmetric", "compact", "erm"]
    recipe = study.training[0]
    assert (recipe.epochs, recipe.batch_size, recipe.precision, recipe.threads) == (7, 256, "auto", 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rates: [20]", "For 20%, write 0.2"),
        ("seed: [1]", "Did you mean 'seeds'"),
        ("training: {epoch: 2}", "training: unknown key 'epoch'. Did you mean 'epochs'"),
        ("training: {epochs: 0}", "training.epochs: got 0; expected greater than or equal to 1"),
        ("training: {precision: fp16}", "'auto', 'fp32' or 'bf16'"),
        ("seeds: [1]\nseeds: [2]", 'line 4: found duplicate key "seeds"'),
        ("seeds: []", "the list is empty"),
        ("rates: [.nan]", "finite"),
        ("strategies: [{agreement: 1}]", "strategies.name: this key is required"),
        ("rates: [0.1", "not valid YAML"),
        ("x: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_mistakes_are_named_with_their_file(tmp_path, text, message):
    with pytest.raises(InputError, match=r"study\.yaml") as refusal:
        parse(tmp_path, text)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"strategies": ["coteaching"]}, "Did you mean 'co-teaching'"),
        ({"networks": ["resnet-19"]}, "Did you mean 'resnet-18'"),
        ({"strategies": [{"name": "mind-ct", "agrement": 1}]}, "Did you mean 'agreement'"),
        ({"strategies": [{"name": "mind", "threshold": 2}]}, "threshold: got 2"),
        ({"strategies": [{"name": "mind", "detector": "gmm"}]}, "unknown detector 'gmm'"),
        ({"strategies": ["nowhere:Thing"]}, "No module named 'nowhere'"),
        ({"strategies": ["json:JSONDecoder"]}, "must subclass Strategy"),
        ({"noise": ["balance"], "rates": [0.1]}, "it needs two classes, and the data has 3"),
        ({"noise": [{"name": "asymmetric", "map": {"0": "9"}}]}, "unknown class '9'"),
        ({"networks": ["lenet-5"]}, "cannot take 8 × 8 images: it needs at least 16"),
        ({"reduction": [1]}, "leaves 0 training"),
        ({"detectors": [{"name": "combined", "attributes": True}]}, "`data.attributes` names none"),
        ({"seeds": list(range(3000)), "rates": [n / 100 for n in range(100)]}, "300,000 cells"),
        ({"rerun": ["mind"]}, "unknown strategy 'mind'"),
    ],
)
def test_what_does_not_fit_is_refused_before_the_store_is_made(tmp_path, monkeypatch, keys, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError) as refusal:
        run(**keys)
    assert message in str(refusal.value)
    assert not (tmp_path / "mlruns").exists()


def test_sweeps_multiply_and_scalars_stand_for_lists(tmp_path):
    text = "rates: 0.2\nstrategies: {name: mind-ct, agreement: {sweep: [0, 1]}, threshold: {sweep: [rate, 0.5]}}"
    study = parse(tmp_path, f"{text}\ntraining: {{learning_rate: {{sweep: [1e-3, 1e-4]}}}}")
    assert study.rates == (0.2,)
    assert [tuple(choice.options.values()) for choice in study.strategies] == [
        (0, "rate"),
        (0, 0.5),
        (1, "rate"),
        (1, 0.5),
    ]
    assert [recipe.learning_rate for recipe in study.training] == [0.001, 0.0001]


def test_overrides_reach_nested_keys_and_keep_their_neighbours(tmp_path):
    overrides = parse_assignments(["training.epochs=2", "seeds=[1, 2]", "data.size=64"])
    study = parse(tmp_path, "training: {batch_size: 8}", overrides=overrides, data="other.npz")
    assert (study.training[0].epochs, study.training[0].batch_size, study.seeds) == (2, 8, (1, 2))
    assert (study.data.source, study.data.size) == ("other.npz", 64)


def test_a_path_in_the_file_is_found_beside_it_but_one_on_the_command_line_is_not(tmp_path):
    (tmp_path / "a.npz").touch()
    (tmp_path / "study.yaml").write_bytes(b"\xef\xbb\xbfname: s\r\ndata: a.npz\r\n")
    assert load_study(tmp_path / "study.yaml").data.source == str(tmp_path / "a.npz")
    assert load_study(tmp_path / "study.yaml", data="a.npz").data.source == "a.npz"


def test_an_option_added_later_stays_out_of_keys_while_neutral():
    class Before(Options):
        a: int = option(1, "")

    class After(Before):
        b: int = option(5, "", neutral=0)

    assert After(b=0).identity() == Before().identity() == {"a": 1}
    assert After().identity() == {"a": 1, "b": 5}


def test_streams_differ_by_name_and_by_seed():
    streams = ["subset", "noise", "folds", "init", "order"]
    assert len({stream_seed(seed, stream) for seed in (0, 1, 2) for stream in streams}) == 15
    assert digest({"a": 1, "b": 2}) == digest({"b": 2, "a": 1}) != digest({"a": 2, "b": 1})


@given(st.text("'=+-@1. a\t", max_size=5))
def test_escaping_a_cell_is_reversible_and_leaves_no_formula(text):
    escaped = escape_cell(text)
    assert unescape_cell(escaped) == text
    assert not escaped.startswith(("=", "@"))


@given(st.text(max_size=80), st.text(max_size=80))
def test_slugs_are_safe_and_distinct(first, second):
    assert slug(first).replace("-", "").replace("_", "").isalnum()
    assert (slug(first) == slug(second)) == (first == second)
