"""Turns a record into evenly sampled spans with no gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from storeywatch.domain.record import NO_SAMPLES, Record, Series
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch.ingest.alignment import MAX_GAP
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import ACCELERATION, DISPLACEMENT, VELOCITY, Motion
from storeywatch_models.signals.resampling import ON_GRID, resample, usual_interval
from storeywatch_models.signals.vibration import Vibration

ORDERS = {"displacement": DISPLACEMENT, "velocity": VELOCITY, "acceleration": ACCELERATION}
FEWEST_SAMPLES = 32
"""The fewest samples in a span from which a spectrum can be estimated."""
USEFUL_SECONDS = 10.0
"""Shorter spans count for little when choosing channels, as no window is that short."""
SLOWEST_SHARE = 0.2
"""A channel below this share of the median rate is left out, or all would lose higher modes."""
GROUND_WORTH = 4
"""Floor channels that the first ground channel is worth: with it the excitation is known."""
MARGIN = 40
"""Samples kept either side of a span, so that its ends are interpolated as well as the rest."""


@dataclass(frozen=True)
class _Sensor:
    channel: Channel
    series: Series
    interval: float
    """s."""
    spans: FloatArray
    """(span, 2), s: the first and last sample of each run with no gap."""


def motions(
    structure: Structure, record: Record, direction: Direction
) -> list[tuple[float, tuple[str, ...], Motion]]:
    """The start time, the channel of each measured column, and the motion of each gap-free span.

    `record` is in SI. All spans have the same channels: one is left out if its gaps would cost
    the others more than it adds. Ground sensors are averaged, and are not among the names.
    """
    channels = [c for c in structure.motion_channels if c.direction == direction]
    sensors, grids = _shared_grids(channels, record)
    names = tuple(sensor.channel.name for sensor in sensors if sensor.channel.level)
    return [(float(grid[0]), names, _motion(sensors, grid)) for grid in grids]


def vibrations(
    channels: Sequence[Channel], record: Record
) -> tuple[tuple[Channel, ...], list[tuple[float, Vibration]]]:
    """Those of `channels` that are worth keeping, and the start and samples of each span.

    `record` is in SI. Unlike `motions`, this keeps every ground sensor as it is.
    """
    sensors, grids = _shared_grids(channels, record)
    kept = tuple(sensor.channel for sensor in sensors)
    return kept, [
        (
            float(grid[0]),
            Vibration(
                rate=float((len(grid) - 1) / (grid[-1] - grid[0])),
                samples=np.array([_on_grid(sensor, grid, 0) for sensor in sensors]),
                levels=np.array([channel.level for channel in kept]),
                axes=np.array([channel.axis for channel in kept]),
                order=np.array([ORDERS[channel.quantity] for channel in kept]),
                relative=np.array([channel.relative for channel in kept]),
            ),
        )
        for grid in grids
    ]


def _shared_grids(
    channels: Sequence[Channel], record: Record
) -> tuple[list[_Sensor], list[FloatArray]]:
    """The sensors to keep, and even times for each of their spans; none if no floor is left."""
    sensors: list[_Sensor] = []
    for channel in channels:
        series = record.channels.get(channel.name, NO_SAMPLES)
        if sensors and np.array_equal(series.time, sensors[-1].series.time):  # the same logger
            sensors.append(replace(sensors[-1], channel=channel, series=series))
        elif len(series) >= FEWEST_SAMPLES:
            sensors.append(_sensor(channel, series))
    if not sensors:
        return [], []
    longest = np.median([sensor.interval for sensor in sensors]) / SLOWEST_SHARE
    chosen, spans = _choose([sensor for sensor in sensors if sensor.interval <= longest])
    if not any(sensor.channel.level for sensor in chosen):
        return [], []
    slowest = max(chosen, key=lambda sensor: sensor.interval)
    grids = [_grid(slowest, start, end) for start, end in spans]
    return chosen, [grid for grid in grids if len(grid) >= FEWEST_SAMPLES]


def _sensor(channel: Channel, series: Series) -> _Sensor:
    time = series.time
    gaps = np.flatnonzero(np.diff(time) > MAX_GAP * (1 + 1e-3))
    spans = np.column_stack([time[np.r_[0, gaps + 1]], time[np.r_[gaps, -1]]])
    return _Sensor(channel, series, usual_interval(time), spans)


def _choose(sensors: Sequence[_Sensor]) -> tuple[list[_Sensor], FloatArray]:
    """The sensors that together give most data, in their given order, and their shared spans."""
    if all(sensor.spans is sensors[0].spans for sensor in sensors):  # one logger
        return list(sensors), sensors[0].spans
    taken: list[_Sensor] = []
    spans, best = np.array([[-np.inf, np.inf]]), 0.0
    for sensor in sorted(sensors, key=lambda sensor: -_useful_seconds(sensor.spans)):
        shared = _overlap(spans, sensor.spans)
        above = [bool(other.channel.level) for other in (*taken, sensor)]
        # A second ground sensor only averages noise.
        count = sum(above) + (0 if all(above) else GROUND_WORTH if any(above) else 1e-6)
        worth = count * _useful_seconds(shared)
        if worth > 0.98 * best:
            taken.append(sensor)
            spans, best = shared, worth
    names = {sensor.channel.name for sensor in taken}
    return [sensor for sensor in sensors if sensor.channel.name in names], spans


def _useful_seconds(spans: FloatArray) -> float:
    lengths = spans[:, 1] - spans[:, 0]
    return float(lengths @ np.minimum(lengths / USEFUL_SECONDS, 1.0) ** 2)


def _overlap(ours: FloatArray, theirs: FloatArray) -> FloatArray:
    """The spans, (span, 2), that lie in both sets."""
    starts = np.sort(np.r_[ours[:, 0], theirs[:, 0]])[1:]
    ends = np.sort(np.r_[ours[:, 1], theirs[:, 1]])[:-1]
    return np.column_stack([starts, ends])[starts < ends]


def _grid(sensor: _Sensor, start: float, end: float) -> FloatArray:
    """Even times in [start, end], which are the sensor's own if those are even."""
    slack = ON_GRID * sensor.interval
    time = sensor.series.between(start - slack, end + slack).time
    if len(time) < FEWEST_SAMPLES:
        return np.empty(0)
    steps = np.diff(time) / sensor.interval
    whole = np.abs(steps - steps.round()).max() < 2 * ON_GRID
    count = steps.round().sum() if whole else steps.sum().round()
    return np.linspace(time[0], time[-1], int(count) + 1)


