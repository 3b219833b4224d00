"""Judges a history. `storeywatch trend` and the service both call this."""

from collections.abc import Sequence

import numpy as np

from storeywatch.assessment.temperature import PLAUSIBLE
from storeywatch.domain.history import Change, Trend
from storeywatch.history.table import CELSIUS, Table, mode_heading
from storeywatch_models.building.losses import as_index
from storeywatch_models.history import changes as search
from storeywatch_models.history.cells import CELL, DAY, Cells, cells_of
from storeywatch_models.history.seasons import months_seen
from storeywatch_models.signals.arrays import BoolArray, FloatArray

_MOST_MODES, _MOST_WEATHER = 8, 4
"""The lowest modes and the first columns of weather are used. The cost grows with their cube."""
_TRACKED = 0.5
"""A mode is judged if it was found this often, against the best one. A mode that shows only in
some conditions has no steady mean, and is often confused with another."""
_INTERVAL = 1.96


def first_judged(table: Table) -> float | None:
    """The earliest time until which the table has enough to learn from: two weeks, or more."""
    seen = ~np.isnan(table.matrix([mode_heading(name) for name in table.modes])).all(axis=1)
    cells = np.unique(table.time[seen] // CELL) * CELL
    if len(cells) < search.LEAST_CELLS:
        return None
    return float(max(cells[search.LEAST_CELLS - 1] + CELL, cells[0] + 14 * DAY))


def judge(table: Table, weather: Sequence[str], learn_until: float | None) -> tuple[Trend, Table]:
    """The trend, and each day's frequencies as the seasons and the weather alone would have them.

    `weather` has the headings that may explain the modes.
    """
    learning = table.time < (learn_until or -np.inf)
    modes, notes = _tracked(table, learning)
    headings = [mode_heading(name) for name in modes]
    frequencies = table.matrix(headings)
    seen = ~np.isnan(table.matrix([mode_heading(name) for name in table.modes])).all(axis=1)
    trend = Trend(
        end=float(table.time[-1]) if len(table) else None,
        months_known=len(months_seen(table.time[seen])),
    )
    if learn_until is None or not modes:
        return trend, Table()
    used, readings = _usable(table, weather, learning & seen)
    notes += [
        f"{one} is left out: too few readings to learn from" for one in weather if one not in used
    ]

    def cells_with(count: int) -> Cells:
        thermal = np.array([heading.endswith(CELSIUS) for heading in used[:count]], dtype=bool)
        return cells_of(table.time, frequencies, readings[:, :count], thermal, learn_until)

    def can_learn(cells: Cells) -> bool:
        return search.can_learn(cells.select(np.asarray(cells.last < learn_until)))

    cells = cells_with(len(used))
    if not can_learn(cells):
        return trend, Table()
    read = np.asarray(~np.isnan(cells.terms).any(axis=1))
    if not can_learn(cells.select(read)):
        cells, used, read = cells_with(0), [], np.ones(len(cells), dtype=bool)
    found = search.find_changes(cells.select(read), learn_until)
    changes, expected = found.changes, np.empty_like(cells.values)
    expected[read] = found.expected
    if not read.all():  # a thermometer that fails must not leave the building unjudged
        without = search.find_changes(cells_with(0), learn_until)
        expected[~read] = without.expected[~read]
        changes = _joined(changes, without.changes, cells.last[~read])
    expected[np.isnan(cells.values)] = np.nan
    daily = Table(cells.time, dict(zip(headings, (cells.origin * np.exp(expected)).T, strict=True)))
    update = {"modes": modes, "weather": used, "notes": notes, "learnt_until": found.learnt_until}
    update["changes"] = [_described(change, modes) for change in changes]
    return trend.model_copy(update=update), daily.medians(DAY)


def _tracked(table: Table, learning: BoolArray) -> tuple[list[str], list[str]]:
    """The modes to judge, lowest first, and a note on each other one."""
    early = table.rows(learning)
    frequencies = early.frequencies()
    seen = {name: ~np.isnan(early.columns[mode_heading(name)]) for name in frequencies}
    least = _TRACKED * max((found.sum() for found in seen.values()), default=0)
    cells = {name: len(np.unique(early.time[found] // CELL)) for name, found in seen.items()}
    good = [n for n in seen if seen[n].sum() >= least and cells[n] >= _TRACKED * search.LEAST_CELLS]
    modes = sorted(good, key=frequencies.__getitem__)[:_MOST_MODES]
    high, rare = f"only the lowest {_MOST_MODES} modes are", "it was seldom found while learning"
    left = [name for name in table.modes if name not in modes]
    return modes, [f"{name} is not judged: {high if name in good else rare}" for name in left]


def _usable(
    table: Table, weather: Sequence[str], learning: BoolArray
) -> tuple[list[str], FloatArray]:
    """The weather that was read on most days of learning, and its readings, (row, column)."""
    days, columns = table.time // DAY, {}
    wanted = np.unique(days[learning])
    for heading, readings in zip(weather, table.matrix(weather).T, strict=True):
        if heading.endswith(CELSIUS):
            readings[(readings <= PLAUSIBLE[0]) | (readings >= PLAUSIBLE[1])] = np.nan
        known = ~np.isnan(readings) & (table.time <= table.time[learning][-1])
        if np.isin(wanted, days[known]).mean() > 0.5:
            columns[heading] = readings
    used = sorted(columns, key=lambda heading: not heading.endswith(CELSIUS))[:_MOST_WEATHER]
    return used, Table(table.time, columns).matrix(used)


def _joined(
    changes: list[search.Change], others: list[search.Change], unread: FloatArray
) -> list[search.Change]:
    """With the `others` that were found while no weather was read, each change once."""
    joined: list[search.Change] = []
    for one in sorted([*changes, *(o for o in others if o.found in unread)], key=lambda c: c.found):
        if not joined or one.start > joined[-1].found:
            joined.append(one)
    return joined


def _described(change: search.Change, modes: Sequence[str]) -> Change:
    fell = ~np.isnan(change.sizes)
    weights = -2 * fell / fell.sum()
    softening = float(weights @ np.nan_to_num(change.sizes))
    reach = _INTERVAL * float(np.sqrt(weights @ change.covariance @ weights))
    return Change(
        kind=change.kind,
        start=change.start,
        found=change.found,
        modes={
            modes[at]: float(np.expm1(change.sizes[at])) for at in np.flatnonzero(fell).tolist()
        },
        loss=as_index(softening),
        low=as_index(softening - reach),
        high=as_index(softening + reach),
        undone=change.undone,
    )
