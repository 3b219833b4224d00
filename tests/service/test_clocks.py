"""Wrong clocks, through a real service."""

import time

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import frames_of, wait_for
from storeywatch.domain.frames import Frame
from storeywatch.domain.structure import Structure
from storeywatch.domain.units import GRAVITY
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.service.watching import heard, idle, tell, unknown_building, window

START = 1_700_000_010.0
NAMES = ("ground", "f1", "f2", "f3")


def traffic(start, seconds, losses=(0, 0, 0), rate=50):
    """Ground motion that triggers nothing."""
    ground = 0.01 * np.random.default_rng(seconds).standard_normal(seconds * rate)
    return shaken(losses, ground, rate, noise=0.01, start=start)


def earthquake(start, peak, before=10):
    ground = synthetic_earthquake(100, 25, peak * GRAVITY, np.random.default_rng(1))
    return shaken([0, 0, 0], np.pad(ground, (100 * before, 1500)), noise=0.001, start=start)


def ended_events(service, id):
    return [event for event in service.get(id, "/events")["events"] if not event["ongoing"]]


@pytest.mark.slow
def test_a_loss_after_the_clock_steps_back_an_hour_still_pages(service, receiver, baseline):
    service.add(shear_structure(id="stepped", monitor={"lateness": 1}), baseline)
    service.send("stepped", frames_of(traffic(START, 90, rate=100), 5))
    service.assessed("stepped", START + 89)
    service.send("stepped", frames_of(traffic(START - 3510, 150, [0, 0.4, 0], rate=100), 5))
    wait_for(lambda: [2] in [h["data"]["storeys"] for h in receiver.accepted("stepped", "damage")])
    assert "gone back" in heard(receiver, "stepped", 1, "clock")[0]["data"]["summary"]


@pytest.mark.slow
@pytest.mark.parametrize("off_grid", [0.0, 0.004])
def test_an_earthquake_over_times_that_have_samples_is_kept_whole(service, receiver, off_grid):
    id, quake = f"corrected-{off_grid * 1000:.0f}", earthquake(START + 10 + off_grid, 0.5)
    service.add(unknown_building(f"{id}-control"))
    service.send(f"{id}-control", frames_of(quake, 2))
    service.add(unknown_building(id))
    service.send(id, frames_of(traffic(START, 60, rate=100), 2))
    receipts = [service.post(id, frame).json() for frame in frames_of(quake, 2)]
    assert sum(receipt["duplicates"] for receipt in receipts) == 0

    def drift(id):
        events = ended_events(service, id)
        return max((drift["peak_ratio"] for e in events for drift in e["drifts"]), default=0)

    true = wait_for(lambda: drift(f"{id}-control"))
    wait_for(lambda: drift(id) == pytest.approx(true, rel=0.05))
    assert heard(receiver, id, 1, "drift")[0]["data"]["severity"] == "critical"
    assert "different values" in heard(receiver, id, 1, "clock")[0]["data"]["summary"]


@pytest.mark.slow
def test_most_channels_an_hour_behind_raise_an_alert_and_stop_no_trimming(service, receiver):
    monitor = {"lateness": 1, "retention": 60}
    channels = shear_structure(4).channels
    service.add(
        Structure(id="split", storeys=[{"height": 3}] * 4, channels=channels, monitor=monitor)
    )
    ground = 1e-3 * np.random.default_rng(0).standard_normal(300 * 20)
    ground[200:400] += synthetic_earthquake(20, 10, 0.3, np.random.default_rng(1))
    now = time.time() - 300
    for frame in frames_of(shaken([0] * 4, ground, 20, noise=0.01, start=now), 5):
        on_time = Frame(frame.time, frame.names[:2], frame.values[:2])
        service.send(
            "split", [on_time, Frame(frame.time - 3600, frame.names[2:], frame.values[2:])]
        )

    alert = heard(receiver, "split", 1, "clock")[0]["data"]
    assert "60 min behind" in alert["summary"]
    assert all(e["start"] < e["end"] for e in wait_for(lambda: ended_events(service, "split")))
    wait_for(lambda: not len(service.series("split", "f1", end=now + 100)[0]))


@pytest.mark.slow
def test_samples_stamped_two_days_ago_give_no_all_clear_and_raise_an_alert(service, receiver):
    service.add(unknown_building("stale"))
    behind, rng = 48 * 3600, np.random.default_rng(0)

    def stream():
        service.send(
            "stale", [Frame(np.array([time.time() - behind]), NAMES, rng.random((4, 1)) / 1e3)]
        )
        return receiver.accepted("stale", "clock")

    stream()
    tell(service, "stale", window(time.time() - behind, [0, 0, 0]))
    idle(service, "stale")
    status = service.get("stale", "/status")
    assert (status["damage"]["verdict"], status["condition"]) == ("no_change_seen", "cannot_tell")
    assert "stamped 48 h ago" in wait_for(stream, pause=0.5)[0]["data"]["summary"]
