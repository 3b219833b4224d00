"""The CSNN of each response channel: learnt at commissioning, advanced on the stream."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Self

from pydantic import model_validator

from storeywatch.domain.progress import Progress, unreported
from storeywatch.domain.record import Record
from storeywatch.domain.stored import Array, Stored
from storeywatch.domain.structure import Direction, Structure
from storeywatch.prediction.predictor_fit import learn_monitor
from storeywatch.prediction.stored_network import StoredNetwork
from storeywatch_models.building.prior import Prior
from storeywatch_models.csnn.modes import Superstructure
from storeywatch_models.csnn.monitor import Monitor, Prediction
from storeywatch_models.csnn.verdict import Limits, Status
from storeywatch_models.signals.arrays import FloatArray

__all__ = ["Prediction", "Predictor", "Status", "fit_predictors"]

_CHANNEL_EFFORT = 0.1
_TOTAL_EFFORT = 2.0
"""On nonlinear layers: at most about 3 s for one channel, and a minute for all."""


class Predictor(Stored):
    channel: str
    inputs: tuple[str, ...]
    weights: StoredNetwork
    input_scale: Array
    limits: Limits

    @classmethod
    def of(cls, channel: str, inputs: tuple[str, ...], monitor: Monitor) -> Self:
        weights, scale = StoredNetwork.of(monitor.network), monitor.input_scale
        return cls(
            channel=channel,
            inputs=inputs,
            weights=weights,
            input_scale=scale,
            limits=monitor.limits,
        )

    @cached_property
    def monitor(self) -> Monitor:
        return Monitor(self.weights.network, self.input_scale, self.limits)

    @model_validator(mode="after")
    def _inputs_match(self) -> Self:
        if self.monitor.network.inputs != len(self.inputs):
            raise ValueError(f"the CSNN of {self.channel!r} has another number of inputs")
        return self

    def start(self) -> FloatArray:
        """The whole state of a stream that has not begun, as one vector."""
        return self.monitor.start()

    def advance(
        self, state: FloatArray, time: FloatArray, inputs: FloatArray, measured: FloatArray
    ) -> Prediction:
        """Takes the next samples, in SI, and updates `state` in place.

        `time` and `measured` are (sample,), and `inputs` (sample, input), NaN where missing.
        The result does not depend on how the stream is cut into calls.
        """
        return self.monitor.advance(state, time, inputs, measured)

    def estimate(self, time: FloatArray, inputs: FloatArray) -> FloatArray:
        """The channel, (sample,), from its inputs alone; NaN where they say nothing."""
        return -self.advance(self.start(), time, inputs, 0 * time).residual


def fit_predictors(
    structure: Structure,
    records: Sequence[Record],
    priors: Mapping[Direction, Prior],
    progress: Progress = unreported,
) -> tuple[tuple[Predictor, ...], list[str]]:
    """A predictor for each channel that has inputs, from healthy records in SI, and notes."""
    channels = [channel for channel in structure.motion_channels if structure.inputs_of(channel)]
    predictors, remarks = [], defaultdict[tuple[str, str], list[str]](list)

    @cache
    def above(direction: Direction, level: int) -> Superstructure | None:
        prior = priors.get(direction)
        return Superstructure(prior, level) if prior else None

    for number, channel in enumerate(channels):
        progress(f"Fitting the CSNN of {channel.name}", number / len(channels))
        effort = min(_CHANNEL_EFFORT, _TOTAL_EFFORT / len(channels))
        try:
            monitor, note = learn_monitor(structure, channel, records, above, effort)
            predictors.append(Predictor.of(channel.name, structure.inputs_of(channel), monitor))
        except ValueError as error:  # also the library's word for numbers that it cannot work with
            remarks["No predictions", str(error)].append(channel.name)
        else:
            if note:
                extent = "Insensitive" if monitor.can_alert else "No"
                remarks[f"{extent} residual alerts", note].append(channel.name)
    notes = [f"{what} for {', '.join(names)}: {why}." for (what, why), names in remarks.items()]
    return tuple(predictors), notes
