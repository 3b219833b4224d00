"""What the fleet, an earthquake and a building's status claim, and in which order."""

import csv
import time
from collections import Counter
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.api.earthquakes import get_earthquake, list_earthquakes
from storeywatch.api.fleet import get_fleet
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.alert import Remark
from storeywatch.domain.results import Assessment
from storeywatch.store import structures
from tests.service.console.stored import Stored, event_at, window


def fleet(api, **query):
    return api.http.get("/v1/fleet", params=query).raise_for_status().json()["structures"]


def test_the_fleet_and_the_earthquake_have_one_order_and_clear_only_what_was_seen(api):
    now = round(time.time())
    start, all_along = now - 600, (now - 900, now)

    def shaken(id, alert, *verdict, found=None, **fields):
        site = Stored(api, id).streamed(all_along, found=found)
        site.had(event_at(start, *verdict, **fields), alert)

    lost = window("changed").by_storey[2].model_copy(update={"index": 0.3})
    shaken("softened", "damage", "inspect", 0.001, after=window("changed", by_storey=[lost]))
    shaken("strained", "event", "inspect", 0.004)
    shaken("yielded", "drift", "inspect", 0.02, level="extensive")
    shaken("clipped", "event", "cannot_tell")
    shaken("sparse", None, "partly_checked", found=window("partly_checked"))
    shaken("gentle", None, "no_change_seen", 0.0005)
    shaken("harder", None, "no_change_seen", 0.002)
    Stored(api, "blackout").streamed((now - 900, start + 10), (start + 200, now))
    Stored(api, "added-later").streamed((now - 100, now), found=window("cannot_tell"))
    Stored(api, "far-away").streamed(all_along)
    expected = {
        **dict.fromkeys(("yielded", "softened", "strained"), "inspect"),
        **dict.fromkeys(("clipped", "blackout"), "not_judged"),
        "added-later": "cannot_tell",
        "sparse": "partly_checked",
        **dict.fromkeys(("harder", "gentle", "far-away"), "no_change_seen"),
    }
    assert [(e["id"], e["visit"]["priority"]) for e in fleet(api)] == list(expected.items())
    expected["far-away"] = "no_event"
    sites = api.http.get(f"/v1/earthquakes/{start}").json()["structures"]
    assert [(site["id"], site["priority"]) for site in sites] == list(expected.items())
    assert [site["id"] for site in sites if "below its trigger" in site["reason"]] == ["far-away"]
    table = api.http.get(f"/v1/earthquakes/{start}/structures.csv").content.decode("utf-8-sig")
    rows = [(row["id"], row["verdict"]) for row in csv.DictReader(table.splitlines())]
    assert rows == list(expected.items())
    assert next(csv.DictReader(table.splitlines()))["look first"] == "storey 2; storey 1"
    [listed] = api.http.get("/v1/earthquakes").json()["earthquakes"]
    assert listed["priorities"] == Counter(expected.values())


def test_a_result_with_no_verdict_clears_nothing(api):
    now = time.time()
    Stored(api, "old").streamed((now - 9, now), found=Assessment(status="assessed", end=now))
    assert api.get("old", "/status")["condition"] == "cannot_tell"


@pytest.mark.parametrize(("days", "condition"), [(0.5, "no_change_seen"), (94, "cannot_tell")])
def test_a_recorder_that_has_long_been_silent_gives_no_all_clear(api, days, condition):
    site, heard = Stored(api, "recorder", recording="triggered"), time.time() - days * 86_400
    site.had(event_at(heard))
    api.db.one("HSET", site.keys("meta"), "last_record", heard)
    status = api.get("recorder", "/status")
    assert (status["condition"], fleet(api)[0]["visit"]["priority"]) == (condition, condition)
    assert ("last heard 94 days ago" in status["damage"]["reason"]) == (days == 94)


@pytest.mark.parametrize("search", ["maori", "MĀORI", "Ma\u0304ori", "strasse"])
def test_a_search_ignores_case_and_accents(api, search):
    Stored(api, "found", name="Māori Hall", location={"address": "1 Hauptstraße"})
    Stored(api, "other")
    assert [each["id"] for each in fleet(api, search=search)] == ["found"]


def test_baselines_come_in_pages_with_the_active_one_and_whole_without_a_limit(api):
    site, active = Stored(api, "versions"), design_baseline(shear_structure(id="versions"))
    api.http.put(f"{site.path}/baseline", content=active.to_bytes()).raise_for_status()
    first = structures.read_version(api.db, site.id, active.id)
    for number in range(5):
        made = Remark(by="test", time=first.created.time + 1 + number)
        version = first.model_copy(update={"id": f"v{number}", "created": made})
        api.db.many(structures.add_version(site.keys, version, b"file"))
    whole, pages = api.get(site.id, "/baselines"), [api.get(site.id, "/baselines", limit=2)]
    while cursor := pages[-1]["next"]:
        pages.append(api.get(site.id, "/baselines", limit=2, cursor=cursor))
    assert [each["id"] for each in whole["baselines"]] == ["v4", "v3", "v2", "v1", "v0", active.id]
    assert [each for page in pages for each in page["baselines"]] == whole["baselines"]
    assert [[each["id"] for each in page["current"]] for page in pages] == [[active.id]] * 2 + [[]]


def test_every_mistake_of_a_draft_comes_in_one_round_at_its_key(api):
    sound = {"name": "a", "level": 0, "direction": "x", "unit": "g"}
    draft = {
        "id": "no spaces",
        "plan": [24_000, 12],
        "location": {"latitude": 40},
        "storeys": [{"mass": 1e5}, {"height": 3}],
        "channels": [sound, sound | {"level": 7}, {"direction": "x", "unit": "g"}],
    }
    mistakes = api.http.post("/console/structure-check", json=draft).json()["mistakes"]
    assert {" ".join(map(str, each["path"])) for each in mistakes} == {
        *("id", "plan 0", "location longitude", "storeys 0 height", "storeys 1 mass"),
        *("channels 1 name", "channels 1 level", "channels 2 name", "channels 2 level"),
    }
    assert not any("draft" in each["message"] for each in mistakes)


def test_refusals_are_in_the_users_words(api):
    site = Stored(api, "worded")
    structure = api.get(site.id)

    def refusal(method, path="", **body):
        return api.http.request(method, site.path + path, **body).json()["error"]["message"]

    tall = structure | {"storeys": [{"height": "tall"}]}
    assert refusal("PUT", json=tall) == "storey 1, height: it should be a number"
    assert "24,000 m" in refusal("PUT", json=structure | {"plan": [24_000, 12]})
    assert refusal("PUT", "/baseline", content=b"junk") == "not a baseline file, or a damaged one"
    file = design_baseline(shear_structure(id=site.id)).to_bytes()
    structure["channels"][1]["position"] = [1, 2]
    api.http.put(site.path, json=structure).raise_for_status()
    assert refusal("PUT", "/baseline", content=file).endswith("is [1.0, 2.0], but was none")


def test_a_building_that_is_deleted_during_a_request_is_left_out(api):
    now = round(time.time())
    Stored(api, "stays").streamed((now - 900, now)).had(event_at(now - 600, "inspect"), "event")
    ids, service = ["deleted", "stays"], SimpleNamespace(db=api.db, settings=Mock(webhook=None))
    assert [entry.id for entry in get_fleet(ids, service).structures] == ["stays"]
    assert [site.id for site in get_earthquake(now - 600, ids, service).structures] == ["stays"]
    assert len(list_earthquakes(ids, service).earthquakes) == 1
