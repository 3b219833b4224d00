"""An event's motion, made ready once for every figure that is read from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.event import Peak
from storeywatch.domain.record import Record
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Direction, Structure
from storeywatch.events.floors import SWAY, Floors, Signals
from storeywatch.events.inertia import Inertia
from storeywatch.events.peaks import lowest_modes, peak_accelerations
from storeywatch.events.shaking import Shaking, trace_shaking
from storeywatch.events.traces import Grid
from storeywatch.instruments.doubts import InstrumentDoubt, below_corner, unlike_filters

CONTEXT = 300.0
"""s either side of the event that are read with it."""
_MARGIN = 20.0
"""s either side of the event that are filtered with it: a tall building rings on."""
_SHAKEN = 0.1
"""A direction with less than this share of the greatest peak was not tested by the event."""
_ISOLATED = 0.4
"""Hz. Isolators are designed for periods of 2.5 s or more, though weak motion finds them stiff."""


@dataclass(frozen=True)
class EventMotion:
    structure: Structure
    baseline: Baseline | None
    """None unless it fits the structure."""
    shaking: Shaking
    peaks: list[Peak]
    near: Record
    """The sound channels in SI, around the event."""
    grid: Grid
    shaken: Record
    """Within the event, with the channels that the checks against one another left out."""

    @classmethod
    def of(
        cls,
        structure: Structure,
        baseline: Baseline | None,
        cleaned: Record,
        span: tuple[float, float],
        faults: Sequence[SensorFault],
    ) -> "EventMotion":
        """`cleaned` is in SI with no glitches, and `span` is the event's [start, end)."""
        start, end = span
        if baseline and structure.difference_from(baseline.structure):
            baseline = None
        sound = cleaned.without([fault.channel for fault in faults])
        # A clipped channel still tells when it shook, and how hard at least.
        felt = cleaned.without([fault.channel for fault in faults if fault.kind != "clipped"])
        shaking = trace_shaking(structure, felt, start, end)
        clipped = [fault.channel for fault in faults if fault.kind == "clipped"]
        peaks = peak_accelerations(structure, felt.between(start, end), shaking, clipped)
        near = sound.between(start - _MARGIN, max(end, min(end + _MARGIN, shaking.horizon)))
        grid = Grid.over(near, near.start, near.end)
        shaken = cleaned.without([f.channel for f in faults if f.kind not in ("gain", "skew")])
        return cls(structure, baseline, shaking, peaks, near, grid, shaken.between(start, end))

    @cached_property
    def doubts(self) -> dict[Direction, InstrumentDoubt]:
        """Of the directions whose sensors' filters may hide a drift, or feign one."""
        return {
            direction: doubt
            for direction in SWAY
            for test in (unlike_filters, below_corner)
            if (doubt := test(self.structure, self.shaken, direction, self.frequency(direction)))
        }

    @cached_property
    def signals(self) -> Signals:
        return Signals.of(self.structure, self.near, self.grid, self.shaking)

    @cached_property
    def floors(self) -> Floors:
        return Floors(self.structure, self.signals)

    @cached_property
    def inertia(self) -> dict[Direction, Inertia]:
        floors = Floors(self.structure, self.signals, forces=True)
        return {direction: Inertia(floors, direction, self.grid.rate) for direction in SWAY}

    @cached_property
    def modes(self) -> dict[Direction, list[float]]:
        """Hz: the lowest that this record shows."""
        return {
            direction: lowest_modes(
                self.structure, self.near, self.grid, direction, self.shaking.eased
            )
            for direction in SWAY
        }

    @property
    def directions(self) -> list[Direction]:
        """Those with sensors above the ground, unless the ground shows that they hardly moved."""
        structure, peaks = self.structure, self.peaks
        greatest = max((peak.acceleration for peak in peaks if not peak.level), default=0.0)
        slight = min(_SHAKEN * greatest, structure.monitor.trigger)
        return [
            direction
            for direction in SWAY
            if any(c.level and c.direction == direction for c in structure.motion_channels)
            and max((p.acceleration for p in peaks if p.direction == direction), default=np.inf)
            >= slight
        ]

    def first_modes(self, direction: Direction) -> list[float]:
        """Hz: the first mode in this record and that in the baseline, where each is known."""
        healthy = self._healthy_first_modes.get(direction)
        return [*self.modes[direction][:1], *([healthy] if healthy else [])]

    @cached_property
    def _healthy_first_modes(self) -> dict[Direction, float]:
        if not (self.baseline and self.baseline.model):
            return {}
        healthy = self.baseline.model.expectation(self.baseline.structure)
        return {
            SWAY[axis]: healthy.modes[at].frequency for axis, at in healthy.fundamentals.items()
        }

    def frequency(self, direction: Direction) -> float:
        """Hz. Too low is the safe side: a filter set by a higher mode would cut into the first."""
        storeys, known = self.structure.storeys, self.first_modes(direction)
        stiffest = 20 / max(len(storeys), 3)  # 0.05 s a storey, where 0.1 s is usual
        isolated = _ISOLATED if any(storey.isolator for storey in storeys) else np.inf
        return float(min(stiffest, isolated, self.grid.rate / 4, *(known or [stiffest / 2])))
