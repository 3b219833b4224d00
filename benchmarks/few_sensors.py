"""Every storey's drift from few sensors, on OpenSees buildings drawn at random.

python -m benchmarks.few_sensors [FIRST_SEED [COUNT]]
"""

import sys
import time
from dataclasses import dataclass, replace

import numpy as np
from scipy import interpolate, signal

from benchmarks.buildings import Building, Sensors, inelastic, motion
from benchmarks.buildings.drawn import draw_design
from benchmarks.buildings.yielding import BEFORE, LAWS, MOTIONS, ground_motion
from benchmarks.commissioning import commission_without_csnn
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.event import Event
from storeywatch.domain.record import Record, to_si
from storeywatch.domain.results import QUIET
from storeywatch.domain.structure import Structure
from storeywatch.events import analyse_record
from storeywatch.events.drifts import Sway
from storeywatch.events.motion import EventMotion

LIMIT = 0.005
LAYOUTS = ("roof", "ground and roof", "few levels", "few levels")
_MOST_DUCTILITY = 6.5


@dataclass(frozen=True)
class Case:
    name: str
    layout: str
    law: str | None
    structure: Structure
    ambient: Record
    record: Record
    peaks: np.ndarray
    """(direction, storey): drift ratios at the worse edge."""
    residuals: np.ndarray
    """(direction, edge, storey): permanent drift ratios."""
    ductilities: np.ndarray
    """(direction, storey)."""


def _ground(rng):
    """(2, time): 22 s of two recorded motions, or a random one."""
    if rng.random() < 0.4:
        return motion.ground_motion(rng, 1.0, 22)
    pair = [
        ground_motion(name, 22)[BEFORE * motion.FINE :] for name in rng.permutation(MOTIONS)[:2]
    ]
    pair = np.array(pair)[:, : 22 * motion.FINE] * signal.windows.tukey(22 * motion.FINE, 0.02)
    sizes = rng.permutation([1, rng.uniform(0.5, 1)]) * rng.choice([-1, 1], 2)
    return pair / np.abs(pair).max(axis=1, keepdims=True) * sizes[:, None]


def draw(seed):
    """Two in five stay elastic, and are modelled member by member; some of those soften while they
    shake. A third of all records are as short as a triggered recorder's."""
    rng = np.random.default_rng([22, seed])
    design = draw_design(rng)
    while not 3 <= design.storeys <= 20:
        design = draw_design(rng)
    layout, count = LAYOUTS[seed % 4], design.storeys
    levels = {"roof": [count], "ground and roof": [0, count]}.get(
        layout, np.linspace(0, count, min(count, rng.integers(3, 5))).round()
    )
    pattern = "three" if layout == "few levels" or rng.random() < 0.6 else "pair"
    noise = float(rng.choice([3e-5, 1e-4, 3e-4]))
    sensors = Sensors(tuple(map(int, levels)), pattern, True, rng.random() < 0.6, noise=noise)
    building = Building(design, replace(sensors, seed=seed))
    before, after = (15, 30) if rng.random() < 1 / 3 else (60, 180)
    name = f"{seed}: {count} {design.system} {sensors.levels} {pattern}, {after} s after"
    structure = building.structure(drift_limit=LIMIT)
    if seed % 5 < 2:
        size = LIMIT * np.exp(rng.uniform(np.log(0.12), np.log(0.8 if seed % 5 else 1.5)))
        options = {"softening": float(rng.choice([0, 0, 0.1])), "before": before, "after": after}
        trial = building.earthquake(1.0, seed, **options | {"before": 0, "after": 5})
        greatest = max(np.abs(one).max() for one in trial.drift_ratios.values())
        quake = building.earthquake(size / greatest, seed, **options)
        drifts = np.reshape(
            [np.abs(d).max(axis=0) for d in quake.drift_ratios.values()], (2, 2, -1)
        )
        truth = drifts.max(axis=1), 0 * drifts, np.zeros((2, count))
        return Case(
            name, layout, None, structure, building.ambient(900, seed), quake.record, *truth
        )
    factors = np.exp(rng.normal(0.1, 0.12, count))
    if design.system != "frame":
        factors[1:] *= 1.3
    elif rng.random() < 0.6:
        factors[rng.choice(count, rng.integers(1, 3), replace=False)] *= rng.uniform(0.55, 0.8)
    law, reach = LAWS[rng.integers(3)], rng.uniform(0.002, 0.006)
    strength = inelastic.Strength(
        law, tuple(factors / factors.min()), reach, rng.uniform(0.02, 0.1)
    )
    ground, demand = _ground(rng), reach * rng.uniform(1.2, 2.6)
    while True:
        shaken = inelastic.shake(building, strength, ground, demand, seed, before, after)
        if (ductility := shaken.ductilities.max()) <= _MOST_DUCTILITY:
            break
        demand *= max(0.5, (4 / ductility) ** 0.5)
    peaks, left = np.abs(shaken.drifts).max(axis=(0, 2)), shaken.drifts[-500:]
    left = np.average(left, axis=0, weights=np.hanning(500))
    return Case(
        name, layout, law, structure, shaken.ambient, shaken.record, peaks, left, shaken.ductilities
    )


