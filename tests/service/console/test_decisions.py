"""A decision belongs to the building, and stands until a person replaces it."""

import csv
import random
import re

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import wait_for
from storeywatch.domain.frames import Frame
from storeywatch.domain.inspection import DECISIONS
from tests.service.console.stored import Stored, event_at

START = 1_700_000_000


def on_every_screen(site, event):
    """The standing decision and its engineer, if all who show it agree."""
    http, path = site.service.http, f"{site.path}/events/{event.id}"
    earthquake = f"/v1/earthquakes/{event.start}"
    found = [
        http.get(f"{site.path}/status").json()["decision"],
        http.get("/v1/fleet").json()["structures"][0]["visit"]["decision"],
        http.get(earthquake).json()["structures"][0]["decision"],
        http.get(f"{path}/inspections").json()["standing"],
    ]
    assert all(each == found[0] for each in found)
    [row] = csv.DictReader(http.get(f"{earthquake}/structures.csv").text.splitlines())
    assert (row["decision"] or None) == (found[0] and found[0]["decision"])
    return found[0] and (found[0]["decision"], found[0]["engineer"])


@pytest.fixture
def site(api):
    return Stored(api, "decided")


def test_neither_an_older_events_write_up_nor_an_aftershock_replaces_unsafe(site):
    small, main = site.had(event_at(START)), site.had(event_at(START + 9000, "inspect"))
    site.inspect(main, "Ana", "unsafe")
    site.inspect(small, "Ana", "inspected", date="2024-01-02")
    aftershock = site.had(event_at(START + 20_000))
    site.inspect(aftershock, "Ana", None)
    assert on_every_screen(site, aftershock) == ("unsafe", "Ana")
    site.inspect(aftershock, "Ben", "inspected", date="2023-12-31")  # typed up late
    assert on_every_screen(site, main) == ("unsafe", "Ana")
    site.inspect(aftershock, "Ben", "restricted_use", date="2024-01-03")
    assert on_every_screen(site, small) == ("restricted_use", "Ben")
    site.inspect(small, "Cy", "unsafe", date="2024-01-04")
    assert on_every_screen(site, small) == ("unsafe", "Cy")


def test_only_its_own_engineer_withdraws_a_decision(site):
    event = site.had(event_at(START, "inspect"))
    site.inspect(event, "Ana", "unsafe", findings=[{"storey": 2, "text": "Shear cracks"}])
    site.inspect(event, "Ben", None)
    assert on_every_screen(site, event) == ("unsafe", "Ana")
    report = site.service.http.get(f"{site.path}/events/{event.id}/report").text
    assert "Shear cracks" in report
    assert re.search("decision: Unsafe", report)
    site.inspect(event, "ANA", None)
    assert on_every_screen(site, event) is None


def test_an_inspection_cannot_be_dated_in_the_future(site):
    path = f"{site.path}/events/{site.had(event_at(START)).id}/inspections"
    body = {"engineer": "Ana", "decision": "inspected", "date": "2272-01-01"}
    error = site.service.http.post(path, json=body).json()["error"]
    assert error["message"] == "date: 2272-01-01 is in the future"
    assert [each["path"] for each in error["mistakes"]] == [["date"]]


@pytest.mark.parametrize("seed", range(3))
def test_nothing_saved_is_lost_and_only_a_person_changes_the_decision(site, seed):
    rng, saved, standing = random.Random(seed), [], None
    events = [site.had(event_at(START + 100 * n)) for n in range(3)]
    newest = events[-1].start
    for step in range(24):
        at, move = rng.randrange(len(events)), rng.choice("iiiijjrn")
        if move == "j" and at + 1 < len(events):
            events[at : at + 2] = [site.joined(events[at], events[at + 1])]
        elif move == "r":
            verdict = rng.choice(["inspect", "cannot_tell", "no_change_seen"])
            events[at] = site.had(events[at].model_copy(update={"verdict": verdict}))
        elif move == "n":
            events.append(site.had(event_at(newest := newest + 100)))
        elif move == "i":
            engineer, decision = rng.choice(["Ana", "Ben"]), rng.choice([*DECISIONS, None])
            saved.append(site.inspect(events[at], engineer, decision, note=f"step {step}"))
        before, standing = standing, on_every_screen(site, rng.choice(events))
        if move != "i":
            assert standing == before, step
        elif decision and (at == len(events) - 1 or decision == "unsafe"):
            assert standing == (decision, engineer), step
        elif not decision and before and before[1] != engineer:
            assert standing[1] == before[1], step
    for each in saved:
        at_its_address = site.service.get(site.id, f"/events/{each['event']}/inspections")
        assert each in at_its_address["inspections"]


@pytest.mark.slow
def test_an_inspection_outlives_the_backfill_that_joins_its_event_to_another(service):
    def send(start, end, amplitude):
        time = START + np.arange(50 * start, 50 * end) / 50
        values = np.outer([1, 1.5, 2, 2.5], amplitude * np.sin(12 * time))
        service.send("joining", [Frame(time, ("ground", "f1", "f2", "f3"), values)])

    def events():
        return [
            each for each in service.get("joining", "/events")["digests"] if not each["ongoing"]
        ]

    service.add(shear_structure(id="joining"))
    for span in ((0, 20, 1e-3), (20, 25, 0.3), (75, 80, 0.3), (80, 110, 1e-3)):
        send(*span)
    later, earlier = wait_for(lambda: len(found := events()) == 2 and found)
    path = f"/events/{later['id']}"
    body = {"engineer": "Ana", "decision": "unsafe", "date": "2024-01-01"}
    saved = service.http.post(f"/v1/structures/joining{path}/inspections", json=body).json()
    send(25, 75, 0.3)
    wait_for(lambda: [each["end"] for each in events()] == [later["end"]])
    assert service.get("joining", path)["id"] == earlier["id"]
    assert service.get("joining", f"/events/{earlier['id']}/inspections")["in_force"] == [saved]
