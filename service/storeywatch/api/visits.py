"""The order in which to visit buildings, for the fleet and for one earthquake alike."""

from collections.abc import Sequence
from typing import Literal, get_args

from storeywatch.api.status import Priority, is_receiving
from storeywatch.domain.earthquake import EventDigest, level_rank
from storeywatch.store.overview import Overview

PRIORITIES: tuple[Priority, ...] = get_args(Priority)
Standing = Priority | Literal["no_event"]
"""Of a building in one earthquake."""

Witness = Literal["covered", "awaited", "gap", "unwatched"]
"""What a building with no event of its own has sent of an earthquake: samples all through it;
none yet, though some may come; not all of it, though it was streaming before; or none, since its
monitoring began later."""


def visit_order(priority: Standing, event: EventDigest | None, loss: float) -> tuple[float, ...]:
    """By priority, then level, drift past its limit, lost stiffness, lesser drift and shaking."""
    of_limit = event.drift.ratio / event.drift.limit if event and event.drift else 0.0
    return (
        (*PRIORITIES, "no_event").index(priority),
        -level_rank(event.level if event else None),
        -max(of_limit, 1.0),
        -loss,
        -of_limit,
        -((event.peak_ground_acceleration or 0.0) if event else 0.0),
    )


def span_of(events: Sequence[EventDigest]) -> tuple[float, float]:
    return min(event.start for event in events), max(event.end for event in events)


def witness(overview: Overview, span: tuple[float, float], now: float) -> Witness:
    structure, coverage = overview.config.structure, overview.live.coverage
    if structure.recording == "triggered":
        return "awaited"
    can_trigger = any(channel.quantity == "acceleration" for channel in structure.channels)
    if can_trigger and coverage.covers(*span):
        return "covered"
    if not can_trigger or coverage.since is None or coverage.since > span[1]:
        return "unwatched"
    behind = is_receiving(overview, now) and coverage.spans[-1][1] < span[1]
    return "awaited" if behind else "gap"
