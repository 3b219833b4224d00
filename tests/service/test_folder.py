"""The watched folder, as recorders and SFTP really write to it."""

import os
import threading
import time
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import Service, wait_for
from storeywatch.events import analyse_record
from storeywatch.records import read_record, read_structure
from storeywatch.store.archive import Archive
from storeywatch.store.database import Database
from storeywatch.workers.folder import ABANDONED, SETTLED, FolderWorker
from tests.manual import examples
from tests.service.test_uploads import as_csv, earthquake, event_of, zipped


def store_url(service):
    with service.redis() as client:
        return f"unix://{client.connection_pool.connection_kwargs['path']}"


@contextmanager
def beside(service, *options):
    """Another `serve`, with no API, on the same store and archive."""
    other = Service(service.folder, "--redis-url", store_url(service), *options)
    try:
        yield other.start(wait=False)
    finally:
        other.__exit__()
    assert "Traceback" not in other.log.read_text(), other.log.read_text()


class Watched:
    """The worker, on a clock that the test moves."""

    def __init__(self, service, root, portal):
        self.service, self.root, self.now = service, root, 0.0
        archive = Archive(service.folder / "data/archive")
        self.worker = FolderWorker(
            Database(store_url(service)), archive, root, portal, lambda: self.now
        )

    def site(self, id, **fields):
        self.service.add(shear_structure(**{"id": id, "recording": "triggered", **fields}))
        (self.root / id).mkdir(exist_ok=True)
        return self.root / id

    def after(self, seconds, id):
        """The site's records by name, once its files have lain for so long."""
        self.worker.look()
        self.now += seconds
        self.worker.look()
        return {each["name"]: each for each in self.service.get(id, "/records")["records"]}


@pytest.fixture(scope="module")
def watched(service, tmp_path_factory):
    with start_blocking_portal() as portal:
        yield Watched(service, tmp_path_factory.mktemp("watched"), portal)


@pytest.mark.slow
def test_the_berkeley_zip_dropped_twice_gives_the_tutorials_event_once(service, data, tmp_path):
    [text] = [text for language, text in examples("berkeley.md") if language == "yaml"]
    (tmp_path / "berkeley.yaml").write_text(text + "recording: triggered\n")
    structure = read_structure(tmp_path / "berkeley.yaml")
    service.add(structure)
    files = {path.name: path.read_bytes() for path in (data / "berkeley-building").iterdir()}
    folder = tmp_path / "drop/berkeley"
    folder.mkdir(parents=True)

    with beside(service, "--roles", "folder", "--watch-dir", folder.parent) as watcher:
        (folder / "berkeley.zip").write_bytes(zipped(files))
        (folder / "berkeley (1).zip").write_bytes(zipped(dict(reversed(files.items()))))
        wait_for(lambda: watcher.log.read_text().count("took a record") == 2)
    [upload] = service.get("berkeley", "/records")["records"]
    event = event_of(service, "berkeley", upload)

    assert [each["revision"] for each in service.get("berkeley", "/events")["events"]] == [1]
    tutorial = analyse_record(structure, None, read_record(data / "berkeley-building", structure))
    for key in ("start", "end", "verdict", "evidence", "drifts", "frequencies", "sensor_faults"):
        assert event[key] == tutorial.model_dump(mode="json")[key]
    report = service.http.get(f"/v1/structures/berkeley/events/{event['id']}/report")
    assert "1103.HN2.NP.4E" in report.text


@pytest.mark.slow
def test_a_half_written_file_is_waited_for_and_an_abandoned_one_is_told(watched, service):
    folder, packed = watched.site("slow"), zipped({"a.csv": as_csv(earthquake(start=1.5e9))})
    (folder / "a.zip.filepart").write_bytes(packed[:100])
    (folder / "link.csv").symlink_to(folder / "a.zip.filepart")
    (folder / "a.zip").write_bytes(packed[:1000])
    assert watched.after(ABANDONED - 1, "slow") == {}
    [refused] = watched.after(1, "slow").values()
    assert (refused["name"], refused["state"]) == ("a.zip", "refused")
    assert "truncated" in refused["error"]
    [alert] = wait_for(lambda: service.alerts("slow", "silence"))
    assert "a.zip" in alert["summary"]

    (folder / "a.zip").write_bytes(packed)
    assert watched.after(SETTLED - 1, "slow")["a.zip"] == refused
    [upload] = watched.after(1, "slow").values()
    assert not event_of(service, "slow", upload)["dropouts"]
    wait_for(lambda: service.alerts("slow", "silence")[0]["state"] == "resolved")


