"""Peak and permanent drift of OpenSees storeys that yield, and the time that it takes.

python -m benchmarks.yielding [FIRST_SEED [COUNT]]
"""

import sys
import time
from typing import NamedTuple

import numpy as np

from benchmarks.buildings.yielding import LAWS, random_building
from storeywatch.events import analyse_event
from storeywatch.events.networks import with_networks
from storeywatch.events.spells import find_spell

WIDEST = 0.003
"""The target for the width of a permanent drift's interval."""


class Outcome(NamedTuple):
    law: str
    peak_error: float
    first_peak_error: float
    """In the first verdict, before the network is trained."""
    named: bool
    """Whether the network found that storey yielded, and no other was."""
    covered: bool
    width: float


def analysed(shaken):
    """The first verdict and the completed event, and the CPU seconds of each stage."""
    structure, record, began = shaken.structure, shaken.record, time.process_time()
    spell = find_spell(structure, record)
    first = analyse_event(structure, None, record, spell.start, spell.end, id="e")
    between = time.process_time()
    event = with_networks(structure, None, record, first) if first.networks_pending else first
    return first, event, (between - began, time.process_time() - between)


def outcome(seed):
    law = LAWS[seed % len(LAWS)]
    shaken = random_building(seed, law)
    [storey], (first, event, _) = shaken.ductilities, analysed(shaken)
    early, row = (next(d for d in one.drifts if storey in d.storeys) for one in (first, event))
    yielded, left = [drift.storeys for drift in event.drifts if drift.yielded], row.residual
    return Outcome(
        law,
        row.peak_ratio / shaken.peaks[storey - 1] - 1,
        early.peak_ratio / shaken.peaks[storey - 1] - 1,
        yielded == [[storey]] and event.estimator == "pnode_neural",
        bool(left and left.low <= shaken.residual(storey) <= left.high),
        left.high - left.low if left else np.inf,
    )


def main(first=9000, count=48):
    outcomes = []
    for seed in range(first, first + count):
        outcomes.append(outcome(seed))
        print(seed, outcomes[-1], file=sys.stderr, flush=True)
    print("| Law | Cases | Peak within 10% | In the first verdict | Named alone", end=" ")
    print("| Interval covers | And at most 0.3% wide |\n|---|---|---|---|---|---|---|")
    for law in (*LAWS, "all"):
        own = [one for one in outcomes if law in (one.law, "all")]
        counts = [
            len(own),
            sum(abs(one.peak_error) <= 0.1 for one in own),
            sum(abs(one.first_peak_error) <= 0.1 for one in own),
            sum(one.named for one in own),
            sum(one.covered for one in own),
            sum(one.covered and one.width <= WIDEST for one in own),
        ]
        print(f"| {law} |", " | ".join(map(str, counts)), "|")
    print("| target | | 90% | | all | | 80% |")
    elastic = [analysed(random_building(n, None))[1] for n in range(first, first + count, 6)]
    named = sum(any(drift.yielded for drift in event.drifts) for event in elastic)
    print(f"Elastic buildings with a storey called yielded: {named} of {len(elastic)} (target 0)")
    seconds = analysed(random_building(first, LAWS[0], storeys=10))[2]
    print(
        "CPU s for ten storeys: first verdict {:.1f}, networks {:.1f} (target 30)".format(*seconds)
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
