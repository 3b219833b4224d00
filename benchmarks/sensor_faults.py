"""How well sensor faults are told from damage, and how long the checks take.

python -m benchmarks.sensor_faults [assess] [detection] [innocence] [speed]
"""

import sys
import time
from collections import Counter

import numpy as np

from benchmarks import DATA
from benchmarks.commissioning import reference_of
from benchmarks.planar.faults import KINDS, Tower, ncree, spoil, xsens
from storeywatch.assessment.assess import assess
from storeywatch.assessment.sensors import check_sensors
from storeywatch.commissioning.commission import commission
from storeywatch.domain.record import to_si

TOWERS = (
    Tower(),
    Tower(6, 1.5, noise=0.1),
    Tower(levels=(1, 2, 3)),
    Tower(10, 0.8, (0, 3, 6, 10), damping=0.04),
    Tower(4, 2.0, (1, 1, 2, 2, 3, 3, 4, 4), noise=0.02),
    Tower(4, 9.0, damping=0.01, noise=0.1, rate=250),
)
SECONDS = {"earthquake": 40, "tremor": 120, "wind": 120}


def spoilt_records(structure, record, rng, count, onset=0.0, ground=True):
    """Each fault in `count` random channels: its name, the record, and what should be found."""
    channels = [channel for channel in structure.channels if ground or channel.level]
    for fault, kind in KINDS.items():
        for row in rng.permutation(len(channels))[:count]:
            channel = channels[row]
            other = str(rng.choice([c.name for c in channels if c.level != channel.level]))
            names = [channel.name, other] if fault == "swap" else [channel.name]
            yield (
                fault,
                spoil(record, fault, channel.name, other, onset),
                {(n, kind) for n in names},
            )


def named(faults):
    return {(fault.channel, fault.kind) for fault in faults}


def through_assess():
    """Commissions on one healthy record, and assesses another with each fault put into it."""
    print("Through commission and assess. Target: every fault named, no storey damaged.")
    tower, rng = Tower(), np.random.default_rng(0)
    cases = [
        (f"simulated, {kind}", tower.structure, *(tower.record(kind, seconds, s) for s in (1, 2)))
        for kind, seconds in (("earthquake", 40), ("wind", 300))
    ]
    for edges, label in (("ab", "two sensors a floor"), ("a", "one sensor a floor")):
        structure, intact = ncree(DATA, "intact", edges)
        cases.append((f"NCREE, {label}", structure, intact, intact))
    for label, structure, healthy, record in cases:
        baseline, tally = commission(structure, [healthy]), Counter()
        for fault, spoilt, expected in spoilt_records(
            structure, record, rng, 3, ground="wind" not in label
        ):
            result = assess(structure, baseline, spoilt)
            damaged = [index.storeys for index in result.indices if index.damaged]
            right = named(result.sensor_faults) == expected
            tally.update(faults=1, named=right, damaged=bool(damaged))
            tally.update(assessed=result.status == "assessed")
            if damaged or not right:
                print(f"    {fault} {sorted(expected)}: {named(result.sensor_faults)}, {damaged}")
        print(f"  {label:28}", ", ".join(f"{count} {what}" for what, count in tally.items()))

    print("Damage. Target: no sensor blamed.")
    damage = [
        (f"40% lost, {kind}", structure, healthy, tower.record(kind, seconds, 3, [0, 0.4, 0]))
        for (_, structure, healthy, _), (kind, seconds) in zip(
            cases, (("earthquake", 40), ("wind", 300)), strict=False
        )
    ]
    for edges in ("ab", "a"):
        damage.append(
            (f"NCREE cut, {edges}", *ncree(DATA, "intact", edges), ncree(DATA, "cut", edges)[1])
        )
    damage.append(("xsens flexible", *xsens(DATA, "stiff"), xsens(DATA, "flexible")[1]))
    for label, structure, healthy, record in damage:
        result = assess(structure, commission(structure, [healthy]), record)
        damaged = [index.storeys for index in result.indices if index.damaged]
        print(f"  {label:28} {len(result.sensor_faults)} blamed; damaged {damaged}")


