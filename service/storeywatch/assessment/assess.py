"""Assesses a record, or the newest window of a stream, against a baseline."""

from contextlib import suppress

from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.lookback import after_shaking, longest_consistent
from storeywatch.assessment.observation import SHORTEST, CannotTellError, Observation
from storeywatch.assessment.sensors.check import Screening, screen
from storeywatch.assessment.verdict import judge
from storeywatch.domain.record import Record, to_si
from storeywatch.domain.results import Assessment
from storeywatch.domain.structure import Structure

LOOKBACK = 600.0
"""s over which ambient evidence builds up."""
_SHORTEST_CALM = 30.0
"""s after an earthquake that can show whether its softening has passed."""


def assess(structure: Structure, baseline: Baseline | None, record: Record) -> Assessment:
    """One assessment of a whole record as sent. Poor data give `cannot_tell`, never an error."""
    record = to_si(structure, record)
    return _assess(structure, baseline, record, record, record.start, record.end)


def assess_window(
    structure: Structure, baseline: Baseline | None, record: Record, start: float, end: float
) -> Assessment:
    """The assessment of the window [start, end) of a record as sent.

    Under ambient vibration, as much of the `LOOKBACK` before `end` is added as agrees with the
    window and follows the last shaking. The result's `start` tells how much that was.
    """
    record = to_si(structure, record.between(min(start, end - LOOKBACK), end))
    return _assess(structure, baseline, record, record.between(start, end), start, end)


def _assess(
    structure: Structure,
    baseline: Baseline | None,
    record: Record,
    window: Record,
    start: float,
    end: float,
) -> Assessment:
    difference = structure.difference_from(baseline.structure) if baseline else None
    reference = baseline.reference if baseline and not difference else None
    screening = screen(structure, window, reference, record)
    fields = {"end": end, "baseline": baseline and baseline.id, "sensor_faults": screening.faults}
    try:
        if baseline is None:
            raise CannotTellError("there is no baseline yet")
        if difference:
            raise CannotTellError(f"the baseline does not fit: {difference}")
        comparison = _comparison(baseline, screening)
        if record is not window and not comparison.observation.driven_directions:
            unused = set(record.channels) - set(comparison.observation.names)
            if history := Observation.of(structure, record.without(unused)):
                comparison = longest_consistent(comparison, history)
        found = _judged(comparison, baseline)
    except CannotTellError as error:
        found = Assessment(status="cannot_tell", reason=str(error), start=start)
    return found.model_copy(update=fields)


def _comparison(baseline: Baseline, screening: Screening) -> Comparison:
    if baseline.model is None:
        causes = "; ".join(f"in {d}, {reason}" for d, reason in baseline.healthy.unlearnt.items())
        raise CannotTellError(
            f"the baseline has no physical prior and no modes ({causes})"
            if causes
            else "the structure has no horizontal sensor above the ground"
        )
    if screening.comparison is None:
        raise CannotTellError("no working sensor above the ground has enough samples")
    if screening.comparison.observation.duration < SHORTEST:
        raise CannotTellError(f"there are less than {SHORTEST:.0f} s of samples to work on")
    return screening.comparison


def _judged(comparison: Comparison, baseline: Baseline) -> Assessment:
    """A building may be softer while it shakes. The calm that follows shows whether that lasted."""
    found = judge(comparison, baseline.healthy)
    calm = after_shaking(comparison, _SHORTEST_CALM) if found.verdict == "cannot_tell" else None
    with suppress(CannotTellError):
        if calm and (later := judge(calm, baseline.healthy)).verdict != "cannot_tell":
            return later
    return found
