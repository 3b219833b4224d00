"""Every storey's drift from few sensors: ten-storeys, buffalo and edefense."""

import csv
import io
from functools import cache

import numpy as np
import pytest

from benchmarks import measured_events
from benchmarks.commissioning import commission_without_csnn
from storeywatch.domain.results import QUIET
from storeywatch.events import analyse_event, analyse_record
from storeywatch.events.demands import demand_table
from storeywatch.events.sentences import headline

pytestmark = pytest.mark.slow


@cache
def commissioned(data, layout):
    structure, read = measured_events.ten_storeys(data, layout)
    return structure, commission_without_csnn(structure, [read("wind")]), read


@cache
def event_of(data, layout, name):
    structure, baseline, read = commissioned(data, layout)
    return analyse_record(structure, baseline, read(name))


def worst(event, storey):
    return max(
        (r for r in event.drifts_by_storey if r.storey == storey), key=lambda r: r.peak_ratio
    )


def covered(data, event, name):
    truth = measured_events.ten_storeys_drifts(data, name)
    return np.mean(
        [r.low <= truth[r.direction, r.storey] <= r.high for r in event.drifts_by_storey]
    )


def test_four_levels_say_where_to_start_and_how_far_the_worst_storey_went(data):
    event = event_of(data, "four-levels", "main")
    assert sorted(event.look_first[:3]) == [2, 5, 8]
    assert worst(event, 5).peak_ratio == pytest.approx(0.0357, rel=0.3)
    assert (event.verdict, event.level) == ("inspect", "extensive")
    assert "Start at storeys 5" in " ".join(headline(event))
    assert covered(data, event, "main") >= 0.9


def test_the_demands_hold_each_storeys_own_drift(data):
    names, _, values = csv.reader(io.StringIO(demand_table(event_of(data, "four-levels", "main"))))
    demands = dict(zip(names[1:], map(float, values[1:]), strict=True))
    fourth, fifth = (max(demands[f"1-PID-{storey}-{way}"] for way in (1, 2)) for storey in (4, 5))
    assert fifth == pytest.approx(0.0357, rel=0.3)
    assert fourth == pytest.approx(0.0061, rel=0.5)


def test_ground_and_roof_do_not_rate_the_main_shock_by_its_mean(data):
    event = event_of(data, "ground-and-roof", "main")
    assert (event.verdict, event.level) == ("inspect", "extensive")
    assert covered(data, event, "main") >= 0.9


@pytest.mark.parametrize("layout", ["four-levels", "ground-and-roof"])
def test_a_weak_storey_past_its_limit_gets_no_quiet_verdict(data, layout):
    event = event_of(data, layout, "weak-storey")
    assert event.verdict not in QUIET
    assert 5 in event.look_first


def test_an_aftershock_keeps_the_damage_of_the_main_shock(data):
    structure, baseline, read = commissioned(data, "four-levels")
    alone, main = (event_of(data, "four-levels", name) for name in ("aftershock", "main"))
    assert alone.level in ("moderate", "extensive")
    assert {2, 5} <= set(alone.look_first[:3])
    span = alone.start, alone.end
    event = analyse_event(structure, baseline, read("aftershock"), *span, id="a", past=[main])
    assert (event.level, event.look_first[0]) == ("extensive", 5)
    assert worst(event, 5).earlier_ratio > 0.02
    assert any(line.startswith("Earlier shaking took") for line in event.evidence)


def test_a_harmless_earthquake_is_quiet_in_a_triggered_recorders_85_seconds(data):
    structure, baseline, read = commissioned(data, "four-levels")
    record = read("harmless")
    event = analyse_record(
        structure, baseline, record.between(record.start + 85, record.start + 170)
    )
    assert (event.verdict in QUIET, event.level, event.look_first) == (True, "none", [])
    assert covered(data, event, "harmless") >= 0.9


@pytest.mark.parametrize(("run", "yielded"), [(1, False), (3, True), (4, True), (5, True)])
def test_displacement_sensors_show_yielding_and_what_it_left(data, run, yielded):
    structure, record, drifts = measured_events.buffalo(data, run)
    rows = analyse_record(structure, None, record).drifts_by_storey
    assert [row.yielded for row in rows] == [yielded] * 3
    for row, drift in zip(rows, drifts / measured_events.BUFFALO_HEIGHT, strict=True):
        assert row.peak_ratio == pytest.approx(np.abs(drift).max(), rel=0.03)
        if yielded:
            assert row.loop
            assert row.residual.ratio == pytest.approx(drift[-512:].mean(), abs=0.001)


def test_ground_and_roof_give_the_worst_storey_of_a_measured_frame(data):
    structure, record, drifts = measured_events.buffalo(data, 4, levels=(0, 3))
    rows = analyse_record(structure, None, record).drifts_by_storey
    peaks = np.abs(drifts).max(axis=1) / measured_events.BUFFALO_HEIGHT
    assert max(row.peak_ratio for row in rows) == pytest.approx(peaks.max(), rel=0.3)
    assert all(row.low <= peak <= row.high for row, peak in zip(rows, peaks, strict=True))


def test_stiffness_afterwards_is_that_of_the_building_at_rest(data):
    structure, record = measured_events.edefense(data)
    baseline = commission_without_csnn(structure, [record.between(0, 72)])
    event = analyse_record(structure, baseline, record)
    assert (event.verdict, event.sensor_faults) == ("inspect", [])
    assert event.after.modes[0].frequency == pytest.approx(1.9, rel=0.05)
    assert [row.yielded for row in event.drifts_by_storey][:2] == [True, True]
