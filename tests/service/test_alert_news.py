"""What receivers hear over the life of an alert, through a real service."""

import time

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import wait_for
from tests.alerts.findings import assessment, event
from tests.service.watching import (
    analysis,
    damage,
    firing,
    heard,
    idle,
    tell,
    unknown_building,
    window,
)


def damaged(service, receiver, id, **fields):
    """The path of a damage alert that the receiver has heard of."""
    service.add(unknown_building(id))
    damage(service, id, **fields)
    [hook] = heard(receiver, id, 1)
    return f"/v1/structures/{id}/alerts/{hook['data']['id']}"


def recover(service, id, end, **fields):
    tell(service, id, *(window(at, [0, 0, 0], **fields) for at in (end, end + 30)))


def silence(service, id, **fields):
    reply = service.http.post(f"/v1/structures/{id}/silences", json={"seconds": 600, **fields})
    return f"/v1/structures/{id}/silences/{reply.json()['id']}"


def test_worse_news_is_sent_needs_a_new_acknowledgement_and_erases_nothing(service, receiver):
    path = damaged(service, receiver, "aftershock")
    for name in ("first", "second"):
        assert service.http.post(f"{path}/acknowledge", json={"by": name}).json()["acknowledged"]
    damage(service, "aftershock", 0.55, end=300)

    first, worse = (hook["data"] for hook in heard(receiver, "aftershock", 2))
    assert (worse["id"], worse["revision"], worse["acknowledged"]) == (first["id"], 2, None)
    late = service.http.post(f"{path}/acknowledge", json={"by": "third", "revision": 1}).json()
    assert late["acknowledged"] is None
    steps = [entry["what"] for entry in late["timeline"]]
    assert steps == ["fired", "acknowledged", "acknowledged", "worse", "acknowledged"]
    assert ["25%" in late["timeline"][0]["text"], "55%" in late["summary"]] == [True, True]
    assert "first" in late["timeline"][1]["by"]


def test_an_unconfirmed_loss_is_sent_again_when_it_is_confirmed(service, receiver):
    damaged(service, receiver, "confirmed", shaking=True)
    tell(service, "confirmed", window(90, [0, 0.25, 0]))
    sent = [(h["type"], h["data"]["confirmed"]) for h in heard(receiver, "confirmed", 2)]
    assert sent == [("alert.firing", False), ("alert.firing", True)]


def test_a_change_that_no_storey_explains_pages(service, receiver):
    service.add(unknown_building("unnamed"))
    found = {"verdict": "changed", "reason": "have the building looked at"}
    tell(service, "unnamed", *(window(end, [], **found) for end in (30, 60)))
    [hook] = heard(receiver, "unnamed", 1)
    alert = hook["data"]
    assert (alert["kind"], alert["severity"], alert["storeys"]) == ("damage", "critical", [])
    assert "looked at" in alert["summary"]


def test_results_that_keep_giving_no_verdict_raise_an_alert(service, receiver):
    service.add(unknown_building("undecided"))
    later = [window(30 * n, None, reason="have the building looked at") for n in range(2, 24)]
    tell(service, "undecided", window(30, [0, 0, 0]), *later)
    [hook] = heard(receiver, "undecided", 1, "unassessed")
    assert "looked at" in hook["data"]["summary"]


def test_harmless_softening_in_a_later_record_overwrites_no_finding(service, receiver):
    path = damaged(service, receiver, "softer")
    before = service.http.get(path).json()
    tell(service, "softer", *(window(end, [0.1] * 3, shaking=True) for end in (300, 330)))
    idle(service, "softer")
    assert service.http.get(path).json() == before


def test_a_loss_that_a_new_baseline_hides_is_not_called_recovered(service, receiver, baseline):
    service.add(shear_structure(id="rebased"))
    old = wait_for(lambda: service.get("rebased", "/status")["baseline"])
    damage(service, "rebased", baseline=old)
    heard(receiver, "rebased", 1)
    service.add(shear_structure(id="rebased"), baseline)
    recover(service, "rebased", 300, baseline=baseline.id)
    alert = heard(receiver, "rebased", 2)[-1]["data"]
    assert (alert["resolution"], alert["closed"]["by"]) == ("baseline", "administrator")
    assert "no evidence of recovery" in alert["timeline"][-1]["text"]


