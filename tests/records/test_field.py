"""The records of `data/field`, by command."""

import json

import pytest

from storeywatch.domain.results import QUIET
from storeywatch.records import read_record
from storeywatch.records.trace import UTC_ASSUMED
from tests.commands import run
from tests.records.field import CONTENTS, DRIFTS


@pytest.fixture
def command(capsys, data, monkeypatch):
    monkeypatch.chdir(data / "field")

    def command(*arguments):
        outcome = run(capsys, *arguments, "--json")
        return outcome.err if outcome.status else json.loads(outcome.out)

    return command


@pytest.mark.parametrize("record", CONTENTS)
def test_a_record_has_its_channels_rates_and_start(command, record):
    rates, start = CONTENTS[record]
    channels = command("inspect", record, "--rate", 50)["channels"]
    assert {each["name"]: each["rate"] for each in channels} == rates
    assert {each["start"] for each in channels} == {start}
    assert not any(each["gaps"] for each in channels)


@pytest.mark.parametrize("record", DRIFTS)
def test_an_earthquake_has_its_drift(command, record):
    structure, drift = DRIFTS[record]
    event = command("report", structure, record)
    assert max(row["peak_ratio"] for row in event["drifts"]) == pytest.approx(drift, rel=0.05)
    assert (event["verdict"] == "inspect") == (drift > 0.005)


def test_marks_are_a_gap(command):
    ground = command("inspect", "sentinel.csv")["channels"][0]
    assert (ground["gaps"], ground["peak"]) == ([{"start": 9.98, "end": 10.06}], 0.5002)


def test_a_restart_is_refused(command):
    assert "clock restarts" in command("assess", "building.yaml", "reboot.csv.gz")


def test_a_loss_late_in_a_record_is_named_and_drawn(capsys, command):
    printed = run(capsys, "assess", "building.yaml", "late-damage.csv.gz").out
    assert "stiffness lost in storey 1 (x)" in printed
    assert "Storey 1 in x: force now (*) and healthy (.)" in printed


def test_two_time_columns_show_no_change(command):
    assert command("assess", "building.yaml", "two-time-columns.csv.gz")["verdict"] in QUIET


def test_ac_coupled_floors_are_a_doubt_and_no_drift(command):
    event = command("report", "building.yaml", "ac-coupled.csv")
    assert event["verdict"] == "cannot_tell"
    assert any("unlike filters" in line and "f1, f2, f3" in line for line in event["evidence"])


def test_counts_with_no_stationxml_are_no_damage(command):
    event = command("report", "counts.yaml", "demeaned-counts/data.mseed")
    assert (event["verdict"], event["level"]) == ("cannot_tell", None)
    assert all("no earthquake" in fault["detail"] for fault in event["sensor_faults"])


def test_a_pump_is_no_mode(command, tmp_path):
    found = command("commission", "building.yaml", "aliased-pump.csv.gz", "--out", tmp_path / "b")
    assert found["modes"][0]["frequency"] == pytest.approx(1.5, abs=0.02)


def test_coarse_sensors_are_named(command):
    found = command("assess", "building.yaml", "coarse-mems.csv")
    assert found["verdict"] == "cannot_tell"
    assert "too coarse" in found["reason"]


def test_a_result_says_that_utc_was_assumed(command):
    assert UTC_ASSUMED in command("report", "building.yaml", "day-first.csv")["evidence"]
    assert UTC_ASSUMED in command("assess", "building.yaml", "day-first.csv")["notes"]


def test_cosmos_may_close_with_csmips_line(data, tmp_path):
    whole = (data / "agencies/AKBMR.BNZ.acc.V2c").read_bytes()
    closed = whole[: whole.lower().rindex(b"end-of-data")] + b"/&  ---  End of Data  ---\n"
    (tmp_path / "a.V2c").write_bytes(closed)
    [series] = read_record(tmp_path / "a.V2c").channels.values()
    assert len(series) == 42_000
