"""Learns a channel's driven network, whose input is the motion at its base, and its limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from storeywatch.domain.record import NO_SAMPLES, Record
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.ingest.alignment import MAX_GAP
from storeywatch.prediction.predictor_data import (
    SHORTEST_RUN,
    driven_spans,
    rate_of,
    unbroken_runs,
)
from storeywatch_models.csnn.calibration import (
    MARGIN,
    calibrated,
    with_measured_error,
    with_simulated_error,
)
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
_CROSSWISE_SHARE = 0.1
"""Of the ground's motion along the channel. Less across it teaches nothing about that direction."""
_ASSUMED_RATE = 100.0
"""Hz, with neither records nor `rate`."""

Above = Callable[[Direction, int], Superstructure | None]
"""The prior of a direction above a level, if there is one."""


def driving_inputs(
    structure: Structure, channel: Channel, records: Sequence[Record]
) -> tuple[str, ...]:
    """`Structure.inputs_of` and, where the channel may twist, the ground that shook crosswise."""
    names = structure.inputs_of(channel)
    if channel.inputs is not None or not names or not (channel.position or channel.angle):
        return names
    own = structure.channel(names[0])

    def strength(name: str) -> float:
        return max(
            (r.channels[name].values.std() for r in records if name in r.channels), default=0
        )

    least = max(_CROSSWISE_SHARE * strength(own.name), _felt(structure, own))
    crosswise = [
        other.name
        for other in structure.motion_channels
        if {other.direction, own.direction} == {"x", "y"}
        and (other.level, other.quantity) == (own.level, own.quantity)
        and strength(other.name) > least
    ]
    return (*names, *crosswise)[: max(len(names), MAX_INPUTS)]


@dataclass(frozen=True)
class Driven:
    """A channel's network from the motion at its base, and how it came about."""

    inputs: tuple[str, ...]
    monitor: Monitor
    error: float | None
    """On held-out data; None for a network that was built from the prior."""
    saw_shaking: bool
    linear: Monitor | None = None
    """The best linear network, if the other is not linear: it judges stronger shaking."""

    @property
    def is_useful(self) -> bool:
        return self.error is None or self.error < _USEFUL_ERROR

    @property
    def weakness(self) -> str | None:
        """Why its residual alerts are weak or absent, if they are."""
        limits = self.monitor.limits
        if not self.is_useful and self.saw_shaking:
            return "the ground's motion explains little of the response"
        if not self.monitor.can_alert:
            return "commissioning saw no shaking that the inputs explain"
        if min(limits.tolerance, limits.wide_tolerance or 1) >= 1:
            return "a healthy building may leave a residual as large as the signal"
        return None


def learn_driven(
    structure: Structure,
    channel: Channel,
    records: Sequence[Record],
    above: Above,
    simulated: Callable[[], Sequence[Record]],
    effort: float,
) -> Driven:
    """From healthy records in SI or, failing those, the prior. ValueError says why not."""
    names = driving_inputs(structure, channel, records)
    if not names:
        raise ValueError("no sensor below it measures in its direction")
    if len(names) > MAX_INPUTS:
        raise ValueError(f"a CSNN takes at most {MAX_INPUTS} inputs; name them in `inputs`")
    inputs = [structure.channel(name) for name in names]
    felt = np.array([_felt(structure, source) for source in inputs])
    runs = unbroken_runs(records, channel.name, names)
    runs = [run for run in runs if np.ptp(run.outputs) and np.ptp(run.inputs, axis=0).any()]
    rate = rate_of(runs) if runs else usual_rate(structure, records)
    network, error, shaken = _from_prior(above, channel, inputs, rate), None, False
    linear = None
    if runs:
        spans, strength = driven_spans(runs, felt)
        shaken = strength > 1
        # Wind pushes the floors between an input above the ground and the channel, too.
        if shaken or network is None or not any(source.level for source in inputs):
            found = search(spans, _options(effort, shaken), lambda done: None)
            if network is None or found.error < (_USEFUL_ERROR if shaken else _AMBIENT_ERROR):
                network, error, linear = found.network, found.error, found.linear
    if network is None:
        raise ValueError(
            f"no record has the response and its inputs moving for {SHORTEST_RUN:g} s without a gap"
            if records
            else "the prior cannot predict such a channel, and there are no records"
        )

    def monitor_of(network: Network) -> Monitor:
        monitor = calibrated(
            network,
            runs,
            felt,
            band=1 - float(np.sqrt(1 - structure.monitor.environmental_band)),
            gain_power=_gain_power(channel, inputs[0]),
            max_gap=min(MAX_GAP, 1000 * network.max_step),
        )
        # Beyond its training, a tanh layer may do anything; and an isolator yields by design.
        if not network.is_linear or any(storey.isolator for storey in structure.storeys):
            return monitor
        if monitor.can_alert:
            return with_measured_error(monitor, monitor.limits.tolerance)
        if error is None and (imagined := unbroken_runs(simulated(), channel.name, names)):
            return with_simulated_error(monitor, imagined)
        if error is not None and error < _AMBIENT_ERROR and not inputs[0].level:
            return with_measured_error(monitor, MARGIN * error)
        return monitor

    stand_by = linear and monitor_of(linear)
    stand_by = stand_by if stand_by and stand_by.limits.wide_tolerance else None
    return Driven(names, monitor_of(network), error, shaken, stand_by)


def usual_rate(structure: Structure, records: Sequence[Record]) -> float:
    """Hz, of the fastest motion channel."""
    times = (
        series.time
        for record in records
        for channel in structure.motion_channels
        if len(series := record.channels.get(channel.name, NO_SAMPLES)) > 1
    )
    rates = (1 / float(np.median(np.diff(time[:1000]))) for time in times)
    return max(rates, default=structure.rate or _ASSUMED_RATE)


def _options(effort: float, shaken: bool) -> Options:
    if shaken:
        return Options(effort=effort, tolerance=_GOOD_ENOUGH, max_samples=60_000)
    # Motion too weak to be felt is linear.
    return Options(
        state_neurons=(), output_neurons=(), tolerance=_GOOD_ENOUGH, max_samples=20_000, refit=False
    )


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