@dataclass(frozen=True)
class Outcome:
    case: Case
    event: Event
    cubic: float | None
    """The worst drift ratio by cubic interpolation."""
    seconds: float

    def pairs(self):
        """Each row of `drifts_by_storey`, with its place in the case's arrays."""
        return [(r, ("xy".index(r.direction), r.storey - 1)) for r in self.event.drifts_by_storey]

    def covered(self, ductility=0.0):
        """For each storey of at least that ductility. One with no row or no interval counts as
        missed."""
        held = np.zeros(self.case.peaks.shape, dtype=bool)
        for row, at in self.pairs():
            held[at] = row.low <= self.case.peaks[at] <= (row.high or 0.0)
        return held[self.case.ductilities >= ductility].tolist()

    def residuals_covered(self):
        """For each storey that yielded and has an interval, which must hold both of its edges."""
        return [
            all(
                row.residual.low <= one <= row.residual.high for one in self.case.residuals[d, :, n]
            )
            for row, (d, n) in self.pairs()
            if row.residual and self.case.ductilities[d, n] > 1
        ]

    @property
    def errors(self):
        """Of the worst storey's drift, as shares of it: the product's, and the cubic's."""
        found = max((row.peak_ratio for row in self.event.drifts_by_storey), default=0.0)
        return np.array([found, self.cubic or 0.0]) / self.case.peaks.max() - 1


def cubic_drift(case, baseline, event):
    """From a cubic spline over height through the displacements that the sensors give."""
    record, span = to_si(case.structure, case.record), (event.start, event.end)
    motion = EventMotion.of(case.structure, baseline, record, span, event.sensor_faults)
    heights = np.array([storey.height for storey in case.structure.storeys])
    elevations, peaks = np.r_[0, heights.cumsum()], []
    for runs in filter(None, (Sway(motion, direction).drifts() for direction in "xy")):
        levels = [runs[0].run.lower.number, *(one.run.upper.number for one in runs)]
        for edge in (0, -1):
            moved = np.cumsum([np.nan_to_num(one.histories[edge].drift) for one in runs], axis=0)
            spline = interpolate.CubicSpline(elevations[levels], np.pad(moved, ((1, 0), (0, 0))))
            peaks.append(np.abs(np.diff(spline(elevations).T) / heights).max())
    return max(peaks, default=None)


def commissioned(case):
    try:
        return commission_without_csnn(case.structure, [case.ambient])
    except BadInputError:
        return None


def outcome(case, baseline):
    began = time.process_time()
    event = analyse_record(case.structure, baseline, case.record)
    seconds = time.process_time() - began
    cubic = cubic_drift(case, baseline, event) if case.layout == "few levels" else None
    return Outcome(case, event, cubic, seconds)


def _count(label, findings, target):
    share = f" ({np.mean(findings):.0%})" if len(findings) else ""
    print(f"{label}: {sum(findings)} of {len(findings)}{share}; target {target}")


def summarise(outcomes):
    def quiet(least, most):
        return [o.event.verdict in QUIET for o in outcomes if least < o.case.peaks.max() < most]

    _count("Quiet, though a tenth past the limit", quiet(1.1 * LIMIT, np.inf), "none")
    _count("Quiet, under half the limit", quiet(0, LIMIT / 2), "90%")
    _count("Intervals that cover", [c for o in outcomes for c in o.covered()], "90%")
    _count("  of storeys that yielded", [c for o in outcomes for c in o.covered(1)], "90%")
    few = [one for one in outcomes if one.case.layout == "few levels"]
    for state, yielded, most in (("elastic", False, 0.15), ("yielded", True, 0.3)):
        own = [o.errors for o in few if (o.case.ductilities.max() > 1) == yielded]
        ours, cubic = np.abs(np.reshape(own, (-1, 2))).T
        _count(f"Three or four levels, {state}: worst drift within {most:.0%}", ours <= most, "80%")
        print(f"  mean error {ours.mean():.1%}, and {cubic.mean():.1%} by cubics; target half")
    for law in LAWS:
        own = [c for o in outcomes if o.case.law == law for c in o.residuals_covered()]
        _count(f"Permanent drift covered, {law}", own, "90%")
    print(f"Longest analysis: {max(one.seconds for one in outcomes):.1f} s of CPU; target 30")


def main(first=7000, count=100):
    outcomes = []
    for seed in range(first, first + count):
        try:
            case = draw(seed)
        except RuntimeError as error:  # There is no truth to judge by.
            print(f"Seed {seed} is left out: {error}")
            continue
        outcomes.append(outcome(case, commissioned(case)))
        print(case.name, outcomes[-1].event.verdict, file=sys.stderr, flush=True)
    summarise(outcomes)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
