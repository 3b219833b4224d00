"""Finds the event in a whole record, with the trigger that watches a stream."""

import math
from dataclasses import dataclass

import numpy as np

from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.event import Event
from storeywatch.domain.limits import MAX_EVENT_SECONDS
from storeywatch.domain.record import Record, scaled
from storeywatch.domain.structure import Structure
from storeywatch.events.analyse import analyse_event
from storeywatch.events.shaking import strength, strong_seconds
from storeywatch.events.traces import without_glitches
from storeywatch.events.trigger import Trigger

_BELOW_TRIGGER = 0.25
"""In a record that never reaches the trigger, motion above this share of the peak is shaking."""
_MOST_LISTED = 5


@dataclass(frozen=True)
class Spell:
    """Shaking in [start, end)."""

    start: float
    end: float
    peak: float
    """m/s², of the ground or its equivalent; 0 if it did not open an event."""
    remarks: tuple[str, ...]
    """Sentences on how it was chosen, for the event's evidence."""


def analyse_record(structure: Structure, baseline: Baseline | None, record: Record) -> Event:
    """The event of the strongest spell of shaking in a record as sent."""
    spell = find_spell(structure, record)
    span = spell.start, spell.end
    event = analyse_event(structure, baseline, record, *span, id=f"{spell.start:.0f}")
    if event.networks_pending:
        from storeywatch.events.networks import with_networks  # loads torch

        event = with_networks(structure, baseline, record, event)
    return event.model_copy(update={"evidence": [*event.evidence, *spell.remarks]})


def find_spell(structure: Structure, record: Record) -> Spell:
    """The strongest spell of shaking in a record as sent."""
    in_si, trigger = scaled(structure, record), structure.monitor.trigger
    cleaned, _ = without_glitches(structure, in_si)
    remarks = list(record.notes)
    spans = opened = _spans(structure, in_si, trigger, believed=True)
    if not opened:
        peak = strength(structure, cleaned)
        spans = _spans(structure, cleaned, _BELOW_TRIGGER * peak, believed=False) if peak else []
        cause = "No acceleration in the record reached" if peak < trigger else "Only a knock passed"
        remarks.append(
            f"{cause} the trigger of {trigger:g} m/s², so this is about its strongest motion."
        )
    spans = spans or [(record.start, min(record.end + 1, record.start + MAX_EVENT_SECONDS))]
    ranked = [(strength(structure, cleaned.between(*span)), span) for span in spans]
    (peak, span), *weaker = sorted(ranked, reverse=True)
    if opened and weaker:
        starts = sorted(first - record.start for _, (first, _) in weaker[:_MOST_LISTED])
        remarks.append(
            f"This is the strongest of {len(spans)} spells of shaking in the record. Others, "
            f"whose drift was not measured, start {', '.join(f'{s:.0f}' for s in starts)} s in."
        )
    return Spell(*span, peak if peak >= trigger else 0.0, tuple(remarks))


def _spans(
    structure: Structure, record: Record, level: float, *, believed: bool
) -> list[tuple[float, float]]:
    """Each [start, end) that a trigger at `level`, m/s², cuts from a record in SI."""
    channels = [c for c in structure.motion_channels if c.name in record.channels]
    moving = [c for c in channels if np.ptp(record.channels[c.name].as_recorded().values)]
    strong = [
        (second, channel, peak)
        for channel in moving
        for second, peak in strong_seconds(
            structure, channel, record.channels[channel.name], level
        ).items()
    ]
    trigger = Trigger()
    for second, channel, peak in sorted(strong, key=lambda each: each[0]):
        trigger.add(second, channel, peak, alone=len(moving) == 1)
    first, last = record.start, math.nextafter(record.end, math.inf)
    found = [each for each in trigger.shakings if each.id or not believed]
    return [(max(first, each.start), min(last, each.end)) for each in found]