def references(tower, excitation):
    structure, other = tower.structure, "earthquake" if excitation == "wind" else "wind"
    return {
        "learnt": reference_of(structure, [tower.record(other, 2 * SECONDS[other], 0)]),
        "design": reference_of(structure, []),
        "none": None,
    }


def detection():
    print("Share named exactly, by reference (learnt under another excitation, design, none).")
    rng, hits, tries, wrong = np.random.default_rng(1), Counter(), Counter(), 0
    for tower in TOWERS:
        for excitation, seconds in SECONDS.items():
            known = references(tower, excitation)
            record = tower.record(excitation, seconds, rng.integers(2**31))
            trials = [(label, reference, 0.0) for label, reference in known.items()]
            if excitation != "earthquake":
                trials.append(("learnt, from midway", known["learnt"], 0.5))
            for label, reference, onset in trials:
                for fault, spoilt, expected in spoilt_records(
                    tower.structure, record, rng, 2, onset, ground=excitation != "wind"
                ):
                    found = named(check_sensors(tower.structure, spoilt, reference))
                    tries[fault, label] += 1
                    hits[fault, label] += found == expected
                    wrong += bool(dict(found).keys() - dict(expected).keys())
    labels = list(dict.fromkeys(label for _, label in tries))
    print(f"  {'':12}", *(f"{label:>20}" for label in labels))
    for fault in KINDS:
        cells = [f"{hits[fault, label]}/{tries[fault, label]}" for label in labels]
        print(f"  {fault:12}", *(f"{cell:>20}" for cell in cells))
    print(f"  A sound channel was named in {wrong} of {tries.total()} checks.")


def innocence():
    print("Sound sensors, with weather and up to two storeys 10 to 80% softer. Target: none named.")
    rng, blamed, checks = np.random.default_rng(2), 0, 0
    for tower in TOWERS:
        for excitation in ("earthquake", "tremor", "wind", "both", "shaker"):
            known = references(tower, excitation)
            for _ in range(12):
                left = np.full(tower.storeys, rng.uniform(0.9, 1.08))
                for storey in rng.integers(tower.storeys, size=rng.integers(3)):
                    left[storey] *= 1 - rng.uniform(0.1, 0.8)
                case = (excitation, rng.choice([10, 30, 60, 120]), rng.integers(2**31), 1 - left)
                onset = rng.choice([0, 0, 0.3, 0.6])
                record = tower.record(*case, onset)
                for label, reference in known.items():
                    faults = check_sensors(tower.structure, record, reference)
                    checks, blamed = checks + 1, blamed + bool(faults)
                    if faults:
                        print(f"    {tower} {case} {onset} {label}: {named(faults)}")
    print(f"  A sensor was blamed in {blamed} of {checks} checks.")


def speed():
    print("CPU time of one check, 12 channels at 200 Hz. Target: tens of ms.")
    structure, intact = ncree(DATA, "intact")
    intact = to_si(structure, intact)
    reference = reference_of(structure, [intact])
    tower = Tower(11, 1.0, rate=200)
    wind = reference_of(tower.structure, [tower.record("wind", 300, 0)])
    cases = {
        "NCREE, 10 s": (structure, intact.between(30, 40), reference),
        "NCREE, 60 s": (structure, intact.between(30, 90), reference),
        "NCREE, 60 s, a swap": (
            structure,
            spoil(intact.between(30, 90), "swap", "A2a", "A5b"),
            reference,
        ),
        "wind, 300 s": (tower.structure, tower.record("wind", 300, 1), wind),
        "wind, 3000 s": (tower.structure, tower.record("wind", 3000, 1), wind),
    }
    for label, case in cases.items():
        times = []
        for _ in range(5):
            began = time.process_time()
            check_sensors(*case)
            times.append(time.process_time() - began)
        print(f"  {label:22} {1000 * np.median(times):5.0f} ms")


PARTS = {"assess": through_assess, "detection": detection, "innocence": innocence, "speed": speed}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
