"""The other waveform formats that ObsPy reads."""

import re
import tempfile
import warnings
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from storeywatch.domain.errors import BadInputError
from storeywatch.records.formats.library import library_errors
from storeywatch.records.formats.seed_codes import coded_trace
from storeywatch.records.trace import (
    Calibration,
    Trace,
    UnknownFormatError,
    even_times,
    joined_blocks,
)

NAME = "Kinemetrics EVT, SAC, K-NET, GCF and ObsPy's other waveform formats"

_KINDS = (
    *("KINEMETRICS_EVT", "KNET", "SAC", "GCF", "GSE2", "GSE1", "SEISAN", "SACXY", "SH_ASC"),
    *("SLIST", "TSPAIR", "Y", "SEGY", "SU", "SEG2", "WAV", "WIN", "AH", "PDAS", "DMX"),
    *("REFTEK130", "RG16"),
)
"""ObsPy's own detection is never used. It would also try PICKLE, which runs code from the file,
and CSS and Q, which open other files."""
_TEXT_STARTS = re.compile(
    rb"Origin Time {7}|TIMESERIES |WID[12] |BEGIN (GSE|IMS)|DATA_TYPE |DELTA: |DATASET "
    rb"|(?: +-?\d+\.\d+(?:e[-+]\d+)?){5}\s+[-\d.]+\s+-12345\."
)
_SAC_UNITS = {6: "nm", 7: "nm/s", 8: "nm/s2"}
"""By the header's IDEP. Many programs set it for metres too, so it is shown but not believed."""
_KNET_AZIMUTHS = {"NS": 0.0, "EW": 90.0}


def recognises(head: bytes) -> bool:
    return b"\0" in head or bool(_TEXT_STARTS.match(head))


def read(data: bytes) -> list[Trace]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder, "record")
        path.write_bytes(data)
        kind = next((kind for kind in _KINDS if _is_of_kind(kind, path)), None)
        if kind is None:
            raise UnknownFormatError
        with library_errors(kind, "seismic"):
            runs = _plugin(kind, "readFormat")(str(path))
            traces = [_trace(kind, run, number) for number, run in enumerate(runs, 1)]
    # ObsPy starts a new run at each gap.
    return joined_blocks([trace] for trace in traces)


def _plugin(kind: str, function: str) -> Any:
    from obspy.core.util.misc import buffered_load_entry_point

    return buffered_load_entry_point("obspy", f"obspy.plugin.waveform.{kind}", function)


def _is_of_kind(kind: str, path: Path) -> bool:
    try:
        return bool(_plugin(kind, "isFormat")(str(path)))
    except ImportError as error:
        raise UnknownFormatError(
            "ObsPy's formats need an extra: pip install 'storeywatch[seismic]'"
        ) from error
    except Exception:  # Some of these tests fail on a file of another kind.
        return False


def _trace(kind: str, run: Any, number: int) -> Trace:
    stats = run.stats
    interval = _meant(float(stats.sac.delta)) if "sac" in stats else stats.delta
    time = even_times(stats.starttime.timestamp, interval, len(run))
    counts = "counts" if run.data.dtype.kind == "i" else ""
    trace = coded_trace(run.id, time, np.array(run.data, np.float64), None, counts)
    if not stats.channel:  # as in formats for surveys and sound
        trace = replace(trace, name="" if kind == "SAC" else str(number))
    if kind == "KNET":
        return _knet(trace, stats)
    if kind == "KINEMETRICS_EVT":
        return _evt(trace, stats, number)
    return _sac(trace, stats.sac) if "sac" in stats else trace


def _meant(interval: float) -> float:
    """The simple fraction that SAC's seven digits stand for. ObsPy rounds to microseconds."""
    simple = float(Fraction(interval).limit_denominator(100_000))
    return simple if abs(simple - interval) <= 5e-7 * interval else interval


def _knet(trace: Trace, stats: Any) -> Trace:
    """The counts hold an offset, which the header's peak leaves out."""
    if len(trace.values) < round(stats.knet.duration * stats.sampling_rate):
        raise BadInputError(f"truncated: it should last {stats.knet.duration:g} s")
    return replace(
        trace,
        values=(trace.values - trace.values.mean()) * 100 * stats.calib,
        unit="gal",
        description="",
        azimuth=_KNET_AZIMUTHS.get(stats.channel[:2]),
        vertical=stats.channel.startswith("UD"),
    )


def _evt(trace: Trace, stats: Any, number: int) -> Trace:
    """Channels are numbered from 1, as on the recorder. ObsPy numbers them from 0."""
    label = str(stats.kinemetrics_evt.get("chan_id", "")).strip()
    known = np.isfinite(stats.calib) and stats.calib > 0
    return replace(
        trace,
        name=f"chan{number}",
        aliases=(f"{stats.station}.chan{number}", *([label] if label else [])),
        description=label,
        calibration=Calibration(float(stats.calib), "m/s2") if known else None,
    )


def _sac(trace: Trace, header: Any) -> Trace:
    vertical = header["cmpinc"] in (0, 180) if "cmpinc" in header else trace.vertical
    azimuth = float(header["cmpaz"]) if "cmpaz" in header else trace.azimuth
    return replace(
        trace,
        description=f"nominally {unit}" if (unit := _SAC_UNITS.get(header.get("idep"))) else "",
        azimuth=None if vertical else azimuth,
        vertical=vertical,
    )
