"""Frames of samples, and their JSON and binary forms."""

import itertools
import math
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import msgspec
import numpy as np

from storeywatch.domain import limits
from storeywatch.domain.errors import BadInputError, TooLargeError
from storeywatch.domain.record import Record, Series
from storeywatch_models.signals.arrays import FloatArray

MAGIC = b"SWF1"
_PREFIX = struct.Struct("<4sI")
_EARLIEST = -6e10
"""Unix s, about the year 70. Far earlier times cannot be written as dates."""
_LIKE_MILLISECONDS = 1e11
"""As Unix seconds this is the year 5138; as milliseconds it is 1973."""
_MOST_COLONS = 128 * limits.MAX_CHANNELS
"""In a JSON frame: one for each key, and a channel's name has at most 100 characters."""
_LONGEST_HEADER = 2**20
"""Bytes: more than the longest names of all channels, however they are escaped."""

Precision = Literal["float32", "float64"]
_DTYPES = {"float32": "<f4", "float64": "<f8"}
_Rate = Annotated[float, msgspec.Meta(ge=1e-9, le=100_000)]
_NULL = msgspec.Raw(b"null")


class EarlyFrameError(BadInputError):
    """A frame that is ahead of the server's clock. Either clock may be the wrong one."""

    def __init__(self, message: str, due: float) -> None:
        super().__init__(message)
        self.due = due
        """The server's time from which the frame would be taken."""


class _Json(msgspec.Struct, forbid_unknown_fields=True):
    channels: dict[str, msgspec.Raw]
    time: msgspec.Raw = _NULL
    start: float | None = None
    rate: _Rate | None = None


