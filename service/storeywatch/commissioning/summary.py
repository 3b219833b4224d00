"""What a baseline knows, for the engineer who decides whether to trust it."""

from typing import Literal

import numpy as np

from storeywatch.assessment.agreement import describe
from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.review import Review
from storeywatch.domain.layout import SWAY, sketch_of
from storeywatch.domain.results import MeasuredMode, Result, SensorFault
from storeywatch.domain.structure import Direction
from storeywatch.verdict.findings import INTERVAL
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.fundamentals import motion_shares
from storeywatch_models.diagnosis.resolution import own_errors

Source = Literal["design", "measured_input", "output_only"]


class DirectionSummary(Result):
    source: Source
    frequencies: list[float]
    """Hz."""
    damping: list[float]
    """Ratio of critical, one for each frequency."""
    explained: float | None
    """The quality of fit: the share of the healthy response that lies in the modes."""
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
    number = SWAY.index(direction)
    rows = np.flatnonzero(expectation.directions == number).tolist()
    modes = [expectation.modes[row] for row in rows]
    channels = [baseline.structure.channel(name) for name in model.channels]
    healthy = model.healthy(baseline.structure, channels)
    runs = [run for run in healthy.causes.runs if run.direction == number]
    errors = own_errors(healthy)
    source: Source = "measured_input" if model.fixed_base else "output_only"
    effect = model.temperature.get(direction)
    return DirectionSummary(
        source=source if model.measured else "design",
        frequencies=[mode.frequency for mode in modes],
        damping=[mode.damping for mode in modes],
        explained=model.explained,
        resolvable=[list(run.storeys) for run in runs],
        index_error=[INTERVAL * errors[run] for run in runs],
        temperature_slope=float(effect.slope.mean()) if effect else None,
    )
