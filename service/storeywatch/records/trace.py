"""What every reader gives: signals as a file has them, before they are matched to channels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.domain.limits import MAX_VALUE, SAME_SAMPLE_SECONDS
from storeywatch.domain.record import Series
from storeywatch.domain.response import Transfer
from storeywatch_models.signals.arrays import FloatArray

FIRST_CALENDAR_TIME = 1e8
"""Unix s, in 1973. Smaller times count from the start of a record or of a logger."""
UTC_ASSUMED = (
    "The record's times state no zone, so they are read as UTC. "
    "If the logger keeps local time, give the structure its `timezone`."
)
BLOCK_SAMPLES = 500_000
"""About how many samples a reader of long files gives at a time."""
MAX_WHOLE_SAMPLES = 2**27
"""Of a file that is read at once: 1 GiB in memory, however few bytes it packs them in."""
_SEAMS_PER_JUMP = 4
"""Sorting misplaced rows breaks their order in a few places for each jump in time.

Sorting two runs over the same span shuffles them together, which makes far more.
"""


class NotARecordError(BadInputError):
    """A file that holds no samples at all. In a folder it is passed over."""


class NoChannelError(BadInputError):
    """A file whose samples are of none of the structure's channels."""


class UnknownFormatError(NotARecordError):
    """No reader takes the file. The message, if any, says what was tried."""


@dataclass(frozen=True)
class Hints:
    """What the caller knows. Each serves only where the file does not say."""

    wanted: frozenset[str] = frozenset()
    """Keys of the names that the caller looks for."""
    time_unit: str | None = None
    rate: float | None = None
    """Hz."""
    zone: str | None = None


@dataclass(frozen=True)
class Calibration:
    scale: float
    """`unit` per count."""
    unit: str
    changes: tuple[tuple[float, float], ...] = ()
    """Later times, ascending, and the scale from each on."""
    presumed: bool = False
    """It is of the stream's counts, and the values may have been converted since."""

    def at(self, time: FloatArray | None) -> float | FloatArray:
        """The scale: a number, or (sample,) if it changed."""
        if not self.changes or time is None:
            return self.scale
        times, scales = zip(*self.changes, strict=True)
        return np.asarray(np.array([self.scale, *scales])[np.searchsorted(times, time, "right")])


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    time: FloatArray | None
    """(sample,), s, in the file's order; None for a table with no time column."""
    values: FloatArray
    """(sample,); NaN where one is missing."""
    unit: str | None = None
    """As the file spells it."""
    file: str = ""
    """The path within the record's folder or zip; for a lone file, its name."""
    aliases: tuple[str, ...] = ()
    description: str = ""
    azimuth: float | None = None
    """Degrees clockwise from north."""
    vertical: bool = False
    is_column: bool = False
    seconds_assumed: bool = False
    """The times were bare numbers, and nothing stated their unit."""
    origin: float = 0.0
    """Unix s from which `time` counts, until the file's clock has been mended."""
    local: Literal["start", "each"] | None = None
    """The times are of a clock on the wall, read as UTC: each of them, or only the first."""
    problem: str | None = None
    """Why it cannot be read. That matters only if somebody asks for it."""
    calibration: Calibration | None = None
    """If the values are counts, and the file or its StationXML says what a count is."""
    transfers: tuple[Transfer, ...] = ()
    """The sensor's responses, if its StationXML has any that are not flat."""
    preference: int = 0
    """Ranks a channel's raw, uncorrected and corrected volumes. The highest, at most 0, is used."""

    @property
    def label(self) -> str:
        return f"{self.file}: {'column' if self.is_column else 'trace'} {self.name!r}"

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan(self.values).all())

    def calibrated(self) -> "Trace":
        """In the unit of its calibration, if it has one."""
        if self.calibration is None:
            return self
        values = self.values * self.calibration.at(self.time)
        return replace(self, values=values, unit=self.calibration.unit, calibration=None)

    def series(self, rate: float | None) -> Series:
        """The samples in order of time, each once. `rate`, Hz, serves where there are no times."""
        if self.problem:
            raise BadInputError(f"{self.label}: {self.problem}")
        time = self.time
        if time is None:
            if rate is None:
                raise BadInputError(
                    f"{self.file} has no time column: give --rate, or `rate` in the structure"
                )
            time = np.arange(len(self.values)) / rate
        present = ~np.isnan(self.values)
        values = self.values
        if not present.all():
            time, values = time[present], values[present]
        if not np.isfinite(time).all():
            raise BadInputError(f"{self.label} has times that are not finite")
        if len(wild := np.flatnonzero(np.abs(values) > MAX_VALUE)):
            raise BadInputError(
                f"{self.label} is {values[wild[0]]:g} at {time[wild[0]]:.3f} s; "
                f"a value must be finite and within ±{MAX_VALUE:g}"
            )
        return self._ordered(time, values)

    def _ordered(self, time: FloatArray, values: FloatArray) -> Series:
        steps = np.diff(time)
        if (steps > SAME_SAMPLE_SECONDS).all():
            return Series(time, values, self.transfers)
        order = np.argsort(time, kind="stable")
        time, values = time[order], values[order]
        repeated = np.diff(time) <= SAME_SAMPLE_SECONDS
        if len(clashes := np.flatnonzero(repeated & (np.diff(values) != 0))):
            raise BadInputError(
                f"{self.label} has two different values at time {time[clashes[0]]:.6f} s: "
                "the clock was set back or restarted, or two runs are mixed. If the times have too "
                "few digits, give the true --rate; if summer time ended, a `timezone`"
            )
        first = np.concatenate([[True], ~repeated])
        jumps = min(np.count_nonzero(steps <= 0), np.count_nonzero(steps >= 0))
        if np.count_nonzero(np.abs(np.diff(order[first])) != 1) > _SEAMS_PER_JUMP * (jumps + 1):
            raise BadInputError(
                f"{self.label} covers some times twice: the clock was set back, "
                "or two runs are mixed"
            )
        return Series(time[first], values[first], self.transfers)


