"""When the shaking began, when it eased, and when the building came to rest."""

from dataclasses import dataclass

import numpy as np

from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Channel, Structure
from storeywatch_models.signals.arrays import FloatArray, IntArray

_STRONG = 0.1
"""Motion above this share of the peak is strong. Less does not harm what survived the peak."""
_STRONG_ON_A_FLOOR = 0.3
"""The same for a floor, which rings on long after the ground has eased."""
_CUT_SECONDS = 2.0
"""A record with strong motion this near its end, or an outage, may have missed more."""
_ABOVE_REST = 4.0
"""Free vibration has ended once it is below this many times the resting level."""
_BLOCK = 2.0
"""s, over which the level of motion is taken."""

Sizes = list[tuple[Channel, Series]]
"""Channels of one level, each with the size of its motion."""


@dataclass(frozen=True)
class Shaking:
    """Times in s."""

    onset: float
    """The first strong motion."""
    eased: float
    """The last strong motion."""
    faded: float
    """When the building's ringing sank into its resting level."""
    horizon: float
    """When the record ends, or the next shaking begins."""
    missed_start: bool = False
    missed_end: bool = False


def trace_shaking(structure: Structure, record: Record, start: float, end: float) -> Shaking:
    """The times of the shaking in [start, end) of a record in SI."""
    sizes = shaken_level(structure, record, start, end)
    peak = peak_of(sizes, start, end)
    if not peak:
        return Shaking(start, end, end, end)
    strong = (_STRONG_ON_A_FLOOR if sizes[0][0].level else _STRONG) * peak
    if triggers(sizes):
        strong = max(strong, min(structure.monitor.trigger, peak / 2))
    times = times_over(sizes, strong)
    within, later = times[(times >= start) & (times < end)], times[times >= end]
    onset, eased = float(within[0]), float(within[-1])
    horizon = float(later[0]) if len(later) else record.end
    first = record.between(onset - 2 * _CUT_SECONDS, end).start
    last = record.between(onset, min(horizon, eased + 2 * _CUT_SECONDS)).end
    # A file may well be trimmed to the first waves, but a stream that resumes on them was cut.
    abrupt = first > record.start or peak_of(sizes, first, first + 0.5) > peak / 2
    return Shaking(
        onset,
        eased,
        _faded(structure, record, eased, horizon),
        horizon,
        missed_start=abrupt and onset - first < _CUT_SECONDS,
        missed_end=last - eased < _CUT_SECONDS,
    )


def triggers(sizes: Sizes) -> bool:
    """Whether they are accelerations, which the trigger's level applies to."""
    return all(channel.quantity == "acceleration" for channel, _ in sizes)


def peak_of(sizes: Sizes, start: float, end: float) -> float:
    peaks = (size.between(start, end).values.max(initial=0.0) for _, size in sizes)
    return float(max(peaks, default=0.0))


def times_over(sizes: Sizes, level: float) -> FloatArray:
    """When any of them is over `level`, (sample,), ascending."""
    return np.unique(np.concatenate([size.time[size.values > level] for _, size in sizes]))


def _size(series: Series) -> Series:
    """Distance from the offset, which is followed as it moves: a sensor may tilt as it shakes."""
    firsts, since = _blocks(series, 5.0), series.time - series.time[0]
    offsets = [np.median(block) for block in np.split(series.values, firsts[1:])]
    offset = np.interp(since, _means(since, firsts), offsets)
    return Series(series.time, np.abs(series.values - offset))


def _blocks(series: Series, seconds: float) -> IntArray:
    """The first row of each piece, which lasts `seconds` or more unless the series is shorter."""
    since = series.time - series.time[0]
    return np.unique(since.searchsorted(seconds * np.arange(max(since[-1] // seconds, 1))))


def _means(values: FloatArray, firsts: IntArray) -> FloatArray:
    return np.asarray(np.add.reduceat(values, firsts) / np.diff(firsts, append=len(values)))


def shaken_level(structure: Structure, record: Record, start: float, end: float) -> Sizes:
    """The motion on the lowest level that passed the trigger, or else on the one that moved most.

    That is the ground in an earthquake, and a floor in wind or where the ground has no sensor.
    """
    present = [channel for channel in structure.motion_channels if channel.name in record.channels]
    channels = [channel for channel in present if channel.quantity == "acceleration"] or present
    levels = []
    for level in sorted({channel.level or 0 for channel in channels}):
        sizes = [(c, _size(record.channels[c.name])) for c in channels if c.level == level]
        if triggers(sizes) and peak_of(sizes, start, end) > structure.monitor.trigger:
            return sizes
        levels.append(sizes)
    return max(levels, key=lambda sizes: peak_of(sizes, start, end), default=[])


def _faded(structure: Structure, record: Record, eased: float, horizon: float) -> float:
    """The median, over the floors' channels, of the time at which each came to rest."""
    times = []
    for channel in structure.motion_channels:
        if channel.level and (series := record.channels.get(channel.name)):
            firsts, values = _blocks(series, _BLOCK), series.values
            offsets = np.repeat(_means(values, firsts), np.diff(firsts, append=len(values)))
            starts, levels = series.time[firsts], np.sqrt(_means((values - offsets) ** 2, firsts))
            # A simulation with no noise rings for ever; no sensor follows it down 60 dB.
            rest = max(_ABOVE_REST * np.quantile(levels, 0.05), 1e-3 * levels.max())
            times.append(starts[(starts > eased) & (levels < rest)].min(initial=horizon))
    return float(np.median(times)) if times else horizon
