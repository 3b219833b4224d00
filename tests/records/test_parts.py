"""A long record, read and assessed in parts."""

import json

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken, shear_structure
from storeywatch.assessment.parts import LONGEST_PART, combined
from storeywatch.domain.frames import join_series
from storeywatch.domain.progress import unreported
from storeywatch.domain.record import Record
from storeywatch.domain.results import Assessment, SensorFault
from storeywatch.records import read_record
from storeywatch.records.parts import long_record
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.commands import run, saved


def assert_parts_make_the_whole(path, structure, longest):
    whole = read_record(path, structure)
    with long_record(path, structure, unreported) as record:
        parts = [record.between(*span) for span in record.spans(longest)]
    assert len(parts) > 1
    assert all(part.end - part.start <= longest for part in parts)
    for name, series in whole.channels.items():
        pieces = [part.channels[name] for part in parts if name in part.channels]
        np.testing.assert_array_equal(np.concatenate([p.time for p in pieces]), series.time)
        np.testing.assert_array_equal(np.concatenate([p.values for p in pieces]), series.values)


@pytest.mark.parametrize("seed", range(4))
def test_the_parts_of_a_table_hold_each_sample_once(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("storeywatch.records.parts._RUN_SAMPLES", 37)
    random = np.random.default_rng(seed)
    time = np.cumsum(random.choice([0.01, 0.013, 9.0], 600, p=[0.6, 0.39, 0.01]))
    cells = np.where(random.random((600, 2)) < 0.1, "", random.normal(size=(600, 2)).astype(str))
    rows = [f"{t:.3f},{a},{b}" for t, (a, b) in zip(time, cells, strict=True)]
    rows = rows[300:] + rows[:320] if seed % 2 else rows
    (tmp_path / "a.csv").write_text("\n".join(["time,ground,f1", *rows]))
    assert_parts_make_the_whole(tmp_path / "a.csv", shear_structure(1), 2.0)


def test_the_parts_of_miniseed_are_calibrated_as_the_whole_is(data, tmp_path):
    for name in ("CI.CLC..HNE.mseed", "CI.CLC.xml"):
        (tmp_path / name).write_bytes((data / "agencies" / name).read_bytes())
    channel = {"name": "a", "level": 1, "direction": "x", "unit": "g"}
    channel["source"] = {"trace": "HNE", "offset": 0.25}
    assert_parts_make_the_whole(tmp_path, shear_structure(1, channels=[channel]), 100.0)


@pytest.mark.parametrize(
    ("verdicts", "deciding"),
    [("nnn", 2), ("nn?", 2), ("nnc", 2), ("nc?", 1), ("c?cn", 2), ("ncn", 2), ("cnc?", 2)],
)
def test_a_lasting_change_or_else_the_last_part_decides(verdicts, deciding):
    words = {"n": "no_change_seen", "c": "changed", "?": "cannot_tell"}
    dead = [SensorFault(channel="f1", kind="dead")]
    parts = [
        Assessment(status="assessed", verdict=words[letter], start=60 * at, end=60 * at + 60)
        for at, letter in enumerate(verdicts)
    ]
    parts[0] = parts[0].model_copy(update={"sensor_faults": dead})
    whole = combined(parts)
    assert (whole.verdict, whole.start, whole.end) == (parts[deciding].verdict, 0, 60 * len(parts))
    assert whole.notes[0].endswith(f"minutes {deciding} to {deciding + 1}")
    assert any("a change was seen" in note for note in whole.notes) == ("c" in verdicts)
    assert whole.notes[-1] == "channel 'f1' was faulty (dead) in minutes 0 to 1"


def test_assess_finds_a_loss_that_only_the_last_part_shows(tmp_path, capsys):
    ground = synthetic_earthquake(100, 30, 1.0, np.random.default_rng(0))
    first = shaken([0, 0, 0], ground, noise=0.01)
    last = shaken([0, 0.3, 0], ground, noise=0.01, start=5 * LONGEST_PART)
    both = Record({n: join_series([first.channels[n], last.channels[n]]) for n in first.channels})
    (tmp_path / "tower.json").write_text(shear_structure().model_dump_json())
    arguments = tmp_path / "tower.json", saved(both, tmp_path / "long.csv"), "--json"
    found = json.loads(run(capsys, "assess", *arguments).out)
    assert [index["storeys"] for index in found["indices"] if index["damaged"]] == [[2]]
    assert (found["start"], found["end"]) == (0, pytest.approx(last.end))
