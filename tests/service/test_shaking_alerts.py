"""Shaking that cannot be judged, and sensors that cannot be believed, through a real service."""

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import frames_of, wait_for
from storeywatch.domain.frames import Frame
from storeywatch.domain.units import GRAVITY
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.service.watching import critical, firing, idle, unknown_building

START = 1_700_000_010.0


def shaking(peak, roof_only=False):
    """Frames of a second: 15 s of calm, 30 s of an earthquake of `peak` g, and 15 s of calm."""
    quake = synthetic_earthquake(50, 30, peak * GRAVITY, np.random.default_rng(1))
    record = shaken([0, 0, 0], np.pad(quake, 750), 50, noise=0.001, start=START)
    return frames_of(record.without(["ground", "f1", "f2"] * roof_only))


def clipped(frames, limit):
    return [Frame(f.time, f.names, f.values.clip(-limit, limit)) for f in frames]


def unjudged(service, id, mishap, peak):
    roof_only = mishap == "roof"
    frames = shaking(peak, roof_only)
    if mishap == "clipping":
        frames = clipped(frames, 0.25 * GRAVITY)
    elif mishap == "outage":
        del frames[19:42]
    # A lower bound past the limit would raise a `drift` alert, and that is not the case here.
    service.add(unknown_building(id, ["f3"] if roof_only else None, drift_limit=0.05))
    service.send(id, frames)
    wait_for(lambda: [e for e in service.get(id, "/events")["events"] if not e["ongoing"]])
    idle(service, id)


@pytest.mark.parametrize("mishap", ["clipping", "outage", "roof"])
def test_strong_shaking_that_cannot_be_judged_pages_until_a_person_clears_it(
    service, receiver, mishap
):
    id = f"strong-{mishap}"
    unjudged(service, id, mishap, 0.8)
    hook = wait_for(lambda: critical(receiver, id))[0]
    assert (hook["type"], hook["data"]["kind"]) == ("alert.firing", "event")
    assert hook["data"]["event"] in hook["data"]["link"]

    names = ("f3",) if mishap == "roof" else ("ground", "f1", "f2", "f3")
    calm = 1e-3 * np.random.default_rng(0).standard_normal((len(names), 1500))
    service.send(id, [Frame(START + 600 + np.arange(1500) / 50, names, calm)])
    service.assessed(id, START + 629)
    assert service.get(id, "/status")["condition"] == "inspect"
    for alert in firing(service, id, "event"):
        service.http.post(f"/v1/structures/{id}/alerts/{alert['id']}/resolve")
    wait_for(lambda: service.get(id, "/status")["condition"] != "inspect")


def test_weak_shaking_that_cannot_be_judged_pages_no_one(service):
    id = "weak-outage"
    unjudged(service, id, "outage", 0.03)
    assert {e["verdict"] for e in service.get(id, "/events")["events"]} == {"cannot_tell"}
    assert not [alert for alert in service.alerts(id) if alert["severity"] == "critical"]


def test_counts_sent_as_accelerations_are_a_fault_of_set_up_and_no_earthquake(service):
    service.add(shear_structure(id="counts", monitor={"lateness": 1}))
    ground = 1e-3 * np.random.default_rng(0).standard_normal(1500)
    quiet = frames_of(shaken([0, 0, 0], ground, 50, noise=0.01, start=START))
    service.send("counts", [Frame(f.time, f.names, (f.values * 1e6).round()) for f in quiet])
    service.assessed("counts", START + 29)
    idle(service, "counts")
    [fault] = [alert for alert in firing(service, "counts") if "Set-up" in alert["summary"]]
    assert "raw counts" in fault["summary"]
    assert {alert["severity"] for alert in service.alerts("counts")} == {"warning"}


def test_an_edit_that_ends_the_assessments_raises_an_alert(service, receiver, baseline):
    service.add(shear_structure(id="heightened"), baseline)
    service.add(shear_structure(4, id="heightened"))
    [hook] = wait_for(lambda: receiver.accepted("heightened", "unassessed"))
    assert "commission it again" in hook["data"]["summary"]
