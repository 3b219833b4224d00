"""The size of ten years of a 20-storey building's history, and how soon the console shows them.

python -m benchmarks.history_page
"""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.fleet_page import load
from benchmarks.history import AIR, simulated
from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import Service
from storeywatch.domain.structure import Structure
from storeywatch.history.table import MOTION, ROW, WATCHED, Table, damping_heading, index_heading
from storeywatch.store import history
from storeywatch.store.keys import structure_keys
from storeywatch.workers.trends import judge_history

YEARS, STOREYS = 10, 20
SLOW = [{"name": "air", "unit": "degC"}, {"name": "lean", "unit": "mrad", "limit": [-3, 3]}]


def ten_years():
    """Until now, with every column that the service keeps."""
    rng, table = np.random.default_rng(0), simulated(3, YEARS, thermometer=True, every=1)
    rows, columns = len(table), dict(table.columns)
    columns |= {damping_heading(name): rng.lognormal(-4, 0.2, rows) for name in table.modes}
    columns |= {
        index_heading(str(storey + 1), way): rng.normal(0.002 * columns[AIR], 0.02)
        for storey in range(STOREYS)
        for way in "xy"
    }
    columns["lean (rad)"] = rng.normal(4e-5 * columns[AIR], 1e-5)
    columns |= {MOTION: rng.lognormal(-7, 1, rows), WATCHED: np.full(rows, ROW)}
    return Table((table.time - table.time[-1] + time.time()) // ROW * ROW, columns)


def add_history(service, table):
    """Returns the bytes that it takes in the store."""
    fields, db, keys = (
        shear_structure(STOREYS).model_dump(),
        service.database(),
        structure_keys("tower"),
    )
    service.add(Structure.model_validate(fields | {"channels": [*fields["channels"], *SLOW]}))
    db.many(list(history.write_days(keys, "history", table)))
    db.many(judge_history(db, "tower", False))
    return service.redis().memory_usage(keys("history"), samples=0)


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), "--roles", "api", token=None) as service,
        sync_playwright() as playwright,
    ):
        print(f"{add_history(service, ten_years()) / YEARS / 1e6:.1f} MB a year")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        processes = [service.child("api"), service.child("store")]
        url = f"{service.url}/#/structures/tower/history"
        loads = [load(browser, url, processes, "time-chart svg") for _ in range(5)]
        wait, served, drawn = np.median(loads, axis=0)
        print(
            f"Drawn after {wait:.2f} s, "
            f"for {served:.2f} s of the service's CPU and {drawn:.2f} s of the page's"
        )


if __name__ == "__main__":
    main()
