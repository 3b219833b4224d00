"""Whether a person hears of every harmful night, and of no harmless one.

python -m benchmarks.nights [--first SEED] [--count N] [--cpu-seconds S] [--ideal] [--verbose]

A seed fixes an earthquake of 0.008 to 1 g, the sensors, a loss of stiffness, and a mix of clipping,
outages, backfill, clock steps, dead sensors and killed processes. `--ideal` puts the truth in the
place of the estimator, which is quicker and shows whose fault a wrong night is. Ctrl-C ends the
run with the table so far.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np

from benchmarks.nights.ideal import ideal_estimator
from benchmarks.nights.night import ONSET, draw
from benchmarks.nights.stage import staged
from benchmarks.nights.truth import HARMFUL, TARGETS, failure, kind_of


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--cpu-seconds", type=float, default=np.inf, help="begins no night later")
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("--ideal", action="store_true")
    options = parser.parse_args()
    nights, paged, failed, delays = Counter(), Counter(), Counter(), []
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as folder,
        staged(Path(folder)) as stage,
    ):
        for night in map(draw, range(options.first, options.first + options.count)):
            if time.process_time() > options.cpu_seconds:
                break
            with ideal_estimator(night) if options.ideal else nullcontext():
                outcome = stage.play(night)
            kind, wrong = kind_of(night, outcome), failure(night, outcome)
            nights[kind] += 1
            paged[kind] += bool(outcome.critical)
            failed[kind] += bool(wrong)
            if kind in HARMFUL and outcome.first:
                delays.append(outcome.first - ONSET)
            if wrong or options.verbose:
                summaries = [alert["summary"] for alert in outcome.critical]
                print(f"{wrong or 'right'}: {kind}, {night}\n  {outcome.condition} {summaries}")
    print(f"{'Night':<32}{'count':>6}{'paged':>7}{'wrong':>7}  should page")
    for kind, target in TARGETS.items():
        print(f"{kind:<32}{nights[kind]:>6}{paged[kind]:>7}{failed[kind]:>7}  {target}")
    if delays:
        median, most = np.median(delays), max(delays)
        print(f"From a harmful onset to the page: median {median:.0f} s, at most {most:.0f} s")
    print(f"{time.process_time():.0f} CPU seconds")
    return bool(failed.total())


if __name__ == "__main__":
    sys.exit(main())
