"""The CSNN of each response channel: learnt at commissioning, advanced on the stream."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Self

from pydantic import model_validator

from storeywatch.analysis.healthy import HealthyState
from storeywatch.analysis.predictor_fit import NoPredictorError, learn_monitor
from storeywatch.analysis.progress import Progress, unreported
from storeywatch.analysis.stored import Array, Stored
from storeywatch.analysis.stored_network import StoredNetwork
from storeywatch.record import Record
from storeywatch.structure import Structure
from storeywatch_models.arrays import FloatArray
from storeywatch_models.csnn.monitor import Limits, Monitor, Prediction, Status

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


def fit_predictors(
    structure: Structure,
    records: Sequence[Record],
    healthy: HealthyState,
    progress: Progress = unreported,
) -> tuple[tuple[Predictor, ...], list[str]]:
    """A predictor for each channel that has inputs, from healthy records in SI, and notes."""
    channels = [channel for channel in structure.motion_channels if structure.inputs_of(channel)]
    predictors, remarks = [], defaultdict[str, list[str]](list)
    for number, channel in enumerate(channels):
        progress(f"Fitting the CSNN of {channel.name}", number / len(channels))
        prior = healthy.prior(channel.direction) if channel.direction else None
        effort = min(_CHANNEL_EFFORT, _TOTAL_EFFORT / len(channels))
        try:
            monitor, note = learn_monitor(structure, channel, records, prior, effort)
        except NoPredictorError as error:
            remarks[f"No predictions for {{}}: {error}."].append(channel.name)
            continue
        if note:
            remarks[f"No residual alerts for {{}}: {note}."].append(channel.name)
        predictors.append(
            Predictor(
                channel=channel.name,
                inputs=structure.inputs_of(channel),
                weights=StoredNetwork.of(monitor.network),
                input_scale=monitor.input_scale,
                limits=monitor.limits,
            )
        )
    return tuple(predictors), [text.format(", ".join(names)) for text, names in remarks.items()]
