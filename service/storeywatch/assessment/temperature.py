"""Learns how temperature moves the indices of a healthy building, and predicts that."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from storeywatch.domain.record import Record
from storeywatch.domain.stored import Array, Stored
from storeywatch_models.signals.arrays import FloatArray

LEAST_RANGE = 2.0
"""°C that healthy records must span before a trend can be put down to temperature."""
_EVIDENCE = 3.0
"""Standard errors by which a slope must differ from zero, or a storey's from the shared one."""
_REACH = 1.5
"""How far beyond the commissioned range the trend is followed, in widths of that range."""
_LARGEST = 0.4
"""Share of stiffness. Frost can do this much; a larger correction would hide damage."""
_STALE = 1800.0
"""s after which a reading no longer tells the building's temperature."""
PLAUSIBLE = (-70.0, 80.0)
"""°C. Loggers report a broken thermometer with values such as −127, 85 or −999."""


class TemperatureEffect(Stored):
    channel: str
    reference: float
    """°C at which the indices are zero."""
    lowest: float
    highest: float
    """°C: the range that commissioning saw."""
    slope: Array
    """(storey,): the index that one °C of warming adds."""
    error: Annotated[float, Field(ge=0)]
    """Standard error of the slope that all storeys share."""


def temperature_of(record: Record, channel: str, start: float, end: float) -> float | None:
    """°C between `start` and `end`, or shortly before or after; None if nothing was read."""
    if series := record.channels.get(channel):
        for margin in (0.0, _STALE):
            values = series.between(start - margin, end + margin).values
            values = values[(values > PLAUSIBLE[0]) & (values < PLAUSIBLE[1])]
            if len(values):
                return float(np.median(values))
    return None


def learn_effect(
    channel: str,
    temperatures: Sequence[float],
    indices: FloatArray,
    variances: FloatArray,
    lengths: Sequence[int],
) -> TemperatureEffect | None:
    """The trend of healthy `indices`, (record, run); None unless it is beyond doubt.

    `variances`, (run,), are theirs, and `lengths` has the number of storeys in each run.
    """
    degrees = np.array(temperatures)
    if len(degrees) < 2 or np.ptp(degrees) < LEAST_RANGE:
        return None
    weights = 1 / variances
    weights /= weights.sum()
    warming = degrees - degrees.mean()
    slopes = warming @ indices / (warming @ warming)
    slope, mean = float(weights @ slopes), float(weights @ indices.mean(axis=0))

    scatter = indices @ weights - mean - slope * warming
    variance = max(weights**2 @ variances, scatter @ scatter / max(len(degrees) - 2, 1))
    error = float(np.sqrt(variance / (warming @ warming)))
    if abs(slope) < _EVIDENCE * error:
        return None
    own_errors = np.sqrt((variances + variance) / (warming @ warming))
    slopes = np.where(np.abs(slopes - slope) > _EVIDENCE * own_errors, slopes, slope)
    return TemperatureEffect(
        channel=channel,
        reference=float(degrees.mean() - mean / slope),
        lowest=float(degrees.min()),
        highest=float(degrees.max()),
        slope=np.repeat(slopes, lengths),
        error=error,
    )


def expected_indices(
    effect: TemperatureEffect, record: Record, start: float, end: float
) -> tuple[FloatArray, str | None]:
    """(storey,): what temperature alone does to the indices; and a note if that is in doubt."""
    degrees = temperature_of(record, effect.channel, start, end)
    if degrees is None:
        note = f"{effect.channel!r} gave no temperature, so its effect is still in the indices"
        return np.zeros(len(effect.slope)), note
    reach = _REACH * (effect.highest - effect.lowest)
    followed = float(np.clip(degrees, effect.lowest - reach, effect.highest + reach))
    indices = np.clip(effect.slope * (followed - effect.reference), -_LARGEST, _LARGEST)
    if followed == degrees:
        return indices, None
    return indices, (
        f"{degrees:.0f} °C is far outside the commissioned {effect.lowest:.0f} to "
        f"{effect.highest:.0f} °C, so its effect is removed only in part"
    )
