"""The console in a real browser, on a real service."""

import json
import re
import shutil
import subprocess
import time

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import Service, frames_of, wait_for
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.structure import Structure
from storeywatch.records import read_structure
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.conftest import missing

PATIENCE_MS = 120_000
PHONE = {"width": 360, "height": 740}
MARKUP = '<img src="/nothing"> & "Sons"'

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        missing("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def errors():
    """What the browser logged as errors. A test that causes a refusal takes it out."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, errors):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", lambda line: line.type == "error" and errors.append(line.text))
        context.on("weberror", lambda error: errors.append(error.error.stack))
        yield context.new_page()


def visit(page, service, path="", token=None):
    page.goto(f"{service.url}/#{path}")
    page.get_by_label("Token").fill(token or service.token)
    press(page, "Sign in")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def follow(scope, name):
    scope.get_by_role("link", name=name).first.click()


def confirm(page, action):
    press(page.get_by_role("dialog"), action)
    expect(page.get_by_role("dialog")).to_have_count(0)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def take_refusals(errors, status):
    assert errors
    errors[:] = [line for line in errors if str(status) not in line]


def issue_token(service, role):
    return service.http.post("/v1/tokens", json={"name": role, "role": role}).json()


def stream(service, id, losses, start, seed):
    """A minute of shaking; returns its end."""
    ground = synthetic_earthquake(100, 60, 1.0, np.random.default_rng(seed))
    record = shaken(losses, ground, noise=0.01, seed=seed, start=start)
    service.send(id, frames_of(record, 5))
    return record.end


@pytest.mark.slow
def test_an_engineer_goes_from_a_new_building_to_the_report_of_its_damage(page, service):
    visit(page, service)
    follow(page, "Add a building")
    page.get_by_label("Name", exact=True).fill("Mill Street")
    page.get_by_label("Storey 1: Height").fill("3")
    page.get_by_label("Number of storeys").fill("3")
    press(page, "Add one on every level")
    press(page, "Add the building")
    expect(region(page, "Condition")).to_contain_text("Waiting for samples")

    start = time.time() // 30 * 30 - 3600
    service.followed("mill-street", stream(service, "mill-street", [0, 0, 0], start, seed=1) - 0.02)
    expect(region(page, "Condition")).to_contain_text("Every channel is arriving")
    follow(page, "Next: commission")
    press(page, "Commission")
    page.get_by_label("Minutes").fill("1")
    confirm(page, "Start")
    expect(page.get_by_role("cell", name="Storey 2")).to_be_visible()
    assert service.get("mill-street", "/baselines")["active"] is None
    press(page, "Activate")
    confirm(page, "Activate")
    expect(page.get_by_text("Active", exact=True)).to_be_visible()

    follow(page, "Overview")
    stream(service, "mill-street", [0, 0.25, 0], start + 900, seed=2)
    expect(region(page, "Condition").get_by_role("heading")).to_have_text("Inspect storey 2")
    damaged = region(page, "Damage index").get_by_role("listitem").filter(has_text="Damaged")
    expect(damaged.get_by_role("img")).to_have_accessible_name("Storey 2")
    expect(damaged).to_contain_text(re.compile(r"2[3-6]\.\d%"))
    expect(region(page, "Measured against predicted")).to_contain_text("Predicted")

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

    page.set_viewport_size(PHONE)
    for tab in ("Overview", "Events", "Alerts", "Baselines", "Set-up"):
        follow(page.get_by_role("navigation", name="Building"), tab)
        expect(page.locator(".tabs [aria-current]")).to_contain_text(tab)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), tab
        assert not re.search(r"\b(safe|undefined|null|NaN)\b", page.inner_text("main")), tab


def test_a_building_that_was_never_assessed_is_not_drawn_as_healthy(page, service):
    service.add(shear_structure(id="unassessed", name=MARKUP))
    visit(page, service)
    follow(page, MARKUP)
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(region(page, "Condition").get_by_role("heading")).to_have_text("Cannot tell")
    expect(region(page, "Damage index").get_by_role("listitem")).to_have_text("1-3Cannot tell")


def test_saving_the_form_unchanged_leaves_the_structure_as_it_was(page, service, tmp_path):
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


def test_the_form_names_a_mistake_and_keeps_what_was_typed(page, service, errors):
    service.add(shear_structure(id="taken"))
    visit(page, service, "/add")
    problem, mass = page.locator("main .problem"), page.get_by_label("Storey 1: Floor mass")
    page.get_by_label("Name", exact=True).fill("Taken")
    page.get_by_label("Storey 1: Height").fill("3,2")
    press(page, "Add one on every level")
    mass.fill("250,000")
    assert "thousands" in mass.evaluate("input => input.validationMessage")
    mass.fill("-5")
    press(page, "Add the building")
    expect(problem).to_contain_text("ID taken already")
    page.get_by_label("ID", exact=True).fill("mistyped")
    press(page, "Add the building")
    expect(problem).to_contain_text("Storey 1 mass: Input should be greater than 0")
    take_refusals(errors, 422)
    mass.fill("250 000")
    press(page, "Add the building")
    follow(page, "Edit the building")
    assert service.get("mistyped")["storeys"] == [{"height": 3.2, "mass": 250_000}]

    press(page, "Delete the building")
    page.get_by_label("Type mistyped").fill("mistyped")
    confirm(page, "Delete")
    assert service.http.get("/v1/structures/mistyped").status_code == 404


def test_an_uploaded_baseline_can_be_rolled_back(page, service, tmp_path):
    first, second = (design_baseline(shear_structure(damping=ratio)) for ratio in (0.02, 0.03))
    service.add(shear_structure(id="versioned"), first)
    (tmp_path / "second").write_bytes(second.to_bytes())
    visit(page, service, "/structures/versioned/baselines")
    press(page, "Upload a file")
    page.get_by_label("Baseline file").set_input_files(tmp_path / "second")
    confirm(page, "Upload and activate")
    press(region(page, f"Baseline {first.id}"), "Roll back")
    confirm(page, "Roll back")
    log = service.get("versioned", "/baselines")["activations"]
    assert [each["baseline"] for each in log] == [first.id, second.id, first.id]


def test_the_curl_example_works_whatever_a_channel_is_called(page, service):
    if not shutil.which("curl"):
        missing("no curl on PATH")
    name = 'roof\'s "$HOME"'
    channels = [{"name": name, "level": 1, "direction": "x", "unit": "g"}]
    service.add(shear_structure(1, id="quoted", channels=channels))
    visit(page, service, "/structures/quoted/setup")
    command = page.locator("pre", has_text="curl").inner_text()
    reply = subprocess.check_output(["sh", "-c", command], env=service.environment)
    assert json.loads(reply)["accepted"] == 2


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
