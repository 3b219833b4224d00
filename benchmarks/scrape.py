"""The cost of one scrape of /metrics, for five-storey buildings with 12 channels and an event each.

python -m benchmarks.scrape
"""

import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.service import results
from benchmarks.service.harness import Service
from storeywatch.domain.results import (
    Assessment,
    MeasuredMode,
    RestoringCurve,
    StoreyIndex,
    StoreyState,
)
from storeywatch.domain.structure import Structure
from storeywatch.ingest.live import Live, Reading
from storeywatch.ingest.timeline import Heard, Timeline
from storeywatch.prediction.predictors import Status
from storeywatch.store import findings, partitions, structures
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys
from storeywatch.workers.checkpoint import Checkpoint

CHANNELS = [
    {"name": f"{direction}{level}", "level": level, "direction": direction, "unit": "g"}
    for direction in "xy"
    for level in range(6)
]


def mode(rng):
    figures = ("frequency", "frequency_error", "damping", "change")
    shape = {channel["name"]: rng.random() for channel in CHANNELS}
    return MeasuredMode(direction="x", shape=shape, **{name: rng.random() for name in figures})


def assessment(rng):
    drift, force, healthy = rng.random((3, 21)).tolist()
    fields = {"curve": RestoringCurve(drift=drift, force=force, healthy_force=healthy)}
    fields |= dict(zip(("low", "index", "high"), sorted(rng.random(3)), strict=True))
    places = [(storey, direction) for direction in "xy" for storey in range(1, 6)]
    fields["finding"] = "no_change_seen"
    return Assessment(
        status="assessed",
        verdict="no_change_seen",
        end=time.time(),
        modes=[mode(rng) for _ in range(10)],
        common={direction: rng.random() for direction in "xy"},
        frequencies={direction: rng.random(5).tolist() for direction in "xy"},
        indices=[StoreyIndex(storeys=[n], direction=d, damaged=False, **fields) for n, d in places],
        by_storey=[StoreyState(storey=n, direction=d, **fields) for n, d in places],
    )


def add_building(db, id, rng):
    """Writes the state that a predictor would have left."""
    structure = Structure(id=id, storeys=[{"height": 3}] * 5, channels=CHANNELS)
    structures.put_structure(db, structure)
    keys, now, found = structure_keys(id), time.time(), assessment(rng)
    live = Live(
        timeline=Timeline(now, {c["name"]: Heard(now, now, 0.0) for c in CHANNELS}, arrived=now),
        readings={c["name"]: Reading(rng.random(), 1.0, Status.OK) for c in CHANNELS if c["level"]},
    )
    latest = findings.write_latest(keys, findings.Latest(found, found, now))
    db.many([latest, partitions.write_checkpoint(keys, Checkpoint().encode(), live.encode())])


def scrape(service):
    """The API's CPU seconds, and the text."""
    before = sum(service.child("api").cpu_times()[:2])
    text = service.http.get("/metrics").raise_for_status().text
    return sum(service.child("api").cpu_times()[:2]) - before, text


def main():
    rng, added = np.random.default_rng(0), 0
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), "--roles", "api") as service,
    ):
        db = Database(f"unix://{service.redis().get_connection_kwargs()['path']}")
        for count in (10, 100, 1000):
            for number in range(added, count):
                add_building(db, id := f"building-{number}", rng)
                db.many(findings.write_event(structure_keys(id), results.event()))
            added = count
            seconds, texts = zip(*(scrape(service) for _ in range(5)), strict=True)
            series = sum(not line.startswith("#") for line in texts[0].splitlines())
            print(
                f"{count:5} structures: {series:7} series, {len(texts[0]) / 1e6:4.1f} MB, "
                f"{median(seconds):.2f} s of CPU (the scrape timeout is 15 s)"
            )


if __name__ == "__main__":
    main()
