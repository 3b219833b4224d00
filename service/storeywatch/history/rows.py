"""Turns assessments and slow readings into the history's half-hourly rows."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from storeywatch.domain.results import Assessment, MeasuredMode
from storeywatch.history.table import (
    MOTION,
    ROW,
    WATCHED,
    Table,
    damping_heading,
    index_heading,
    mode_heading,
    named_after,
    overlaid,
)

_OPEN = 2
"""Rows that are filled at once: the present, and one of backfill."""


class OpenRows(Struct):
    rows: dict[int, dict[str, tuple[float, float]]] = {}
    """By the half hour's number, last touched last: each column's sum and count."""

    def add(self, time: float, values: Mapping[str, float], count: float = 1.0) -> None:
        number = int(time // ROW)
        self.rows[number] = row = self.rows.pop(number, {})
        for heading, value in values.items():
            total, counted = row.get(heading, (0.0, 0.0))
            row[heading] = total + count * value, 1.0 if heading == WATCHED else counted + count

    def table(self) -> Table:
        numbers = sorted(self.rows)
        headings = {heading: None for number in numbers for heading in self.rows[number]}
        sums = {h: [self.rows[n].get(h, (np.nan, 1.0)) for n in numbers] for h in headings}
        means = {heading: np.divide(*np.transpose(pairs)) for heading, pairs in sums.items()}
        return Table(ROW * np.array(numbers, dtype=float), means)

    def close(self) -> Table | None:
        """Takes out the rows that are no longer being filled."""
        done = {number: self.rows.pop(number) for number in list(self.rows)[:-_OPEN]}
        return OpenRows(done).table() if done else None


def joined(stored: Table, new: Table) -> Table:
    """Where backfill reopened a row, its two parts count by the time that each was watched."""
    both = overlaid([stored, new])
    old, fresh = (table.at(both.time).matrix(both.columns) for table in (stored, new))
    times = [np.nan_to_num(table.at(both.time).matrix([WATCHED])) for table in (stored, new)]
    mean = (old * (times[0] + 1) + fresh * (times[1] + 1)) / (times[0] + times[1] + 2)
    values = np.where(np.isnan(mean), both.matrix(both.columns), mean)
    columns = dict(zip(both.columns, values.T, strict=True))
    columns[WATCHED] = np.minimum(times[0] + times[1], ROW)[:, 0]
    return Table(both.time, columns)


class Tracks(Struct):
    """Which column each mode of the baseline in use continues."""

    baseline: str | None = None
    frequencies: dict[str, float] = {}
    """Hz, as the baseline holds them, by column."""
    directions: dict[str, str] = {}
    since: float | None = None
    """The first window after a new commissioning. Null under the building's first."""

    def name(
        self, assessment: Assessment, known: Callable[[], Mapping[str, float]]
    ) -> dict[str, MeasuredMode]:
        """The measured modes by column. `known` gives the frequency of each column there is."""
        modes = {_held(mode): mode for mode in assessment.modes if mode.change is not None}
        names = {frequency: name for name, frequency in self.frequencies.items()}
        if modes and assessment.baseline != self.baseline:
            # A version that only adds seasons, or an earthquake, keeps the healthy modes.
            if self.frequencies and names.keys().isdisjoint(modes):
                self.frequencies, self.since, names = {}, assessment.end, {}
            self.baseline = assessment.baseline
        if new := sorted(modes.keys() - names.keys()):
            taken = {names[frequency] for frequency in modes if frequency in names}
            names |= _columns_for(new, {**known(), **self.frequencies}, taken)
            self.frequencies = self.frequencies | {names[frequency]: frequency for frequency in new}
            self.directions |= {names[frequency]: modes[frequency].direction for frequency in new}
        return {names[frequency]: mode for frequency, mode in sorted(modes.items())}


def _held(mode: MeasuredMode) -> float:
    return float(f"{mode.baseline_frequency or mode.frequency / (1 + (mode.change or 0.0)):.7g}")


def _columns_for(
    new: Sequence[float], known: Mapping[str, float], taken: set[str]
) -> dict[float, str]:
    wanted = {f"f{len(known) + number}": frequency for number, frequency in enumerate(new, 1)}
    names = named_after(wanted, known, taken)
    return {frequency: names[name] for name, frequency in wanted.items()}


def values_of(assessment: Assessment, modes: Mapping[str, MeasuredMode]) -> dict[str, float]:
    """What the history keeps of a calm window, by heading."""
    values = {mode_heading(name): mode.frequency for name, mode in modes.items()}
    values |= {damping_heading(name): mode.damping for name, mode in modes.items()}
    values |= {index_heading(str(s.storey), s.direction): s.index for s in assessment.by_storey}
    return values if assessment.motion is None else values | {MOTION: assessment.motion}
