"""Gains, signs and swaps from mode shapes: a fault is named only where it beats every damage."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from storeywatch.assessment.sensors.modes import (
    Explanation,
    Modes,
    Peaks,
    explain,
    glance,
    one_storey_damaged,
    starts,
)
from storeywatch.assessment.sensors.motion import Motion
from storeywatch.assessment.sensors.resonances import Resonance
from storeywatch.assessment.sensors.wording import either, gain_fault, with_caveat
from storeywatch.domain.results import SensorFault
from storeywatch_models.signals.arrays import BoolArray, IntArray

MIN_EVIDENCE = 12.0
"""Twice the log of the odds by which a fault must beat the likeliest damage."""
FIRM_EVIDENCE = 20.0
"""Below this, the fault's detail says that damage remains possible."""
TIE = 2.0
"""Explanations whose costs are this close cannot be told apart."""
MAX_MISFIT = 3.0
"""A fault that leaves more than this in the shapes is not the explanation."""
MOST_FAULTS = 3
GLANCE = 0.5
"""By how much a fault must lower the log of the shapes' squared errors to be worth a full fit."""
TRIALS = 3
"""How many of the faults that look best at a glance are fitted in full."""

_FACTORS = np.array([1.12, 1.2, 1.35, 1.6, 2, 2.7, 4, 6, 9.81, 20, 45, 100, 300, 1000])
_GAINS = np.concatenate([_FACTORS, 1 / _FACTORS, [-1], -_FACTORS[4::2], -1 / _FACTORS[4::2]])
_EVIDENCE = "in the building's modes"
_AMBIGUOUS = (
    "This record cannot firmly tell a gain error from damage in the storeys beside the sensor: "
    "check the sensor, and inspect them if it is sound."
)


@dataclass(frozen=True)
class _Suspicion:
    """That `rows` read `gain` times too much or, with no gain, that the two changed places."""

    rows: tuple[int, ...]
    gain: float | None

    def undo(self, peaks: Peaks) -> Peaks:
        order, factors = np.arange(peaks.shapes.shape[1]), np.ones(peaks.shapes.shape[1])
        if self.gain is None:
            order[list(self.rows)] = self.rows[::-1]
        else:
            factors[list(self.rows)] = 1 / self.gain
        return peaks.corrected(order, factors)


def real_peaks(resonances: list[Resonance]) -> Peaks:
    """The resonances, with what is not real in a shape as its error."""
    shapes, scatters = [], []
    for peak in resonances:
        turn = np.exp(-0.5j * np.angle((peak.shape**2).sum()))
        shape, slope = peak.shape * turn, (peak.slope * turn).real * peak.width
        shapes.append(shape.real)
        scatter = peak.scatter + np.outer(slope, slope)
        scatters.append(scatter + np.diag((0.3 * shape.imag) ** 2 + 1e-300))
    return Peaks(
        np.array([peak.frequency for peak in resonances]),
        np.array([peak.width for peak in resonances]),
        np.array(shapes),
        np.array(scatters),
    )


def likeliest(modes: Modes, peaks: Peaks, first: float) -> Explanation:
    """The best that damage and weather can do for the peaks."""
    best = None
    for shift in starts(modes, peaks, first):
        trial = explain(modes, peaks, shift)
        best = trial if best is None or trial.cost < best.cost else best
        if best.cost < MIN_EVIDENCE:
            break
    assert best is not None
    return best


