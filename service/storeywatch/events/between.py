"""The observer between sensors, set up for an event: its model, its channels and its lines."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from storeywatch.domain.layout import sketch_of
from storeywatch.domain.results import Side
from storeywatch.domain.structure import Channel, Direction
from storeywatch.events.floors import SWAY, Weights, sway_direction
from storeywatch.events.motion import EventMotion
from storeywatch.events.traces import on_grid, stretches
from storeywatch.ingest.motions import ORDERS
from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.pnode.observer import FITTED, GUESSED, ROUNDS, LineMotion, Observed, observe
from storeywatch_models.pnode.observer_guesses import guessed_models
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.storey import FEWEST_CYCLES
from storeywatch_models.signals.vibration import Vibration

_MOST_LEVELS = 8
"""That the observer reads, to bound the work. The others still measure their own runs."""
_PROVISIONAL_ROUNDS = 3
"""Of the fit, while the shaking goes on and the verdict is wanted at once."""


@dataclass(frozen=True)
class Between:
    motion: EventMotion
    observed: Observed
    channels: list[Channel]
    span: slice
    """Of the event's grid."""
    arms: dict[str, float]
    """m: what each channel reads of a radian of twist, as the model has it."""
    guessed: bool
    """Whether the model rests on this record alone."""
    _along: dict[tuple[Direction, float], LineMotion] = field(default_factory=dict)

    @classmethod
    def of(cls, motion: EventMotion, *, provisional: bool) -> Self | None:
        """None if no floor has enough samples."""
        channels, grid = _channels(motion), motion.grid
        if not channels:
            return None
        orders = np.array([ORDERS[channel.quantity] for channel in channels])
        samples = np.array(
            [
                on_grid(channel, motion.near.channels[channel.name], grid, int(order))
                for channel, order in zip(channels, orders, strict=True)
            ]
        )
        lowest = min(motion.frequency(d) for d in SWAY if d in map(sway_direction, channels))
        spans = stretches(samples.sum(axis=0))
        spans = [
            one for one in spans if (one.stop - one.start) / grid.rate * lowest >= FEWEST_CYCLES / 2
        ]
        span = max(spans, key=lambda one: float(np.ptp(samples[-1, one])), default=None)
        if span is None or not np.ptp(samples[:, span], axis=1).all():
            return None
        arms, models = _healthy(motion, channels) or ({}, _guessed(motion, channels))
        sensors = models[0].building.sensors
        vibration = Vibration(
            grid.rate, samples[:, span], sensors.levels, sensors.axes, orders, sensors.relative
        )
        observed = observe(
            models,
            vibration,
            spread=FITTED if arms else GUESSED,
            lowest=lowest,
            rounds=_PROVISIONAL_ROUNDS if provisional else ROUNDS,
        )
        guessed = not arms
        if guessed:
            every = list(motion.signals.channels)
            names = (channel.name for channel in every)
            arms = dict(
                zip(names, sketch_of(motion.structure, every).sensors.arms.tolist(), strict=True)
            )
        return cls(motion, observed, channels, span, arms, guessed)

    def covers(self, direction: Direction) -> bool:
        return any(c.level and sway_direction(c) == direction for c in self.channels)

    @property
    def twists(self) -> bool:
        return bool(self.observed.fit.healthy.building.geometry.plan)

    def arm(self, weights: Weights) -> float:
        """m: of the line through a point of a floor."""
        pairs = zip(weights, self.motion.signals.channels, strict=False)
        return float(sum(share * self.arms.get(c.name, 0.0) for share, c in pairs if c.level))

    def lines(self, direction: Direction) -> list[tuple[Side | None, float]]:
        """The edge and arm of each line that may drift most: the plan's edges where they are
        known, and otherwise the outermost sensors'."""
        own = [c for c in self.channels if c.level and sway_direction(c) == direction]
        axis, edges = SWAY.index(direction), self.motion.structure.edges
        if not self.twists:
            return [(None, 0.0)]
        if edges and all(channel.position for channel in own):
            # The model's arms are about the centre of mass, which it has learnt.
            given = sketch_of(self.motion.structure, own).sensors.arms
            shift = np.mean([self.arms[channel.name] for channel in own] - given)
            half = np.ptp(edges[1 - axis]) / 2 * (1 if axis else -1)
            return [("low", float(shift - half)), ("high", float(shift + half))]
        arms = [self.arms[channel.name] for channel in own]
        return [(None, arm) for arm in sorted({min(arms), max(arms)})]

    def along(self, direction: Direction, arm: float) -> LineMotion:
        if (direction, arm) not in self._along:
            self._along[direction, arm] = self.observed.along(SWAY.index(direction), arm)
        return self._along[direction, arm]

    def on_grid(self, values: FloatArray) -> FloatArray:
        """(time,), with NaN outside the observer's span."""
        whole = np.full(len(self.motion.grid.time), np.nan)
        whole[self.span] = values
        return whole

    def shear(self, direction: Direction, storey: int) -> FloatArray:
        """(time,), N; per kg of a floor if the structure gives no masses."""
        masses = self.observed.fit.healthy.building.mass[1:]
        scale = self.motion.inertia[direction].masses.sum() / masses.sum()
        return self.on_grid(scale * self.observed.shears(SWAY.index(direction))[storey - 1])


def _channels(motion: EventMotion) -> list[Channel]:
    """From the ground up: those that missed least, in directions that have one on a floor."""
    signals, chosen = motion.signals, []
    missed = dict(
        zip(
            (c.name for c in signals.channels),
            map(signals.missed, signals.displacements),
            strict=True,
        )
    )
    for direction in SWAY:
        own = [c for c in signals.channels if sway_direction(c) == direction]
        fewest = min((missed[c.name] for c in own if c.level), default=-1)
        chosen += [channel for channel in own if missed[channel.name] <= fewest]
    levels = sorted({channel.level or 0 for channel in chosen})
    kept = {levels[round(at)] for at in np.linspace(0, len(levels) - 1, _MOST_LEVELS) if levels}
    for direction in SWAY:
        kept.add(max((c.level or 0 for c in chosen if sway_direction(c) == direction), default=0))
    return sorted((c for c in chosen if c.level in kept), key=lambda channel: channel.level or 0)


def _healthy(
    motion: EventMotion, channels: list[Channel]
) -> tuple[dict[str, float], list[Dynamics]] | None:
    """The baseline's arms and its model, unless that lacks a channel or does not fit its modes."""
    model = motion.baseline and motion.baseline.model
    if not (model and model.located and {c.name for c in channels} <= set(model.channels)):
        return None
    healthy = model.expectation(motion.structure).dynamics
    rows = np.array([model.channels.index(channel.name) for channel in channels])
    sensors = healthy.building.sensors
    held = healthy.fixed_base or not channels[0].level
    arms = dict(zip(model.channels, sensors.arms.tolist(), strict=True))
    return arms, [Dynamics(healthy.building.seen_by(sensors.select(rows)), held)]


def _guessed(motion: EventMotion, channels: list[Channel]) -> list[Dynamics]:
    sketch = sketch_of(motion.structure, channels)
    firsts = {
        axis: min(motion.first_modes(SWAY[axis]), default=motion.frequency(SWAY[axis]))
        for axis in sketch.geometry.directions
    }
    return guessed_models(sketch, firsts)
