"""Learns one channel's neighbour network, from the sensors that are most likely to move with it."""

from collections.abc import Sequence

import numpy as np

from storeywatch.domain.record import NO_SAMPLES, Record
from storeywatch.domain.structure import Channel, Structure
from storeywatch.ingest.alignment import MAX_GAP, align
from storeywatch.prediction.predictor_data import unbroken_runs
from storeywatch_models.csnn.neighbour_fit import MOST_INPUTS, fit_neighbours
from storeywatch_models.csnn.neighbours import NeighbourNetwork

_CANDIDATES = 2 * MOST_INPUTS
"""The fit chooses among these, at a cost that grows with their square."""
_CROSSWISE = 1.5
"""Storeys that a sensor of another direction counts as further away: it shares only the twist."""
_STOREY_PERIOD = 0.1
"""s of first period for each storey. The network's band allows for a factor of three."""


def learn_neighbours(
    structure: Structure, channel: Channel, records: Sequence[Record], simulated: Sequence[Record]
) -> tuple[tuple[str, ...], NeighbourNetwork] | None:
    """The network's inputs and the network, from records in SI; None if they teach none."""
    names = _recorded_together(records or simulated, channel, _nearest(structure, channel))
    if not names:
        return None
    measured_runs, simulated_runs = (
        [run for run in unbroken_runs(part, channel.name, names) if np.ptp(run.outputs)]
        for part in (records, simulated)
    )
    if not (measured_runs or simulated_runs):
        return None
    network = fit_neighbours(
        measured_runs,
        simulated_runs,
        [bool(structure.channel(name).level) for name in names],
        period=_STOREY_PERIOD * len(structure.storeys),
        max_gap=MAX_GAP,
    )
    return tuple(names), network


def _nearest(structure: Structure, channel: Channel) -> Sequence[str]:
    """The channel's own `inputs`; or else the ground, and then the others by distance."""
    if channel.inputs is not None:
        return channel.inputs

    def distance(other: Channel) -> float:
        storeys = abs((other.level or 0) - (channel.level or 0))
        if other.direction != channel.direction:
            return storeys + _CROSSWISE
        return storeys if other.level else 0

    others = (other for other in structure.motion_channels if other is not channel)
    return [other.name for other in sorted(others, key=distance)]


def _recorded_together(
    records: Sequence[Record], channel: Channel, names: Sequence[str]
) -> list[str]:
    """The first candidates that move, and together still cover half of the channel's samples."""
    own = [(r, r.channels[channel.name].time) for r in records if channel.name in r.channels]
    covered, kept = np.ones(sum(len(time) for _, time in own), bool), list[str]()
    for name in names if own else ():
        values = np.concatenate([align(r.channels.get(name, NO_SAMPLES), time) for r, time in own])
        both = covered & np.isfinite(values)
        if 2 * both.sum() > len(covered) and np.ptp(values[both]):
            covered, kept = both, [*kept, name]
        if len(kept) == _CANDIDATES:
            break
    return kept
