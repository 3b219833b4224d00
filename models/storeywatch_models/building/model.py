"""The building model: rigid floors that move in x and y and twist, on lines of columns and beams.

Each line is a fishbone model (Nakashima, Ogawa and Inoue 2002): one column a storey, which shears
and bends, and at each floor a beam that resists the joint's rotation. Stiff beams make it a shear
building, and weak ones a wall. Level 0 is the foundation, which sways and rocks on the soil. In a
tall frame the columns also stretch, as the chords of a cantilever, and the beams turn with them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from storeywatch_models.signals.arrays import BoolArray, FloatArray, IntArray

SHEAR, BENDING, BEAM, CHORD = 0, 1, 2, 3
"""The kinds of spring; not every model has chords. At level 0, shear is the soil's sway and the
beam its rocking."""
X, Y, TWIST = 0, 1, 2
LOW, CENTRE, HIGH = -1, 0, 1
"""Where a line stands across the plan."""


@dataclass(frozen=True)
class Geometry:
    heights: FloatArray
    """(storey,), m."""
    directions: tuple[int, ...]
    """X, Y or both."""
    plan: tuple[float, float] | None
    """m along x and y. With none, the floors do not twist."""
    core: bool = False
    """Whether each direction's second line was laid out as walls, beside frames."""
    chords: bool = False
    """Whether the columns stretch."""

    @property
    def storeys(self) -> int:
        return len(self.heights)

    @cached_property
    def lines(self) -> IntArray:
        """(line, 2): its direction and its side. With no plan or core, a direction is one line."""
        sides = (LOW, CENTRE, HIGH) if self.plan else (CENTRE,) * (1 + self.core)
        return np.array([(direction, side) for direction in self.directions for side in sides])

    def floor_map(self, axes: FloatArray, arms: FloatArray) -> FloatArray:
        """(row, degree of freedom of a floor), for motion along `axes`, (row, 2), at lever `arms`,
        (row,), m, about the centre. Twist is anticlockwise from above."""
        along = axes[:, list(self.directions)]
        return np.column_stack([along, arms]) if self.plan else along

    @cached_property
    def arms(self) -> FloatArray:
        """(line,), m: their lever arms, if they stand on the edges and in the middle."""
        direction, side = self.lines.T
        along_x, along_y = self.plan or (0.0, 0.0)
        return np.asarray(side * np.where(direction == X, -along_y, along_x) / 2)

    @cached_property
    def strains(self) -> tuple[FloatArray, FloatArray]:
        """(kind · level, any): each spring's strain from a line's motion, and from the rotations
        of its joints. The motion is each level's sway and then, with chords, each floor's tilt."""
        same = np.eye(self.storeys + 1)
        below, none = np.eye(self.storeys + 1, k=-1), 0 * same
        turned = (same + below) * np.append(0.0, self.heights)[:, None] / 2
        bent, joint, stretched = same - below, same.copy(), none.copy()
        bent[0] = 0.0
        if not self.chords:
            joint[1:, 0] = -1.0  # The beams rock with the foundation.
            return np.vstack([same - below, none, none]), np.vstack([-turned, bent, joint])
        stretched[:, 0] = bent[:, 0]
        by_sway, by_tilt = [same - below, none, none, none], [none, none, -same, bent]
        by_motion = np.hstack([np.vstack(by_sway), np.vstack(by_tilt)[:, 1:]])
        return by_motion, np.vstack([-turned, bent, joint, stretched])


@dataclass(frozen=True)
class Sensors:
    """The map from the floors' motion to the channels."""

    levels: IntArray
    """(channel,); 0 is the ground."""
    axes: FloatArray
    """(channel, 2): the unit vector in plan along which it measures."""
    arms: FloatArray
    """(channel,), m: what it reads for each radian of twist."""
    relative: BoolArray
    """(channel,): whether it is measured against the ground."""

    def select(self, channels: IntArray) -> Self:
        return type(self)(*(values[channels] for values in vars(self).values()))

    @property
    def directions(self) -> IntArray:
        """(channel,): X or Y, whichever is nearer to its axis."""
        return np.asarray(np.argmax(np.abs(self.axes), axis=1))


@dataclass(frozen=True)
class Places:
    """Where each physical quantity lies in a vector of changes."""

    springs: IntArray
    """(line, kind, level): logarithms, as are all but the offsets and the arms."""
    mass: IntArray
    """(level,)."""
    gyration: int
    offsets: IntArray
    """(line,), m."""
    arms: IntArray
    """(channel,), m."""
    gains: IntArray
    """(channel,)."""
    size: int


