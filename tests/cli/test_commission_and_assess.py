import json

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken, shear_structure
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.commands import run, saved


@pytest.fixture
def files(tmp_path, monkeypatch):
    """design.json has masses and stiffnesses, and bare.json has none."""
    monkeypatch.chdir(tmp_path)
    for name, losses, seed in (("healthy", [0, 0, 0], 1), ("damaged", [0, 0.3, 0], 2)):
        ground = synthetic_earthquake(100, 30, 1.0, np.random.default_rng(seed))
        saved(shaken(losses, ground, noise=0.02, seed=seed), tmp_path / f"{name}.csv")
    (tmp_path / "design.json").write_text(shear_structure().model_dump_json())
    bare = shear_structure().model_dump(mode="json") | {"storeys": [{"height": 3}] * 3}
    (tmp_path / "bare.json").write_text(json.dumps(bare))
    (tmp_path / "broken.csv").write_text("time,ground,f1,f2,f3\n0,1,2,x,4\n")
    return tmp_path


def damaged_storeys(line):
    return [index["storeys"] for index in json.loads(line)["indices"] if index["damaged"]]


def test_a_commissioned_baseline_finds_the_damaged_storey(capsys, files):
    learnt = run(capsys, "commission", "bare.json", "healthy.csv", "--out", "tower.baseline")
    assert learnt.status == 0
    assert "3.19" in learnt.out  # the first frequency, Hz
    found = run(capsys, "assess", "tower.baseline", "healthy.csv", "damaged.csv", "--json")
    assert [damaged_storeys(line) for line in found.out.splitlines()] == [[], [[2]]]
    assert json.loads(found.out.splitlines()[0])["baseline"] in learnt.out


def test_a_design_stands_in_for_a_baseline_and_the_threshold_can_be_raised(capsys, files):
    command = ["assess", "design.json", "damaged.csv"]
    assert "damaged.csv: stiffness lost in storey 2 (x)" in run(capsys, *command).out
    raised = run(capsys, *command, STOREYWATCH_THRESHOLD="0.5", STOREYWATCH_JSON="1")
    assert damaged_storeys(raised.out) == []


def test_a_record_that_tells_nothing_exits_0(capsys, files):
    saved(shaken([0, 0, 0], np.ones(20)), files / "short.csv")
    outcome = run(capsys, "assess", "design.json", "short.csv")
    assert (outcome.status, "cannot tell" in outcome.out) == (0, True)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("assess bare.json healthy.csv", "storeywatch commission"),
        ("assess healthy.csv healthy.csv", "not a structure"),
        ("assess nothing healthy.csv", "no such baseline"),
        ("assess design.json healthy.csv nothing.csv", "no such file"),
        ("assess design.json broken.csv", "line 2 has 'x'"),
        ("assess design.json healthy.csv --threshold 5", "0.05"),
        ("assess design.json healthy.csv --rate nan", "rate"),
        ("commission bare.json broken.csv --out design.json", "line 2 has 'x'"),
        ("commission bare.json broken.csv --out nowhere/a", "cannot write nowhere/a"),
        ("commission bare.json healthy.csv --out healthy.csv", "also an input"),
        ("commission bare.json healthy.csv --out .", "folder"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(capsys, files, command, cause):
    before = {path: path.read_bytes() for path in files.iterdir()}
    outcome = run(capsys, *command.split())
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert cause in outcome.err
    assert {path: path.read_bytes() for path in files.iterdir()} == before
