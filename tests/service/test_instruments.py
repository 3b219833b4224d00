"""Through the service: the records of `data/field`, and one motion on every kind of sensor."""

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import frames_of, wait_for
from storeywatch.domain.results import QUIET
from storeywatch.records import read_record
from storeywatch.records.trace import UTC_ASSUMED
from storeywatch.store.archive import Archive
from tests.commands import run
from tests.records import instruments
from tests.records.field import CONTENTS, DRIFTS, NOON, structure_in
from tests.service.test_uploads import event_of, post, zipped


@pytest.fixture
def upload(service, data):
    def upload(record, structure="building.yaml", **params):
        id, path = "field-" + record.partition(".")[0], data / "field" / record
        if isinstance(structure, str):
            structure = structure_in(data / "field" / structure)
        service.add(structure.model_copy(update={"id": id, "recording": "triggered"}))
        files = {file.name: file.read_bytes() for file in path.glob("*")}
        content = zipped(files) if files else path.read_bytes()
        return id, post(service, id, content, record, start=NOON, **params)

    return upload


def peak_drift(event):
    return max(row["peak_ratio"] for row in event["drifts"])


@pytest.mark.parametrize("record", DRIFTS)
def test_an_uploaded_earthquake_has_its_drift(service, upload, record):
    structure, drift = DRIFTS[record]
    event = event_of(service, *upload(record, structure))
    assert peak_drift(event) == pytest.approx(drift, rel=0.05)
    assert (event["verdict"] == "inspect") == (drift > 0.005)


@pytest.mark.parametrize("record", CONTENTS)
def test_an_upload_has_its_rates_and_start(service, upload, record):
    rates, start = CONTENTS[record]
    unit = "g" if record.endswith("v1") else "m/s2"
    channels = [{"name": name, "level": 1, "direction": "x", "unit": unit} for name in rates]
    id, taken = upload(record, shear_structure(channels=channels), purpose="commission", rate=50)
    assert taken["start"] == (start or NOON)
    kept = Archive(service.folder / "data/archive").read_upload(id, taken["id"]).channels
    found = {name: 1 / np.diff(series.time).mean() for name, series in kept.items()}
    assert found == pytest.approx(rates, rel=1e-5)


def test_an_upload_whose_clock_restarts_is_refused(upload):
    assert "clock restarts" in str(upload("reboot.csv.gz", status=422)[1])


def test_an_event_says_that_utc_was_assumed(service, upload):
    assert UTC_ASSUMED in event_of(service, *upload("day-first.csv"))["evidence"]


def test_uploaded_ac_coupled_floors_are_a_doubt(service, upload):
    event = event_of(service, *upload("ac-coupled.csv"))
    assert event["verdict"] == "cannot_tell"
    assert any("unlike filters" in line for line in event["evidence"])


def test_replay_sends_no_geophones_samples_that_the_service_would_take_for_flat(
    service, data, capsys
):
    service.add(structure_in(data / "field/geophone.yaml", id="replayed"))
    command = "replay", data / "field/geophone", "--structure", "replayed", "--url", service.url
    assert (
        "does not know the response" in run(capsys, *command, STOREYWATCH_TOKEN=service.token).err
    )


def streamed(service, structure, record, stationxml=None):
    """The event, once its shaking has ended and it has a verdict."""
    service.add(structure)
    if stationxml:
        service.http.put(f"/v1/structures/{structure.id}/stationxml", content=stationxml)
    service.send(structure.id, frames_of(record, 5.0))

    def ended():
        events = service.get(structure.id, "/events")["events"]
        return [e for e in events if not e["ongoing"] and e["verdict"] != "cannot_tell"]

    [event] = wait_for(ended, 60)
    return event


def test_a_building_with_only_velocity_sensors_raises_a_critical_alert(service, data):
    structure = structure_in(data / "field/velocity.yaml")
    record = read_record(data / "field/velocity.csv.gz", structure)
    columns = np.column_stack([series.values for series in record.channels.values()])
    event = streamed(service, structure, instruments.as_record(columns, rate=50))
    assert peak_drift(event) == pytest.approx(0.0095, rel=0.05)
    wait_for(lambda: any(alert["severity"] == "critical" for alert in service.alerts("vel")))


@pytest.mark.slow
@pytest.mark.parametrize("peak", [1.0, 6.0])
def test_one_motion_gives_one_verdict_on_every_kind_of_sensor(service, peak):
    kinds, true = instruments.recordings(peak, calm=140)
    geophones = instruments.inventory("GEO", {0.0: 2e7}, *instruments.high_pass(4.5))
    sites = [(kind, {}, None) for kind in ("accelerometer", "velocity", "displacement")] + [
        ("geophone", {"response": {"corner": 4.5}}, None),
        ("geophone", {"station": "GEO"}, instruments.saved_by(geophones, "STATIONXML")),
    ]
    for number, (kind, keys, stationxml) in enumerate(sites):
        structure = instruments.structure_of(kind, f"{kind}-{number}-{peak:.0f}", **keys)
        event = streamed(service, structure, instruments.as_record(kinds[kind]), stationxml)
        drifts = [row["peak_ratio"] for row in event["drifts"]]
        np.testing.assert_allclose(drifts, true, rtol=0.1, err_msg=kind)
        assert (event["verdict"] in QUIET) == (true.max() < 0.005), kind
