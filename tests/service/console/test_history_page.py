"""The History tab, and the monthly report in print."""

import io
import time

from playwright.sync_api import expect
from pypdf import PdfReader

from benchmarks.history import as_csv, simulated, stepped
from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.alert import Alert, Remark
from storeywatch.domain.inspection import Inspection
from storeywatch.domain.structure import Structure
from storeywatch.store import alerts, findings, inspections
from storeywatch.store.keys import structure_keys
from storeywatch.workers.trends import judge_history
from storeywatch_models.history.cells import DAY
from tests.service.console.browsing import MARKUP, check_page, region, visit
from tests.service.console.stored import event_at


def test_the_years_are_drawn_and_a_busy_month_prints_on_one_page(api, page):
    fields, keys = shear_structure(name=MARKUP).model_dump(), structure_keys("tower")
    slow = [{"name": "air", "unit": "degC", "limit": [None, 40]}]
    api.add(Structure.model_validate(fields | {"channels": [*fields["channels"], *slow]}))
    visit(page, api, "/structures/tower/history")
    expect(page.get_by_text("No history yet")).to_be_visible()

    table = simulated(3, 1.3, thermometer=True, every=6)
    step = table.time[0] + 400 * DAY
    api.http.put("/v1/structures/tower/history.csv", content=as_csv(stepped(table, step, 0.03)))
    api.db.many(judge_history(api.db, "tower", False))
    words = "The building has changed, and here is why. " * 9
    for id in "abcdefg":
        event = event_at(step + ord(id), "inspect", evidence=[words])
        alert = Alert(
            id=id,
            structure="tower",
            kind="damage",
            severity="critical",
            summary=words,
            started=step,
        )
        api.db.many([*findings.write_event(keys, event), *alerts.write_alert(keys, alert)])
        form = {"engineer": MARKUP, "decision": None, "date": None, "findings": [], "note": words}
        found = Inspection(event=event.id, recorded=Remark(by="x", time=step), **form)
        inspections.add_inspection(api.db, keys, found)
    page.reload()
    expect(region(page, "Trend")).to_contain_text("Step on")
    expect(region(page, "Measured and expected").locator(".mark")).to_contain_text(
        ["Step", "Event"]
    )
    for title in ("This year and last", "Frequency and temperature", "air"):
        expect(region(page, title).locator("svg")).to_be_visible()
    check_page(page)

    page.goto(f"{api.url}/v1/structures/tower/reports/{time.strftime('%Y-%m', time.gmtime(step))}")
    check_page(page)
    [printed] = PdfReader(io.BytesIO(page.pdf(format="Letter"))).pages
    assert printed.extract_text().count("And 4 more") == 3
