"""A CSNN for any forced system: one network for each output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from storeywatch_models.csnn.network import Network, checked_samples
from storeywatch_models.csnn.score import nonlinear_ratio
from storeywatch_models.csnn.search import Options, search
from storeywatch_models.csnn.training import Samples
from storeywatch_models.signals.arrays import FloatArray

MIN_SAMPLES = 50
"""Of a record to fit: fewer leave nothing to hold out."""
MAX_INPUTS = 16
"""To a fit, whose memory grows with inputs times states."""


@dataclass(frozen=True)
class CSNN:
    networks: tuple[Network, ...]

    def predict(self, time: ArrayLike, inputs: ArrayLike) -> FloatArray:
        """(sample, output), from rest, for `inputs`, (sample, input), at `time`, (sample,), s."""
        return np.column_stack([network.predict(time, inputs) for network in self.networks])

    def split(self, time: ArrayLike, inputs: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """The linear and the nonlinear part of `predict`, each (sample, output) (Eq. 5)."""
        parts = np.stack([network.split(time, inputs) for network in self.networks], axis=-1)
        return parts[0], parts[1]

    def nonlinear_ratio(self, time: ArrayLike, inputs: ArrayLike) -> FloatArray:
        """(output,), 0 to 1: the nonlinear part's RMS over the sum of both parts' (Eqs. 6, 7)."""
        return nonlinear_ratio(*self.split(time, inputs))


@dataclass(frozen=True)
class Fit:
    model: CSNN
    error: FloatArray
    """(output,): RMS error over RMS signal on held-out data. 1 means that nothing is explained."""
    linear_error: FloatArray
    """(output,): the same for the best linear model."""
    nonlinear_ratio: FloatArray
    """(output,): on the record that moves each output most."""


def fit(
    records: Sequence[tuple[ArrayLike, ArrayLike, ArrayLike]],
    options: Options | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> Fit:
    """A stable CSNN for records of (time, inputs, outputs); `progress` gets the share done.

    Shapes are (sample,), (sample, input) and (sample, output); one column may be a vector.
    Records may differ in length and rate, have uneven times and start in motion. The model
    has no biases: at rest, inputs and outputs must be zero.
    """
    options, checked = options or Options(), _checked(records)
    count = checked[0].outputs.shape[1]
    found, ratios = [], []
    for j in range(count):
        own = [record._replace(outputs=record.outputs[:, j]) for record in checked]
        found.append(search(own, options, lambda done, j=j: progress((j + done) / count)))  # type: ignore[misc]
        time, inputs, _ = max(own, key=lambda record: record.outputs.std())
        first = slice(options.max_samples)
        ratios.append(CSNN((found[-1].network,)).nonlinear_ratio(time[first], inputs[first])[0])
        progress((j + 1) / count)
    errors = np.array([(one.error, one.linear_error) for one in found])
    model = CSNN(tuple(one.network for one in found))
    return Fit(model, errors[:, 0], errors[:, 1], np.array(ratios))


def _checked(records: Sequence[tuple[ArrayLike, ArrayLike, ArrayLike]]) -> list[Samples]:
    checked = [
        Samples(*checked_samples(time, inputs), checked_samples(time, outputs)[1])
        for time, inputs, outputs in records
    ]
    if not checked or min(len(record.time) for record in checked) < MIN_SAMPLES:
        raise ValueError(f"a fit needs records of {MIN_SAMPLES} samples or more")
    shapes = {(record.inputs.shape[1], record.outputs.shape[1]) for record in checked}
    if len(shapes) > 1:
        raise ValueError("every record must have the same inputs and outputs")
    [(inputs, outputs)] = shapes
    if not (1 <= inputs <= MAX_INPUTS and outputs):
        raise ValueError(f"a fit needs 1 to {MAX_INPUTS} inputs, and an output")
    if not any(record.inputs.any() for record in checked):
        raise ValueError("the inputs are zero throughout, so there is nothing to learn from")
    return checked
