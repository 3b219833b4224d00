"""One assessment of a record that is too long to take at once, from those of its parts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from storeywatch.domain.results import Assessment

LONGEST_PART = 2400.0
"""s. Within this the weather hardly moves, and more samples would add little to a baseline's own
error. Equal parts of a longer record last at least half as long."""
_MOST_LISTED = 5


def combined(parts: Sequence[Assessment]) -> Assessment:
    """`parts` are in order of time. The figures are those of the part that decides.

    As for an alert, a change stands if two parts running show it, or if no later part rules it
    out. Otherwise the last part decides: an earlier all-clear says nothing of what followed it.
    """
    if len(parts) == 1:
        return parts[0]
    told = [part for part in parts if part.verdict != "cannot_tell"]
    lasting = [b for a, b in pairwise([*told, *told[-1:]]) if a.verdict == b.verdict == "changed"]
    deciding = lasting[-1] if lasting else parts[-1]
    notes = [*_notes(parts, deciding), *deciding.notes]
    span = {"start": parts[0].start, "end": parts[-1].end}
    return deciding.model_copy(update={**span, "notes": notes})


def _notes(parts: Sequence[Assessment], deciding: Assessment) -> Iterator[str]:
    def minutes(chosen: Sequence[Assessment]) -> str:
        zero = parts[0].start or 0.0
        spans = [
            " to ".join(f"{((time or 0.0) - zero) / 60:.0f}" for time in (part.start, part.end))
            for part in chosen[:_MOST_LISTED]
        ]
        return f"minutes {', '.join(spans)}" + (" and others" if chosen[_MOST_LISTED:] else "")

    counts = Counter(part.verdict.replace("_", " ") for part in parts)
    tally = ", ".join(f"{verdict} in {count}" for verdict, count in counts.most_common())
    yield (
        f"the record was assessed in {len(parts)} parts ({tally}); "
        f"the figures are those of {minutes([deciding])}"
    )
    if changed := [part for part in parts if part.verdict == "changed"]:
        yield f"a change was seen in {minutes(changed)}"
    shown = {(fault.channel, fault.kind) for fault in deciding.sensor_faults}
    faulty: dict[tuple[str, str], list[Assessment]] = {}
    for part in parts:
        for fault in part.sensor_faults:
            faulty.setdefault((fault.channel, fault.kind), []).append(part)
    for (channel, kind), found in faulty.items():
        if (channel, kind) not in shown:
            yield f"channel {channel!r} was faulty ({kind}) in {minutes(found)}"
