"""From an event's figures to its verdict.

One sound sign of damage is enough for `inspect`, and one doubt for `cannot_tell`. Nothing else
that was found takes either away. A quiet verdict needs both drift and stiffness, as each misses a
kind of damage that the other finds.
"""

from collections.abc import Collection, Iterator

from storeywatch.domain.event import Event, StoreyDrift, Verdict, drift_percent, name_storeys
from storeywatch.domain.results import QUIET, Assessment, StoreyState
from storeywatch.domain.structure import Direction, Structure
from storeywatch.events import stiffness
from storeywatch.events.levels import worst
from storeywatch.events.sentences import (
    describe_demands,
    describe_excess,
    describe_travel,
    describe_yield,
    drift_size,
)
from storeywatch.events.sequence import describe_sequence
from storeywatch.events.shaking import Shaking

_MOST_LOSSES = 3
"""That get a sentence each."""


def decide(
    structure: Structure,
    event: Event,
    shaking: Shaking,
    directions: Collection[Direction],
    doubts: Collection[str] = (),
) -> Event:
    """`event` with its verdict, level, evidence and storeys.

    `directions` are those that shook, and `doubts` are sentences on the sensors' filters.
    """
    rows = [row for row in event.drifts_by_storey if not row.isolator]
    over, yielded = [row for row in rows if row.exceeded], [row for row in rows if row.yielded]
    unplaced = [run for run in event.unplaced if not run.isolator]
    changes = _standing_changes(structure, event)
    losses = [loss for one in changes for loss in stiffness.losses(structure, one)]
    struck = [travel for travel in event.isolators if travel.peak > travel.clearance]
    signs = [
        *describe_excess(over),
        *(
            f"The drift of {name_storeys(run.storeys)} in {run.direction} reached "
            f"{drift_percent(run.peak_ratio)} "
            f"on average, over the limit of {drift_percent(run.limit)}."
            for run in unplaced
        ),
        *describe_yield(yielded),
        *(sentence for one in changes for sentence in _describe_change(structure, event, one)),
        *map(describe_travel, struck),
    ]
    near = [
        row for row in event.drifts_by_storey if not row.exceeded and (row.high or 0.0) > row.limit
    ]
    gaps = [
        *doubts,
        *_gaps_in_record(event, shaking, doubted=bool(doubts)),
        *_gaps_in_drift(structure, event, directions),
        *([] if over else _describe_near(near)),
        *_gaps_in_stiffness(structure, event, shaking),
    ]
    unchecked = [] if signs or gaps else list(_unchecked(structure, event))
    verdict: Verdict = "partly_checked" if unchecked else "no_change_seen"
    verdict = "inspect" if signs else "cannot_tell" if gaps else verdict
    level = worst(row.level for row in rows)
    damaged = {row.storey for row in yielded} | {loss.storey for loss in losses}
    damaged |= {travel.storey for travel in struck}
    storeys = damaged | {row.storey for row in over} | {n for run in unplaced for n in run.storeys}
    # While no storey is surely the one, any that may have passed its limit is worth a look.
    placed = damaged or any(row.low > row.limit for row in over)
    doubted = set() if placed else {row.storey for row in near}
    return event.model_copy(
        update={
            "verdict": verdict,
            "evidence": [
                *signs,
                *gaps,
                *describe_sequence(structure, event),
                *unchecked,
                *describe_demands(event),
                *_unchanged(structure, event, [] if near or unplaced else rows),
            ],
            "level": None if level == "none" and any(row.level is None for row in rows) else level,
            "storeys": sorted(storeys),
            "look_first": _ranked(storeys | doubted, event, damaged, losses),
        }
    )


def _ranked(
    storeys: set[int], event: Event, damaged: set[int], losses: list[StoreyState]
) -> list[int]:
    """Those with a sign of damage of their own come first: a wall drifts most above its hinge.

    Then it goes by drift, in this event or an earlier one. A storey that is softer had more.
    """
    drifts, kept = dict.fromkeys(storeys, 0.0), dict.fromkeys(storeys, 1.0)
    for row in event.drifts_by_storey:
        reached = max(row.peak_ratio, row.earlier_ratio or 0.0) / row.limit
        drifts[row.storey] = max(drifts.get(row.storey, 0.0), reached)
    for loss in losses:
        kept[loss.storey] = min(kept[loss.storey], max(1 - loss.index, 0.01))
    return sorted(storeys, key=lambda n: (n not in damaged, -drifts[n] / kept[n], kept[n], n))


