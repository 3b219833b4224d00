"""Every storey's drift in one direction: measured where sensors enclose it, and else observed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch.domain.event import Drift, History, StoreyDrift
from storeywatch.domain.structure import Direction
from storeywatch.events.between import Between
from storeywatch.events.drifts import RunDrift, Sway, height_of, rated, side_of
from storeywatch.events.floors import SWAY
from storeywatch.events.levels import drift_level, drift_limit
from storeywatch.events.motion import EventMotion
from storeywatch.events.yielding import Restorer, across_plan, any_yielded, loop_of, with_yielding
from storeywatch_models.pnode.observer import COVERAGE, Slips
from storeywatch_models.pnode.observer_storeys import (
    MeasuredRun,
    StoreyDrifts,
    find_yielding,
    share_out,
)
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.drift import GAIN_ERROR
from storeywatch_models.signals.permanent_set import Residual

_UNSEEN_TWIST = 1.3
"""An edge's drift over that at sensors which do not show the twist. Codes call a building
irregular in torsion from 1.2, and extremely so from 1.4 (ASCE 7, table 12.3-1)."""
_HISTORY_PIECES = 200
"""A history keeps the least and the greatest value of each."""


@dataclass(frozen=True)
class Storeys:
    motion: EventMotion
    between: Between | None
    direction: Direction
    network: Restorer | None
    provisional: bool
    """Whether it still shakes. Yielding is then left for the full analysis."""

    @cached_property
    def _observer(self) -> Between | None:
        return self.between if self.between and self.between.covers(self.direction) else None

    @cached_property
    def _slips(self) -> Slips:
        assert self._observer
        return self._observer.observed.slips(SWAY.index(self.direction))

    @cached_property
    def _heights(self) -> FloatArray:
        return np.array([storey.height for storey in self.motion.structure.storeys])

    @cached_property
    def _unseen_twist(self) -> float:
        """A structure with no plan and sensors along one direction alone is a plane frame."""
        structure = self.motion.structure
        sensed = {c.direction for c in structure.motion_channels if c.level} & set(SWAY)
        return _UNSEEN_TWIST if structure.edges or len(sensed) > 1 else 1.0

    @cached_property
    def _yielded(self) -> list[bool | None]:
        """Of each storey, by the observer."""
        between, motion = self._observer, self.motion
        if self.provisional or not between or not self._whole:
            return [None] * len(self._heights)
        timing = motion.grid.rate, motion.frequency(self.direction)
        lines = [
            find_yielding(between.along(self.direction, arm), self._slips, self._heights, *timing)
            for _, arm in between.lines(self.direction)
        ]
        return [any_yielded(findings) for findings in zip(*lines, strict=True)]

    @cached_property
    def _whole(self) -> bool:
        """Whether the observer saw all of the shaking."""
        between, shaking = self._observer, self.motion.shaking
        if not between or shaking.missed_start or shaking.missed_end:
            return False
        return not self.motion.signals.missed(between.on_grid(np.zeros(1)))

    @cached_property
    def runs(self) -> list[RunDrift]:
        found = Sway(self.motion, self.direction).drifts()
        if self.provisional:
            return found
        above = [one.run for one in found]

        def yielded(storey: int) -> bool | None:
            return self._yielded[storey - 1]

        return [
            with_yielding(self.motion, self._observer, one, above[at + 1 :], yielded, self.network)
            for at, one in enumerate(found)
        ]

    @cached_property
    def _lines(self) -> list[StoreyDrifts]:
        """One for each of the observer's lines."""
        between, motion = self._observer, self.motion
        assert between
        timing = motion.grid.rate, motion.frequency(self.direction)
        sound = [found for found in self.runs if not found.row.doubt]
        return [
            share_out(
                between.along(self.direction, arm),
                self._slips,
                [self._on_line(between, found, arm) for found in sound],
                *timing,
            )
            for _, arm in between.lines(self.direction)
        ]

    def _on_line(self, between: Between, found: RunDrift, arm: float) -> MeasuredRun:
        """The run's nearest measured line, moved to `arm` by the twist that the observer finds."""
        own = slice(found.row.storeys[0] - 1, found.row.storeys[-1])
        nearest = min(found.histories, key=lambda one: abs(between.arm(one.line.upper) - arm))
        here, there = (
            between.along(self.direction, each).drift[own].sum(axis=0)
            for each in (between.arm(nearest.line.upper), arm)
        )
        return MeasuredRun(own, nearest.drift[between.span] + there - here, nearest.residual)

    @cached_property
    def _alone(self) -> dict[int, RunDrift]:
        return {found.row.storeys[0]: found for found in self.runs if len(found.row.storeys) == 1}

    @cached_property
    def rows(self) -> list[StoreyDrift]:
        """From the ground up. A storey lacks one only if the observer has too few samples."""
        return [
            self._measured(self._alone[storey]) if storey in self._alone else self._observed(storey)
            for storey in range(1, len(self._heights) + 1)
            if storey in self._alone or self._observer
        ]

    def _measured(self, found: RunDrift) -> StoreyDrift:
        row, [storey] = found.row, found.row.storeys
        line = max(found.histories, key=lambda history: history.peak)
        # A gain's error carries the whole sway of the floor below into the drift.
        sway = sum(
            one.row.peak_ratio * height_of(self.motion.structure, one.row.storeys)
            for one in self.runs
            if one.row.storeys[-1] <= storey
        )
        errors = [GAIN_ERROR * sway, GAIN_ERROR * line.peak, line.at_peak[1].error / COVERAGE]
        if line.residual and row.yielded:
            errors.append(line.residual.error)
        margin = COVERAGE * float(np.linalg.norm(errors)) / self._heights[storey - 1]
        edges = any(one.edge for one in row.lines) and not (found.run.partial or row.estimated)
        high = (row.peak_ratio + margin) * (1 if edges else self._unseen_twist)
        fields = {name: getattr(row, name) for name in ("yielded", "side", "residual", "loop")}
        low = 0.0 if row.doubt else max(row.peak_ratio - margin, 0.0)
        bounded = row.complete and not row.doubt
        return self._row(
            storey, row.peak_ratio, low, high if bounded else None, measured=True, **fields
        )

    def _observed(self, storey: int) -> StoreyDrift:
        between, at, height = self._observer, storey - 1, self._heights[storey - 1]
        assert between
        edges = [edge for edge, _ in between.lines(self.direction)]
        twist = 1.0 if all(edges) else self._unseen_twist
        # The worse edge drifts more than the centre, so the estimate lies midway in that range.
        peaks = [float(line.peak[at] * np.sqrt(twist)) for line in self._lines]
        low = max(line.low[at] for line in self._lines) / height
        high = max(line.high[at] for line in self._lines) * twist / height
        # The observer reads every level, so a doubt about any sensor is a doubt about it.
        if self.direction in self.motion.doubts or any(found.row.doubt for found in self.runs):
            return self._row(storey, max(peaks) / height, 0.0, None, measured=False)
        if not self._whole:
            return self._row(storey, max(peaks) / height, low, None, measured=False)
        residuals = [
            Residual(float(line.residual[at]), float(line.residual_error[at]))
            for line in self._lines
            if np.isfinite(line.residual[at])
        ]
        loop = None
        if self._yielded[at]:
            loop = loop_of(
                self._lines[int(np.argmax(peaks))].drift[at],
                between.shear(self.direction, storey)[between.span],
            )
        return self._row(
            storey,
            max(peaks) / height,
            low,
            high,
            measured=False,
            yielded=self._yielded[at],
            side=side_of(dict(zip(edges, peaks, strict=True))),
            residual=across_plan(residuals, height),
            loop=loop,
        )

    def _row(
        self, storey: int, peak: float, low: float, high: float | None, **fields: object
    ) -> StoreyDrift:
        structure = self.motion.structure
        level = drift_level(structure, [storey], low if high is None else peak)
        return StoreyDrift.model_validate(
            fields
            | {
                "storey": storey,
                "direction": self.direction,
                "peak_ratio": peak,
                "low": low,
                "high": high,
                "limit": drift_limit(structure, [storey]),
                "level": None if high is None and level == "none" else level,
                "isolator": structure.storeys[storey - 1].isolator is not None,
            }
        )

    def drifts(self, storey: int) -> list[FloatArray]:
        """Its drift along each line, (time,), m; NaN in gaps."""
        if storey in self._alone:
            return [history.drift for history in self._alone[storey].histories]
        between = self._observer
        return [between.on_grid(line.drift[storey - 1]) for line in self._lines] if between else []

    def run_rows(self) -> list[Drift]:
        """With sensors on one level alone, the observer gives one for the whole height."""
        if self.runs or not (between := self._observer):
            return [found.row for found in self.runs]
        structure, storeys = self.motion.structure, [row.storey for row in self.rows]
        roofs = np.abs([line.drift.sum(axis=0) for line in self._lines]).max(axis=0)
        row = Drift(
            storeys=storeys,
            direction=self.direction,
            peak_ratio=float(roofs.max() / self._heights.sum()),
            time=float(self.motion.grid.time[between.span][roofs.argmax()]),
            limit=drift_limit(structure, storeys),
            complete=self._whole,
            channels=[c.name for c in between.channels if c.direction == self.direction],
            at_least=not self._whole,
            estimated=True,
        )
        return [rated(structure, row)]

    def histories(self, start: float, end: float) -> list[History]:
        """Of the storey that came nearest to its limit, and of the roof, over [start, end)."""
        rows = [row for row in self.rows if row.high is not None or row.low]
        if not rows:
            return []
        time = self.motion.grid.time
        worst, count = (
            max(rows, key=lambda row: row.peak_ratio / row.limit).storey,
            len(self._heights),
        )

        def greatest(storey: int) -> FloatArray:
            return max(self.drifts(storey), key=lambda drift: float(np.nanmax(np.abs(drift))))

        def history(kind: str, storey: int, values: FloatArray) -> History:
            known = np.flatnonzero(np.isfinite(values) & (time >= start) & (time < end))
            pieces = filter(len, np.array_split(known, _HISTORY_PIECES))
            kept = sorted(
                {one[pick(values[one])] for one in pieces for pick in (np.argmin, np.argmax)}
            )
            return History.model_validate(
                {
                    "kind": kind,
                    "storey": storey,
                    "direction": self.direction,
                    "times": np.round(time[kept] - start, 2).tolist(),
                    "values": [float(f"{value:.3g}") for value in values[kept]],
                }
            )

        found = [history("drift", worst, greatest(worst) / self._heights[worst - 1])]
        if len(rows) == count:
            # The lines of a storey span the plan, so the outer ones' mean is its centre.
            centres = ((one[0] + one[-1]) / 2 for one in map(self.drifts, range(1, count + 1)))
            found.append(history("displacement", count, sum(centres, np.zeros(len(time)))))
        return found
