"""Channels that vary, but not with the building."""

from dataclasses import replace

import numpy as np

from storeywatch_models.sensors.coherence import (
    BLOCK,
    RELATED,
    UNRELATED,
    block_power,
    coherence,
    nearest,
    shares_a_band,
    slow_band,
)
from storeywatch_models.sensors.spectra import Spectra
from storeywatch_models.sensors.yielding import is_brief, is_earthquake
from storeywatch_models.signals.arrays import ComplexArray

CLEAR = 20.0
"""Power over the noise floor at which no working sensor can miss a motion."""
FLAT = 5.0
"""Power over the noise floor that no block of white noise reaches."""


def noisy_floors(motion: Spectra, first: float | None, trigger: float) -> list[str]:
    """Floor channels that show plain noise, although they should show the first mode.

    `first` is its frequency in Hz, and `trigger` is the ground acceleration, m/s², at which
    every floor must move.
    """
    floors = motion.rows(floors=True)
    if len(motion.names) < 2 or len(motion.frequencies) < 4 * BLOCK:
        return []
    if len(floors) == 1:
        return [motion.names[floors[0]]] if _misses_shaking(motion, trigger) else []
    if first is None:
        return []
    power = block_power(motion.recorded)
    quiet = np.median(power, axis=1)
    at_peak = power[:, min(int(first / motion.frequencies[BLOCK]), power.shape[1] - 1)]
    working = [row for row in floors if at_peak[row] > CLEAR * quiet[row]]
    found, above = [], motion.frequencies > first / 2
    for row in floors if working else ():
        other = min(working, key=lambda r: abs(motion.levels[r] - motion.levels[row]))
        # In the first mode a level moves at least as the square of its height, as in a cantilever.
        expected = at_peak[other] * min(motion.levels[row] / motion.levels[other], 1) ** 4
        steps = motion.order[other] - motion.order[row]
        expected *= (2 * np.pi * first) ** (2 * steps)
        detectable = expected > CLEAR * (at_peak[row] if steps else min(at_peak[row], quiet[other]))
        if detectable and _is_flat(motion.recorded[row, above]) and _alone(motion, row):
            found.append(motion.names[row])
    return found


def incoherent_ground(motion: Spectra, edge: float) -> list[str]:
    """Ground channels that are incoherent with the floors' rigid motion below `edge` Hz."""
    band = slow_band(motion, edge)
    if band is None:
        return []
    lowest = motion.tapered[motion.rows(floors=True)[0], band]
    return [
        motion.names[row]
        for row in motion.rows(floors=False)
        if coherence(lowest, motion.tapered[row, band]) < UNRELATED and _alone(motion, row)
    ]


def noisy_ground(motion: Spectra) -> list[str]:
    """Ground channels that show plain noise throughout an earthquake."""
    if len(motion.frequencies) < 4 * BLOCK:
        return []
    return [
        motion.names[row]
        for row in motion.rows(floors=False)
        if _is_flat(motion.tapered[row])
        and is_earthquake(motion)
        and not is_brief(replace(motion, values=motion.values[[row]]))
        # Relative channels take on the ground's noise when they are made absolute.
        and (motion.relative.any() or (_alone(motion, row) and not _carries(motion, row)))
    ]


def _carries(motion: Spectra, row: int) -> bool:
    """Whether the lowest floor follows this ground channel below the roof's strongest peak.

    A shake table's white noise is flat too, and most of it is too fast for any floor to follow.
    """
    slow = int(0.7 * np.abs(motion.tapered[-1]).argmax())
    ground, floor = motion.tapered[[row, motion.rows(floors=True)[0]], :slow]
    return slow >= BLOCK and coherence(ground, floor) > RELATED


def is_noise(motion: Spectra, name: str) -> bool:
    """Whether this channel follows no other."""
    comparable = len(motion.names) > 1 and len(motion.frequencies) >= 4 * BLOCK
    return comparable and _alone(motion, motion.names.index(name))


def _misses_shaking(motion: Spectra, trigger: float) -> bool:
    """Whether the only floor channel shows plain noise while the ground shakes."""
    if motion.order[[0, -1]].any():
        return False
    return bool(
        motion.values[0].std() > trigger / 2
        and _is_flat(motion.tapered[-1])
        and coherence(motion.tapered[0], motion.tapered[-1]) < UNRELATED
    )


def _is_flat(spectrum: ComplexArray) -> bool:
    power = block_power(spectrum)
    return bool(power.max() < FLAT * np.median(power))


def _alone(motion: Spectra, row: int) -> bool:
    """Whether none of the nearest channels explains this one's power, or shares a mode with it.

    Most of a sound channel's power may be its own, where forces act on its floor.
    """
    return not any(
        coherence(motion.tapered[row], motion.tapered[other]) >= 1.5 * UNRELATED
        or shares_a_band(*motion.recorded[[row, other], BLOCK:])  # The first block holds drift.
        for other in nearest(motion, row)[:3]
    )
