"""From an event's figures to its verdict.

One sound sign of damage is enough for `inspect`. `no_change_seen` needs both drift and stiffness
to be known for the whole building, as each misses a kind of damage that the other finds.
"""

from collections.abc import Collection, Iterable, Iterator

from storeywatch.domain.event import Drift, Event, drift_percent, name_storeys
from storeywatch.domain.results import Assessment, StoreyIndex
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
"""A storey without sensors of its own may have drifted this many times the measured average. In
a uniform building's first mode, the lowest storey drifts π/2 times the average."""


def decide(
    structure: Structure, event: Event, shaking: Shaking, directions: Collection[Direction]
) -> Event:
    """`event` with its verdict, level, evidence and storeys. `directions` are those that shook."""
    over = [drift for drift in event.drifts if drift.exceeded and not drift.isolator]
    changes = _standing_changes(structure, event)
    losses = [index for one in changes for index in stiffness.losses(structure, one)]
    yielded = [drift for drift in event.drifts if drift.yielded and not drift.isolator]
    struck = [travel for travel in event.isolators if travel.peak > travel.clearance]
    signs = [
        *(sentence for one in changes for sentence in _describe_change(structure, event, one)),
        *describe_excess(over),
        *describe_yield(yielded),
        *map(describe_travel, struck),
    ]
    gaps = [
        *_gaps_in_record(event, shaking),
        *_gaps_in_drift(structure, event, directions),
        *_gaps_in_stiffness(structure, event, shaking),
    ]
    findings: list[Drift | StoreyIndex] = [*over, *yielded, *losses]
    storeys = {n for one in findings for n in one.storeys} | {travel.storey for travel in struck}
    return event.model_copy(
        update={
            "verdict": "inspect" if signs else "cannot_tell" if gaps else "no_change_seen",
            "evidence": [*signs, *gaps, *describe_demands(event), *_unchanged(structure, event)],
            "level": worst(drift.level for drift in event.drifts),
            "storeys": sorted(storeys),
        }
    )


def _place(finding: Drift | StoreyIndex) -> str:
    return f"{name_storeys(finding.storeys)} in {finding.direction}"


def _standing_changes(structure: Structure, event: Event) -> list[Assessment]:
    """The assessments that call for an inspection.

    A change during the shaking stands until a later assessment clears it or names storeys itself.
    """
    if stiffness.outcome(structure, event.after) == "no_change_seen":
        return []
    changed = [
        assessment
        for assessment in (event.after, event.during)
        if assessment and stiffness.outcome(structure, assessment) == "changed"
    ]
    if len(changed) == 2 and (
        stiffness.losses(structure, event.after) or not stiffness.losses(structure, event.during)
    ):
        return changed[:1]
    return changed


def _describe_change(structure: Structure, event: Event, changed: Assessment) -> Iterator[str]:
    """`changed` is the event's assessment `during` or `after` the shaking."""
    when, rest = "After", ""
    if changed is not event.after:
        when, rest = "During", " Nothing shows yet that it came back."
    earlier = {_place(index): index for index in stiffness.losses(structure, event.before)}
    losses = stiffness.losses(structure, changed)
    for index in losses:
        old = earlier.get(_place(index))
        yield (
            f"{when} the shaking, {_place(index)} had lost {index.index:.0%} of the baseline's "
            f"stiffness (95% interval {index.low:.0%} to {index.high:.0%}).{rest}"
        ) + (f" Before the shaking the loss was already {old.index:.0%}." if old else "")
    if not losses:
        if stiffness.outcome(structure, event.before) == "changed":
            rest += " The building already differed from its baseline before the shaking."
        reason = (changed.reason or "no storey can be named").rstrip(".")
        yield f"{when} the shaking, the building had lost stiffness: {reason}.{rest}"


def _gaps_in_record(event: Event, shaking: Shaking) -> Iterator[str]:
    if event.ongoing and shaking.missed_end:
        yield "The shaking is still going on."
    elif event.ongoing:
        yield "The full analysis of this event is still to come."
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
        if clipped := [fault.channel for fault in event.sensor_faults if fault.kind == "clipped"]:
            yield f"No drift could be measured, as these channels clipped: {', '.join(clipped)}."
            return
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
    """Storeys with no drift, if a sensor's failure caused that or the rest came near a limit."""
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


def _gaps_in_stiffness(structure: Structure, event: Event, shaking: Shaking) -> Iterator[str]:
    found = stiffness.outcome(structure, event.after)
    if found == "no_change_seen":
        yield from _diluted(structure, event)
    elif found == "changed":
        return
    elif event.baseline is None:
        yield "There is no baseline, so a loss of stiffness would not be seen."
    elif event.after:
        state = "is too uncertain" if event.after.status == "assessed" else "could not be assessed"
        reason = f": {event.after.reason.rstrip('.')}" if event.after.reason else ""
        yield f"The stiffness after the shaking {state}{reason}."
    elif not (event.ongoing or shaking.missed_end):
        yield "Too little was recorded after the shaking to assess the stiffness."


def _diluted(structure: Structure, event: Event) -> Iterator[str]:
    """Where all storeys share one index, a loss in one of them looks like weather.

    An assessment allows for weather. But weather does not change within an event, so a fall
    between the assessments before and after it is a reason for doubt.
    """
    indices = stiffness.storey_indices(structure, event.after)
    earlier = stiffness.storey_indices(structure, event.before)
    for index in indices:
        alone = sum(other.direction == index.direction for other in indices) == 1
        was = next((old.index for old in earlier if _place(old) == _place(index)), 0.0)
        softer = index.low > was and index.index - was > structure.monitor.threshold / 2
        if alone and len(index.storeys) > 1 and softer:
            yield (
                f"The stiffness of {_place(index)} fell by {index.index - was:.0%} as a whole. "
                "These sensors cannot tell a harmless change in all from a greater loss in one."
            )


def _unchanged(structure: Structure, event: Event) -> Iterator[str]:
    sound = [drift for drift in event.drifts if not (drift.doubt or drift.isolator)]
    if sound and not any(drift.exceeded for drift in sound):
        nearest = max(sound, key=lambda drift: drift.peak_ratio / drift.limit)
        yield (
            f"No measured drift passed its limit. The nearest was {_place(nearest)}: "
            f"{drift_size(nearest)} against {drift_percent(nearest.limit)}."
        )
    if event.after and stiffness.outcome(structure, event.after) == "no_change_seen":
        assessed = " or ".join(sorted({index.direction for index in event.after.indices}))
        yield f"After the shaking, no storey's stiffness in {assessed} showed damage."
        if runs := [index for index in event.after.indices if len(index.storeys) > 1]:
            places = ", ".join(map(_place, runs))
            yield f"A loss in one storey shows less where several share an index: {places}."
        if stiffness.outcome(structure, event.during) == "changed":
            softened = [n for one in stiffness.losses(structure, event.during) for n in one.storeys]
            place = name_storeys(softened) if softened else "the building"
            yield f"Stiffness that {place} lost during the shaking came back."
