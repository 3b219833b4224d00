"""Assessments before, during and after the shaking."""

import math
from collections.abc import Collection, Iterator

from storeywatch.assessment.assess import assess
from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.record import Record
from storeywatch.domain.results import Assessment, StoreyIndex
from storeywatch.domain.structure import Direction, Structure
from storeywatch.events.shaking import Shaking

_SHORTEST = 10.0
"""s, as for any window."""
_BEFORE = 120.0
"""s. Only for comparison, so not worth the time of a longer span."""
_CLEAR_OF_ONSET = 3.0
"""s. Weaker waves run ahead of the strong motion."""
_QUIET = 30.0
"""s. A building at rest tells little in less."""
_LATE = 20.0
"""s, of the ringing's end."""
_RULED_OUT = 2.0
"""Times the threshold. An interval that reaches such a loss does not show that there is none."""


def assess_before(
    structure: Structure, baseline: Baseline, record: Record, shaking: Shaking
) -> Assessment | None:
    """None if the record, as sent, starts too late."""
    end = shaking.onset - _CLEAR_OF_ONSET
    quiet = record.between(end - _BEFORE, end)
    return assess(structure, baseline, quiet) if quiet.end - quiet.start >= _SHORTEST else None


def assess_during(
    structure: Structure, baseline: Baseline, record: Record, shaking: Shaking
) -> Assessment:
    start = shaking.onset - _CLEAR_OF_ONSET
    return assess(structure, baseline, record.between(start, max(shaking.eased, start + _SHORTEST)))


def assess_after(
    structure: Structure,
    baseline: Baseline,
    record: Record,
    shaking: Shaking,
    directions: Collection[Direction],
) -> Assessment | None:
    """From the latest span that settles the question; None if none follows the shaking.

    A span that included the strong motion would mix the building as it was with the building as
    it is, and the later the span, the more a building that softened has recovered.
    """
    tried = []
    for start, end in _spans_after(shaking):
        latest = assess(structure, baseline, record.between(start, end))
        tried.append(latest)
        if any(map(damaged, tried)):
            # An earlier, stronger span may size the damage better, but cannot undo it.
            if damaged(latest) and _blur(latest) < _RULED_OUT * structure.monitor.threshold:
                break
        elif is_decisive(structure, latest, directions):
            return latest
    return min([one for one in tried if damaged(one)] or tried, key=_blur, default=None)


def _blur(assessment: Assessment) -> float:
    """The width of its widest interval."""
    return max((index.high - index.low for index in assessment.indices), default=math.inf)


def _spans_after(shaking: Shaking) -> Iterator[tuple[float, float]]:
    """The later part of the building's rest, the end of its ringing, and all of its ringing."""
    eased, faded, horizon = shaking.eased, shaking.faded, shaking.horizon
    if horizon - faded >= _QUIET:
        yield max(faded, horizon - max(_QUIET, (horizon - eased) / 2)), horizon
    end = min(horizon, max(faded, eased + _SHORTEST) + 1)
    if end - eased >= 1.5 * _SHORTEST:
        yield end - min(_LATE, max(_SHORTEST + 0.5, (end - eased) / 2)), end
    if end - eased >= _SHORTEST / 2:
        yield eased, end


def damaged(assessment: Assessment | None) -> list[StoreyIndex]:
    return [index for index in assessment.indices if index.damaged] if assessment else []


def undecided(structure: Structure, assessment: Assessment) -> list[StoreyIndex]:
    """The indices that show no damage, but whose intervals leave room for it."""
    room = _RULED_OUT * structure.monitor.threshold
    return [
        index
        for index in assessment.indices
        if not index.damaged and index.high - assessment.common.get(index.direction, 0.0) > room
    ]


def unassessed(assessment: Assessment, directions: Collection[Direction]) -> list[Direction]:
    return sorted(set(directions) - {index.direction for index in assessment.indices})


def is_decisive(
    structure: Structure, assessment: Assessment, directions: Collection[Direction]
) -> bool:
    """Whether it shows damage, or rules it out in all of `directions`."""
    if damaged(assessment):
        return True
    open_questions = [i for i in undecided(structure, assessment) if i.direction in directions]
    return bool(assessment.indices) and not (open_questions or unassessed(assessment, directions))
