"""Samples in memory, and the one place where they are converted to SI."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from storeywatch.domain.response import FLAT, Transfer, transfers_of
from storeywatch.domain.structure import Channel, Structure
from storeywatch.domain.units import UNITS
from storeywatch_models.instruments.marks import marks
from storeywatch_models.signals.arrays import FloatArray


@dataclass(frozen=True)
class Series:
    """One channel's samples. A missing sample is absent: there is no NaN."""

    time: FloatArray
    """(sample,), s, strictly increasing, not always evenly."""
    values: FloatArray
    """(sample,)."""
    transfers: tuple[Transfer, ...] = ()
    """The responses through which it was recorded; none if the sensor is flat."""
    recorded: FloatArray | None = None
    """(sample,): the values before a response was corrected, if one was."""

    def __len__(self) -> int:
        return len(self.time)

    def between(self, start: float, end: float) -> "Series":
        """The samples in [start, end)."""
        first, last = self.time.searchsorted((start, end))
        recorded = None if self.recorded is None else self.recorded[first:last]
        return Series(self.time[first:last], self.values[first:last], self.transfers, recorded)

    def as_recorded(self) -> "Series":
        """Before any correction, which hides clipping, rounding and a value that is held."""
        return self if self.recorded is None else Series(self.time, self.recorded, self.transfers)

    def by_transfer(self) -> list[tuple[slice, Transfer]]:
        """Its rows, in stretches that were each recorded through one response."""
        if not self.transfers or not len(self):
            return [(slice(None), FLAT)]
        choices, which = (FLAT, *self.transfers), np.zeros(len(self), int)
        for number, transfer in enumerate(choices):
            which[transfer.rows(self.time)] = number
        edges = np.flatnonzero(np.diff(which, prepend=-1, append=-1)).tolist()
        return [(slice(first, last), choices[which[first]]) for first, last in pairwise(edges)]


NO_SAMPLES = Series(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Record:
    """Channels by name, each with its own times. A channel with no samples is left out."""

    channels: Mapping[str, Series]
    name: str = ""
    """For messages: usually the file's name."""
    notes: tuple[str, ...] = ()
    """Sentences on what was assumed in reading it, for the result."""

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
        return replace(self, channels={name: part for name, part in parts.items() if len(part)})

    def without(self, names: Collection[str]) -> "Record":
        kept = {name: series for name, series in self.channels.items() if name not in names}
        return replace(self, channels=kept)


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
    """The structure's channels of a record as sent, in SI, as flat sensors would have them."""
    return corrected(structure, scaled(structure, record))


def scaled(structure: Structure, record: Record) -> Record:
    """As `to_si`, with offsets and responses left in: what a stream's predictors can see."""
    channels = {}
    for channel in structure.channels:
        if series := record.channels.get(channel.name):
            series = unmarked(series, series.values)
            values = series.values * si_factor(channel, series.time)
            transfers = transfers_of(structure, channel) + series.transfers
            if len(values):
                channels[channel.name] = Series(series.time, values, transfers)
    return replace(record, channels=channels)


def unmarked(series: Series, sent: FloatArray) -> Series:
    """Without the samples whose values as `sent`, (sample,), mark them as missing."""
    if not (missing := marks(sent)).any():
        return series
    return Series(series.time[~missing], series.values[~missing], series.transfers)


def lowest_restored(series: Series) -> float:
    """Hz, below which its sensor lost the motion for good; 0 for a flat one."""
    if not (shaped := [transfer for _, transfer in series.by_transfer() if transfer.poles]):
        return 0.0
    from storeywatch_models.instruments.correction import lowest_frequency  # loads SciPy

    return max(lowest_frequency(transfer.gain) for transfer in shaped)


def corrected(structure: Structure, record: Record) -> Record:
    """A `scaled` record without its sensors' responses.

    What one channel has lost is taken from the others of its direction, or it would read as drift.
    """
    if not any(series.transfers for series in record.channels.values()):
        return record
    from storeywatch_models.instruments import correction  # loads SciPy

    channels = dict(record.channels)
    present = [channel for channel in structure.motion_channels if channel.name in channels]
    lowest = {channel.name: lowest_restored(channels[channel.name]) for channel in present}
    for channel in present:
        peers = [c for c in present if c.direction == channel.direction and not c.relative]
        series = channels[channel.name]
        if cut := max(lowest[peer.name] for peer in ([channel] if channel.relative else peers)):
            parts = [
                correction.corrected(series.time[rows], series.values[rows], transfer.gain, cut)
                for rows, transfer in series.by_transfer()
            ]
            values = np.concatenate(parts)
            channels[channel.name] = replace(series, values=values, recorded=series.values)
    return replace(record, channels=channels)