class _Header(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    channels: tuple[str, ...]
    rows: Annotated[int, msgspec.Meta(ge=0)]
    type: Precision = "float32"
    start: float | None = None
    rate: _Rate | None = None


_decode_json = msgspec.json.Decoder(_Json).decode
_decode_column = msgspec.json.Decoder(list[float | None]).decode
_decode_times = msgspec.json.Decoder(list[float] | None).decode
_decode_header = msgspec.json.Decoder(_Header).decode


@dataclass(frozen=True)
class Frame:
    """Some channels at shared times, as sent."""

    time: FloatArray
    """(row,), Unix s."""
    names: tuple[str, ...]
    values: FloatArray
    """(channel, row); NaN where a value is missing."""

    @cached_property
    def count(self) -> int:
        """Channel-samples that have a value."""
        return self.values.size - int(np.count_nonzero(np.isnan(self.values)))

    def series(self) -> Iterator[tuple[str, Series]]:
        """Each channel that has a value, without its missing ones."""
        missing = np.isnan(self.values)
        if self.values.size and not missing.any():
            for name, row in zip(self.names, self.values, strict=True):
                yield name, Series(self.time, row)
            return
        for name, row, present in zip(self.names, self.values, ~missing, strict=True):
            if present.any():
                yield name, Series(self.time[present], row[present])

    def channel(self, name: str) -> Series:
        """Of a frame with no missing value."""
        return Series(self.time, self.values[self.names.index(name)])

    def whole_parts(self) -> list["Frame"]:
        """The same samples, in frames that have no missing value."""
        return [self] if 0 < self.count == self.values.size else whole_frames(self.series())

    def to_json(self) -> bytes:
        channels = dict(zip(self.names, self.values.tolist(), strict=True))
        return msgspec.json.encode({"time": self.time.tolist(), "channels": channels})

    def to_binary(self, precision: Precision = "float64") -> bytes:
        header = msgspec.json.encode(_Header(self.names, len(self.time), precision))
        header += b" " * (-len(header) % 8)  # keeps the arrays aligned
        time = self.time.astype("<f8", copy=False).tobytes()
        values = self.values.astype(_DTYPES[precision], copy=False).tobytes()
        return b"".join([_PREFIX.pack(MAGIC, len(header)), header, time, values])

    @classmethod
    def from_json(cls, data: bytes | str) -> "Frame":
        """Keys and values are counted before they are built, so that a refusal costs little."""
        place = "the frame"
        try:
            text = data.encode() if isinstance(data, str) else data
            if len(text) > _MOST_COLONS and text.count(b":") > _MOST_COLONS:
                raise _too_large()
            document = _decode_json(text)
            _check_size(len(document.channels), 0)
            place = "the frame's `time`"
            stamps = _decode_times(_within_limit(document.time))
            given = None if stamps is None else np.array(stamps, dtype=np.float64)
            columns = []
            for name, raw in document.channels.items():
                place = f"channel {name[:100]!r}"
                column = _decode_column(_within_limit(raw))
                columns.append(np.fromiter(column, np.float64, len(column)))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise BadInputError(
                f"{place} is not valid: {error}. Values are finite numbers, or null if missing"
            ) from error
        rows = len(given) if given is not None else len(next(iter(columns), ()))
        for name, numbers in zip(document.channels, columns, strict=True):
            if len(numbers) != rows:
                raise BadInputError(
                    f"unequal lengths: channel {name[:100]!r} has {len(numbers)} values "
                    f"in a frame of {rows} rows"
                )
        values = np.array(columns, dtype=np.float64).reshape(len(columns), rows)
        return cls(_times(given, document, rows), tuple(document.channels), values)

    @classmethod
    def from_binary(cls, data: bytes) -> "Frame":
        try:
            magic, length = _PREFIX.unpack_from(data)
            if len(data) > length > _LONGEST_HEADER:
                raise _too_large()
            offset = _PREFIX.size + length
            header = _decode_header(data[_PREFIX.size : offset])
        except (struct.error, msgspec.DecodeError, UnicodeError) as error:
            raise BadInputError(f"the binary frame's header is not valid: {error}") from error
        _check_size(len(header.channels), header.rows)
        stamps = header.rows if header.start is None and header.rate is None else 0
        dtype, count = np.dtype(_DTYPES[header.type]), len(header.channels) * header.rows
        expected = offset + 8 * stamps + dtype.itemsize * count
        if magic != MAGIC or len(data) != expected:
            raise BadInputError(
                f"a binary frame with this header begins with {MAGIC.decode()} "
                f"and has {expected} bytes; this one has {len(data)}"
            )
        given = np.frombuffer(data, "<f8", stamps, offset) if stamps == header.rows else None
        values = np.frombuffer(data, dtype, count, offset + 8 * stamps).astype(np.float64)
        time = _times(given, header, header.rows) if header.rows else np.empty(0)
        return cls(time.copy(), header.channels, values.reshape(len(header.channels), header.rows))


def _too_large() -> TooLargeError:
    return TooLargeError(
        f"a frame holds at most {limits.MAX_FRAME_ROWS} rows "
        f"of {limits.MAX_CHANNELS} channels; send smaller frames"
    )


def _check_size(channels: int, rows: int) -> None:
    if rows > limits.MAX_FRAME_ROWS or channels > limits.MAX_CHANNELS:
        raise _too_large()


def _within_limit(array: msgspec.Raw) -> msgspec.Raw:
    if len(array) > limits.MAX_FRAME_ROWS:
        _check_size(0, bytes(array).count(b",") + 1)
    return array


def _times(given: FloatArray | None, frame: _Json | _Header, rows: int) -> FloatArray:
    if given is not None and frame.start is None and frame.rate is None:
        return given
    if given is None and frame.start is not None and frame.rate is not None:
        return frame.start + np.arange(rows) / frame.rate
    raise BadInputError("a frame has either `time`, or both `start` and `rate`")


def read_frame(data: bytes | str, channels: Collection[str], now: float) -> Frame:
    """A sender's frame in either form, checked against the structure and the server's clock."""
    if len(data) > limits.MAX_FRAME_BYTES:
        raise TooLargeError(f"a frame holds at most {limits.MAX_FRAME_BYTES >> 20} MiB")
    if isinstance(data, bytes) and data.startswith(MAGIC):
        frame = Frame.from_binary(data)
    else:
        frame = Frame.from_json(data)
    for name in frame.names:
        if name not in channels:
            raise BadInputError(f"unknown channel {name[:100]!r}: the structure does not list it")
    if len(set(frame.names)) < len(frame.names):
        raise BadInputError("the frame names a channel twice")
    if len(frame.time):
        _check_times(float(frame.time.min()), float(frame.time.max()), now)
    excessive = np.abs(frame.values) > limits.MAX_VALUE
    if np.count_nonzero(excessive):
        name = frame.names[int(excessive.any(axis=1).argmax())]
        raise BadInputError(f"channel {name!r} has a value that is not finite or exceeds 1e30")
    return frame


def _check_times(first: float, last: float, now: float) -> None:
    if not first >= _EARLIEST or not math.isfinite(last):
        raise BadInputError("a timestamp is not finite, or is too early to be Unix seconds")
    if last > _LIKE_MILLISECONDS:
        raise BadInputError(
            f"timestamp {last:.6g} is far in the future: it looks like milliseconds "
            "or a finer unit, but times are Unix seconds"
        )
    if last > now + limits.MAX_SECONDS_AHEAD:
        raise EarlyFrameError(
            f"timestamp {last:.3f} is {last - now:.0f} s in the future, ahead of the server's "
            f"clock; at most {limits.MAX_SECONDS_AHEAD:.0f} s is allowed. Check the sensor's clock",
            due=last - limits.MAX_SECONDS_AHEAD,
        )


def join_series(parts: list[Series]) -> Series:
    """Parts of one channel in order of time. Of a sample's values, the earliest part's stays."""
    if len(parts) == 1:
        return parts[0]
    time = np.concatenate([part.time for part in parts])
    values = np.concatenate([part.values for part in parts])
    if (time[1:] - time[:-1] > limits.SAME_SAMPLE_SECONDS).all():
        return Series(time, values)
    order = np.argsort(time, kind="stable")
    starts = np.flatnonzero(np.diff(time[order], prepend=-np.inf) > limits.SAME_SAMPLE_SECONDS)
    kept = np.minimum.reduceat(order, starts)
    return Series(time[kept], values[kept])


def join_frames(frames: Iterable[Frame], channels: Collection[str] | None = None) -> Record:
    """Frames, each in order of time, as one record; the first value of a sample stands."""
    parts = defaultdict(list)
    for frame in concatenated(frames):
        for name, series in frame.series():
            if channels is None or name in channels:
                parts[name].append(series)
    return Record({name: join_series(found) for name, found in parts.items()})


def whole_frames(channels: Iterable[tuple[str, Series]]) -> list[Frame]:
    """One frame for each set of channels that share their times."""
    groups: dict[bytes, dict[str, Series]] = {}
    for name, series in channels:
        groups.setdefault(series.time.tobytes(), {})[name] = series
    return [
        Frame(np.frombuffer(time), tuple(group), np.array([s.values for s in group.values()]))
        for time, group in groups.items()
    ]


def concatenated(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Successive frames of the same channels as one, so that they share one array of times."""
    for names, group in itertools.groupby(frames, key=lambda frame: frame.names):
        run = list(group)
        if len(run) > 1:
            time = np.concatenate([frame.time for frame in run])
            if (time[1:] - time[:-1] > limits.SAME_SAMPLE_SECONDS).all():
                run = [Frame(time, names, np.concatenate([each.values for each in run], axis=1))]
        yield from run
