"""Many buildings at once, and random edits while deliveries fail."""

import random
import re
import threading
import time

import pytest

from benchmarks.service.harness import wait_for
from storeywatch.store import deliveries
from storeywatch.store.keys import structure_keys
from storeywatch.workers import dispatch
from tests.alerts.stand_ins import OPSGENIE, PAGERDUTY, TWILIO


def test_a_hundred_buildings_reach_every_kind_of_receiver_the_worst_among_the_first(
    notifier, services, mail, monkeypatch
):
    monkeypatch.setattr(dispatch, "_PACE_SECONDS", 1.0)
    ids = [f"building-{number:03}" for number in range(100)]
    for id in ids:
        notifier.add(id, name=f"Harbour Street {id[-3:]}")
    for name, url in {
        "hook": f"{services.url}/hook",
        "pager": PAGERDUTY,
        "sms": f"{TWILIO}/+15005550002",
        "mail": mail.url("ann@example.org"),
    }.items():
        notifier.receiver(name, url)
    notifier.work()

    def named():
        texts = {
            "hook": [hook["data"]["structure"] for hook in services.hooks],
            "pager": [each["text"] for each in services.incidents],
            "sms": [each["text"] for each in services.texts],
            "mail": [each["text"] for each in mail],
        }
        found = {name: re.findall(r"building-\d+", " ".join(x)) for name, x in texts.items()}
        return {name: list(dict.fromkeys(each)) for name, each in found.items()}

    done, worst = threading.Event(), ids[60]

    def run():
        while not done.wait(0 if notifier.is_due() else 0.02):
            notifier.worker.turn()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        for id in ids:
            notifier.fire(id, "drift", drift=0.04 if id == worst else 0.006)
            if id == worst:
                # Once it is in the queues, only what is on its way may pass it.
                wait_for(lambda: not notifier.db.one("ZCARD", _outbox(worst)), pause=0.005)
                before = named()
        wait_for(lambda: all(len(each) == len(ids) for each in named().values()))
    finally:
        done.set()
        thread.join()
        notifier.join()
    assert (len(services.hooks), len(services.incidents)) == (100, 100)
    assert max(len(services.texts), len(mail)) < 20
    for name in ("hook", "pager"):
        assert named()[name].index(worst) < len(before[name]) + 2 * dispatch._PARALLEL
    for messages in (services.texts, mail):
        [text] = [each["text"] for each in messages if worst in each["text"]]
        assert re.search(r"building-\d+", text)[0] == worst


def _outbox(id):
    return structure_keys(id).partition("outbox")


BUILDINGS, KINDS = ["a", "b", "c"], ["damage", "drift", "sensor"]


@pytest.mark.parametrize("seed", range(4))
def test_nobody_hears_what_their_filter_excludes_and_all_end_up_to_date(notifier, services, seed):
    rng, silences, filters = random.Random(seed), {}, {}
    urls = {name: f"{services.url}/{name}" for name in ("first", "second")}
    urls["pager"] = rng.choice([PAGERDUTY, OPSGENIE])
    for id in BUILDINGS:
        notifier.add(id)

    def edit(name):
        filters[name] = {
            "structures": rng.sample(BUILDINGS, rng.randrange(3)),
            "kinds": rng.sample(KINDS, rng.randrange(3)),
            "remind_after": rng.choice([None, 60]),
            "escalate_after": rng.choice([None, None, 100]),
            "enabled": rng.random() < 0.85,
        }
        notifier.receiver(name, urls[name], **filters[name])

    def allows(name, id, kind):
        own = filters[name]
        silenced = any(at == (id, kind) and time.time() < until for at, until in silences.values())
        return (
            own["enabled"]
            and id in (own["structures"] or BUILDINGS)
            and kind in (own["kinds"] or KINDS)
            and not (own["escalate_after"] and kind == "sensor")
            and not silenced
        )

    def work(seconds):
        hooks, incidents = len(services.hooks), len(services.incidents)
        notifier.work(after=seconds)
        for hook in services.hooks[hooks:]:
            id, kind = hook["data"]["structure"], hook["data"]["kind"]
            assert allows(hook["path"][1:], id, kind)
            if hook["type"] == "alert.reminder" or hook["escalation"]:
                assert notifier.alert(id, kind)["acknowledged"] is None
        for incident in services.incidents[incidents:]:
            named = re.findall(r"(\w+) alert for (\w)", incident["text"])
            assert named
            assert all(allows("pager", id, kind) for kind, id in named)

    for name in urls:
        edit(name)
    for _ in range(120):
        id, kind, step = rng.choice(BUILDINGS), rng.choice(KINDS), rng.random()
        if step < 0.45 and kind not in notifier.incidents[id].firing:
            notifier.fire(id, kind)
        elif step < 0.45:
            rng.choice([notifier.worsen, notifier.resolve, notifier.acknowledge])(id, kind)
        elif step < 0.55:
            edit(rng.choice(list(urls)))
        elif step < 0.62:
            # No sum of the clock's steps comes near this length, so real time cannot matter.
            silences[notifier.silence(id, 1e6, kinds=[kind])] = (id, kind), time.time() + 1e6
        elif step < 0.68 and silences:
            notifier.http.delete(path := rng.choice(list(silences))).raise_for_status()
            del silences[path]
        elif step < 0.76:
            failure = rng.choice([None, "refused", "lost"])
            services.fails = lambda path, failure=failure: failure
        else:
            work(rng.choice([0, 5, 70]))

    services.fails = lambda path: None
    while silences:
        notifier.http.delete(silences.popitem()[0])
    for name, url in urls.items():
        filters[name] = dict.fromkeys(filters[name]) | {"enabled": True}
        notifier.receiver(name, url)
    work(601)
    firing = {id: notifier.incidents[id].firing.values() for id in BUILDINGS}
    truth = {alert.id: alert.revision for alerts in firing.values() for alert in alerts}
    for name in ("first", "second"):
        last = {h["data"]["id"]: h["data"] for h in services.hooks if h["path"] == f"/{name}"}
        assert {id: a["revision"] for id, a in last.items() if a["state"] == "firing"} == truth
    assert sorted((each["key"].split(".")[2], each["critical"]) for each in services.open) == [
        (id, any(alert.severity == "critical" for alert in alerts))
        for id, alerts in firing.items()
        if alerts
    ]
    assert deliveries.waiting(notifier.db) == 0


def test_buildings_that_wait_together_go_in_the_order_of_their_harm(notifier, services):
    notifier.receiver("hook", f"{services.url}/hook")
    notifier.work()
    notifier.fire("faulty", "sensor")
    notifier.fire("unjudged", "event")
    for number in range(30):
        notifier.fire(f"b{number:02}", "drift", drift=0.006 + number / 1000)
    notifier.work()
    heard = [hook["data"]["structure"] for hook in services.hooks]
    assert sorted(heard[:8]) == [f"b{number}" for number in range(22, 30)]
    assert {"faulty", "unjudged"} <= set(heard[-8:])
