"""Records that are posted to a site: each becomes one event, and a bad one changes nothing."""

import gzip
import io
import time
import zipfile

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import frames_of, wait_for
from storeywatch.domain.limits import MAX_UPLOAD_BYTES
from storeywatch.domain.record import Record
from storeywatch.records import write_csv
from storeywatch.store.archive import Archive
from storeywatch_models.simulation.linear import synthetic_earthquake

LOMA_PRIETA = 624_672_255.0


def earthquake(peak=1.0, start=0.0, seed=3):
    ground = np.pad(synthetic_earthquake(100, 20, peak, np.random.default_rng(seed)), 500)
    return shaken([0, 0, 0], ground, noise=0.005, start=start)


def as_csv(record, *channels):
    text = io.StringIO()
    write_csv(Record({name: record.channels[name] for name in channels or record.channels}), text)
    return text.getvalue().encode()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def post(service, id, content, name="record.csv", status=202, **params):
    path = f"/v1/structures/{id}/records"
    reply = service.http.post(path, content=content, params={"name": name, **params})
    assert reply.status_code == status, reply.text
    return reply.json()


def event_of(service, id, upload):
    """The event, once it has been analysed with that upload in it."""

    def analysed():
        record = service.get(id, f"/records/{upload['id']}")
        events = service.get(id, "/events")["events"]
        own = (e for e in events if e["id"] == record["event"])
        return next((e for e in own if e["revision"] >= record["revision"]), None)

    return wait_for(analysed)


def test_an_old_record_becomes_one_event_with_its_alert_and_report(service, receiver):
    monitor = {"silence": 1}
    service.add(shear_structure(id="old", recording="triggered", drift_limit=1e-4, monitor=monitor))
    content = as_csv(earthquake())

    upload = post(service, "old", content, start=LOMA_PRIETA)
    event = event_of(service, "old", upload)
    assert (event["verdict"], event["id"][:8]) == ("inspect", "19891018")
    assert event["peak_ground_acceleration"] == pytest.approx(1.0, rel=0.05)
    [told] = wait_for(lambda: receiver.accepted("old", "drift"))
    assert told["data"]["event"] == event["id"]
    assert service.http.get(f"/v1/structures/old/events/{event['id']}/report").status_code == 200

    before = service.get("old", "/records")
    again = post(service, "old", zipped({"copy.csv": content}), "again.zip", start=LOMA_PRIETA)
    assert again["repeat"]
    assert (
        [again | {"repeat": False}]
        == before["records"]
        == service.get("old", "/records")["records"]
    )
    status = service.get("old", "/status")
    assert (status["condition"], status["last_record"]) == ("inspect", upload["received"]["time"])
    assert {channel["state"] for channel in status["channels"]} == {"ok"}
    assert not service.alerts("old", "silence")


def test_files_of_a_channel_each_are_judged_together_and_an_aftershock_apart(service):
    service.add(shear_structure(id="pieces", recording="triggered"))
    main, aftershock = earthquake(start=1.6e9), earthquake(0.3, start=1.6e9 + 25, seed=4)
    later = post(service, "pieces", as_csv(aftershock))
    pieces = [post(service, "pieces", as_csv(main, name)) for name in ("f2", "ground", "f3", "f1")]

    [id] = {event_of(service, "pieces", piece)["id"] for piece in pieces}
    event = service.get("pieces", f"/events/{id}")
    assert {peak["channel"] for peak in event["peaks"]} == set(main.channels)
    weaker = event_of(service, "pieces", later)
    assert weaker["peak_ground_acceleration"] == pytest.approx(0.3, rel=0.05)
    assert len(service.get("pieces", "/events")["events"]) == 2
    assert service.get("pieces", "/status")["condition"] == weaker["verdict"]


def test_a_record_fills_the_gaps_of_the_event_that_the_stream_saw(service):
    service.add(shear_structure(id="card", monitor={"lateness": 0, "silence": 1}))
    record = earthquake(start=1.6e9)
    frames = frames_of(record, 3.0)
    service.send("card", frames[:4] + frames[5:])
    streamed = wait_for(
        lambda: [e for e in service.get("card", "/events")["events"] if not e["ongoing"]]
    )[0]
    assert streamed["dropouts"]

    event = event_of(service, "card", post(service, "card", as_csv(record)))
    assert (event["id"], event["dropouts"]) == (streamed["id"], [])
    assert len(service.get("card", "/events")["events"]) == 1


def test_a_bad_record_names_its_cause_and_changes_nothing(service):
    service.add(shear_structure(id="bad", recording="triggered"))
    good = as_csv(earthquake())
    for content, params, cause in [
        (b"", {}, "empty"),
        (good, {}, "give `start`"),
        (good, {"start": time.time() + 3600}, "in the future"),
        (good, {"start": 1.7e12}, "Unix seconds"),
        (good, {"start": -1e14}, "too early"),
        (zipped({"a.csv": good})[:-40], {"start": 1e9}, "damaged"),
        (b"time,north\n0,1\n0.01,2\n", {"start": 1e9}, "none of the channels"),
        (b"time,ground (g)\n0,1\n0.01,2\n", {"start": 1e9}, "has unit m/s2"),
        (b"%PDF-1.7\n\0\1\2" * 50, {"name": "a.pdf"}, "The known formats are"),
    ]:
        assert cause in post(service, "bad", content, status=422, **params)["error"]["message"]

    def oversized():
        yield from [bytes(2**20)] * ((MAX_UPLOAD_BYTES >> 20) + 1)

    bomb = gzip.compress(b"0" * 2**24, 1) * ((MAX_UPLOAD_BYTES >> 24) + 1)
    for content in (bomb, zipped({"a.csv.gz": bomb}), oversized()):
        assert "256 MiB" in post(service, "bad", content, status=413)["error"]["message"]
    assert service.get("bad", "/records")["records"] == []
    assert service.get("bad", "/status")["last_record"] is None
    assert not (service.folder / "data/archive/bad").exists()