def test_a_cleared_sensor_alert_keeps_its_evidence(service, receiver):
    service.add(unknown_building("mended"))
    tell(service, "mended", *(window(end, None, faults=["f1"]) for end in (30, 60)))
    recover(service, "mended", 90)
    wait_for(lambda: service.alerts("mended") and not firing(service, "mended"))
    assert service.alerts("mended")[0]["evidence"] == ["f1 (dead): It is flat."]


def test_deleting_a_building_resolves_its_alerts(service, receiver):
    damaged(service, receiver, "demolished")
    service.http.delete("/v1/structures/demolished")
    hook = heard(receiver, "demolished", 2)[-1]
    assert (hook["type"], hook["data"]["resolution"]) == ("alert.resolved", "deleted")


def test_the_end_of_a_silence_sends_the_present_state_and_no_history(service, receiver):
    damaged(service, receiver, "hushed")
    path = silence(service, "hushed")
    recover(service, "hushed", 90)
    damage(service, "hushed", end=150)
    recover(service, "hushed", 210)
    damage(service, "hushed", 0.3, end=270)
    damage(service, "hushed", 0.6, end=330)
    idle(service, "hushed")
    assert len(receiver.accepted("hushed")) == 1, "a resolution is held like a firing"
    assert firing(service, "hushed")[0]["silenced_until"] > time.time()

    service.http.delete(path)
    first, ended, present = heard(receiver, "hushed", 3)
    assert (ended["type"], ended["data"]["id"]) == ("alert.resolved", first["data"]["id"])
    assert (present["type"], "60%" in present["data"]["summary"]) == ("alert.firing", True)


def test_a_planned_silence_holds_nothing_yet_and_its_record_is_kept(service, receiver):
    service.add(unknown_building("planned"))
    path = silence(service, "planned", start=time.time() + 3600, note="rewiring")
    damage(service, "planned")
    heard(receiver, "planned", 1)
    assert [each["state"] for each in service.get("planned", "/silences")["silences"]] == [
        "planned"
    ]
    service.http.delete(path)
    assert not service.get("planned", "/silences")["silences"]
    listed = service.http.get("/v1/silences", params={"all": True}).json()["silences"]
    [kept] = [each for each in listed if each["structure"] == "planned"]
    assert (kept["created"]["note"], kept["ended"]["by"]) == ("rewiring", "administrator")


def test_the_fleets_alerts_are_filtered_and_paged(service):
    ids = ["listed-a", "listed-b"]
    for id in ids:
        service.add(unknown_building(id))
        damage(service, id)
        idle(service, id)
    recover(service, ids[0], 90)
    tell(service, ids[1], analysis(event("inspect", drift=0.01, start=1000.0)))
    wait_for(lambda: firing(service, ids[1], "drift") and not firing(service, ids[0]))

    def listed(**filters):
        page = service.http.get("/v1/alerts", params={"structure": ids, **filters}).json()
        found = [(alert["structure"][-1], alert["kind"]) for alert in page["alerts"]]
        return found + (listed(**filters | {"cursor": page["next"]}) if page["next"] else [])

    assert listed() == listed(limit=1) == [("b", "drift"), ("b", "damage"), ("a", "damage")]
    assert listed(state="resolved") == listed(structure=ids[0]) == [("a", "damage")]
    assert listed(state="firing", kind="damage") == listed(end=100)[:1] == [("b", "damage")]
    assert listed(start=100) == [("b", "drift")]
    assert service.http.get("/v1/alerts", params={"kind": "damgae"}).status_code == 422


def test_concrete_that_recovers_hours_later_has_its_event_revised(service, receiver):
    service.add(unknown_building("concrete"))
    softer = event("inspect", drift=0.0016, baseline=None, after=assessment(360, [0.1] * 3))
    tell(service, "concrete", analysis(softer))
    heard(receiver, "concrete", 1, "damage")
    recover(service, "concrete", 6 * 3600)

    wait_for(lambda: service.get("concrete", "/events/quake")["revision"] > 1)
    revised = service.get("concrete", "/events/quake")
    assert (revised["after"]["end"], revised["verdict"] != "inspect") == (6 * 3600 + 30, True)
    assert heard(receiver, "concrete", 2, "damage")[-1]["data"]["resolution"] == "recovered"
