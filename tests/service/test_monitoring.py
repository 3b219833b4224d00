"""The whole path through a real service: samples in, indices, events and webhooks out."""

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import frames_of, wait_for
from storeywatch_models.simulation.linear import synthetic_earthquake

START = 1_700_000_010.0


def quake(seed, seconds=40):
    return synthetic_earthquake(100, seconds, 1.0, np.random.default_rng(seed))


def test_a_storey_that_lost_stiffness_is_named_everywhere(service, receiver, baseline):
    service.add(shear_structure(id="damaged", monitor={"lateness": 1}), baseline)
    record = shaken([0, 0.25, 0], quake(2), noise=0.01, start=START)
    service.send("damaged", frames_of(record))

    damage = service.assessed("damaged", record.end)
    assert damage["baseline"] == baseline.id
    np.testing.assert_allclose([i["index"] for i in damage["indices"]], [0, 0.25, 0], atol=0.02)
    [hook] = wait_for(lambda: receiver.accepted("damaged", "damage"))
    assert (hook["type"], hook["data"]["storeys"]) == ("alert.firing", [2])
    assert hook["data"]["baseline"] == baseline.id
    assert hook["data"]["link"].startswith(service.url)
    assert 'storey="2",structure="damaged"} 0.2' in service.http.get("/metrics").text
    wait_for(lambda: [e for e in service.get("damaged", "/events")["events"] if not e["ongoing"]])
    [event] = service.get("damaged", "/events")["events"]
    assert event["verdict"] == "inspect"
    assert service.get("damaged", "/status")["condition"] == "inspect"

    path = f"/v1/structures/damaged/events/{event['id']}"
    rows = service.http.get(f"{path}/record.csv").text.splitlines()
    assert rows[0] == "time,ground,f1,f2,f3"
    assert float(rows[1].split(",")[1]) == record.channels["ground"].values[0]
    assert "<svg" in service.http.get(f"{path}/report").text
    assert service.get("damaged", "/history")["rollups"][0]["indices"][1]["damaged"]


@pytest.mark.slow
def test_repeats_and_reordering_leave_the_predictions_unchanged(service, baseline):
    record = shaken([0, 0, 0], quake(3, 20), noise=0.01, start=START)
    rng = np.random.default_rng(0)
    pieces = [
        frame
        for seconds in (0.7, 1.3)
        for name in record.channels
        for frame in frames_of(record.without(set(record.channels) - {name}), seconds)
    ]
    pieces.sort(key=lambda frame: frame.time[-1] + rng.uniform(0, 3))
    for id, frames in [("clean", frames_of(record)), ("scrambled", pieces)]:
        service.add(shear_structure(id=id), baseline)
        service.send(id, frames)
        service.assessed(id, record.end)

    _, measured, predicted = service.series("clean", "f3")
    np.testing.assert_array_equal(service.series("scrambled", "f3")[2], predicted)
    assert np.corrcoef(measured[1000:], predicted[1000:])[0, 1] > 0.99


def test_backfill_older_than_retention_is_assessed_and_then_trimmed_by_the_stream(
    service, baseline
):
    service.add(shear_structure(id="outage", monitor={"retention": 60, "lateness": 1}), baseline)
    rng = np.random.default_rng(0)
    live = shaken([0, 0, 0], 0.005 * rng.standard_normal(20_000), noise=0.01, start=START + 3000)
    service.send("outage", frames_of(live, 10))
    newest = service.assessed("outage", live.end)
    wait_for(lambda: not len(service.series("outage", "f1", end=live.start + 60)[0]))
    assert len(service.series("outage", "f1", start=live.end - 60)[0]) >= 6000

    old = shaken([0.3, 0, 0], quake(4), noise=0.01, start=START)
    service.send("outage", frames_of(old, 5))
    [found] = wait_for(lambda: service.get("outage", "/assessments", end=START + 30)["assessments"])
    assert found["indices"][0]["index"] == pytest.approx(0.3, abs=0.02)
    assert wait_for(lambda: service.get("outage", "/events")["events"])[0]["start"] < old.end
    assert service.get("outage", "/damage")["end"] == newest["end"]


def test_a_baseline_fits_only_its_own_storeys_and_channels(service, baseline):
    path = "/v1/structures/refitted"
    service.add(shear_structure(4, id="refitted"))
    refused = service.http.put(f"{path}/baseline", content=baseline.to_bytes())
    assert (refused.status_code, "storeys" in refused.text) == (409, True)
    assert service.http.put(f"{path}/baseline", content=b"junk").status_code == 422

    service.add(shear_structure(id="refitted", name="Another name"), baseline)
    service.add(shear_structure(4, id="refitted"))
    damage = service.get("refitted", "/damage")
    assert (damage["status"], "4 storeys" in damage["reason"]) == ("cannot_tell", True)
    service.add(shear_structure(id="refitted"))
    assert service.get("refitted", "/baselines")["misfit"] is None


@pytest.mark.slow
def test_commissioning_runs_in_the_background_and_a_person_activates_or_rolls_back(
    service, baseline
):
    path = "/v1/structures/learner"
    service.add(shear_structure(id="learner"), baseline)
    assert service.http.post(f"{path}/commissions", json={"recent": 60}).status_code == 409
    frames = frames_of(shaken([0, 0, 0], quake(5, 70), noise=0.01, start=START))
    service.send("learner", frames[:2])

    def commissioned(source, then=()):
        started = service.http.post(f"{path}/commissions", json=source).json()
        service.send("learner", then)
        run = f"/commissions/{started['id']}"
        wait_for(lambda: service.get("learner", run)["state"] in ("done", "failed"))
        return service.get("learner", run)["baseline"]

    recorded = commissioned({"record": 60, "note": "first day"}, then=frames[2:])
    [event] = wait_for(lambda: service.get("learner", "/events")["events"])
    assert commissioned({"events": [event["id"]]}) not in (None, recorded)
    assert service.get("learner", "/baselines")["active"] == baseline.id

    for id in (recorded, baseline.id):
        service.http.post(f"{path}/baselines/{id}/activate", json={"accept_warnings": True})
    found = service.get("learner", "/baselines")
    assert [each["baseline"] for each in found["activations"]] == [
        baseline.id,
        recorded,
        baseline.id,
    ]
    assert service.http.get(f"{path}/baseline").content == baseline.to_bytes()
