"""Whether a record's units and clocks agree with the structure and with each other."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.domain.limits import MAX_PLAUSIBLE
from storeywatch.domain.record import Series
from storeywatch.domain.structure import Channel
from storeywatch.domain.units import UNITS, is_raw, measure_of, standard_spelling
from storeywatch.records.trace import FIRST_CALENDAR_TIME, Calibration, Trace

_log = logging.getLogger(__name__)

_CALIBRATION = 1.25
"""A `scale` that converts a unit may also correct the gain, by up to this factor."""
_SLOWEST_ACCELEROMETER = 1.0
"""s between samples. Slower than that, the times are in a smaller unit."""
_SHARED_SPAN = 0.5
"""The share of a file's span that must fall within the longest file's."""
_SUSPECT_SHIFT = 0.5
"""s by which undated files may start and end apart before their clocks are in doubt."""
_MOST_CLOCKS_LISTED = 12
_COUNT_NOISE = 12**-0.5
"""The rounding of a digitiser, in counts. Values that vary less for a while are not counts."""
_SHAKING = 1e-3
"""Of the most that is plausible: 0.1 m/s² or 1 cm/s, which no building keeps up."""
_PIECE = 64
"""Samples over which the level of motion is taken."""


def count_size(channel: Channel, calibration: Calibration, label: str) -> float:
    """What one count is in the channel's unit."""
    quantity, size = measure_of(calibration.unit) or (None, 1.0)
    if quantity != UNITS[channel.unit][0]:
        raise BadInputError(
            f"{label} measures {calibration.unit}, but channel {channel.name!r} has unit "
            f"{channel.unit}; correct one of them"
        )
    return calibration.scale * size / UNITS[channel.unit][1]


def converts_counts(channel: Channel, size: float) -> bool:
    """Whether the channel's `scale` is meant for counts of that size, being nearer it than 1."""
    return abs(math.log(abs(channel.scale / size))) < abs(math.log(abs(channel.scale)))


