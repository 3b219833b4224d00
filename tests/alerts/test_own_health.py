"""The monitor's own troubles: its disk, its store's log, its roles and its archive."""

import shutil
import subprocess
import time
from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import msgspec
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.cluster import Node
from benchmarks.service.harness import Service, wait_for
from storeywatch.alerts.incidents import Incidents
from storeywatch.alerts.rules.service import ServiceRule
from storeywatch.cli.caretaker import Caretaker
from storeywatch.domain.jobs import HostTrouble, Message
from storeywatch.store import findings, processes, structures
from storeywatch.store.archive import Archive
from storeywatch.store.database import Database
from storeywatch.store.disk import MEBIBYTE
from storeywatch.store.embedded import EmbeddedServer
from storeywatch.store.keys import structure_keys
from storeywatch.workers.housekeeping import Housekeeper
from storeywatch.workers.watchdog import Watchdog
from tests.alerts.findings import event
from tests.alerts.notifier import answers
from tests.conftest import missing
from tests.stream.test_archive import age, size, stream


def troubles(db, id):
    """What the structure's predictor has been told."""
    rows = db.one("XRANGE", structure_keys(id).partition("stream"), "-", "+")
    found = [msgspec.msgpack.decode(fields[b"message"], type=Message) for _, fields in rows]
    return [each for each in found if isinstance(each, HostTrouble)]


def test_a_filling_disk_warns_and_then_refuses_samples_so_that_the_store_lives(
    tmp_path, monkeypatch
):
    usage = shutil.disk_usage(tmp_path)._replace(total=10**11, free=10**10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with ExitStack() as stack:
        server = EmbeddedServer(tmp_path, None, stack)
        stack.callback(stack.enter_context(subprocess.Popen(server.command)).terminate)
        db = Database(server.url)
        wait_for(lambda: answers(db))
        structures.put_structure(db, shear_structure())
        caretaker, seen = Caretaker(db, tmp_path / "archive", server), []
        for free in (5000, 1000, 900, 100, 10, 30, 5000):
            usage = usage._replace(free=free * MEBIBYTE)
            caretaker.turn()
            seen.append((db.is_full(), (server.folder / "ballast").exists()))
        assert seen == [(False, True)] * 4 + [(True, False)] * 2 + [(False, True)]
        assert [each.stage for each in troubles(db, "tower")] == [0, 1, 2]


def test_a_disks_alert_is_sent_again_when_it_is_worse_and_ends_when_reports_stop():
    site = SimpleNamespace(incidents=Incidents("a", []), now=0.0, since=0.0, store_full=False)
    rule = ServiceRule(site, ServiceRule.Memory())
    for site.now, stage in (
        (0, 0),
        (60, 0),
        (120, 1),
        (180, 0),
        (240, 1),
        (400, None),
        (430, None),
    ):
        if stage is not None:
            rule.on_message(HostTrouble("disk", f"at {site.now}", stage))
        rule.on_tick()
    sent = [change.alert.timeline[-1] for change in site.incidents.drain() if change.notify]
    assert [(x.time, x.what) for x in sent] == [(0, "fired"), (120, "worse"), (430, "resolved")]


@pytest.mark.parametrize(
    "tail", [bytes(4096), b"*3\r\n$3\r\nSET\r\n\xff\x00junk" * 9], ids=["zeros", "junk"]
)
def test_a_torn_log_is_repaired_kept_and_reported(tmp_path, tail):
    with Service(tmp_path, "--roles", "api") as service:
        service.add(shear_structure())
        service.kill()
        [log] = (tmp_path / "data/store/appendonlydir").glob("*.incr.aof")
        log.write_bytes(damaged := log.read_bytes() + tail)
        service.start()
        assert service.get("tower")["id"] == "tower"
        [trouble] = wait_for(lambda: troubles(service.database(), "tower"))
    [copy] = (tmp_path / "data/store").glob("damaged-*")
    assert (trouble.subject, copy.name in trouble.summary) == ("repair", True)
    assert copy.read_bytes() == damaged


def test_a_redis_that_does_not_persist_is_refused_unless_allowed(tmp_path):
    if not shutil.which("redis-server"):
        missing("redis-server is not installed")
    with Node(tmp_path / "node", "--appendonly", "no") as node:
        options = "--redis-url", node.url, "--roles", "api"
        refused = Service(tmp_path, *options).start(wait=False)
        assert refused.process.wait(120) == 2
        assert "set appendonly yes there" in refused.log.read_text()
        with Service(tmp_path, *options, "--allow-volatile-redis") as service:
            wait_for(lambda: service.http.get("/readyz").json()["workers"].get("api"))


@pytest.mark.parametrize("role", ["api", "mqtt", "seedlink", "folder"])
def test_the_heartbeat_stops_without_any_one_role(notifier, role):
    db, watchdog = notifier.db, Watchdog(notifier.db, None, None)
    processes.expect(db, role)
    with mock.patch.object(processes, "live_workers") as live:
        live.return_value = ["predict/a", "refit/a", "notify/a"]
        assert not watchdog.all_is_well()
        live.return_value.append(f"{role}/b")
        assert watchdog.all_is_well()


def test_only_harmless_events_age_out_and_only_when_asked(notifier, tmp_path):
    db, keys, archive, whole = notifier.db, structure_keys("a"), Archive(tmp_path), stream(800, 10)
    verdicts = {"harmless": "no_change_seen", "partly": "partly_checked", "new": "no_change_seen"}
    verdicts |= {"found": "inspect", "unjudged": "cannot_tell", "unknown": None}
    verdicts |= {"inspected": "no_change_seen", "alerted": "no_change_seen"}
    notifier.fire("a", "drift", event="alerted")
    notifier.resolve("a", "drift")
    for at, (id, verdict) in enumerate(verdicts.items()):
        start = whole.start + 100 * at
        archive.write_event("a", id, 1, whole.between(start, start + 150))
        db.many(findings.write_event(keys, event(verdict, id=id, start=start)) if verdict else [])
    body = {"engineer": "E", "decision": "inspected", "date": "2024-01-01"}
    notifier.http.post(
        "/v1/structures/a/events/inspected/inspections", json=body
    ).raise_for_status()
    age(tmp_path, 31)
    age(tmp_path / "a/events/new", 29)
    before = size(tmp_path)
    Housekeeper(db, archive, None).tidy("a")
    assert size(tmp_path) == before
    Housekeeper(db, archive, 30).tidy("a")
    kept = archive.events_before("a", time.time())
    assert set(verdicts) - set(kept) == {"harmless", "partly"}
    assert all(len(archive.read_event("a", id).channels["c0"]) >= 1000 for id in kept)
    assert size(tmp_path) < 0.9 * before
    assert notifier.http.get("/v1/structures/a/events/harmless").status_code == 200
