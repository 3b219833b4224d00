"""Buildings that twist, bend or stand tall, made by OpenSees."""

from functools import cache

import numpy as np
import pytest

from benchmarks.buildings import cases
from benchmarks.buildings.drawn import draw_building
from benchmarks.commissioning import commission_without_csnn
from benchmarks.planar.faults import spoil
from storeywatch.assessment.assess import assess
from storeywatch.commissioning.commission import summarise
from storeywatch.events import analyse_event

in_wind_and_earthquake = pytest.mark.parametrize(
    "excitation", ["wind", pytest.param("earthquake", marks=pytest.mark.slow)]
)
two_faults = pytest.mark.parametrize(
    ("fault", "kind"), [("reversed", "reversed"), ("gain 9.81", "gain")]
)
TWO_SENSORS = ("x2", "x5")


@cache
def baseline_of(building):
    return commission_without_csnn(building.structure(), [building.ambient(1200, seed=0)])


def assessed(building, damage=None, excitation="wind", weather=0.0):
    if excitation == "wind":
        record = building.ambient(600, 1, damage, weather)
    else:
        record = building.earthquake(0.1, 1, damage, weather).record
    return assess(building.structure(), baseline_of(building), record)


def event_of(building, quake, **fields):
    structure, baseline = building.structure(**fields), baseline_of(building)
    return analyse_event(structure, baseline, quake.record, quake.start, quake.end, id="test")


def having(finding, found):
    """Each direction and storey with that finding."""
    rows = [one for one in found.indices if one.finding == finding]
    return {(one.direction, storey) for one in rows for storey in one.storeys}


def blamed(found):
    return {fault.channel: fault.kind for fault in found.sensor_faults}


def with_two_faults(record, fault):
    for name in TWO_SENSORS:
        record = spoil(record, fault, name)
    return record


def test_a_towers_machinery_is_not_taken_for_its_modes():
    modes, truth = summarise(baseline_of(cases.TOWER)).modes, cases.TOWER.state().modes.frequencies
    assert modes[0].frequency == pytest.approx(0.36, rel=0.02)
    for mode in modes:
        assert np.abs(mode.frequency / truth - 1).min() < 0.02
    found = assessed(cases.TOWER)
    assert found.verdict != "changed"
    assert blamed(found) == {}
    assert all(abs(one.index) < 0.05 for one in found.indices)


def test_one_roof_sensor_shows_that_a_tower_changed():
    assert assessed(cases.TOWER, weather=0.25).verdict == "changed"


@in_wind_and_earthquake
def test_a_healthy_eccentric_building_is_cleared(excitation):
    found = assessed(cases.ECCENTRIC, None, excitation, weather=0.04)
    assert (found.verdict, blamed(found)) == ("no_change_seen", {})


@in_wind_and_earthquake
@pytest.mark.parametrize("damage", [cases.EAST_FRAME, cases.HALF_EAST_FRAME], ids=["40%", "50%"])
def test_an_edge_frames_storey_direction_and_side_are_named(damage, excitation):
    found, truth = assessed(cases.ECCENTRIC, damage, excitation), cases.ECCENTRIC.state(damage)
    assert (found.verdict, blamed(found)) == ("changed", {})
    named = [(one.storeys, one.direction, one.side) for one in found.indices if one.damaged]
    assert named == [([damage.storey], "y", "high")]
    for one in found.indices:
        assert one.index == pytest.approx(truth.index(one.storeys, one.direction), abs=0.04)


@pytest.mark.slow
def test_sensors_at_both_ends_of_a_floor_need_no_positions():
    assert baseline_of(cases.TWO_ENDS).sensor_faults == ()
    assert assessed(cases.TWO_ENDS).verdict == "no_change_seen"
    found = assessed(cases.TWO_ENDS, cases.HALF_EAST_FRAME)
    assert (having("changed", found), blamed(found)) == ({("y", 1)}, {})


@pytest.mark.slow
def test_drifts_are_those_of_the_worse_edge():
    quake = cases.ECCENTRIC.earthquake(0.2, 2, cases.EAST_FRAME)
    event = event_of(cases.ECCENTRIC, quake)
    assert (len(event.drifts), blamed(event)) == (10, {})
    for drift in event.drifts:
        truth = quake.peak_drift(drift.storeys, drift.direction)
        assert drift.peak_ratio == pytest.approx(truth, rel=0.1)


