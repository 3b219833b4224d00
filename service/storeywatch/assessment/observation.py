"""A building's horizontal motion over a stretch of time, what excites it, and its modes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from storeywatch.domain.layout import horizontal_channels, sway_directions
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.ingest.motions import FEWEST_SAMPLES, vibrations
from storeywatch_models.evidence.shaking import (
    AROUND_A_BURST,
    BURST,
    Sizes,
    filled,
    peak_acceleration,
)
from storeywatch_models.modal.bands import each_once
from storeywatch_models.modal.excitation import SHARE_WHEN_QUIET, SHARE_WHEN_SHAKEN, ground_share
from storeywatch_models.modal.forced import forced_modes, ringing_modes
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.subspace import ambient_modes
from storeywatch_models.modal.tones import Band, without_machines
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import ACCELERATION
from storeywatch_models.signals.vibration import Vibration

SHORTEST = 8.0
"""s of samples that can be assessed: the shortest window, less a few lost frames."""
_SHORTEST_CALM = 60.0
"""s that are worth more without the shaking than with it."""
_CALM_AFTER = 30.0
"""s after an earthquake that can show whether its softening has passed."""
_LONGEST_DRIVEN = 120.0
"""s that are fitted to the ground's motion: the strong part of any earthquake."""
_SHORTEST_DRIVEN = 4.0
"""s."""
_SHORTEST_STEADY = 30.0
"""s. Over less, the coda of an earthquake is as even as tremor."""
_FILLED = (0.5, 0.75)
"""Share of a span that its energy fills: most earthquakes stay below the first, and wind or a shake
table's noise above the second."""
_BENT_BY_SHAKING = 2.5
"""Times their errors, by which the peaks of an earthquake's own spectrum can move the modes."""


class CannotTellError(Exception):
    """The data do not support an estimate. The message is the reason, for the engineer."""


Span = tuple[float, Vibration]
"""With its start time."""


