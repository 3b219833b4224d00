"""Peak drift between each pair of neighbouring levels that have sensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from storeywatch.domain.event import Drift
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.events.drift_limits import drift_limit
from storeywatch.events.shaking import Shaking
from storeywatch.events.traces import Grid, on_grid, present, stretches
from storeywatch.ingest.motions import ORDERS
from storeywatch_models.signals.arrays import BoolArray, FloatArray
from storeywatch_models.signals.drift import DriftHistory, recover_drift
from storeywatch_models.signals.motion import DISPLACEMENT

_FEWEST_CYCLES = 4
"""Of the first mode, in a stretch between gaps. In fewer, sway cannot be told from trend."""
_NEAR_SHAKING = 5.0
"""s. A gap this near the strong motion that was seen may hold more of it."""
_RAGGED = 0.5
"""s."""
_TOLERABLE_ERROR = 0.3
"""Of the peak drift. A greater error matters if it could put the peak either side of the limit."""
_ERROR_MARGIN = 1.5
"""The error is itself an estimate."""
_HIDDEN_SLIP = 3.0
"""Times the slip that is seen, which the filter may hide: it halves a step, and flattens a ramp."""
_SLIPPED = "part of it looks permanent, as when a storey yields, and that part reads low"
_DISTURBED = "noise, a knock or a tilt of one sensor could have made much of that"
_MISMATCH = "its two sensors disagree in gain, sign or clock"
_BACKWARDS = "it or its neighbour leans against its own shear, as when sensors are swapped"


@dataclass(frozen=True)
class _Level:
    number: int
    channels: tuple[Channel, ...]
    """Alike in quantity and in being relative; none for the ground as the origin of those."""
    displacement: FloatArray
    """(time,), m; NaN in gaps."""

    @property
    def relative(self) -> bool:
        return all(channel.relative for channel in self.channels)


@dataclass(frozen=True)
class Sway:
    """One direction of an event, and what its drifts are measured on."""

    structure: Structure
    direction: Direction
    frequency: float
    """Hz, of the first mode, roughly."""
    grid: Grid
    shaking: Shaking

    def drifts(self, record: Record) -> list[Drift]:
        """Bottom to top, from the sound channels of a record in SI."""
        levels = self._levels(record)
        ground = levels[0] if levels and not levels[0].number else None
        pairs = _pairs(levels, ground, len(self.grid.time))
        histories = [self._histories(lower, upper, levels, ground) for lower, upper in pairs]
        backwards = [any(history.backwards for _, history in parts) for parts in histories]
        drifts = []
        for place, (pair, parts) in enumerate(zip(pairs, histories, strict=True)):
            doubt = _BACKWARDS if any(backwards[max(0, place - 1) : place + 2]) else None
            if any(history.mismatched for _, history in parts):
                doubt = _MISMATCH
            if parts:
                drifts.append(self._drift(*pair, parts, doubt))
        return drifts

    @property
    def _strong(self) -> BoolArray:
        """When a gap could hide the peak, (time,). Channels start and end a little apart."""
        time = self.grid.time
        first = max(self.shaking.onset - _NEAR_SHAKING, time[0] + _RAGGED)
        return np.asarray(
            (time > first) & (time < min(self.shaking.eased + _NEAR_SHAKING, time[-1] - _RAGGED))
        )

    def _missed(self, values: FloatArray) -> int:
        return int(np.isnan(values[self._strong]).sum())

    def _levels(self, record: Record) -> list[_Level]:
        """Those with sensors, but for a level with gaps that two better ones can bridge."""
        channels = present(self.structure, record, self.direction)
        levels = [
            self._level(number, [c for c in channels if c.level == number], record)
            for number in sorted({channel.level or 0 for channel in channels})
        ]
        missed = [self._missed(level.displacement) for level in levels]
        return [
            level
            for place, (level, own) in enumerate(zip(levels, missed, strict=True))
            if own <= max(min(missed[:place], default=own), min(missed[place + 1 :], default=own))
        ]

    def _level(self, number: int, channels: Sequence[Channel], record: Record) -> _Level:
        """The mean of the level's most complete channels that need least integration."""
        motion = {
            c.name: on_grid(c, record.channels[c.name], self.grid, DISPLACEMENT) for c in channels
        }
        ranks = [(self._missed(motion[c.name]), ORDERS[c.quantity], c.relative) for c in channels]
        best = tuple(c for c, rank in zip(channels, ranks, strict=True) if rank == min(ranks))
        return _Level(number, best, np.mean([motion[channel.name] for channel in best], axis=0))

    def _histories(
        self, lower: _Level, upper: _Level, levels: list[_Level], ground: _Level | None
    ) -> list[tuple[slice, DriftHistory]]:
        """The drift in each stretch between gaps."""
        difference = upper.displacement - lower.displacement
        used = [*lower.channels, *upper.channels]
        if ground and lower.relative != upper.relative:
            difference = difference + (upper.relative - lower.relative) * ground.displacement
            used += ground.channels
        direct = all(channel.quantity == "displacement" for channel in used)
        parts = []
        for span in stretches(difference):
            if direct:
                parts.append((span, self._measured(difference, span)))
            elif (span.stop - span.start) / self.grid.rate * self.frequency >= _FEWEST_CYCLES:
                history = recover_drift(
                    difference[span],
                    self.grid.rate,
                    self.frequency,
                    lower=None if lower.relative or upper.relative else lower.displacement[span],
                    carried=self._carried(upper, levels, span),
                )
                parts.append((span, history))
        return parts

    def _measured(self, difference: FloatArray, span: slice) -> DriftHistory:
        """From where the storey stood before the shaking, so that a permanent lean counts."""
        known = np.isfinite(difference)
        before = difference[known & (self.grid.time < self.shaking.onset)]
        rest = np.median(before if len(before) else difference[known])
        return DriftHistory(difference[span] - rest)

    def _carried(self, upper: _Level, levels: list[_Level], span: slice) -> FloatArray | None:
        """Absolute displacement of the centre of the floors from `upper` up, (time,), m."""
        known = [
            level
            for level in levels
            if level.number >= upper.number
            and not level.relative
            and np.isfinite(level.displacement[span]).all()
        ]
        if not known:
            return None
        floors = np.arange(upper.number, len(self.structure.storeys) + 1)
        masses = np.array([self.structure.storeys[floor - 1].mass or 1.0 for floor in floors])
        numbers = [level.number for level in known]
        shares = [np.interp(floors, numbers, unit) @ masses for unit in np.eye(len(known))]
        return np.average([level.displacement[span] for level in known], axis=0, weights=shares)

    def _drift(
        self,
        lower: _Level,
        upper: _Level,
        parts: list[tuple[slice, DriftHistory]],
        doubt: str | None,
    ) -> Drift:
        sizes = np.full(len(self.grid.time), np.nan)
        for span, history in parts:
            sizes[span] = np.abs(history.drift)
        storeys = list(range(lower.number + 1, upper.number + 1))
        height = sum(self.structure.storeys[number - 1].height for number in storeys)
        peak = int(np.nanargmax(sizes))
        ratio, limit = float(sizes[peak]) / height, drift_limit(self.structure, storeys)
        history = next(history for span, history in parts if span.start <= peak < span.stop)
        doubt = doubt or _doubt_near_limit(history, ratio * height, limit * height)
        whole = not (self._missed(sizes) or self.shaking.missed_start or self.shaking.missed_end)
        return Drift(
            storeys=storeys,
            direction=self.direction,
            peak_ratio=ratio,
            time=float(self.grid.time[peak]),
            limit=limit,
            exceeded=ratio > limit and not doubt,
            complete=whole,
            doubt=doubt,
            corner=history.corner,
            channels=[channel.name for channel in (*lower.channels, *upper.channels)],
        )


def _doubt_near_limit(history: DriftHistory, peak: float, limit: float) -> str | None:
    """Why the true peak may lie on the other side of the limit; both in m."""
    if (
        history.error > _TOLERABLE_ERROR * peak
        and abs(peak - limit) < _ERROR_MARGIN * history.error
    ):
        return _DISTURBED
    if peak <= limit < peak + _HIDDEN_SLIP * history.slip:
        return _SLIPPED
    return None


def _pairs(levels: list[_Level], ground: _Level | None, count: int) -> list[tuple[_Level, _Level]]:
    """Neighbours. With no ground sensor, relative and absolute levels cannot be compared."""
    origin = _Level(0, (), np.zeros(count))
    if ground is None:
        relative = [origin, *(level for level in levels if level.relative)]
        return [*pairwise(relative), *pairwise(level for level in levels if not level.relative)]
    if len(levels) > 1 and levels[1].relative:
        levels = [origin, *levels[1:]]
    return list(pairwise(levels))
