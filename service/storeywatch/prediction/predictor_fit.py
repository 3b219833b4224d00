"""Learns a channel's driven network, whose input is the motion at its base, and its limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from storeywatch.domain.record import NO_SAMPLES, Record
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.ingest.alignment import MAX_GAP
from storeywatch.prediction.first_earthquake import DERIVATIVES, BuildingModel
from storeywatch.prediction.predictor_data import (
    SHORTEST_RUN,
    coherent_share,
    driven_spans,
    rate_of,
    unbroken_runs,
)
from storeywatch_models.building.prior import Prior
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
from storeywatch_models.csnn.training import Samples, strongest
from storeywatch_models.signals.arrays import FloatArray

_GROUND_DRIVES = 0.2
_FLOOR_DRIVES = 1.0
"""RMS input, over the event trigger, from which it drives the response. Wind moves floors too."""
_TYPICAL_SWAY = 2 * np.pi * 2.0
"""rad/s: turns that acceleration into a velocity or a displacement."""
_USEFUL_ERROR = 0.7
_AMBIENT_ERROR = 0.2
"""Held-out errors up to which a fit is preferred to the prior, with and without felt shaking."""
_LEAST_COHERENCE = 0.5
"""Coherent share of ambient motion. `_AMBIENT_ERROR` needs 0.96, but leakage hides some of it."""
_AMBIENT_SAMPLES = 20_000
"""Of motion too weak to be felt, as many as are worth the time."""
_GOOD_ENOUGH = 0.02
"""A held-out error far below any threshold; more states would only slow the stream."""
_CROSSWISE_SHARE = 0.1
"""Of the ground's motion along the channel. Less across it teaches nothing about that direction."""
_ASSUMED_RATE = 100.0
"""Hz, with neither records nor `rate`."""


@dataclass(frozen=True)
class Sources:
    """What the CSNNs of a structure are learnt from."""

    structure: Structure
    records: Sequence[Record]
    """Healthy, in SI."""
    priors: Mapping[Direction, Prior] = field(default_factory=dict)
    model: BuildingModel | None = None
    _above: dict[tuple[Direction, int], Superstructure] = field(default_factory=dict)

    @cached_property
    def simulated(self) -> list[Record]:
        """Harmless earthquakes on the building model."""
        rate = usual_rate(self.structure, self.records)
        return self.model.earthquakes(self.structure, rate) if self.model else []

    def above(self, direction: Direction, level: int) -> Superstructure | None:
        """The prior of a direction above a level, if there is one."""
        if direction in self.priors and (direction, level) not in self._above:
            self._above[direction, level] = Superstructure(self.priors[direction], level)
        return self._above.get((direction, level))

    def runs(self, channel: Channel, inputs: Sequence[str]) -> list[Samples]:
        """The unbroken spans in which both the channel and an input move."""
        runs = unbroken_runs(self.records, channel.name, inputs)
        return [run for run in runs if np.ptp(run.outputs) and np.ptp(run.inputs, axis=0).any()]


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

    least = max(_CROSSWISE_SHARE * strength(own.name), _least_driving_rms(structure, own))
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
    """On held-out data; None for a network that was built from the physical model."""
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