def as_counts_or_converted(trace: Trace, channel: Channel | None, *, whole: bool = True) -> Trace:
    """A stream's samples with fractions: counts that were filtered, or motion already converted?

    Only one reading fits as a rule, since a count is a tiny part of a unit. If both do, a `whole`
    record has a problem. A single packet may lie within an earthquake, and is taken as converted.
    """
    calibration = trace.calibration
    if calibration is None or not calibration.presumed:
        return trace
    quantity, size = measure_of(calibration.unit) or ("", 1.0)
    if channel:
        if converts_counts(channel, count_size(channel, calibration, trace.label)):
            return trace
        size = abs(channel.scale) * UNITS[channel.unit][1]
    values = trace.values[~np.isnan(trace.values)]
    pieces = values[: max(len(values) // _PIECE, 1) * _PIECE]
    levels = pieces.reshape(max(len(values) // _PIECE, 1), -1).std(axis=1)
    most = MAX_PLAUSIBLE.get(quantity, math.inf) / size
    if np.quantile(levels, 0.9) > most:
        return trace
    problem = trace.problem
    if whole and np.quantile(levels, 0.1) > max(_COUNT_NOISE, _SHAKING * most):
        problem = (
            "its values have fractions, and may be filtered counts or motion that was converted; "
            "give the raw counts, or leave out the StationXML and give the channel its `scale`"
        )
    elif whole and trace.transfers and channel:
        problem = (
            "its values are no longer counts, so its sensor's response may or may not have been "
            "removed; give the raw counts, or leave out the StationXML and, if the response is "
            "still in, give the channel its `response`"
        )
    return replace(trace, calibration=None, transfers=(), problem=problem)


def for_channel(channel: Channel, trace: Trace) -> Trace:
    """Calibrated counts in the channel's unit, unless its own `scale` converts them."""
    if trace.calibration is None:
        return trace
    size = count_size(channel, trace.calibration, trace.label)
    if converts_counts(channel, size):
        return trace
    in_force = trace.calibration.at(trace.time) / trace.calibration.scale
    return replace(trace, values=trace.values * (size * in_force))


def check_counts(channel: Channel, trace: Trace) -> None:
    """Refuses a digitiser's whole numbers that nothing converts."""
    if trace.description == "counts" and not trace.calibration and abs(channel.scale) == 1:
        raise BadInputError(
            f"{trace.name} holds counts, and nothing says what one is in {channel.unit}; "
            f"give its StationXML, or a `scale` for channel {channel.name!r}"
        )


def check_unit(channel: Channel, trace: Trace, unit: str | None) -> None:
    """`unit` is what the file states for the trace."""
    if calibration := trace.calibration:
        first = count_size(channel, calibration, trace.label)
        later = (first * scale / calibration.scale for _, scale in calibration.changes)
        for size in (first, *later) if converts_counts(channel, first) else ():
            if not 1 / _CALIBRATION < abs(channel.scale / size) < _CALIBRATION:
                _log.warning(
                    "%s has %.4g %s a count, but the scale of channel %r, %.4g, is used",
                    *(trace.label, size, channel.unit, channel.name, channel.scale),
                )
        return
    if not unit:
        return
    stated = f"{trace.label} is in {unit!r}, but channel {channel.name!r} has unit {channel.unit}"
    if measure := measure_of(unit):
        quantity, size = measure
        needed = size / UNITS[channel.unit][1]
        converted = 1 / _CALIBRATION < abs(channel.scale) / needed < _CALIBRATION
        # Fahrenheit has an offset, which no scale removes.
        convertible = quantity == UNITS[channel.unit][0] != "temperature"
        if measure != UNITS[channel.unit] and not (convertible and converted):
            ours = standard_spelling(unit) in UNITS or not convertible
            remedy = "correct one of them" if ours else f"give the channel scale {needed:.6g}"
            raise BadInputError(f"{stated}; {remedy}")
    elif "\N{REPLACEMENT CHARACTER}" in unit:
        raise BadInputError(f"{trace.label}: its unit is garbled; save the file as CSV UTF-8")
    elif is_raw(unit):
        if abs(channel.scale) == 1:
            raise BadInputError(f"{stated}; give the channel the `scale` that converts it")
    elif trace.unit is None:
        raise BadInputError(
            f"{stated}; if that is not a unit, give the channel `source: {trace.name!r}`"
        )
    elif abs(channel.scale) == 1:
        _log.warning("%s; its values are taken as %s", stated, channel.unit)


def check_time_unit(channel: Channel, trace: Trace, series: Series) -> None:
    if trace.seconds_assumed and channel.quantity == "acceleration" and len(series) > 1:
        interval = float(np.median(np.diff(series.time)))
        if interval >= _SLOWEST_ACCELEROMETER:
            raise BadInputError(
                f"{trace.file}: the times step by {interval:g}, too slow for an accelerometer "
                "if they are seconds; state their unit, as in 'time (ms)' or --time-unit ms"
            )


def clock_time(time: float) -> str:
    """A time as people read it: a date if it is one, otherwise seconds."""
    if not FIRST_CALENDAR_TIME <= time < 1e11:
        return f"{time:.3f} s"
    return datetime.fromtimestamp(time, UTC).isoformat(" ", "milliseconds")[:-6] + " UTC"


def file_spans(parts: Iterable[tuple[str, Series]]) -> dict[str, tuple[float, float]]:
    """The first and last time, s, in each file, from its name beside each of its series."""
    spans: dict[str, tuple[float, float]] = {}
    for file, series in parts:
        if len(series):
            first, last = spans.get(file, (np.inf, -np.inf))
            spans[file] = (min(first, float(series.time[0])), max(last, float(series.time[-1])))
    return spans


def clock_fault(spans: Mapping[str, tuple[float, float]]) -> str | None:
    """Why files with these first and last times, s, cannot be of one moment; None if they can."""
    start, end = max(spans.values(), key=lambda span: span[1] - span[0], default=(0, 0))
    shared = (
        min(end, last) - max(start, first) >= _SHARED_SPAN * (last - first)
        for first, last in spans.values()
    )
    if all(shared):
        return None
    files = defaultdict(list)
    for file, span in spans.items():
        files[span].append(file)
    clocks = [
        f"{names[0]}{f' and {len(names) - 1} more' if len(names) > 1 else ''} "
        f"from {clock_time(first)}, for {last - first:.1f} s"
        for (first, last), names in files.items()
    ]
    return f"the files' clocks disagree: {'; '.join(clocks[:_MOST_CLOCKS_LISTED])}"


def check_clocks(record: str, spans: Mapping[str, tuple[float, float]]) -> None:
    remedy = "Synchronise the loggers, or give each channel's `source` an `offset` in seconds"
    if fault := clock_fault(spans):
        raise BadInputError(f"{record}: {fault}. {remedy}")
    if spans:
        first, last = min(spans.values()), max(spans.values())
        shift = min(last[0] - first[0], last[1] - first[1])
        if shift > _SUSPECT_SHIFT and last[1] < FIRST_CALENDAR_TIME:
            _log.warning(
                "%s: the files both start and end %.1f s apart, so their clocks may differ. %s",
                record,
                shift,
                remedy,
            )
