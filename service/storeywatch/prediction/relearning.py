"""Fits the driven networks again to a harmless earthquake that was beyond their training."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.prediction.predictor_fit import Driven, Sources, learn_driven
from storeywatch.prediction.predictors import TOTAL_EFFORT, Predictor, Status, combined
from storeywatch.prediction.whole_record import streamed
from storeywatch_models.csnn.monitor import Monitor


class Relearnt(NamedTuple):
    predictor: Predictor
    error: float
    """On held-out samples."""
    alerted: bool
    """Whether the record raised a residual alert with the old predictor."""


def relearnt(
    structure: Structure, predictors: Sequence[Predictor], record: Record
) -> dict[str, Relearnt]:
    """By channel, the predictors that a healthy record in SI improves."""
    found = {}
    for old in predictors:
        status = streamed(old, record).status
        if old.monitor and Status.EXTRAPOLATING not in status:
            continue
        channel, effort = structure.channel(old.channel), TOTAL_EFFORT / len(predictors)
        try:
            driven = learn_driven(Sources(structure, [record]), channel, effort)
        except ValueError:
            continue
        alerted, limits = Status.EXCEEDED in status, (old.linear or old).limits
        # A record that is mostly noise would only make the alerts less sensitive.
        old_tolerance = 1.0 if alerted or not limits else limits.wide_tolerance or 1.0
        if (
            driven.weakness
            or driven.error is None
            or driven.monitor.limits.tolerance > old_tolerance
        ):
            continue
        neighbours = (old.inputs, old.neighbours.network) if old.neighbours else None
        if new := combined(old.channel, _with_wider_band(driven, old.monitor), neighbours):
            found[old.channel] = Relearnt(new, driven.error, alerted)
    return found


def _with_wider_band(driven: Driven, old: Monitor | None) -> Driven:
    """Widens the band by the shift of the earthquake's day, so that it still holds the old one."""

    def widened(monitor: Monitor) -> Monitor:
        band, period = monitor.limits.band, monitor.limits.period
        shift = min(abs(old.limits.period / period - 1), band) if old else band
        return replace(monitor, limits=monitor.limits._replace(band=band + shift * (1 - band)))

    linear = driven.linear and widened(driven.linear)
    return replace(driven, monitor=widened(driven.monitor), linear=linear)
