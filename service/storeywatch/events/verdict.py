"""From an event's figures to its verdict.

One sound sign of damage is enough for `inspect`. `no_change_seen` needs both witnesses, drift and
stiffness, to have seen the whole building: each misses a kind of damage that the other finds.
"""

from collections.abc import Collection, Iterable, Iterator

from storeywatch.domain.event import Drift, Event, drift_percent, name_storeys
from storeywatch.domain.results import StoreyIndex
from storeywatch.domain.structure import Direction, Structure
from storeywatch.events import stiffness
from storeywatch.events.levels import drift_limit, worst
from storeywatch.events.sentences import (
    describe_demands,
    describe_excess,
    describe_travel,
    describe_yield,
    drift_size,
)
from storeywatch.events.shaking import Shaking

_UNSEEN_STOREY = 1.5
"""Times the measured drift, that a storey without sensors of its own may have reached. In a
uniform building's first mode, the lowest storey drifts π/2 times the average."""


def decide(
    structure: Structure, event: Event, shaking: Shaking, directions: Collection[Direction]
) -> Event:
    """`event` with its verdict, level, evidence and storeys. `directions` are those that shook."""
    over = [drift for drift in event.drifts if drift.exceeded and not drift.isolator]
    settled = event.after is not None and stiffness.is_decisive(structure, event.after, directions)
    # A loss seen during the shaking stands until there is evidence of recovery.
    losses = stiffness.damaged(event.after if settled else event.during)
    losses.sort(key=lambda index: -index.index)
    yielded = [drift for drift in event.drifts if drift.yielded and not drift.isolator]
    struck = [travel for travel in event.isolators if travel.peak > travel.clearance]
    signs = [
        *_describe_losses(event, losses, settled),
        *describe_excess(over),
        *describe_yield(yielded),
        *map(describe_travel, struck),
    ]
    gaps = [
        *_gaps_in_record(event, shaking),
        *_gaps_in_drift(structure, event, directions),
        *(
            _diluted(structure, event)
            if settled
            else _gaps_in_stiffness(structure, event, shaking, directions)
        ),
    ]
    findings: list[Drift | StoreyIndex] = [*over, *yielded, *losses]
    storeys = {n for one in findings for n in one.storeys} | {travel.storey for travel in struck}
    return event.model_copy(
        update={
            "verdict": "inspect" if signs else "cannot_tell" if gaps else "no_change_seen",
            "evidence": [*signs, *gaps, *describe_demands(event), *_unchanged(event, settled)],
            "level": worst(drift.level for drift in event.drifts),
            "storeys": sorted(storeys),
        }
    )


def _place(finding: Drift | StoreyIndex) -> str:
    return f"{name_storeys(finding.storeys)} in {finding.direction}"


def _describe_losses(event: Event, losses: list[StoreyIndex], settled: bool) -> Iterator[str]:
    earlier = {_place(index): index for index in stiffness.damaged(event.before)}
    for index in losses:
        loss = (
            f"{_place(index)} had lost {index.index:.0%} of the baseline's stiffness "
            f"(95% interval {index.low:.0%} to {index.high:.0%})."
        )
        if settled:
            sentence = f"After the shaking, {loss}"
        else:
            sentence = f"During the shaking, {loss} Nothing shows yet that it came back."
        if old := earlier.get(_place(index)):
            sentence += f" Before the shaking the loss was already {old.index:.0%}."
        yield sentence


def _gaps_in_record(event: Event, shaking: Shaking) -> Iterator[str]:
    if event.ongoing:
        yield "The shaking is still going on."
    elif shaking.missed_end:
        yield "The record of this event stops while the shaking goes on."
    if shaking.missed_start:
        yield "The record of this event starts in mid-shaking."
    partial = [n for drift in event.drifts if not drift.complete for n in drift.storeys]
    if partial and not (event.ongoing or shaking.missed_start or shaking.missed_end):
        yield f"Samples are missing, so the drift of {name_storeys(partial)} may have been greater."


