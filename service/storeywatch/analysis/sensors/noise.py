"""Channels that vary, but not with the building."""

from dataclasses import replace

import numpy as np
from scipy import fft

from storeywatch.analysis.sensors.calibration import carried_by_ground
from storeywatch.analysis.sensors.motion import ComplexArray, Motion
from storeywatch.analysis.sensors.resonances import Resonance, lowest_mode
from storeywatch.analysis.sensors.wording import skew_fault
from storeywatch.results import SensorFault
from storeywatch_models.arrays import FloatArray

BLOCK = 8
"""Bins over which power and coherence are taken. Unrelated channels reach 1/8 on average."""
UNRELATED = 0.3
RELATED = 0.75
"""Coherence below which two channels share nothing, and above which they share a motion."""
CLEAR = 20.0
"""Power over the noise floor at which no working sensor can miss a motion."""
FLAT = 5.0
"""Power over the noise floor that no block of white noise reaches."""
CHANCE = 8.0
"""Minus the log of the odds that noise alone follows a peak so well; about 1 in 3,000."""


def deaf_floors(motion: Motion, resonances: list[Resonance], trigger: float) -> list[SensorFault]:
    """Floor channels that follow none of the building's peaks, although they should show them.

    `trigger` is the ground acceleration, m/s², that no floor can sit out.
    """
    floors = np.flatnonzero(motion.levels > 0)
    if len(motion.channels) < 2 or len(motion.frequencies) < 4 * BLOCK:
        return []
    if len(floors) == 1:
        return [_unrelated(motion, floors[0])] if _sits_out(motion, trigger) else []
    first = lowest_mode(resonances)
    if first is None:
        return []
    doubted = _following_none(motion, resonances)
    if not doubted:
        return []
    power = _power(motion.tapered)
    quiet = np.median(power, axis=1)
    at_peak = power[:, min(int(first.frequency / motion.frequencies[BLOCK]), power.shape[1] - 1)]
    flat = power.max(axis=1) < FLAT * quiet
    working = [row for row in floors if first.significance[row] > 1.5 * CHANCE]
    if len(working) < 2:
        # A peak in one channel alone may be its own hum, unless the others have none at all.
        working = [row for row in floors if at_peak[row] > CLEAR * quiet[row]]
        doubted = [row for row in doubted if flat[row]]
    faults = []
    for row in doubted if working else ():
        other = min(working, key=lambda r: abs(motion.levels[r] - motion.levels[row]))
        # In a short span the lowest peak may be a higher mode, with this channel at its node.
        if not flat[row] and len(resonances) < 3:
            continue
        # In the first mode a level moves at least as the square of its height, as in a cantilever.
        expected = at_peak[other] * min(motion.levels[row] / motion.levels[other], 1) ** 4
        alike = motion.channels[other].quantity == motion.channels[row].quantity
        if expected > CLEAR * (min(at_peak[row], quiet[other]) if alike else at_peak[row]):
            faults.append(_unrelated(motion, row))
    return faults


def as_noise(fault: SensorFault, motion: Motion, resonances: list[Resonance]) -> SensorFault:
    """A channel that is out of proportion because it follows no peak at all reads only noise."""
    row = motion.names.index(fault.channel)
    deaf = fault.kind != "swapped" and row in _following_none(motion, resonances)
    return _unrelated(motion, row) if deaf else fault


def _following_none(motion: Motion, resonances: list[Resonance]) -> list[int]:
    following = np.max([peak.significance for peak in resonances], axis=0)
    rows = np.flatnonzero((motion.levels > 0) & (following < CHANCE))
    return [int(row) for row in rows if _alone(motion, row)]


