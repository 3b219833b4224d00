"""Single channels during an event: their glitches, their gaps and their motion on an even grid."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import interpolate, ndimage

from storeywatch.domain.record import NO_SAMPLES, Record, Series, corrected
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.ingest.alignment import MAX_GAP
from storeywatch.ingest.motions import FEWEST_SAMPLES, ORDERS
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.resampling import resample, usual_interval

_GLITCH = 8.0
"""One or two samples that are this many times the surrounding motion are a glitch."""
_SURROUNDING = 101
"""Samples that make up the surrounding motion."""
_FILLED = 10
"""Equal samples in a row, which a moving sensor does not give."""
_BRIDGED = 0.08
"""s. Integration turns what is guessed across a longer hole into false drift."""
_RATES = (20.0, 200.0)
"""Hz, of the grid: finer adds nothing to a building's drift."""


@dataclass(frozen=True)
class Grid:
    time: FloatArray
    """(time,), s, evenly spaced."""
    rate: float
    """Hz."""

    @classmethod
    def over(cls, record: Record, start: float, end: float) -> "Grid":
        """Even times from `start` to `end`, at about the rate of the record's median channel."""
        times = [series.time for series in record.channels.values() if len(series) > 1]
        interval = np.median([usual_interval(time) for time in times] or [1.0])
        rate = float(np.clip(1 / interval, *_RATES))
        return cls(start + np.arange(max(0, round((end - start) * rate)) + 1) / rate, rate)


def present(structure: Structure, record: Record, direction: Direction | None) -> list[Channel]:
    """The channels of a direction that the record has."""
    channels = structure.motion_channels
    return [c for c in channels if c.direction == direction and c.name in record.channels]


def without_glitches(structure: Structure, record: Record) -> tuple[Record, list[str]]:
    """The motion channels with lone wild samples replaced, and the names of those that had any."""
    channels, glitched = {}, []
    for channel in structure.motion_channels:
        series = record.channels.get(channel.name, NO_SAMPLES).as_recorded()
        if len(series) < FEWEST_SAMPLES:
            continue
        smooth = ndimage.median_filter(series.values, 5, mode="mirror")
        motion = np.abs(series.values - ndimage.median_filter(smooth, _SURROUNDING))
        size = ndimage.percentile_filter(motion, 95, _SURROUNDING)
        # Where a coarse sensor rests on one count, the next count is no glitch.
        wild = np.abs(series.values - smooth) > _GLITCH * np.maximum(size, _count(series.values))
        channels[channel.name] = replace(series, values=np.where(wild, smooth, series.values))
        if wild.any():
            glitched.append(channel.name)
    return corrected(structure, replace(record, channels=channels)), glitched


def _count(values: FloatArray) -> float:
    """The smallest step between different values."""
    steps = np.diff(np.unique(values))
    return float(steps.min()) if len(steps) > 1 else 0.0


def _without_filling(series: Series) -> Series:
    """Drops what a logger put in a gap: one value repeated, with a jump at either end."""
    values = series.as_recorded().values
    changes = np.flatnonzero(np.diff(values)) + 1
    if not (np.diff(changes) >= _FILLED).any():
        return series
    jumps = np.abs(np.diff(values))[changes - 1] > _GLITCH * _count(values)
    filled = (np.diff(changes) >= _FILLED) & jumps[:-1] & jumps[1:]
    kept = np.ones(len(series), dtype=bool)
    for first, last in zip(changes[:-1][filled], changes[1:][filled], strict=True):
        kept[first:last] = False
    return Series(series.time[kept], series.values[kept]) if kept.sum() > 1 else series


def runs(series: Series, *, filling: bool = True) -> list[Series]:
    """The stretches with no gap that are long enough to use. A logger's `filling` is a gap."""
    if len(series) < FEWEST_SAMPLES:
        return []
    series = _without_filling(series) if filling else series
    gap = min(MAX_GAP, max(_BRIDGED, 2.5 * usual_interval(series.time)))
    cuts = np.flatnonzero(np.diff(series.time) > gap) + 1
    pieces = zip(np.split(series.time, cuts), np.split(series.values, cuts), strict=True)
    return [Series(time, values) for time, values in pieces if len(time) >= FEWEST_SAMPLES]


def on_grid(channel: Channel, series: Series, grid: Grid, order: int) -> FloatArray:
    """The channel's motion, (time,), in SI; NaN in gaps. `order` is 0 for displacement, up to 2.

    Offsets stay in, and each stretch between gaps is integrated from a start of its own.
    """
    times = order - ORDERS[channel.quantity]
    values = np.full(len(grid.time), np.nan)
    slack = 0.5 / grid.rate
    for run in runs(series.between(grid.time[0] - 1, grid.time[-1] + 1)):
        span = slice(*grid.time.searchsorted((run.time[0] - slack, run.time[-1] + slack)))
        if len(at := grid.time[span]) < FEWEST_SAMPLES:
            continue
        even = resample(run.time, run.values, at, max(times, 0))
        if times < 0:
            since = np.arange(len(at)) / grid.rate
            even = interpolate.CubicSpline(since, even - even.mean()).antiderivative(-times)(since)
        values[span] = even
    return values


def stretches(values: FloatArray) -> list[slice]:
    """Where `values`, (time,), has no NaN."""
    edges = np.flatnonzero(np.diff(np.isfinite(values), prepend=False, append=False))
    return [slice(first, last) for first, last in edges.reshape(-1, 2).tolist()]


def acceleration_of(displacement: FloatArray, rate: float) -> FloatArray:
    """(time,), m/s², of `displacement`, (time,), m at `rate` Hz; NaN in and beside gaps."""
    if len(displacement) < 3:
        return np.full(len(displacement), np.nan)
    return np.pad(np.diff(displacement, 2), 1, "edge") * rate**2
