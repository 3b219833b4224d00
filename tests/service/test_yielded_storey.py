"""An OpenSees storey that yields, as a stream. Reads ground-motions/northridge_1994.csv."""

import pytest

from benchmarks.buildings.yielding import HEIGHT, ground_motion, shear_building
from benchmarks.service.harness import frames_of, wait_for
from storeywatch.domain.structure import Structure

START = 1_700_000_003.0


@pytest.mark.slow
def test_a_storey_that_yields_under_its_limit_is_alerted_and_gets_its_network(service, data):
    ground = 0.35 * ground_motion("northridge_1994", 20, data)
    shaken = shear_building([3e5] * 4, [4e8] * 4, ground, {2: ("bilinear", 0.003 * HEIGHT, 0.05)})
    lenient = {"drift_limit": 0.05, "monitor": {"lateness": 1}}
    service.add(Structure(**shaken.structure.model_dump() | lenient))
    service.send("yielding", frames_of(shaken.record, 2, START))

    def events(pending):
        found = service.get("yielding", "/events")["events"]
        return [e for e in found if not e["ongoing"] and e["networks_pending"] == pending]

    [first] = wait_for(lambda: events(pending=True))
    assert (first["verdict"], first["look_first"]) == ("inspect", [2])
    [event] = wait_for(lambda: events(pending=False), 280)
    assert (event["estimator"], event["verdict"]) == ("pnode_neural", "inspect")
    assert [drift["yielded"] for drift in event["drifts"]] == [False, True, False, False]
    weak = event["drifts"][1]
    assert weak["peak_ratio"] == pytest.approx(shaken.peaks[1], rel=0.1)
    assert weak["residual"]["low"] < shaken.residual(2) < weak["residual"]["high"]
    [alert] = wait_for(lambda: service.alerts("yielding", "drift"))
    assert alert["storeys"] == event["storeys"] == [2]
