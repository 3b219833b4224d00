"""Failures of the service itself: each keeps the evidence, and is reported."""

import signal

import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.planar.buildings import shaken
from benchmarks.service.harness import SECRET, Receiver, Service, frames_of, wait_for
from storeywatch.domain.frames import Frame
from storeywatch.store.keys import structure_keys
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.alerts.findings import event
from tests.service.watching import analysis, firing, heard, tell, unknown_building, window

pytestmark = pytest.mark.slow

START = 1_700_000_010.0
SAMPLE = Frame(np.array([START]), ("f1",), np.ones((1, 1)))


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """Its own service, since these tests harm it. It begins with no receiver."""
    with Receiver() as receiver, Service(tmp_path_factory.mktemp("troubled")) as service:
        warnings = service.http.get("/v1/receivers").json()["warnings"]
        service.http.put(
            "/v1/receivers/all", json={"url": f"{receiver.url}/hook", "secret": SECRET}
        )
        yield service, receiver, warnings


def test_critical_alerts_with_no_receiver_are_warned_of(troubled):
    service, _, warnings = troubled
    assert "no receiver" in warnings[0]
    assert not service.http.get("/v1/receivers").json()["warnings"]


def test_one_bad_item_is_set_aside_and_the_event_in_its_batch_is_kept(troubled):
    service, receiver, _ = troubled
    service.add(unknown_building("poisoned"))
    bad = replace(window(30, [0, 0, 0]), assessment="{")
    tell(service, "poisoned", bad, analysis(event("inspect", drift=0.01)))
    assert {hook["data"]["kind"] for hook in heard(receiver, "poisoned", 2)} == {"drift", "service"}
    assert service.get("poisoned", "/events/quake")["verdict"] == "inspect"
    with service.redis() as store:
        assert store.llen(structure_keys("poisoned")("set_aside")) == 1


def test_samples_are_held_until_the_archive_takes_them(troubled):
    service, receiver, _ = troubled
    service.add(unknown_building("unarchived", monitor={"lateness": 1, "retention": 10}))
    archive = service.folder / "data" / "archive"
    archive.mkdir(exist_ok=True)
    blocker = archive / "unarchived"
    blocker.write_text("a file, where a folder is needed")
    quake = synthetic_earthquake(50, 20, 0.3, np.random.default_rng(1))
    record = shaken([0, 0, 0], np.pad(quake, (0, 1000)), 50, noise=0.01, start=START)
    service.send("unarchived", frames_of(record, 5))
    assert "archive" in heard(receiver, "unarchived", 1, "service")[0]["data"]["summary"]
    later = shaken([0, 0, 0], np.full(750, 1e-3), 50, noise=0.1, start=START + 3000)
    service.send("unarchived", frames_of(later, 5))
    service.assessed("unarchived", START + 3014)

    blocker.unlink()
    wait_for(lambda: not firing(service, "unarchived", "service"))
    [found] = service.get("unarchived", "/events")["events"]
    path = f"/v1/structures/unarchived/events/{found['id']}"
    first_row = service.http.get(f"{path}/record.csv").text.splitlines()[1]
    assert float(first_row.split(",")[0]) == START
    assert service.http.get(f"{path}/report").status_code == 200
    assert not list(archive.rglob("*.part"))


def test_a_rejected_command_is_not_called_an_outage(troubled):
    service, *_ = troubled
    service.add(unknown_building("tampered"))
    with service.redis() as store:
        store.set(structure_keys("tampered")("marks"), "not a hash")
    message = service.post("tampered", SAMPLE).json()["error"]["message"]
    service.http.delete("/v1/structures/tampered")
    assert "the store is up" in message
    assert "WRONGTYPE" in message


def test_a_full_store_is_reported_and_can_be_mended_through_the_api(troubled):
    service, receiver, _ = troubled
    service.add(unknown_building("crammed"))
    with service.redis() as store:
        allowed = store.config_get("maxmemory")["maxmemory"]
        store.config_set("maxmemory", 1)
        try:
            assert service.post("crammed", SAMPLE).status_code == 503
            ready = service.http.get("/readyz")
            assert (ready.status_code, "full" in ready.text) == (503, True)
            assert service.http.get("/readyz?full_ok=true").status_code == 200
            assert "full" in heard(receiver, "crammed", 1, "service")[0]["data"]["summary"]
            assert service.http.post("/v1/session").status_code in (200, 201, 204)
            service.add(unknown_building("crammed", monitor={"retention": 10}))
        finally:
            store.config_set("maxmemory", allowed)


def test_a_frozen_worker_is_replaced(troubled):
    service, *_ = troubled
    frozen = service.child("notify")
    frozen.send_signal(signal.SIGSTOP)
    wait_for(lambda: service.child("notify") not in (None, frozen))
    wait_for(service.is_ready)
