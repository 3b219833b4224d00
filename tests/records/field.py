"""What the records of `data/field` hold, for the tests by command and by upload."""

from datetime import UTC, datetime

import yaml

from storeywatch.domain.structure import Structure

DRIFTS = {
    "geophone": ("geophone.yaml", 0.0080),
    "gain-epoch": ("counts.yaml", 0.0080),
    "demeaned-counts": ("counts.yaml", 0.0025),
    "velocity.csv.gz": ("velocity.yaml", 0.0095),
    "sentinel.csv": ("building.yaml", 0.0025),
}
"""The structure file, and the peak drift ratio."""

NOON = datetime(2024, 3, 4, 12, tzinfo=UTC).timestamp()
FOUR = ("ground", "f1", "f2", "f3")
CONTENTS = {
    "two-rates.mat": ({"ground": 100, "roof": 50}, 0),
    "two-time-columns.csv.gz": ({"ground": 20, "f1": 25, "f2": 25, "f3": 25}, 0),
    "128hz.sac": ({".A..HNE": 128}, NOON - 43_200),
    "catman.asc": (dict.fromkeys(FOUR, 50), NOON),
    "renadic.v1": ({"chan1": 200}, datetime(2010, 3, 24, 3, 0, 12, tzinfo=UTC).timestamp()),
    "csmip-even.v1": ({"chan1": 200}, datetime(1994, 3, 4, 12, tzinfo=UTC).timestamp()),
    "day-first.csv": (dict.fromkeys(FOUR, 50), datetime(2024, 3, 24, 13, tzinfo=UTC).timestamp()),
    "excel-serial.csv": (dict.fromkeys(FOUR, 50), NOON),
    "whole-seconds.csv": (dict.fromkeys(FOUR, 50), NOON),
}
"""Each channel's rate, and the start. All are read with a rate of 50 Hz, which only one needs."""


def structure_in(path, **fields):
    return Structure.model_validate(yaml.safe_load(path.read_text()) | fields)
