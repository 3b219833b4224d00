"""A file to a record."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from storeywatch.errors import BadInputError
from storeywatch.record import Record
from storeywatch.structure import Structure


def read_record(
    path: Path,
    structure: Structure | None = None,
    *,
    columns: Sequence[str] | None = None,
    rate: float | None = None,
    time_unit: str | None = None,
) -> Record:
    path = Path(path)
    names = path.read_text().partition("\n")[0].split(",")
    found = dict(zip(names, np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2).T, strict=True))
    time = found.pop("time", None)
    if time is None:
        rate = rate or (structure.rate if structure else None)
        if not rate:
            raise BadInputError(f"{path} has no time column: give --rate")
        time = np.arange(len(found[names[0]])) / rate
    wanted = columns or ([c.name for c in structure.channels] if structure else list(found))
    return Record.from_columns(time, {n: found[n] for n in wanted if n in found}, path.name)
