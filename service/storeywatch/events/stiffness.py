"""Assessments before, during and after the shaking, and what an event takes from them."""

import math
from collections.abc import Iterator

from storeywatch.assessment.assess import assess
from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.layout import isolators_of
from storeywatch.domain.record import Record
from storeywatch.domain.results import Assessment, Finding, StoreyIndex
from storeywatch.domain.structure import Structure
from storeywatch.events.shaking import Shaking
from storeywatch.verdict.findings import RULED_OUT

_SHORTEST = 10.0
"""s: the shortest span that can be assessed."""
_BEFORE = 120.0
"""s. This assessment is only for comparison, so a longer span is not worth its time."""
_CLEAR_OF_ONSET = 3.0
"""s. Weaker waves run ahead of the strong motion."""
_QUIET = 30.0
"""s: the shortest span of a building at rest that is worth assessing."""
_LATE = 20.0
"""s: the most that is taken from the end of the free vibration."""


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
    structure: Structure, baseline: Baseline, record: Record, shaking: Shaking
) -> Assessment | None:
    """From the latest span that gives a verdict; None if no span follows the shaking.

    A span that included the strong motion would mix the building as it was with the building as
    it is, and the later the span, the more a building that softened has recovered. Once a span
    shows a change, an earlier and stronger one may locate or size it better, but cannot undo it.
    """

    def imprecision(assessment: Assessment) -> tuple[bool, bool, float]:
        """No change found, no storey named, and the width of the widest interval."""
        widths = [index.high - index.low for index in storey_indices(structure, assessment)]
        changed = outcome(structure, assessment) == "changed"
        return not changed, not losses(structure, assessment), max(widths, default=math.inf)

    tried: list[Assessment] = []
    for start, end in _spans_after(shaking):
        latest = assess(structure, baseline, record.between(start, end))
        changed = any(outcome(structure, one) == "changed" for one in tried)
        if outcome(structure, latest) == "no_change_seen" and not changed:
            return latest
        tried.append(latest)
        if imprecision(latest) < (False, False, RULED_OUT * structure.monitor.threshold):
            break
    return min(tried, key=imprecision, default=None)


def _spans_after(shaking: Shaking) -> Iterator[tuple[float, float]]:
    """The later part of the time at rest, the end of the free vibration, and all of that."""
    eased, faded, horizon = shaking.eased, shaking.faded, shaking.horizon
    if horizon - faded >= _QUIET:
        yield max(faded, horizon - max(_QUIET, (horizon - eased) / 2)), horizon
    end = min(horizon, max(faded, eased + _SHORTEST) + 1)
    if end - eased >= 1.5 * _SHORTEST:
        yield end - min(_LATE, max(_SHORTEST + 0.5, (end - eased) / 2)), end
    if end - eased >= _SHORTEST / 2:
        yield eased, end


def storey_indices(structure: Structure, assessment: Assessment | None) -> list[StoreyIndex]:
    """Its indices but for those that hold isolators, whose stiffness changes by design."""
    isolators = set(isolators_of(structure))
    indices = assessment.indices if assessment else []
    return [index for index in indices if isolators.isdisjoint(index.storeys)]


def losses(structure: Structure, assessment: Assessment | None) -> list[StoreyIndex]:
    """The indices that were found changed, the greatest first."""
    found = [one for one in storey_indices(structure, assessment) if one.finding == "changed"]
    return sorted(found, key=lambda index: -index.index)


def outcome(structure: Structure, assessment: Assessment | None) -> Finding:
    """Its verdict, unless that rests on a change of the isolators alone."""
    if assessment is None:
        return "cannot_tell"
    named = any(index.finding == "changed" for index in assessment.indices)
    return "cannot_tell" if named and not losses(structure, assessment) else assessment.verdict
