"""Samples in memory, and the one place where they are converted to SI."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from storeywatch.domain.structure import Channel, Structure
from storeywatch.domain.units import UNITS
from storeywatch_models.signals.arrays import FloatArray


@dataclass(frozen=True)
class Series:
    """One channel's samples. A missing sample is absent: there is no NaN."""

    time: FloatArray
    """(sample,), s, strictly increasing, not always evenly."""
    values: FloatArray
    """(sample,)."""

    def __len__(self) -> int:
        return len(self.time)

    def between(self, start: float, end: float) -> "Series":
        """The samples in [start, end)."""
        first, last = self.time.searchsorted((start, end))
        return Series(self.time[first:last], self.values[first:last])


NO_SAMPLES = Series(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Record:
    """Channels by name, each with its own times. A channel with no samples is left out."""

    channels: Mapping[str, Series]
    name: str = ""
    """For messages: usually the file's name."""

    @classmethod
    def from_columns(
        cls, time: FloatArray, columns: Mapping[str, FloatArray], name: str = ""
    ) -> "Record":
        """Columns, each (time,), that share their times; NaN marks a missing sample."""
        channels = {}
        for channel, values in columns.items():
            present = ~np.isnan(values)
            if present.any():
                channels[channel] = Series(time[present], values[present])
        return cls(channels, name)

    @property
    def start(self) -> float:
        """Time of the first sample; 0 if there is none."""
        return min((float(series.time[0]) for series in self.channels.values()), default=0.0)

    @property
    def end(self) -> float:
        """Time of the last sample; 0 if there is none."""
        return max((float(series.time[-1]) for series in self.channels.values()), default=0.0)

    def between(self, start: float, end: float) -> "Record":
        """The samples in [start, end)."""
        parts = {name: series.between(start, end) for name, series in self.channels.items()}
        return Record({name: part for name, part in parts.items() if len(part)}, self.name)

    def without(self, names: Collection[str]) -> "Record":
        kept = {name: series for name, series in self.channels.items() if name not in names}
        return Record(kept, self.name)


def si_factor(channel: Channel, time: FloatArray) -> float | FloatArray:
    """What turns the channel's values as sent into SI: a number, or (sample,) if it changed."""
    size = UNITS[channel.unit][1]
    if not channel.changes:
        return channel.scale * size
    changes = sorted(channel.changes, key=lambda change: change.time)
    scales = np.array([channel.scale, *(change.scale for change in changes)])
    in_force: FloatArray = scales[np.searchsorted([c.time for c in changes], time, "right")]
    return in_force * size


def to_si(structure: Structure, record: Record) -> Record:
    """The structure's channels of a record as sent, in SI. Offsets stay in."""
    channels = {}
    for channel in structure.channels:
        if series := record.channels.get(channel.name):
            factor = si_factor(channel, series.time)
            channels[channel.name] = Series(series.time, series.values * factor)
    return Record(channels, record.name)
