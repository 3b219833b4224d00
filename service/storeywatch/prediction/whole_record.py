"""Predictions for a record that is already complete, such as an event's."""

from collections.abc import Sequence

import numpy as np

from storeywatch.domain.record import NO_SAMPLES, Record, Series
from storeywatch.ingest.alignment import align
from storeywatch.prediction.predictors import Prediction, Predictor
from storeywatch_models.signals.arrays import FloatArray


def streamed(predictor: Predictor, record: Record) -> Prediction:
    """What the stream makes of a record in SI, at the times of the predictor's channel."""
    series = record.channels.get(predictor.channel, NO_SAMPLES)
    inputs = _inputs_at(series.time, record, predictor.inputs)
    return predictor.advance(predictor.start(), series.time, inputs, series.values)


def predict_record(predictors: Sequence[Predictor], record: Record) -> Record:
    """What the stream predicts for a record in SI, at each channel's own times.

    Predictions include the sensor's offset. Samples and channels without one are left out.
    """
    channels = {}
    for predictor in predictors:
        residual = streamed(predictor, record).residual
        if (known := np.isfinite(residual)).any():
            series = record.channels[predictor.channel]
            predicted = series.values - residual
            channels[predictor.channel] = Series(series.time[known], predicted[known])
    return Record(channels, record.name)


def _inputs_at(time: FloatArray, record: Record, names: Sequence[str]) -> FloatArray:
    return np.column_stack([align(record.channels.get(name, NO_SAMPLES), time) for name in names])
