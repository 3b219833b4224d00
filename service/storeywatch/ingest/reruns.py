"""Second runs of samples over times that already have some, as after a clock is set back.

Both runs are stored. A reader gets one of them, whole, since a mixture is no motion at all.
"""

import numpy as np

from storeywatch.domain.frames import Frame, join_series
from storeywatch.domain.limits import SAME_SAMPLE_SECONDS
from storeywatch.domain.record import NO_SAMPLES, Record, Series
from storeywatch_models.signals.arrays import BoolArray

SHORTEST_RUN = 5
"""The fewest samples that count as a second run. Fewer may just fill gaps in the first."""
_DIFFERENT = 0.1
"""The share of their range by which values must differ. A rounded copy differs by less."""
_STRONGER = 2.0
"""Ratio of ranges past which one run shook and the other did not. Noise varies by less."""
_PREFERRED_SECONDS = 10.0
"""A second run as long as the shortest window is read in place of an equally quiet first."""
_BREAK = 1.0
"""s without a sample that separate two second runs."""


def conflicting(frame: Frame, stored: Record) -> BoolArray:
    """Which of a frame's values contradict the stored ones, (channel, row)."""
    found = np.zeros(frame.values.shape, dtype=bool)
    for row, name in enumerate(frame.names):
        present = ~np.isnan(frame.values[row])
        if (old := stored.channels.get(name)) and present.any():
            new = Series(frame.time[present], frame.values[row, present])
            found[row, present] = _contradicts(new, old)
    return found


def _contradicts(new: Series, old: Series) -> BoolArray:
    after = old.time.searchsorted(new.time - SAME_SAMPLE_SECONDS).clip(max=len(old) - 1)
    covered: BoolArray = np.abs(old.time[after] - new.time) <= SAME_SAMPLE_SECONDS
    expected = old.values[after]
    if not covered.any():
        covered, expected = _interleaved(new, old), np.interp(new.time, old.time, old.values)
    if covered.any():
        ours, theirs = new.values[covered], expected[covered]
        rounding = np.finfo(np.float32).eps * np.abs(theirs).max()
        if np.abs(ours - theirs).max() <= _DIFFERENT * np.ptp(theirs) + rounding:
            covered[:] = False
    return covered


def _interleaved(new: Series, old: Series) -> BoolArray:
    """The new samples that lie among stored ones which are already as dense as they are."""
    after = old.time.searchsorted(new.time)
    inside: BoolArray = (after > 0) & (after < len(old))
    if np.count_nonzero(inside) >= SHORTEST_RUN:
        step = float(np.median(np.diff(new.time)))
        spacing = old.time[after[inside]] - old.time[after[inside] - 1]
        if np.mean(np.abs(spacing - step) < step / 4) >= 0.9:  # the rest may be gaps
            return inside
    return np.zeros(len(new), dtype=bool)


def overlay(first: Record, second: Record) -> Record:
    """The first run of samples, with each stretch of the second that should be read instead."""
    if not second.channels:
        return first
    channels = dict(first.channels)
    for span in _spans(second):
        rerun = second.between(*span)
        if _replaces(rerun, first.between(*span)):
            for name, series in rerun.channels.items():
                old = channels.get(name, NO_SAMPLES)
                before = old.between(-np.inf, series.time[0] - SAME_SAMPLE_SECONDS)
                after = old.between(series.time[-1] + SAME_SAMPLE_SECONDS, np.inf)
                channels[name] = join_series([before, series, after])
    return Record(channels, first.name)


def outside(record: Record, second: Record) -> Record:
    """The samples of `record` at times that have no second run."""
    channels = dict(record.channels)
    for name in channels.keys() & second.channels.keys():
        series = channels[name]
        kept = np.ones(len(series), dtype=bool)
        for start, end in _spans(Record({name: second.channels[name]})):
            kept &= (series.time < start) | (series.time >= end)
        channels[name] = Series(series.time[kept], series.values[kept])
    return Record({name: series for name, series in channels.items() if len(series)}, record.name)


def _spans(record: Record) -> list[tuple[float, float]]:
    times = np.unique(np.concatenate([series.time for series in record.channels.values()]))
    stretches = np.split(times, np.flatnonzero(np.diff(times) > _BREAK) + 1)
    return [(run[0] - SAME_SAMPLE_SECONDS, run[-1] + SAME_SAMPLE_SECONDS) for run in stretches]


def _replaces(second: Record, first: Record) -> bool:
    """The run that shook is read, so that no earthquake is lost. Otherwise the later one is."""
    sizes = np.array(
        [
            (np.ptp(series.values), np.ptp(first.channels[name].values))
            for name, series in second.channels.items()
            if name in first.channels
        ]
    )
    if not len(sizes):
        return True
    new, old = sizes.T
    if np.mean(new > _STRONGER * old) >= 0.5:
        return True
    lasting = second.end - second.start >= _PREFERRED_SECONDS
    return bool(lasting and np.mean(old > _STRONGER * new) < 0.5)
