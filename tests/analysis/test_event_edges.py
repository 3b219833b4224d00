"""Drift across the plan of OpenSees buildings that twist."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.buildings import Building, Sensors
from benchmarks.buildings.cases import ECCENTRIC, HALF_EAST_FRAME, TWO_ENDS
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.events import analyse_record


@pytest.fixture(scope="module")
def quake():
    return ECCENTRIC.earthquake(0.12, 7, HALF_EAST_FRAME, after=10)


def edited(structure, edit, **fields):
    """With each channel passed through `edit`, which may return None to drop it."""
    channels = [edit(channel) for channel in structure.model_dump()["channels"]]
    return Structure(**structure.model_dump() | {"channels": list(filter(None, channels))} | fields)


def assert_edges(event, quake):
    assert len(event.drifts) == 10
    for drift in event.drifts:
        found = {line.edge: line.peak_ratio for line in drift.lines if line.edge}
        truth = {e: quake.peak_drift(drift.storeys, drift.direction, e) for e in ("low", "high")}
        assert found == pytest.approx(truth, rel=0.1)
        assert drift.peak_ratio == max(found.values())


def test_an_edge_over_the_limit_is_not_averaged_away(quake):
    west, east = (quake.peak_drift([1], "y", edge) for edge in ("low", "high"))
    limit = 0.9 * east
    assert (west + east) / 2 < limit
    storeys = ECCENTRIC.structure().model_dump()["storeys"]
    storeys[0]["drift_limit"] = limit
    event = analyse_record(
        ECCENTRIC.structure(storeys=storeys, drift_limit=0.01), None, quake.record
    )
    assert_edges(event, quake)
    [over] = [drift for drift in event.drifts if drift.exceeded and drift.direction == "y"]
    assert (over.storeys, over.side, over.at_least) == ([1], "high", False)
    assert (event.verdict, event.storeys) == ("inspect", [1])
    assert {drift.yielded for drift in event.drifts} == {False}


def test_a_turned_sensor_gives_the_same_edges(quake):
    angle = -25
    turn, channels = np.radians(angle), dict(quake.record.channels)
    for level in (0, 2, 5):
        x, west, east = (channels[f"{letter}{level}"] for letter in "xwe")
        y = (west.values + east.values) / 2
        channels[f"x{level}"] = Series(x.time, np.cos(turn) * x.values + np.sin(turn) * y)
    structure = edited(
        ECCENTRIC.structure(), lambda c: c | {"angle": angle * (c["name"] in ("x0", "x2", "x5"))}
    )
    assert_edges(analyse_record(structure, None, Record(channels)), quake)


def test_sensors_with_no_position_are_paired_by_their_motion(quake):
    fields = TWO_ENDS.structure().model_dump()
    channels = list(fields["channels"])
    channels[4:6], channels[8:10] = channels[5:3:-1], channels[9:7:-1]
    event = analyse_record(Structure(**fields | {"channels": channels}), None, quake.record)
    truth = [quake.peak_drift([storey], "y") for storey in range(1, 6)]
    assert [drift.peak_ratio for drift in event.drifts] == pytest.approx(truth, rel=0.1)
    assert {frozenset(line.channels) for line in event.drifts[2].lines} == {
        frozenset({"w2", "w3"}),
        frozenset({"e2", "e3"}),
    }
    assert not event.estimator


def test_twist_that_a_floor_lacks_is_estimated_and_above_the_last_is_a_lower_bound(quake):
    structure = edited(ECCENTRIC.structure(), lambda c: c["name"] not in ("e3", "e5") and c)
    event = analyse_record(structure, None, quake.record)
    truth = [quake.peak_drift([storey], "y") for storey in range(1, 6)]
    found = [drift.peak_ratio for drift in event.drifts[5:]]
    assert found[:4] == pytest.approx(truth[:4], rel=0.15)
    assert found[4] < truth[4]
    in_y = [(drift.estimated, drift.at_least) for drift in event.drifts[5:]]
    assert in_y == [(False, False)] * 2 + [(True, False)] * 2 + [(True, True)]


def test_twist_that_no_sensor_shows_is_not_taken_for_yielding():
    design = replace(ECCENTRIC.design, eccentricity=(0.12, 0.12))
    building = Building(design, Sensors(tuple(range(6)), "corner", positions=False))
    event = analyse_record(building.structure(), None, building.earthquake(0.2, 1, after=10).record)
    assert not any(drift.yielded or drift.doubt for drift in event.drifts)
    assert any("sensors' own lines" in note for note in event.notes)


def test_sensors_on_the_roof_alone_give_a_rough_drift(quake):
    structure = edited(ECCENTRIC.structure(), lambda c: c["level"] == 5 and c)
    event = analyse_record(structure, None, quake.record)
    assert [(d.direction, d.storeys, d.estimated) for d in event.drifts] == [
        (direction, [1, 2, 3, 4, 5], True) for direction in "xy"
    ]
    for drift in event.drifts:
        truth = quake.peak_drift(drift.storeys, drift.direction)
        assert drift.peak_ratio == pytest.approx(truth, rel=0.3)
    assert event.level == "none"
    assert any("about " in sentence for sentence in event.evidence)
