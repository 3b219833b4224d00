"""The motion of any point of a floor, as a weighted sum of the channels.

A floor is rigid in its plane: it moves in x and y, and twists. What one floor's sensors cannot
tell, such as its twist, is interpolated from the floors below and above.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch.domain.record import Record
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.events.shaking import Shaking
from storeywatch.events.traces import Grid, on_grid
from storeywatch.ingest.motions import ORDERS
from storeywatch_models.signals.arrays import BoolArray, FloatArray
from storeywatch_models.signals.motion import DISPLACEMENT

SWAY: tuple[Direction, ...] = ("x", "y")

Weights = FloatArray
"""(channel + 2,). The last two are of the ground's x and y, where no sensor measures them."""

_NEAR_SHAKING = 5.0
"""s. A gap this near the strong motion that was seen may hold more of it."""
_RAGGED = 0.5
"""s. Channels start and end this far apart."""
_SHORTEST_LEVER = 0.1
"""The least lever arm, over the plan's longer side. Twist from a shorter one would carry the
sensors' errors to the edges magnified more than five times."""
_SPANNED = 0.25
"""The least ratio of singular values. Two axes less than 28° apart measure only one direction."""
_ROUNDING = 1e-9


def sway_direction(channel: Channel) -> Direction | None:
    """The direction that a channel's axis lies nearest to; None unless it is horizontal."""
    x, y = map(abs, channel.axis)
    return None if not x + y else channel.direction if x == y else "x" if x > y else "y"


@dataclass(frozen=True)
class Signals:
    """The sound horizontal channels of an event, as displacements on one grid."""

    channels: tuple[Channel, ...]
    displacements: FloatArray
    """(channel, time), m, with the errors of integration; NaN in gaps."""
    strong: BoolArray
    """(time,): when a gap could hide the peak."""

    @classmethod
    def of(cls, structure: Structure, record: Record, grid: Grid, shaking: Shaking) -> "Signals":
        """`record` is in SI."""
        channels = [c for c in structure.channels if any(c.axis) and c.name in record.channels]
        rows = [on_grid(c, record.channels[c.name], grid, DISPLACEMENT) for c in channels]
        first = max(shaking.onset - _NEAR_SHAKING, grid.time[0] + _RAGGED)
        last = min(shaking.eased + _NEAR_SHAKING, grid.time[-1] - _RAGGED)
        strong = (grid.time > first) & (grid.time < last)
        return cls(tuple(channels), np.reshape(rows, (len(channels), len(grid.time))), strong)

    def missed(self, values: FloatArray) -> int:
        """How many samples of the strong motion `values`, (time,), lacks."""
        return int(np.isnan(values[self.strong]).sum())

    def used(self, weights: Weights) -> list[Channel]:
        return [self.channels[row] for row in np.flatnonzero(np.abs(weights[:-2]) > _ROUNDING)]

    def known(self, weights: Weights) -> bool:
        """Whether it needs no motion of the ground that went unmeasured."""
        return bool(np.abs(weights[-2:]).max() < _ROUNDING)

    def motion(self, weights: Weights) -> FloatArray:
        """(time,), m. An unmeasured ground counts as still."""
        rows = np.flatnonzero(np.abs(weights[:-2]) > _ROUNDING)
        return np.asarray(weights[rows] @ self.displacements[rows])


@dataclass(frozen=True)
class Level:
    """The channels of one level that are used for one direction."""

    number: int
    direction: Direction
    rows: tuple[int, ...]
    """In `Signals`. None for the ground, as the origin of relative channels."""
    relative: bool
    missed: int
    """Samples of the strong motion."""


