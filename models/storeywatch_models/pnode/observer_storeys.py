"""Each storey's drift and its interval: what sensors measure of a run, shared out by the observer.

A storey's peak has an elastic part, which the model knows fairly well, and an inelastic excess,
whose place it may not know. The interval then reaches to the case in which that storey took it all.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from storeywatch_models.pnode.observer import COVERAGE, LineMotion, Slips
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.drift import high_passed
from storeywatch_models.signals.permanent_set import Residual
from storeywatch_models.signals.storey import FEWEST_CYCLES, LEAST_YIELD, StoreyMotion, measure_slip

_PLACED = 3.0
"""Standard errors above zero at which a slip is taken to be that storey's own."""
_LINEAR = 0.15
"""An inelastic drift below this share of the elastic one is within the model's own error."""
_CREST = 4.0
"""The peak of a share of stiffness that comes and goes with the shaking, over its RMS."""
_SLOW = 0.5
"""Of the first mode's frequency. Below it, the observer leaves out inelastic motion."""
_ELASTIC_ERROR = 0.09
"""The standard error of the logarithm of a storey's elastic drift, between sensors."""
_OUTSIDE_ERROR = 0.14
"""Likewise, for a storey that has no sensor below it, or none above."""
_EXCESS_ERROR = 0.2
"""Likewise, for its inelastic drift."""


@dataclass(frozen=True)
class MeasuredRun:
    """On one line of the plan."""

    storeys: slice
    drift: FloatArray
    """(time,), m; NaN where it is unknown."""
    residual: Residual | None


@dataclass(frozen=True)
class StoreyDrifts:
    """On one line of the plan. Arrays are (storey,), m."""

    drift: FloatArray
    """(storey, time)."""
    low: FloatArray
    high: FloatArray
    """The 95% interval of the peak."""
    excess: FloatArray
    """The most of the peak that may be inelastic."""
    residual: FloatArray
    residual_error: FloatArray
    """The permanent drift and its standard error; NaN where sensors do not give it."""

    @property
    def peak(self) -> FloatArray:
        return _peak(self.drift)


def share_out(
    line: LineMotion, slips: Slips, runs: Sequence[MeasuredRun], rate: float, frequency: float
) -> StoreyDrifts:
    """The histories are at `rate` Hz, and the first mode is at about `frequency` Hz."""
    drift, elastic, count = line.drift.copy(), _peak(line.elastic), len(line.drift)
    residual, residual_error = np.full((2, count), np.nan)
    outside, groups = np.ones(count, dtype=bool), []
    for run in runs:
        own = run.storeys
        outside[own] = False
        groups.append(np.arange(count)[own])
        shares = slips.covariance[own, own].sum(axis=1)
        shares = shares.clip(0) / shares.clip(0).sum()
        missed = np.nan_to_num(run.drift - drift[own].sum(axis=0))
        fast = high_passed(missed, rate, _SLOW * frequency)
        drift[own] += np.outer(elastic[own] / elastic[own].sum(), fast)
        drift[own] += np.outer(shares, missed - fast)
        if run.residual:
            residual[own], residual_error[own] = shares * run.residual.size, run.residual.error
    least, most = np.zeros((2, count))
    for rows in filter(len, [*groups, np.flatnonzero(outside)]):
        excess = _peak(np.sum(drift[rows] - line.elastic[rows], axis=0))
        whole = slips.covariance[np.ix_(rows, rows)].sum()
        low, high = (np.sqrt(end[rows] / whole).clip(max=1) for end in (slips.low, slips.high))
        least[rows], most[rows] = low * excess, high * excess
        # Storeys of one run may lean in opposite senses, so the sum does not bound each.
        unplaced = (high - low) * np.maximum(excess / 2, abs(np.sum(residual[rows]))) / COVERAGE
        residual_error[rows] = np.hypot(high * residual_error[rows], unplaced * (len(rows) > 1))
    wide = np.exp(COVERAGE * np.where(outside, _OUTSIDE_ERROR, _ELASTIC_ERROR))
    peak, loose = _peak(drift), np.exp(COVERAGE * _EXCESS_ERROR)
    beyond = np.maximum(peak - elastic, 0)
    return StoreyDrifts(
        drift=drift,
        low=np.minimum(peak, elastic) / wide + np.minimum(least, beyond) / loose,
        high=elastic * wide + np.maximum(most, beyond) * loose,
        excess=np.maximum(most, beyond),
        residual=residual,
        residual_error=residual_error,
    )


def _peak(values: FloatArray) -> FloatArray:
    return np.asarray(np.abs(values).max(axis=-1))


def find_yielding(
    line: LineMotion, slips: Slips, heights: FloatArray, rate: float, frequency: float
) -> list[bool | None]:
    """Whether each storey yielded; None where the slip may have been another's."""
    count, none = line.drift.shape[1], np.zeros((line.drift.shape[1], 0))
    if count / rate * frequency < FEWEST_CYCLES:
        return [None] * len(heights)
    # Each storey's inelastic drift, had it taken as much of the building's as the evidence allows.
    excess = _peak(np.sum(line.drift - line.elastic, axis=0))
    most = excess * np.sqrt(slips.high / slips.covariance.sum()).clip(max=1)
    linear = (most < _LINEAR * _peak(line.elastic)) & (slips.wander < _LINEAR / _CREST)
    findings: list[bool | None] = []
    for at, height in enumerate(heights):
        motion = StoreyMotion(
            rate, frequency, line.drift[at], 2, line.elastic[at], none, np.zeros(count), none
        )
        if slips.placed[at] > _PLACED and measure_slip(motion).yielded(height):
            findings.append(True)
        else:
            slight = _peak(line.elastic[at]) + most[at] < LEAST_YIELD * height
            findings.append(False if linear[at] or slight else None)
    return findings