@dataclass(frozen=True)
class Observation:
    channels: tuple[Channel, ...]
    spans: tuple[Span, ...]
    """Each part that has no gap; at least one."""
    trigger: float
    """Ground acceleration, m/s², that counts as shaking."""
    _modes: dict[tuple[float, float], list[Mode]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, structure: Structure, record: Record, machines: Sequence[Band] = ()) -> Self | None:
        """From a record in SI, less the tones of those `machines`; None if no floor moves."""
        still = {name for name, series in record.channels.items() if not np.ptp(series.values)}
        channels, spans = vibrations(horizontal_channels(structure), record.without(still))
        whole = cls(channels, tuple(spans), structure.monitor.trigger)
        return whole.without_machines(machines) if spans else None

    def without_machines(self, machines: Sequence[Band]) -> Self:
        spans = [
            (start, replace(span, samples=without_machines(span.samples, span.rate, machines)))
            for start, span in self.spans
        ]
        return replace(self, spans=tuple(spans)) if machines else self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @property
    def rate(self) -> float:
        return self.spans[0][1].rate

    @property
    def start(self) -> float:
        return self.spans[0][0]

    @property
    def end(self) -> float:
        return self.spans[-1][0] + self.spans[-1][1].duration

    @property
    def duration(self) -> float:
        """s of samples."""
        return sum(span.duration for _, span in self.spans)

    def between(self, start: float, end: float) -> Self | None:
        """The samples in [start, end); None if there are too few."""
        parts = []
        for first, span in self.spans:
            edges = np.ceil((np.array([start, end]) - first) * span.rate - 1e-3)
            low, high = edges.clip(0, span.samples.shape[1]).astype(int)
            if high - low >= FEWEST_SAMPLES:
                parts.append((first + low / span.rate, span.cut(low, high)))
        return replace(self, spans=tuple(parts)) if parts else None

    def without(self, names: Collection[str]) -> Self | None:
        """None if no channel above the ground is left."""
        rows = [row for row, name in enumerate(self.names) if name not in names]
        if len(rows) == len(self.channels):
            return self
        channels = tuple(self.channels[row] for row in rows)
        spans = tuple((start, span.select(rows)) for start, span in self.spans)
        return replace(self, channels=channels, spans=spans) if sway_directions(channels) else None

    def _top(self, direction: Direction) -> int:
        rows = [row for row, channel in enumerate(self.channels) if channel.direction == direction]
        return max(rows, key=lambda row: self.channels[row].level or 0)

    def roof(self, span: Vibration) -> FloatArray:
        """(direction, time): the highest channel of each, less its mean."""
        roof = span.samples[[self._top(d) for d in sway_directions(self.channels)]]
        return np.asarray(roof - roof.mean(axis=1, keepdims=True))

    def _bursts(self, usual: float) -> FloatArray:
        """The times of shaking. `usual` is the quantile of the response's size that is steady."""
        sizes = Sizes.joined(
            [Sizes.of(self.roof(span), start, span.rate) for start, span in self.spans]
        )
        return sizes.bursts(float(np.quantile(sizes.values, usual)))

    def after_shaking(self) -> Self | None:
        """The calm that follows the last burst; None if there is no burst, or too little calm."""
        bursts = self._bursts(0.1)
        calm = self.between(bursts[-1], self.end) if len(bursts) else None
        return calm if calm and calm.duration >= _CALM_AFTER else None

    def calm(self) -> Self:
        """Without its bursts, which would outweigh the rest; itself if little else is left."""
        bursts = self._bursts(0.5)
        if not len(bursts):
            return self
        resumed = [self.start, *(bursts + AROUND_A_BURST)]
        paused = [*(bursts - AROUND_A_BURST), self.end]
        parts = [self.between(*times) for times in zip(resumed, paused, strict=True)]
        calm = replace(self, spans=tuple(span for part in parts if part for span in part.spans))
        return calm if calm.duration >= _SHORTEST_CALM else self

    @cached_property
    def strongest(self) -> Span | None:
        """The part that holds most of the motion, if any is long enough to fit."""
        parts = [self._strongest(*one) for one in self.spans if one[1].duration >= _SHORTEST_DRIVEN]
        return max(parts, key=lambda one: np.sum(self.roof(one[1]) ** 2), default=None)

    def _strongest(self, start: float, span: Vibration) -> Span:
        length = round(_LONGEST_DRIVEN * span.rate)
        if span.samples.shape[1] <= length:
            return start, span
        energy = np.cumsum(np.sum(self.roof(span) ** 2, axis=0))
        held = energy[length:] - energy[:-length]
        # Many places hold all of a short earthquake: take one that leaves it clear of both ends.
        best = np.flatnonzero(held >= 0.999 * held.max())
        first = int(best[len(best) // 2])
        return start + first / span.rate, span.cut(first, first + length)

    @cached_property
    def _ground(self) -> Vibration | None:
        """Its channels, in the strongest part."""
        rows = [row for row, channel in enumerate(self.channels) if not channel.level]
        return self.strongest[1].select(rows) if self.strongest and rows else None

    @cached_property
    def _shaken(self) -> bool:
        return self._ground is not None and peak_acceleration(self._ground) >= self.trigger

    @cached_property
    def moved_by_ground(self) -> list[Direction]:
        """The directions in which the measured ground motion is what drives the strongest part."""
        if self.strongest is None:
            return []
        span = self.strongest[1]
        grounds = {c.direction: row for row, c in enumerate(self.channels) if not c.level}
        ground = span.samples[list(grounds.values())]
        least = SHARE_WHEN_SHAKEN if self._shaken else SHARE_WHEN_QUIET
        return [
            direction
            for direction in sway_directions(self.channels)
            if direction in grounds
            and ground_share(span.samples[self._top(direction)], ground) >= least
        ]

    @cached_property
    def driven_directions(self) -> list[Direction]:
        """Those in which the building is fitted to the ground's motion: in shaking, and in a weak
        earthquake or its coda. Steady tremor comes with wind, and counts as ambient."""
        if self._ground is None:
            return []
        steady = self.duration >= _SHORTEST_STEADY and filled(self._ground) >= _FILLED[1]
        ambient = not self._shaken and (steady or self.duration > _LONGEST_DRIVEN)
        return [] if ambient else self.moved_by_ground

    @cached_property
    def driven(self) -> bool:
        """Whether the measured ground motion drives most of the building's."""
        if not self.driven_directions or self.strongest is None:
            return False
        power = np.sum(self.roof(self.strongest[1]) ** 2, axis=1)
        driven = np.isin(sway_directions(self.channels), self.driven_directions)
        return bool(power[driven].sum() > 10 * power[~driven].sum())

    @cached_property
    def ambient(self) -> bool:
        """Whether the building vibrates steadily, so that its evidence adds up over time."""
        return not (self.driven or self._rings_down or self._unmeasured_shaking)

    @property
    def motion(self) -> float:
        """m/s², RMS, of the floor channel that moves most in the last span."""
        span = self.spans[-1][1]
        floors = np.flatnonzero(span.levels)
        steps = (ACCELERATION - span.order).tolist()
        return float(
            max(
                np.diff(span.samples[row], steps[row]).std() * span.rate ** steps[row]
                for row in floors
            )
        )

    def modes(self, lowest: float, highest: float) -> list[Mode]:
        """From `lowest` to `highest` Hz, ascending."""
        if (lowest, highest) not in self._modes:
            self._modes[lowest, highest] = self._identify(lowest, highest)
        return self._modes[lowest, highest]

    def _identify(self, lowest: float, highest: float) -> list[Mode]:
        try:
            if self.driven and self.strongest:
                return forced_modes(self.strongest[1], lowest, highest)
            modes = ambient_modes([span for _, span in self.spans], lowest, highest)
            if self._rings_down:  # Too few steady samples for the mode that rings longest.
                below = min((mode.frequency for mode in modes), default=highest)
                ringing = ringing_modes(self.spans[0][1], lowest, highest)
                modes = each_once([*modes, *(m for m in ringing if m.frequency < below)])
        except np.linalg.LinAlgError:  # Samples such as a ramp or a single spike.
            return []
        widening = _BENT_BY_SHAKING**self._unmeasured_shaking
        return [replace(mode, error=mode.error * widening) for mode in modes]

    @cached_property
    def _rings_down(self) -> bool:
        if len(self.spans) > 1 or self.duration > _LONGEST_DRIVEN:
            return False
        early, late = (
            np.sum(half**2) for half in np.array_split(self.roof(self.spans[0][1]), 2, 1)
        )
        return bool(early > BURST * late)

    @cached_property
    def _unmeasured_shaking(self) -> float:
        """From 0 to 1: how much it is like an earthquake whose ground motion is not known."""
        if self.strongest is None or peak_acceleration(span := self.strongest[1]) < self.trigger:
            return 0.0
        return float(np.interp(filled(span), _FILLED, (1, 0)))


def joined(observations: Sequence[Observation]) -> Observation:
    """One with the spans of all, which share their channels."""
    return replace(observations[0], spans=tuple(s for one in observations for s in one.spans))
