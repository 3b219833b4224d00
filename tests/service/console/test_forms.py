"""Forms and pages in a real browser, on a service whose results the tests write."""

import itertools
import re
import time

import pytest
from playwright.sync_api import expect

from benchmarks.planar.buildings import shear_structure
from storeywatch.commissioning.commission import design_baseline
from tests.service.console.browsing import (
    DESKTOP,
    PHONE,
    check_page,
    confirm,
    follow,
    press,
    region,
    take_refusals,
    visit,
)
from tests.service.console.stored import Stored, event_at, window

START = 1_700_000_000


def test_each_kind_of_token_is_made_and_revoked(page, api):
    Stored(api, "owned")
    visit(page, api, "/settings")
    wanted = [(2, "logger", "ingest"), (1, "reader", "read"), (0, "owner", "operator")]
    for option, name, role in [*wanted, (0, "on-call", "operator")]:
        press(page, "Make a token")
        page.get_by_label("Name").fill(name)
        page.get_by_label("Role").select_option(index=option)
        if name == "owner":
            page.get_by_role("checkbox", name="owned").check()
        press(page, "Make")
        token = page.get_by_role("dialog").locator("pre").inner_text()
        confirm(page, "Done")
        listed = api.http.get("/v1/tokens").json()["tokens"][-1]
        assert (listed["name"], listed["role"]) == (name, role)
        assert listed["structures"] == (["owned"] if name == "owner" else None)
        headers = {"authorization": f"Bearer {token}"}
        assert api.http.get("/v1/structures/owned/clock", headers=headers).is_success
    press(page.get_by_role("row").filter(has_text="on-call"), "Revoke")
    confirm(page, "Revoke")
    assert api.http.get("/v1/tokens").json()["tokens"][-1]["name"] == "owner"


def test_an_owner_who_signs_in_on_an_open_page_sees_only_their_building(page, api, errors):
    for id in ("theirs", "others"):
        Stored(api, id)
    first, owner = (
        api.http.post("/v1/tokens", json={"name": "a", "role": "read", "structures": ids}).json()
        for ids in (None, ["theirs"])
    )
    visit(page, api, "/alerts", first["token"])
    options = page.get_by_label("Building").locator("option")
    expect(options).to_have_text(["All", "others", "theirs"])
    api.http.delete(f"/v1/tokens/{first['id']}")
    page.get_by_label("Token").fill(owner["token"])
    press(page, "Sign in")
    expect(options).to_have_text(["All", "theirs"])
    take_refusals(errors, 401)


def test_a_shared_report_asks_for_a_token_and_then_opens(page, api):
    site = Stored(api, "shared")
    address = f"{api.url}{site.path}/events/{site.had(event_at(START)).id}/report?controls=true"
    page.goto(address)
    page.get_by_label("Token").fill(api.token)
    press(page, "Sign in")
    expect(page).to_have_url(address)
    page.goto(f"{api.url}/#/open?to=//example.org")
    expect(page.get_by_role("heading")).to_have_text("Not found")


def test_two_engineers_keep_their_findings_and_unsafe_stays_on_every_page(page, api):
    site = Stored(api, "placarded")
    main, later = site.had(event_at(START, "inspect"), "drift"), site.had(event_at(START + 100))
    site.inspect(later, "Ana", "unsafe", findings=[{"storey": 2, "text": "Shear cracks"}])
    site.joined(main, later)
    site.had(event_at(START + 9000))
    page.set_viewport_size(PHONE)
    visit(page, api, f"/structures/placarded/events/{later.id}")
    expect(page.get_by_text("Joined.")).to_be_visible()
    expect(region(page, "Condition")).to_contain_text("Start at storeys 2 and 1")
    follow(page, "Record an inspection")
    date, name = page.get_by_label("Date of the inspection"), page.get_by_label("Your name")
    date.fill("2272-01-01")
    press(page, "Save")
    expect(date).to_have_accessible_description("This is in the future.")
    expect(name).to_have_accessible_description("Fill this in.")
    date.fill("2024-01-02")
    name.fill("Ben")
    press(page, "Save")
    card = region(page, "Engineer's inspection")
    expect(card).to_contain_text(re.compile("Ben is inspecting.*by Ana.*Shear cracks"))
    check_page(page)
    for path in ("/", f"/earthquakes/{START}", "/structures/placarded"):
        page.goto(f"{api.url}/#{path}")
        expect(page.locator("main:not([inert]) .placard")).to_have_text(re.compile("^Unsafe.*Ana"))

    page.goto(f"{api.url}/#/structures/placarded/events/{main.id}")
    follow(card.get_by_role("listitem").filter(has_text="Ana"), "Revise")
    page.get_by_role("combobox", name="Decision").select_option(index=0)
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("withdraws your decision, Unsafe")
    confirm(page, "Save it so")
    expect(card.locator("details")).to_contain_text(re.compile("Unsafe.*Shear cracks"))
    expect(page.locator(".placard")).to_have_count(0)
    press(page, "Acknowledge")
    confirm(page, "Acknowledge")
    press(page, "Resolve")
    confirm(page, "Resolve")


