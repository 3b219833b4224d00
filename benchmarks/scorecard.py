"""Every measured data set, the papers' cases and a sample of the survey, in a few minutes.

python -m benchmarks.scorecard [PART ...]
"""

import sys
from collections import Counter

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import DATA, damage_ambient, damage_measured, measured, measured_events, pnode
from benchmarks import survey as random_buildings
from benchmarks.commissioning import commission_without_csnn as commission
from benchmarks.planar.sites import Site
from storeywatch.assessment.assess import assess
from storeywatch.domain.results import storey_label
from storeywatch.events import analyse_record


def _faults(*results):
    faults = {f"{one.channel} {one.kind}" for found in results for one in found.sensor_faults}
    return f"faults: {', '.join(sorted(faults)) or 'none'}"


def _tally(verdicts):
    return ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).most_common())


def _summary(results):
    largest = max((abs(one.index) for found in results for one in found.indices), default=np.nan)
    verdicts = _tally(found.verdict for found in results)
    return f"{verdicts}; largest index {largest:.3f}; {_faults(*results)}"


def _described(found):
    indices = [
        f"{storey_label(one.storeys)}: {one.index:.3f} {one.finding}" for one in found.indices
    ]
    return "; ".join([found.verdict, *indices, _faults(found)])


def palisaden():
    for positions in (True, False):
        structure, (first, *later) = measured.palisaden(DATA, positions)
        baseline, windows = commission(structure, [first]), measured.five_minutes(*later)
        healthy = [assess(structure, baseline, window) for window in windows]
        slow = [assess(structure, baseline, measured.slowed(window, 0.2)) for window in windows]
        modes = [[mode.frequency for mode in found.modes[:3]] for found in healthy]
        error = np.abs(np.divide(modes, list(measured.PALISADEN_MODES.values())) - 1).max()
        name = f"palisaden, {'with' if positions else 'without'} positions"
        yield name, f"{_summary(healthy)}; modes within {error:.2%}"
        yield "The same, slowed to a loss of 20%", _summary(slow)


def aachen():
    structure, records = measured.aachen(DATA)
    before, split = records.pop("before"), measured.AACHEN_COMMISSIONING
    baseline = commission(structure, [before.between(0, split)])
    for name, record in ({"before": before.between(split, np.inf)} | records).items():
        yield f"aachen, {name}", _described(assess(structure, baseline, record))


def berkeley():
    structure, record = measured.berkeley(DATA)
    baseline = commission(structure, [record])
    for name, one in (("itself", record), ("slowed to 40%", measured.slowed(record, 0.4))):
        yield f"berkeley, {name}", _summary([assess(structure, baseline, one)])


def hotel():
    structure, cases = measured.hotel(DATA)
    baseline = commission(structure, cases[:15])
    slow = [measured.slowed(case, 0.5) for case in cases[15:]]
    for name, records in (("six later earthquakes", cases[15:]), ("slowed to 50%", slow)):
        yield f"hotel, {name}", _summary([assess(structure, baseline, one) for one in records])


def edefense():
    structure, record = measured_events.edefense(DATA)
    baseline = commission(structure, [record.between(0, 72)])
    event = analyse_record(structure, baseline, record)
    after = f"{event.after.modes[0].frequency:.2f} Hz after; {_described(event.after)}"
    yielded = [row.storey for row in event.drifts_by_storey if row.yielded]
    yield "edefense", f"{event.verdict}; storeys {yielded} yielded; {after}"


def buffalo():
    for run, levels in ((1, None), (3, None), (4, None), (5, None), (4, (0, 3))):
        structure, record, drifts = measured_events.buffalo(DATA, run, levels)
        rows, size = (
            analyse_record(structure, None, record).drifts_by_storey,
            1e3 * measured_events.BUFFALO_HEIGHT,
        )
        found = [round(size * row.peak_ratio) for row in rows]
        left = [row.residual and round(size * row.residual.ratio) for row in rows]
        truth = np.rint(1e3 * np.abs(drifts).max(axis=1)).astype(int).tolist()
        name = f"buffalo, run {run}" + (", ground and roof" if levels else "")
        yield name, f"{found} mm of {truth}; left {left}; yielded {[row.yielded for row in rows]}"


def ten_storeys():
    for layout in ("four-levels", "ground-and-roof"):
        structure, read = measured_events.ten_storeys(DATA, layout)
        baseline = commission(structure, [read("wind")])
        for name in ("main", "weak-storey"):
            event = analyse_record(structure, baseline, read(name))
            truth, rows = measured_events.ten_storeys_drifts(DATA, name), event.drifts_by_storey
            covered = sum(row.low <= truth[row.direction, row.storey] <= row.high for row in rows)
            drift = f"{max(row.peak_ratio for row in rows):.2%} of {max(truth.values()):.2%}"
            found = f"{event.verdict}, {event.level}; first {event.look_first[:3]}; {drift}"
            yield f"ten-storeys, {layout}, {name}", f"{found}; {covered} of {len(rows)} covered"


def cracks():
    site, rng = Site.uniform(5), np.random.default_rng(100)
    baseline, kinks = commission(site.structure(), [site.cracked(600, rng)]), []
    for storey in range(1, 6):
        found = assess(baseline.structure, baseline, site.cracked(600, rng, storey, 0.3))
        curve = found.by_storey[storey - 1].curve
        closed, opened = (curve.force[end] / curve.healthy_force[end] for end in (0, -1))
        kinks.append(f"{closed - opened:.2f}")
    yield "A crack of 0.3 in each of five storeys, in wind: its kink", ", ".join(kinks)
    windows = (
        (Site.ambient, Site.in_gusts, Site.on_soil)[number % 3](site, 200, rng, losses)
        for number, losses in enumerate(
            rng.uniform(0, 0.4, (200, 5)) * (rng.random((200, 5)) < 0.1)
        )
    )
    estimators = [assess(baseline.structure, baseline, window).estimator for window in windows]
    yield "200 linear windows", _tally(estimators)


def survey():
    trials = [trial for seed in range(20) for trial in random_buildings.survey(seed).trials]
    for truth in random_buildings.TRUTHS:
        yield f"20 random buildings, {truth}", _tally(t.verdict for t in trials if t.truth == truth)


PARTS = (
    *(palisaden, aachen, damage_measured.ncree, pnode.measured, berkeley, hotel, edefense, buffalo),
    *(ten_storeys, damage_ambient.iasc, cracks, survey),
)

if __name__ == "__main__":
    print("| Case | Result |\n|---|---|")
    with threadpool_limits(1):
        for part in PARTS:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                for case, result, *_ in part():
                    print(f"| {case} | {result} |", flush=True)
