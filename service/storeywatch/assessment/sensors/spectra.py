"""An observation's channels, as the spectra that the checks compare."""

import numpy as np

from storeywatch.assessment.observation import Observation
from storeywatch_models.modal.bands import USABLE_BAND
from storeywatch_models.sensors.spectra import Spectra
from storeywatch_models.signals.motion import ACCELERATION

MIN_SECONDS = 5.0
"""A shorter span resolves no resonance of a building."""
MIN_SAMPLES = 64
HIGHEST_FREQUENCY = 70.0
"""Hz: above the modes of laboratory frames, let alone buildings."""

_SHORTEST_TREMOR = 100.0
"""s. A sensor's drift is far larger than tremor, and in a shorter span it leaks into the band."""


def is_shaken(spectra: Spectra, observation: Observation) -> bool:
    """Whether the ground may be carrying the building, with no wind to speak of beside it."""
    long = spectra.values.shape[1] >= _SHORTEST_TREMOR * spectra.rate
    directions = observation.moved_by_ground if long else observation.driven_directions
    driven = spectra.direction in directions
    return driven or bool(np.median(np.ptp(spectra.values, axis=1)) > 2 * observation.trigger)


def by_axis(observation: Observation) -> list[Spectra]:
    """Of the strongest span: one for each set of channels that measure along the same axis."""
    _, span = max(observation.spans, key=lambda one: one[1].duration * one[1].samples.var())
    if span.duration < MIN_SECONDS or span.samples.shape[1] < MIN_SAMPLES:
        return []
    values = span.samples.copy()
    for row, order in enumerate(span.order):
        for _ in range(ACCELERATION - order):
            values[row, 1:] = np.diff(values[row]) * span.rate
        values[row, : ACCELERATION - order] = values[row, ACCELERATION - order]
    channels, highest = observation.channels, min(USABLE_BAND * span.rate, HIGHEST_FREQUENCY)
    rows = sorted(range(len(channels)), key=lambda row: channels[row].level or 0)
    axes = dict.fromkeys(channel.axis for channel in channels)
    groups = [[row for row in rows if channels[row].axis == axis] for axis in axes]
    return [
        Spectra(
            names=[channels[row].name for row in own],
            direction=str(channels[own[0]].direction),
            levels=np.array([channels[row].level for row in own], dtype=np.int64),
            relative=np.array([channels[row].relative for row in own]),
            order=ACCELERATION - span.order[own],
            rate=span.rate,
            values=values[own],
            highest=highest,
        )
        for own in groups
    ]
