"""Learns a baseline's seasons from the history."""

from collections.abc import Mapping, Sequence

import numpy as np

from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.seasons import SeasonFit, Seasons, Thermometer
from storeywatch.domain.structure import Direction
from storeywatch.history.table import CELSIUS, Table, mode_heading
from storeywatch_models.history.cells import DAY, YEAR
from storeywatch_models.history.seasons import TERMS, fit_seasons, months_seen
from storeywatch_models.signals.arrays import FloatArray

_NOTE = "It knows the seasons of"
_LEAST_MONTHS = 10
"""With more of the year unseen, its two harmonics are not pinned down."""
_READ = 0.8
"""The share of rows with a temperature, in each month, for which a thermometer is used."""


def with_seasons(
    baseline: Baseline,
    table: Table,
    modes: Mapping[str, tuple[float, str]],
    thermometers: Sequence[str],
) -> Baseline | None:
    """None unless the history knows more months than the baseline. Its healthy state is kept."""
    model = baseline.model
    seasons = _learn(table, model.directions, modes, thermometers) if model and modes else None
    known = model.seasons.months if model and model.seasons else ()
    if not (model and seasons) or len(seasons.months) <= len(known):
        return None
    own = seasons.thermometer
    means = f"the calendar and {own.channel!r}" if own else "the calendar"
    note = (
        f"{_NOTE} {len(seasons.months)} months, by {means}, to within "
        f"{(own or seasons.calendar).spread:.1%} of the stiffness. It takes all that the building "
        "did in that time as healthy."
    )
    notes = (*(old for old in baseline.notes if not old.startswith(_NOTE)), note)
    return baseline.with_model(model.model_copy(update={"seasons": seasons}), notes)


def _learn(
    table: Table,
    directions: Sequence[Direction],
    modes: Mapping[str, tuple[float, str]],
    thermometers: Sequence[str],
) -> Seasons | None:
    """`modes` has each column's healthy frequency in Hz, and its direction.

    None until the history has come round the year: before that, decay cannot be told from a season.
    """
    healthy = np.array([frequency for frequency, _ in modes.values()])
    softenings = -2 * np.log(table.matrix([mode_heading(name) for name in modes]) / healthy)
    seen = ~np.isnan(softenings).all(axis=1)
    time, softenings = table.time[seen], softenings[seen]
    months = months_seen(time)
    enough = len(months) >= _LEAST_MONTHS and len(np.unique(time // (7 * DAY))) > 2 * TERMS
    if not enough or np.ptp(time) < YEAR:
        return None
    ways = np.array([way for _, way in modes.values()])
    groups = [ways == way if way in ways else np.ones(len(ways), dtype=bool) for way in directions]

    def fit(degrees: FloatArray | None) -> SeasonFit:
        coefficients, spread = fit_seasons(time, softenings, groups, degrees)
        return SeasonFit(
            coefficients=dict(zip(directions, coefficients, strict=True)), spread=spread
        )

    calendar, fits = fit(None), []
    for name in thermometers:
        degrees = table.matrix([name + CELSIUS])[seen, 0]
        read = ~np.isnan(degrees)
        if read.mean() >= _READ and months_seen(time[read]) == months:
            span = {"lowest": degrees[read].min(), "highest": degrees[read].max()}
            fits.append(Thermometer(channel=name, **span, **fit(degrees).fields()))
    best = min(fits, key=lambda one: one.spread, default=None)
    better = best if best and best.spread < calendar.spread else None
    return Seasons(months=tuple(months), calendar=calendar, thermometer=better)
