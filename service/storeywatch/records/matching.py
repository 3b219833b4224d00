"""Which trace of a record is which channel."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.domain.structure import Source
from storeywatch.records.names import is_unit, name_key, split_brackets, splits
from storeywatch.records.trace import FIRST_CALENDAR_TIME, Trace, concatenated

_MOST_LISTED = 20


def listed(names: Collection[str]) -> str:
    shown = ", ".join(repr(name) for name in list(names)[:_MOST_LISTED])
    return shown + (f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else "")


class Catalogue:
    """A record's traces, to be looked up by the names that people would use for them."""

    def __init__(self, traces: Sequence[Trace], reserved: Collection[str]) -> None:
        """A trace whose own name is `reserved` is never matched to another channel by an alias."""
        self._traces = traces
        self._reserved = reserved
        self._keys = {t: {name_key(name) for name in (t.name, *t.aliases)} for t in traces}
        self._file_keys = {trace.file: _file_keys(trace.file) for trace in traces}
        self._splits = {t: {name_key(name): unit for name, unit in splits(t.name)} for t in traces}

    def at(self, source: str | Source | None, name: str) -> list[Trace]:
        """The traces at the source of the channel `name`."""
        if source is None:
            return []
        if isinstance(source, str):
            return self._named(source, self._traces) or self._only(name, self.in_file(source))
        within = self.in_file(source.file) if source.file else self._traces
        if inner := source.trace or source.column:
            return self._named(inner, within)
        return self._only(name, within) if source.file else self.called(name)

    def called(self, name: str) -> list[Trace]:
        """The traces of that name or, among several files, in the file of that name."""
        free = [t for t in self._traces if t.name == name or t.name not in self._reserved]
        found = self._named(name, free, literal=True)
        if not found and len(self._file_keys) > 1:
            return self._only(name, self.in_file(name, literal=True))
        return found

    def _only(self, name: str, traces: Sequence[Trace]) -> list[Trace]:
        """Of a file's traces, the channel's namesake, or else all that hold numbers."""
        return self._named(name, traces, literal=True) or [t for t in traces if not t.is_empty]

    def _named(self, name: str, traces: Sequence[Trace], literal: bool = False) -> list[Trace]:
        fits = _fits(name, literal)
        key = name_key(name)
        return (
            [trace for trace in traces if name in (trace.name, *trace.aliases)]
            or [trace for trace in traces if fits(self._keys[trace])]
            or [trace for trace in traces if self.unit_after(key, trace)]
        )

    def unit_after(self, key: str, trace: Trace) -> str | None:
        """What follows the name with that key in a heading such as "f1_g"."""
        unit = self._splits[trace].get(key)
        return unit if unit and (is_unit(unit) or split_brackets(trace.name)) else None

    def in_file(self, name: str, literal: bool = False) -> list[Trace]:
        fits = _fits(name.replace("\\", "/"), literal)
        files = {file for file, keys in self._file_keys.items() if fits(keys)}
        return [trace for trace in self._traces if trace.file in files]


def _fits(pattern: str, literal: bool) -> Callable[[set[str]], bool]:
    key = name_key(pattern)
    if literal or "*" not in key:
        return lambda keys: key in keys
    wildcard = key.replace("[", "[[]").replace("?", "[?]")
    return lambda keys: any(fnmatchcase(other, wildcard) for other in keys)


def _file_keys(file: str) -> set[str]:
    """The names that match a file: any tail of its path, with or without its extension."""
    path = PurePosixPath(file)
    tails = ["/".join(path.parts[start:]) for start in range(len(path.parts))]
    return {name_key(name) for tail in tails for name in (tail, tail.removesuffix(path.suffix))}


def check_continuous(name: str, traces: Sequence[Trace]) -> None:
    """A channel has one trace, or several in dated files that follow each other, such as hours."""
    if len(traces) == 1:
        return
    times = [trace.time for trace in traces if trace.time is not None and len(trace.time)]
    alike = len({(trace.name, trace.unit) for trace in traces}) == 1
    if alike and len(times) == len({trace.file for trace in traces}) == len(traces):
        spans = np.array(sorted((time.min(), time.max()) for time in times))
        # Neighbouring files may share a few samples; sensors side by side share most.
        if spans.min() >= FIRST_CALENDAR_TIME and (spans[1:, 0] > spans[:-1].mean(axis=1)).all():
            return
    places = [f"{trace.file}: {trace.name}" for trace in traces]
    raise BadInputError(
        f"{name!r} could be any of {listed(places)}; rename all but one, "
        "or give the channel a `source` with its `file` and its `trace` or `column`"
    )


def as_one(traces: Sequence[Trace]) -> Trace:
    if len(traces) == 1:
        return traces[0]
    problem = next((f"in {t.file}, {t.problem}" for t in traces if t.problem), None)
    return replace(concatenated(traces), file=traces[0].file, problem=problem)