def learn_driven(sources: Sources, channel: Channel, effort: float) -> Driven:
    """From the records or, if the inputs explain too little there, from the physical model.

    ValueError says why neither gives a network.
    """
    structure = sources.structure
    names = driving_inputs(structure, channel, sources.records)
    if not names:
        raise ValueError("no sensor below it measures in its direction")
    if len(names) > MAX_INPUTS:
        raise ValueError(f"a CSNN takes at most {MAX_INPUTS} inputs; name them in `inputs`")
    inputs, runs = [structure.channel(name) for name in names], sources.runs(channel, names)
    rate = rate_of(runs) if runs else usual_rate(structure, sources.records)
    built = sources.model.network(channel, names, rate) if sources.model else None
    if built is None and (network := _from_prior(sources, channel, inputs, rate)):
        built = names, network
    shaken = False
    if runs:
        spans, strength = driven_spans(
            runs, np.array([_least_driving_rms(structure, c) for c in inputs])
        )
        shaken = strength > 1
        # Wind pushes the floors between an input above the ground and the channel, too.
        from_ground = not any(source.level for source in inputs)
        if shaken or built is None or (from_ground and coherent_share(spans) > _LEAST_COHERENCE):
            found = search(spans, _options(effort, shaken), lambda done: None)
            if built is None or found.error < (_USEFUL_ERROR if shaken else _AMBIENT_ERROR):
                monitor, linear = (
                    _monitor(sources, channel, names, runs, each, found.error) if each else None
                    for each in (found.network, found.linear)
                )
                assert monitor
                linear = linear if linear and linear.limits.wide_tolerance else None
                return Driven(names, monitor, found.error, shaken, linear)
    if built is None:
        raise ValueError(
            f"no record has the response and its inputs moving for {SHORTEST_RUN:g} s without a gap"
            if sources.records
            else "the prior cannot predict such a channel, and there are no records"
        )
    used, network = built
    runs = runs if used == names else sources.runs(channel, used)
    runs = runs if shaken else strongest(runs, _AMBIENT_SAMPLES)
    return Driven(used, _monitor(sources, channel, used, runs, network, None), None, shaken)


def _monitor(
    sources: Sources,
    channel: Channel,
    names: Sequence[str],
    runs: Sequence[Samples],
    network: Network,
    error: float | None,
) -> Monitor:
    """The network with its limits. `error` is that on held-out data, if it was fitted."""
    structure = sources.structure
    inputs = [structure.channel(name) for name in names]
    monitor = calibrated(
        network,
        runs,
        np.array([_least_driving_rms(structure, source) for source in inputs]),
        band=1 - float(np.sqrt(1 - structure.monitor.environmental_band)),
        gain_power=_gain_power(channel, inputs[0]),
        max_gap=min(MAX_GAP, 1000 * network.max_step),
    )
    # Beyond its training, a tanh layer may do anything; and an isolator yields by design.
    if not network.is_linear or any(storey.isolator for storey in structure.storeys):
        return monitor
    if monitor.can_alert:
        return with_measured_error(monitor, monitor.limits.tolerance)
    if error is None and (simulated := unbroken_runs(sources.simulated, channel.name, names)):
        return with_simulated_error(monitor, simulated)
    if error is not None and error < _AMBIENT_ERROR and not inputs[0].level:
        return with_measured_error(monitor, MARGIN * error)
    return monitor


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
        state_neurons=(),
        output_neurons=(),
        tolerance=_GOOD_ENOUGH,
        max_samples=_AMBIENT_SAMPLES,
        refit=False,
    )


def _least_driving_rms(structure: Structure, source: Channel) -> float:
    share = _FLOOR_DRIVES if source.level else _GROUND_DRIVES
    return float(
        share * structure.monitor.trigger * _TYPICAL_SWAY ** (DERIVATIVES[source.quantity] - 2)
    )


def _gain_power(channel: Channel, source: Channel) -> float:
    """Stiffening by s² speeds a response up by s, and shrinks each integral of the input by s."""
    return DERIVATIVES[channel.quantity] - DERIVATIVES[source.quantity]


def _from_prior(
    sources: Sources, channel: Channel, inputs: Sequence[Channel], rate: float
) -> Network | None:
    """Driven by the mean of the lowest absolute inputs in the channel's own direction."""
    usable = [c for c in inputs if c.direction == channel.direction and not c.relative]
    if not (usable and channel.direction and channel.level):
        return None
    base = min(usable, key=lambda c: (c.level or 0, -DERIVATIVES[c.quantity]))
    orders = (DERIVATIVES[base.quantity], DERIVATIVES[channel.quantity])
    building = sources.above(channel.direction, base.level or 0)
    modes = building.modes(channel.level, orders, channel.relative, rate / 2) if building else None
    if modes is None:
        return None
    shares: FloatArray = np.array(
        [c in usable and (c.level, c.quantity) == (base.level, base.quantity) for c in inputs],
        float,
    )
    shares /= shares.sum()
    return replace(modes, residues=modes.residues * shares, direct=modes.direct * shares).network()