@dataclass(frozen=True)
class Building:
    geometry: Geometry
    springs: FloatArray
    """(line, kind, level): N/m for shear, and otherwise N·m a radian. Storey i is at level i."""
    mass: FloatArray
    """(level,), kg."""
    gyration: float
    """m: the floors' radius of gyration."""
    sensors: Sensors
    offsets: FloatArray | float = 0.0
    """(line,), m: what each line's lever arm has beyond the geometry's."""

    @cached_property
    def places(self) -> Places:
        channels, lines = len(self.sensors.levels), len(self.springs)
        sizes = np.cumsum([self.springs.size, len(self.mass), 1, lines, channels, channels])
        springs, mass, gyration, offsets, arms, gains = np.split(np.arange(sizes[-1]), sizes[:-1])
        springs = springs.reshape(self.springs.shape)
        return Places(springs, mass, int(gyration[0]), offsets, arms, gains, int(sizes[-1]))

    def changed(self, change: FloatArray) -> Self:
        """By a vector of changes, as `places` orders it. The gains belong to no building."""
        at = self.places
        factors = np.exp(change.clip(-12, 12))
        return replace(
            self,
            springs=self.springs * factors[at.springs],
            mass=self.mass * factors[at.mass],
            gyration=self.gyration * factors[at.gyration],
            sensors=replace(self.sensors, arms=self.sensors.arms + change[at.arms]),
            offsets=self.offsets + change[at.offsets],
        )

    def seen_by(self, sensors: Sensors) -> Self:
        return replace(self, sensors=sensors)

    @cached_property
    def line_map(self) -> FloatArray:
        """(line, degree of freedom of a floor)."""
        geometry = self.geometry
        return geometry.floor_map(np.eye(2)[geometry.lines[:, 0]], geometry.arms + self.offsets)

    @cached_property
    def motion_map(self) -> FloatArray:
        """(line, motion, unknown): from each degree of freedom at each level, and then the floors'
        tilts. The lines of a direction tilt together, since they share the corner columns: twist
        stretches none."""
        geometry, lines = self.geometry, len(self.springs)
        levels, tilts = geometry.storeys + 1, geometry.storeys * geometry.chords
        sways = self.line_map.shape[1] * levels
        along = geometry.lines[:, :1] == geometry.directions
        table = np.zeros((lines, levels + tilts, sways + along.shape[1] * tilts))
        table[:, :levels, :sways] = _spread(self.line_map, levels)
        table[:, levels:, sways:] = _spread(along, tilts)
        return table

    @cached_property
    def strains(self) -> FloatArray:
        """(line, kind · level, motion): each spring's deformation from the line's motion alone.

        The joints carry no inertia, so their rotations follow from it.
        """
        by_motion, by_rotation = self.geometry.strains
        moments = by_rotation.T * self.springs.reshape(len(self.springs), 1, -1)
        rotations = -np.linalg.solve(moments @ by_rotation, moments @ by_motion)
        return np.asarray(by_motion + by_rotation @ rotations)

    @cached_property
    def line_stiffness(self) -> FloatArray:
        """(line, motion, motion)."""
        forces = self.strains * self.springs.reshape(len(self.springs), -1, 1)
        return np.asarray(self.strains.mT @ forces)

    @cached_property
    def _condensed(self) -> tuple[FloatArray, FloatArray]:
        """The stiffness, and the tilts that each unknown brings: they carry no inertia either."""
        table, count = self.motion_map, self.line_map.shape[1] * len(self.mass)
        flat = table.reshape(-1, table.shape[2])
        whole = flat.T @ (self.line_stiffness @ table).reshape(flat.shape)
        tilts = np.asarray(-np.linalg.solve(whole[count:, count:], whole[count:, :count]), float)
        return whole[:count, :count] + whole[:count, count:] @ tilts, tilts

    @property
    def stiffness(self) -> FloatArray:
        """(degree of freedom of a floor · level, the same)."""
        return self._condensed[0]

    def line_motion(self, motion: FloatArray) -> FloatArray:
        """(line, motion, any), from (degree of freedom of a floor, level, any)."""
        flat = motion.reshape(-1, motion.shape[2])
        return np.asarray(self.motion_map @ np.vstack([flat, self._condensed[1] @ flat]))

    def sway_stiffness(self, direction: int) -> FloatArray:
        """(floor, floor), N/m, with the foundation's sway and the floors' twist held."""
        first = self.geometry.directions.index(direction) * len(self.mass)
        own = slice(first + 1, first + len(self.mass))
        return self.stiffness[own, own]


def _spread(weights: FloatArray | BoolArray, count: int) -> FloatArray:
    """(line, count, column · count): `weights`, (line, column), at each of so many levels."""
    table = weights[:, None, :, None] * np.eye(count)[:, None]
    return np.asarray(table.reshape(len(weights), count, weights.shape[1] * count))
