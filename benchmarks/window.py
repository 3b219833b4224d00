"""The CPU that a routine window of five storeys and 12 channels takes in the refit worker.

python -m benchmarks.window [--windows 40] [--profile FILE]
"""

import argparse
import cProfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.service.fleet import commissioned, motion, running
from storeywatch.assessment.assess import LOOKBACK
from storeywatch.domain.jobs import WindowJob
from storeywatch.store import processes, queues
from storeywatch.store.archive import Archive
from storeywatch.store.database import atomic
from storeywatch.store.keys import structure_keys
from storeywatch.workers.refit import RefitWorker
from storeywatch_models.evidence.blocks import LEAD_IN

END = 1_700_000_010


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=40)
    parser.add_argument("--profile", type=Path)
    parser.add_argument("--baseline", type=Path, help="keeps the baseline between runs")
    options = parser.parse_args()
    profile, costs = cProfile.Profile(time.thread_time), []
    baseline = commissioned(options.baseline)
    with running(baseline, 1, "--roles", "api") as fleet, threadpool_limits(1):  # as `serve` does
        keys, db = structure_keys(fleet.ids[0]), fleet.db
        fleet.fill(motion(630 + 30 * options.windows, 1), END + 30 * options.windows)
        worker = RefitWorker(db, Archive(Path("unused")))
        for end in range(END, END + 30 * options.windows + 1, 30):
            job = WindowJob(end - LOOKBACK - LEAD_IN, end - 60, end, time.time())
            db.one(*atomic(keys("meta"), queues.add_job(keys, "routine", job)))
            began = time.process_time()
            with profile if options.profile and costs else nullcontext():
                worker.turn()
            costs.append(1000 * (time.process_time() - began))
        assessed = processes.read_counters(db).get("refits:assessed", 0)
        kept = sum(map(len, db.one("HVALS", keys("evidence"))))
    first, *routine = costs
    print(f"{assessed:.0f} of {len(costs)} windows assessed, with {kept / 1000:.0f} kB of evidence")
    print(
        f"CPU ms: first {first:.0f}; then mean {np.mean(routine):.1f}, "
        f"median {np.median(routine):.1f}, greatest {max(routine):.1f}"
    )
    if options.profile:
        profile.dump_stats(options.profile)


if __name__ == "__main__":
    main()
