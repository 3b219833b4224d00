"""COSMOS 1.20, volumes 0 to 2: text, 100 integers, 100 reals, comments and samples, per channel.

The format's description numbers the integers and reals from 1, and so does this module.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.fixed_width import fields, numbers, text_lines
from storeywatch.records.trace import Calibration, NotARecordError, Trace, even_times
from storeywatch_models.signals.arrays import FloatArray

NAME = "COSMOS V0c to V2c"

_TITLE = re.compile(r"\(format v *0?1\.\d+ with +(\d+) text lines", re.I)
_ARRAY = re.compile(r" *(\d+) .*format *= *\( *(\d*)[a-z]+([1-9]\d?)", re.I)
_UNKNOWN = -999
_SPECTRA_VOLUME = 3
_ENDINGS = {2: "_v", 3: "_d", 4: "_d"}
"""By integer 2, the quantity: what sets a name apart from that of the channel's acceleration."""
_VERTICAL = (400, 401, 402)


@dataclass(frozen=True)
class _Values:
    array: FloatArray

    def __getitem__(self, number: int) -> float | None:
        """None where the header says that it is unknown."""
        value = float(self.array[number - 1]) if number <= len(self.array) else _UNKNOWN
        return None if value == _UNKNOWN else value


def recognises(head: bytes) -> bool:
    return bool(_TITLE.search(head[:100].decode("latin-1")))


def read(data: bytes) -> list[Trace]:
    lines = iter(text_lines(data))
    traces = []
    for line in lines:
        if title := _TITLE.search(line):
            traces.append(_channel([line, *islice(lines, max(int(title[1]) - 1, 0))], lines))
        elif line.strip() and not line.lower().startswith(("end-of-data", "/&")):
            raise BadInputError(f"damaged: {line!r:.60} follows channel {len(traces)}")
    return traces


def _array(lines: Iterator[str]) -> tuple[str, FloatArray]:
    """A line that announces numbers, and those numbers."""
    heading = next(lines, "")
    if not (found := _ARRAY.match(heading)):
        raise BadInputError("truncated or damaged: a line that gives a count and a format is lost")
    count, per_line = int(found[1]), max(int(found[2] or 1), 1)
    return heading, numbers(fields(islice(lines, -(-count // per_line)), int(found[3])), count)


def _channel(text: list[str], lines: Iterator[str]) -> Trace:
    integers = _Values(_array(lines)[1])
    if integers[1] == _SPECTRA_VOLUME:
        raise NotARecordError("it holds response spectra (COSMOS volume 3), not samples")
    reals = _Values(_array(lines)[1])
    comment_count = re.match(r" *(\d{1,5})", next(lines, ""))
    comments = "\n".join(islice(lines, int(comment_count[1]) if comment_count else 0))
    heading, values = _array(lines)
    interval = reals[62] / 1000 if reals[62] else reals[34]
    if not interval:
        raise BadInputError("it states no sample interval; use the corrected (V2c) file")
    unit = re.search(r"units *= *([^(,]+)", heading, re.I)
    code = re.search(r"<SCNL> *(\S+)", comments)
    names = [code[1]] if code else []
    names += [f"chan{integers[50]:.0f}"] if integers[50] else []
    name, *aliases = [each + _ENDINGS.get(int(integers[2] or 0), "") for each in names] or [""]
    place = re.search(r"Location:(.*)", "\n".join(text))
    vertical = integers[54] in _VERTICAL or bool(re.match(r"\w+\.\w\wZ\.", name))
    return Trace(
        name,
        even_times(_start(integers, reals), interval, len(values)),
        values,
        unit[1].strip() if unit else None,
        aliases=tuple(aliases),
        description=place[1].strip() if place else "",
        azimuth=None if vertical else _azimuth(integers),
        vertical=vertical,
        calibration=_calibration(integers, reals),
        preference=int(integers[1] or 0) - _SPECTRA_VOLUME,
    )


def _start(integers: _Values, reals: _Values) -> float:
    """Unix s; 0 if the header states none."""
    year, day_of_year, month, day, hour, minute = (int(integers[n] or 0) for n in range(40, 46))
    try:
        if month and day:
            date = datetime(year, month, day, tzinfo=UTC)
        else:
            date = datetime.strptime(f"{year} {day_of_year}", "%Y %j").replace(tzinfo=UTC)
        return (date + timedelta(hours=hour, minutes=minute)).timestamp() + (reals[30] or 0.0)
    except (ValueError, OverflowError):
        return 0.0


def _azimuth(integers: _Values) -> float | None:
    """Integer 54 counts from north, and 55 from the structure's own north, which is 21."""
    for angle, zero in ((integers[54], 0.0), (integers[55], integers[21])):
        if angle is not None and zero is not None and 0 <= angle <= 360:
            return (angle + zero) % 360
    return None


def _calibration(integers: _Values, reals: _Values) -> Calibration | None:
    """The size of a count in volume 0, whose samples are an accelerometer's counts."""
    microvolts_per_count, volts_per_g, gain = reals[22], reals[42], reals[47] or 1.0
    if integers[1] != 0 or integers[2] != 1 or not microvolts_per_count or not volts_per_g:
        return None
    return Calibration(1e-6 * microvolts_per_count / (volts_per_g * gain), "g")
