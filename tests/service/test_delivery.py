"""Receivers of every format, through a real service and servers on loopback."""

import email
import email.policy
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest
from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from benchmarks.service.harness import SECRET, Receiver, free_port, wait_for
from storeywatch.store.keys import RECEIVERS
from tests.alerts.findings import event
from tests.service.watching import analysis, damage, heard, tell, unknown_building


@pytest.fixture
def own():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def route(service):
    """Adds a receiver for some structures, and those structures."""
    names = []

    def add(name, url, *ids, **fields):
        names.append(name)
        for id in ids:
            service.add(unknown_building(id))
        body = {"url": url, "secret": SECRET, "structures": ids, **fields}
        return service.http.put(f"/v1/receivers/{name}", json=body)

    yield add
    for name in names:
        service.http.delete(f"/v1/receivers/{name}")


def view(service, name):
    [found] = [
        r for r in service.http.get("/v1/receivers").json()["receivers"] if r["name"] == name
    ]
    return found


def log(service, name):
    rows = service.http.get("/v1/deliveries", params={"limit": 1000}).json()["deliveries"]
    return [row for row in rows if row["receiver"] == name]


@pytest.fixture
def mail():
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            parsed = email.message_from_bytes(envelope.content, policy=email.policy.default)
            self.append((envelope.rcpt_tos, parsed))
            return "250 OK"

    inbox = Inbox()
    server = Controller(inbox, "127.0.0.1", free_port(), ready_timeout=60)
    server.start()
    yield server.port, inbox
    server.stop()


def test_a_critical_alert_arrives_by_mail(service, route, mail):
    port, inbox = mail
    url = f"mailto://127.0.0.1:{port}?from=monitor@example.org&to=engineer@example.org"
    assert route("mail", url, "mailed", format="apprise").json()["host"] == "mailto"
    damage(service, "mailed")
    [(to, message)] = wait_for(lambda: inbox)
    assert (to, message["subject"]) == (
        ["engineer@example.org"],
        "Critical: damage alert for mailed",
    )
    text = message.get_body(["plain"]).get_content()
    assert "Storey 2 has lost 25%" in text
    assert f"{service.url}/#/structures/mailed/alerts/" in text
    assert route("typo", "nosuchservice://127.0.0.1", format="apprise").status_code == 422


def test_an_unanswered_alert_brings_a_reminder_then_a_second_receiver(service, route, own):
    route("first", f"{own.url}/hook", "unanswered", remind_after=1)
    route("second", f"{own.url}/second", "unanswered", escalate_after=2)
    damage(service, "unanswered")
    sent, reminder, *_ = heard(own, "unanswered", 2)
    assert (sent["type"], reminder["type"]) == ("alert.firing", "alert.reminder")
    [escalated] = heard(own, "unanswered", 1, path="/second")
    assert (escalated["escalation"], sent["escalation"]) == (True, False)

    path = f"/v1/structures/unanswered/alerts/{sent['data']['id']}"
    service.http.post(f"{path}/acknowledge")
    route("third", f"{own.url}/third", "unanswered", escalate_after=1)
    route("new", f"{own.url}/new", "unanswered", remind_after=1)
    [present] = heard(own, "unanswered", 1, path="/new")
    assert present["data"]["acknowledged"], "a new receiver hears what is firing, as it is now"
    service.http.post(f"{path}/resolve")
    assert heard(own, "unanswered", 2, path="/new")[1]["type"] == "alert.resolved"
    assert not own.accepted("unanswered", path="/third")


def test_only_those_who_ask_hear_that_a_harmless_earthquake_was_felt(service, route, own, receiver):
    route("curious", f"{own.url}/hook", "felt", felt=True)
    tell(service, "felt", analysis(event("no_change_seen")))
    assert [hook["type"] for hook in heard(own, "felt", 1)] == ["event.felt"]
    assert not receiver.accepted("felt") + service.alerts("felt")