@pytest.mark.slow
def test_an_edge_over_the_limit_is_not_averaged_away():
    quake = cases.ECCENTRIC.earthquake(0.2, 2, cases.HALF_EAST_FRAME)
    west, east = (quake.peak_drift([1], "y", edge) for edge in ("low", "high"))
    limit = east / 1.12
    assert (west + east) / 2 < limit
    event = event_of(cases.ECCENTRIC, quake, drift_limit=limit)
    [drift] = [one for one in event.drifts if (one.storeys, one.direction) == ([1], "y")]
    assert (drift.exceeded, drift.side, event.verdict) == (True, "high", "inspect")


@in_wind_and_earthquake
def test_a_walls_hinge_names_its_own_storey_alone(excitation):
    found = assessed(cases.WALL, cases.HINGE, excitation)
    assert (having("changed", found), blamed(found)) == ({("x", 1), ("y", 1)}, {})


@pytest.mark.slow
def test_a_wall_commissioned_in_an_earthquake_has_no_storey_above_its_hinge_named():
    building, structure = cases.SYMMETRIC_WALL, cases.SYMMETRIC_WALL.structure()
    baseline = commission_without_csnn(structure, [building.earthquake(0.05, 0).record])
    found = assess(structure, baseline, building.earthquake(0.1, 1, cases.HINGE).record)
    assert (having("changed", found), blamed(found)) == ({("x", 1), ("y", 1)}, {})


@in_wind_and_earthquake
def test_a_floors_beams_name_the_storeys_beside_it_and_clear_neither(excitation):
    found = assessed(cases.FRAME, cases.BEAMS, excitation)
    beside = {(direction, storey) for direction in "xy" for storey in (2, 3)}
    assert (found.verdict, blamed(found)) == ("changed", {})
    assert set() < having("changed", found) <= beside
    assert not having("no_change_seen", found) & beside


@two_faults
def test_two_faulty_sensors_are_both_named(fault, kind):
    building = cases.NO_GROUND_SENSOR
    record = with_two_faults(building.ambient(600, 1, tremor=0), fault)
    found = assess(building.structure(), baseline_of(building), record)
    assert blamed(found) == dict.fromkeys(TWO_SENSORS, kind)
    assert found.verdict != "changed"


@pytest.mark.slow
@two_faults
def test_two_sensors_faulty_from_the_start_are_named_and_misplace_no_loss(fault, kind):
    building, structure = cases.NO_GROUND_SENSOR, cases.NO_GROUND_SENSOR.structure()
    healthy = with_two_faults(building.ambient(1200, 0, tremor=0), fault)
    baseline = commission_without_csnn(structure, [healthy])
    assert blamed(baseline) == dict.fromkeys(TWO_SENSORS, kind)
    damaged = with_two_faults(building.ambient(600, 1, cases.THIRD_STOREY, tremor=0), fault)
    named = [one for one in assess(structure, baseline, damaged).indices if one.damaged]
    assert sorted(one.direction for one in named) == ["x", "y"]
    assert all(3 in one.storeys for one in named)


@in_wind_and_earthquake
def test_a_storey_near_collapse_is_not_blamed_on_a_sensor(excitation):
    found = assessed(cases.SIX_STOREYS, cases.NEAR_COLLAPSE, excitation)
    assert (having("changed", found), blamed(found)) == ({("x", 3), ("y", 3)}, {})


@pytest.mark.slow
def test_softening_in_a_light_earthquake_is_no_damage_by_either_command():
    building = cases.SIX_STOREYS
    quake = building.earthquake(0.05, 1, softening=0.2, before=60, after=180)
    for record in (quake.record, quake.record.between(quake.start - 5, quake.end + 10)):
        found = assess(building.structure(), baseline_of(building), record)
        assert (having("changed", found), blamed(found)) == (set(), {})
        assert found.verdict != "changed"
    assert event_of(building, quake).verdict == "no_change_seen"


def test_a_minute_of_steady_tremor_in_wind_is_ambient_and_no_damage():
    """On soft soil the foundation sways with the building, and so seems to drive it."""
    building = draw_building(np.random.default_rng(63))
    for seed in range(3):
        record = building.ambient(60, seed, tremor=0.8)
        found = assess(building.structure(), baseline_of(building), record)
        assert (found.method, found.sensor_faults) == ("output_only", [])
        assert found.verdict != "changed"


@pytest.mark.slow
def test_soft_soil_is_no_damage_in_the_first_earthquake():
    """The baseline is of wind, in which the foundation sways. Its twist is never an input."""
    building = draw_building(np.random.default_rng(231))
    found = assessed(building, excitation="earthquake")
    assert building.design.soil > 0.3
    assert found.method == "measured_input"
    assert found.verdict != "changed"
    assert having("no_change_seen", found) >= {("x", 1), ("y", 1)}
