"""The NCREE six-storey steel frame: twelve accelerometers, and none on the shake table."""

import logging
import os
from functools import cache

import numpy as np
from scipy import signal

from benchmarks import DATA
from benchmarks.commissioning import commission_without_csnn as commission
from benchmarks.planar.sites import NCREE, damaged_in, indices_of, ncree_records
from storeywatch.assessment.assess import assess, assess_window
from storeywatch.commissioning.commission import summarise


@cache
def _commissioned():
    intact, cut = ncree_records(DATA)
    return intact, cut, commission(NCREE, [intact])


def _shown(assessment):
    values = ", ".join(f"{index:.3f}" for index in indices_of(assessment))
    damaged = ", ".join(str(storey) for [storey] in damaged_in(assessment))
    return f"{values}; damaged: {damaged or 'none'}"


def ncree():
    intact, cut, baseline = _commissioned()
    target = "storeys 1, 2: 0.03 to 0.12; others ±0.02; only 1 or 2 damaged"
    yield "Measured: ncree, `intact` to `cut`", _shown(assess(NCREE, baseline, cut)), target
    windows = [assess_window(NCREE, baseline, cut, end - 60, end) for end in (30, 60, 90, 120)]
    found = np.array([indices_of(window) for window in windows])
    ranges = ", ".join(f"{column.min():.3f} to {column.max():.3f}" for column in found.T[:2])
    damaged = sorted({storey for window in windows for [storey] in damaged_in(window)})
    named = ", ".join(map(str, damaged)) or "none"
    shown = f"{ranges}; others ±{np.abs(found[:, 2:]).max():.3f}; damaged: {named}"
    yield "The same in the worker's four windows", shown, "the same"
    half = intact.end / 2
    first = commission(NCREE, [intact.between(0, half)])
    second = assess(NCREE, first, intact.between(half, np.inf))
    yield "Measured: ncree, halves of `intact`", _shown(second), "±0.02; none damaged"


def pyoma():
    """pyOMA2's covariance-driven SSI, as the median over model orders 40 to 60."""
    os.environ.setdefault("TQDM_DISABLE", "1")
    from pyoma2.algorithms.ssi import SSI
    from pyoma2.setup.single import SingleSetup

    logging.getLogger("pyoma2").setLevel(logging.ERROR)
    intact, cut, baseline = _commissioned()
    ours = {
        "intact": (intact, summarise(baseline).directions["x"].frequencies),
        "cut": (cut, assess(NCREE, baseline, cut).frequencies["x"]),
    }
    for name, (record, frequencies) in ours.items():
        table = np.column_stack([series.values for series in record.channels.values()])
        setup = SingleSetup(signal.decimate(signal.detrend(table, axis=0), 4, axis=0), fs=50)
        method = SSI(name="ssi", method="cov", br=40, ordmax=60, step=2)
        setup.add_algorithms(method)
        setup.run_by_name("ssi")
        poles = method.result.Fn_poles[:, 20:]
        nearest = [np.nanargmin(np.abs(poles - frequency), axis=0) for frequency in frequencies]
        theirs = np.median(np.take_along_axis(poles, np.array(nearest), axis=0), axis=1)
        differences = ", ".join(f"{share:+.2%}" for share in np.divide(frequencies, theirs) - 1)
        yield f"Frequencies of ncree `{name}` against pyOMA2's", differences, "0.5%"


PARTS = (ncree, pyoma)
