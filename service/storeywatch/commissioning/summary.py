"""What a baseline knows, for the engineer who decides whether to trust it."""

import numpy as np

from storeywatch.assessment.agreement import describe
from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.comparison import runs_of
from storeywatch.assessment.findings import INTERVAL
from storeywatch.assessment.healthy import Source
from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.layout import SWAY, sketch_of
from storeywatch.assessment.review import Review
from storeywatch.domain.results import MeasuredMode, Result, SensorFault
from storeywatch.domain.structure import Direction
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.fundamentals import motion_shares


class DirectionSummary(Result):
    source: Source
    frequencies: list[float]
    """Hz."""
    damping: list[float]
    """Ratio of critical, one for each frequency."""
    explained: float | None
    """The quality of fit: the share of the healthy response that the prior explains."""
    resolvable: list[list[int]]
    """The runs of storeys that the sensors can tell apart."""
    index_error: list[float]
    """For each run, the half-width at 95% that the baseline's own error adds to its index."""
    temperature_slope: float | None
    """The index that one °C of warming adds."""


class BaselineSummary(Review):
    id: str
    modes: list[MeasuredMode] = []
    """Of all channels together, lowest first."""
    directions: dict[Direction, DirectionSummary]
    predicted: list[str]
    """The channels that have a CSNN."""
    sensor_faults: list[SensorFault]
    notes: list[str]


def summarise(baseline: Baseline) -> BaselineSummary:
    directions, modes = {}, []
    if model := baseline.model:
        expectation = model.expectation(baseline.structure)
        directions = {d: _summary(baseline, model, expectation, d) for d in model.directions}
        channels = [baseline.structure.channel(name) for name in model.channels]
        shares = motion_shares(sketch_of(baseline.structure, channels), expectation.modes)
        modelled = expectation.modelled
        shares[modelled] = expectation.dynamics.shares[expectation.numbers[modelled]]
        modes = [
            describe(m, own, channels) for m, own in zip(expectation.modes, shares, strict=True)
        ]
    return BaselineSummary(
        id=baseline.id,
        modes=modes,
        directions=directions,
        predicted=[predictor.channel for predictor in baseline.predictors],
        sensor_faults=list(baseline.sensor_faults),
        notes=list(baseline.notes),
        **dict(baseline.review),
    )


def _summary(
    baseline: Baseline, model: HealthyModel, expectation: Expectation, direction: Direction
) -> DirectionSummary:
    number, healthy = SWAY.index(direction), baseline.healthy.directions.get(direction)
    rows = np.flatnonzero(expectation.directions == number).tolist()
    modes = [expectation.modes[row] for row in rows]
    building = expectation.dynamics.building
    runs = [
        list(run.storeys) for run in runs_of(building, model.located) if run.direction == number
    ]
    errors = [2 * modes[0].error if modes else 0.0] * len(runs)
    if healthy:
        springs = [np.isin(healthy.prior.levels, storeys) for storeys in runs]
        means = [abs(healthy.prior.index_covariance[np.ix_(own, own)].mean()) for own in springs]
        errors = np.hypot(errors, np.sqrt(means)).tolist()
    effect = model.temperature.get(direction)
    return DirectionSummary(
        source=healthy.source if healthy else "measured_input",
        frequencies=[mode.frequency for mode in modes],
        damping=[mode.damping for mode in modes],
        explained=healthy.explained if healthy else None,
        resolvable=runs,
        index_error=[INTERVAL * error for error in errors],
        temperature_slope=float(effect.slope.mean()) if effect else None,
    )
