"""Steps and drifts in tables of frequencies."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.history import AIR, changes, decaying, delay, simulated, softened, stepped
from storeywatch.cli.main import create_app
from storeywatch.domain.errors import BadInputError
from storeywatch.history.table import Table
from storeywatch.records.history_table import read_history
from storeywatch_models.history.cells import DAY, medians


@pytest.fixture(scope="module")
def consoli(data):
    return read_history(data / "consoli" / "frequencies.csv")[0]


@pytest.fixture(scope="module")
def warm():
    return simulated(3, 0.5, thermometer=True, every=1)


def trend(*arguments):
    result = CliRunner().invoke(
        create_app(), ["trend", *map(str, arguments)], catch_exceptions=False
    )
    return result.stdout


def test_a_healthy_palace_shows_no_change(data):
    found = json.loads(
        trend(data / "consoli/frequencies.csv", "--learn-until", "2018-07-06", "--json")
    )
    assert (found["changes"], found["modes"], found["months_known"]) == ([], ["f1", "f4", "f5"], 12)


@pytest.mark.parametrize(("size", "modes", "days"), [(0.015, ["f1"], 3), (0.03, None, 2)])
def test_a_step_in_the_palace_is_found_once_and_sized(consoli, size, modes, days):
    time = consoli.time[0] + 420.4 * DAY
    [step] = changes(stepped(consoli, time, size, modes), 365)
    assert (step.kind, list(step.modes)) == ("step", modes or ["f1", "f4", "f5"])
    assert abs(step.start - time) < DAY / 2
    assert step.found - time < days * DAY
    assert step.modes["f1"] == pytest.approx(-size, abs=0.005)


def test_a_drift_in_the_palace_is_found_with_its_rate(consoli):
    time = consoli.time[0] + 370 * DAY
    [drift] = changes(decaying(consoli, time), 365)
    assert drift.kind == "drift"
    assert drift.found - time < 120 * DAY
    assert drift.low < 0.12 < drift.high


def test_two_weeks_and_a_thermometer_show_a_step_whatever_comes_later(warm):
    time = warm.time[0] + 16 * DAY
    table = stepped(warm, time, 0.02)
    assert not changes(warm, 14)
    [step] = changes(table, 14)
    assert step.found - time < 2 * DAY
    [early] = changes(table.between(0, step.found + 1), 14)
    assert (early.found, early.modes) == (step.found, pytest.approx(step.modes))


@pytest.mark.parametrize("reading", [np.nan, -127.0])
def test_a_thermometer_that_fails_raises_nothing_and_hides_nothing(warm, reading):
    air = np.where(warm.time > warm.time[0] + 40 * DAY, reading, warm.columns[AIR])
    table, time = Table(warm.time, {**warm.columns, AIR: air}), warm.time[0] + 70 * DAY
    assert not changes(table, 30)
    assert delay(stepped(table, time, 0.04), 30, time, 5) < 2


def test_a_thaw_and_a_passing_dip_are_no_losses_and_a_step_may_come_back(warm):
    day = (warm.time - warm.time[0]) / DAY
    assert not changes(softened(warm, 1 + 0.05 * ((day > 40) & (day < 50))), 30)
    assert not changes(softened(warm, 1 - 0.05 * np.exp(-8 * abs(day - 40)) * (day > 40)), 30)
    [step] = changes(softened(warm, 1 - 0.05 * ((day > 40) & (day < 50))), 30)
    assert (step.undone - warm.time[0]) / DAY == pytest.approx(51, abs=1)


@pytest.mark.parametrize(
    ("header", "modes", "weather"),
    [
        ("a (Hz),b [Hz],outside (°C)", ["a", "b"], ["outside (degC)"]),
        ("f1,f2,outdoor", ["f1", "f2"], ["outdoor"]),
        ("sway,twist,Temperature", ["sway", "twist"], ["Temperature (degC)"]),
        ("f1_Hz,f1 damping,temp_C", ["f1"], ["temp (degC)"]),
        ("f1 (Hz),lean (mrad),storey 2 x", ["f1"], []),
    ],
)
def test_columns_are_known_by_their_headings(tmp_path, header, modes, weather):
    path = tmp_path / "history.csv"
    path.write_text(f"time,{header}\n2020-01-02 00:00,0,2,3\n2020-01-01 00:00,1.5,2,3\n", "utf-8")
    table, found = read_history(path)
    assert (table.modes, found) == (modes, weather)
    np.testing.assert_equal(table.columns[f"{modes[0]} (Hz)"], [1.5, np.nan])


@pytest.mark.parametrize(
    ("text", "until", "message"),
    [
        ("time,f1\n2020-01-01,2\n2020-01-02,2\n", "2020-01-02", "too little to learn"),
        ("time,air (degC)\n2020-01-01,2\n", "2020-01-02", "no column in Hz"),
        ("time,f1\n2020-01-01,2\n", "soon", "takes a date"),
        ("f1,f2\n2,3\n2,3\n", "2020-01-02", "needs a time"),
    ],
)
def test_what_cannot_be_judged_is_refused(tmp_path, text, until, message):
    (tmp_path / "h.csv").write_text(text)
    with pytest.raises(BadInputError, match=message):
        trend(tmp_path / "h.csv", "--learn-until", until)


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_medians_agree_with_numpy():
    rng = np.random.default_rng(0)
    group, values = np.sort(rng.integers(0, 60, 200)), rng.normal(size=(200, 3))
    values[rng.random(values.shape) < 0.4] = np.nan
    expected = [np.nanmedian(values[group == one], axis=0) for one in np.unique(group)]
    np.testing.assert_allclose(medians(group, values), expected)