def _gaps_in_drift(
    structure: Structure, event: Event, directions: Collection[Direction]
) -> Iterator[str]:
    if not event.drifts:
        yield "No drift could be measured: that needs sound sensors on two levels."
        return
    for drift in event.drifts:
        size = f"The drift of {_place(drift)} reads {drift_size(drift)}"
        near = 1 / _UNSEEN_STOREY < drift.peak_ratio / drift.limit <= 1
        if drift.doubt:
            yield f"{size}, but {drift.doubt} (channels {', '.join(drift.channels)})."
        elif near and len(drift.storeys) > 1 and not drift.isolator:
            yield f"{size} on average, so one of them may have passed its limit."
        elif near and (drift.at_least or drift.estimated):
            yield f"{size}, so it may have passed its limit of {drift_percent(drift.limit)}."
    for direction in directions:
        yield from _unmeasured(structure, event, direction)


def _unmeasured(structure: Structure, event: Event, direction: Direction) -> Iterator[str]:
    """Storeys outside the sensors' reach, where that is news or the rest came near a limit."""
    drifts = [drift for drift in event.drifts if drift.direction == direction]
    unseen = unmeasured_storeys(structure, event.drifts, direction)
    channels = [c for c in structure.motion_channels if c.direction == direction]
    levels = [c.level or 0 for c in channels] + [0 for c in channels if c.relative]
    greatest = max((drift.peak_ratio for drift in drifts), default=1.0)
    if lost := [number for number in unseen if min(levels) < number <= max(levels)]:
        yield f"Sensors failed, so the drift of {name_storeys(lost)} in {direction} is unknown."
    elif unseen and _UNSEEN_STOREY * greatest > drift_limit(structure, unseen):
        yield (
            f"No sensors measure the drift of {name_storeys(unseen)} in {direction}, "
            "and the others do not rule out that it passed its limit."
        )


def unmeasured_storeys(
    structure: Structure, drifts: Iterable[Drift], direction: Direction
) -> list[int]:
    seen = {number for drift in drifts if drift.direction == direction for number in drift.storeys}
    return [number for number in range(1, len(structure.storeys) + 1) if number not in seen]


def _gaps_in_stiffness(
    structure: Structure, event: Event, shaking: Shaking, directions: Collection[Direction]
) -> Iterator[str]:
    if event.baseline is None:
        yield "There is no baseline, so a loss of stiffness would not be seen."
    elif event.after is None:
        if not (event.ongoing or shaking.missed_end):
            yield "Too little was recorded after the shaking to assess the stiffness."
    elif event.after.status == "cannot_tell":
        reason = (event.after.reason or "").rstrip(".")
        yield f"The stiffness after the shaking could not be assessed: {reason}."
    elif missing := stiffness.unassessed(event.after, directions):
        yield f"The stiffness in {' and '.join(missing)} could not be assessed after the shaking."
    else:
        vague = [n for index in stiffness.undecided(structure, event.after) for n in index.storeys]
        yield f"After the shaking, the stiffness of {name_storeys(vague)} is too uncertain."


def _diluted(structure: Structure, event: Event) -> Iterator[str]:
    """Where all storeys share one index, a loss in one of them passes for weather."""
    indices = event.after.indices if event.after else []
    earlier = event.before.indices if event.before else []
    for index in indices:
        alone = sum(other.direction == index.direction for other in indices) == 1
        was = next((old.index for old in earlier if _place(old) == _place(index)), 0.0)
        softer = index.low > was and index.index - was > structure.monitor.threshold / 2
        if alone and len(index.storeys) > 1 and softer and not index.damaged:
            yield (
                f"The stiffness of {_place(index)} fell by {index.index - was:.0%} as a whole. "
                "These sensors cannot tell a harmless change in all from a greater loss in one."
            )


def _unchanged(event: Event, settled: bool) -> Iterator[str]:
    sound = [drift for drift in event.drifts if not (drift.doubt or drift.isolator)]
    if sound and not any(drift.exceeded for drift in sound):
        nearest = max(sound, key=lambda drift: drift.peak_ratio / drift.limit)
        yield (
            f"No measured drift passed its limit. The nearest was {_place(nearest)}: "
            f"{drift_size(nearest)} against {drift_percent(nearest.limit)}."
        )
    if event.after and settled and not stiffness.damaged(event.after):
        assessed = " or ".join(sorted({index.direction for index in event.after.indices}))
        yield f"After the shaking, no storey's stiffness in {assessed} showed damage."
        if runs := [index for index in event.after.indices if len(index.storeys) > 1]:
            places = ", ".join(map(_place, runs))
            yield f"A loss in one storey shows less where several share an index: {places}."
        if softened := [n for index in stiffness.damaged(event.during) for n in index.storeys]:
            yield f"Stiffness that {name_storeys(softened)} lost during the shaking came back."
