"""The peaks of a building's spectrum, and the shape in which it moves at each."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from storeywatch.assessment.sensors.motion import ComplexArray, Motion
from storeywatch_models.signals.arrays import FloatArray

HALF_WIDTH = 0.025
"""Of a peak, as a share of its frequency: the damping ratio of an ordinary building."""
MIN_PROMINENCE = 5.0
"""Power over that on either side. Noise, averaged over a peak's width, seldom gets so high."""
SURELY_A_MODE = 12.0
"""Prominence. The ground's own spectrum makes lesser peaks, whose shapes are no modes."""
TWISTING = 1.9
"""A building that only sways has its second frequency further than this factor above its first."""
IN_PROPORTION = 0.9
"""Coherence of two sensors on a floor that only sways, whatever their gains."""
MIN_SHARE = 0.7
"""Of a peak's power that one shape must carry; less means two modes, or noise."""
MOST_PEAKS = 8
"""Those after the clearest few add little."""
MAX_POLE_DISTANCE = 0.12
"""Share of a peak's frequency within which its shape changes linearly."""
DYNAMIC_RANGE = 1e-5
"""Of power. Further below the strongest peak lie harmonics and leakage."""


@dataclass(frozen=True)
class Resonance:
    frequency: float
    """Hz."""
    width: float
    """How far the mode's own frequency may lie from `frequency`, as a share of it."""
    prominence: float
    shape: ComplexArray
    """(channel,), in proportion to the channels' motion."""
    slope: ComplexArray
    """(channel,): the shape's change with log frequency, which the other modes cause."""
    scatter: FloatArray
    """(channel, channel): covariance of the shape's real part, and of its imaginary part."""
    significance: FloatArray
    """(channel,): minus the log of the odds that noise would follow the peak as well."""


def find_resonances(motion: Motion) -> list[Resonance]:
    """The clear peaks, lowest first."""
    if len(motion.channels) < 2:
        return []
    spectrum = motion.tapered
    size = np.linalg.norm(spectrum, axis=1)
    floors = size[(motion.levels > 0) & (size > 0)]
    if not len(floors) or len(motion.frequencies) < 16:
        return []
    # A channel in the wrong unit must not drown the others.
    usual = 1.5 * np.quantile(floors, 0.5, method="lower")
    weight = usual / np.maximum(size, usual)
    weighted = spectrum * weight[:, None]
    power = _power(weighted)
    if len(set(motion.levels)) > 1:
        # What all levels share is the ground's motion, whose own peaks are no modes.
        power = _power(weighted - weighted.mean(axis=0)) + 0.01 * power
    found = [_resonance(motion, spectrum, weight, *peak) for peak in _peaks(power)]
    clearest = sorted(filter(None, found), key=lambda peak: -peak.prominence)[:MOST_PEAKS]
    return sorted(clearest, key=lambda peak: peak.frequency)


def _clear_peaks(resonances: list[Resonance]) -> list[Resonance]:
    """Those that are not mere ripples beside the others."""
    clear = min(0.15 * max((peak.prominence for peak in resonances), default=0), 20)
    return [peak for peak in resonances if peak.prominence >= clear]


def lowest_mode(resonances: list[Resonance]) -> Resonance | None:
    return next(iter(_clear_peaks(resonances)), None)


def twists(motion: Motion, resonances: list[Resonance]) -> bool:
    """Whether the lowest modes come in pairs, as no shear building's do."""
    clear = [peak for peak in _clear_peaks(resonances) if peak.prominence >= SURELY_A_MODE]
    if len(clear) > 1 and clear[1].frequency < TWISTING * clear[0].frequency:
        return True
    first = lowest_mode(resonances)
    if first is None:
        return False
    # A twin too faint for a peak still keeps two sensors of one floor from moving in proportion.
    ratio = motion.frequencies / first.frequency
    band = motion.tapered[:, (ratio > 1 / TWISTING) & (ratio < TWISTING)]
    rows = np.flatnonzero((np.diff(motion.levels) == 0) & (motion.levels[1:] > 0))
    shared = np.abs((band[rows] * band[rows + 1].conj()).sum(axis=1)) ** 2
    parted = shared < IN_PROPORTION * _power(band[rows].T) * _power(band[rows + 1].T)
    return bool(len(rows) and parted.mean() > 0.5)


def _power(spectrum: ComplexArray) -> FloatArray:
    return np.asarray((spectrum.real**2 + spectrum.imag**2).sum(axis=0))


