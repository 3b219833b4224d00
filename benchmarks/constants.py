"""Whether the survey's verdicts hold when the estimator's constants are moved by a quarter.

python -m benchmarks.constants [--first SEED] [--count N] [--draws D] [--jobs J]

Each draw moves every real-valued constant of the estimator at once, up or down at random, and is
then run again with every sign reversed. So each constant is tried both ways, among others that are
wrong too.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, is_dataclass
from functools import partial
from unittest import mock

import numpy as np

from benchmarks.survey import TRUTHS, survey

PACKAGES = (
    "storeywatch.assessment",
    "storeywatch.commissioning",
    "storeywatch.verdict",
    "storeywatch_models.building",
    "storeywatch_models.evidence",
    "storeywatch_models.pnode",
    "storeywatch_models.sensors",
    "storeywatch_models.diagnosis",
    "storeywatch_models.modal",
)
DEFINITIONS = {"INTERVAL", "RULED_OUT", "RULED_OUT_ALONE", "_CORE_TOP", "SLOW", "_RATE", "_PASSED"}
"""The first three define "no change seen", and the others follow from the bands' rates."""


def moved(value, factor):
    """None for what is no real number. A share or ratio near 1 has its distance from 1 moved."""
    if isinstance(value, float):
        return 1 + (value - 1) * factor if 0.5 < value < 1.5 and value != 1 else value * factor
    if isinstance(value, tuple) or (is_dataclass(value) and not isinstance(value, type)):
        parts = [moved(one, factor) for one in (astuple(value) if is_dataclass(value) else value)]
        if parts and None not in parts:
            return type(value)(*parts) if is_dataclass(value) else tuple(parts)
    return None


def constants():
    """For each, its value and every module and name that holds it."""
    found = {}
    for module in [one for name, one in sorted(sys.modules.items()) if name.startswith(PACKAGES)]:
        for name, value in vars(module).items():
            if name.isupper() and name not in DEFINITIONS and moved(value, 1.0) is not None:
                found.setdefault((name, id(value)), (value, []))[1].append((module, name))
    return list(found.values())


@contextmanager
def all_moved(draw):
    """Draw 0 moves none. Draw −n reverses the signs of draw n."""
    known = constants()
    signs = np.sign(draw) * np.random.default_rng(abs(draw)).choice([-1, 1], len(known))
    with ExitStack() as stack:
        for (value, places), sign in zip(known, signs, strict=True):
            for module, name in places if sign else ():
                stack.enter_context(mock.patch.object(module, name, moved(value, 1 + sign / 4)))
        yield


def trials(seed, draws):
    found = {}
    for draw in draws:
        with all_moved(draw):
            outcome = survey(seed)
        assert not any("crashed" in one for one in outcome.failures), outcome.description
        found[draw] = outcome.trials
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=1000, metavar="SEED")
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    draws, seeds = range(-options.draws, options.draws + 1), range(options.count)
    moves, alarms = Counter(), 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for found in pool.map(partial(trials, draws=draws), np.add(seeds, options.first).tolist()):
            for draw in set(draws) - {0}:
                for old, new in zip(found[0], found[draw], strict=True):
                    moves[old.verdict, new.verdict] += 1
                    alarms += (new.truth, new.verdict) == (TRUTHS[0], "changed")
    print(f"{len(constants())} constants moved; {alarms} healthy buildings called changed")
    for (old, new), count in sorted(moves.items()):
        print(f"{old} -> {new}: {count}")


if __name__ == "__main__":
    main()
