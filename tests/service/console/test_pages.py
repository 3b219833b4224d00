"""The console in a real browser, on a real service."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import Service, frames_of, wait_for
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.records import read_structure, write_csv
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.conftest import missing
from tests.service.console.browsing import (
    MARKUP,
    PHONE,
    check_page,
    confirm,
    follow,
    press,
    region,
    take_refusals,
    visit,
)


def issue_token(service, role):
    return service.http.post("/v1/tokens", json={"name": role, "role": role}).json()


@pytest.mark.slow
def test_an_engineer_goes_from_a_new_building_to_the_report_of_its_damage(
    page, service, receiver, tmp_path
):
    visit(page, service)
    follow(page, "Add a building")
    page.get_by_label("Name", exact=True).fill("Mill Street")
    page.get_by_label("Storey 1: Height").fill("3")
    page.get_by_label("Number of storeys").fill("3")
    press(page, "Add one on every level")
    press(page, "Add the building")
    expect(region(page, "Condition")).to_contain_text("Waiting for samples")
    example = page.locator("pre", has_text="storeywatch replay").inner_text()
    press(page, "Make a token for the logger")
    press(page, "Make")
    token = page.get_by_role("dialog").locator("pre").inner_text()
    confirm(page, "Done")

    def stream(losses, start, seed):
        """A minute of shaking, sent with the page's example and the logger's token."""
        ground = synthetic_earthquake(100, 60, 1.0, np.random.default_rng(seed))
        with (tmp_path / "record.csv").open("w") as file:
            write_csv(shaken(losses, ground, noise=0.01, seed=seed, start=start), file)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        settings = {"PATH": path, "STOREYWATCH_TOKEN": token}
        command = f"{example} --speed 1000 --start {start}"
        subprocess.check_call(["sh", "-c", command], cwd=tmp_path, env=os.environ | settings)

    start = time.time() // 30 * 30 - 3600
    stream([0, 0, 0], start, seed=1)
    service.followed("mill-street", start + 59.9)
    expect(region(page, "Condition")).to_contain_text("Every channel is arriving")
    follow(page, "Next: commission")
    press(page, "Commission")
    confirm(page, "Start")
    expect(page.get_by_role("cell", name="Storey 2")).to_be_visible()
    expect(page.get_by_text(re.compile("^60 s of samples"))).to_be_visible()  # not the 600 asked
    assert service.get("mill-street", "/baselines")["active"] is None
    press(page, "Activate")
    for assent in page.get_by_label("I have read the warnings").all():
        assent.check()
    confirm(page, "Activate")
    expect(page.get_by_text("Active", exact=True)).to_be_visible()

    follow(page, "Overview")
    expect(region(page, "Damage index")).not_to_contain_text("no baseline", ignore_case=True)
    stream([0, 0.25, 0], start + 900, seed=2)
    expect(region(page, "Condition").get_by_role("heading")).to_have_text("Inspect storey 2")
    damaged = region(page, "Damage index").get_by_role("listitem").filter(has_text="Changed")
    expect(damaged.get_by_role("img")).to_have_accessible_name("Storey 2")
    expect(damaged).to_contain_text(re.compile(r"2[3-6]\.\d%"))
    expect(region(page, "Measured against predicted")).to_contain_text("Predicted")
    page.get_by_role("button", name="Pause").press("Enter")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()

    wait_for(lambda: receiver.accepted("mill-street", "damage"))
    [alert] = service.alerts("mill-street", "damage")
    page.goto(service.url + alert["link"])
    expect(region(page, "Condition").get_by_role("heading")).to_contain_text("Stiffness loss")
    expect(damaged.get_by_role("img")).to_have_accessible_name("Storey 2")
    press(page, "Acknowledge")
    page.get_by_label("Note").fill(MARKUP)
    for _ in range(2):
        page.wait_for_event("requestfinished", lambda request: request.url.endswith("/status"))
    confirm(page, "Acknowledge")
    expect(region(page, "Condition")).to_contain_text(MARKUP)
    assert service.get("mill-street", f"/alerts/{alert['id']}")["acknowledged"]["note"] == MARKUP

    follow(page, "Events")
    page.get_by_role("row").filter(has_text="Inspect storey 2").get_by_text("Details").click()
    with page.expect_popup() as opened:
        follow(page, "Open the report")
    expect(opened.value.locator(".verdict")).to_contain_text(re.compile("storey 2", re.IGNORECASE))

    for tab in ("Overview", "Events", "Alerts", "Baselines", "Set-up"):
        follow(page.get_by_role("navigation", name="Building"), tab)
        expect(page.locator(".tabs [aria-current]")).to_contain_text(tab)
        assert not re.search(r"\bsafe\b", page.inner_text("main")), tab
        check_page(page)


def test_a_building_that_was_never_assessed_is_not_drawn_as_healthy(page, service):
    service.add(shear_structure(id="unassessed", name=MARKUP))
    visit(page, service)
    follow(page, MARKUP)
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(region(page, "Condition").get_by_role("heading")).to_have_text("Cannot tell")
    expect(region(page, "Damage index").get_by_role("listitem")).to_have_text("1-3Cannot tell")


def test_the_form_and_a_file_keep_the_structure_and_its_sensor_changes(page, service, tmp_path):
    file = tmp_path / "kept.yaml"
    file.write_text(
        "id: kept\ndamping: 0.03\ndrift_limit: 0.007\nstoreys: [{height: 3.2}, {height: 3}]\n"
        "channels:\n  - {name: '010', level: 0, direction: x, unit: g, source: 'A*'}\n"
        "  - {name: roof, level: 2, direction: x, unit: mm, relative: true, inputs: ['010']}\n"
        "  - {name: air, unit: degC}\n"
    )
    visit(page, service, "/add")
    press(page, "Fill in from a structure file")
    page.get_by_label("YAML or JSON file").set_input_files(file)
    confirm(page, "Fill in the form")
    press(page, "Add the building")
    follow(page, "Edit the building")
    press(page, "Save")
    expect(region(page, "Channels")).to_be_visible()
    assert Structure(**service.get("kept")) == read_structure(file)

    press(page, "Record a change")
    page.get_by_label("New scale").fill("-1")
    confirm(page, "Record")
    [change] = service.get("kept")["channels"][0]["changes"]
    assert change == {"scale": -1, "time": pytest.approx(time.time(), abs=300), "note": ""}

    with page.expect_download() as saved:
        follow(page, "Download the structure file")
    saved.value.save_as(tmp_path / "saved.yaml")
    assert read_structure(tmp_path / "saved.yaml") == Structure(**service.get("kept"))
    follow(page, "Edit the building")
    expect(page.get_by_label("Sensor 1: Scale")).to_have_value("-1")
    press(page, "Fill in from a structure file")
    page.get_by_label("YAML or JSON file").set_input_files(file)
    confirm(page, "Fill in the form")
    press(page, "Save")
    expect(region(page, "Sensor changes")).to_be_visible()
    assert service.get("kept")["channels"][0]["changes"] == [change]

    press(page, "Record a change")
    page.get_by_label("From").fill("2062-01-01T00:00")
    page.get_by_label("New scale").fill("2")
    press(page, "Record")
    expect(page.get_by_role("dialog", name="Is the date right?")).to_contain_text("2062")
    confirm(page, "Record it so")
    press(page.get_by_role("row").filter(has_text="2062"), "Remove")
    confirm(page, "Remove")
    assert service.get("kept")["channels"][0]["changes"] == [change]


def test_the_form_shows_every_mistake_at_its_field_and_keeps_what_was_typed(page, service):
    service.add(shear_structure(id="taken"))
    page.set_viewport_size(PHONE)
    visit(page, service, "/add")
    id, height = page.get_by_label("ID", exact=True), page.get_by_label("Storey 1: Height")
    mass, limit = page.get_by_label("Storey 1: Floor mass"), page.get_by_label("Storey 1: Drift")
    page.get_by_label("Name", exact=True).fill("Taken")
    press(page, "Add one on every level")
    mass.fill("250,000")
    limit.fill("150")
    press(page, "Add the building")
    expect(id).to_have_accessible_description(re.compile("has this ID already"))
    expect(id).to_be_in_viewport()
    expect(height).to_have_accessible_description("Fill this in.")
    expect(mass).to_have_accessible_description(re.compile("thousands"))
    expect(limit).to_have_accessible_description("It must be less than 100%.")
    check_page(page)

    with page.expect_event("dialog") as asked:
        page.evaluate("setTimeout(() => (location.hash = '#/'))")
    assert "has not been saved" in asked.value.message
    asked.value.dismiss()
    for field, text in ((id, "mistyped"), (height, "3200"), (mass, "250 000"), (limit, "")):
        field.fill(text)
    press(page, "Add the building")
    expect(page.get_by_role("dialog")).to_contain_text("Storey 1 is 3200 m high")
    confirm(page, "Cancel")
    height.fill("3,2")
    press(page, "Add the building")
    follow(page, "Edit the building")
    assert service.get("mistyped")["storeys"] == [{"height": 3.2, "mass": 250_000}]

    press(page, "Delete the building")
    page.get_by_label("Type mistyped").fill("mistyped")
    confirm(page, "Delete")
    assert service.http.get("/v1/structures/mistyped").status_code == 404


@pytest.mark.slow
def test_only_an_edit_that_matters_ends_the_baseline_and_it_is_asked_about(page, service):
    service.add(shear_structure(id="edited"), design_baseline(shear_structure()))
    visit(page, service, "/structures/edited/edit")
    page.get_by_label("Sensor 1: Range").fill("20")
    press(page, "Add one")
    page.get_by_label("Sensor 5: Channel name").fill("air")
    page.get_by_label("Sensor 5: Unit").select_option("°C")
    page.get_by_label("Sensor 5: Direction").select_option("none")
    press(page, "Save")
    follow(page, "Edit the building")
    assert service.get("edited", "/baselines")["misfit"] is None
    page.get_by_label("Sensor 4: Direction").select_option("y")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("baseline will no longer fit")
    assert service.get("edited", "/baselines")["misfit"] is None
    confirm(page, "Save it so")
    expect(page.get_by_text("The active baseline no longer fits")).to_be_visible()


def test_another_buildings_baseline_comes_with_a_warning_and_can_be_rolled_back(
    page, service, tmp_path
):
    first = design_baseline(shear_structure(id="versioned"))
    second = design_baseline(shear_structure(id="elsewhere", damping=0.03))
    service.add(shear_structure(id="versioned"), first)
    (tmp_path / "second").write_bytes(second.to_bytes())
    visit(page, service, "/structures/versioned/baselines")
    press(page, "Upload a baseline")
    page.get_by_label("Baseline file").set_input_files(tmp_path / "second")
    confirm(page, "Upload")
    press(region(page, f"Baseline {second.id}"), "Activate")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Warning.*elsewhere"))
    press(page.get_by_role("dialog"), "Activate")
    expect(page.get_by_role("dialog")).to_contain_text("Tick this to go on")
    assert service.get("versioned", "/baselines")["active"] == first.id
    page.get_by_label("I have read the warnings").check()
    confirm(page, "Activate")
    press(region(page, f"Baseline {first.id}"), "Roll back")
    confirm(page, "Roll back")
    log = service.get("versioned", "/baselines")["activations"]
    assert [each["baseline"] for each in log] == [first.id, second.id, first.id]


def test_an_offered_baseline_is_pointed_out_and_can_be_declined(page, service):
    structure = shear_structure(id="offering")
    active, offer = design_baseline(structure), design_baseline(shear_structure(damping=0.03))
    service.add(structure, active)
    path = "/v1/structures/offering/baseline"
    service.http.put(f"{path}?activate=false", content=offer.to_bytes()).raise_for_status()

    def with_an_offer(route):
        found = service.get("offering", "/baselines")
        route.fulfill(json=found | {"offered": None if found["activations"][1:] else offer.id})

    page.route(f"**{path}s?*", with_an_offer)
    visit(page, service, "/structures/offering/baselines")
    expect(page.get_by_text(f"Baseline {offer.id} is offered")).to_be_visible()
    press(region(page, f"Baseline {offer.id}"), "Decline")
    confirm(page, "Decline")
    expect(page.get_by_text("is offered")).to_have_count(0)
    page.unroute_all(behavior="wait")
    assert service.get("offering", "/baselines")["active"] == active.id


def test_set_up_shows_a_refusal_and_examples_that_work_as_copied(page, service, tmp_path):
    if not shutil.which("curl"):
        missing("no curl on PATH")
    name = 'roof\'s "$HOME"'
    channels = [{"name": name, "level": 1, "direction": "x", "unit": "g"}]
    service.add(shear_structure(1, id="quoted", channels=channels))
    frame = {"start": time.time(), "rate": 100, "channels": {"rooof": [0.0]}}
    assert service.http.post("/v1/structures/quoted/samples", json=frame).status_code == 422
    visit(page, service, "/structures/quoted/setup")
    expect(region(page, "Condition")).to_contain_text(re.compile("are refused.*rooof"))
    python = page.locator("pre", has_text="import time").inner_text()
    command = page.locator("pre", has_text="curl").inner_text()
    reply = subprocess.check_output(["sh", "-c", command], env=service.environment)
    assert json.loads(reply)["accepted"] == 2
    first = service.get("quoted", "/clock")["newest_sample"]
    subprocess.check_call([sys.executable, "-c", python], env=service.environment, cwd=tmp_path)
    assert service.get("quoted", "/clock")["newest_sample"] > first


@pytest.mark.slow
def test_an_uploaded_record_becomes_an_event_whose_report_has_one_ground_peak(
    page, service, tmp_path
):
    service.add(shear_structure(id="recorder", recording="triggered"))
    ground = synthetic_earthquake(100, 30, 0.981, np.random.default_rng(3))
    with (tmp_path / "night.csv").open("w") as file:
        write_csv(shaken([0, 0, 0], ground, noise=0.01, start=1.6e9), file)
    page.set_viewport_size(PHONE)
    visit(page, service, "/structures/recorder/events")
    press(page, "Upload a record")
    page.get_by_label("Record files").set_input_files(tmp_path / "night.csv")
    confirm(page, "Upload")
    expect(region(page, "Events")).to_contain_text(re.compile(r"2020.*0\.1 g"))
    follow(region(page, "Records"), "See its event")
    expect(region(page, "Peak drift")).to_contain_text("Storey 1, x")
    follow(page, "Overview")
    expect(region(page, "Condition")).to_contain_text("Last record received")
    check_page(page)

    [event] = service.get("recorder", "/events")["events"]
    structure = service.get("recorder")
    for channel in structure["channels"]:
        channel["changes"] = [{"time": 1.5e9, "scale": 2}]
    service.add(Structure(**structure))

    def ground_peak():
        report = service.http.get(f"/v1/structures/recorder/events/{event['id']}/report").text
        headline = float(re.search(r"ground acceleration</dt>\s*<dd>([\d.]+) g", report)[1])
        trace = float(re.search(r"<b>ground</b>.*peak ([\d.]+) g", report)[1])
        assert trace == pytest.approx(headline, rel=0.02)
        return headline

    wait_for(lambda: ground_peak() == pytest.approx(0.2, rel=0.02), pause=0.5)


@pytest.mark.slow
def test_a_record_in_many_files_is_uploaded_judged_again_and_withdrawn(
    page, service, tmp_path, errors
):
    structure = shear_structure(id="filed", recording="triggered")
    service.add(structure)
    ground = synthetic_earthquake(100, 30, 0.5, np.random.default_rng(3))
    channels = dict(shaken([0, 0, 0], ground, noise=0.01, start=1.6e9).channels)
    channels["f2"] = Series(channels["f2"].time, np.zeros(len(channels["f2"])))
    for name, series in channels.items():
        with (tmp_path / f"{name}.csv").open("w") as file:
            write_csv(Record({name: series}), file)
    (tmp_path / "bad.csv").write_text("nothing of use")

    def upload(*names):
        press(page, "Upload a record")
        page.get_by_label("Record files").set_input_files([tmp_path / f"{n}.csv" for n in names])
        press(page, "Upload")
        return page.get_by_role("dialog")

    visit(page, service, "/structures/filed/events")
    expect(upload("ground", "bad", "f1", "f2", "f3")).to_contain_text(
        re.compile(r"4 of 5 files received.*bad\.csv")
    )
    confirm(page, "Cancel")
    take_refusals(errors, 422)
    expect(region(page, "Records").locator("tbody tr")).to_have_text(
        [re.compile("4 files.*See its event.*4 channels")]
    )
    expect(region(page, "Events")).to_contain_text("Partly checked")
    follow(page, "Set-up")
    expect(region(page, "Condition")).to_contain_text(re.compile("Check 1 channel.*f2: Dead"))
    expect(region(page, "Channels")).not_to_contain_text("No samples")
    check_page(page)

    service.add(structure, baseline := design_baseline(structure))
    follow(page, "Baselines")
    press(page, "Commission")
    page.get_by_label(re.compile("2020.*an event.*partly checked.*in 4 files")).check()
    press(page, "Start")
    expect(page.get_by_role("dialog", name="Learn from an earthquake?")).to_be_visible()
    press(page.get_by_role("dialog").last, "Cancel")
    confirm(page, "Cancel")
    follow(page, "Events")
    expect(region(page, "Events")).to_be_visible()
    follow(upload("f1").filter(has_text="These samples came before"), "See its event")
    press(page, "Judge again")
    page.get_by_label("The baseline shows the building undamaged").check()
    confirm(page, "Judge again")
    expect(region(page, "Earlier verdicts")).to_contain_text("Until then: Partly checked")
    [event] = wait_for(
        lambda: [e for e in service.get("filed", "/events")["events"] if e["revision"] > 1]
    )
    assert event["baseline"] == baseline.id

    follow(page, "Events")
    press(page, "Withdraw")
    page.get_by_label("Why").fill("Wrong year")
    confirm(page, "Withdraw")
    expect(region(page, "Events")).to_contain_text("No events yet")
    check_page(page)
    follow(page, "See its event")
    expect(region(page, "Condition")).to_contain_text(re.compile("Withdrawn by.*Wrong year"))


def test_focus_stays_on_its_building_and_old_samples_show_their_age(page, service):
    for name in ("ranked-a", "ranked-b"):
        service.add(shear_structure(id=name))
    record = shaken([0, 0, 0], np.zeros(200), start=time.time() - 2.1 * 86_400)
    service.send("ranked-b", frames_of(record))
    visit(page, service, "/?search=ranked-")
    rows = page.locator(".fleet > li")
    expect(rows.filter(has_text="ranked-b")).to_contain_text("amples from 2 days ago")
    rows.last.get_by_role("link").focus()
    name = rows.last.get_by_role("heading").inner_text()

    def lead_with_it(route):
        fleet = service.http.get(route.request.url).json()
        fleet["structures"].sort(key=lambda entry: entry["id"] != name)
        route.fulfill(json=fleet)

    page.route("**/v1/fleet?*", lead_with_it)
    expect(rows.first).to_contain_text(name)
    expect(rows.first.get_by_role("link")).to_be_focused()


@pytest.mark.slow
def test_silences_are_planned_shown_and_kept_and_a_name_ends_with_its_session(page, service):
    service.add(shear_structure(id="hushed"))
    visit(page, service, "/structures/hushed/alerts")
    tomorrow = time.strftime("%Y-%m-%dT12:00", time.gmtime(time.time() + 2 * 86_400))
    for start in (tomorrow, ""):
        press(page, "Silence")
        page.get_by_label("From").fill(start)
        page.get_by_label("Your name").fill("First Shift")
        confirm(page, "Silence")
    silences = region(page, "Silences")
    expect(silences.get_by_role("listitem").filter(has_text="Planned")).to_contain_text(
        "12:00:00 GMT+9"
    )
    press(silences, "Call off")
    confirm(page, "Call off")
    expect(silences.get_by_role("listitem")).to_have_text([re.compile("Holding now")])
    follow(silences, "Show ended ones")
    expect(silences).to_contain_text("Ended by")
    follow(page, "Overview")
    expect(region(page, "Condition")).to_contain_text("Silenced until")
    page.goto(f"{service.url}/#/?search=hushed")
    expect(page.locator(".fleet")).to_contain_text("Silenced until")

    follow(page, "Settings")
    press(page, "Sign out")
    press(page.get_by_role("dialog"), "Sign out")
    page.get_by_role("dialog", name="Sign in").wait_for()
    visit(page, service, "/structures/hushed/alerts")
    press(page, "Silence")
    expect(page.get_by_label("Your name")).to_have_value("")


def test_a_bad_structure_file_is_refused_by_its_line_without_a_path(service):
    reply = service.http.post("/console/structure-file", content="id: a\nstoreys: [{hight: 3}]")
    assert reply.status_code == 422
    assert reply.json()["error"]["message"].startswith("the file: line 2: ")


def test_a_new_receiver_gets_the_test_alert_and_the_log_shows_it(page, service, receiver):
    service.add(shear_structure(id="paged"))
    visit(page, service, "/settings")
    press(page, "Add a receiver")
    page.get_by_label("Name", exact=True).fill("pager")
    page.get_by_label("URL").fill(f"{receiver.url}/pager")
    page.get_by_label("paged").check()
    press(page, "Add")
    expect(page.get_by_role("dialog", name="The webhook's secret")).to_contain_text("whsec_")
    confirm(page, "Done")
    page.goto(f"{service.url}/#/structures/paged/alerts")
    press(page, "Send a test alert")
    confirm(page, "Send")
    follow(page, "Settings")
    sent = region(page, "Delivery log").get_by_role("row").filter(has_text="pager")
    expect(sent).to_contain_text("Delivered")
    check_page(page)
    press(region(page, "Receivers"), "Edit")
    confirm(page, "Save")
    press(region(page, "Receivers"), "Remove")
    confirm(page, "Remove")


@pytest.mark.parametrize(("role", "actions"), [("read", 0), ("operator", 2)])
def test_a_role_is_offered_only_what_it_may_do(page, service, role, actions):
    service.add(shear_structure(id="shared"))
    visit(page, service, "/structures/shared/alerts", issue_token(service, role)["token"])
    expect(region(page, "Silences")).to_be_visible()
    assert page.get_by_role("button").count() == actions
    follow(page, "Baselines")
    expect(region(page, "Baselines")).to_be_visible()
    assert page.get_by_role("button").count() == 0
    follow(page, "Settings")
    expect(page.get_by_role("heading", level=2)).to_have_text(["Delivery log"])


def test_a_form_outlives_the_end_of_its_session(page, service, errors):
    service.add(shear_structure(id="maintained"))
    first = issue_token(service, "operator")
    visit(page, service, "/structures/maintained/alerts", first["token"])
    press(page, "Silence")
    page.get_by_label("Why").fill("New cables")
    service.http.delete(f"/v1/tokens/{first['id']}")
    page.get_by_label("Token").fill(service.token)
    press(page, "Sign in")
    take_refusals(errors, 401)
    confirm(page, "Silence")
    [silence] = wait_for(lambda: service.get("maintained", "/silences")["silences"])
    assert silence["created"]["note"] == "New cables"
    assert "damage" not in silence["kinds"]


@pytest.mark.slow
def test_a_page_says_when_the_service_is_not_whole_or_gone(page, tmp_path, errors):
    with Service(tmp_path, "--roles", "api", token=None) as service:
        page.goto(service.url)
        expect(page.get_by_text("No buildings yet")).to_be_visible()
        expect(page.get_by_role("alert")).to_contain_text("alerts are not being sent")
        service.stop()
        expect(page.get_by_role("alert")).to_contain_text("Not live. The service cannot be reached")
        expect(page).to_have_title(re.compile("^Not live"))
        service.start()
        expect(page.get_by_role("alert")).not_to_contain_text("Not live")
        page.close()
    take_refusals(errors, "net::ERR_")


def test_pages_that_did_not_load_in_an_outage_ask_for_a_reload(page, service, errors):
    page.route("**/routes.js", lambda route: route.abort())
    with page.expect_event("requestfailed", lambda request: "routes.js" in request.url):
        visit(page, service)
    page.goto(f"{service.url}/#/alerts")
    expect(page.get_by_role("alert")).to_contain_text("did not load: reload the page")
    page.unroute("**/routes.js")
    page.reload()
    expect(page.get_by_role("heading", name="Alerts", level=1)).to_be_visible()
    take_refusals(errors, 401)
    take_refusals(errors, "did not load")
    take_refusals(errors, "net::ERR_")
