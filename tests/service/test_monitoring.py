"""The whole path through a real service: samples in, indices, events and webhooks out."""

import numpy as np
import pytest

from storeywatch.analysis.commission import commission
from storeywatch_models.simulator import synthetic_earthquake
from tests.buildings import shaken, shear_structure
from tests.service.harness import frames_of, wait_for

START = 1_700_000_010.0


def quake(seed, seconds=40):
    return synthetic_earthquake(100, seconds, 1.0, np.random.default_rng(seed))


@pytest.fixture(scope="module")
def baseline():
    return commission(shear_structure(), [shaken([0, 0, 0], quake(1, 60), noise=0.01)])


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