@pytest.mark.slow
def test_undated_files_that_grow_or_hold_a_channel_each_give_one_event(watched, service):
    folder, record = watched.site("undated"), earthquake()
    (folder / "recorder.log").write_text("Battery at 12.6 V\n")
    for lag, name in enumerate(record.channels):
        content = as_csv(record, name)
        cut = content.index(b"\n", len(content) // 2) - 3
        (folder / f"{name}.csv").write_bytes(content[:cut] if name == "f1" else content)
        os.utime(folder / f"{name}.csv", (time.time() - 100 + 7 * lag,) * 2)
    watched.after(SETTLED, "undated")
    (folder / "f1.csv").write_bytes(as_csv(record, "f1"))
    (folder / "another.csv").write_bytes(as_csv(earthquake(0.2, seed=5)))
    records = watched.after(ABANDONED, "undated")

    assert records.pop("recorder.log")["state"] == "refused"
    watched.now += 86_400
    (folder / "recorder.log").write_text("Battery at 12.6 V\nBattery at 12.5 V\n")
    watched.after(ABANDONED, "undated")
    other = event_of(service, "undated", records.pop("another.csv"))
    uploads = service.get("undated", "/records")["records"]
    pieces = [each for each in uploads if each["name"] in records]
    [id] = {event_of(service, "undated", piece)["id"] for piece in pieces}
    event, whole = (
        service.get("undated", f"/events/{id}"),
        analyse_record(shear_structure(), None, record),
    )
    assert id != other["id"]
    assert "its date is a guess" in " ".join(event["evidence"])
    assert [peak["time"] - event["start"] for peak in event["peaks"]] == pytest.approx(
        [peak.time - whole.start for peak in whole.peaks], abs=0.011
    )
    assert not service.alerts("undated", "silence")


@pytest.mark.slow
def test_a_refused_file_is_read_again_once_its_stationxml_comes(watched, data):
    channel = {"name": "CI.CLC..HNE", "level": 0, "direction": "x", "unit": "m/s2"}
    folder = watched.site("counts", channels=[channel]) / "commission"
    folder.mkdir()
    (folder / "a.mseed").write_bytes((data / "agencies/CI.CLC..HNE.mseed").read_bytes())
    assert (
        "give its StationXML" in watched.after(ABANDONED, "counts")["commission/a.mseed"]["error"]
    )
    (folder / "z.xml").write_bytes((data / "agencies/CI.CLC.xml").read_bytes())
    watched.after(SETTLED, "counts")
    [upload] = watched.after(SETTLED, "counts").values()
    assert (upload["state"], upload["purpose"]) == ("stored", "commission")


@pytest.mark.slow
def test_an_undated_file_takes_the_time_in_its_name(watched):
    (watched.site("named") / "test").mkdir()
    (watched.root / "named/test/K2_2024-03-01_12-00-05.csv").write_bytes(as_csv(earthquake()))
    [upload] = watched.after(SETTLED, "named").values()
    assert (upload["start"], upload["dating"]) == (1_709_294_405, "guessed")


def test_a_slow_file_holds_up_no_other_building(watched, monkeypatch):
    for id in ("a-slow", "b-quick"):
        (watched.site(id) / "20240301_120000.csv").write_bytes(as_csv(earthquake()))
    read, release = watched.worker._read, threading.Event()

    def slowly(structure, *arguments):
        assert structure.id != "a-slow" or release.wait(60)
        read(structure, *arguments)

    monkeypatch.setattr(watched.worker, "_read", slowly)
    watched.worker.look()
    watched.now += SETTLED
    watched.worker.look(patience=0)
    wait_for(lambda: watched.service.get("b-quick", "/records")["records"])
    assert not watched.service.get("a-slow", "/records")["records"]
    release.set()
    assert watched.after(0, "a-slow")
