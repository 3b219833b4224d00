"""GeoNet's V1A and V2A: for each component, 16 lines of text, 40 integers, 60 reals and samples.

The velocity and displacement that follow a corrected accelerogram are left out.
"""

import re
from datetime import UTC, datetime

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.fixed_width import fields, numbers, text_lines
from storeywatch.records.trace import Trace, even_times
from storeywatch_models.signals.arrays import FloatArray

NAME = "GeoNet V1A and V2A"

_TEXT_LINES = 16
_HEADER_LINES = 26
_WIDTH = 8
_PER_LINE = 10


def recognises(head: bytes) -> bool:
    return bool(re.match(rb"(un)?corrected accelerogram.*\nsite ", head, re.I))


def read(data: bytes) -> list[Trace]:
    lines = text_lines(data.rstrip())
    traces = []
    position = 0
    while position < len(lines):
        text = lines[position : position + _TEXT_LINES]
        header = numbers(
            fields(lines[position + _TEXT_LINES : position + _HEADER_LINES], _WIDTH), 100
        )
        position += _HEADER_LINES
        arrays = []
        for count in map(int, header[33:36].clip(0, len(data))):
            end = position + -(-count // _PER_LINE)
            arrays.append(numbers(fields(lines[position:end], _WIDTH), count))
            position = end
        traces.append(_component(text, header, arrays[0]))
    return traces


def _component(text: list[str], header: FloatArray, values: FloatArray) -> Trace:
    site, component = re.match(r"\S+ +(\S+)", text[1]), re.match(r"Component +(\S+)", text[12])
    if not site or not component:
        raise BadInputError("damaged: a component lacks its 'Site' or 'Component' line")
    corrected = text[0].lower().startswith("corrected")
    # A building's sensors share a site, and differ in the location code that ends the record's id.
    location = re.search(r"_[A-Z0-9]+_([A-Z0-9]{2})\b", text[0])
    sensor = f"{site[1]}.{location[1]}" if location else site[1]
    step = re.search(r"units of +(\d*\.?\d+) +mm/s/s", text[10])
    vertical = component[1].lower() in ("up", "down")
    # The header dates the recorder's first sample, before which processing put more.
    start, prepended = _start(header), header[31]
    return Trace(
        f"{sensor}.{component[1]}",
        even_times(start and start - prepended * header[65], header[65], len(values)),
        values * (float(step[1]) if step else 1.0),
        "mm/s2",
        aliases=(f"{site[1]}.{component[1]}", component[1]),
        description=text[2].strip(),
        azimuth=None if vertical else float(header[27]),
        vertical=vertical,
        preference=0 if corrected else -1,
    )


def _start(header: FloatArray) -> float:
    """Unix s; 0 for the old records that state none."""
    try:
        year, month, day, hour, minute = (int(header[at]) for at in (8, 9, 18, 19, 38))
        whole_minute = datetime(year, month, day, hour, minute, tzinfo=UTC)
    except (ValueError, OverflowError):
        return 0.0
    return whole_minute.timestamp() + float(header[39]) / 1000
