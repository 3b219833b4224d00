"""What each receiver hears, when deliveries fail and receivers are edited."""

import re
import time

import pytest

from benchmarks.service.harness import free_port
from storeywatch.store import deliveries, outbox, queues
from storeywatch.store.keys import structure_keys
from tests.alerts.stand_ins import KEY, PAGERDUTY, PASSWORD, TWILIO, UNKNOWN_NUMBER

ANN, BOB = "ann@example.org", "bob@example.org"


def heard(services, path="/hook"):
    found = [hook for hook in services.hooks if hook["path"] == path]
    return [(hook["type"].removeprefix("alert."), hook["data"]["structure"]) for hook in found]


@pytest.fixture
def hook(notifier, services):
    notifier.receiver("hook", f"{services.url}/hook", remind_after=60)
    return notifier


def test_a_mail_names_the_building_its_address_and_the_time(notifier, mail):
    notifier.add(
        "tower", name="Tower <A>", location={"address": "1 Quay Street"}, timezone="Asia/Tokyo"
    )
    notifier.receiver("first", mail.url(ANN))
    notifier.receiver("second", mail.url(BOB), escalate_after=600)
    id = notifier.fire("tower")
    since = time.strftime(
        "%Y-%m-%d %H:%M:%S JST", time.gmtime(notifier.alert("tower")["started"] + 9 * 3600)
    )
    notifier.work()
    notifier.work(after=601)
    first, second = mail
    assert (first["to"], first["subject"]) == (ANN, "Critical: damage alert for Tower <A>")
    for part in ("lost 25%", "Tower <A> (tower), 1 Quay Street", since, f"tower/alerts/{id}"):
        assert part in first["text"]
    assert (second["to"], "not acknowledged" in second["subject"]) == (BOB, True)
    assert "Nobody has acknowledged this for 10 min" in second["text"]


@pytest.mark.parametrize("joiner", [",", "&cc="])
def test_a_refused_address_neither_repeats_nor_holds_up_anothers_mail(notifier, mail, joiner):
    view = notifier.receiver("mail", mail.url(f"{ANN}{joiner}nobody@example.org"))
    assert view["reaches"] == [ANN, "nobody@example.org"]
    notifier.fire("tower")
    for _ in range(3):
        notifier.work(after=30)
    notifier.worsen("tower")
    notifier.work()
    assert [each["subject"].split(":")[0] for each in mail] == ["Critical", "Critical, worse"]
    found = notifier.http.get("/v1/receivers").json()
    [warning] = found["receivers"][0]["warnings"]
    assert re.search("nobody@example.org keeps failing.*No such mailbox", warning)
    assert not found["warnings"], "someone is still reached"

    notifier.edit("mail", url=mail.url(f"{ANN},{BOB}"))
    notifier.work()
    assert [each["to"] for each in mail] == [ANN, ANN, BOB]


def test_an_unknown_number_does_not_repeat_anothers_sms(notifier, services):
    notifier.receiver("sms", f"{TWILIO}/{UNKNOWN_NUMBER}/+15005550002")
    notifier.fire("tower", summary="Storey 2 has lost 25%. " * 200)
    for _ in range(3):
        notifier.work(after=30)
    [sms] = services.texts
    assert sms["text"].startswith("Critical: damage alert for tower")
    assert "https://monitor.example.org/#/structures/tower/alerts/" in sms["text"]
    assert "Invalid 'To' Phone Number" in notifier.log()[0]["detail"]


def test_a_test_of_one_receiver_gives_the_cause_and_no_secret(notifier, services, mail):
    wrong = "f" * 32
    for url, cause in {
        mail.url(ANN): "Accepted",
        mail.url(ANN, password=wrong): "Authentication credentials invalid",
        f"{TWILIO}/{UNKNOWN_NUMBER}": "21211",
        f"pagerduty://{wrong}@{KEY}": "Invalid routing key",
        f"opsgenie://{wrong}": "401",
        f"json://127.0.0.1:{free_port()}/{wrong}": "Connection refused",
        f"http://127.0.0.1:{free_port()}/{wrong}": "Connection refused",
        PAGERDUTY: "Accepted",
    }.items():
        notifier.receiver("tried", url)
        [row] = notifier.http.post("/v1/receivers/tried/test").json()["deliveries"]
        assert cause in row["detail"]
        assert (row["outcome"] == "delivered") == (cause == "Accepted")
        shown = notifier.http.get("/v1/receivers").text + str(notifier.log())
        assert not [secret for secret in (wrong, KEY, PASSWORD) if secret in shown]
    notifier.work(after=600)
    assert (len(mail), len(services.incidents), deliveries.waiting(notifier.db)) == (1, 1, 0)


