"""Faults that show in a channel's own samples: silent, implausible, dead, stuck and clipped."""

import statistics
from collections.abc import Iterator

import numpy as np

from storeywatch.domain.limits import MAX_PLAUSIBLE
from storeywatch.domain.record import Record, Series, si_factor
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Channel, Structure
from storeywatch.domain.units import GRAVITY, SI_UNITS, UNITS
from storeywatch_models.signals.arrays import BoolArray, FloatArray

SILENT_SECONDS = 10.0
SILENT_SHARE = 0.25
"""A channel is silent once it has missed both so long and so much of the record's end."""
FLAT_SECONDS = 1.0
FLAT_SAMPLES = 20
"""A moving floor holds one value for neither so long nor so many samples."""
LIVELY_STEPS = 10.0
"""A sensor should register motion that spans so many of its own smallest steps on its neighbour."""
FEWEST_VALUES = 16
"""With fewer distinct values, a signal is mostly its rounding."""
MIN_CLIPPED = 6
"""Samples at one extreme value. Fewer may tie by chance in a coarsely rounded signal."""
MIN_VISITS = 4
"""To a value that is exceeded elsewhere. A rounded signal has flat peaks, and a few may tie."""
_FEWEST_SAMPLES = 5
"""The median of fewer can be a glitch."""
_COARSEST_STEP = 1.0
"""In SI. No sensor resolves as little as 0.1 g, 1 m/s or 1 m, so such steps are raw counts."""


def implausible(channel: Channel, series: Series) -> str | None:
    """Why a channel's samples, in SI, cannot be a building's motion; None if they can."""
    values = series.as_recorded().values
    if len(values) < _FEWEST_SAMPLES:
        return None
    most = MAX_PLAUSIBLE[channel.quantity] / 2  # a sine's median size is 0.7 of its peak
    if (swing := float(np.ptp(values))) > most:
        seconds = np.split(values, np.flatnonzero(np.diff(np.floor(series.time))) + 1)
        full = [each for each in seconds if len(each) >= _FEWEST_SAMPLES] or [values]
        if any(np.median(np.abs(each - np.median(each))) > most for each in full):
            return f"reads {_worded(channel, swing / 2, ',.0f')}, which no earthquake gives"
    step = abs(float(np.max(si_factor(channel, series.time[-1:]))))
    if step >= _COARSEST_STEP:
        counts = (values - values[0]) / step
        if np.abs(counts - counts.round()).max() <= 1e-6 and len(np.unique(counts)) > 2:
            return f"sends only whole numbers, each a step of {_worded(channel, step, '.2g')}"
    return None


def _worded(channel: Channel, size: float, form: str) -> str:
    if channel.quantity == "acceleration":
        return f"{size / GRAVITY:{form}} g"
    return f"{size:{form}} {SI_UNITS[channel.quantity]}"


def misscaling(channel: Channel, series: Series) -> SensorFault | None:
    if not (cause := implausible(channel, series)):
        return None
    detail = f"It {cause}: check its unit and scale, or give its StationXML."
    return SensorFault(channel=channel.name, kind="gain", detail=detail)


def silence(channel: Channel, structure: Structure, record: Record) -> SensorFault | None:
    series = record.channels.get(channel.name)
    if series is None:
        return SensorFault(channel=channel.name, kind="silent", detail="It has no samples.")
    # The median, so that one clock which runs ahead does not make all the others look silent.
    present = [
        record.channels[c.name] for c in structure.motion_channels if c.name in record.channels
    ]
    start, end = (statistics.median(one.time.item(at) for one in present) for at in (0, -1))
    missed = end - series.time[-1]
    if series.time[0] > end or series.time[-1] < start:
        detail = f"Its samples lie {abs(missed):.0f} s from the others': check its clock."
        if abs(np.ptp(series.time) - (end - start)) < 0.2 * (end - start):
            return SensorFault(channel=channel.name, kind="skew", detail=detail)
    if missed > max(SILENT_SECONDS, SILENT_SHARE * (end - start)):
        detail = f"It has no samples in the last {missed:.0f} s."
        return SensorFault(channel=channel.name, kind="silent", detail=detail)
    return None


def clipping(channel: Channel, series: Series) -> SensorFault | None:
    values = series.as_recorded().values
    low, high = float(values.min()), float(values.max())
    if channel.range is not None:
        full_scale = 0.999 * channel.range * UNITS[channel.unit][1]
        if max(high, -low) >= full_scale:
            count = np.count_nonzero(np.abs(values) >= full_scale)
            detail = f"{count} of its samples reach its range of {channel.range:g} {channel.unit}."
            return SensorFault(channel=channel.name, kind="clipped", detail=detail)
    # Clipping that begins midway is at no extreme of the whole, but its values repeat.
    repeated, counts = np.unique(values[1:][values[1:] == values[:-1]], return_counts=True)
    for extreme in (high, low, *repeated[counts.argsort()[-2:]]):
        if pinned := _pinned(values, extreme):
            size = extreme / UNITS[channel.unit][1]
            detail = f"{pinned} of its samples are cut off at {size:.4g} {channel.unit}."
            return SensorFault(channel=channel.name, kind="clipped", detail=detail)
    return None


