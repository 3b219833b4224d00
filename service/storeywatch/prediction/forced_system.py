"""A CSNN between named columns of records, and the versioned file that holds it."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import Field, ValidationError, model_validator

from storeywatch.domain.errors import BadInputError, describe
from storeywatch.domain.progress import Progress, portion, unreported
from storeywatch.domain.record import Record, Series
from storeywatch.domain.stored import Stored
from storeywatch.prediction.stored_network import StoredNetwork
from storeywatch_models.csnn import Options, fit
from storeywatch_models.csnn.model import MIN_SAMPLES
from storeywatch_models.csnn.score import Score
from storeywatch_models.signals.arrays import FloatArray

GAP_INTERVALS = 100
"""An interval this many times a record's median is a gap, after which the state starts anew."""


class Output(Stored):
    """One output's network, and the figures of `storeywatch_models.csnn.Fit` for it."""

    weights: StoredNetwork
    error: float
    linear_error: float
    nonlinear_ratio: float


class ForcedSystem(Stored):
    format: Literal["storeywatch-csnn"] = "storeywatch-csnn"
    version: Literal[1] = 1
    inputs: tuple[str, ...]
    outputs: Annotated[dict[str, Output], Field(min_length=1)]

    @model_validator(mode="after")
    def _inputs_match(self) -> Self:
        if any(o.weights.network.inputs != len(self.inputs) for o in self.outputs.values()):
            raise ValueError("a network has another number of inputs than the model names")
        return self

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            document = orjson.loads(data)
        except orjson.JSONDecodeError:
            document = None
        if not isinstance(document, dict) or document.get("format") != "storeywatch-csnn":
            raise BadInputError(
                "not a CSNN model, or a damaged one; `storeywatch csnn fit` makes one"
            )
        if (version := document.get("version")) != 1:
            raise BadInputError(f"the model has format version {version!r}; upgrade storeywatch")
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise BadInputError(f"the model is damaged: {describe(error)}") from error

    def predict(self, record: Record, parts: bool = False) -> Record:
        """The outputs, from rest, at every time at which an input has a sample.

        With `parts`, each is followed by its linear and its nonlinear part (Eq. 5).
        """
        time = np.unique(np.concatenate([record.channels[name].time for name in self.inputs]))
        inputs = _inputs_at(time, record, self.inputs)
        predicted: dict[str, Series] = {}
        for name, output in self.outputs.items():
            network = output.weights.network
            runs = [(time[span], inputs[span]) for span in _spans(time)]
            try:
                columns = {name: np.concatenate([network.predict(*run) for run in runs])}
            except ValueError as error:
                raise BadInputError(f"{record.name}: {error}") from error
            if not np.isfinite(columns[name]).all():
                raise BadInputError(f"{record.name}: the prediction of {name!r} is not finite")
            if parts:
                split = np.hstack([network.split(*run) for run in runs])
                columns |= zip(part_names(name), split, strict=True)
            if taken := columns.keys() & predicted.keys():
                raise BadInputError(f"{min(taken)!r} would name both an output and a part")
            predicted |= {column: Series(time, values) for column, values in columns.items()}
        return Record(predicted, record.name)


def part_names(output: str) -> tuple[str, str]:
    return f"{output}_linear", f"{output}_nonlinear"


def score(predicted: Series, measured: Series) -> Score | None:
    """On the measured samples that lie outside the prediction's gaps."""
    known = _covered(measured.time, predicted.time)
    ours = np.interp(measured.time[known], predicted.time, predicted.values)
    return Score.of(ours, measured.values[known])


def fit_system(
    records: Sequence[Record],
    inputs: Sequence[str],
    outputs: Sequence[str],
    options: Options,
    progress: Progress = unreported,
) -> ForcedSystem:
    """Every record must hold all the columns. Their values are taken as they are."""
    fitted = {}
    for number, name in enumerate(outputs):
        runs = [run for record in records for run in _runs(record, inputs, name)]
        share = portion(progress, number / len(outputs), (number + 1) / len(outputs))
        share(f"Fitting {name}", 0.0)
        try:
            found = fit(runs, options, partial(share, f"Fitting {name}"))
        except ValueError as error:
            raise BadInputError(f"cannot fit {name!r}: {error}") from error
        fitted[name] = Output(
            weights=StoredNetwork.of(found.model.networks[0]),
            error=found.error[0],
            linear_error=found.linear_error[0],
            nonlinear_ratio=found.nonlinear_ratio[0],
        )
    return ForcedSystem(inputs=tuple(inputs), outputs=fitted)


def _runs(
    record: Record, inputs: Sequence[str], output: str
) -> list[tuple[FloatArray, FloatArray, FloatArray]]:
    """The output's samples, with the inputs at their times, cut at gaps in any of them."""
    series = record.channels[output]
    known = np.ones(len(series), bool)
    for name in inputs:
        known &= _covered(series.time, record.channels[name].time)
    time, values = series.time[known], series.values[known]
    table = _inputs_at(time, record, inputs)
    runs = [(time[span], table[span], values[span]) for span in _spans(time)]
    if not (runs := [run for run in runs if len(run[0]) >= MIN_SAMPLES]):
        raise BadInputError(
            f"{record.name} has fewer than {MIN_SAMPLES} successive samples of {output!r} "
            "beside its inputs"
        )
    return runs


def _covered(time: FloatArray, by: FloatArray) -> NDArray[np.bool_]:
    """Which times lie within a span of `by` that has no gap."""
    edges = np.ravel([(by[span][0], by[span][-1]) for span in _spans(by)])
    return np.asarray((edges.searchsorted(time) % 2 == 1) | np.isin(time, edges))


def _inputs_at(time: FloatArray, record: Record, inputs: Sequence[str]) -> FloatArray:
    columns = (record.channels[name] for name in inputs)
    return np.column_stack([np.interp(time, column.time, column.values) for column in columns])


def _spans(time: FloatArray) -> list[slice]:
    intervals = np.diff(time)
    longest = GAP_INTERVALS * np.median(intervals) if len(intervals) else 0.0
    cuts = [0, *(np.flatnonzero(intervals > longest) + 1), len(time)]
    return [slice(start, end) for start, end in pairwise(cuts)]