def test_a_mail_server_that_is_not_trusted_gets_no_password(notifier, mail, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    notifier.receiver("mail", mail.url(ANN))
    [row] = notifier.http.post("/v1/receivers/mail/test").json()["deliveries"]
    assert ("certificate verify failed" in row["detail"], mail) == (True, [])


@pytest.mark.parametrize("narrowed", [{"structures": ["own"]}, {"kinds": ["drift"]}])
def test_a_narrowed_receiver_hears_no_more_of_other_alerts(hook, services, narrowed):
    hook.fire("own", "drift")
    hook.fire("other")
    hook.work()
    services.fails = lambda path: "refused"
    hook.worsen("other")
    hook.work()
    hook.edit("hook", **narrowed)
    services.fails, services.hooks[:] = lambda path: None, []
    hook.work(after=61)
    hook.resolve("other")
    hook.work()
    assert heard(services) == [("reminder", "own")]
    hook.edit("hook", structures=[], kinds=[])
    hook.work()
    assert heard(services)[1:] == [("resolved", "other")]


@pytest.mark.parametrize("answer", ["acknowledge", "silence"])
def test_a_reminder_that_failed_is_not_sent_once_it_is_answered(hook, services, answer):
    hook.fire("tower")
    hook.work()
    services.fails = lambda path: "refused"
    for _ in range(3):
        hook.work(after=61)
    assert deliveries.waiting(hook.db) == 1
    hook.acknowledge("tower") if answer == "acknowledge" else hook.silence("tower", 3600)
    services.fails = lambda path: None
    hook.work(after=600)
    assert heard(services) == [("firing", "tower")]
    assert [row["outcome"] for row in hook.log()] == ["dropped", "delivered"]
    assert deliveries.waiting(hook.db) == 0


def test_a_brief_alert_is_sent_though_its_notifier_died_and_a_later_one_came(hook, services):
    first = hook.fire("tower")
    # It dies after handing the change out, and before taking it from the outbox.
    hook.db.one(*deliveries.DeliveryQueue("hook").post(outbox.read(hook.db)[0]))
    assert queues.claim(hook.db, "deliveries")
    hook.resolve("tower")
    second = hook.fire("tower")
    hook.work()
    hook.work(after=11)
    sent = [(each["type"], each["data"]["id"]) for each in services.hooks]
    assert sent == [("alert.firing", first), ("alert.resolved", first), ("alert.firing", second)]


def test_a_person_hears_of_a_brief_alert_once_and_not_as_an_all_clear(notifier, mail):
    notifier.receiver("mail", mail.url(ANN))
    notifier.fire("tower")
    notifier.resolve("tower")
    notifier.fire("tower", "drift")
    notifier.work()
    assert [each["subject"].split(":")[0] for each in mail] == [
        "Critical",
        "Critical, already resolved",
    ]
    assert mail[1]["text"].startswith("Still critical: drift.")


def test_a_corrected_url_gets_each_message_once(notifier, services):
    services.fails = lambda path: "refused" if path == "/typo" else None
    notifier.receiver("hook", f"{services.url}/typo")
    notifier.fire("tower")
    notifier.fire("brief")
    notifier.resolve("brief")
    for _ in range(3):
        notifier.work(after=30)
    assert "cannot be delivered" in notifier.http.get("/v1/receivers").json()["warnings"][0]
    notifier.edit("hook", url=f"{services.url}/hook")
    notifier.work()
    notifier.work(after=3600)
    assert sorted(heard(services)) == [
        ("firing", "brief"),
        ("firing", "tower"),
        ("resolved", "brief"),
    ]
    assert not notifier.http.get("/v1/receivers").json()["warnings"]
    assert "retrying" not in {row["outcome"] for row in notifier.log()}


def test_only_what_is_over_is_given_up(hook, services):
    services.fails = lambda path: "refused"
    hook.fire("tower", "sensor")
    hook.fire("brief")
    hook.resolve("brief")
    for _ in range(3):
        hook.work(after=4 * 86_400)
    services.fails = lambda path: None
    hook.work(after=601)
    assert heard(services) == [("firing", "tower")]


def test_the_timeline_has_reminders_escalations_and_a_silences_end(hook, services):
    hook.receiver("chief", f"{services.url}/chief", escalate_after=100)
    hook.fire("tower")
    for seconds in (0, 61, 41):
        hook.work(after=seconds)
    hook.silence("tower", 10)
    hook.work(after=11)
    steps = [(each["what"], each["text"]) for each in hook.alert("tower")["timeline"][1:]]
    assert steps == [
        ("reminded", "hook"),
        ("escalated", "chief"),
        ("silenced", ""),
        ("unsilenced", ""),
    ]
    assert [each["escalation"] for each in services.hooks] == [False, False, True]


def test_only_news_that_came_in_a_silence_counts_as_held(hook, services):
    hook.receiver("chief", f"{services.url}/chief", escalate_after=100)
    hook.fire("tower")
    hook.acknowledge("tower")
    hook.work()
    hook.silence("tower", 600)
    hook.silence("tower", 600, start=time.time() + 500)
    hook.silence("tower", 9000, kinds=["sensor"])
    alert = hook.alert("tower")
    assert (alert["held"], round(alert["silenced_until"] - time.time(), -2)) == (False, 1100)
    hook.worsen("tower")
    assert hook.alert("tower")["held"]
    hook.work(after=1130)
    assert (len(heard(services)), heard(services, "/chief")) == (2, []), "the first has its 100 s"
    hook.work(after=100)
    assert heard(services, "/chief") == [("firing", "tower")]


def test_a_building_that_cannot_be_read_silences_no_other(hook, services, caplog):
    for id in ("broken", "sound"):
        alert = hook.fire(id)
        if id == "broken":
            hook.db.one("HSET", structure_keys(id)("alerts"), alert, "{")
    hook.work()
    assert heard(services) == [("firing", "sound")]
    assert "a delivery failed" in caplog.text
    caplog.clear()
