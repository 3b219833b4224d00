"""Drift and verdicts on a simulated building, modes of a measured one, and the time they take.

python -m benchmarks.events [drift] [verdicts] [berkeley] [time]
"""

import sys
import time
from dataclasses import replace

import numpy as np

from benchmarks import DATA
from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.planar.earthquakes import (
    RATE,
    STOREYS,
    STRUCTURE,
    berkeley_structure,
    earthquake,
    loss_in,
    recorded,
)
from storeywatch.commissioning.commission import commission, design_baseline
from storeywatch.domain.results import QUIET
from storeywatch.events import analyse_event, analyse_record
from storeywatch.records import read_record

MOTIONS = ("northridge_1994", "elcentro_1940", "kobe_1995", "hachinohe_1968")
SEEDS = range(8)
AMBIENT = 0.003
"""m/s² of random force on each floor: the floors then move by about five times the noise."""


def drift():
    print("Worst storey's error in peak drift, 0.2 mg of noise: median / worst of 8 seeds")
    for name in MOTIONS:
        for peak, scatter in ((None, 0.0), (0.1, 0.0), (None, 0.01), (0.1, 0.01)):
            errors = []
            for seed in SEEDS:
                quake = earthquake(recorded(DATA, name, peak), seed=seed)
                gains = np.random.default_rng(seed).normal(1, scatter, STOREYS + 1)
                event = replace(quake, table=quake.table * gains).analysed(None)
                found = np.array([drift.peak_ratio for drift in event.drifts])
                errors.append(np.abs(found / quake.drifts - 1).max())
            target = " (target 5%)" if (name, peak, scatter) == (MOTIONS[0], None, 0.0) else ""
            print(
                f"  {name:16} {f'{peak} g' if peak else 'full':6} gains ±{scatter:.0%}: "
                f"{np.median(errors):.1%} / {max(errors):.1%}{target}"
            )
    shortfalls, named = [], 0
    for storey in range(1, STOREYS + 1):
        quake = earthquake(recorded(DATA), yielding=(storey, 0.003), seed=storey)
        event = quake.analysed(None)
        named += storey in event.storeys
        [found] = [drift.peak_ratio for drift in event.drifts if storey in drift.storeys]
        shortfalls.append(1 - found / quake.drifts[storey - 1])
    print(f"  a storey that yields reads {min(shortfalls):.0%} to {max(shortfalls):.0%} low,")
    print(f"  and is among those to inspect in {named} of {STOREYS} cases")


def _cases(name, seed):
    """What happens, its earthquake, and the storey to be named: None for no change."""
    motion, storey = recorded(DATA, name, 0.1), seed % STOREYS + 1
    strong = np.flatnonzero(np.abs(motion) > STRUCTURE.monitor.trigger) / RATE
    around = {"after": 300, "ambient": AMBIENT * (seed % 2), "seed": seed}
    loss = [(np.quantile(strong, 0.5), loss_in(storey, 0.25))]
    softer = [(strong[0], [0.2] * STOREYS), (strong[-1], [0.0] * STOREYS)]
    yield "undamaged", earthquake(motion, **around), None
    yield "25% lost in mid-shaking", earthquake(motion, loss, **around), storey
    yield "20% softer while it shakes", earthquake(motion, softer, **around), None
    if name == MOTIONS[0]:
        yielded = earthquake(recorded(DATA), yielding=(storey, 0.003), **around)
        yield "yields, at full scale", yielded, storey


def verdicts():
    quiet = earthquake(np.r_[np.zeros(1800 * RATE), 1.0], ambient=AMBIENT, seed=99)
    baselines = {
        "design": design_baseline(STRUCTURE),
        "30 ambient minutes": commission(STRUCTURE, [quiet.record.between(0, 1800)]),
    }
    tally = {}
    for name in MOTIONS:
        for seed in SEEDS if name == MOTIONS[0] else SEEDS[:2]:
            for case, quake, storey in _cases(name, seed):
                for source, baseline in baselines.items():
                    for later in (5, 290):
                        event = quake.analysed(baseline, later)
                        right = _is_right(event, storey, alone="yields" not in case)
                        tally.setdefault((case, source, later + 10), []).append(right)
                        if not right:
                            print(f"  miss: {name}, seed {seed}, {case}, {source}:", event.evidence)
    print("Right verdicts (target: all)")
    for (case, source, seconds), rights in tally.items():
        print(f"  {case:27} {source:19} {seconds:3} s after: {sum(rights)} of {len(rights)}")


def _is_right(event, storey, alone):
    if storey is None:
        return event.verdict in QUIET
    return event.storeys == [storey] if alone else event.verdict == "inspect"


def berkeley():
    structure = berkeley_structure(DATA)
    event = analyse_record(structure, None, read_record(DATA / "berkeley-building", structure))
    print("Berkeley, with no baseline (target: within 5%, and HN2.4E faulty)")
    for direction, known in (("x", 1.26), ("y", 1.05)):
        found = event.frequencies[direction][0]
        print(f"  {direction}: {found:.3f} Hz against {known}: {found / known - 1:+.1%}")
    print("  faulty:", [fault.channel for fault in event.sensor_faults])


def timing():
    print("CPU seconds for one analysis: El Centro, 300 s either side (target: a few)")
    ground = np.pad(recorded(DATA, MOTIONS[1], 0.1), 300 * RATE)
    for storeys in (3, 6, 12, 30):
        structure = shear_structure(storeys)
        baseline = design_baseline(structure)
        forces = np.random.default_rng(0).normal(0, 3.0, (len(ground), storeys))
        record = shaken([0.0] * storeys, ground, RATE, noise=0.02, forces=forces)
        seconds = {}
        # The first run loads the compiled kernels, as a worker has done long before.
        for label, until in (("", 346), ("ongoing", 320), ("first verdict", 346), ("last", 640)):
            known, began = record.between(0, until), time.process_time()
            end = min(until, 341)
            analyse_event(structure, baseline, known, 291, end, id="e", ongoing=end == until)
            seconds[label] = time.process_time() - began
        print(f"  {storeys:2} storeys:", ", ".join(f"{k} {s:.1f}" for k, s in seconds.items() if k))


if __name__ == "__main__":
    parts = {"drift": drift, "verdicts": verdicts, "berkeley": berkeley, "time": timing}
    for part in sys.argv[1:] or parts:
        parts[part]()
