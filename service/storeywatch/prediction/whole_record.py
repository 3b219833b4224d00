"""Predictions for a record that is already complete, such as an event's."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from storeywatch.domain.record import NO_SAMPLES, Record, Series
from storeywatch.ingest.alignment import align
from storeywatch.prediction.predictors import Prediction, Predictor
from storeywatch_models.csnn.bank import ChannelNetworks, from_neighbours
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


def stand_in(
    predictors: Sequence[Predictor], record: Record, channel: str, failed: Collection[str] = ()
) -> Series | None:
    """What a failed channel would have read, in SI and without offset; None if nothing can say.

    It reads neither the channel's own samples nor those of the other `failed` channels. The
    times are those of the input with the most samples.
    """
    predictor = next((each for each in predictors if each.channel == channel), None)
    if predictor is None:
        return None
    record = record.without({channel, *failed})
    time = max((record.channels.get(name, NO_SAMPLES).time for name in predictor.inputs), key=len)
    if not len(time):
        return None
    inputs, values = _inputs_at(time, record, predictor.inputs), np.full(len(time), np.nan)
    driving, monitor = 0, predictor.monitor
    if monitor:
        driving, unjudged = monitor.network.inputs, monitor.limits._replace(band=0.0, idle=0.0)
        plain = ChannelNetworks(replace(monitor, limits=unjudged))
        values = -plain.advance(plain.start(), time, inputs[:, :driving], 0 * time).residual
    # Other floors show what weather and damage did to the building, and the ground does not.
    if predictor.neighbours:
        from_floors = from_neighbours(predictor.neighbours.network, time, inputs)
        better = np.isfinite(inputs[:, driving:]).any(axis=1) | np.isnan(values)
        values = np.where(better, from_floors, values)
    known = np.isfinite(values)
    return Series(time[known], values[known]) if known.any() else None


def _inputs_at(time: FloatArray, record: Record, names: Sequence[str]) -> FloatArray:
    return np.column_stack([align(record.channels.get(name, NO_SAMPLES), time) for name in names])
