import json

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken
from storeywatch.domain.record import Record
from storeywatch.records import read_record
from tests.commands import run, saved
from tests.released.folders import unpacked

FIT = ("--inputs", "ground", "--outputs", "f1, f2", "--effort", "0.01")


def shaking(seed):
    return shaken([0, 0], np.random.default_rng(seed).normal(size=1500))


@pytest.fixture
def record(tmp_path):
    return saved(shaking(0), tmp_path / "train.csv")


@pytest.fixture
def model(capsys, tmp_path, record):
    outcome = run(capsys, "csnn", "fit", record, *FIT, "--out", tmp_path / "model.json")
    assert outcome.status == 0
    assert "Nonlinear ratio" in outcome.out
    return tmp_path / "model.json"


def errors(capsys, model, folder):
    truth = shaking(1)
    test = saved(truth.without(["f1", "f2"]), folder / "test.csv")
    assert run(capsys, "csnn", "predict", model, test, "--out", folder / "a" / "b").status == 0
    predicted = read_record(folder / "a" / "b" / "test.csv").channels
    assert list(predicted) == ["f1", "f2"]
    pairs = [(predicted[name].values, truth.channels[name].values) for name in predicted]
    return [np.std(ours - true) / true.std() for ours, true in pairs]


def test_predict_needs_only_the_inputs(capsys, tmp_path, model):
    assert max(errors(capsys, model, tmp_path)) < 0.005


def test_predict_scores_the_outputs_that_a_record_has_and_splits_them(capsys, tmp_path, model):
    truth = shaking(1)
    columns = {name: truth.channels[name].values.copy() for name in ("ground", "f1")}
    columns["f1"] *= 2
    columns["f1"][::7] = np.nan
    test = saved(Record.from_columns(np.arange(1500) / 100, columns), tmp_path / "test.csv")
    outcome = run(capsys, "csnn", "predict", model, test, "--parts", "--out", tmp_path / "p")
    [row] = [line.split() for line in outcome.out.splitlines() if line.startswith("test.csv")]
    assert (row[1], float(row[2])) == ("f1", pytest.approx(1, abs=1e-4))
    assert float(row[3].rstrip("%")) == pytest.approx(50, abs=0.5)
    found = {n: s.values for n, s in read_record(tmp_path / "p/test.csv").channels.items()}
    np.testing.assert_allclose(found["f2_linear"] + found["f2_nonlinear"], found["f2"], atol=1e-6)


def test_a_constant_output_has_no_score(capsys, tmp_path, model):
    columns = {"ground": shaking(1).channels["ground"].values, "f1": np.zeros(1500)}
    test = saved(Record.from_columns(np.arange(1500) / 100, columns), tmp_path / "test.csv")
    outcome = run(capsys, "csnn", "predict", model, test, "--out", tmp_path / "p")
    assert (outcome.status, "Pearson" in outcome.out) == (0, False)


def test_a_model_of_the_last_release_predicts_as_it_did(capsys, tmp_path):
    old = unpacked("d65d6e9", tmp_path)
    run(capsys, "csnn", "predict", old / "model.json", old / "annex.csv", "--out", old / "now")
    then, now = (read_record(old / each / "annex.csv") for each in ("predicted", "now"))
    np.testing.assert_allclose(now.channels["f1"].values, then.channels["f1"].values, atol=1e-6)


def test_gaps_in_any_column_are_left_out_of_the_fit(capsys, tmp_path):
    columns = {name: series.values.copy() for name, series in shaking(0).channels.items()}
    columns["ground"][500:700] = columns["f1"][::7] = np.nan
    record = saved(Record.from_columns(np.arange(1500) / 100, columns), tmp_path / "gaps.csv")
    assert run(capsys, "csnn", "fit", record, *FIT, "--out", tmp_path / "m").status == 0
    assert max(errors(capsys, tmp_path / "m", tmp_path)[1:]) < 0.005


def test_options_fix_the_sizes(capsys, tmp_path, record):
    sizes = ("--states", "2", "--state-neurons", "2,2", "--output-neurons", "0")
    assert run(capsys, "csnn", "fit", record, *FIT, *sizes, "--out", tmp_path / "m").status == 0
    weights = json.loads((tmp_path / "m").read_text())["outputs"]["f1"]["weights"]
    assert [np.shape(matrix) for matrix in weights["state"]] == [(2, 3), (2, 3), (2, 2), (2, 2)]
    assert len(weights["output"]) == 1


def test_no_output_overwrites_an_input(capsys, tmp_path, record, model):
    before = record.read_bytes()
    for command in (
        ("fit", record, *FIT, "--out", record),
        ("predict", model, record, "--out", tmp_path),
    ):
        outcome = run(capsys, "csnn", *command)
        assert (outcome.status, record.read_bytes()) == (2, before)
        assert "also an input" in outcome.err


def test_namesakes_or_one_bad_record_write_nothing(capsys, tmp_path, record, model):
    (tmp_path / "other").mkdir()
    namesake = saved(shaking(1), tmp_path / "other" / record.name)
    lacking = saved(shaking(1).without(["ground"]), tmp_path / "lacking.csv")
    for second, cause in ((namesake, "are named"), (lacking, "no column 'ground'")):
        outcome = run(capsys, "csnn", "predict", model, record, second, "--out", tmp_path / "out")
        assert outcome.status == 2
        assert cause in outcome.err
        assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--outputs", "roof"), "no column 'roof'"),
        (("--outputs", "ground"), "other columns"),
        (("--states", "0"), "number of states"),
        (("--state-neurons", "many"), "whole numbers"),
        (("--state-neurons", "4,0"), "neurons"),
        (("--effort", "nan"), "effort"),
    ],
)
def test_a_bad_option_is_named(capsys, tmp_path, record, arguments, cause):
    outcome = run(capsys, "csnn", "fit", record, *FIT, *arguments, "--out", tmp_path / "m")
    assert outcome.status == 2
    assert cause in outcome.err
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("{", "", "not a CSNN model"),
        ('"version":1', '"version":2', "version 2"),
        ('["ground"]', '["ground","f1"]', "damaged"),
    ],
)
def test_a_bad_model_file_is_named(capsys, tmp_path, record, model, old, new, cause):
    model.write_text(model.read_text().replace(old, new))
    outcome = run(capsys, "csnn", "predict", model, record, "--out", tmp_path / "out")
    assert outcome.status == 2
    assert cause in outcome.err
