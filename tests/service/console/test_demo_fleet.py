"""The demo's four buildings after their earthquake, as an engineer meets them in a browser."""

import csv
import io
import os
import re
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from benchmarks.service.harness import wait_for
from storeywatch.cli.demo_fleet import DAMAGED_STOREY, LOSS
from tests.service.console.browsing import (
    MARKUP,
    PHONE,
    check_page,
    confirm,
    follow,
    press,
    region,
)

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

YIELDED, DAMAGED, CLIPPED, UNHARMED = "demo-offices", "demo", "demo-school", "demo-library"
TO_VISIT = ["Quay Offices", "Demo House", "Valley School", "Hill Library"]


@dataclass
class Demo:
    process: subprocess.Popen
    printed: str

    @property
    def url(self):
        return re.search(r"Console: (\S+)/", self.printed)[1]

    def get(self, path):
        return httpx.get(f"{self.url}/v1{path}", timeout=120).raise_for_status()

    def event(self, id):
        """The path of the main shock, in the API and in the console."""
        newest = self.get(f"/structures/{id}/events").json()["events"][0]
        return f"/structures/{id}/events/{newest['id']}"

    def open(self, page, path):
        page.goto(f"{self.url}/#{path}")


@contextmanager
def running(folder, until, stop):
    """The demo once it has printed `until`. After `stop`, it must end well and leave nothing."""
    command = [sys.executable, "-m", "storeywatch", "demo", "--port", "0"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("STOREYWATCH_")}
    (start := folder / "start").mkdir()
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command,
            cwd=start,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        try:
            demo = Demo(process, "")
            while until not in demo.printed:
                line = process.stdout.readline()
                assert line, demo.printed + (folder / "log").read_text()
                demo.printed += line
            yield demo
            stop(process)
            process.wait(120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert (process.returncode, (folder / "log").read_text()) == (0, "")
    assert not list(start.iterdir())


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """It is ended by SIGTERM."""
    with running(tmp_path_factory.mktemp("demo"), "stream on", subprocess.Popen.terminate) as demo:
        yield demo


def test_ctrl_c_ends_the_demo_in_mid_story_with_no_error(tmp_path):
    def ctrl_c(process):
        os.killpg(process.pid, signal.SIGINT)

    with running(tmp_path, "1. Commissioning", ctrl_c) as demo:
        wait_for(lambda: demo.get("/structures/demo/clock").json()["newest_sample"])


def test_the_demo_tells_what_it_did_to_each_building(demo):
    told = demo.printed.partition("4. What")[2]
    assert re.findall(r"^   (\S.*) \(simulated\): (.*)\.$", told, re.MULTILINE) == [
        ("Quay Offices", "inspect storey 1"),
        ("Demo House", f"inspect storey {DAMAGED_STOREY}"),
        ("Valley School", "cannot tell"),
        ("Hill Library", "no change seen"),
    ]
    [(storey, lost)] = re.findall(
        r"Storey (\d) lost (\d+)% of its stiffness in y, on the high", told
    )
    assert (int(storey), int(lost)) == (DAMAGED_STOREY, pytest.approx(100 * LOSS / 2, abs=4))
    drifts = re.findall(r"Peak drift ([\d.]+)%; in truth ([\d.]+)%", told)
    assert len(drifts) == 3, told
    for found, truth in drifts:
        assert float(found) == pytest.approx(float(truth), rel=0.1), told


def test_the_fleet_is_in_the_order_in_which_to_visit_and_says_why(page, demo):
    demo.open(page, "/")
    rows = page.locator(".fleet > li")
    expect(rows).to_contain_text(TO_VISIT)
    expect(rows.locator(".badge")).to_contain_text(
        ["Inspect storey 1", "Inspect storey 3", "Not judged"]
    )
    expect(rows.nth(0)).to_contain_text(re.compile("damage level (moderate|extensive)"))
    expect(rows.nth(2)).to_contain_text("Ground at least")
    expect(rows.nth(3)).to_contain_text(re.compile("no change seen.*amples from"))
    check_page(page)

    follow(page.get_by_role("navigation", name="Filter"), "Not judged")
    page.reload()
    expect(rows).to_contain_text(["Valley School"])
    expect(rows).to_have_count(1)
    page.go_back()
    expect(rows).to_have_count(4)


def test_an_inspection_shows_on_the_earthquakes_page_its_table_and_the_report(page, demo):
    page.set_viewport_size(PHONE)
    demo.open(page, "/")
    follow(page, "See every building in this earthquake")
    expect(page.get_by_role("heading", level=1)).to_contain_text("GMT+9")
    rows = page.locator(".fleet > li")
    expect(rows).to_contain_text(TO_VISIT)
    expect(rows.nth(2)).to_contain_text("Not judged")
    expect(region(page, "Map").get_by_role("link")).to_have_count(4)
    earthquake = page.url
    follow(rows, "Demo House")
    follow(page, "Record an inspection")
    page.get_by_label("Your name").fill("=A. Name")
    page.get_by_label("Storey 3").fill(MARKUP)
    page.get_by_role("combobox", name="Decision").select_option("Restricted use")
    check_page(page)
    press(page, "Save")
    expect(region(page, "Engineer's inspection")).to_contain_text(MARKUP)
    expect(region(page, "Condition").get_by_role("heading")).to_have_text("Inspect storey 3")

    with page.expect_popup() as opened:
        follow(page, "Open the report")
    report = opened.value
    expect(report.get_by_role("row").filter(has_text=MARKUP)).to_contain_text("3")
    check_page(report)
    report.evaluate("() => { window.print = () => (document.title = 'printed'); }")
    press(report, "Print, or save as PDF")
    expect(report).to_have_title("printed")
    sheets = [each.extract_text() for each in PdfReader(io.BytesIO(report.pdf(format="A4"))).pages]
    assert min(map(len, sheets)) > 200, "a sheet holds only its footer"
    assert "1 Example Street" in sheets[0]
    assert "Restricted use. =A. Name" in sheets[0]
    assert "Download" not in sheets[0]
    assert not re.search(r"\d:\d\d:\d\d(?!\s+UTC)", " ".join(sheets))
    assert report.locator(".trace").count() == report.locator(".trace .axis").count() == 17

    page.goto(earthquake)
    expect(rows.nth(1)).to_contain_text("Restricted use, decided by =A. Name")
    check_page(page)
    with page.expect_download() as saved:
        follow(page, "Download CSV")
    table = list(csv.DictReader(saved.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["id"] for row in table] == [YIELDED, DAMAGED, CLIPPED, UNHARMED]
    assert (table[1]["engineer"], table[1]["decision"]) == ("'=A. Name", "restricted_use")


def test_the_event_shows_the_side_that_changed_and_a_trace_that_can_be_read(page, demo):
    demo.open(page, demo.event(DAMAGED))
    expect(region(page, "Plan")).to_contain_text(re.compile("Storey 3 lost .* high-x side"))
    expect(region(page, "Plan").locator(".edge.right")).to_be_visible()
    expect(region(page, "Frequencies")).to_contain_text(re.compile(r"Sway in y.*?−\d\.\d%"))
    expect(region(page, "Floor accelerations").get_by_role("row")).to_have_count(7)
    expect(region(page, "Against earlier events")).to_contain_text("1 earlier event")
    trace = region(page, "Measured against predicted")
    trace.get_by_role("combobox").select_option("x5 (Level 5, x)")
    expect(trace.locator("figcaption")).to_contain_text("x5")
    expect(trace.locator(".plot .line.predicted").first).to_be_attached()
    check_page(page)

    chart, readout = trace.get_by_role("application"), trace.locator("output")
    whole = trace.locator("figcaption").text_content()
    press(trace, "Zoom in")
    press(trace, "Zoom in")
    expect(trace.locator("figcaption")).not_to_have_text(whole)
    page.reload()
    expect(trace.locator("figcaption")).to_contain_text("x5")
    expect(trace.locator("figcaption")).not_to_have_text(whole)
    chart.tap()
    expect(readout).to_contain_text(re.compile(r"GMT\+9: measured .*, predicted .* m/s²"))
    tapped = readout.text_content()
    chart.press("ArrowRight")
    expect(readout).not_to_have_text(tapped)
    chart.press("ArrowLeft")
    expect(readout).to_have_text(tapped)
    page.go_back()
    expect(trace.locator("figcaption")).to_have_text(whole)


def test_a_storey_that_yielded_has_its_loop_and_its_alert_a_timeline(page, demo):
    demo.open(page, demo.event(YIELDED))
    loops = region(page, "Hysteresis loops").get_by_role("figure")
    expect(loops.filter(has_text="Storey 1, x")).to_contain_text("Yielded")
    expect(region(page, "Peak drift")).to_contain_text("permanent drift")
    expect(page.get_by_text("A low index does not clear storey 1")).to_be_visible()
    demo.open(page, f"/alerts?structure={YIELDED}")
    page.get_by_label("Kind").select_option("Drift")
    alerts = region(page, "Newest first").get_by_role("listitem")
    expect(alerts).to_have_count(1)
    press(alerts, "Acknowledge")
    page.get_by_label("Note").fill("On my way")
    confirm(page, "Acknowledge")
    check_page(page)
    follow(alerts, "Evidence")
    expect(region(page, "Timeline")).to_contain_text(re.compile("Fired.*Acknowledged.*On my way"))
    expect(loops.first).to_be_visible()
    check_page(page)
    page.go_back()
    page.get_by_label("To", exact=True).fill("2001-01-01")
    expect(page.get_by_text("No alert matches")).to_be_visible()


def test_what_a_clipped_sensor_gives_is_a_lower_bound_everywhere(page, demo):
    event = demo.event(CLIPPED)
    demo.open(page, event)
    expect(region(page, "Condition")).to_contain_text(re.compile("clipped: x0.*At least 0.15 g"))
    expect(region(page, "Floor accelerations")).to_contain_text("≥ 0.15 g")
    expect(region(page, "What the figures leave out")).not_to_contain_text(re.compile(r"missed \d"))
    page.goto(f"{demo.url}/v1{event}/report")
    expect(page.locator("dd").first).to_contain_text("at least 0.153 g")
    expect(page.locator("dd").nth(2)).to_contain_text(re.compile("at least|not known"))
    assert not re.search("within limit|: dropped out", page.inner_text("main"))


def test_the_overview_shows_the_modes_and_never_a_mean_as_a_reading(page, demo):
    demo.open(page, f"/structures/{DAMAGED}?span=week&storey=3y")
    history = region(page, "Index history")
    expect(history).to_contain_text("Storey 3, y: hourly mean, least and greatest")
    expect(history).to_contain_text(re.compile(r"Newest window: [23]\d\.\d%"))
    modes = region(page, "Modes")
    expect(modes.get_by_role("cell", name="Torsion").first).to_be_visible()
    expect(modes.get_by_role("img", name="spectrum")).to_be_visible()
    expect(modes.get_by_role("img", name="Shape of mode 1:")).to_be_visible()
    page.emulate_media(color_scheme="dark")
    check_page(page)


def test_a_mode_is_dropped_into_a_new_baseline_that_awaits_activation(page, demo):
    path = f"/structures/{DAMAGED}/baselines"
    before = demo.get(path).json()
    demo.open(page, path)
    active = region(page, f"Baseline {before['active']}")
    expect(active.get_by_role("img", name="Spectrum")).to_be_visible()
    check_page(page)
    active.get_by_role("button", name="Drop").last.click()
    confirm(page, "Drop")
    after = demo.get(path).json()
    counts = {each["id"]: len(each["summary"]["modes"]) for each in after["baselines"]}
    assert after["active"] == before["active"]
    assert counts[after["baselines"][0]["id"]] == counts[before["active"]] - 1


def test_the_download_of_an_event_has_units_places_and_readable_times(demo):
    with zipfile.ZipFile(
        io.BytesIO(demo.get(f"{demo.event(UNHARMED)}/event.zip").content)
    ) as files:
        motion, predicted = (
            list(csv.DictReader(files.read(name).decode("utf-8-sig").splitlines()))
            for name in ("motion.csv", "predicted.csv")
        )
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", motion[0]["time (UTC)"])
    peak = max(abs(float(row["x0 at level 0 in x (m/s2)"])) for row in motion)
    assert peak == pytest.approx(0.08 * 9.81, rel=0.01)
    assert "x3 at level 3 in x (m/s2)" in predicted[0]
