"""Learns how temperature moves the indices of a healthy building, and removes that."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from storeywatch.assessment.damage.estimates import Estimate, averaging
from storeywatch.assessment.healthy import TemperatureEffect
from storeywatch.domain.record import Record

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
_PLAUSIBLE = (-70.0, 80.0)
"""°C. Loggers report a broken thermometer with values such as −127, 85 or −999."""


def temperature_of(record: Record, channel: str, start: float, end: float) -> float | None:
    """°C between `start` and `end`, or shortly before or after; None if nothing was read."""
    if series := record.channels.get(channel):
        for margin in (0.0, _STALE):
            values = series.between(start - margin, end + margin).values
            values = values[(values > _PLAUSIBLE[0]) & (values < _PLAUSIBLE[1])]
            if len(values):
                return float(np.median(values))
    return None


def learn_effect(
    channel: str, temperatures: Sequence[float], estimates: Sequence[Estimate]
) -> TemperatureEffect | None:
    """The trend of healthy estimates, which share their groups; None unless it is beyond doubt."""
    degrees = np.array(temperatures)
    if len(degrees) < 2 or np.ptp(degrees) < LEAST_RANGE:
        return None
    indices = np.array([estimate.indices for estimate in estimates])
    covariance = np.mean([estimate.covariance for estimate in estimates], axis=0)
    weights = 1 / np.diag(covariance)
    weights /= weights.sum()
    warming = degrees - degrees.mean()
    slopes = warming @ indices / (warming @ warming)
    slope, mean = float(weights @ slopes), float(weights @ indices.mean(axis=0))

    scatter = indices @ weights - mean - slope * warming
    variance = max(weights @ covariance @ weights, scatter @ scatter / max(len(degrees) - 2, 1))
    error = float(np.sqrt(variance / (warming @ warming)))
    if abs(slope) < _EVIDENCE * error:
        return None
    own_errors = np.sqrt((np.diag(covariance) + variance) / (warming @ warming))
    slopes = np.where(np.abs(slopes - slope) > _EVIDENCE * own_errors, slopes, slope)
    return TemperatureEffect(
        channel=channel,
        reference=float(degrees.mean() - mean / slope),
        lowest=float(degrees.min()),
        highest=float(degrees.max()),
        slope=np.repeat(slopes, [len(group) for group in estimates[0].groups]),
        error=error,
    )


def remove_effect(
    estimate: Estimate, effect: TemperatureEffect, record: Record, end: float
) -> Estimate:
    """The estimate as it would have been at the commissioned temperature."""
    degrees = temperature_of(record, effect.channel, estimate.start, end)
    if degrees is None:
        note = f"{effect.channel!r} gave no temperature, so its effect is still in the indices"
        return replace(estimate, notes=(*estimate.notes, note))
    notes = estimate.notes
    reach = _REACH * (effect.highest - effect.lowest)
    followed = float(np.clip(degrees, effect.lowest - reach, effect.highest + reach))
    if followed != degrees:
        notes += (
            f"{degrees:.0f} °C is far outside the commissioned {effect.lowest:.0f} to "
            f"{effect.highest:.0f} °C, so its effect is removed only in part",
        )
    warming = followed - effect.reference
    left = 1 - np.clip(averaging(estimate.groups) @ effect.slope * warming, -_LARGEST, _LARGEST)
    return replace(
        estimate,
        indices=1 - (1 - estimate.indices) / left,
        covariance=(estimate.covariance + (effect.error * warming) ** 2) / np.outer(left, left),
        notes=notes,
    )
