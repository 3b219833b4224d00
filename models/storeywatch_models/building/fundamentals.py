"""Finds the first mode in each direction, from how the sensors move and with no storey model."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from storeywatch_models.building.model import TWIST
from storeywatch_models.building.sketch import Sketch
from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import FloatArray, IntArray

_PERIOD_A_STOREY = 0.1
"""s: the rule of thumb of ASCE 7, 12.8.2.1."""
PERIOD_SPREAD = 0.8
"""Of the logarithm: buildings keep within a factor of three of that rule, and test frames less."""
_DAMPING, _DAMPING_SPREAD = 0.02, 0.7
"""A building's usual ratio, and the spread of its logarithm. The soil's peaks are broader."""
_PLAN_RATIO = 3.0
"""The first modes of x, y and twist lie within this factor of one another."""
_LEAST_SHARE = 0.15
"""Of a mode's motion, for it to be a direction's first."""
_BELOW_THE_RULE, _ABOVE_THE_RULE = 4.5, 30.0
"""Factors on the first frequency by the rule of thumb, between which modes are sought."""
_LOWEST = {False: 0.6, True: 0.12}
"""Hz: below the first mode of any low building, by whether it stands on isolators."""


def usual_frequency(storeys: int) -> float:
    """Hz: the first mode by the rule of thumb."""
    return 1 / (_PERIOD_A_STOREY * storeys)


def unknown_band(storeys: int, isolated: bool = False) -> tuple[float, float]:
    """Hz: where the modes of a building of this height may lie."""
    rule = usual_frequency(storeys)
    return min(rule / _BELOW_THE_RULE, _LOWEST[isolated]), rule * _ABOVE_THE_RULE


def motion_shares(sketch: Sketch, modes: Sequence[Mode]) -> FloatArray:
    """(mode, 3): how each mode's motion at the sensors divides between x, y and twist.

    What a floor's translation does not explain of its sensors is twist.
    """
    sensors, shapes = sketch.sensors, np.array([mode.shape for mode in modes])
    radius = np.hypot(*sketch.geometry.plan) / np.sqrt(12) if sketch.geometry.plan else np.inf
    energy = np.zeros((len(modes), 3))
    for level in set(sensors.levels.tolist()) - {0}:
        own = sensors.levels == level
        reading = np.column_stack([sensors.axes[own], sensors.arms[own] / radius])
        if np.linalg.matrix_rank(reading, 0.1) == np.linalg.matrix_rank(reading[:, :2], 0.1):
            reading[:, TWIST] = 0.0
        floor = shapes[:, own] @ np.linalg.pinv(reading, 0.05).T
        energy += floor**2
        energy[:, TWIST] += 2 * np.mean((shapes[:, own] - floor @ reading.T) ** 2, axis=1)
    return np.asarray(energy / (energy.sum(axis=1, keepdims=True) + np.finfo(float).tiny))


def find_fundamentals(sketch: Sketch, modes: Sequence[Mode]) -> dict[int, int]:
    """The place of the first mode of X, Y and TWIST, for those that have one.

    Wind and earthquakes alike displace a building most in its first modes.
    """
    if not modes:
        return {}
    sensors, shares = sketch.sensors, motion_shares(sketch, modes)
    frequencies = np.array([mode.frequency for mode in modes])
    rule = np.log(frequencies / usual_frequency(sketch.geometry.storeys)) / PERIOD_SPREAD
    broad = np.log([max(mode.damping / _DAMPING, 1) for mode in modes]) / _DAMPING_SPREAD
    sway = np.array([_deformation(mode, sensors.levels, sensors.directions) for mode in modes])
    score = 2 * np.log(sway + np.finfo(float).tiny) - (rule**2 + broad**2) / 2
    near = np.abs(np.log(frequencies / frequencies[score.argmax()])) < np.log(_PLAN_RATIO)
    directions = [*sketch.geometry.directions, *([TWIST] if sketch.geometry.plan else [])]
    shares = shares[:, directions] * near[:, None]
    scores = np.exp((score - score.max()) / 4)[:, None] * shares
    # Sway comes first: sensors at one corner cannot tell twist from it.
    scores[:, len(sketch.geometry.directions) :] /= 4
    rows, columns = optimize.linear_sum_assignment(scores, maximize=True)
    pairs = zip(rows, columns, strict=True)
    return {directions[c]: int(r) for r, c in pairs if shares[r, c] > _LEAST_SHARE}


def _deformation(mode: Mode, levels: IntArray, directions: IntArray) -> float:
    """m: the most that a floor moves against the ground's sensors."""
    floors, ground = mode.shape[levels > 0], np.zeros(2)
    ground[directions[levels == 0]] = mode.shape[levels == 0]
    largest = np.abs(floors - ground[directions[levels > 0]]).max()
    return float(mode.amplitude * largest / np.abs(mode.shape).max())
