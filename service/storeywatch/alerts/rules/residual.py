"""Channels that depart from their healthy prediction."""

import math
from collections.abc import Mapping

from msgspec import Struct

from storeywatch.alerts.rule import Rule, listed

_HOLD = 120.0
"""s of sample time without an excess after which the alert resolves."""


class ResidualRule(Rule):
    name = kind = "residual"
    title = "Residual"

    class Memory(Struct):
        exceeded_at: float = -math.inf
        epoch: int = 0

    memory: Memory

    def on_residual_exceeded(self, spans: Mapping[str, tuple[float, float]]) -> None:
        live, before = self.site.live, self.firing()
        sound = {name: span for name, span in spans.items() if not live.fault(name)}
        last = max((span[1] for span in sound.values()), default=-math.inf)
        if last <= self.memory.exceeded_at:
            return
        self.memory.exceeded_at = last
        channels = sorted({*sound, *(before.channels if before else ())})
        self.fire(
            f"The response departs from the healthy prediction at {listed(channels)}",
            min(span[0] for span in sound.values()),
            channels=channels,
            baseline=live.baseline,
            news="updated",  # one earthquake reaches the floors one after another
        )

    def on_tick(self) -> None:
        memory, live = self.memory, self.site.live
        if memory.epoch != live.clocks.epoch:
            memory.epoch = live.clocks.epoch
            memory.exceeded_at = min(memory.exceeded_at, live.timeline.clock)
        if live.timeline.clock > memory.exceeded_at + _HOLD:
            self.resolve(memory.exceeded_at + _HOLD)
