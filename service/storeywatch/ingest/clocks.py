"""Finds wrong clocks in a structure's stream.

Old timestamps alone prove nothing, since backfill has them too. A wrong clock stays equally far
behind, while backfill catches up.
"""

import math
from collections.abc import Collection, Sequence

from msgspec import Struct

from storeywatch.domain.structure import Monitor
from storeywatch.ingest.timeline import LAG

OBSERVED = 20.0
"""s for which an offset must hold before it is blamed on a clock."""
_PACE = 1.25
"""A stream within this factor of real time is live. Backfill runs faster, or it would never end."""
_STALE = 300.0
"""s beyond `lateness` by which a live stream may trail the server: the age of a stale result."""
_UNEXPLAINED = 120.0
"""s of old samples that fill no known outage, with no current ones among them."""
_OUTAGES = 16
"""How many of the latest outages are remembered."""


class Offset(Struct, array_like=True):
    """How far a channel's timestamps trail the newest of the structure."""

    seconds: float
    since: float
    """The channel's timestamp when that was first seen."""
    heard: float
    """By the wall clock."""
    steady: bool = False


class Run(Struct, array_like=True):
    """Samples that followed each other, each with its time and its wall time of arrival."""

    first: float
    began: float
    newest: float
    heard: float
    channels: set[str] = set()

    @property
    def is_long(self) -> bool:
        return self.heard - self.began >= OBSERVED

    @property
    def is_live(self) -> bool:
        """Whether its timestamps have kept pace with the wall clock for long enough to tell."""
        wall = self.heard - self.began
        return self.is_long and wall / _PACE <= self.newest - self.first <= wall * _PACE


class Step(Struct, array_like=True):
    """A clock that went back."""

    seconds: float
    seen: float
    """When its samples last came, by the wall clock."""
    channels: set[str]
    conflict: bool
    """Whether its samples differ from those that were stored for the same times."""


class Clocks(Struct):
    newest: float = -math.inf
    """The newest timestamp of the channels that are sending."""
    newest_arrived: float = 0.0
    offsets: dict[str, Offset] = {}
    outages: list[tuple[float, float]] = []
    """Spans of sample time that the stream skipped."""
    old_run: Run | None = None
    """The run of old samples that has arrived since the last current ones."""
    current_run: Run | None = None
    """The structure's time over the last few seconds."""
    delay: float | None = None
    """s by which a live stream trails the server's clock, if that is too far."""
    step: Step | None = None
    epoch: int = 0
    """How often the structure's time has been set back."""

    def compare(self, names: Sequence[str], end: float, arrived: float, monitor: Monitor) -> None:
        """Notes a frame of motion channels that ends at the sample time `end`."""
        if end > self.newest or arrived - self.newest_arrived > monitor.silence:
            self.newest, self.newest_arrived = end, arrived
        behind = self.newest - end
        if behind <= monitor.lateness + LAG:
            for name in names if self.offsets else ():
                self.offsets.pop(name, None)
            return
        for name in names:
            known = self.offsets.get(name)
            if known is None or abs(behind - known.seconds) > LAG:
                self.offsets[name] = Offset(behind, end, arrived, bool(known and known.steady))
            else:
                known.heard = arrived
                known.steady |= end - known.since >= OBSERVED

    def trailing(self, monitor: Monitor, now: float) -> dict[str, float]:
        """The channels that keep sending on a clock behind the others', each with its offset."""
        return {
            name: offset.seconds
            for name, offset in self.offsets.items()
            if offset.steady and now - offset.heard <= monitor.silence
        }

    def note_current_frame(self, before: float, first: float, clock: float, arrived: float) -> None:
        """Notes current samples from `first` on, which took the structure's time to `clock`."""
        self.old_run = None
        if clock > before > -math.inf and first > before + LAG:
            self.outages = [*self.outages, (before, first)][-_OUTAGES:]
        if clock > before:
            run = self.current_run = self.current_run or Run(clock, arrived, clock, arrived)
            run.newest, run.heard = clock, arrived

    def check_delay(self, monitor: Monitor) -> None:
        if run := self.current_run:
            if run.heard - run.newest <= _STALE + monitor.lateness:
                self.delay = None
            elif run.is_live:
                self.delay = run.heard - run.newest
            if run.is_long:
                self.current_run = Run(run.newest, run.heard, run.newest, run.heard)

    def note_old_frame(
        self, names: Sequence[str], first: float, last: float, arrived: float, monitor: Monitor
    ) -> None:
        """Notes a frame that is older than what its channels have sent before."""
        run, slack = self.old_run, max(monitor.lateness, 2.0) + last - first
        if run is None or abs(first - run.newest) > slack:
            run = self.old_run = Run(last, arrived, last, arrived)
        run.newest, run.heard = max(run.newest, last), arrived
        run.channels.update(names)

    def note_conflict(self, names: Collection[str], behind: float, arrived: float) -> None:
        known = self.step if self.step and self.step.conflict else Step(0.0, 0.0, set(), True)
        self.step = Step(max(known.seconds, behind), arrived, {*known.channels, *names}, True)

    def stepped_back(self, clock: float, channels: int) -> Run | None:
        """The run to follow from now on, if most of the `channels` are live on an earlier time.

        A run that arrives faster than real time is reported as a step, but is not followed.
        """
        run = self.old_run
        if run is None or 2 * len(run.channels) <= channels:
            return None
        missed = any(start - LAG <= run.newest <= end + LAG for start, end in self.outages)
        if run.is_live or (run.newest - run.first >= _UNEXPLAINED and not missed):
            known = self.step or Step(0.0, 0.0, set(), False)
            seconds = max(known.seconds, clock - run.first)
            self.step = Step(seconds, run.heard, known.channels | run.channels, known.conflict)
        return run if run.is_live else None

    def rewind(self, run: Run) -> None:
        self.newest, self.newest_arrived = run.newest, run.heard
        self.offsets, self.outages, self.old_run, self.current_run = {}, [], None, None
        self.epoch += 1