def shape_faults(
    names: list[str], modes: Modes, peaks: Peaks, first: float, right: Collection[str]
) -> list[SensorFault]:
    """`first` is the lowest clear peak in Hz; the channels in `right` have the right gain."""
    current = None
    settled = np.array([name in right for name in names]) | (modes.levels == 0)
    faults: list[SensorFault] = []
    sound: list[SensorFault] = []
    for _ in range(MOST_FAULTS):
        named = {row for row, name in enumerate(names) if any(f.channel == name for f in faults)}
        shortlist = _shortlist(modes, peaks, first, settled, named)
        if not shortlist:
            break
        current = current or likeliest(modes, peaks, first)
        if current.cost < MIN_EVIDENCE:
            break
        trials = [_fit(suspicion, shift, modes, peaks) for suspicion, shift in shortlist]
        trials = sorted((t for t in trials if _matters(t[0], modes)), key=lambda t: t[1].cost)
        if not trials or current.cost - trials[0][1].cost < MIN_EVIDENCE:
            break
        current = min(current, one_storey_damaged(modes, peaks, first), key=lambda e: e.cost)
        if (evidence := current.cost - trials[0][1].cost) < MIN_EVIDENCE:
            break
        # Damage in mid-record splits each mode in two; a fault might merely choose other halves.
        if not np.isin(current.peaks[current.misfits < MAX_MISFIT], trials[0][1].peaks).all():
            break
        suspicion, current = trials[0]
        faults += _faults(names, modes.levels, trials, evidence)
        peaks = suspicion.undo(peaks)
        if _holds(current, modes, peaks, first):
            sound = faults.copy()
        if 2 * (len(faults) + 1) > len(names):
            break
    return sound


def _holds(explanation: Explanation, modes: Modes, peaks: Peaks, first: float) -> bool:
    """Whether the corrected peaks are a building's lowest modes.

    Among the high modes one fits any few channels, and a lone peak may be a machine's hum.
    """
    lowest = explanation.modes[peaks.frequencies[explanation.peaks] == first]
    if not len(lowest) or lowest[0] > 1 or np.median(explanation.misfits) > MAX_MISFIT:
        return False
    if len(explanation.peaks) > 1:
        return True
    if modes.trust.is_guess:
        return bool(lowest[0] == 0 and np.count_nonzero(modes.levels) > 3)
    return bool(lowest[0] == 0 and abs(explanation.change.mean()) < 2 * modes.trust.weather)


def _matters(suspicion: _Suspicion, modes: Modes) -> bool:
    gain = suspicion.gain
    return gain is None or gain < 0 or max(gain, 1 / gain) >= modes.trust.gain


def _fit(
    suspicion: _Suspicion, shift: float, modes: Modes, peaks: Peaks
) -> tuple[_Suspicion, Explanation]:
    explanation = explain(modes, suspicion.undo(peaks), shift)
    rows = list(suspicion.rows)
    if suspicion.gain is None or suspicion.gain == -1 or not len(explanation.peaks):
        return suspicion, explanation
    size = np.abs(explanation.shapes).max(axis=1, keepdims=True) + 1e-300
    expected = explanation.shapes[:, rows] / size
    read = peaks.shapes[explanation.peaks][:, rows] / size
    gain = float((read * expected).sum() / ((expected**2).sum() + 1e-300))
    if not 0.5 < gain / suspicion.gain < 2 or abs(gain / suspicion.gain - 1) < 0.02:
        return suspicion, explanation
    refined = _Suspicion(suspicion.rows, gain)
    trials = [(suspicion, explanation), (refined, explain(modes, refined.undo(peaks), shift))]
    return min(trials, key=lambda trial: trial[1].cost)


