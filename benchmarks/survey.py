"""False alarms and false all-clears on buildings drawn at random.

python -m benchmarks.survey [FIRST LAST]

A seed fixes one building, its sensors and its records. Each wrong result is printed with its seed.
"""

import sys
from collections import Counter, defaultdict
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import DATA
from benchmarks.planar.drawn import Building
from storeywatch.assessment.assess import assess
from storeywatch.commissioning.commission import commission
from storeywatch.domain.errors import BadInputError
from storeywatch.events.analyse import analyse_event
from storeywatch.events.stiffness import undecided

OUTCOMES = ("right", "cannot tell", "too small", "missed", "false alarm", "sensor blamed")


def shown(building, storey):
    """The loss of the run of storeys, between two sensors, that holds `storey`."""
    above = min(level for level in building.levels if level >= storey)
    below = max(level for level in (0, *building.levels) if level < storey)
    push = building.mass * np.arange(1, len(building.mass) + 1)
    healthy, damaged = (
        np.r_[0, np.linalg.solve(building.stiffness(which), push)] for which in (None, storey)
    )
    return 1 - (healthy[above] - healthy[below]) / (damaged[above] - damaged[below])


def outcome(building, storey, faults, named, sure):
    """`named` are the storeys called damaged; `sure` is false if the result leaves room for it."""
    if faults:
        return "sensor blamed"
    if named:
        return "right" if storey in named else "false alarm"
    if not sure:
        return "cannot tell"
    if storey is None:
        return "right"
    return "too small" if shown(building, storey) < 0.1 else "missed"


def trials(seed):
    """Yields each case and its outcome."""
    rng = np.random.default_rng(seed)
    building = Building.drawn(rng)
    structure, records = building.structure(), [building.record(rng, 1200)]
    if rng.random() < 0.3:
        records.append(building.record(rng, 150, building.quake(DATA, rng)).between(50, 120))
    try:
        # The CSNNs would take most of the time, and play no part in these results.
        with mock.patch(
            "storeywatch.commissioning.commission.fit_predictors", return_value=((), [])
        ):
            baseline = commission(structure, records)
    except BadInputError:
        yield "Commissioning", "cannot tell"
        return
    learnt = bool(baseline.healthy.directions)
    yield "Commissioning", outcome(building, None, baseline.sensor_faults, [], learnt)

    for state, storey in (
        ("Healthy", None),
        ("Damaged", int(rng.integers(len(building.mass))) + 1),
    ):
        windy = building.record(rng, 600, None, storey, rng.uniform(-0.05, 0.05))
        shaken = building.record(
            rng, 420, building.quake(DATA, rng), storey, rng.uniform(-0.05, 0.05)
        )
        for case, record in (("wind", windy), ("earthquake", shaken.between(50, 110))):
            found = assess(structure, baseline, record)
            named = [number for one in found.indices if one.damaged for number in one.storeys]
            vague = [number for one in undecided(structure, found) for number in one.storeys]
            sure = bool(found.indices) and storey not in vague
            result = outcome(building, storey, found.sensor_faults, named, sure)
            yield f"{state}, {case}", result
        event = analyse_event(structure, baseline, shaken, 45, 110, id="event")
        sure = event.verdict != "cannot_tell"
        result = outcome(building, storey, event.sensor_faults, event.storeys, sure)
        yield f"{state}, the event's verdict", result


def main(first=1000, last=1080):
    tally = defaultdict(Counter)
    for seed in range(first, last):
        for case, result in trials(seed):
            tally[case][result] += 1
            if result in OUTCOMES[3:]:
                building = Building.drawn(np.random.default_rng(seed))
                print(f"seed {seed}: {case}: {result}; {building}", flush=True)
    print("| Case |", " | ".join(name.capitalize() for name in OUTCOMES), "|")
    print("|---" * (len(OUTCOMES) + 1) + "|")
    for case, counts in tally.items():
        print(f"| {case} |", " | ".join(str(counts[name]) for name in OUTCOMES), "|")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
