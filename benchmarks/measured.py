"""Measured buildings: each loader takes the folder of data, and gives a structure and records.

The folder's README credits each source and states what is assumed here.
"""

import numpy as np
from scipy import signal

from benchmarks.planar.earthquakes import berkeley_structure
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.records import read_record

PALISADEN_MODES = {"y": 1.882, "x": 2.421, "torsion": 2.689}
"""Hz, from pyOMA2's tutorial."""
_PALISADEN_SENSORS = (
    ("x", -1, (2, 8)),
    ("y", -1, (2, 8)),
    ("x", -1, (11, 8)),
    ("y", -1, (11, 8)),
    ("x", -1, (5, 2)),
    ("y", 1, (5, 2)),
)
AACHEN_COMMISSIONING = 56.0
"""s at the start of `before` that make the baseline. The rest of it is a healthy record."""
BERKELEY_MODES = {"y": 1.05, "x": 1.26}
"""Hz."""


def palisaden(data, positions=True):
    """Eight timber storeys in wind, with six roof channels: three parts of 20 minutes each."""
    channels = [
        {"name": f"ch{number}", "level": 8, "direction": direction, "unit": "m/s2"}
        | {"scale": sign * 1e-6, "position": position if positions else None}
        for number, (direction, sign, position) in enumerate(_PALISADEN_SENSORS, 1)
    ]
    storeys = [{"height": 2.95}] * 8
    structure = Structure(id="palisaden", rate=100, storeys=storeys, channels=channels)
    parts = [read_record(data / "palisaden" / f"part{n}.csv", structure) for n in (1, 2, 3)]
    return structure, [_delayed(part, 1200 * number) for number, part in enumerate(parts)]


def aachen(data):
    """A two-storey steel frame on a shake table: "before", "after" and "after-as-stamped"."""
    channels = [
        {"name": name, "level": level, "direction": "x", "unit": "m/s2"}
        for level, name in enumerate(["base", "floor1", "roof"])
    ]
    storeys = [{"height": 2.6}, {"height": 2.3}]
    structure = Structure(id="aachen", storeys=storeys, channels=channels)
    names = ("before", "after", "after-as-stamped")
    return structure, {n: read_record(data / "aachen" / f"{n}.csv", structure) for n in names}


def berkeley(data):
    """Thirteen storeys in one small earthquake."""
    structure = berkeley_structure(data)
    return structure, read_record(data / "berkeley-building", structure)


def hotel(data):
    """Six storeys in 21 earthquakes, with a filtered ground channel and a relative roof channel."""
    channels = [
        {"name": "ground", "level": 0, "direction": "x", "unit": "m/s2"},
        {"name": "roof", "level": 6, "direction": "x", "unit": "cm/s2", "relative": True},
    ]
    structure = Structure(id="hotel", storeys=[{"height": 3.0}] * 6, channels=channels)
    paths = [data / "hotel" / f"case{number:02}.csv" for number in range(1, 22)]
    return structure, [read_record(path, structure) for path in paths]


def five_minutes(*records):
    """Each whole five minutes of the records."""
    return [
        record.between(start - 1e-6, start + 300 - 1e-6)
        for record in records
        for start in np.arange(record.start, record.end - 299, 300)
    ]


def slowed(record, loss):
    """An evenly sampled record at its own rate, as if all stiffness had lost the share `loss`."""
    channels = {}
    for name, series in record.channels.items():
        up = round(1000 / np.sqrt(1 - loss))
        values = signal.resample_poly(series.values, up, 1000, padtype="mean")
        channels[name] = Series(series.time, values[: len(series)])
    return Record(channels, record.name)


def _delayed(record, seconds):
    channels = {name: Series(s.time + seconds, s.values) for name, s in record.channels.items()}
    return Record(channels, record.name)
