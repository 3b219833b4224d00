"""A file, folder or zip to a record of the channels that were asked for."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from storeywatch.domain.errors import BadInputError
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Channel, Source, Structure
from storeywatch.domain.units import TimeUnit
from storeywatch.records.checks import (
    as_counts_or_converted,
    check_clocks,
    check_time_unit,
    check_unit,
    file_spans,
    for_channel,
)
from storeywatch.records.files import RecordFiles
from storeywatch.records.matching import Catalogue, as_one, check_continuous, listed
from storeywatch.records.names import name_key
from storeywatch.records.trace import UTC_ASSUMED, Hints, NoChannelError, Trace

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
    traces = RecordFiles(path, hints_for(structure, time_unit, columns or (), rate)).traces()
    if columns is not None:
        found = _columns(str(path), traces, columns, rate)
    elif structure is not None:
        found = channels_of(str(path), traces, structure, rate)
    else:
        found = {name: shown(t).series(rate) for name, t in uniquely_named(traces).items()}
    return record_of(str(path), found, record_name(path), traces)


def record_name(path: Path) -> str:
    return path.resolve().name if path.is_dir() else path.name


def record_of(
    label: str, found: Mapping[str, Series], name: str, traces: Sequence[Trace]
) -> Record:
    """`traces` are those that `found` was taken from."""
    present = {channel: series for channel, series in found.items() if len(series)}
    if not present:
        raise BadInputError(f"{label} has no samples")
    return Record(present, name, (UTC_ASSUMED,) if any(trace.local for trace in traces) else ())


def hints_for(
    structure: Structure | None,
    time_unit: TimeUnit | None,
    columns: Sequence[str] = (),
    rate: float | None = None,
) -> Hints:
    channels = structure.channels if structure else ()
    names = [*columns, *(name for channel in channels for name in _names_of(channel))]
    zone = structure.timezone if structure else None
    return Hints(frozenset(map(name_key, names)), time_unit, rate, zone)


def check_rate(rate: float | None) -> None:
    if rate is not None and not 1e-6 <= rate <= MAX_RATE:
        raise BadInputError(f"the rate must be above 0 and at most {MAX_RATE:g} Hz, not {rate:g}")


def shown(trace: Trace) -> Trace:
    """With no channel to ask for a unit: in the one that the file states, or else calibrated."""
    return trace if trace.unit else as_counts_or_converted(trace, None, whole=False).calibrated()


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
    label: str, traces: Sequence[Trace], columns: Sequence[str], rate: float | None
) -> dict[str, Series]:
    catalogue = Catalogue(traces, columns)
    found = {}
    for name in columns:
        if not (matches := catalogue.called(name)):
            raise BadInputError(f"{label} has no column {name!r}; it has {_contents(traces)}")
        check_continuous(name, matches)
        found[name] = as_one([shown(trace) for trace in matches]).series(rate)
        if not len(found[name]):
            raise BadInputError(f"{label}: column {name!r} is empty")
    return found


@dataclass(frozen=True)
class Match:
    """A channel, and the traces that hold it: one, or several that follow each other."""

    channel: Channel
    traces: list[Trace]
    offset: float
    """s added to the traces' times."""

    def series(self, traces: Sequence[Trace], rate: float | None) -> Series:
        """The channel's samples in its traces, or in stretches of them."""
        trace = as_one([for_channel(self.channel, trace) for trace in traces])
        series = trace.series(rate)
        check_time_unit(self.channel, trace, series)
        return replace(series, time=series.time + self.offset) if self.offset else series


def match_channels(label: str, traces: Sequence[Trace], structure: Structure) -> list[Match]:
    """Those of the structure's channels that the traces hold, with their units checked."""
    catalogue = Catalogue(traces, {channel.name for channel in structure.channels})
    sourced = {c.name: catalogue.at(c.source, c.name) for c in structure.channels}
    # Our own exports use the channels' names, whatever the loggers' files do.
    found = {name: there or catalogue.called(name) for name, there in sourced.items()}
    if len(traces) == 1 and not any(found.values()):
        found = {name: catalogue.in_file(name, literal=True) for name in found}
    _check_matches(label, traces, structure, found)
    matches = []
    for channel in structure.channels:
        if not (own := found[channel.name]):
            continue
        check_continuous(channel.name, own)
        source = channel.source if sourced[channel.name] else None
        key = name_key(_names_of(channel)[0] if source else channel.name)
        unit = own[0].unit or catalogue.unit_after(key, own[0])
        own = [as_counts_or_converted(trace, channel) for trace in own]
        check_unit(channel, own[0], unit)
        matches.append(Match(channel, own, source.offset if isinstance(source, Source) else 0.0))
    return matches


def channels_of(
    label: str, traces: Sequence[Trace], structure: Structure, rate: float | None
) -> dict[str, Series]:
    matches = match_channels(label, traces, structure)
    found = {match.channel.name: match.series(match.traces, rate) for match in matches}
    check_channels(label, structure, matches, found)
    return found


def check_channels(
    label: str, structure: Structure, matches: Sequence[Match], found: Mapping[str, Series]
) -> None:
    """Refuses files whose clocks disagree, and warns of channels with no samples."""
    motions = [(m.traces[0].file, found[m.channel.name]) for m in matches if m.channel.is_motion]
    check_clocks(label, file_spans(motions))
    if absent := [c.name for c in structure.motion_channels if not found.get(c.name)]:
        _log.warning("%s has no samples of %s", label, listed(absent))


def _check_matches(
    label: str, traces: Sequence[Trace], structure: Structure, matches: Mapping[str, list[Trace]]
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
    if all(trace.name.isdecimal() for trace in traces):
        remedy = "Add a row of column names, or give each channel its column's number as `source`"
    if not owners:
        raise NoChannelError(
            f"{label} has none of the channels {listed(matches)}; "
            f"it has {_contents(traces)}. {remedy}"
        )
    absent = [c.name for c in structure.motion_channels if not matches[c.name] and not c.source]
    unknown = [t for t in traces if t.is_column and t not in owners and not t.is_empty]
    if absent and unknown:
        raise BadInputError(
            f"{label} lacks {listed(absent)} and has the unknown {_contents(unknown)}. {remedy}; "
            "an empty column stands for a sensor that did not record"
        )


def _contents(traces: Sequence[Trace]) -> str:
    return listed(uniquely_named(traces)) or "no column of numbers"
