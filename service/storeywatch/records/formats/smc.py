"""The USGS SMC format: 11 lines of text, 48 integers, 50 reals, comments, then one component."""

import re
from datetime import UTC, datetime, timedelta

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.fixed_width import fields, numbers, text_lines
from storeywatch.records.trace import Trace, even_times

NAME = "USGS SMC"

_KINDS = {"1": ("cm/s2", "_u"), "2": ("cm/s2", ""), "3": ("cm/s", "_v"), "4": ("cm", "_d")}
"""The unit, and what sets the name apart from the corrected accelerogram's in the same download."""
_HEADER_LINES = 27
_NO_INTEGER = -32768
_NO_REAL = 1e38
"""The format writes 1.7e38 for a real that it does not know."""


def recognises(head: bytes) -> bool:
    return bool(re.match(rb"[1-4] ((UN)?CORRECTED ACCELEROGRAM|VELOCITY|DISPLACEMENT)", head))


def read(data: bytes) -> list[Trace]:
    lines = text_lines(data)
    if len(lines) < _HEADER_LINES:
        raise BadInputError("truncated within its header")
    integers = [int(number) for number in numbers(fields(lines[11:17], 10), 48)]
    rate = numbers(fields(lines[17:_HEADER_LINES], 15), 50)[1]
    if not 0 < rate < _NO_REAL:
        raise BadInputError("it states no sample rate; use the corrected (volume 2) file")
    from_vertical, azimuth, _, comment_lines, count = integers[12:17]
    body = _HEADER_LINES + max(comment_lines, 0)
    values = numbers(fields(lines[body:], 10), count)
    comments = "\n".join(lines[_HEADER_LINES:body])
    code = re.search(r"<SCNL>(\S+)", comments)
    place = re.search(r"<loclbl=?>?(.*?)<end>", comments)
    unit, ending = _KINDS[lines[0][0]]
    trace = Trace(
        code[1] + ending if code else "",
        even_times(_start(integers[1:7], lines[3]), 1 / rate, count),
        values,
        unit,
        description=place[1] if place else "",
        azimuth=None if azimuth == _NO_INTEGER or from_vertical in (0, 180) else azimuth,
        vertical=from_vertical in (0, 180),
    )
    return [trace]


def _start(stamp: list[int], event_line: str) -> float:
    """Unix s; 0 if the header states none."""
    year, day, hour, minute, second, millisecond = stamp
    event = re.match(r"\s*(\d{4}) +(\d\d?) +(\d\d?) +(\d\d)\d\d", event_line)
    try:
        # The format asks for the day of the year, but some USGS files hold month and day.
        if event and [int(part) for part in event.groups()] == stamp[:4]:
            month, day, hour, minute, second = stamp[1:]
            return datetime(year, month, day, hour, minute, max(second, 0), tzinfo=UTC).timestamp()
        first_day = datetime(year, 1, 1, hour, minute, tzinfo=UTC)
        since = timedelta(day - 1, max(second, 0), milliseconds=max(millisecond, 0))
        return (first_day + since).timestamp() if day > 0 else 0.0
    except (ValueError, OverflowError):
        return 0.0