def test_a_dead_mans_switch_gets_a_heartbeat(route):
    beats = []

    class Switch(BaseHTTPRequestHandler):
        def do_GET(self):
            beats.append(self.path)
            self.send_response_only(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Switch) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        route("switch", f"http://127.0.0.1:{server.server_port}/ping", format="heartbeat")
        assert wait_for(lambda: beats) == ["/ping"]
        server.shutdown()


@pytest.mark.slow
def test_a_receiver_may_take_fifteen_seconds_to_answer(service, route):
    taken = []

    class Slow(BaseHTTPRequestHandler):
        def do_POST(self):
            taken.append(self.rfile.read(int(self.headers["content-length"])))
            time.sleep(15)
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        route("slow", f"http://127.0.0.1:{server.server_port}", "awaited")
        damage(service, "awaited")
        [row] = wait_for(lambda: log(service, "slow"))
        server.shutdown()
    assert (row["outcome"], len(taken)) == ("delivered", 1)


def test_a_burst_is_merged_and_paced_for_slack_and_waits_for_no_hanging_receiver(
    service, route, own
):
    ids = [f"burst-{number}" for number in range(24)]
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        route("hanging", f"http://127.0.0.1:{deaf.getsockname()[1]}", *ids)
        for id in ids:
            damage(service, id)
        wait_for(lambda: all(service.alerts(id) for id in ids))
        # A new receiver is told of them all at once, however slowly they were raised.
        route("slack", f"{own.url}/slack", format="slack", structures=ids)
        rows = wait_for(lambda: len(found := log(service, "slack")) == len(ids) and found)
        # Had each delivery waited for the hanging receiver, that would have failed as many.
        assert len(log(service, "hanging")) < len(ids)
    texts = [json.loads(body)["text"] for _, _, body, _ in own.requests]
    assert sum(text.count("Critical") for text in texts) == len(ids) > len(texts)
    assert all(b - a >= 1 for a, b in pairwise(sorted({row["time"] for row in rows})))
    for id in ids:
        service.http.delete(f"/v1/structures/{id}")


def test_410_disables_a_receiver_until_it_is_edited(service, route, own):
    own.status = 410
    route("gone", f"{own.url}/old", "moved")
    damage(service, "moved")
    wait_for(lambda: not view(service, "gone")["enabled"])
    assert "410" in view(service, "gone")["warnings"][0]
    assert [row["outcome"] for row in log(service, "gone")] == ["abandoned"]

    own.status = 204
    edited = service.http.patch("/v1/receivers/gone", json={"url": f"{own.url}/hook"}).json()
    assert (edited["enabled"], edited["structures"], edited["warnings"]) == (True, ["moved"], [])
    assert heard(own, "moved", 1)[0]["type"] == "alert.firing"


def test_a_receiver_that_keeps_failing_or_can_never_match_says_so(service, route, own):
    own.status = 500
    route("failing", f"{own.url}/hook", "failing")
    damage(service, "failing")
    assert "HTTP 500" in wait_for(lambda: view(service, "failing")["warnings"])[0]
    for filters in ({"kinds": ["sensor"], "severities": ["critical"]}, {"structures": ["nowhere"]}):
        assert "never match" in route("deaf", own.url, "failing", **filters).json()["warnings"][0]


def test_a_weak_secret_is_refused_unless_it_is_stored_already(service, route, own):
    for secret in ("c2hvcnQ=", "whsec_" + "not base64! " * 4):
        assert route("weak", own.url, secret=secret).status_code == 422
    stored = {"url": f"{own.url}/hook", "secret": "c2hvcnQ=", "structures": ["released"]}
    with service.redis() as store:
        store.hset(RECEIVERS, "weak", json.dumps(stored))
    service.add(unknown_building("released"))
    assert service.http.patch("/v1/receivers/weak", json={"felt": True}).status_code == 200
    damage(service, "released")
    [(_, headers, body, _)] = wait_for(lambda: own.requests)
    assert Webhook("c2hvcnQ=").verify(body, headers)["data"]["kind"] == "damage"
