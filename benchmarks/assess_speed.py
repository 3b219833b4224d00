"""A whole assessment against pyOMA2's subspace identification alone, on the same five minutes.

pip install -e ".[benchmarks]"
python -m benchmarks.assess_speed [--windows 8]

The records are those of `palisaden`, in the folder that STOREYWATCH_DATA names.
"""

import argparse
import logging
import os
import time

import numpy as np
from scipy import signal
from threadpoolctl import threadpool_limits

from benchmarks import DATA
from benchmarks.commissioning import commission_without_csnn
from benchmarks.measured import five_minutes, palisaden
from storeywatch.assessment.assess import assess


def identify(record):
    """Decimated to 20 Hz, with 30 block rows and orders to 40. Choosing poles is not included."""
    from pyoma2.algorithms.ssi import SSI
    from pyoma2.setup.single import SingleSetup

    table = np.column_stack([series.values for series in record.channels.values()])
    setup = SingleSetup(signal.decimate(signal.detrend(table, axis=0), 5, axis=0), fs=20)
    method = SSI(name="ssi", method="cov", br=30, ordmax=40)
    setup.add_algorithms(method)
    setup.run_by_name("ssi")
    return method.result.Fn_poles


def timed(function, *arguments):
    began = time.process_time()
    result = function(*arguments)
    return time.process_time() - began, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=8)
    count = parser.parse_args().windows
    os.environ.setdefault("TQDM_DISABLE", "1")
    logging.disable(logging.INFO)
    structure, (first, *later) = palisaden(DATA)
    baseline, windows = commission_without_csnn(structure, [first]), five_minutes(*later)[:count]
    costs, verdicts = [], []
    for window in [windows[0], *windows]:  # the first only loads both libraries
        ours, found = timed(assess, structure, baseline, window)
        theirs, poles = timed(identify, window)
        assert found.status == "assessed", found.reason
        assert np.isfinite(poles).any()
        costs.append((ours, theirs))
        verdicts.append(found.verdict)
    ours, theirs = np.array(costs[1:]).T
    print(f"Median CPU s of {len(ours)} windows, whose verdicts are {', '.join(verdicts[1:])}:")
    print(f"  assess {np.median(ours):.3f}, pyOMA2 {np.median(theirs):.3f}")
    print(f"  {np.median(ours / theirs):.2f} times as long (target 0.5)")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
