"""Assessments before, during and after the shaking, and what an event takes from them."""

import math
from collections.abc import Iterator

from storeywatch.assessment.assess import assess
from storeywatch.assessment.baseline import Baseline
from storeywatch.domain.event import Event
from storeywatch.domain.layout import isolators_of
from storeywatch.domain.record import Record
from storeywatch.domain.results import QUIET, Assessment, Finding, StoreyState
from storeywatch.domain.structure import Structure
from storeywatch.events.shaking import Shaking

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
_STEP = 3.0
"""Standard errors by which a mode must fall between before and after."""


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
    before: Assessment | None,
) -> Assessment | None:
    """From the latest span that can be assessed; None if no span follows the shaking.

    A span that included the strong motion would mix the building as it was with the building as
    it is, and the later the span, the more a building that softened has recovered. An earlier one
    may stand in for a span with too little motion, or place a change, but never undo a sign of one.
    """
    found: list[Assessment] = []
    for start, end in _spans_after(shaking):
        found.append(latest := assess(structure, baseline, record.between(start, end), before))
        signs = [one for one in found if _is_sign(structure, before, one)]
        named = len(losses(structure, latest))
        stands_in = all(one.verdict != "changed" for one in found[:-1])
        places = named < len(states(structure, latest))
        if (named and (stands_in or places)) or (latest.verdict in QUIET and not signs):
            return latest
    return min(
        found,
        key=lambda one: (one.verdict != "changed", one not in signs, one.status != "assessed"),
        default=None,
    )


def _is_sign(structure: Structure, before: Assessment | None, after: Assessment) -> bool:
    return after.verdict == "changed" or after.points_to_loss or fall(structure, before, after) > 0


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


def states(structure: Structure, assessment: Assessment | None) -> list[StoreyState]:
    """Its storeys but for isolators, whose stiffness changes by design."""
    isolators = isolators_of(structure)
    return [
        one for one in (assessment.by_storey if assessment else ()) if one.storey not in isolators
    ]


def losses(structure: Structure, assessment: Assessment | None) -> list[StoreyState]:
    """The storeys that were found changed, the greatest loss first."""
    found = [one for one in states(structure, assessment) if one.finding == "changed"]
    return sorted(found, key=lambda one: -one.index)


def new_losses(structure: Structure, event: Event) -> list[StoreyState]:
    """Those after the shaking that are surely greater than before it."""
    was = {(one.direction, one.storey): one.high for one in states(structure, event.before)}
    after = losses(structure, event.after)
    return [one for one in after if one.low > was.get((one.direction, one.storey), 1.0)]


def outcome(structure: Structure, assessment: Assessment | None) -> Finding:
    """Its verdict, unless that rests on a change of the isolators alone."""
    if assessment is None:
        return "cannot_tell"
    named = any(one.finding == "changed" for one in assessment.by_storey)
    return "cannot_tell" if named and not losses(structure, assessment) else assessment.verdict


def fall(structure: Structure, earlier: Assessment | None, later: Assessment | None) -> float:
    """The share of its stiffness that the first mode of a direction lost between them, or 0.

    An assessment allows for the weather, but that does not change within minutes. A fall counts
    from half of `monitor.threshold`.
    """
    falls = [0.0]
    for direction in ("x", "y", "mixed"):
        before, after = (
            next((m for m in one.modes if m.direction == direction and m.change is not None), None)
            if one
            else None
            for one in (earlier, later)
        )
        if before and after and before.change is not None and after.change is not None:
            healthy = [mode.frequency / (1 + (mode.change or 0.0)) for mode in (before, after)]
            margin = _STEP * math.hypot(before.frequency_error, after.frequency_error)
            if math.isclose(*healthy, rel_tol=0.01) and before.frequency - after.frequency > margin:
                falls.append(1 - (after.frequency / before.frequency) ** 2)
    return max(falls) if max(falls) > structure.monitor.threshold / 2 else 0.0