def _place(finding: StoreyDrift | StoreyState) -> str:
    return f"storey {finding.storey} in {finding.direction}"


def _came_back(structure: Structure, event: Event) -> bool:
    """Whether the building at rest rules out each loss that was seen while it shook."""
    most = {_place(one): one.high for one in stiffness.states(structure, event.after)}
    return stiffness.outcome(structure, event.after) in QUIET and all(
        most.get(_place(loss), 1.0) < loss.index
        for loss in stiffness.losses(structure, event.during)
    )


def _standing_changes(structure: Structure, event: Event) -> list[Assessment]:
    """The assessments that call for an inspection.

    A change during the shaking stands until a later assessment rules it out or names storeys.
    """
    after, during = (
        [one] if one and stiffness.outcome(structure, one) == "changed" else []
        for one in (event.after, event.during)
    )
    told = after and (
        stiffness.losses(structure, event.after) or not stiffness.losses(structure, event.during)
    )
    return after if told or _came_back(structure, event) else after + during


def _describe_change(structure: Structure, event: Event, changed: Assessment) -> Iterator[str]:
    """`changed` is the event's assessment `during` or `after` the shaking."""
    when, rest = "After", ""
    if changed is not event.after:
        when, rest = "During", " Nothing shows yet that it came back."
    earlier = {_place(loss): loss for loss in stiffness.losses(structure, event.before)}
    losses = stiffness.losses(structure, changed)
    for loss in losses[:_MOST_LOSSES]:
        old = earlier.get(_place(loss))
        yield (
            f"{when} the shaking, {_place(loss)} had lost {loss.index:.0%} of the baseline's "
            f"stiffness (95% interval {loss.low:.0%} to {loss.high:.0%}).{rest}"
        ) + (f" Before the shaking the loss was already {old.index:.0%}." if old else "")
    if others := {one.storey for one in losses} - {one.storey for one in losses[:_MOST_LOSSES]}:
        yield f"Stiffness was also lost in {name_storeys(others)}."
    if not losses:
        if stiffness.outcome(structure, event.before) == "changed":
            rest += " The building already differed from its baseline before the shaking."
        reason = (changed.reason or "no storey can be named").rstrip(".")
        yield f"{when} the shaking, the building had lost stiffness: {reason}.{rest}"


def _gaps_in_record(event: Event, shaking: Shaking, *, doubted: bool) -> Iterator[str]:
    if event.ongoing and shaking.missed_end:
        yield "The shaking is still going on."
    elif event.ongoing:
        yield "The full analysis of this event is still to come."
    elif shaking.missed_end:
        yield "The record of this event stops while the shaking goes on."
    if shaking.missed_start:
        yield "The record of this event starts in mid-shaking."
    partial = [row.storey for row in event.drifts_by_storey if row.high is None]
    partial += [n for run in event.drifts if not run.complete for n in run.storeys]
    told = doubted or event.ongoing or shaking.missed_start or shaking.missed_end
    if partial and not (told or any(run.doubt for run in event.drifts)):
        yield f"Samples are missing, so the drift of {name_storeys(partial)} may have been greater."


