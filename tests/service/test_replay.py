import time

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.cli.replay import default_start
from storeywatch.domain.record import Record
from tests.commands import run, saved

VALUES = np.arange(200) / 7


@pytest.fixture
def replay(service, capsys, tmp_path):
    """Replays 2 s of samples, whose own times begin at `own_start`, to a structure of that id."""

    def replay(id, *options, own_start=0.0, add=True):
        if add:
            service.add(shear_structure(1, id))
        columns = {"ground": VALUES, "f1": -VALUES}
        record = Record.from_columns(own_start + np.arange(200) / 100, columns)
        command = ["replay", saved(record, tmp_path / "a.csv"), "--structure", id]
        return run(
            capsys, *command, "--url", service.url, *options, STOREYWATCH_TOKEN=service.token
        )

    return replay


def test_undated_records_start_a_day_ago_and_follow_each_other(service, replay):
    for _ in range(2):
        assert "400 new samples" in replay("undated", "--speed", 0, own_start=45).out
    times, measured, _ = service.series("undated", "ground")
    np.testing.assert_array_equal(measured, np.tile(VALUES, 2))
    assert times[0] == pytest.approx(time.time() - 86_400, abs=300)
    assert 60 <= times[200] - times[199] <= 90


def test_calendar_times_are_kept_unless_a_start_is_given(service, replay):
    replay("dated", "--speed", 0, own_start=1.7e9)
    assert "0 new samples and 400 duplicates" in replay("dated", "--speed", 0, "--start", 1.7e9).out
    replay("dated", "--speed", 0, "--start", "2023-11-14T22:15:00Z", own_start=1.7e9)
    assert service.series("dated", "f1")[0][[0, 200]].tolist() == [1.7e9, 1.7e9 + 100]


def test_a_paced_replay_does_not_hurry(replay):
    began = time.monotonic()
    assert replay("paced", "--speed", 2).status == 0
    assert time.monotonic() - began >= 0.99


def test_a_replay_waits_for_the_clock_rather_than_be_refused(service, replay):
    outcome = replay("ahead", "--speed", 0, "--start", time.time() + 61)
    assert (outcome.status, len(service.series("ahead", "f1")[0])) == (0, 200)


@pytest.mark.parametrize(
    ("id", "options", "cause"),
    [
        ("nowhere", [], "404"),
        ("../tokens", [], "not a structure's id"),
        ("wrong", ["--token", "wrong"], "401"),
        ("wrong", ["--start", "1700000000000"], "future"),
        ("wrong", ["--start", "noon"], "ISO 8601"),
        ("wrong", ["--speed", "-1"], "--speed"),
        ("wrong", ["--url", "127.0.0.1"], "URL"),
    ],
)
def test_bad_input_exits_2(replay, id, options, cause):
    outcome = replay(id, *options, add=id == "wrong")
    assert (outcome.status, cause in outcome.err) == (2, True)


@pytest.mark.parametrize(("newest", "start"), [(-30, 0), (0, 5), (50, 55)])
def test_the_gap_shrinks_near_the_present(newest, start):
    assert default_start(1.7e9 + newest, 30, now=1.7e9) == 1.7e9 + start
