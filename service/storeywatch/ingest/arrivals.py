"""Prepares arriving frames for the predictor, each as one array and not channel by channel."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from storeywatch.domain.frames import Frame
from storeywatch.domain.limits import SAME_SAMPLE_SECONDS
from storeywatch.domain.record import Series, si_factor
from storeywatch.domain.structure import Channel, Structure
from storeywatch.ingest.alignment import MAX_GAP
from storeywatch_models.signals.arrays import FloatArray

Block = tuple[int, Frame, float]
"""Its number, its samples, and its wall time of arrival."""

_JOINED_SECONDS = 1.0
"""The most that joined frames span. Clocks are judged by the pace of arrivals, in seconds."""
_MOST_LAYOUTS = 1024


def joined(blocks: Sequence[Block]) -> Iterator[Block]:
    """Short frames that follow each other with no gap as one, which arrived with the last."""
    run: list[Frame] = []
    for at, (number, frame, arrived) in enumerate(blocks, 1):
        run.append(frame)
        if at < len(blocks):
            following = blocks[at][1]
            if (
                following.names == frame.names
                and following.time[-1] - run[0].time[0] < _JOINED_SECONDS
                and SAME_SAMPLE_SECONDS < following.time[0] - frame.time[-1] <= MAX_GAP
            ):
                continue
        if len(run) > 1:
            time = np.concatenate([each.time for each in run])
            frame = Frame(time, frame.names, np.concatenate([each.values for each in run], axis=1))
        yield number, frame, arrived
        run = []


class Layout(NamedTuple):
    """The channels of a frame that the structure knows."""

    rows: list[int]
    channels: list[Channel]
    moving: list[str]
    factors: FloatArray | None
    """(channel, 1), to SI; None if a scale changes with time."""
    least_range: FloatArray
    """(channel,), in SI: under this, a channel cannot have reached the trigger."""


class Conversion:
    def __init__(self, structure: Structure) -> None:
        self._channels = {channel.name: channel for channel in structure.channels}
        self._trigger = structure.monitor.trigger
        self._layouts: dict[tuple[str, ...], Layout] = {}

    def to_si(self, frame: Frame) -> tuple[Frame, Layout]:
        """Scales the known channels, and leaves out the others."""
        layout = self._layout(frame.names)
        if len(layout.rows) < len(frame.names):
            names = tuple(channel.name for channel in layout.channels)
            frame = Frame(frame.time, names, frame.values[layout.rows])
        factors = layout.factors
        if factors is None:
            ones = np.ones_like(frame.time)
            factors = np.array([ones * si_factor(c, frame.time) for c in layout.channels])
        return Frame(frame.time, frame.names, frame.values * factors), layout

    def near_trigger(self, frame: Frame) -> list[tuple[str, Series]]:
        """The channels of a frame in SI that are worth the trigger's look."""
        if not len(frame.time):
            return []
        ranges = frame.values.max(axis=1) - frame.values.min(axis=1)
        [rows] = (ranges >= self._layout(frame.names).least_range).nonzero()
        return [(frame.names[row], Series(frame.time, frame.values[row])) for row in rows.tolist()]

    def _layout(self, names: tuple[str, ...]) -> Layout:
        if names not in self._layouts:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            rows = [row for row, name in enumerate(names) if name in self._channels]
            channels = [self._channels[names[row]] for row in rows]
            factors = None
            if not any(channel.changes for channel in channels):
                factors = np.array([si_factor(c, np.empty(0)) for c in channels]).reshape(-1, 1)
            # An acceleration triggers on half its range. Other motion is differentiated first.
            least = [2 * self._trigger * (c.quantity == "acceleration") for c in channels]
            moving = [channel.name for channel in channels if channel.is_motion]
            self._layouts[names] = Layout(rows, channels, moving, factors, np.array(least))
        return self._layouts[names]
