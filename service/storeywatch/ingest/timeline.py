"""A structure's time, made from the times of channels that may lag, run ahead or fall silent."""

import math
from collections.abc import Sequence
from statistics import median_low

from msgspec import Struct

from storeywatch.domain.structure import Channel, Monitor, Structure

PATIENCE = 10.0
"""Wall s for which the other channels must stream before the clock ignores a silent one."""
FAILING = 0.5
"""The share of its allowed silence after which a channel is added to a firing silence alert."""
_LONGEST_STEP = 2.0
"""The most wall s that one pause adds to `streamed`: no single channel is to blame for it."""
LAG = 10.0
"""s beyond `lateness`. A channel so far behind the others is left out of the newest windows."""
_SLOW_SILENCE = 7200.0
"""s. A thermometer may report once an hour."""


class Heard(Struct, array_like=True):
    newest: float
    """Sample time."""
    wall: float
    streamed: float
    """`Timeline.streamed` at that moment."""
    lagging: float | None = None
    """Since when, by the wall clock, all that it sent was too old for the newest windows."""


class Timeline(Struct):
    clock: float = -math.inf
    """The median channel's newest sample time. It never goes back."""
    channels: dict[str, Heard] = {}
    streamed: float = 0.0
    """Wall s during which live samples kept arriving."""
    arrived: float | None = None
    """When the last live samples did, by the wall clock."""
    pauses: tuple[float, float] = (0.0, 0.0)
    """The last two waits between arrivals, in wall s."""
    progressed: float = 0.0
    """When the clock last moved, by the wall clock."""

    def newest(self, name: str) -> float:
        heard = self.channels.get(name)
        return heard.newest if heard else -math.inf

    def arrive(self, now: float) -> None:
        pause = max(now - self.arrived, 0.0) if self.arrived else 0.0
        self.streamed += min(pause, _LONGEST_STEP)
        self.arrived = now

    def hear(self, channel: Channel, newest: float, monitor: Monitor, now: float) -> None:
        name, lagging = channel.name, None
        if channel.is_motion and newest < self.clock - monitor.lateness - LAG:
            lagging = self.lagging_since(name) or now
        self.channels[name] = Heard(max(newest, self.newest(name)), now, self.streamed, lagging)

    def lagging_since(self, name: str) -> float | None:
        heard = self.channels.get(name)
        return heard.lagging if heard else None

    def advance(self, motion: Sequence[str], now: float, *, wait_for_unheard: bool = True) -> None:
        times = []
        for name in motion:
            heard = self.channels.get(name)
            if heard and self.streamed - heard.streamed < PATIENCE:
                times.append(heard.newest)
            elif not heard and wait_for_unheard and self.streamed < PATIENCE:
                times.append(-math.inf)
        if times and (median := median_low(times)) > self.clock:
            self.pauses = (self.pauses[1], now - self.progressed if self.progressed else 0.0)
            self.clock, self.progressed = median, now

    def rewind(self, clock: float, now: float) -> None:
        """The channels' clocks were set back, and now read `clock`."""
        self.clock, self.arrived, self.progressed = clock, now, now
        for heard in self.channels.values():
            heard.newest = min(heard.newest, clock)

    def settling(self, monitor: Monitor) -> float:
        """Wall s without samples after which no more are expected, even from senders that batch."""
        return max(monitor.lateness, 2.0, min(2 * min(self.pauses), 2 * monitor.window))

    def has_stopped(self, monitor: Monitor, now: float) -> bool:
        if self.arrived is None:
            return False
        settling = self.settling(monitor)
        stalled = self.progressed and now - self.progressed >= settling + 2 * PATIENCE
        return bool(stalled) or now - self.arrived >= settling

    def silent(self, structure: Structure, now: float, since: float, share: float) -> list[str]:
        """Channels quiet for `share` of their allowance, in wall time or against the others."""
        names = []
        for channel in structure.channels if self.channels else ():
            allowed = _allowance(structure.monitor, channel)
            heard = self.channels.get(channel.name)
            if heard is None:
                quiet, behind = max(self.streamed, now - (self.arrived or now)), 0.0
            else:
                quiet = now - (heard.lagging or heard.wall)
                behind = self.clock - heard.newest - structure.monitor.lateness
            quiet = min(quiet, now - since)
            paused = min(quiet, now - heard.wall) if heard else quiet
            if quiet > share * allowed or (behind > share * allowed and paused > share * PATIENCE):
                names.append(channel.name)
        return names

    def is_live(self, structure: Structure, name: str, now: float) -> bool:
        """Whether a channel is sending, and what it sends is current rather than backfill."""
        heard, monitor = self.channels.get(name), structure.monitor
        if heard is None or heard.lagging:
            return False
        allowed = FAILING * _allowance(monitor, structure.channel(name))
        return max(now - heard.wall, self.clock - heard.newest - monitor.lateness) <= allowed


def _allowance(monitor: Monitor, channel: Channel) -> float:
    return monitor.silence if channel.is_motion else max(monitor.silence, _SLOW_SILENCE)
