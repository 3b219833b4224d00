"""The data folders and spools that earlier releases wrote, with those releases' answers about them.

Each was stopped with work in hand: three seconds that no predictor had read, three more in the
spool, and notifications that its receiver had refused. See write_6d1646d.py and write_d65d6e9.py.
"""

import json
import time

import numpy as np
import pytest

from benchmarks.service.harness import Receiver, Service, wait_for
from storeywatch.client import Client
from storeywatch.domain.alert import Silence
from storeywatch.store.keys import structure_keys
from tests.released.folders import RELEASES, unpacked

START = 1_700_000_010.0
TOWER = "/v1/structures/tower"
BY_THE_CLOCK = {
    "time",
    "receiving",
    "stale",
    "state",
    "prediction",
    "residual",
    "residual_threshold",
}
"""Fields of the status and clock that depend on how long ago the folder was written."""


@pytest.fixture(scope="module", params=RELEASES)
def opened(request, tmp_path_factory):
    """The API alone, so that nothing changes, with what the release answered."""
    folder = unpacked(request.param, tmp_path_factory.mktemp("released"))
    with (
        Receiver() as receiver,
        Service(folder, "--roles", "api", environment=receiver.environment) as service,
    ):
        expected = json.loads((folder / "expected.json").read_text())
        # Taken before any request: the silence has run out since, and reading it would drop it.
        expected["silences"] = service.database().one("HVALS", structure_keys("annex")("silences"))
        yield service, receiver, expected
    assert "Traceback" not in service.log.read_text(), service.log.read_text()


def lost(old, new, skipped=(), path=""):
    """Where `new` lacks or has changed something of `old`. It may have gained fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(key, old[key], new.get(key, "absent")) for key in old if key not in skipped]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = zip(range(len(old)), old, new, strict=True)
    else:
        return [] if old == new else [f"{path}: {str(old)[:400]} became {str(new)[:400]}"]
    return [found for key, a, b in pairs for found in lost(a, b, skipped, f"{path}/{key}")]


def by_now(answer):
    """The release's answer, with the silences that have run out since."""
    if isinstance(answer, list):
        return [by_now(each) for each in answer]
    if not isinstance(answer, dict):
        return answer
    if (until := answer.get("silenced_until")) and until < time.time():
        ending = {"time": until, "what": "unsilenced"}
        return answer | {"silenced_until": None, "timeline": [*answer["timeline"], ending]}
    return {key: by_now(value) for key, value in answer.items()}


def test_every_answer_of_the_release_is_given_again(opened):
    service, _, expected = opened
    changes = []
    for path, old in by_now(expected["answers"]).items():
        reply = service.http.get(path).raise_for_status()
        timed = path.endswith(("/status", "/clock", "/damage"))
        new = reply.text if isinstance(old, str) else reply.json()
        if path == "/v1/deliveries":  # the log now shows only each message's last attempt
            last = {}
            for row in old["deliveries"]:
                last.setdefault(row["message"], row)
            old = {"deliveries": list(last.values())}
        if path == "/v1/receivers":  # the environment's has another port now, so a clean record
            old = {
                "receivers": [
                    each | {"warnings": []} if "warnings" in each else each
                    for each in old["receivers"]
                ]
            }
        changes += lost(old, new, BY_THE_CLOCK if timed else (), path)
    assert not changes, "\n".join(changes)


def test_its_token_silence_baseline_and_event_still_serve(opened):
    service, _, expected = opened
    reader = {"Authorization": f"Bearer {expected['token']}"}
    [event] = service.get("tower", "/events")["events"]
    for path in ("/v1/fleet", f"{TOWER}/baseline", f"{TOWER}/events/{event['id']}/report"):
        assert service.http.get(path, headers=reader).status_code == 200, path
    metrics = service.http.get("/metrics", headers=reader).text
    assert 'storeywatch_event_verdict{structure="tower",verdict="inspect"} 1.0' in metrics
    assert 'storeywatch_verdict{structure="tower",verdict="changed"} 1.0' in metrics
    [silence] = map(Silence.model_validate_json, expected["silences"])
    assert silence.holds("damage", silence.until - 1)


@pytest.mark.slow
def test_workers_finish_what_the_release_left_in_hand(opened):
    service, receiver, expected = opened
    service.http.delete("/v1/receivers/pager").raise_for_status()  # its port is no longer ours
    [before] = service.alerts("tower", "damage")
    options = "--redis-url", service.store_url(), "--roles", "predict,refit,notify"
    workers = Service(service.folder, *options, environment=receiver.environment)
    Client("tower", spool=service.folder / "spool", url=service.url, token=service.token).close(60)
    workers.start(wait=False)
    try:
        assert service.assessed("tower", START + 35.9)["verdict"] == "changed"
        hooks = wait_for(lambda: receiver.accepted("tower", "damage"))
    finally:
        workers.__exit__()
    assert "Traceback" not in workers.log.read_text(), workers.log.read_text()

    assert {hook["data"]["id"] for hook in hooks} == {before["id"]}
    [alert] = service.alerts("tower", "damage")
    assert (alert["id"], alert["state"]) == (before["id"], "firing")
    assert len(service.get("tower", "/events")["events"]) == 1
    old = np.array(expected["answers"][f"{TOWER}/channels/f3/series"]["predicted"], dtype=float)
    _, measured, predicted = service.series("tower", "f3")
    assert len(measured) == 3600
    np.testing.assert_allclose(predicted[:3000], old[:3000], atol=1e-5)
    assert np.isfinite(predicted[3000:]).all()  # it went on from the checkpoint, with no warm-up
