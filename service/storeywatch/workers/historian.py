"""Keeps one structure's history in its predictor, and judges each window by what came before."""

from collections.abc import Iterable, Sequence

import numpy as np

from storeywatch.alerts.rule import Rule, Site
from storeywatch.alerts.rules.limit import LimitRule
from storeywatch.alerts.rules.trend import TrendRule
from storeywatch.assessment.temperature import PLAUSIBLE
from storeywatch.domain.event import Event
from storeywatch.domain.frames import Frame
from storeywatch.domain.history import Trend
from storeywatch.domain.jobs import TrendJob, WindowJob
from storeywatch.domain.record import Series, si_factor
from storeywatch.domain.results import QUIET, Assessment, Finding, MeasuredMode
from storeywatch.domain.structure import Channel
from storeywatch.domain.units import UNITS
from storeywatch.history.recent import Recent, from_baseline
from storeywatch.history.rows import OpenRows, Tracks, joined, values_of
from storeywatch.history.table import MOTION, WATCHED, channel_heading
from storeywatch.store import history, queues
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys
from storeywatch_models.building.losses import as_index
from storeywatch_models.history.cells import CELL, DAY, medians

_MINUTE = 60.0


class Historian:
    def __init__(
        self, db: Database, keys: StructureKeys, site: Site, rules: Iterable[Rule]
    ) -> None:
        self._db, self._keys, self._site = db, keys, site
        listed = list(rules)
        self._trend = next(rule for rule in listed if isinstance(rule, TrendRule))
        self._limit = next(rule for rule in listed if isinstance(rule, LimitRule))
        self._rows = history.read(db, keys, "rows", OpenRows)
        self._recent = history.read(db, keys, "recent", Recent)
        self._tracks = history.read(db, keys, "tracks", Tracks)
        self._unsaved: dict[history.Field, object] = {}
        self._commands: list[Command] = []
        self._cells: list[float] = []
        """The last two six-hour spans that got modes. A new one has the history judged again."""

    def take(self, frames: Iterable[Frame]) -> None:
        """Keeps the readings of slow channels."""
        slow = {channel.name: channel for channel in self._site.structure.slow_channels}
        for frame in frames if slow else ():
            if not slow.keys().isdisjoint(frame.names):
                for name, series in frame.series():
                    if name in slow:
                        self._take(slow[name], series)

    def _take(self, channel: Channel, series: Series) -> None:
        time, values = series.time, series.values * si_factor(channel, series.time)
        if channel.quantity == "temperature":
            working = (values > PLAUSIBLE[0]) & (values < PLAUSIBLE[1])
            time, values = time[working], values[working]
        if not len(time):
            return
        minute = time // _MINUTE
        counts = np.unique(minute, return_counts=True)[1]
        time, values = time[counts.cumsum() - 1], medians(minute, values[:, None])[:, 0]
        for at, value, count in zip(time.tolist(), values.tolist(), counts.tolist(), strict=True):
            self._rows.add(at, {channel_heading(channel): value}, count)
        self._unsaved["rows"] = self._rows
        if channel.limit:
            readings = np.column_stack([time, values / UNITS[channel.unit][1], counts])
            self._limit.on_readings(channel, readings)

    def assessed(self, assessment: Assessment, job: WindowJob, first: bool) -> Assessment:
        """The assessment with what the past adds to it. `first` unless its window had one."""
        recent, monitor = self._recent, self._site.structure.monitor
        if job.shaking and not job.backfill:
            recent.shaken, recent.since_shaking = job.end, []
            self._unsaved["recent"] = recent
        if assessment.status != "assessed" or assessment.baseline != self._site.live.baseline:
            return assessment
        modes = self._named(assessment)
        if first:
            watched = {WATCHED: min(monitor.every, job.end - job.start)}
            self._keep(assessment, {} if job.shaking else modes, watched)
        recent = self._recent
        if modes and not (job.shaking or job.backfill) and job.end != recent.end:
            if job.end < recent.end:  # the clock was set back
                recent.samples, recent.suspected, recent.shaken = [], None, -np.inf
            answered = "damage" not in self._site.incidents.firing
            recent.judge(assessment, modes, monitor.threshold, answered)
            self._unsaved["recent"] = recent
            if job.end - recent.shaken > DAY:
                loss = as_index(max(one.size for one in from_baseline(modes).values()))
                self._trend.on_shared_loss(loss, assessment.verdict == "cannot_tell", job.end)
        if recent.step and job.end >= recent.step.time and assessment.verdict != "changed":
            return _doubted(assessment, "changed", recent.step.sentence)
        if assessment.verdict in QUIET and (loss_text := self._trend.proven):
            return _doubted(assessment, "cannot_tell", loss_text)
        return assessment

    def analysed(self, event: Event) -> None:
        """A recorder that does not stream shows its modes only in the calm parts of its records."""
        if event.ongoing or self._recent.end >= event.start:
            return
        faint = (event.peak_ground_acceleration or 0.0) < self._site.structure.monitor.trigger
        for calm in (event.before, event.after, event.during if faint else None):
            if calm and calm.modes and calm.end is not None:
                found = calm.model_copy(update={"baseline": event.baseline})
                if event.baseline == self._site.live.baseline:
                    self._keep(found, self._named(found), {})
                return

    def judged(self, trend: Trend) -> None:
        since = self._tracks.since or -np.inf
        # A step just before a new commissioning is what that commissioning accepted.
        changes = [c for c in trend.changes if (c.start if c.kind == "step" else c.found) > since]
        self._trend.on_changes(changes, trend.end or 0.0)

    def _named(self, assessment: Assessment) -> dict[str, MeasuredMode]:
        tracks = self._tracks
        baseline, frequencies, since = tracks.baseline, tracks.frequencies, tracks.since
        modes = tracks.name(assessment, lambda: history.read_modes(self._db, self._keys))
        if (tracks.baseline, tracks.frequencies) != (baseline, frequencies):
            self._unsaved["tracks"] = tracks
            self._commands += history.write_modes(self._keys, tracks.frequencies)
        if tracks.since != since:
            self._unsaved["recent"] = self._recent = Recent(shaken=self._recent.shaken)
            self._trend.on_commissioning(assessment.end or 0.0)
        return modes

    def _keep(
        self, assessment: Assessment, modes: dict[str, MeasuredMode], more: dict[str, float]
    ) -> None:
        values = values_of(assessment, modes)
        if not modes:
            values = {heading: values[heading] for heading in values.keys() & {MOTION}}
        time = np.nextafter(assessment.end or 0.0, -np.inf)
        self._rows.add(time, values | more)
        self._unsaved["rows"] = self._rows
        if modes and time // CELL not in self._cells:
            self._cells = [*self._cells[-1:], time // CELL]
            self._commands += queues.add_job(self._keys, "offers", TrendJob(float(time)))

    def commands(self) -> Sequence[Command]:
        """What is to be committed since the last call."""
        if not self._unsaved:
            return ()
        commands, self._commands = self._commands, []
        if closed := self._rows.close():
            days = np.unique(closed.time // DAY).astype(int).tolist()
            stored = history.read_days(self._db, self._keys, "history", days)
            commands += history.write_days(self._keys, "history", joined(stored, closed))
        commands += [history.write(self._keys, *pair) for pair in self._unsaved.items()]
        self._unsaved = {}
        return commands


def _doubted(assessment: Assessment, verdict: Finding, reason: str) -> Assessment:
    """No storey stays cleared of a loss that the building as a whole has shown."""
    update: dict[str, object] = {"verdict": verdict, "reason": reason}
    for name in ("indices", "by_storey"):
        update[name] = [
            row.model_copy(update={"finding": "cannot_tell"}) if row.finding in QUIET else row
            for row in getattr(assessment, name)
        ]
    return assessment.model_copy(update=update)