def check_count(samples: float) -> None:
    if samples > MAX_WHOLE_SAMPLES:
        raise TooLargeError(
            f"it holds {samples:,.0f} values, and a file of this format at most "
            f"{MAX_WHOLE_SAMPLES:,}; split it into several records"
        )


TraceKey = tuple[str, str, int]


def keyed(block: Iterable[Trace]) -> Iterator[tuple[TraceKey, Trace]]:
    """Each trace with what identifies it from block to block. Namesakes are counted."""
    seen: Counter[tuple[str, str]] = Counter()
    for trace in block:
        seen[trace.file, trace.name] += 1
        yield (trace.file, trace.name, seen[trace.file, trace.name]), trace


def concatenated(pieces: Sequence[Trace]) -> Trace:
    """The last piece, whose `problem` covers the others, with the samples of all."""
    if len(pieces) == 1:
        return pieces[0]
    times = [piece.time for piece in pieces if piece.time is not None]
    values = np.concatenate([piece.values for piece in pieces])
    time = np.concatenate(times) if times else None
    transfers = tuple(dict.fromkeys(each for piece in pieces for each in piece.transfers))
    return replace(pieces[-1], time=time, values=values, transfers=transfers)


def joined_blocks(blocks: Iterable[Iterable[Trace]]) -> list[Trace]:
    pieces = defaultdict(list)
    for block in blocks:
        for key, trace in keyed(block):
            pieces[key].append(trace)
    return [concatenated(pieces.pop(key)) for key in list(pieces)]


def even_times(start: float, interval: float, count: int) -> FloatArray:
    """(count,), s, from a header's figures."""
    if not 0 < interval < np.inf:
        raise BadInputError(f"the header gives a sample interval of {interval:g} s")
    return start + np.arange(count, dtype=np.float64) * interval
