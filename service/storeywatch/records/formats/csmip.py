"""Volume 2 of the California Strong Motion Instrumentation Program: corrected accelerograms.

The velocity and displacement that follow each accelerogram are derived from it, and left out.
"""

import re
from datetime import UTC, datetime

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.fortran import fields, numbers, text_lines
from storeywatch.records.trace import Trace, even_times

_BLOCK = re.compile(
    r"^ *(\d+) +points of accel data equally spaced at +(\d*\.\d+)(.*)\n", re.I | re.M
)
_NEXT_BLOCK = re.compile(r"^ *\d+ +points of", re.I | re.M)
_END = re.compile(r"^/&.*\n?", re.M)
_CHANNEL = re.compile(r"^chan +(\d+): *(.*)", re.I | re.M)
_START = re.compile(
    r"(?:start|trigger) time: *(\d+)/ ?(\d+)/ ?(\d+), *(\d+): ?(\d+): *(\d*\.?\d+)", re.I
)


def recognises(data: bytes) -> bool:
    return data[:100].lstrip().lower().startswith(b"corrected accelerogram")


def read(data: bytes) -> list[Trace]:
    *channels, rest = _END.split("\n".join(text_lines(data)))
    if rest.strip():
        raise BadInputError(f"truncated: channel {len(channels) + 1} of the file has no end mark")
    return [_channel(text) for text in channels]


def _channel(text: str) -> Trace:
    block, title = _BLOCK.search(text), _CHANNEL.search(text)
    if not block or not title:
        raise BadInputError("damaged: a channel lacks its 'Chan' or 'points of accel data' line")
    layout = re.search(r"\(\d+f([1-9]\d?)\.\d+\)", block[3], re.I)
    body = _NEXT_BLOCK.split(text[block.end() :], maxsplit=1)[0]
    values = numbers(fields(body.split("\n"), int(layout[1]) if layout else 10), int(block[1]))
    unit = re.search(r"(?:\bin|units:) +([\w/]+)", block[3], re.I)
    # A station with several recorders has several channels 1; its own numbering is unique.
    number = re.search(r"sta chn: *(\d+)", title[2], re.I) or title
    azimuth = re.match(r"(\d+) +deg", title[2], re.I)
    return Trace(
        f"chan{int(number[1])}",
        even_times(_start(text[: block.start()]), float(block[2]), len(values)),
        values,
        unit[1] if unit else "cm/s2",
        description=" ".join(title[2].split()),
        azimuth=float(azimuth[1]) if azimuth else None,
        vertical=title[2].lower().startswith("up"),
    )


def _start(header: str) -> float:
    """Unix s; 0 for the old records that state none."""
    found = _START.search(header)
    if not found:
        return 0.0
    try:
        minute = datetime.strptime(" ".join(found.groups()[:5]), "%m %d %y %H %M")
    except ValueError:
        return 0.0
    return minute.replace(tzinfo=UTC).timestamp() + float(found[6])
