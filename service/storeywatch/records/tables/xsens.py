"""What the exports of Xsens (Movella) DOT sensors leave unsaid."""

from collections.abc import Sequence
from dataclasses import replace

from storeywatch.records.tables.header import Row
from storeywatch.records.trace import Trace

TIME_UNIT = "us"
"""The unit of `SampleTimeFine` on a DOT. The MTi series counts 0.1 ms under the same heading."""
_UNITS = {"Acc": "m/s2", "FreeAcc": "m/s2", "Gyr": "deg/s", "Euler": "deg"}


def is_dot_export(preamble: Sequence[Row]) -> bool:
    return any(cells[0].startswith("DeviceTag") for _, cells in preamble)


def corrected(traces: Sequence[Trace]) -> list[Trace]:
    """With units, and no first row of zeros, which is not a sample."""
    motion = [trace for trace in traces if trace.name.startswith("Acc_")]
    first = int(bool(motion) and all(trace.values[0] == 0 for trace in motion))
    return [
        replace(
            trace,
            time=None if trace.time is None else trace.time[first:],
            values=trace.values[first:],
            unit=_UNITS.get(trace.name.partition("_")[0], "other"),
        )
        for trace in traces
    ]