def deaf_ground(motion: Motion, edge: float, yielding: bool) -> list[SensorFault]:
    """Ground channels that lack the motion that is known to carry the floors below `edge` Hz."""
    band = (motion.frequencies > 0.1 * edge) & (motion.frequencies < 0.7 * edge)
    spectrum = motion.tapered[:, band]
    lowest = int(np.argmax(motion.levels > 0))
    if band.sum() < 2 * BLOCK or _coherence(spectrum[lowest], spectrum[-1]) < RELATED:
        return []
    faults = []
    for row in np.flatnonzero(motion.levels == 0):
        match = _correlation(motion.tapered[row] * band, motion.tapered[lowest] * band)
        delay = _delay(motion, match)
        if match[0] < 0.7 * match.max() and _fits_when_advanced(motion, row, delay):
            if not (yielding and -0.5 < delay * edge < 0):
                faults.append(skew_fault(motion.names[row], delay))
        elif _coherence(spectrum[lowest], spectrum[row]) < UNRELATED and _alone(motion, row):
            faults.append(_unrelated(motion, row))
    return faults


def _fits_when_advanced(motion: Motion, row: int, delay: float) -> bool:
    """A wave's real journey up the building is a delay too, but undoing it explains nothing."""
    steps, values = round(delay * motion.rate), motion.values.copy()
    values[row] = np.roll(values[row], -steps)
    advanced = replace(motion, values=values).part(max(-steps, 0), values.shape[1] - max(steps, 0))
    carried = carried_by_ground(advanced, None)
    return carried is not None and abs(carried.fit.delay.values[0]) < 0.4 * abs(delay)


def _alone(motion: Motion, row: int) -> bool:
    """Whether none of the nearest channels explains this one's own power."""
    nearest = [r for r in np.argsort(np.abs(motion.levels - motion.levels[row]))[:4] if r != row]
    return all(
        _coherence(motion.tapered[row], motion.tapered[r]) < 1.5 * UNRELATED for r in nearest
    )


def _sits_out(motion: Motion, trigger: float) -> bool:
    """Whether the only floor channel shows plain noise while the ground shakes."""
    if {motion.channels[0].quantity, motion.channels[-1].quantity} != {"acceleration"}:
        return False
    power = _power(motion.tapered[-1])
    return bool(
        motion.values[0].std() > trigger / 2
        and power.max() < FLAT * np.median(power)
        and _coherence(motion.tapered[0], motion.tapered[-1]) < UNRELATED
    )


def _blocks(spectrum: ComplexArray) -> ComplexArray:
    count = spectrum.shape[-1] // BLOCK
    return spectrum[..., : count * BLOCK].reshape(*spectrum.shape[:-1], count, BLOCK)


def _power(spectrum: ComplexArray) -> FloatArray:
    return np.asarray((np.abs(_blocks(spectrum)) ** 2).sum(axis=-1) + np.finfo(float).tiny)


def _coherence(leader: ComplexArray, follower: ComplexArray) -> float:
    """The share of the leader's power that the follower explains, block by block."""
    cross = (_blocks(leader) * _blocks(follower).conj()).sum(axis=-1)
    return float((np.abs(cross) ** 2 / _power(follower)).sum() / _power(leader).sum())


def _unrelated(motion: Motion, row: int) -> SensorFault:
    """Noise, unless the channel does follow its neighbour at some distance in time."""
    others = np.delete(np.arange(len(motion.levels)), row)
    neighbour = others[np.abs(motion.levels[others] - motion.levels[row]).argmin()]
    whitened = np.exp(1j * np.angle(motion.tapered[[row, neighbour]]))
    match = _correlation(*whitened)
    if match.max() > 9 * np.sqrt(np.mean(match**2)) and match[0] < 0.3 * match.max():
        return skew_fault(motion.names[row], _delay(motion, match))
    detail = "It varies, but shows none of the motion that the other channels share."
    return SensorFault(channel=motion.names[row], kind="noise", detail=detail)


def _correlation(own: ComplexArray, other: ComplexArray) -> FloatArray:
    """Its size at each delay of `own`, in the order of a discrete Fourier transform."""
    match = fft.irfft(own * other.conj())
    sizes = np.linalg.norm(own) * np.linalg.norm(other) + np.finfo(float).tiny
    return np.asarray(np.abs(match) * len(match) / (2 * sizes))


def _delay(motion: Motion, correlation: FloatArray) -> float:
    return float(fft.fftfreq(len(correlation), motion.frequencies[1])[correlation.argmax()])
