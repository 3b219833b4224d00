"""Volumes 1 and 2 of the California Strong Motion Instrumentation Program.

The velocity and displacement that follow each corrected accelerogram are left out.
"""

import re
from datetime import UTC, datetime

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.fixed_width import fields, numbers, text_lines
from storeywatch.records.trace import Trace, even_times
from storeywatch_models.signals.arrays import FloatArray

NAME = "CSMIP V1 and V2"

_BLOCK = re.compile(
    r"^ *(\d+) +points of accel data equally spaced at +(\d*\.\d+)(.*)\n", re.I | re.M
)
_UNCORRECTED_BLOCK = re.compile(
    r"^ *(\d+) +accelerogram points at +([1-9]\d*\.?\d*) +pts/sec(.*)\n", re.I | re.M
)
_UNCORRECTED_HEADER_LINES = 27
_NEXT_BLOCK = re.compile(r"^ *\d+ +points of", re.I | re.M)
_END = re.compile(r"^/&.*\n?", re.M)
_CHANNEL = re.compile(r"^chan +(\d+): *(.*)", re.I | re.M)
_START = re.compile(
    r"(?:start|trigger) time: *(\d+)/ ?(\d+)/ ?(\d+)[, ] *(\d+): ?(\d+): *(\d*\.?\d+)"
    r"(?: +\(?([a-z]{1,3}t|utc)\b)?",
    re.I,
)
_HOURS_BEHIND_UTC = {
    **{"UTC": 0, "UT": 0, "GMT": 0, "EDT": 4, "EST": 5, "CDT": 5, "CST": 6, "MDT": 6, "MST": 7},
    **{"PDT": 7, "PST": 8, "AKDT": 8, "AKST": 9, "HST": 10},
}


def recognises(head: bytes) -> bool:
    """Other agencies begin with the same words, but have no line for the channel."""
    titled = re.match(rb"\s*(un)?corrected accelerogram", head, re.I)
    return bool(titled and (re.search(rb"(?im)^chan +\d", head) or head.count(b"\n") < 8))


def read(data: bytes) -> list[Trace]:
    *channels, rest = _END.split("\n".join(text_lines(data)))
    if rest.strip():
        raise BadInputError(f"truncated: channel {len(channels) + 1} of the file has no end mark")
    return [_channel(text) for text in channels]


def _channel(text: str) -> Trace:
    title = _CHANNEL.search(text)
    if not title:
        raise BadInputError("damaged: a channel lacks its 'Chan' line")
    corrected = text.lstrip().lower().startswith("corrected")
    time, values, unit = _corrected(text) if corrected else _uncorrected(text.lstrip("\n"))
    # A station with several recorders has several channels 1; its own numbering is unique.
    number = re.search(r"sta chn: *(\d+)", title[2], re.I) or title
    azimuth = re.match(r"(\d+) +deg", title[2], re.I)
    return Trace(
        f"chan{int(number[1])}",
        _start(text) + time,
        values,
        unit,
        description=" ".join(title[2].split()),
        azimuth=float(azimuth[1]) if azimuth else None,
        vertical=title[2].lower().startswith(("up", "down")),
        preference=0 if corrected else -2,
    )


def _samples(text: str, block: re.Match[str], usual_width: int) -> FloatArray:
    layout = re.search(r"\(\d+f([1-9]\d?)\.\d+\)", block[3], re.I)
    body = _NEXT_BLOCK.split(text[block.end() :], maxsplit=1)[0]
    # Where no format is stated, the points of two full cells show their width.
    cell = re.search(r"\.[^.\n]*(?=\.)", body)
    width = int(layout[1]) if layout else len(cell[0]) if cell else usual_width
    return numbers(fields(body.split("\n"), width), int(block[1]))


def _corrected(text: str) -> tuple[FloatArray, FloatArray, str]:
    """Seconds from the start, values and their unit."""
    if not (block := _BLOCK.search(text)):
        raise BadInputError("damaged: a channel lacks its 'points of accel data' line")
    values = _samples(text, block, 10)
    unit = re.search(r"(?:\bin|units:) +([\w/]+)", block[3], re.I)
    return even_times(0.0, float(block[2]), len(values)), values, unit[1] if unit else "cm/s2"


def _uncorrected(text: str) -> tuple[FloatArray, FloatArray, str]:
    """As `_corrected`.

    Records digitised from film give a time before each value, in tenths of g.
    """
    if block := _UNCORRECTED_BLOCK.search(text):
        values = _samples(text, block, 9)
        time = even_times(0.0, 1 / float(block[2]), len(values))
    elif block := _BLOCK.search(text):
        values = _samples(text, block, 9)
        time = even_times(0.0, float(block[2]), len(values))
    elif count := re.search(r"no\. of points *= *(\d+)", text, re.I):
        cells = fields(text.split("\n")[_UNCORRECTED_HEADER_LINES:], 7)
        time, values = numbers(cells, 2 * int(count[1])).reshape(-1, 2).T
    else:
        raise BadInputError("damaged: a channel does not state its number of points")
    stated = (block[3] if block else "") + text
    found = re.search(r"(?:in units of|are sec and|accel is|\(units:) +([\w/]+)", stated, re.I)
    unit = found[1].lower() if found else "g"
    return (time, values / 10, "g") if unit == "g/10" else (time, values, unit)


def _start(text: str) -> float:
    """Unix s; 0 for the old records that state none. With no zone, the time is UTC."""
    found = _START.search(text)
    if not found:
        return 0.0
    zone = (found[7] or "UTC").upper()
    if zone not in _HOURS_BEHIND_UTC:
        raise BadInputError(f"its start is in the unknown time zone {zone}; write it in UTC")
    year = "%Y" if len(found[3]) == 4 else "%y"
    try:
        minute = datetime.strptime(" ".join(found.groups()[:5]), f"%m %d {year} %H %M")
    except ValueError:
        return 0.0
    if year == "%y" and minute.year > datetime.now(UTC).year:  # Python takes 40 for 2040
        minute = minute.replace(year=minute.year - 100)
    return minute.replace(tzinfo=UTC).timestamp() + float(found[6]) + 3600 * _HOURS_BEHIND_UTC[zone]
