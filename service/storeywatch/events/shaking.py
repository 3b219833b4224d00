"""The one test for shaking; when it began, when it eased, and when the building came to rest."""

from dataclasses import dataclass, replace

import numpy as np

from storeywatch.domain.limits import FLOOR_FACTOR
from storeywatch.domain.record import Record, Series, si_factor, unmarked
from storeywatch.domain.response import transfers_of
from storeywatch.domain.structure import Channel, Structure
from storeywatch.ingest.motions import ORDERS
from storeywatch_models.instruments.swings import swings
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


def strong_seconds(
    structure: Structure, channel: Channel, series: Series, level: float | None = None
) -> dict[int, float]:
    """The whole seconds in which a motion channel, in SI, swings past `level` or else the trigger.

    Each has its peak in m/s²: half the swing, and for a floor the ground motion that it stands for.
    """
    factor = FLOOR_FACTOR if channel.level else 1.0
    least = factor * (structure.monitor.trigger if level is None else level)
    derivative = ORDERS["acceleration"] - ORDERS[channel.quantity]
    series = series.as_recorded()
    if not len(series) or (not derivative and np.ptp(series.values) < 2 * least):
        return {}  # as nearly always in a stream
    series = unmarked(series, series.values / si_factor(channel, series.time))
    if not series.transfers and (transfers := transfers_of(structure, channel)):
        series = replace(series, transfers=transfers)
    return {
        second: swing / factor
        for rows, transfer in series.by_transfer()
        for second, swing in swings(
            series.time[rows],
            series.values[rows],
            derivative,
            transfer.gain if transfer.poles else None,
            least,
        ).items()
    }


def strength(structure: Structure, record: Record) -> float:
    """m/s²: the peak of the strongest second in a record in SI, under the trigger or over it."""
    return max(
        (
            peak
            for channel in structure.motion_channels
            if (series := record.channels.get(channel.name))
            for peak in strong_seconds(structure, channel, series, 0.0).values()
        ),
        default=0.0,
    )


def trace_shaking(structure: Structure, record: Record, start: float, end: float) -> Shaking:
    """The times of the shaking in [start, end) of a record in SI."""
    channels, swing = _shaken_level(structure, record.between(start, end))
    sizes = [_size(record.channels[channel.name]) for channel in channels]
    peak = _peak_of(sizes, start, end)
    if not peak:
        return Shaking(start, end, end, end)
    share = _STRONG_ON_A_FLOOR if channels[0].level else _STRONG
    trigger = structure.monitor.trigger
    strong = peak * max(share, trigger / max(swing, 2 * trigger))
    times = np.unique(np.concatenate([size.time[size.values > strong] for size in sizes]))
    within, later = times[(times >= start) & (times < end)], times[times >= end]
    onset, eased = float(within[0]), float(within[-1])
    horizon = float(later[0]) if len(later) else record.end
    first = record.between(onset - 2 * _CUT_SECONDS, end).start
    last = record.between(onset, min(horizon, eased + 2 * _CUT_SECONDS)).end
    # A file may well be trimmed to the first waves, but a stream that resumes on them was cut.
    abrupt = first > record.start or _peak_of(sizes, first, first + 0.5) > peak / 2
    return Shaking(
        onset,
        eased,
        _faded(structure, record, eased, horizon),
        horizon,
        missed_start=abrupt and onset - first < _CUT_SECONDS,
        missed_end=last - eased < _CUT_SECONDS,
    )


def _peak_of(sizes: list[Series], start: float, end: float) -> float:
    peaks = (size.between(start, end).values.max(initial=0.0) for size in sizes)
    return float(max(peaks, default=0.0))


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


def _shaken_level(structure: Structure, record: Record) -> tuple[list[Channel], float]:
    """The channels of the lowest level that passed the trigger, or else of that which moved most.

    That is the ground in an earthquake, and a floor in wind or where the ground has no sensor.
    Its own swing, m/s², comes with them. Only sensors of the kind nearest acceleration are used.
    """
    present = [channel for channel in structure.motion_channels if channel.name in record.channels]
    order = max((ORDERS[channel.quantity] for channel in present), default=0)
    channels = [channel for channel in present if ORDERS[channel.quantity] == order]
    levels = []
    for level in sorted({channel.level or 0 for channel in channels}):
        own = [channel for channel in channels if channel.level == level]
        peak = strength(structure, Record({c.name: record.channels[c.name] for c in own}))
        levels.append((own, peak * (FLOOR_FACTOR if level else 1.0)))
        if peak >= structure.monitor.trigger:
            return levels[-1]
    return max(levels, key=lambda level: level[1], default=([], 0.0))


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
