"""A history in memory, and the headings of its columns."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from storeywatch.domain.structure import Channel
from storeywatch.domain.units import SI_UNITS
from storeywatch_models.history.cells import medians
from storeywatch_models.signals.arrays import BoolArray, FloatArray

ROW = 1800.0
"""s."""
WATCHED, MOTION = "watched (s)", "motion (m/s2)"
HERTZ, CELSIUS = " (Hz)", " (degC)"
WEATHER = ("temperature", "humidity", "wind")
"""The slow quantities that act on a building. The others are its answer, and may show damage."""

_SAME_MODE = 0.15
"""Of log frequency: how far seasons, damage or a repair may move a mode that keeps its column."""


def mode_heading(name: str) -> str:
    return name + HERTZ


def damping_heading(name: str) -> str:
    return f"{name} damping"


def index_heading(storeys: str, direction: str) -> str:
    return f"storey {storeys} {direction}"


def is_index(heading: str) -> bool:
    return re.fullmatch(r"storey [\d-]+ [xyz]", heading) is not None


def channel_heading(channel: Channel) -> str:
    return f"{channel.name} ({SI_UNITS[channel.quantity]})"


@dataclass(frozen=True)
class Table:
    time: FloatArray = field(default_factory=lambda: np.empty(0))
    """(row,), s, never falling."""
    columns: Mapping[str, FloatArray] = field(default_factory=dict)
    """Each (row,), by its heading; NaN where a value is missing."""

    def __len__(self) -> int:
        return len(self.time)

    @property
    def modes(self) -> list[str]:
        return [heading.removesuffix(HERTZ) for heading in self.columns if heading.endswith(HERTZ)]

    def matrix(self, headings: Collection[str]) -> FloatArray:
        """(row, heading). A column that the table lacks is NaN."""
        found = np.full((len(self), len(headings)), np.nan)
        for at, heading in enumerate(headings):
            found[:, at] = self.columns.get(heading, np.nan)
        return found

    def rows(self, chosen: slice | BoolArray) -> "Table":
        return Table(self.time[chosen], {name: one[chosen] for name, one in self.columns.items()})

    def at(self, time: FloatArray) -> "Table":
        """With rows at these times, which include its own."""
        return overlaid([Table(time), self])

    def between(self, start: float, end: float) -> "Table":
        return self.rows(slice(*self.time.searchsorted((start, end))))

    def medians(self, period: float) -> "Table":
        """A row for each period that has any, at its start."""
        group = np.floor(self.time / period)
        values = medians(group, self.matrix(self.columns))
        return Table(np.unique(group) * period, dict(zip(self.columns, values.T, strict=True)))

    def frequencies(self) -> dict[str, float]:
        """Hz: the median of each mode that has a value."""
        found = {name: self.columns[mode_heading(name)] for name in self.modes}
        return {name: float(np.nanmedian(f)) for name, f in found.items() if not np.isnan(f).all()}


def overlaid(tables: Iterable[Table]) -> Table:
    """All their rows and columns. Where several have a value, the last one's stands."""
    listed = list(tables)
    time = np.unique(np.concatenate([np.empty(0), *(table.time for table in listed)]))
    columns: dict[str, FloatArray] = {}
    for table in listed:
        rows = time.searchsorted(table.time)
        for heading, values in table.columns.items():
            if heading not in columns:
                columns[heading] = np.full(len(time), np.nan)
            known = ~np.isnan(values)
            columns[heading][rows[known]] = values[known]
    return Table(time, columns)


def in_order(headings: Iterable[str]) -> list[str]:
    """Frequencies first, and then the rest; each by name, with numbers counted as numbers."""

    def rank(heading: str) -> tuple[bool, bool, list[str]]:
        words = [
            word.zfill(9) if word.isdecimal() else word for word in re.split(r"(\d+)", heading)
        ]
        return not heading.endswith(HERTZ), is_index(heading), words

    return sorted(headings, key=rank)


def named_after(
    new: Mapping[str, float], known: Mapping[str, float], taken: Collection[str] = ()
) -> dict[str, str]:
    """The column of each new mode, by its name; both give frequencies in Hz.

    It is that of the known mode that it continues, unless that is `taken`. Failing that it is the
    mode's own name, or the first free one of f1, f2 and so on.
    """
    ours, theirs = list(new), [name for name in known if name not in taken]
    apart = np.subtract.outer(np.log([new[n] for n in ours]), np.log([known[n] for n in theirs]))
    pairs = zip(*linear_sum_assignment(np.minimum(apart**2, _SAME_MODE**2)), strict=True)
    names = {ours[row]: theirs[at] for row, at in pairs if abs(apart[row, at]) < _SAME_MODE}
    names |= {name: name for name in ours if name not in names and name not in known}
    free = (f"f{n}" for n in count(1) if f"f{n}" not in {*known, *names.values()})
    for name in ours:
        names[name] = names.get(name) or next(free)
    return names


def renamed(table: Table, names: Mapping[str, str]) -> Table:
    """With the columns of each mode under its new name."""
    headings = {
        heading(old): heading(new)
        for old, new in names.items()
        for heading in (mode_heading, damping_heading)
    }
    return Table(table.time, {headings.get(h, h): values for h, values in table.columns.items()})