def test_a_partly_checked_building_shows_each_storey_and_what_could_hide(page, api):
    now, reason = time.time(), "storey 3 could hide a loss of 31%"
    Stored(api, "sparse").streamed((now - 99, now), found=window("partly_checked", reason=reason))
    visit(page, api)
    expect(page.locator(".fleet")).to_contain_text(
        re.compile("Storey 3 could hide.*Partly checked")
    )
    follow(page, "sparse")
    expect(region(page, "Condition").get_by_role("heading")).to_have_text("Partly checked")
    storeys = region(page, "Damage index").locator(".run")
    expect(storeys).to_have_text(
        [re.compile("^3Partly checked.*31.0"), re.compile("^20"), re.compile("^10")]
    )
    expect(region(page, "Restoring force").get_by_role("figure")).to_have_count(3)
    check_page(page)


def test_neighbours_do_not_cover_each_other_on_the_map(page, api):
    for number, north in enumerate([0, 0, 2.7e-4, 5.4e-4, 0.1]):
        place = {"latitude": -41 + north, "longitude": 174.8}
        Stored(api, f"near-{number}", location=place).had(event_at(START))
    visit(page, api, f"/earthquakes/{START}")
    marks = region(page, "Map").get_by_role("link")
    expect(marks).to_have_count(5)
    for size in (PHONE, DESKTOP):
        page.set_viewport_size(size)
        for a, b in itertools.combinations([mark.bounding_box() for mark in marks.all()], 2):
            assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"]


def test_the_sensor_table_shows_whole_names_and_keeps_slow_channels(page, api):
    channels = [
        {"name": "NZ.VUWB.20.HN1 north core", "level": 1, "direction": "x", "unit": "cm/s2"},
        {"name": "crack", "unit": "mm", "quantity": "crack", "limit": [None, 3]},
    ]
    Stored(api, "wide", channels=channels)
    before = api.get("wide")
    page.set_viewport_size(DESKTOP)
    visit(page, api, "/structures/wide/edit")
    name, unit = page.get_by_label("Sensor 1: Channel name"), page.get_by_label("Sensor 1: Unit")
    assert name.evaluate("input => input.scrollWidth <= input.clientWidth")
    shown = unit.bounding_box()["width"]
    unit.evaluate("select => Object.assign(select.style, {width: 'max-content', maxWidth: 'none'})")
    assert shown >= unit.bounding_box()["width"] - 1
    check_page(page)

    level, longitude = page.get_by_label("Sensor 1: Level"), page.get_by_label("Longitude")
    plan, latitude = page.get_by_label("Plan along x"), page.get_by_label("Latitude")
    for field, text in ((level, ""), (latitude, "40"), (plan, "24000")):
        field.fill(text)
    page.get_by_label("Plan along y").fill("12")
    press(page, "Save")
    for field, cause in ((level, "a level"), (longitude, "both"), (plan, "metres")):
        expect(field).to_have_accessible_description(re.compile(cause))
    expect(page.locator("[aria-invalid]")).to_have_count(3)
    for field, text in ((level, "1"), (latitude, ""), (plan, "24")):
        field.fill(text)
    press(page, "Save")
    expect(region(page, "Channels")).to_be_visible()
    assert api.get("wide") == before | {"plan": [24, 12]}


def test_roll_back_is_not_offered_for_a_baseline_that_no_longer_fits(page, api):
    old, new = shear_structure(id="rebuilt"), shear_structure(4, id="rebuilt")
    api.add(old, first := design_baseline(old))
    api.add(new, design_baseline(new))
    visit(page, api, "/structures/rebuilt/baselines")
    expect(region(page, f"Baseline {first.id}")).to_contain_text("cannot be activated")
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)


@pytest.mark.parametrize("source", ["Samples from now on", "Stored events"])
def test_commissioning_is_started_and_stopped(page, api, source):
    site = Stored(api, "learning").streamed((START, START + 99))
    site.had(event_at(START, "inspect"))
    frame = {"start": START, "rate": 100, "channels": {"f1": [0.0, 0.1]}}
    api.http.post(f"{site.path}/samples", json=frame).raise_for_status()
    visit(page, api, "/structures/learning/baselines")
    press(page, "Commission")
    page.get_by_label("Learn from").select_option(source)
    if source == "Stored events":
        page.get_by_label(re.compile("2023.*inspect")).check()
        press(page, "Start")
    confirm(page, "Learn from it" if source == "Stored events" else "Start")
    press(page, "Stop")
    confirm(page, "Stop")
    assert len(api.get("learning", "/commissions")["commissions"]) == 1
