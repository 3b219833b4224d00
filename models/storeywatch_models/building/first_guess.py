"""The frame, wall or mixture whose modes are nearest to the measured ones, before any fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.model import BEAM, SHEAR, TWIST, Building
from storeywatch_models.building.sketch import RIGID, Sketch, frame
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.pairing import odds, pair
from storeywatch_models.signals.arrays import FloatArray

_NO_BEAMS = 1e-5
_SYSTEMS = (
    *((beams, 1.0) for beams in (30, 3, 1, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 2e-4, _NO_BEAMS)),
    *((_NO_BEAMS, bending) for bending in (4, 15, 60)),
)
"""The arguments of `frame`: from a shear building to a slender wall, and on to a squat one."""
_TALL_FRAMES = tuple(product((30, 3, 1, 0.3), [1.0], (150, 500)))
"""Likewise, of frames that are 30 and 55 times as wide as their columns."""
_TALL = 8
"""Storeys, from which such chords give a twentieth of the sway."""
_TAPERS = (0.0, 0.5, 1.0)
_TOLERANCE = (0.05, 0.15)
"""In frequency and in shape: about the distance between two of the guesses."""
_SWAY = (0.002, 0.3)
"""The least and the greatest share of the roof's motion that is the foundation's sway."""
_ROCKING = (0.02, 0.5)
"""Guesses at the share that is its rocking: on firm ground, and on a shake table or in mud."""
_COUPLING = 2.5
"""H·√(GA/EI), of frames and the walls beside them. Fits from 2 and from 5 end alike."""
_DEEP = 12.0
"""The `bending` of a wall that is twice as long as a storey is high."""
_TWIST_RATIO = 1.3
"""Of the first torsional frequency to the sway's, where no sensor shows it."""


def first_guesses(
    sketch: Sketch, modes: Sequence[Mode], fundamentals: Mapping[int, int]
) -> list[Building]:
    """One on firm ground, and one that rocks if that is nearer to the modes. Each has all its lines
    alike. Then one with a core and, if it is tall, a frame whose columns stretch.

    `fundamentals` has a mode for each of the sketch's directions.
    """
    directions = sketch.geometry.directions
    found = {d: _likeliest_springs(sketch, d, modes, fundamentals, _SYSTEMS) for d in directions}
    guesses = [
        sketch.building({d: found[d][: count + 1][-1] for d in directions})
        for count in range(max(map(len, found.values())))
    ]
    guesses.append(_with_core(guesses[0]))
    if sketch.geometry.storeys >= _TALL:
        tall = {d: _likeliest_springs(sketch, d, modes, fundamentals, _TALL_FRAMES) for d in found}
        guesses.append(sketch.building({d: own[-1] for d, own in tall.items()}))
    if not sketch.geometry.plan:
        return guesses
    return [_twisting(one, sketch, modes, fundamentals) for one in guesses]


def _with_core(building: Building) -> Building:
    """As stiff, but with walls on the second line and frames on the others. It sways as both, and
    twists as a frame."""
    geometry = replace(building.geometry, core=True)
    heights, count = geometry.heights, len(geometry.lines) // len(geometry.directions)
    load, lines = building.mass[1:] * np.cumsum(heights), []

    def flexibility(one: Building, direction: int) -> float:
        """On rock."""
        springs = one.springs.copy()
        springs[:, :, 0] *= RIGID
        stiffness = replace(one, springs=springs).sway_stiffness(direction)
        return float(load @ np.linalg.solve(stiffness, load))

    for direction in geometry.directions:
        whole = building.springs[building.geometry.lines[:, 0] == direction].sum(axis=0)
        columns = whole[SHEAR, 1:]
        # The frames' GA is half that of their columns, since their beams give as much.
        rigidity = np.mean(columns * heights) / 2 * (heights.sum() / _COUPLING) ** 2
        walls = columns * 12 * rigidity / _DEEP / np.mean(columns * heights**3)
        springs = np.repeat(frame(heights, columns, 1.0)[None] / (count - 1), count, axis=0)
        springs[1] = frame(heights, walls, _NO_BEAMS, _DEEP)
        own = replace(building, geometry=replace(geometry, directions=(direction,)))
        springs *= flexibility(replace(own, springs=springs), direction)
        springs /= flexibility(building, direction)
        springs[:, :, 0] = whole[:, 0] / count
        lines.append(springs)
    return replace(building, geometry=geometry, springs=np.concatenate(lines))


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
    if building.geometry.core:  # which resists twist too, as if the frames stood further out
        offsets = building.geometry.arms * (wanted / present - 1)
        return replace(building, offsets=offsets, sensors=sensors)
    return replace(building, gyration=building.gyration * present / wanted, sensors=sensors)


def _likeliest_springs(
    sketch: Sketch,
    direction: int,
    modes: Sequence[Mode],
    fundamentals: Mapping[int, int],
    systems: Sequence[tuple[float, ...]],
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
    for (beams, bending, *chords), taper, rocking in product(systems, _TAPERS, _ROCKING):
        springs = frame(heights, sketch.columns(direction, taper), beams, bending, *chords)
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
