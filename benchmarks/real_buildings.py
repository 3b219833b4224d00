"""Verdicts on measured, full-size structures, beside their targets.

python -m benchmarks.real_buildings [--verbose]
"""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import DATA, measured
from benchmarks.commissioning import commission_without_csnn
from storeywatch.assessment.assess import assess
from storeywatch.domain.results import storey_label


def _faults(*assessments):
    faults = {f"{one.channel} {one.kind}" for found in assessments for one in found.sensor_faults}
    return ", ".join(sorted(faults)) or "none"


def _described(found):
    indices = [
        f"{one.direction} {storey_label(one.storeys)}: {one.index:+.3f} "
        f"({one.low:+.3f} to {one.high:+.3f}) {one.finding}"
        for one in found.indices
    ]
    modes = ", ".join(f"{mode.frequency:.3f}" for mode in found.modes) or "none"
    return "; ".join([found.verdict, *indices, f"modes {modes}", f"faults {_faults(found)}"])


def _mode_error(found):
    """The greatest relative error of the three lowest modes; infinite if one is missing."""
    truth = list(measured.PALISADEN_MODES.values())
    if len(found.modes) < len(truth):
        return np.inf
    return np.abs(np.divide([mode.frequency for mode in found.modes[:3]], truth) - 1).max()


def palisaden(positions, verbose):
    structure, (first, *later) = measured.palisaden(DATA, positions)
    baseline, windows = commission_without_csnn(structure, [first]), measured.five_minutes(*later)
    healthy = [assess(structure, baseline, window) for window in windows]
    slow = [assess(structure, baseline, measured.slowed(window, 0.2)) for window in windows]
    name = f"palisaden, {'with' if positions else 'without'} positions"

    def count(assessments, verdict):
        return f"{sum(found.verdict == verdict for found in assessments)} of {len(assessments)}"

    both = sum({one.direction for one in found.indices} == {"x", "y"} for found in healthy)
    indices = [abs(one.index) for found in healthy for one in found.indices]
    yield f"{name}: both directions assessed", f"{both} of {len(healthy)}", "8 of 8"
    yield "Worst error of the three modes", f"{max(map(_mode_error, healthy)):.2%}", "1.5%"
    yield "Greatest index", f"±{max(indices, default=np.nan):.3f}", "±0.03"
    yield "Sensors blamed", _faults(baseline, *healthy, *slow), "none"
    yield "`changed`", count(healthy, "changed"), "0 of 8"
    yield "`no_change_seen`", count(healthy, "no_change_seen"), "7 of 8 or more"
    yield "`changed` when slowed to a 20% loss", count(slow, "changed"), "8 of 8"
    if verbose:
        for kind, assessments in (("Healthy", healthy), ("Slowed", slow)):
            for window, found in zip(windows, assessments, strict=True):
                yield f"{kind}, from {window.start:.0f} s", _described(found), ""


def aachen():
    structure, records = measured.aachen(DATA)
    before, split = records["before"], measured.AACHEN_COMMISSIONING
    baseline = commission_without_csnn(structure, [before.between(0, split)])
    for name, record, target in (
        ("the rest of `before`", before.between(split, np.inf), "no_change_seen"),
        ("`after`", records["after"], "changed; neither storey cleared"),
        ("`after-as-stamped`", records["after-as-stamped"], "changed; base skew, and no other"),
    ):
        yield f"aachen: {name}", _described(assess(structure, baseline, record)), target


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--verbose", action="store_true", help="print every window")
    verbose = parser.parse_args().verbose
    print("| Case | Measured | Target |\n|---|---|---|")
    for part in (palisaden(True, verbose), palisaden(False, verbose), aachen()):
        for row in part:
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
