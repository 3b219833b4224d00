"""A stand-in for the estimator that knows the truth, to try the rest of the service on its own."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from benchmarks.nights.night import LOSS_AT, NAMES, RATE, STOREYS, measured
from storeywatch.domain.results import Assessment, StoreyIndex

_SHORTEST = 10 * RATE
"""Samples of one floor's sensor, below which it cannot tell."""


@contextmanager
def ideal_estimator(night):
    """It knows samples by their values, so a wrong clock misleads it no more than a real one."""
    table, _ = measured(night)
    rows = {name: np.argsort(table[NAMES.index(name)]) for name in night.channels}

    def assess_window(structure, baseline, record, start, end):
        span = {"start": start, "end": end, "baseline": baseline.id}
        for name, series in record.between(start, end).channels.items():
            values = np.unique(series.values)
            if name != "ground" and len(values) >= _SHORTEST:
                found = rows[name][table[NAMES.index(name), rows[name]].searchsorted(values)]
                harmed = np.median(found) > LOSS_AT * RATE
                return _found(night.loss if harmed else None, span)
        return Assessment(status="cannot_tell", reason="too few samples", **span)

    def assess_stream(structure, baseline, read, start, end, kept):
        return assess_window(structure, baseline, read(start, end), start, end)

    def assess(structure, baseline, record):
        if not record.channels:
            return Assessment(status="cannot_tell", reason="no samples")
        return assess_window(structure, baseline, record, record.start, record.end)

    with (
        mock.patch("storeywatch.workers.refit.assess_stream", assess_stream),
        mock.patch("storeywatch.events.stiffness.assess", assess),
    ):
        yield


def _found(loss, span):
    indices = []
    for storey in range(1, STOREYS + 1):
        share = loss[1] if loss and loss[0] == storey else 0.0
        interval = {"index": share, "low": share - 0.02, "high": share + 0.02}
        finding = {"damaged": share > 0, "finding": "changed" if share else "no_change_seen"}
        indices.append(StoreyIndex(storeys=[storey], direction="x", **interval, **finding))
    verdict = "changed" if loss else "no_change_seen"
    return Assessment(
        status="assessed", verdict=verdict, estimator="modal", indices=indices, **span
    )
