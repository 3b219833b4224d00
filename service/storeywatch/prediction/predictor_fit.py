"""Learns one channel's CSNN, from its records or from the physical prior, and its limits."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from storeywatch.domain.record import Record
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.ingest.alignment import MAX_GAP
from storeywatch.prediction.predictor_data import (
    SHORTEST_RUN,
    driven_spans,
    rate_of,
    unbroken_runs,
)
from storeywatch_models.csnn.calibration import calibrated
from storeywatch_models.csnn.model import MAX_INPUTS
from storeywatch_models.csnn.modes import Superstructure
from storeywatch_models.csnn.monitor import Monitor
from storeywatch_models.csnn.network import Network
from storeywatch_models.csnn.search import Options, search
from storeywatch_models.signals.arrays import FloatArray

_ORDERS = {"displacement": 0, "velocity": 1, "acceleration": 2}
_GROUND_FELT = 0.2
_FLOOR_FELT = 1.0
"""RMS input, over the event trigger, from which it drives the response. Wind moves floors too."""
_TYPICAL_SWAY = 2 * np.pi * 2.0
"""rad/s: turns that acceleration into a velocity or a displacement."""
_USEFUL_ERROR = 0.7
_AMBIENT_ERROR = 0.2
"""Held-out errors up to which a fit is preferred to the prior, with and without felt shaking."""
_GOOD_ENOUGH = 0.02
"""A held-out error far below any threshold; more states would only slow the stream."""
_ASSUMED_RATE = 100.0
"""Hz, with neither records nor `rate`."""

Above = Callable[[Direction, int], Superstructure | None]
"""The prior of a direction above a level, if there is one."""


def learn_monitor(
    structure: Structure,
    channel: Channel,
    records: Sequence[Record],
    above: Above,
    effort: float,
) -> tuple[Monitor, str | None]:
    """The channel's monitor from healthy records in SI, and why its alerts are weak, if so.

    ValueError says why there can be none.
    """
    names = structure.inputs_of(channel)
    if len(names) > MAX_INPUTS:
        raise ValueError(f"a CSNN takes at most {MAX_INPUTS} inputs; name them in `inputs`")
    inputs = [structure.channel(name) for name in names]
    felt = np.array([_felt(structure, source) for source in inputs])
    runs = unbroken_runs(records, channel.name, names)
    runs = [run for run in runs if np.ptp(run.outputs) and np.ptp(run.inputs, axis=0).any()]
    rate = rate_of(runs) if runs else structure.rate or _ASSUMED_RATE
    network, note = _from_prior(above, channel, inputs, rate), None
    if runs:
        spans, strength = driven_spans(runs, felt)
        options = Options(effort=effort, tolerance=_GOOD_ENOUGH, max_samples=60_000, refit=False)
        found = search(spans, options, lambda done: None)
        if network is None or found.error < (_USEFUL_ERROR if strength > 1 else _AMBIENT_ERROR):
            network = found.network
            if found.error >= _USEFUL_ERROR:
                note = "the inputs explain little of the response, so predictions are poor too"
    elif network is None and not records:
        raise ValueError("the prior cannot predict such a channel, and there are no records")
    elif network is None:
        raise ValueError(
            f"no record has the response and its inputs moving for {SHORTEST_RUN:g} s without a gap"
        )
    monitor = calibrated(
        network,
        runs,
        felt,
        band=1 - float(np.sqrt(1 - structure.monitor.environmental_band)),
        gain_power=_gain_power(channel, inputs[0]),
        max_gap=min(MAX_GAP, 1000 * network.max_step),
    )
    if not monitor.can_alert:
        note = note or "commissioning saw no shaking that the inputs explain"
    elif monitor.limits.tolerance >= 1:
        note = note or "healthy shaking left a residual nearly as large as the signal"
    return monitor, note


def _felt(structure: Structure, source: Channel) -> float:
    share = _FLOOR_FELT if source.level else _GROUND_FELT
    return float(
        share * structure.monitor.trigger * _TYPICAL_SWAY ** (_ORDERS[source.quantity] - 2)
    )


def _gain_power(channel: Channel, source: Channel) -> float:
    """Stiffening by s² speeds a response up by s, and shrinks each integral of the input by s."""
    return _ORDERS[channel.quantity] - _ORDERS[source.quantity]


def _from_prior(
    above: Above, channel: Channel, inputs: Sequence[Channel], rate: float
) -> Network | None:
    """Driven by the mean of the lowest absolute inputs in the channel's own direction."""
    usable = [c for c in inputs if c.direction == channel.direction and not c.relative]
    if not (usable and channel.direction and channel.level):
        return None
    base = min(usable, key=lambda c: (c.level or 0, -_ORDERS[c.quantity]))
    orders = (_ORDERS[base.quantity], _ORDERS[channel.quantity])
    building = above(channel.direction, base.level or 0)
    modes = building.modes(channel.level, orders, channel.relative, rate / 2) if building else None
    if modes is None:
        return None
    shares: FloatArray = np.array(
        [c in usable and (c.level, c.quantity) == (base.level, base.quantity) for c in inputs],
        float,
    )
    shares /= shares.sum()
    return replace(modes, residues=modes.residues * shares, direct=modes.direct * shares).network()
