"""The recorded Northridge under a six-storey building, between quiet spells, as a stream."""

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.planar.earthquakes import RATE, STOREYS, STRUCTURE, earthquake, loss_in, recorded
from benchmarks.service.harness import frames_of, wait_for
from storeywatch.commissioning.commission import commission
from storeywatch.domain.structure import Structure

START = 1_700_000_003.0
AROUND = {"after": 150, "ambient": 0.003}


@pytest.fixture(scope="module")
def baseline():
    quiet = earthquake(np.r_[np.zeros(1800 * RATE), 1.0], ambient=0.003, seed=99)
    return commission(STRUCTURE, [quiet.record.between(0, 1800)])


def lived_through(service, id, quake, baseline=None):
    """The one event, once the stream and all its analyses have ended."""
    service.add(shear_structure(STOREYS, id=id, monitor={"lateness": 2}), baseline)
    service.send(id, frames_of(quake.record, 2, START))
    service.assessed(id, START + quake.record.end)
    store = service.redis()
    wait_for(lambda: not store.keys(f"*:{id}:jobs:*") and not any(map(store.xlen, streams(store))))
    [event] = service.get(id, "/events")["events"]
    return event


def streams(store):
    return store.keys("*:stream")


def firing(service, id):
    return {a["kind"]: a["storeys"] for a in service.alerts(id) if a["state"] == "firing"}


def test_a_verdict_with_true_drifts_comes_within_30_s_of_the_shakings_end(service, data):
    quake = earthquake(recorded(data), after=60)
    known = {"id": "first-day", "storeys": [{"height": 3}] * STOREYS, "monitor": {"lateness": 600}}
    service.add(Structure(**STRUCTURE.model_dump() | known))
    service.send("first-day", frames_of(quake.record.between(0, quake.end + 5), 2, START))

    def ended():
        return [e for e in service.get("first-day", "/events")["events"] if not e["ongoing"]]

    [event] = wait_for(ended)  # with this `lateness`, the stream does not yet count as stopped
    ratios = [drift["peak_ratio"] for drift in event["drifts"]]
    assert ratios == pytest.approx(quake.drifts, rel=0.05)
    assert event["verdict"] == "inspect"
    assert 1 in firing(service, "first-day")["drift"]


@pytest.mark.slow
def test_an_undamaged_building_raises_no_alert_in_its_first_earthquake(service, data, baseline):
    quake = earthquake(recorded(data, peak=0.1), **AROUND)
    assert lived_through(service, "unharmed", quake, baseline)["verdict"] == "no_change_seen"
    assert not service.alerts("unharmed")


@pytest.mark.slow
def test_a_storey_that_loses_a_quarter_in_the_shaking_is_named(service, data, baseline):
    quake = earthquake(recorded(data, peak=0.1), [(5, loss_in(3, 0.25))], **AROUND)
    event = lived_through(service, "harmed", quake, baseline)
    assert (event["verdict"], event["storeys"]) == ("inspect", [3])
    assert firing(service, "harmed")["damage"] == [3]
    assert not service.alerts("harmed", "sensor")


@pytest.mark.slow
def test_a_building_that_softens_only_while_it_shakes_is_left_with_no_damage_alert(
    service, data, baseline
):
    changes = [(2, [0.2] * STOREYS), (20, [0.0] * STOREYS)]
    quake = earthquake(recorded(data, peak=0.1), changes, **AROUND)
    assert lived_through(service, "softened", quake, baseline)["verdict"] == "no_change_seen"
    assert "damage" not in firing(service, "softened")
