"""Kills, failovers and slot migrations under load, on six redis-servers and two `serve`s.

python -m benchmarks.faults [--faults 1000] [--seconds S] [--seed 0] [--baseline FILE]
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.faults import drawn, fault_run
from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.commission import commission
from storeywatch_models.simulation.linear import synthetic_earthquake


def commissioned(cache):
    if cache and cache.exists():
        return Baseline.from_bytes(cache.read_bytes())
    ground = synthetic_earthquake(100, 60, 1.0, np.random.default_rng(1))
    baseline = commission(shear_structure(), [shaken([0, 0, 0], ground, noise=0.01)])
    if cache:
        cache.write_bytes(baseline.to_bytes())
    return baseline


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=math.inf, help="begins no fault later")
    parser.add_argument("--buildings", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--baseline", type=Path, help="keeps the baseline between runs")
    given = parser.parse_args()
    baseline, kinds = commissioned(given.baseline), drawn(given.faults, given.seed)
    with tempfile.TemporaryDirectory() as folder:
        found = fault_run(Path(folder), baseline, kinds, given.seconds, given.buildings, given.seed)
    print(f"{sum(map(len, found.recoveries.values()))} faults. Predicted again after:")
    for kind, times in sorted(found.recoveries.items()):
        print(f"  {len(times):4} {kind}: median {np.median(times):.1f}, greatest {max(times):.1f}")
    print(f"{found.lost} of {found.samples} acknowledged channel-samples lost")
    print(f"{found.unpredicted} predictions missing, or unlike those of an uninterrupted run")
    print(f"{found.undelivered} of {found.alerts} alerts not delivered; {found.errors} tracebacks")
    sys.exit(bool(found.lost or found.unpredicted or found.undelivered or found.errors))


if __name__ == "__main__":
    main()