def _gaps_in_drift(
    structure: Structure, event: Event, directions: Collection[Direction]
) -> Iterator[str]:
    if not event.drifts_by_storey:
        if clipped := [fault.channel for fault in event.sensor_faults if fault.kind == "clipped"]:
            yield f"No drift could be measured, as these channels clipped: {', '.join(clipped)}."
        else:
            yield "No drift could be measured: no floor has a sound sensor with enough samples."
        return
    for run in event.drifts:
        if run.doubt:
            yield (
                f"The drift of {name_storeys(run.storeys)} in {run.direction} reads "
                f"{drift_percent(run.peak_ratio)}, but {run.doubt} (channels "
                f"{', '.join(run.channels)})."
            )
    for direction in directions:
        channels = [c for c in structure.motion_channels if c.direction == direction]
        levels = [c.level or 0 for c in channels] + [0 for c in channels if c.relative]
        runs = [run for run in event.drifts if run.direction == direction and run.lines]
        lost = set(range(min(levels) + 1, max(levels) + 1)) - {
            n for run in runs for n in run.storeys
        }
        known = {row.storey for row in event.drifts_by_storey if row.direction == direction}
        if lost:
            yield (
                f"Sensors failed, so the drift of {name_storeys(lost)} in {direction} was not "
                "measured."
            )
        elif unknown := set(range(1, len(structure.storeys) + 1)) - known:
            yield f"The drift of {name_storeys(unknown)} in {direction} is unknown."


def _describe_near(near: list[StoreyDrift]) -> Iterator[str]:
    if near:
        most = max(near, key=lambda row: row.peak_ratio / row.limit)
        yield (
            f"The drift of {name_storeys(row.storey for row in near)} may have passed its limit. "
            f"The likeliest is {_place(most)}: {drift_size(most)} against "
            f"{drift_percent(most.limit)}."
        )


def _gaps_in_stiffness(structure: Structure, event: Event, shaking: Shaking) -> Iterator[str]:
    after, found = event.after, stiffness.outcome(structure, event.after)
    if found == "partly_checked" and (fall := stiffness.fall(structure, event.before, event.after)):
        yield (
            f"The building is {fall:.0%} less stiff than in the minutes before the shaking. These "
            "sensors cannot tell a harmless change in all storeys from a greater loss in one."
        )
    elif found != "cannot_tell":
        return
    elif event.baseline is None:
        yield "There is no baseline, so a loss of stiffness would not be seen."
    elif after and (
        after.status == "assessed" or stiffness.outcome(structure, event.during) not in QUIET
    ):
        state = "is too uncertain" if after.status == "assessed" else "could not be assessed"
        reason = f": {after.reason.rstrip('.')}" if after.reason else ""
        yield f"The stiffness after the shaking {state}{reason}."
    elif not (after or event.ongoing or shaking.missed_end):
        yield "Too little was recorded after the shaking to assess the stiffness."


def _unchecked(structure: Structure, event: Event) -> Iterator[str]:
    """What could still hide in a building with no sign of damage, and no doubt."""
    after = event.after
    if after and after.verdict == "partly_checked":
        reason = (after.reason or "some storeys could hide one").rstrip(".")
        yield (
            "After the shaking nothing pointed to a loss of stiffness, with a reservation: "
            f"{reason}."
        )
    elif after and after.verdict == "cannot_tell":
        yield "The stiffness showed no loss while it shook, but could not be assessed afterwards."
    if softened := stiffness.losses(structure, event.during):
        place = name_storeys(loss.storey for loss in softened)
        yield (
            f"Stiffness that {place} lost during the shaking came back. A crack that closed "
            "would do that."
        )
    if fall := stiffness.fall(structure, event.before, event.after):
        yield f"The building is {fall:.0%} less stiff than in the minutes before the shaking."
    if event.sensor_faults:
        yield (
            "Faulty channels were left out: "
            f"{', '.join(one.channel for one in event.sensor_faults)}."
        )


def _unchanged(structure: Structure, event: Event, rows: list[StoreyDrift]) -> Iterator[str]:
    if rows and all(row.high is not None and row.high <= row.limit for row in rows):
        nearest = max(rows, key=lambda row: row.peak_ratio / row.limit)
        yield (
            f"No storey's drift passed its limit. The nearest was {_place(nearest)}: "
            f"{drift_size(nearest)} against {drift_percent(nearest.limit)}."
        )
    if event.after and stiffness.outcome(structure, event.after) == "no_change_seen":
        assessed = " or ".join(sorted({one.direction for one in event.after.by_storey}))
        yield f"After the shaking, no storey's stiffness in {assessed} showed damage."
    softened = stiffness.outcome(structure, event.during) == "changed"
    if softened and not stiffness.losses(structure, event.during) and _came_back(structure, event):
        yield "Stiffness that the building lost during the shaking came back."
