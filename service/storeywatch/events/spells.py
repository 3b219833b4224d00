"""Finds the event in a whole record, as the trigger does in a stream."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.event import Event
from storeywatch.domain.limits import MAX_EVENT_SECONDS
from storeywatch.domain.record import Record, to_si
from storeywatch.domain.structure import Structure
from storeywatch.events.analyse import analyse_event
from storeywatch.events.shaking import peak_of, shaken_level, times_over, triggers
from storeywatch.events.traces import without_glitches

_LEAD_IN = 10.0
"""s kept before the first motion."""
_LULL = 10.0
"""s of quiet that end a spell of shaking."""
_BELOW_TRIGGER = 0.25
"""In a record that never reaches the trigger, motion above this share of the peak is shaking."""
_MOST_LISTED = 5


@dataclass(frozen=True)
class Spell:
    """Shaking in [start, end)."""

    start: float
    end: float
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
    spells, triggered = _spells(structure, record)
    (start, end), *weaker = spells
    remarks = []
    if not triggered:
        remarks.append(
            f"No acceleration in the record reached the trigger of {structure.monitor.trigger:g} "
            "m/s², so this is about its strongest motion."
        )
    elif weaker:
        starts = sorted(first - record.start for first, _ in weaker[:_MOST_LISTED])
        remarks.append(
            f"This is the strongest of {len(spells)} spells of shaking in the record. Others, "
            f"whose drift was not measured, start {', '.join(f'{s:.0f}' for s in starts)} s in."
        )
    return Spell(start, end, tuple(remarks))


def _spells(structure: Structure, record: Record) -> tuple[list[tuple[float, float]], bool]:
    """Each [start, end), the strongest first, and whether they passed the trigger."""
    cleaned, _ = without_glitches(structure, to_si(structure, record))
    sizes = shaken_level(structure, cleaned, -np.inf, np.inf)
    peak = peak_of(sizes, -np.inf, np.inf)
    if not peak:
        return [(record.start, min(record.end + 1, record.start + MAX_EVENT_SECONDS))], False
    triggered = triggers(sizes) and peak > structure.monitor.trigger
    times = times_over(sizes, structure.monitor.trigger if triggered else _BELOW_TRIGGER * peak)
    spells: list[tuple[float, float]] = []
    for burst in np.split(times, np.flatnonzero(np.diff(times) > _LULL) + 1):
        first = max(record.start, float(burst[0]) - _LEAD_IN)
        last = min(float(np.nextafter(record.end, np.inf)), float(burst[-1]) + _LULL)
        pieces = int((last - first) // MAX_EVENT_SECONDS) + 1
        spells += pairwise(np.linspace(first, last, pieces + 1).tolist())
    return sorted(spells, key=lambda spell: -peak_of(sizes, *spell)), triggered
