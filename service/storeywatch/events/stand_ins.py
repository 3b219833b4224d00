"""Drift beside a failed sensor, with its CSNN's prediction standing in for it.

The prediction is what the healthy building would have done, given the other sensors. It shares a
measured drift out among storeys, but cannot see damage in them. So it never replaces a row that
has a finding, never passes a limit, and never clears a storey that no sensors enclose.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy import signal

from storeywatch.domain.event import Drift
from storeywatch.domain.record import Record, Series
from storeywatch.events.drifts import Sway
from storeywatch.events.floors import SWAY, sway_direction
from storeywatch.events.motion import EventMotion
from storeywatch.events.yielding import Screened
from storeywatch.ingest.alignment import align
from storeywatch.prediction.whole_record import stand_in

_CROSSOVER = 0.5
"""Of the first frequency. The filter then passes 99.6% of that mode."""
_PREDICTED = "it rests on a prediction for a failed sensor"


def with_stand_ins(
    motion: EventMotion, screened: Sequence[Screened], failed: Collection[str]
) -> list[Drift]:
    """The measured rows, made finer or longer where predictions for `failed` channels allow."""
    rows = [each.row for each in screened]
    unused = set(failed) - {name for row in rows for name in row.channels}
    predicted = {name: found for name in unused if (found := _predicted(motion, name, unused))}
    if not predicted:
        return rows
    completed = replace(motion, near=Record({**motion.near.channels, **predicted}))
    guesses = [
        (found.row, names)
        for direction in SWAY
        for found in Sway(completed, direction).drifts()
        if (names := [name for name in found.row.channels if name in predicted])
    ]

    def overlap(row: Drift, other: Drift) -> bool:
        return row.direction == other.direction and bool(set(row.storeys) & set(other.storeys))

    result = []
    for each in screened:
        row, parts = each.row, [guess for guess in guesses if overlap(each.row, guess[0])]
        finer = len(parts) > 1 and [n for part, _ in parts for n in part.storeys] == row.storeys
        finding = row.exceeded or row.doubt or row.yielded or row.isolator or each.slipped
        if finer and row.complete and not finding and not any(part.doubt for part, _ in parts):
            result += [_marked(*guess, enclosed=True) for guess in parts]
        else:
            result.append(row)
    beyond = [guess for guess in guesses if not any(overlap(guess[0], row) for row in rows)]
    result += [_marked(*guess, enclosed=False) for guess in beyond if not guess[0].isolator]
    return sorted(result, key=lambda row: (row.direction, row.storeys))


def _predicted(motion: EventMotion, name: str, failed: Collection[str]) -> Series | None:
    """The channel's prediction, with its slow motion taken from the floors below and above.

    Well below the first mode all floors follow the ground, which moves much further than they
    drift. There, a small error in the prediction's gain would integrate to more than the drift.
    """
    structure, record = motion.structure, motion.near
    own, predictors = structure.channel(name), motion.baseline.predictors if motion.baseline else ()
    direction = sway_direction(own)
    if direction is None or not (series := stand_in(predictors, record, name, failed)):
        return None
    peers = {
        other.level or 0: align(record.channels[other.name], series.time)
        for other in structure.motion_channels
        if other.name in record.channels.keys() - failed
        and (other.axis, other.quantity, other.relative) == (own.axis, own.quantity, own.relative)
    }
    if not peers or own.quantity == "displacement":
        return series
    levels = sorted(peers)
    shares = [np.interp(own.level or 0, levels, unit) for unit in np.eye(len(levels))]
    slow = sum(share * peers[level] for share, level in zip(shares, levels, strict=True) if share)
    known = np.isfinite(slow)
    if known.sum() < 2:
        return None
    time, slow = series.time[known], np.asarray(slow)[known]
    rate = 1 / float(np.median(np.diff(time)))
    corner = min(_CROSSOVER * motion.frequency(direction), rate / 4)
    sections = signal.butter(4, corner, "highpass", fs=rate, output="sos")
    return Series(time, slow + signal.sosfiltfilt(sections, series.values[known] - slow, padlen=0))


def _marked(row: Drift, names: list[str], *, enclosed: bool) -> Drift:
    believed = enclosed and row.peak_ratio <= row.limit
    fields = {"estimated": True, "stand_ins": names, "exceeded": False}
    return row.model_copy(update=fields | {"doubt": None if believed else _PREDICTED})
