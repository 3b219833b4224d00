"""PEER's AT2, and its VT2 and DT2 siblings: four header lines, then one component."""

import re

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.fixed_width import numbers, text_lines
from storeywatch.records.trace import Trace, even_times

NAME = "PEER AT2"

_INTERVAL = r"(\d*\.\d+(?:E[-+]?\d+)?)"
_SIZES = (rf"NPTS\s*=\s*(\d+)[\s,]*DT\s*=\s*{_INTERVAL}", rf"(\d+)\s+{_INTERVAL}\s+NPTS")


def recognises(head: bytes) -> bool:
    lines = head[:1000].upper().splitlines()
    return len(lines) > 3 and b"NPTS" in lines[3] and b"UNITS OF" in lines[2]


def read(data: bytes) -> list[Trace]:
    _, title, quantity, size, *body = text_lines(data)
    found = next(filter(None, (re.search(style, size.upper()) for style in _SIZES)), None)
    if not found:
        raise BadInputError("line 4 should give NPTS and DT")
    # A minus sign may fill the space between two numbers.
    cells = re.sub(r"(?<=\d)-", " -", " ".join(body)).split()
    values = numbers(cells, int(found[1]))
    if len({"E" in cell and len(cell.partition("E")[2]) for cell in cells[-2:]}) > 1:
        raise BadInputError(f"truncated within its last value, {cells[-1]!r}")
    unit = re.search(r"UNITS OF ([\w/]+)", quantity.upper())
    time = even_times(0.0, float(found[2]), len(values))
    return [Trace("", time, values, unit[1].lower() if unit else None, description=title.strip())]
