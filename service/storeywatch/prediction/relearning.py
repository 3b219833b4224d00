"""Learns the driven networks again from a harmless earthquake that was stronger than they knew."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.prediction.predictor_fit import Driven, learn_driven
from storeywatch.prediction.predictors import TOTAL_EFFORT, Predictor, Status, combined
from storeywatch.prediction.whole_record import streamed
from storeywatch_models.csnn.monitor import Monitor


def relearnt(
    structure: Structure, predictors: Sequence[Predictor], records: Sequence[Record]
) -> dict[str, tuple[Predictor, float]]:
    """The better predictors that these records in SI give, each with its held-out error.

    The last record is the new one. If it raises a residual alert, it teaches nothing.
    """
    statuses = [streamed(predictor, records[-1]).status for predictor in predictors]
    if any(Status.EXCEEDED in status for status in statuses):
        return {}
    found = {}
    for old, status in zip(predictors, statuses, strict=True):
        if old.monitor and Status.EXTRAPOLATING not in status:
            continue
        channel, effort = structure.channel(old.channel), TOTAL_EFFORT / len(predictors)
        with suppress(ValueError):
            driven = learn_driven(structure, channel, records, lambda *_: None, list, effort)
            if driven.weakness or driven.error is None:
                continue
            neighbours = old.neighbours and (old.inputs, old.neighbours.network)
            if new := combined(old.channel, _through_weather(driven, old.monitor), neighbours):
                found[old.channel] = new, driven.error
    return found


def _through_weather(driven: Driven, old: Monitor | None) -> Driven:
    """Widens the band by the shift of the earthquake's day, so that it still holds the old one."""

    def widened(monitor: Monitor) -> Monitor:
        band, period = monitor.limits.band, monitor.limits.period
        shift = min(abs(old.limits.period / period - 1), band) if old else band
        return replace(monitor, limits=monitor.limits._replace(band=band + shift * (1 - band)))

    linear = driven.linear and widened(driven.linear)
    return replace(driven, monitor=widened(driven.monitor), linear=linear)
