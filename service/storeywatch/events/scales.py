"""The sensor scales behind an event's figures. A scale can be corrected after the event."""

import math

import numpy as np

from storeywatch.domain.event import Event
from storeywatch.domain.record import si_factor
from storeywatch.domain.structure import Channel, Structure
from storeywatch.domain.units import UNITS


def scales_at(structure: Structure, time: float) -> dict[str, float]:
    """What turns each channel's values as sent into SI at that time."""
    return {c.name: float(np.max(si_factor(c, np.array([time])))) for c in structure.channels}


def rescaled(structure: Structure, event: Event) -> dict[str, float]:
    """For each channel whose scale has changed since the analysis, the new one over the old."""
    now = scales_at(structure, event.start)
    return {
        name: now[name] / used
        for name, used in event.scales.items()
        if name in now and not math.isclose(now[name], used)
    }


def as_analysed(structure: Structure, event: Event) -> Structure:
    """The structure with the scales that the event's figures rest on, so that traces match them."""
    changed = rescaled(structure, event)

    def restored(channel: Channel) -> Channel:
        scale = event.scales[channel.name] / UNITS[channel.unit][1]
        return channel.model_copy(update={"scale": scale, "changes": ()})

    channels = tuple(restored(c) if c.name in changed else c for c in structure.channels)
    return structure.model_copy(update={"channels": channels})
