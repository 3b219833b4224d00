"""The vertical lines along which drift is measured: through sensors, and at the plan's edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import optimize, spatial

from storeywatch.domain.results import Side
from storeywatch.domain.structure import Direction
from storeywatch.events.floors import Floors, Level, Weights
from storeywatch.events.traces import stretches
from storeywatch.ingest.motions import FEWEST_SAMPLES
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.drift import high_passed


@dataclass(frozen=True)
class Line:
    lower: Weights
    upper: Weights
    position: float | None = None
    """m along the other axis."""
    edge: Side | None = None

    @property
    def drift(self) -> Weights:
        return self.upper - self.lower


@dataclass(frozen=True)
class Run:
    """The storeys between two neighbouring levels that have sensors, in one direction."""

    lower: Level
    upper: Level
    lines: tuple[Line, ...]
    partial: bool = False
    """Some of the sensors have no line, or the twist is unknown: the plan may have drifted more."""
    interpolated: bool = False
    """The twist of one of its floors was taken from others."""

    @property
    def storeys(self) -> list[int]:
        return list(range(self.lower.number + 1, self.upper.number + 1))


def find_runs(floors: Floors, direction: Direction, rate: float, frequency: float) -> list[Run]:
    """Bottom to top. The signals are at `rate` Hz, and `frequency` is roughly the first mode's."""
    return [
        _across_the_plan(floors, lower, upper)
        if floors.twists(lower) and floors.twists(upper)
        else _between_sensors(floors, lower, upper, rate, frequency)
        for lower, upper in _neighbours(floors.levels[direction], direction)
    ]


def follow_up(runs: Sequence[Run], line: Line) -> list[Weights]:
    """The points of `line` on its upper level and, as far as the `runs` continue it, above."""
    points = [line.upper]
    for run in runs:
        points += [one.upper for one in run.lines if np.array_equal(one.lower, points[-1])][:1]
    return points


def _neighbours(levels: list[Level], direction: Direction) -> list[tuple[Level, Level]]:
    """A level with gaps is passed over if two better ones can bridge it.

    With no ground sensor, relative and absolute levels cannot be compared.
    """
    missed = [level.missed for level in levels]
    levels = [
        level
        for place, (level, own) in enumerate(zip(levels, missed, strict=True))
        if own <= max(min(missed[:place], default=own), min(missed[place + 1 :], default=own))
    ]
    origin = Level(0, direction, (), relative=True, missed=0)
    if not levels or levels[0].number:
        relative = [origin, *(level for level in levels if level.relative)]
        return [*pairwise(relative), *pairwise(level for level in levels if not level.relative)]
    if len(levels) > 1 and levels[1].relative:
        levels = [origin, *levels[1:]]
    return list(pairwise(levels))


def _across_the_plan(floors: Floors, lower: Level, upper: Level) -> Run:
    low, high = floors.edges(upper.direction)
    edges: dict[float, Side] = {low: "low", high: "high"} if low < high else {}
    sensed = {floors.position(row, upper.direction) or 0.0 for row in upper.rows}
    return Run(
        lower,
        upper,
        tuple(
            Line(
                floors.at(lower, position),
                floors.at(upper, position),
                position,
                edges.get(position),
            )
            for position in sorted({*edges, *sensed})
        ),
        partial=not floors.twist_bounded(upper),
        interpolated=not (floors.twist_measured(lower) and floors.twist_measured(upper)),
    )


def _between_sensors(
    floors: Floors, lower: Level, upper: Level, rate: float, frequency: float
) -> Run:
    """Each sensor is paired with the one that moves most like it, which stands nearest below it.

    Any other pairing would count the twist of the whole building below as this run's drift. The
    ground hardly twists, so one sensor there can serve several lines.
    """
    direction = upper.direction
    above = [floors.at_sensor(upper, row) for row in upper.rows]
    places = [floors.position(row, direction) for row in upper.rows]
    below = [floors.at_sensor(lower, row) for row in lower.rows]
    if not lower.number and len(below) < len(above):
        feet = [floors.at(lower, place) for place in places]
        return Run(lower, upper, tuple(map(Line, feet, above, places)))
    motions = np.array([floors.signals.motion(weights) for weights in (*below, *above)])
    costs = _sway_distances(motions, len(below), rate, frequency)
    lines = tuple(
        Line(below[foot], above[head], places[head])
        for foot, head in zip(*optimize.linear_sum_assignment(costs), strict=True)
    )
    return Run(lower, upper, lines, partial=bool(lower.number) and len(below) != len(above))


def _sway_distances(motions: FloatArray, count: int, rate: float, frequency: float) -> FloatArray:
    """(below, above): the squared difference in sway between the first `count` and the rest."""
    shared = max(
        stretches(motions.sum(axis=0)), key=lambda s: s.stop - s.start, default=slice(0, 0)
    )
    if len(motions) == 2 or shared.stop - shared.start < FEWEST_SAMPLES:
        return 1 - np.eye(count, len(motions) - count)
    sway = high_passed(motions[:, shared].T, rate, frequency / 2).T
    return np.asarray(spatial.distance.cdist(sway[:count], sway[count:], "sqeuclidean"))
