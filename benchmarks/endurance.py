"""Crashes, a day of sample time, and how cost grows with the size of the input.

python -m benchmarks.endurance [crashes] [day] [growth]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.crashes import crash_run
from benchmarks.service.harness import Service, frames_of
from storeywatch.assessment.assess import assess
from storeywatch.commissioning.commission import commission
from storeywatch.domain.record import Record
from storeywatch_models.simulation.linear import synthetic_earthquake

START = 1_700_000_010.0
ROLES = ("api", "predict", "refit", "notify")


def ambient(seconds, seed=0):
    rng = np.random.default_rng(seed)
    wind = 2 * rng.standard_normal((seconds * 100, 3))
    ground = 1e-3 * rng.standard_normal(seconds * 100)
    return shaken([0, 0, 0], ground, noise=0.05, seed=seed, forces=wind)


def healthy():
    quake = synthetic_earthquake(100, 60, 0.5, np.random.default_rng(1))
    return commission(shear_structure(), [ambient(600, 1), shaken([0, 0, 0], quake, noise=0.01)])


def crashes(folder):
    print(crash_run(folder, kills=50))


def day(folder):
    """Unpaced, so that most routine windows give way to newer ones."""
    with Service(folder) as service:
        service.add(shear_structure(), healthy())
        print("hour  " + "".join(f"{role:>9}" for role in (*ROLES, "store")) + "  (MB)")
        for hour in range(24):
            start = START + 3600 * hour
            frames = frames_of(ambient(3600, hour), 10, start)
            for at in range(0, len(frames), 60):
                service.send("tower", frames[at : at + 60])
                service.assessed("tower", frames[at + 54].time[0] - 1)
            if hour % 4 == 3 or hour == 0:
                sizes = [service.child(role).memory_info().rss for role in ROLES]
                sizes.append(service.redis().info("memory")["used_memory"])
                print(f"{hour + 1:4}  " + "".join(f"{size / 1e6:9.1f}" for size in sizes))
        print("alerts:", [alert["summary"] for alert in service.alerts("tower")])


def growth(folder):
    baseline = healthy()
    with Service(folder, "--roles", "api,predict") as service:
        record, costs = ambient(3000), []
        for seconds in (1, 1, 10, 100):  # the first loads the kernels
            id = f"tower-{len(costs)}"
            service.add(shear_structure(id=id), baseline)
            frames = frames_of(record, seconds, START)[: max(30, 600 // seconds)]
            children = [service.child(role) for role in ("api", "predict", "store")]
            before = sum(sum(child.cpu_times()[:2]) for child in children)
            service.send(id, frames)
            service.followed(id, frames[-1].time[-1])
            costs.append((sum(sum(c.cpu_times()[:2]) for c in children) - before) / len(frames))
        print("CPU ms for a frame of 1, 10 and 100 s:", *(f"{1000 * c:.1f}" for c in costs[1:]))
    costs = []
    for seconds in (300, 300, 3000):
        part = Record(record.between(0, seconds).channels)
        began = time.process_time()
        assess(shear_structure(), baseline, part)
        costs.append(time.process_time() - began)
    print(f"CPU s to assess a record of 300 and 3000 s: {costs[1]:.2f} {costs[2]:.2f}")


if __name__ == "__main__":
    parts = {"crashes": crashes, "day": day, "growth": growth}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