def test_a_test_record_keeps_the_promise_of_the_recorder_and_makes_no_event(service):
    service.add(shear_structure(id="promise", recording="triggered", monitor={"test_interval": 1}))
    [alert] = wait_for(lambda: service.alerts("promise", "silence"))
    upload = post(service, "promise", as_csv(earthquake(0.001)), purpose="test")
    wait_for(lambda: service.get("promise", f"/alerts/{alert['id']}")["state"] == "resolved")
    assert (upload["state"], service.get("promise", "/events")["events"]) == ("stored", [])


def test_stationxml_converts_counts_and_checks_directions(service, data):
    channels = [
        {"name": "east", "level": 0, "direction": "x", "unit": "g", "source": "CI.CLC..HNE"},
        {"name": "north", "level": 0, "direction": "y", "unit": "g", "source": "CI.CLC..HNN"},
        {"name": "up", "level": 0, "direction": "y", "unit": "g", "source": "CI.CLC..HNZ"},
    ]
    service.add(shear_structure(1, "clc", recording="triggered", channels=channels))
    path, counts = "/v1/structures/clc/stationxml", data / "agencies/CI.CLC..HNE.mseed"
    assert service.http.put(path, content=b"<html/>").status_code == 422
    reply = service.http.put(path, content=(data / "agencies/CI.CLC.xml").read_bytes())
    assert reply.json()["notes"] == ["CI.CLC..HNZ is vertical, but channel 'up' is along y"]

    upload = post(service, "clc", counts.read_bytes(), counts.name, purpose="commission")
    stored = Archive(service.folder / "data/archive").read_upload("clc", upload["id"])
    east = stored.channels["east"].values
    peak = np.abs(east - east.mean()).max()
    assert peak == pytest.approx(720_303.67 / 213_945 / 9.80665, rel=0.01)


@pytest.mark.slow
def test_uploaded_records_give_a_baseline(service):
    service.add(shear_structure(id="uploader", recording="triggered"))
    record = earthquake(0.3)
    ids = [
        post(service, "uploader", as_csv(record, *names), f"{names[0]}.csv", purpose="commission")
        for names in (["ground", "f1"], ["f2", "f3"])
    ]
    path = "/v1/structures/uploader/commissions"
    assert service.http.post(path, json={"records": ["unknown"]}).status_code == 404
    run = service.http.post(path, json={"records": [each["id"] for each in ids]}).json()

    def finished():
        found = service.get("uploader", f"/commissions/{run['id']}")
        return found["state"] not in ("queued", "running") and found

    assert wait_for(finished)["state"] == "done"
    [version] = service.get("uploader", "/baselines")["baselines"]
    assert version["source"] == "records 'ground.csv', 'f2.csv'"
    assert version["summary"]["sensor_faults"] == []
    assert version["summary"]["directions"]["x"]["frequencies"][0] == pytest.approx(3.195, rel=0.02)
    assert service.get("uploader", "/events")["events"] == []


def test_a_baseline_with_warnings_is_held_back_unless_they_are_accepted(service, baseline):
    service.add(shear_structure(id="twin"))
    path, file = "/v1/structures/twin", baseline.to_bytes()
    refused = service.http.put(f"{path}/baseline", content=file)
    assert (refused.status_code, service.get("twin", "/baselines")["baselines"]) == (409, [])
    warnings = service.http.put(f"{path}/baseline?activate=false", content=file).json()["warnings"]
    assert "another building" in warnings[-1]

    activate = f"{path}/baselines/{baseline.id}/activate"
    refused = service.http.post(activate)
    assert warnings[-1] in refused.json()["error"]["message"]
    assert service.get("twin", "/baselines")["active"] is None
    reply = service.http.post(activate, json={"accept_warnings": True}).json()
    assert (reply["active"], reply["activations"][0]["warnings"]) == (baseline.id, warnings)


def test_dropping_a_mode_makes_a_new_version_and_activates_nothing(service, baseline):
    service.add(shear_structure(id="pruned"), baseline)
    path = f"/v1/structures/pruned/baselines/{baseline.id}/without-mode"
    [before] = service.get("pruned", "/baselines")["baselines"]
    *kept, _ = [mode["frequency"] for mode in before["summary"]["modes"]]
    assert service.http.post(f"{path}/{len(kept) + 2}").status_code == 422

    version = service.http.post(f"{path}/{len(kept) + 1}").json()
    assert [mode["frequency"] for mode in version["summary"]["modes"]] == pytest.approx(kept)
    listed = service.get("pruned", "/baselines")
    assert (listed["active"], listed["baselines"]) == (baseline.id, [version, before])
    activate = f"/v1/structures/pruned/baselines/{version['id']}/activate"
    assert service.http.post(activate, json={"accept_warnings": True}).is_success
