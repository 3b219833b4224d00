"""The frame, wall or mixture whose modes are nearest to the measured ones, before any fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.losses import FRAME
from storeywatch_models.building.model import BEAM, BENDING, SHEAR, TWIST, Building
from storeywatch_models.building.sketch import Sketch, frame
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.pairing import odds, pair
from storeywatch_models.signals.arrays import FloatArray

_SYSTEMS = (
    *((beams, 1.0) for beams in (30, 3, 1, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 2e-4, 1e-5)),
    *((1e-5, bending) for bending in (4, 15, 60)),
)
"""The arguments of `frame`: from a shear building to a slender wall, and on to a squat one."""
_TAPERS = (0.0, 0.5, 1.0)
_TOLERANCE = (0.05, 0.15)
"""In frequency and in shape: about the distance between two of the guesses."""
_SWAY = (0.002, 0.3)
"""The least and the greatest share of the roof's motion that is the foundation's sway."""
_ROCKING = (0.02, 0.5)
"""Guesses at the share that is its rocking: on firm ground, and on a shake table or in mud."""
_LEAST_FRAMES = 0.5
"""The frames' GA·H² over the walls' EI. With less, they could not resist the twist."""
_TWIST_RATIO = 1.3
"""Of the first torsional frequency to the sway's, where no sensor shows it."""


def first_guesses(
    sketch: Sketch, modes: Sequence[Mode], fundamentals: Mapping[int, int]
) -> list[Building]:
    """One on firm ground, and one that rocks if that is nearer to the modes. Each has all its lines
    alike and, if it has walls, a twin with them in a core.

    `fundamentals` has a mode for each of the sketch's directions.
    """
    directions = sketch.geometry.directions
    found = {d: _likeliest_springs(sketch, d, modes, fundamentals) for d in directions}
    guesses = [
        sketch.building({d: found[d][: count + 1][-1] for d in directions})
        for count in range(max(map(len, found.values())))
    ]
    if not sketch.geometry.plan:
        return guesses
    guesses += list(filter(None, map(_with_core, guesses)))
    return [_twisting(one, sketch, modes, fundamentals) for one in guesses]


def _with_core(building: Building) -> Building | None:
    """With the walls on the centre lines and frames on the edges, so that it sways as a wall but
    twists as a frame. None if it has no walls."""
    springs, geometry = building.springs.copy(), building.geometry
    for direction in geometry.directions:
        low, centre, high = np.flatnonzero(geometry.lines[:, 0] == direction)
        whole = springs[[low, centre, high]].sum(axis=0)[:, 1:]
        if np.median(whole[BEAM] / whole[SHEAR] / geometry.heights**2) > FRAME:
            continue
        least = _LEAST_FRAMES * whole[BENDING] / geometry.storeys**2
        beams = np.maximum(whole[BEAM], least)
        columns = beams / geometry.heights**2
        springs[[low, high], :, 1:] = frame(geometry.heights, columns, 1.0)[:, 1:]
        springs[centre, :, 1:] = whole * np.array([[1.0], [1.0], [0.1]])
    return None if np.array_equal(springs, building.springs) else replace(building, springs=springs)


def _twisting(
    building: Building, sketch: Sketch, modes: Sequence[Mode], fundamentals: Mapping[int, int]
) -> Building:
    """With the radius of gyration and the lever arms that the first torsional mode shows."""
    sway = [modes[fundamentals[direction]].frequency for direction in sketch.geometry.directions]
    twisting = modes[fundamentals[TWIST]] if TWIST in fundamentals else None
    dynamics = Dynamics(building, fixed_base=False)
    present = dynamics.frequencies[np.argmax(dynamics.shares[:, TWIST] > 0.5)]
    wanted = twisting.frequency if twisting else _TWIST_RATIO * max(sway)
    sensors = replace(sketch.sensors, arms=_arms(sketch, twisting, building.gyration))
    return replace(building, gyration=building.gyration * present / wanted, sensors=sensors)


def _likeliest_springs(
    sketch: Sketch, direction: int, modes: Sequence[Mode], fundamentals: Mapping[int, int]
) -> list[FloatArray]:
    """Each is (kind, level), and gives the direction's first mode its measured frequency: the
    likeliest on firm ground, and then any likelier one that rocks."""
    first, sensors = modes[fundamentals[direction]], sketch.sensors
    planar = replace(sketch, geometry=replace(sketch.geometry, directions=(direction,), plan=None))
    along = np.abs(first.shape) * (sensors.directions == direction)
    sway = np.clip((along * (sensors.levels == 0)).max() / along.max(), *_SWAY)
    heights, squared = sketch.geometry.heights, (2 * np.pi * first.frequency) ** 2
    others = [m for at, m in enumerate(modes) if at not in fundamentals.values() or m is first]
    # The guesses are planar, so only each floor's sway along the direction is compared.
    levels = np.unique(sensors.levels[sensors.directions == direction])
    floors = (sensors.levels == levels[:, None]) & (sensors.directions == direction)
    mean = floors / floors.sum(axis=1, keepdims=True)
    swaying = [_averaged(mode, mean) for mode in others]
    shares = np.array([floors.sum(axis=1) @ (mean @ mode.shape) ** 2 for mode in others])
    scored = []
    for (beams, bending), taper, rocking in product(_SYSTEMS, _TAPERS, _ROCKING):
        springs = frame(heights, sketch.columns(direction, taper), beams, bending)
        on_rock = Dynamics(planar.building({direction: springs}), True).frequencies[0]
        springs *= (first.frequency / on_rock) ** 2 / (1 - sway - rocking)
        springs[SHEAR, 0] = squared * sketch.mass.sum() / sway
        springs[BEAM, 0] = squared * sketch.mass @ np.cumsum(heights) ** 2 / rocking
        own = Expectation.of_model(Dynamics(planar.building({direction: springs}), False), 0.0)
        table = odds(own.frequencies, own.shapes @ mean.T, swaying, *_TOLERANCE)
        table += np.log(shares + np.finfo(float).tiny)
        # A mode that is passed over counts against a guess, or dense spectra would always win.
        pairs, score = pair(table)
        skipped = max((row for row, _ in pairs), default=0) + 1 - len(pairs)
        unusual = taper / 10 + abs(np.log(beams / bending)) / 20 + 4 * rocking
        scored.append((score - skipped - unusual, springs))
    firm, best = (max(some, key=lambda one: one[0]) for some in (scored[:: len(_ROCKING)], scored))
    return [firm[1]] if best is firm else [firm[1], best[1]]


def _averaged(mode: Mode, mean: FloatArray) -> Mode:
    """`mean` is (floor, channel)."""
    shape = mean @ mode.shape
    averaged = replace(
        mode, shape=shape, quadrature=shape, covariance=mean @ mode.covariance @ mean.T
    )
    return averaged.scaled(np.ones(len(shape))) if shape.any() else averaged


def _arms(sketch: Sketch, twisting: Mode | None, gyration: float) -> FloatArray:
    """(channel,), m: the lever arms, with those not given read from the first torsional mode.

    What the channels of one floor and direction share is taken for sway.
    """
    sensors = sketch.sensors
    arms = np.zeros(len(sensors.levels))
    for level, direction in set(zip(sensors.levels, sensors.directions, strict=True)):
        own = np.flatnonzero((sensors.levels == level) & (sensors.directions == direction))
        reading = twisting.shape[own] if twisting else own * 1.0
        reading -= reading.mean()
        arms[own] = reading * gyration / (np.abs(reading).mean() or 1.0) * bool(level)
    return np.where(sketch.placed, sensors.arms, arms if arms @ sensors.arms >= 0 else -arms)
