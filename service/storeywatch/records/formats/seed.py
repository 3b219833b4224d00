"""Full SEED: control headers, which describe the sensors, and then miniSEED records."""

import re

from storeywatch.domain.errors import BadInputError
from storeywatch.records import stations
from storeywatch.records.formats import miniseed
from storeywatch.records.trace import NotARecordError, Trace

NAME = "full SEED"

_SHORTEST_RECORD = 256


def recognises(head: bytes) -> bool:
    return bool(re.match(rb"\d{6}V 0(05|08|10|11)", head))


def read(data: bytes) -> list[Trace]:
    starts = range(0, len(data), _SHORTEST_RECORD)
    first = next((at for at in starts if miniseed.START.match(data, at)), None)
    if first is None:
        raise NotARecordError("it is a dataless SEED volume, with no samples")
    try:
        epochs = stations.read_epochs(data[:first], "SEED")
    except BadInputError:  # Many volumes name their stations and no more. Counts then stay counts.
        epochs = []
    return [stations.described(trace, epochs) for trace in miniseed.read(data[first:])]
