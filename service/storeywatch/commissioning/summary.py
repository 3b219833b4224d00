"""What a baseline knows, for the engineer who decides whether to trust it."""

import numpy as np

from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.damage.decision import INTERVAL
from storeywatch.assessment.damage.estimates import averaging, spring_groups, storeys_of
from storeywatch.assessment.healthy import HealthyDirection, Source
from storeywatch.domain.results import Result, SensorFault
from storeywatch.domain.structure import Direction
from storeywatch_models.modal.modes import MOST_MODES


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


class BaselineSummary(Result):
    id: str
    directions: dict[Direction, DirectionSummary]
    predicted: list[str]
    """The channels that have a CSNN."""
    sensor_faults: list[SensorFault]
    notes: list[str]


def summarise(baseline: Baseline) -> BaselineSummary:
    faulty = {fault.channel for fault in baseline.sensor_faults}
    directions = {}
    for direction, healthy in baseline.healthy.directions.items():
        sensed = [
            channel.level or 0
            for channel in baseline.structure.motion_channels
            if channel.direction == direction
            and (channel.name in healthy.channels if healthy.modes else channel.name not in faulty)
        ]
        directions[direction] = _summary(healthy, sensed)
    return BaselineSummary(
        id=baseline.id,
        directions=directions,
        predicted=[predictor.channel for predictor in baseline.predictors],
        sensor_faults=list(baseline.sensor_faults),
        notes=list(baseline.notes),
    )


def _summary(healthy: HealthyDirection, sensed: list[int]) -> DirectionSummary:
    prior = healthy.prior.load()
    groups = spring_groups(prior, sensed)
    mean = averaging(groups)
    frequencies = prior.frequencies[:MOST_MODES].tolist()
    damping = prior.damping_ratios[:MOST_MODES].tolist()
    if healthy.source == "output_only":
        frequencies = [mode.frequency for mode in healthy.modes]
        damping = [mode.damping for mode in healthy.modes]
    variances = np.abs(np.diag(mean @ prior.index_covariance @ mean.T))
    return DirectionSummary(
        source=healthy.source,
        frequencies=frequencies,
        damping=damping,
        explained=healthy.explained,
        resolvable=[storeys_of(prior, group) for group in groups],
        index_error=(INTERVAL * np.sqrt(variances)).tolist(),
        temperature_slope=float(healthy.temperature.slope.mean()) if healthy.temperature else None,
    )
