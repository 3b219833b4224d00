"""How soon the console shows a fleet of 1,000 buildings that have all felt one earthquake.

python -m benchmarks.fleet_page
"""

import shutil
import tempfile
import time
from pathlib import Path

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
SHOWN = """(selector) => new Promise((resolve) => {
  const painted = () => setTimeout(() => resolve(performance.now()));
  const check = () => document.querySelector(selector) && requestAnimationFrame(painted);
  new MutationObserver(check).observe(document, { childList: true, subtree: true });
  check();
})"""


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


def load(browser, url, processes, selector=".fleet a"):
    """With an empty cache: seconds until `selector` shows, and CPU s of the service and page.

    A busy machine stretches the first. The other two hardly overlap, so their sum stands for it.
    """

    def served():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    with browser.new_context() as context:
        page = context.new_page()
        tools = context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        before = served()
        page.goto(url, wait_until="commit")
        shown = page.evaluate(SHOWN, selector)
        metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
        return shown / 1000, served() - before, metrics["TaskDuration"]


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
        processes = [service.child("api"), service.child("store")]
        for name, path in {"Fleet": "/", "Earthquake": f"/earthquakes/{start}"}.items():
            loads = [load(browser, f"{service.url}/#{path}", processes) for _ in range(5)]
            wait, served, drawn = np.median(loads, axis=0)
            print(
                f"{name:10} usable after {wait:.2f} s, "
                f"for {served:.2f} s of the service's CPU and {drawn:.2f} s of the page's"
            )


if __name__ == "__main__":
    main()