def _motion(sensors: Sequence[_Sensor], grid: FloatArray) -> Motion:
    floors = [sensor for sensor in sensors if sensor.channel.level]
    grounds = [sensor for sensor in sensors if not sensor.channel.level]
    ground = None
    if grounds:
        # Differentiating amplifies noise, so use only the sensors that need least of it.
        order = max(ORDERS[sensor.channel.quantity] for sensor in grounds)
        best = [sensor for sensor in grounds if ORDERS[sensor.channel.quantity] == order]
        ground = np.mean([_on_grid(sensor, grid, ACCELERATION - order) for sensor in best], axis=0)
    return Motion(
        rate=float((len(grid) - 1) / (grid[-1] - grid[0])),
        ground=ground,
        measured=np.column_stack([_on_grid(sensor, grid, 0) for sensor in floors]),
        levels=np.array([sensor.channel.level for sensor in floors]),
        order=np.array([ORDERS[sensor.channel.quantity] for sensor in floors]),
        relative=np.array([sensor.channel.relative for sensor in floors]),
    )


def _on_grid(sensor: _Sensor, grid: FloatArray, derivative: int) -> FloatArray:
    first, last = sensor.spans[sensor.spans[:, 0].searchsorted(grid[len(grid) // 2]) - 1]
    margin = MARGIN * sensor.interval
    near = sensor.series.between(
        max(first, grid[0] - margin), min(last + sensor.interval / 2, grid[-1] + margin)
    )
    return resample(near.time, near.values, grid, derivative)
