"""The ASCII format of the Engineering Strong Motion database and ITACA: keys, then one column."""

from datetime import UTC, datetime
from itertools import takewhile

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.fixed_width import numbers, text_lines
from storeywatch.records.formats.seed_codes import coded_trace
from storeywatch.records.trace import NotARecordError, Trace, even_times

NAME = "ESM"

_ENDINGS = {"ACCELERATION": "", "VELOCITY": "_v", "DISPLACEMENT": "_d"}
"""What sets a name apart from that of the acceleration in the same download."""


def recognises(head: bytes) -> bool:
    return head.startswith(b"EVENT_NAME:")


def read(data: bytes) -> list[Trace]:
    lines = text_lines(data)
    head = [line.partition(":") for line in takewhile(lambda line: ":" in line, lines)]
    header = {key: value.strip() for key, _, value in head}
    kind = header.get("DATA_TYPE", "ACCELERATION").upper()
    if "SPECTR" in kind:
        raise NotARecordError("it holds a response spectrum, not samples")
    try:
        count, interval = int(header["NDATA"]), float(header["SAMPLING_INTERVAL_S"])
    except (KeyError, ValueError) as error:
        raise BadInputError("truncated or damaged: no NDATA or SAMPLING_INTERVAL_S") from error
    cells = " ".join(lines[len(head) :]).split()
    values = numbers(cells, count)
    if not data[-1:].isspace() and len({len(cell.lstrip("-")) for cell in cells[-2:]}) > 1:
        raise BadInputError(f"truncated within its last value, {cells[-1]!r}")
    code = ".".join(
        header.get(key, "") for key in ("NETWORK", "STATION_CODE", "LOCATION", "STREAM")
    )
    time = even_times(_start(header), interval, count)
    unit, place = header.get("UNITS") or None, header.get("STATION_NAME", "")
    return [coded_trace(code + _ENDINGS.get(kind, ""), time, values, unit, place)]


def _start(header: dict[str, str]) -> float:
    """Unix s; 0 for the old records that state none."""
    stamp = header.get("DATE_TIME_FIRST_SAMPLE_YYYYMMDD_HHMMSS", "")
    try:
        return datetime.fromisoformat(stamp.replace("_", "T")).replace(tzinfo=UTC).timestamp()
    except ValueError:
        return 0.0