def _shortlist(
    modes: Modes, peaks: Peaks, first: float, settled: BoolArray, named: set[int]
) -> list[tuple[_Suspicion, float]]:
    """The faults that bring the shapes nearest to the healthy ones, each with its best shift."""
    levels, shapes = modes.levels, peaks.shapes
    frequencies, healthy = modes.healthy
    free = [row for row in range(len(levels)) if row not in named]
    suspicions = [_Suspicion((r,), float(g)) for r in free if not settled[r] for g in _GAINS]
    for level in set(levels[~settled]):
        floor = tuple(row for row in free if levels[row] == level)
        if 1 < len(floor) < len(levels) / 2:
            suspicions.append(_Suspicion(floor, -1.0))
    suspicions = [suspicion for suspicion in suspicions if _matters(suspicion, modes)]
    suspicions += [
        _Suspicion((a, b), None)
        for a in free
        for b in free
        if levels[b] - levels[a] >= modes.trust.apart
    ]
    suspicions.append(_Suspicion((0,), 1.0))

    # Every suspicion changes one or two entries, so its products follow from the present ones.
    a, b = np.array([(one.rows[0], one.rows[-1]) for one in suspicions]).T
    factor = np.array([1 / one.gain if one.gain else 0 for one in suspicions])
    swap = factor == 0
    new_a = np.where(swap, shapes[:, b], factor * shapes[:, a])
    new_b = np.where(swap, shapes[:, a], np.where(a == b, 1, factor) * shapes[:, b])
    dots = (shapes @ healthy.T)[:, None, :]
    norms = (shapes**2).sum(axis=1, keepdims=True)
    for rows, new in ((a, new_a), (b, new_b)):
        dots = dots + (new - shapes[:, rows])[:, :, None] * healthy.T[rows]
        norms = norms + new**2 - shapes[:, rows] ** 2
    shifts = starts(modes, peaks, first)
    scores = [
        glance(dots, norms, healthy, frequencies + shift / 2, peaks, modes.trust)
        for shift in shifts
    ]
    best = np.min(scores, axis=0)
    chosen: dict[tuple[int, ...], tuple[_Suspicion, float]] = {}
    for index in best.argsort():
        if best[index] > min(best[-1] - GLANCE, best.min() + 4 * GLANCE):
            break
        shift = shifts[int(np.argmin([score[index] for score in scores]))]
        chosen.setdefault(suspicions[index].rows, (suspicions[index], shift))
        if len(chosen) == TRIALS:
            break
    return list(chosen.values())


def _faults(
    names: list[str],
    levels: IntArray,
    trials: list[tuple[_Suspicion, Explanation]],
    evidence: float,
) -> list[SensorFault]:
    best, explanation = trials[0]
    if best.gain is None:
        return [
            SensorFault(
                channel=names[row],
                kind="swapped",
                detail=f"It moves like level {levels[other]}, and {names[other]!r} like level "
                f"{levels[row]}: the two seem to have changed places.",
            )
            for row, other in (best.rows, best.rows[::-1])
        ]
    faults = [gain_fault(names[row], best.gain, _EVIDENCE) for row in best.rows]
    rivals = [
        gain_fault(names[rival.rows[0]], rival.gain, _EVIDENCE)
        for rival, other in trials[1:]
        if rival.gain and other.cost < explanation.cost + TIE and rival.rows[0] not in best.rows
    ]
    if rivals:
        faults = either(faults + rivals)
    if best.gain > 0 and (evidence < FIRM_EVIDENCE or len(explanation.peaks) < 2):
        return [with_caveat(fault, _AMBIGUOUS) for fault in faults]
    return faults


def misplaced_faults(motion: Motion, first: Resonance) -> list[SensorFault]:
    """A channel that parts from the others on its floor, and keeps with all those of a far one."""
    size = (first.shape / first.shape[np.abs(first.shape).argmax()]).real
    levels, faults = motion.levels, []
    for row, name in enumerate(motion.names):
        partners = (levels == levels[row]) & (np.arange(len(levels)) != row)
        if not partners.any() or np.abs(size[partners] - size[row]).min() < 0.5:
            continue
        # Torsion can still one edge of a floor, but no edge keeps up with a whole higher floor.
        for level in set(levels[levels - levels[row] >= max(2, levels.max() / 3)]):
            far = np.flatnonzero(levels == level)
            together = len(far) > 1 and np.abs(size[far] - size[row]).max() < 0.25
            if together and _likeness(motion, row, far) > 0.9 > _likeness(
                motion, row, np.flatnonzero(partners)
            ):
                detail = (
                    f"It moves like the channels of level {level}, and unlike "
                    f"{motion.names[partners.argmax()]!r} on its own level: check where it is."
                )
                faults.append(SensorFault(channel=name, kind="swapped", detail=detail))
                break
    return faults


def _likeness(motion: Motion, row: int, others: IntArray) -> float:
    """The highest correlation of a channel with any of the others."""
    unit = motion.tapered[[row, *others]]
    unit = unit / np.linalg.norm(unit, axis=1, keepdims=True)
    return float((unit[1:] @ unit[0].conj()).real.max())
