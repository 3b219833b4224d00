"""One direction's motion over a stretch of time, and what excites it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from storeywatch.assessment.healthy import GROUND
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Direction, Structure
from storeywatch.ingest.motions import FEWEST_SAMPLES, motions
from storeywatch_models.modal.excitation import ground_share
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import ACCELERATION, Motion

_BLOCK = 2.0
"""s over which the response's size is taken."""
BURST = 5.0
"""Response, as a multiple of the usual, that marks shaking. Steady vibration never reaches it."""
_AROUND_A_BURST = 10.0
"""s before and after, in which the response is still far from steady."""
_SHORTEST_CALM = 60.0
"""s that are worth more without the shaking than with it."""
_SHARE_WHEN_SHAKEN = 0.3
"""Of the response, that a shaking ground must drive. Cheap sensors on a real frame give 0.5."""
_SHARE_WHEN_QUIET = 0.8
"""The same for a quiet ground. With less, the modes of a long span tell more."""
_LONGEST_DRIVEN = 120.0
"""s that are fitted through the ODE: the strong part of any earthquake."""
_SHORTEST_DRIVEN = 4.0
"""s."""
_FILLED = (0.5, 0.75)
"""Share of a span that its energy fills: most earthquakes stay below the first, and wind or a shake
table's noise above the second."""


@dataclass(frozen=True)
class Stretch:
    names: tuple[str, ...]
    """The channel of each measured column."""
    spans: tuple[tuple[float, Motion], ...]
    """The start time and motion of each part that has no gap; at least one."""
    trigger: float
    """Ground acceleration, m/s², that counts as shaking."""

    @classmethod
    def of(cls, structure: Structure, record: Record, direction: Direction) -> Self | None:
        """From a record in SI; None if nothing above the ground moves."""
        still = {name for name, series in record.channels.items() if not np.ptp(series.values)}
        spans = motions(structure, record.without(still), direction)
        if not spans:
            return None
        parts = tuple((start, motion) for start, _, motion in spans)
        return cls(spans[0][1], parts, structure.monitor.trigger)

    @property
    def motions(self) -> list[Motion]:
        return [motion for _, motion in self.spans]

    @property
    def channels(self) -> tuple[str, ...]:
        """Those of its mode shapes."""
        return self.names if self.spans[0][1].ground is None else (*self.names, GROUND)

    @property
    def start(self) -> float:
        return self.spans[0][0]

    @property
    def end(self) -> float:
        return self.spans[-1][0] + self.spans[-1][1].duration

    @property
    def duration(self) -> float:
        """s of samples."""
        return sum(motion.duration for motion in self.motions)

    def between(self, start: float, end: float) -> Self | None:
        """The samples in [start, end); None if there are too few."""
        parts = []
        for first, motion in self.spans:
            edges = np.ceil((np.array([start, end]) - first) * motion.rate - 1e-3)
            low, high = edges.clip(0, len(motion.measured)).astype(int)
            if high - low >= FEWEST_SAMPLES:
                parts.append((first + low / motion.rate, _cut(motion, low, high)))
        return replace(self, spans=tuple(parts)) if parts else None

    def sizes(self) -> tuple[FloatArray, FloatArray]:
        """The end time of each short block, and the top channel's standard deviation in it."""
        ends, sizes = [], []
        for start, motion in self.spans:
            top = motion.measured[:, np.argmax(motion.levels)]
            length = min(max(round(_BLOCK * motion.rate), 2), len(top))
            blocks = top[: len(top) // length * length].reshape(-1, length)
            ends.append(start + np.arange(1, len(blocks) + 1) * length / motion.rate)
            sizes.append(blocks.std(axis=1))
        return np.concatenate(ends), np.concatenate(sizes)

    def calm(self) -> Self:
        """Without its bursts, which would outweigh the rest; itself if little else is left."""
        ends, sizes = self.sizes()
        bursts = ends[sizes > BURST * np.median(sizes)]
        resumed = [self.start, *(bursts + _AROUND_A_BURST)]
        paused = [*(bursts - _AROUND_A_BURST), self.end]
        parts = [self.between(*times) for times in zip(resumed, paused, strict=True)]
        calm = replace(self, spans=tuple(span for part in parts if part for span in part.spans))
        return calm if calm.duration >= _SHORTEST_CALM else self

    @property
    def unmeasured_shaking(self) -> float:
        """From 0 to 1: how much it is like an earthquake that no ground sensor recorded."""
        if GROUND in self.channels:
            return 0.0
        motion = max(self.motions, key=lambda motion: motion.measured.var())
        top = np.argmax(motion.levels)
        steps = int(ACCELERATION - motion.order[top])
        peak = np.ptp(np.diff(motion.measured[:, top], steps)) * motion.rate**steps / 2
        if peak < self.trigger:
            return 0.0
        # Differences favour the higher modes. The first swells and fades in a steady wind too.
        power = np.diff(motion.measured, axis=0) ** 2
        power = (power / (power.mean(axis=0) + np.finfo(float).tiny)).sum(axis=1)
        blocks = np.add.reduceat(power, np.arange(0, len(power), round(_BLOCK * motion.rate) or 1))
        return float(np.interp(blocks.mean() ** 2 / np.mean(blocks**2), _FILLED, (1, 0)))

    @cached_property
    def driven(self) -> Motion | None:
        """The strongest part, if the measured ground motion is what drives it."""
        parts = [
            _strongest(motion) for motion in self.motions if motion.duration >= _SHORTEST_DRIVEN
        ]
        if not parts:
            return None
        motion = max(parts, key=lambda part: part.duration * part.measured[:, -1].var())
        if motion.ground is None:
            return None
        shaken = np.abs(motion.ground - motion.ground.mean()).max() >= self.trigger
        needed = _SHARE_WHEN_SHAKEN if shaken else _SHARE_WHEN_QUIET
        return motion if ground_share(motion) >= needed else None


def _cut(motion: Motion, first: int, last: int) -> Motion:
    ground = None if motion.ground is None else motion.ground[first:last]
    return replace(motion, ground=ground, measured=motion.measured[first:last])


def _strongest(motion: Motion) -> Motion:
    length = round(_LONGEST_DRIVEN * motion.rate)
    if len(motion.measured) <= length:
        return motion
    top = motion.measured[:, np.argmax(motion.levels)]
    energy = np.cumsum((top - top.mean()) ** 2)
    held = energy[length:] - energy[:-length]
    # Many places hold all of a short earthquake: take one that leaves it clear of both ends.
    best = np.flatnonzero(held >= 0.999 * held.max())
    first = int(best[len(best) // 2])
    return _cut(motion, first, first + length)
