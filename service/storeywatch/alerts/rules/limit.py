"""A slow channel outside its `limit`."""

import math

from msgspec import Struct

from storeywatch.alerts.rule import PERSISTENCE, Rule
from storeywatch.domain.structure import Channel
from storeywatch_models.signals.arrays import FloatArray

_MARGIN = 0.05
"""Share of the allowed range, or of a lone limit, by which a value must be back within it."""


class LimitRule(Rule):
    """The predictor's history gives it the readings."""

    name = kind = "limit"
    title = "Outside its limit"

    class Memory(Struct):
        runs: dict[str, tuple[float, int]] = {}
        """Each channel's newest time, and its consecutive readings outside; within if negative."""

    memory: Memory

    def on_readings(self, channel: Channel, readings: FloatArray) -> None:
        """(minute, 3): the time, the median in the channel's unit, and the number of readings."""
        least, greatest = channel.limit or (None, None)
        ends = [end for end in (least, greatest) if end is not None]
        margin = _MARGIN * abs(ends[0] - sum(ends[1:])) if ends else 0.0
        low, high = (
            -math.inf if least is None else least,
            math.inf if greatest is None else greatest,
        )
        newest, run = self.memory.runs.get(channel.name, (-math.inf, 0))
        for time, value, count in readings[readings[:, 0] > newest].tolist():
            newest, outside = time, not low <= value <= high
            within = low + margin <= value <= high - margin
            run = max(run, 0) + int(count) if outside else min(run, 0) - int(count) if within else 0
            if run >= PERSISTENCE and not self.firing(channel.name):
                side, limit = ("above", high) if value > high else ("below", low)
                text = f"{channel.quantity} {channel.name!r} read {value:.4g} {channel.unit}, "
                text += f"{side} its limit of {limit:g} {channel.unit}"
                self.fire(text, time, channel.name, channels=[channel.name])
        self.memory.runs[channel.name] = newest, run
        if run <= -PERSISTENCE:
            self.resolve(newest, channel.name)

    def on_tick(self) -> None:
        for name in list(self.memory.runs):
            if not any(c.name == name and c.limit for c in self.site.structure.channels):
                self.resolve(self.memory.runs.pop(name)[0], name)