class Floors:
    """On each level, the most complete channels count. Among those, it is the ones that need
    least integration, or with `forces`, least differentiation."""

    def __init__(self, structure: Structure, signals: Signals, *, forces: bool = False) -> None:
        self.structure, self.signals = structure, signals
        placed = [c.position for c in structure.channels if c.level and c.position and any(c.axis)]
        corners = np.array([(0, 0), structure.plan] if structure.plan else placed or [(0, 0)])
        self._extent = np.array([corners.min(axis=0), corners.max(axis=0)], dtype=float)
        self._elevations = np.cumsum([0.0, *(storey.height for storey in structure.storeys)])
        self._unit = np.eye(len(signals.channels) + 2)
        self.levels = {direction: self._choose(direction, forces) for direction in SWAY}
        self._rows: dict[bool, dict[int, list[int]]] = {False: {}, True: {}}
        for level in sorted((*self.levels["x"], *self.levels["y"]), key=lambda one: one.number):
            self._rows[level.relative].setdefault(level.number, []).extend(level.rows)
        self._twists = {kind: self._measured_twists(rows) for kind, rows in self._rows.items()}
        self._rigid = {kind: self._rigid_motions(kind) for kind in self._rows}

    def _choose(self, direction: Direction, forces: bool) -> list[Level]:
        ranked: dict[int, dict[tuple[int, int, bool], list[int]]] = {}
        for row, channel in enumerate(self.signals.channels):
            if sway_direction(channel) == direction:
                order = ORDERS[channel.quantity] * (-1 if forces else 1)
                rank = self.signals.missed(self.signals.displacements[row]), order, channel.relative
                ranked.setdefault(channel.level or 0, {}).setdefault(rank, []).append(row)
        best = {number: min(ranks.items()) for number, ranks in sorted(ranked.items())}
        return [
            Level(number, direction, tuple(rows), relative, missed)
            for number, ((missed, _, relative), rows) in best.items()
        ]

    def _readings(self, rows: Sequence[int]) -> FloatArray:
        """(row, 3): what each channel reads of a unit of x, of y and of twist about the centre."""
        channels, centre = [self.signals.channels[row] for row in rows], self._extent.mean(axis=0)
        axes = np.array([channel.axis for channel in channels])
        arms = np.array([channel.position or centre for channel in channels]) - centre
        return np.column_stack([axes, arms[:, 0] * axes[:, 1] - arms[:, 1] * axes[:, 0]])

    def _measured_twists(self, levels: dict[int, list[int]]) -> dict[int, Weights]:
        twists, shortest = {}, _SHORTEST_LEVER * np.ptp(self._extent, axis=0).max()
        for number, rows in levels.items():
            if placed := [row for row in rows if self.signals.channels[row].position]:
                readings = self._readings(placed)
                axes, arms = readings[:, :2], readings[:, 2]
                lever = arms - axes @ np.linalg.lstsq(axes, arms)[0]
                if np.linalg.norm(lever) > shortest > 0:
                    twists[number] = lever @ self._unit[placed] / (lever @ lever)
        return twists

    def _between(self, known: dict[int, Weights], number: int) -> Weights:
        """Interpolated by height among the `known` levels, but for those with more gaps."""
        if number in known or not known:
            return known.get(number, np.zeros(len(self._unit)))
        missed = {n: self._missed(weights) for n, weights in known.items()}
        least = min((count for n, count in missed.items() if n), default=0)
        numbers = sorted(n for n in known if missed[n] <= least)
        place = np.interp(self._elevations[number], self._elevations[numbers], range(len(numbers)))
        below, above = known[numbers[int(place)]], known[numbers[int(np.ceil(place))]]
        return np.asarray(below + place % 1 * (above - below))

    @cached_property
    def _gaps(self) -> FloatArray:
        return np.array([*map(self.signals.missed, self.signals.displacements), 0, 0], dtype=float)

    def _missed(self, weights: Weights) -> float:
        return float(self._gaps[np.abs(weights) > _ROUNDING].max(initial=0.0))

    def _rigid_motions(self, relative: bool) -> dict[int, FloatArray]:
        """For each level, (3, weight): its x, y and twist."""
        twists = {0: np.zeros(len(self._unit)), **self._twists[relative]}
        parts, whole = {}, {}
        for number, rows in self._rows[relative].items():
            twist, readings = self._between(twists, number), self._readings(rows)
            solver = np.linalg.pinv(readings[:, :2], rcond=_SPANNED)
            moved = solver @ (self._unit[rows] - np.outer(readings[:, 2], twist))
            parts[number] = twist, moved, solver @ readings[:, :2]
            if np.trace(parts[number][2]) > 1.5:
                whole[number] = moved
        motions = {}
        for number, (twist, moved, seen) in parts.items():
            if number not in whole:
                own = int(np.argmax(np.diag(seen)))
                donors = {n: both[1 - own] for n, both in whole.items()}
                across = self._between(donors, number)
                # With no motion across to allow for, a turned sensor is taken as it reads.
                share = seen[own, own] if donors else np.sqrt(seen[own, own])
                along = (moved[own] - seen[own, 1 - own] * across) / share
                moved = np.array([across, along] if own else [along, across])
            motions[number] = np.vstack([moved, twist])
        return motions

    def edges(self, direction: Direction) -> tuple[float, float]:
        """The positions of the plan's low and high edge, m along the other axis."""
        low, high = self._extent[:, 1 - SWAY.index(direction)]
        return float(low), float(high)

    def position(self, row: int, direction: Direction) -> float | None:
        """Of a channel's line, m along the other axis."""
        place = self.signals.channels[row].position
        return place[1 - SWAY.index(direction)] if place else None

    def twists(self, level: Level) -> bool:
        """Whether its motion is known right across the plan, if only by interpolation."""
        placed = all(self.signals.channels[row].position for row in level.rows)
        return not level.number or (placed and any(self._twists[level.relative]))

    def twist_measured(self, level: Level) -> bool:
        return not level.number or level.number in self._twists[level.relative]

    def twist_bounded(self, level: Level) -> bool:
        """Whether twist is measured on this level or a higher one."""
        return level.number <= max(self._twists[level.relative], default=0)

    def twist(self, level: Level) -> Weights:
        """Radians, anticlockwise."""
        return np.asarray(self._rigid[level.relative][level.number][2])

    def at(self, level: Level, position: float | None = None) -> Weights:
        """The absolute motion on the line at `position`, or through the plan's centre.

        Sensors that stand on the line count before the rigid floor, as a slab may bend.
        """
        if not level.rows:
            return self._ground(level.direction, position)
        rows = [row for row in level.rows if self.position(row, level.direction) == position]
        if rows and position is not None:
            return np.asarray(np.mean([self.at_sensor(level, row) for row in rows], axis=0))
        return self._on_rigid_floor(level, position)

    def at_sensor(self, level: Level, row: int) -> Weights:
        """The absolute motion in the level's direction where that channel stands."""
        [reading] = self._readings([row])
        left = self._unit[row] - reading @ self._rigid[level.relative][level.number]
        rigid = self._on_rigid_floor(level, self.position(row, level.direction))
        along = reading[SWAY.index(level.direction)]
        alone = len(self._rows[level.relative][level.number]) == 1
        return rigid if alone else np.asarray(rigid + left / along)

    def _on_rigid_floor(self, level: Level, position: float | None) -> Weights:
        axis, rigid = SWAY.index(level.direction), self._rigid[level.relative][level.number]
        arm = 0.0 if position is None else position - np.mean(self.edges(level.direction))
        own = rigid[axis] + (arm if axis else -arm) * rigid[2]
        return np.asarray(own + self._ground(level.direction, position) if level.relative else own)

    def _ground(self, direction: Direction, position: float | None) -> Weights:
        levels = self.levels[direction]
        if levels and not levels[0].number:
            return self._on_rigid_floor(levels[0], position)
        return np.asarray(self._unit[SWAY.index(direction) - 2])
