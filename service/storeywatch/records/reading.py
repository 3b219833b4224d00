"""A file, folder or zip to a record of the channels that were asked for."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from storeywatch.domain.errors import BadInputError
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Channel, Source, Structure
from storeywatch.domain.units import TimeUnit
from storeywatch.records.checks import check_clocks, check_time_unit, check_unit, file_spans
from storeywatch.records.files import read_traces
from storeywatch.records.matching import Catalogue, as_one, listed
from storeywatch.records.names import name_key
from storeywatch.records.tables.table import TableHints
from storeywatch.records.trace import Trace

_log = logging.getLogger(__name__)

MAX_RATE = 100_000.0
"""Hz, as for a structure's `rate`."""


def read_record(
    path: Path,
    structure: Structure | None = None,
    *,
    columns: Sequence[str] | None = None,
    rate: float | None = None,
    time_unit: TimeUnit | None = None,
) -> Record:
    """The samples as the file has them, under the names that were asked for.

    `columns` names traces that must all be there. Otherwise the record holds those of the
    structure's channels that the file has, or, with no structure, every trace with numbers.
    `rate`, Hz, and `time_unit` serve only where the file does not say.
    """
    path = Path(path)
    check_rate(rate)
    rate = rate or (structure.rate if structure else None)
    channels = structure.channels if structure else ()
    names = [*(columns or ()), *(name for channel in channels for name in _names_of(channel))]
    traces = read_traces(path, TableHints(frozenset(map(name_key, names)), time_unit))
    if columns is not None:
        found = _columns(path, traces, columns, rate)
    elif structure is not None:
        found = _channels(path, traces, structure, rate)
    else:
        found = {name: trace.series(rate) for name, trace in uniquely_named(traces).items()}
    present = {name: series for name, series in found.items() if len(series)}
    if not present:
        raise BadInputError(f"{path} has no samples")
    return Record(present, path.resolve().name if path.is_dir() else path.name)


def check_rate(rate: float | None) -> None:
    if rate is not None and not 1e-6 <= rate <= MAX_RATE:
        raise BadInputError(f"the rate must be above 0 and at most {MAX_RATE:g} Hz, not {rate:g}")


def uniquely_named(traces: Sequence[Trace]) -> dict[str, Trace]:
    """The traces that hold numbers. Namesakes get their file's name too, and then a number."""
    traces = [trace for trace in traces if not trace.is_empty]
    uses = Counter(trace.name for trace in traces)
    named: dict[str, Trace] = {}
    for number, trace in enumerate(traces, 1):
        name = trace.name if uses[trace.name] == 1 else f"{Path(trace.file).stem}.{trace.name}"
        named[f"{name}.{number}" if name in named else name] = trace
    return named


def _names_of(channel: Channel) -> list[str]:
    source = channel.source
    inner = source.trace or source.column if isinstance(source, Source) else source
    return [inner, channel.name] if inner else [channel.name]


def _columns(
    path: Path, traces: Sequence[Trace], columns: Sequence[str], rate: float | None
) -> dict[str, Series]:
    catalogue = Catalogue(traces, columns)
    found = {}
    for name in columns:
        if not (matches := catalogue.called(name)):
            raise BadInputError(f"{path} has no column {name!r}; it has {_contents(traces)}")
        found[name] = as_one(name, matches).series(rate)
        if not len(found[name]):
            raise BadInputError(f"{path}: column {name!r} is empty")
    return found


def _channels(
    path: Path, traces: Sequence[Trace], structure: Structure, rate: float | None
) -> dict[str, Series]:
    catalogue = Catalogue(traces, {channel.name for channel in structure.channels})
    sourced = {c.name: catalogue.at(c.source, c.name) for c in structure.channels}
    # Our own exports use the channels' names, whatever the loggers' files do.
    matches = {name: found or catalogue.called(name) for name, found in sourced.items()}
    _check_matches(path, traces, structure, matches)
    found = {}
    motions = []
    for channel in structure.channels:
        if not matches[channel.name]:
            continue
        trace = as_one(channel.name, matches[channel.name])
        key = name_key(_names_of(channel)[0] if sourced[channel.name] else channel.name)
        check_unit(
            channel, trace, trace.unit or catalogue.unit_after(key, matches[channel.name][0])
        )
        series = trace.series(rate)
        check_time_unit(channel, trace, series)
        if isinstance(channel.source, Source) and sourced[channel.name]:
            series = Series(series.time + channel.source.offset, series.values)
        found[channel.name] = series
        if channel.is_motion:
            motions.append((trace.file, series))
    check_clocks(str(path), file_spans(motions))
    if absent := [c.name for c in structure.motion_channels if not found.get(c.name)]:
        _log.warning("%s has no samples of %s", path, listed(absent))
    return found


def _check_matches(
    path: Path, traces: Sequence[Trace], structure: Structure, matches: Mapping[str, list[Trace]]
) -> None:
    """A record may lack channels or have others, but both at once is more often a misspelling."""
    owners: dict[Trace, str] = {}
    for name, found in matches.items():
        for trace in found:
            if owners.setdefault(trace, name) != name:
                raise BadInputError(
                    f"{trace.label} would be both channel {owners[trace]!r} and channel {name!r}; "
                    "give each a `source` with its own `file`, `trace` or `column`"
                )
    remedy = "Name the columns as the channels are named, or give each channel a `source`"
    if not owners:
        raise BadInputError(
            f"{path} has none of the channels {listed(matches)}; "
            f"it has {_contents(traces)}. {remedy}"
        )
    absent = [c.name for c in structure.motion_channels if not matches[c.name] and not c.source]
    unknown = [t for t in traces if t.is_column and t not in owners and not t.is_empty]
    if absent and unknown:
        raise BadInputError(
            f"{path} lacks {listed(absent)} and has the unknown {_contents(unknown)}. {remedy}; "
            "an empty column stands for a sensor that did not record"
        )


def _contents(traces: Sequence[Trace]) -> str:
    return listed(uniquely_named(traces)) or "no column of numbers"
