"""What a channel's CSNN learns from: its samples beside its inputs, as the stream sees them."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from storeywatch.domain.record import Record
from storeywatch.ingest.alignment import MAX_GAP, align
from storeywatch_models.csnn.model import MIN_SAMPLES
from storeywatch_models.csnn.offsets import without_offsets
from storeywatch_models.csnn.training import Samples, pieces
from storeywatch_models.signals.arrays import FloatArray

SHORTEST_RUN = 4.0
"""s. A shorter run is mostly warm-up."""
_PIECE_SECONDS = 60.0
"""About an earthquake: the unit in which data are kept for training or left out."""
_STRONG_SHARE = 1e-2
_EVENT_OVER_QUIET = 25.0
_LEAST_SHARE = 1e-5
"""Ratios of input power: to the strongest piece, to a record's quiet, and to the strongest."""


def unbroken_runs(records: Sequence[Record], channel: str, inputs: Sequence[str]) -> list[Samples]:
    """The spans in which the channel and all its inputs have samples and no gap."""
    runs = []
    for record in records:
        if not {channel, *inputs} <= record.channels.keys():
            continue
        series = record.channels[channel]
        table = np.column_stack([align(record.channels[name], series.time) for name in inputs])
        known = np.isfinite(table).all(axis=1)
        time, table, values = series.time[known], table[known], series.values[known]
        cuts = np.flatnonzero(np.diff(time) > MAX_GAP) + 1
        for part in zip(*(np.split(array, cuts) for array in (time, table, values)), strict=True):
            if len(part[0]) >= 2 * MIN_SAMPLES and np.ptp(part[0]) >= SHORTEST_RUN:
                runs.append(Samples(*part))
    return runs


def rate_of(runs: Sequence[Samples]) -> float:
    """Hz, of the fastest run."""
    return max((len(run.time) - 1) / float(np.ptp(run.time)) for run in runs)


def driven_spans(runs: Sequence[Samples], felt: FloatArray) -> tuple[list[Samples], float]:
    """The spans to train on, without offsets, and the strongest input over `felt`, (input,).

    Where the input is only sensor noise, a fit learns that the building does not respond to it. So
    pieces count only if their input is like the strongest, or is an event within its own run.
    """
    cut = []
    for run in runs:
        table = without_offsets(run.time, np.column_stack([run.inputs, run.outputs]))
        rate = rate_of([run])
        length = max(round(_PIECE_SECONDS * rate), 4 * MIN_SAMPLES)
        parts = pieces(Samples(run.time, table[:, :-1], table[:, -1]), length)
        powers = [_power_by_second(part.inputs / felt, round(rate)) for part in parts]
        quiet = float(np.quantile(np.concatenate(powers), 0.1))
        cut.append((parts, np.array([power.max() for power in powers]), quiet))
    strongest, spans = max(float(peaks.max()) for _, peaks, _ in cut), []
    for parts, peaks, quiet in cut:
        event = max(_EVENT_OVER_QUIET * quiet, _LEAST_SHARE * strongest)
        kept = peaks >= min(event, _STRONG_SHARE * strongest)
        kept[1:] |= kept[:-1]  # the ring-down shows the damping
        for keep, group in groupby(zip(kept, parts, strict=True), itemgetter(0)):
            if keep:
                columns = zip(*(part for _, part in group), strict=True)
                spans.append(Samples(*map(np.concatenate, columns)))
    return spans, float(np.sqrt(strongest))


def coherent_share(spans: Sequence[Samples]) -> float:
    """Roughly the most of the output's power that any linear filter of the inputs explains."""
    span = max(spans, key=lambda span: len(span.time))
    length = min(round(_PIECE_SECONDS * rate_of([span])), len(span.time))
    table = np.column_stack([span.inputs, span.outputs]).T
    segments = sliding_window_view(table, length, axis=1)[:, :: length // 2]
    spectra = fft.rfft(segments * np.hanning(length)).T  # (frequency, segment, column)
    basis = np.linalg.qr(spectra[..., :-1])[0]
    explained = np.einsum("fsi,fs->fi", basis.conj(), spectra[..., -1])
    return float(np.linalg.norm(explained) / (np.linalg.norm(spectra[..., -1]) or 1.0)) ** 2


def _power_by_second(inputs: FloatArray, rate: int) -> FloatArray:
    whole_seconds = inputs[: len(inputs) // rate * rate]
    return np.asarray(np.mean(whole_seconds.reshape(-1, rate * inputs.shape[1]) ** 2, axis=1))
