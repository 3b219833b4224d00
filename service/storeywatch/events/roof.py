"""A rough drift for a building whose only sensors in a direction are on its roof."""

import numpy as np

from storeywatch.domain.event import Drift
from storeywatch.domain.structure import Direction
from storeywatch.events.drifts import FEWEST_CYCLES, height_of, rated
from storeywatch.events.floors import sway_direction
from storeywatch.events.levels import drift_limit
from storeywatch.events.motion import EventMotion
from storeywatch.events.traces import stretches
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.roof import dominant_frequency, roof_drift

_TOP = 0.75
"""In the first mode, a floor above this share of the storeys moves within 8% of the roof."""


def estimate_from_roof(motion: EventMotion, direction: Direction) -> list[Drift]:
    """One row for the whole height, or none unless the structure has just such sensors."""
    structure, floors, signals = motion.structure, motion.floors, motion.signals
    sensed = {c.level or 0 for c in structure.channels if sway_direction(c) == direction}
    levels = [level for level in floors.levels[direction] if not level.relative]
    if len(sensed) != 1 or not levels or levels[0].number < _TOP * len(structure.storeys):
        return []
    [level] = levels
    weights = [floors.at_sensor(level, row) for row in level.rows]
    if floors.twists(level):
        weights += [floors.at(level, edge) for edge in floors.edges(direction)]
    drifts = np.array([_drift(motion, direction, signals.motion(each)) for each in weights])
    if np.isnan(drifts).all():
        return []
    line, peak = np.unravel_index(np.nanargmax(np.abs(drifts)), drifts.shape)
    storeys, shaking = list(range(1, len(structure.storeys) + 1)), motion.shaking
    whole = not (signals.missed(drifts[line]) or shaking.missed_start or shaking.missed_end)
    row = Drift(
        storeys=storeys,
        direction=direction,
        peak_ratio=float(abs(drifts[line, peak])) / height_of(structure, storeys),
        time=float(motion.grid.time[peak]),
        limit=drift_limit(structure, storeys),
        complete=whole,
        channels=[channel.name for channel in signals.used(weights[line])],
        at_least=not whole,
        estimated=True,
    )
    return [rated(structure, row)]


def _drift(motion: EventMotion, direction: Direction, roof: FloatArray) -> FloatArray:
    """(time,), m; NaN in gaps."""
    drift, rate = np.full(len(roof), np.nan), motion.grid.rate
    for span in stretches(roof):
        rough = motion.frequency(direction)
        if (span.stop - span.start) / rate * rough >= FEWEST_CYCLES:
            known = motion.first_modes(direction) or [dominant_frequency(roof[span], rate, rough)]
            drift[span] = roof_drift(roof[span], rate, min(known))
    return drift
