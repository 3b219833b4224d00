"""How soon the console shows a fleet of 1,000 buildings that have all felt one earthquake.

python -m benchmarks.fleet_page
"""

import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.scrape import add_building
from benchmarks.service.harness import Service
from storeywatch.domain.alert import Alert
from storeywatch.domain.event import Drift, Event
from storeywatch.store import alerts, findings
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys

BUILDINGS = 1000
LIMIT = 0.005


def add_event(db, id, start, rng):
    """About three buildings in ten pass their drift limit, and get an alert."""
    ratio = 0.003 * rng.lognormal()
    over = bool(ratio > LIMIT)
    event = Event(
        id="night",
        start=start + 20 * rng.random(),
        end=start + 60,
        verdict="inspect" if over else "no_change_seen",
        peak_ground_acceleration=300 * ratio,
        drifts=[Drift(storeys=[1], direction="x", peak_ratio=ratio, limit=LIMIT, exceeded=over)],
    )
    fields = {"kind": "drift", "severity": "critical", "summary": "Storey 1 drifted"}
    alert = Alert(id="drift", structure=id, started=start, event=event.id, storeys=[1], **fields)
    keys = structure_keys(id)
    db.many(findings.write_event(keys, event) + (alerts.write_alert(keys, alert) if over else []))


def load(browser, service, path):
    """With an empty cache: seconds until the rows show, and the API's CPU seconds."""
    api = service.child("api")
    with browser.new_context() as context:
        page = context.new_page()
        before = sum(api.cpu_times()[:2])
        page.goto(f"{service.url}/#{path}", wait_until="commit")
        shown = page.wait_for_function(
            "() => document.querySelector('main:not([inert]) .fleet a') && performance.now()"
        )
        return shown.json_value() / 1000, sum(api.cpu_times()[:2]) - before


def main():
    rng, start = np.random.default_rng(0), round(time.time()) - 600
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), "--roles", "api", token=None) as service,
        sync_playwright() as playwright,
    ):
        db = Database(f"unix://{service.redis().get_connection_kwargs()['path']}")
        for number in range(BUILDINGS):
            add_building(db, f"building-{number}", rng)
            add_event(db, f"building-{number}", start, rng)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, path in {"Fleet": "/", "Earthquake": f"/earthquakes/{start}"}.items():
            waits, costs = zip(*(load(browser, service, path) for _ in range(5)), strict=True)
            print(
                f"{name:10} usable after {median(waits):.2f} s (slowest: {max(waits):.2f}), "
                f"for {median(costs):.2f} s of the API's CPU"
            )


if __name__ == "__main__":
    main()
