"""Channels that vary, but not with the building."""

from dataclasses import replace

import numpy as np

from storeywatch.assessment.sensors.coherence import (
    BLOCK,
    RELATED,
    UNRELATED,
    best_delay,
    block_power,
    coherence,
    correlation,
    nearest,
    slow_band,
)
from storeywatch.assessment.sensors.motion import ComplexArray, Motion
from storeywatch.assessment.sensors.resonances import Resonance, lowest_mode
from storeywatch.assessment.sensors.wording import skew_fault
from storeywatch.assessment.sensors.yielding import is_brief, is_earthquake
from storeywatch.domain.results import SensorFault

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
    floors = motion.rows(floors=True)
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
    power = block_power(motion.tapered)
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


def deaf_ground(motion: Motion, edge: float) -> list[SensorFault]:
    """Ground channels that lack the motion that is known to carry the floors below `edge` Hz."""
    band = slow_band(motion, edge)
    if band is None:
        return []
    lowest = motion.tapered[motion.rows(floors=True)[0], band]
    return [
        _unrelated(motion, row)
        for row in motion.rows(floors=False)
        if coherence(lowest, motion.tapered[row, band]) < UNRELATED and _alone(motion, row)
    ]


def ground_sits_out(motion: Motion) -> list[SensorFault]:
    """Ground channels that show plain noise throughout an earthquake."""
    if len(motion.frequencies) < 4 * BLOCK:
        return []
    return [
        _unrelated(motion, row)
        for row in motion.rows(floors=False)
        if _is_flat(motion.tapered[row])
        and is_earthquake(motion)
        and not is_brief(replace(motion, values=motion.values[[row]]))
        # Relative channels take on the ground's noise when they are made absolute.
        and (motion.relative.any() or (_alone(motion, row) and not _carries(motion, row)))
    ]


def _carries(motion: Motion, row: int) -> bool:
    """Whether the lowest floor follows this ground channel below the roof's strongest peak.

    A shake table's white noise is flat too, and most of it is too fast for any floor to follow.
    """
    slow = int(0.7 * np.abs(motion.tapered[-1]).argmax())
    ground, floor = motion.tapered[[row, motion.rows(floors=True)[0]], :slow]
    return slow >= BLOCK and coherence(ground, floor) > RELATED


def as_noise(fault: SensorFault, motion: Motion, resonances: list[Resonance]) -> SensorFault:
    """A channel that is out of proportion because it follows no peak at all reads only noise."""
    row = motion.names.index(fault.channel)
    deaf = fault.kind != "swapped" and row in _following_none(motion, resonances)
    return _unrelated(motion, row) if deaf else fault


def _following_none(motion: Motion, resonances: list[Resonance]) -> list[int]:
    following = np.max([peak.significance for peak in resonances], axis=0)
    rows = np.flatnonzero((motion.levels > 0) & (following < CHANCE))
    return [int(row) for row in rows if _alone(motion, int(row))]


def _sits_out(motion: Motion, trigger: float) -> bool:
    """Whether the only floor channel shows plain noise while the ground shakes."""
    if {motion.channels[0].quantity, motion.channels[-1].quantity} != {"acceleration"}:
        return False
    return bool(
        motion.values[0].std() > trigger / 2
        and _is_flat(motion.tapered[-1])
        and coherence(motion.tapered[0], motion.tapered[-1]) < UNRELATED
    )


def _is_flat(spectrum: ComplexArray) -> bool:
    power = block_power(spectrum)
    return bool(power.max() < FLAT * np.median(power))


def _alone(motion: Motion, row: int) -> bool:
    """Whether none of the nearest channels explains this one's own power."""
    near = nearest(motion, row)[:3]
    return all(coherence(motion.tapered[row], motion.tapered[r]) < 1.5 * UNRELATED for r in near)


def _unrelated(motion: Motion, row: int) -> SensorFault:
    """Noise, unless the channel does follow its neighbour at some distance in time."""
    whitened = np.exp(1j * np.angle(motion.tapered[[row, nearest(motion, row)[0]]]))
    match = correlation(*whitened)
    if match.max() > 9 * np.sqrt(np.mean(match**2)) and match[0] < 0.3 * match.max():
        return skew_fault(motion.names[row], best_delay(motion, match))
    detail = "It varies, but shows none of the motion that the other channels share."
    return SensorFault(channel=motion.names[row], kind="noise", detail=detail)