def _peaks(power: FloatArray) -> list[tuple[int, float]]:
    """The bin and the prominence of each peak of `power`, (bin,)."""
    steps = np.exp(np.arange(np.log(3), np.log(len(power) - 4), HALF_WIDTH / 3))
    centres = np.unique(steps.round().astype(int))
    total = np.concatenate([[0], np.cumsum(power)])

    def mean(low: FloatArray, high: FloatArray) -> FloatArray:
        first = low.round().astype(int).clip(1, len(power) - 1)
        last = high.round().astype(int).clip(first, len(power) - 1) + 1
        return np.asarray((total[last] - total[first]) / (last - first))

    half = np.maximum(HALF_WIDTH * centres, 1.0)
    wide = mean(centres - half, centres + half)
    smooth = (wide + mean(centres - half / 3, centres + half / 3)) / 2
    tops = smooth == ndimage.maximum_filter1d(smooth, 7, mode="nearest")
    tops &= smooth > MIN_PROMINENCE * ndimage.minimum_filter1d(smooth, 101, mode="nearest")
    peaks = []
    for index in np.flatnonzero(tops):
        centre, height = centres[index], smooth[index]
        near = np.abs(centres - centre) <= max(0.07 * centre, 3)
        reach = max(0.35 * centre, 6)
        sides = (
            smooth[~near & (centres < centre) & (centres >= centre - reach)],
            smooth[~near & (centres > centre) & (centres <= centre + reach)],
        )
        if height < max(smooth[near].max(), DYNAMIC_RANGE * smooth.max()) or not len(sides[1]):
            continue
        around = max(np.sort(side)[len(side) // 3] for side in sides if len(side))
        if height > MIN_PROMINENCE * around:
            peaks.append((int(centre), float(height / max(around, DYNAMIC_RANGE * height))))
    return peaks


def _resonance(
    motion: Motion, spectrum: ComplexArray, weight: FloatArray, centre: int, prominence: float
) -> Resonance | None:
    """Each channel regressed on the peak's principal component, with a trend in frequency."""
    half = max(round(1.2 * HALF_WIDTH * centre), 3)
    bins = np.arange(max(centre - half, 1), min(centre + half + 1, spectrum.shape[1]))
    band = spectrum[:, bins]
    weighted = band * weight[:, None]
    strengths, shapes = np.linalg.eigh(weighted @ weighted.conj().T)
    if strengths[-1] < MIN_SHARE * strengths.sum():
        return None
    modal = shapes[:, -1].conj() @ weighted
    power = np.abs(modal) ** 2
    middle = float(power @ bins / power.sum())
    trend = modal * (bins / middle - 1)
    shape = band @ modal.conj() / power.sum()
    rest = band - np.outer(shape, modal)
    # The ridge keeps the trend of a pure tone, which has no width, from being all noise.
    slope = rest @ trend.conj() / (np.vdot(trend, trend).real + 1e-5 * power.sum())
    # Each channel against the component of the others, or noise would vouch for itself.
    others = modal - shapes[:, -1:].conj() * weighted
    shared = np.abs((band * others.conj()).sum(axis=1)) ** 2
    coherence = shared / (_power(band.T) * _power(others.T) + np.finfo(float).tiny)
    significance = -(len(bins) - 1) * np.log1p(-np.minimum(coherence, 1 - 1e-12))
    rest -= np.outer(slope, trend)
    scatter = (rest @ rest.conj().T).real / (2 * (len(bins) - 2) * power.sum())
    spread = np.linalg.norm(trend) / np.linalg.norm(modal)
    width = float(np.linalg.norm([0.6 * spread, 0.1 / prominence, 0.35 / middle]))
    frequency = middle * float(motion.frequencies[1])
    peak = Resonance(frequency, width, prominence, shape, slope, scatter, significance)
    return _at_pole(peak, int(np.argmax(significance * (motion.levels == 0))), motion)


def _at_pole(peak: Resonance, row: int, motion: Motion) -> Resonance:
    """The ground's own spectrum pulls a peak off its mode. The mode lies at the complex frequency
    at which the floors move although the ground, channel `row`, does not."""
    if motion.levels[row] or peak.significance[row] < 5:
        return peak
    if abs(peak.shape[row]) >= MAX_POLE_DISTANCE * abs(peak.slope[row]):
        return peak
    step = -peak.shape[row] / peak.slope[row]
    width = np.sqrt(peak.scatter[row, row]) / abs(peak.slope[row]) + 0.15 * abs(step)
    if width > peak.width:
        return peak
    return replace(
        peak,
        frequency=peak.frequency * (1 + step.real),
        width=float(width),
        shape=peak.shape + step * peak.slope,
        scatter=peak.scatter * (1 + (abs(step) / HALF_WIDTH) ** 2),
    )
