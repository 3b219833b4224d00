"""The CSNNs of each response channel: learnt at commissioning, advanced on the stream.

The driven network predicts from the motion at the base, and its residual raises alerts. The
neighbour network predicts from other sensors whenever it does so better: in wind, above all.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Self

from pydantic import model_validator

from storeywatch.domain.progress import Progress, unreported
from storeywatch.domain.record import Record
from storeywatch.domain.stored import Array, Stored
from storeywatch.domain.structure import Direction, Structure
from storeywatch.prediction.first_earthquake import BuildingModel
from storeywatch.prediction.neighbour_choice import learn_neighbours
from storeywatch.prediction.predictor_fit import Driven, Sources, learn_driven
from storeywatch.prediction.stored_network import StoredNeighbours, StoredNetwork
from storeywatch_models.building.prior import Prior
from storeywatch_models.csnn.bank import ChannelNetworks, Prediction
from storeywatch_models.csnn.monitor import Monitor
from storeywatch_models.csnn.neighbours import NeighbourNetwork
from storeywatch_models.csnn.verdict import Limits, Status
from storeywatch_models.csnn.weather import TRACKED
from storeywatch_models.signals.arrays import FloatArray

__all__ = ["Prediction", "Predictor", "Status", "fit_predictors"]

TOTAL_EFFORT = 1.0
"""On the tanh layers of all channels together: about 25 s, as `csnn fit` spends on one output."""


class Predictor(Stored):
    channel: str
    inputs: tuple[str, ...]
    """Those of the driven network come first. The neighbour network takes them all."""
    weights: StoredNetwork | None = None
    input_scale: Array | None = None
    limits: Limits | None = None
    """These three make the driven network."""
    neighbours: StoredNeighbours | None = None
    linear: "Predictor | None" = None
    """Judges the shaking that is too strong for a nonlinear driven network."""

    @cached_property
    def monitor(self) -> Monitor | None:
        if self.weights is None or self.input_scale is None or self.limits is None:
            return None
        return Monitor(self.weights.network, self.input_scale, self.limits)

    @model_validator(mode="after")
    def _inputs_match(self) -> Self:
        driving = self.monitor.network.inputs if self.monitor else 0
        taken = self.neighbours.network.inputs if self.neighbours else driving
        if not driving <= taken == len(self.inputs) > 0:
            raise ValueError(f"the CSNN of {self.channel!r} has another number of inputs")
        linear = self.linear
        taken = linear.monitor.network.inputs if linear and linear.monitor else -1
        if linear and (linear.inputs != self.inputs[:driving] or taken != driving):
            raise ValueError(f"the linear CSNN of {self.channel!r} has other inputs")
        return self

    @cached_property
    def networks(self) -> ChannelNetworks:
        linear = self.linear.monitor if self.linear else None
        neighbours = self.neighbours.network if self.neighbours else None
        return ChannelNetworks(self.monitor, linear, neighbours)

    def start(self) -> FloatArray:
        return self.networks.start()

    def advance(
        self, state: FloatArray, time: FloatArray, inputs: FloatArray, measured: FloatArray
    ) -> Prediction:
        """As `ChannelNetworks.advance`, in SI."""
        return self.networks.advance(state, time, inputs, measured)


def fit_predictors(
    structure: Structure,
    records: Sequence[Record],
    priors: Mapping[Direction, Prior],
    progress: Progress = unreported,
    model: BuildingModel | None = None,
) -> tuple[tuple[Predictor, ...], list[str]]:
    """A predictor for each channel above the ground, from healthy records in SI, and notes.

    Without a `model`, only shaking that the records hold lets a channel raise residual alerts.
    """
    channels = [c for c in structure.motion_channels if c.inputs or (c.level and c.inputs is None)]
    predictors, remarks = [], defaultdict[tuple[str, str], list[str]](list)
    sources = Sources(structure, records, priors, model)
    for number, channel in enumerate(channels):
        progress(f"Fitting the CSNN of {channel.name}", number / len(channels))
        driven = neighbours = None
        # ValueError is also the libraries' word for numbers that they cannot work with.
        try:
            driven = learn_driven(sources, channel, TOTAL_EFFORT / len(channels))
            why = driven.weakness
        except ValueError as error:
            why = str(error)
        with suppress(ValueError):
            simulated = [] if driven and driven.saw_shaking and driven.error else sources.simulated
            neighbours = learn_neighbours(structure, channel, records, simulated)
        if predictor := combined(channel.name, driven, neighbours):
            predictors.append(predictor)
        if why:
            extent = "Insensitive" if driven and driven.monitor.can_alert else "No"
            what = f"{extent} residual alerts" if predictor else "No predictions"
            remarks[what, why].append(channel.name)
    notes = [f"{what} for {', '.join(names)}: {why}." for (what, why), names in remarks.items()]
    return tuple(predictors), notes


def combined(
    channel: str, driven: Driven | None, learnt: tuple[tuple[str, ...], NeighbourNetwork] | None
) -> Predictor | None:
    """A predictor with whichever of the two networks predicts well enough to be run."""
    if driven and learnt and learnt[0] == driven.inputs[:1]:
        learnt = None  # one input, and the driven network makes more of it
    if driven and learnt and not (driven.is_useful or driven.monitor.can_alert):
        driven = None
    inputs, neighbours = driven.inputs if driven else (), None
    if learnt:
        names, network = learnt
        inputs = tuple(dict.fromkeys([*inputs, *(names[column] for column in network.used)]))
        columns = [names.index(name) if name in names else None for name in inputs]
        neighbours = StoredNeighbours.of(network.on_inputs(columns))
    if driven is None:
        return Predictor(channel=channel, inputs=inputs, neighbours=neighbours) if learnt else None
    monitor, limits = driven.monitor, driven.monitor.limits
    if learnt and (driven.saw_shaking or driven.error is None):
        limits = limits._replace(idle=TRACKED)  # weaker motion is the neighbour network's
    linear = None
    if other := driven.linear:
        linear = _driven(channel, driven.inputs, other, other.limits._replace(idle=TRACKED))
    return _driven(channel, inputs, monitor, limits, neighbours, linear)


def _driven(
    channel: str,
    inputs: tuple[str, ...],
    monitor: Monitor,
    limits: Limits,
    neighbours: StoredNeighbours | None = None,
    linear: Predictor | None = None,
) -> Predictor:
    return Predictor(
        channel=channel,
        inputs=inputs,
        weights=StoredNetwork.of(monitor.network),
        input_scale=monitor.input_scale,
        limits=limits,
        neighbours=neighbours,
        linear=linear,
    )
