import json
import time

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import SECRET, Receiver, wait_for
from storeywatch.domain.frames import Frame


@pytest.fixture
def own(service):
    with Receiver() as receiver:
        yield receiver
        for name in ("flaky", "pager", "chat"):
            service.http.delete(f"/v1/receivers/{name}")


def route(service, name, url, id, **fields):
    body = {"url": url, "secret": SECRET, "structures": [id], **fields}
    assert service.http.put(f"/v1/receivers/{name}", json=body).status_code == 200


def speak(service, id, name="ground"):
    service.send(id, [Frame(np.array([time.time()]), (name,), np.zeros((1, 1)))])


def go_silent(service, id, name="ground"):
    """Raises a `silence` alert."""
    channel = {"name": name, "level": 0, "direction": "x", "unit": "g"}
    service.add(shear_structure(id=id, channels=[channel], monitor={"silence": 2}))
    speak(service, id, name)


def test_a_delivery_is_retried_under_one_id_and_its_resolution_comes_after_it(service, own):
    own.status, own.reply_headers = 302, {"Location": f"{own.url}/elsewhere"}
    route(service, "flaky", f"{own.url}/hook", "retried")
    go_silent(service, "retried")
    wait_for(lambda: len(own.requests) >= 2)
    speak(service, "retried")
    wait_for(lambda: "resolved" in [alert["state"] for alert in service.alerts("retried")])
    own.status = 200

    alert = service.alerts("retried")[-1]["id"]
    wait_for(lambda: "alert.resolved" in [hook["type"] for hook in own.accepted("retried")])
    firing, resolved = [hook for hook in own.accepted("retried") if hook["data"]["id"] == alert]
    assert (firing["type"], resolved["type"]) == ("alert.firing", "alert.resolved")
    assert own.requests[0][1]["webhook-id"] == own.requests[1][1]["webhook-id"] == firing["id"]
    assert {path for path, *_ in own.requests} == {"/hook"}
    log = service.http.get("/v1/deliveries", params={"limit": 1000}).json()["deliveries"]
    [row] = [r for r in log if (r["receiver"], r["message"]) == ("flaky", firing["id"])]
    assert (row["outcome"], row["kind"]) == ("delivered", "silence")
    assert row["attempt"] > 2
    assert row["summary"] == firing["data"]["summary"]


def test_receivers_are_routed_and_slack_gets_names_as_text(service, own):
    name = "<!channel> & *co*"
    route(service, "pager", f"{own.url}/pager", "routed", severities=["critical"])
    route(service, "chat", f"{own.url}/chat", "routed", format="slack", kinds=["silence"])
    go_silent(service, "routed", name)
    structure = service.get("routed")
    structure["channels"].append({"name": "air", "unit": "degC"})
    service.http.put("/v1/structures/routed", json=structure)

    [(path, _, body, _)] = wait_for(lambda: own.requests)
    assert path == "/chat"
    assert "&lt;!channel&gt; &amp; *co*" in json.loads(body)["text"]
    assert service.http.post("/v1/structures/routed/alerts/test").status_code == 202
    [hook] = wait_for(lambda: own.accepted("routed", path="/pager"))
    assert hook["data"]["test"]
    assert "/chat" not in service.http.get("/v1/receivers").text


def test_a_silence_holds_an_alert_back_until_it_ends(service, receiver):
    service.add(shear_structure(id="serviced"))
    path = "/v1/structures/serviced"
    silence = service.http.post(
        f"{path}/silences", json={"seconds": 600, "note": "rewiring"}
    ).json()
    go_silent(service, "serviced")
    [passing] = wait_for(lambda: service.alerts("serviced"))
    speak(service, "serviced")
    lasting, _ = wait_for(lambda: len(found := service.alerts("serviced")) == 2 and found)
    assert not receiver.accepted("serviced")

    assert service.http.delete(f"{path}/silences/{silence['id']}").status_code == 204
    [hook] = wait_for(lambda: receiver.accepted("serviced"))
    assert hook["data"]["id"] == lasting["id"] != passing["id"]


def test_an_acknowledgement_keeps_its_note_and_the_alert_fires_on(service):
    go_silent(service, "noted")
    [alert] = wait_for(lambda: service.alerts("noted"))
    path = f"/v1/structures/noted/alerts/{alert['id']}"
    service.http.post(f"{path}/acknowledge", json={"note": "<b>on my way</b>", "by": "night shift"})
    found = service.http.get(path).json()
    assert (found["state"], found["acknowledged"]["note"]) == ("firing", "<b>on my way</b>")
    assert service.http.post(f"{path}/resolve").status_code == 202
    assert wait_for(lambda: service.http.get(path).json()["closed"])["by"] == "administrator"
