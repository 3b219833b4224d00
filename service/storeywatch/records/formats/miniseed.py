"""miniSEED 2, through ObsPy. Gaps stay gaps, and records may come in any order."""

import io
import re
import warnings
from collections import defaultdict
from typing import Any

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.library import library_errors
from storeywatch.records.trace import Trace, even_times

_AZIMUTHS = {"N": 0.0, "E": 90.0}
_LOSS = re.compile(r"end of file|not enough|not be read|skip|integrity|corrupt", re.I)
"""ObsPy only warns when it leaves samples out."""


def recognises(data: bytes) -> bool:
    return bool(re.match(rb"[\d \0]{6}[DRQM][ \0]", data))


def read(data: bytes) -> list[Trace]:
    with library_errors("miniSEED", "seismic"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        import obspy

        stream = obspy.read(io.BytesIO(data), format="MSEED")
    for warning in caught:
        if _LOSS.search(str(warning.message)):
            raise BadInputError(f"truncated or damaged miniSEED: {warning.message}")
    if len(data) % min((run.stats.mseed.record_length for run in stream), default=1):
        raise BadInputError("truncated miniSEED: it ends within a record")
    runs = defaultdict(list)
    for run in stream:
        # Log channels hold text, and have no rate.
        if run.stats.sampling_rate > 0 and run.data.dtype.kind in "if":
            runs[run.id].append(run)
    return [_trace(code, parts) for code, parts in runs.items()]


def _trace(code: str, runs: list[Any]) -> Trace:
    _, station, location, channel = code.rsplit(".", 3)
    times = [even_times(run.stats.starttime.timestamp, run.stats.delta, len(run)) for run in runs]
    return Trace(
        code,
        np.concatenate(times),
        np.concatenate([run.data for run in runs], dtype=np.float64),
        aliases=(f"{station}.{location}.{channel}", f"{location}.{channel}", channel, station),
        description="counts" if runs[0].data.dtype.kind == "i" else "",
        azimuth=_AZIMUTHS.get(channel[-1:]),
        vertical=channel.endswith("Z"),
    )