def _pinned(values: FloatArray, extreme: float) -> int:
    """How many samples pile up at `extreme`, with none beyond it meanwhile; 0 if they do not."""
    rows = np.flatnonzero(values == extreme)
    if len(rows) < MIN_CLIPPED or rows[-1] - rows[0] < len(rows):
        return 0
    visits = 1 + np.count_nonzero(np.diff(rows) > 1)
    if visits < MIN_VISITS and values.min() < extreme < values.max():
        return 0
    offsets = values[rows[0] : rows[-1]] - extreme
    if offsets.min() < 0 < offsets.max():
        return 0
    # Rounding fills the values next to an extreme as much as the extreme; clipping does not.
    depths = np.abs(offsets) / np.abs(offsets).max()
    counts = np.unique(depths.round(7), return_counts=True)[1]
    return len(rows) if len(counts) >= FEWEST_VALUES and len(rows) > 1.5 * counts[1:4].sum() else 0


def is_coarse(series: Series) -> bool:
    """Whether rounding leaves too little of a channel's motion to compare it with another's."""
    values = series.as_recorded().values
    repeats = int(np.count_nonzero(values[1:] == values[:-1]))
    return repeats > len(values) / 2 and len(np.unique(values)) < FEWEST_VALUES


def too_coarse(structure: Structure, record: Record) -> str | None:
    """A clause on the floors' sensors whose steps are larger than the motion; None if none are."""
    floors = [c for c in structure.motion_channels if c.level and c.name in record.channels]
    found = [(channel, record.channels[channel.name]) for channel in floors]
    coarse = [channel for channel, series in found if is_coarse(series) and _step(series)]
    if not coarse:
        return None
    first = coarse[0]
    step = f"{_step(record.channels[first.name]) / UNITS[first.unit][1]:.2g} {first.unit}"
    return (
        f"the sensors are too coarse for this motion: {', '.join(c.name for c in coarse)} "
        f"resolve only about {step}, so they can measure strong shaking alone"
    )


def flat_spells(series: Series) -> Iterator[Series]:
    """The longest few stretches in which a channel holds one value."""
    series = series.as_recorded()
    repeats = series.values[1:] == series.values[:-1]
    spells = _runs(repeats, FLAT_SAMPLES) if np.count_nonzero(repeats) >= FLAT_SAMPLES else []
    for first, last in sorted(spells, key=lambda spell: spell[0] - spell[1])[:3]:
        if series.time[last] - series.time[first] >= FLAT_SECONDS:
            yield Series(series.time[first : last + 1], series.values[first : last + 1])


def should_have_moved(
    channel: Channel, spell: Series, structure: Structure, record: Record
) -> bool:
    """Whether the other channels moved so much during a flat spell that this floor did too."""
    during = record.between(spell.time[0], spell.time[-1])
    moving = [
        peer
        for peer in structure.motion_channels
        if peer.direction == channel.direction and _sway(during.channels.get(peer.name)) > 0
    ]
    alike = [p for p in moving if (p.quantity, p.relative) == (channel.quantity, channel.relative)]
    if not alike:
        shaking = [_sway(during.channels[p.name]) for p in moving if p.quantity == "acceleration"]
        return max(shaking, default=0) > structure.monitor.trigger
    nearest = min(alike, key=lambda peer: abs((peer.level or 0) - (channel.level or 0)))
    step = _step(record.channels[channel.name]) or _step(record.channels[nearest.name])
    return _sway(during.channels[nearest.name]) > LIVELY_STEPS * step


def flat_fault(channel: Channel, spell: Series) -> SensorFault:
    value = spell.values[0] / UNITS[channel.unit][1]
    detail = (
        f"It reads exactly {value + 0:.4g} {channel.unit} for {np.ptp(spell.time):.0f} s "
        "while the other channels show that it moved."
    )
    return SensorFault(channel=channel.name, kind="stuck" if value else "dead", detail=detail)


def _sway(series: Series | None) -> float:
    if series is None or np.ptp(values := series.as_recorded().values) == 0:
        return 0.0
    return float(values.std())


def _step(series: Series) -> float:
    """The smallest difference between two of a channel's values; 0 if it has only one."""
    steps = np.diff(np.unique(series.as_recorded().values))
    return float(steps.min()) if len(steps) else 0.0


def _runs(mask: BoolArray, shortest: int) -> list[tuple[int, int]]:
    """[first, last) of each run of True that is at least so long."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [(int(a), int(b)) for a, b in edges[edges[:, 1] - edges[:, 0] >= shortest]]
