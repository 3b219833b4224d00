"""Incidents at PagerDuty and Opsgenie, through Apprise's plugins."""

import pytest

from tests.alerts.stand_ins import JIRA, OPSGENIE, PAGERDUTY


@pytest.fixture(params=[PAGERDUTY, OPSGENIE], ids=["pagerduty", "opsgenie"])
def pager(request, notifier):
    notifier.receiver("pager", request.param, remind_after=300)
    return notifier


def states(services):
    return [(each["state"], each["critical"]) for each in services.incidents]


@pytest.mark.parametrize("url", [PAGERDUTY, OPSGENIE, JIRA], ids=lambda url: url.split(":")[0])
def test_firing_reminder_acknowledgement_and_resolution_are_one_incident(notifier, services, url):
    notifier.receiver("pager", url, remind_after=300)
    notifier.fire("tower")
    notifier.work()
    notifier.fire("tower", "drift")
    notifier.worsen("tower")
    notifier.work(after=60)
    notifier.work(after=301)
    [incident] = services.incidents
    assert (incident["events"], incident["state"]) == (3, "triggered")

    notifier.acknowledge("tower")
    notifier.work()
    assert incident["state"] == "triggered", "nobody has answered for the drift"
    notifier.acknowledge("tower", "drift")
    notifier.work()
    assert incident["state"] == "acknowledged"
    notifier.resolve("tower")
    notifier.work()
    assert incident["state"] == "acknowledged"
    notifier.resolve("tower", "drift")
    notifier.work()
    assert states(services) == [("resolved", True)]


def test_a_burst_gives_each_building_one_incident_that_fits(pager, services):
    for number in range(12):
        pager.add(f"b{number}", name="Māori " * 30, location={"address": "Long Street " * 40})
        for kind in ("sensor", "damage", "drift"):
            pager.fire(f"b{number}", kind, "Ein sehr großer Schaden. " * 80)
    pager.work()
    assert states(services) == [("triggered", True)] * 12
    assert all(each["text"].startswith("Critical") for each in services.incidents)


def test_damage_does_not_hide_in_the_incident_of_a_warning(pager, services):
    pager.fire("tower", "sensor")
    pager.work()
    pager.fire("tower")
    pager.work()
    assert states(services) == [("resolved", False), ("triggered", True)]
    pager.resolve("tower")
    pager.work()
    assert [(each["critical"], "sensor" in each["text"]) for each in services.open] == [
        (False, True)
    ]


@pytest.mark.parametrize("answered_here", [True, False])
def test_worse_news_pages_again_if_someone_may_have_answered(pager, services, answered_here):
    pager.fire("tower")
    pager.work()
    if answered_here:
        pager.acknowledge("tower")
    pager.work(after=0 if answered_here else 3600)
    pager.worsen("tower")
    pager.work()
    assert states(services) == [("resolved", True), ("triggered", True)]


def test_lost_replies_leave_no_incident_open(pager, services):
    pager.fire("tower", "sensor")
    pager.work()
    services.fails = lambda path: "lost"
    pager.fire("tower")
    pager.work()
    for kind in ("damage", "sensor"):
        pager.resolve("tower", kind)
    pager.work(after=5)
    services.fails = lambda path: None
    pager.work(after=600)
    assert services.incidents[1]["critical"]
    assert not services.open


def test_a_test_neither_joins_nor_closes_a_buildings_incident(pager, services):
    pager.fire("tower")
    pager.http.post("/v1/structures/tower/alerts/test")
    pager.work()
    assert sorted(each["text"].split()[0] for each in services.open) == ["Critical:", "Test"]
