"""Assesses a record, or the newest window of a stream, against a baseline."""

from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.damage.estimates import CannotTellError
from storeywatch.assessment.damage.findings import Finding, find
from storeywatch.assessment.sensors import check_sensors
from storeywatch.domain.record import Record, to_si
from storeywatch.domain.results import Assessment
from storeywatch.domain.structure import Direction, Structure

LOOKBACK = 600.0
"""s over which ambient evidence builds up."""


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
    faults = check_sensors(structure, window, baseline.sensors if baseline else None)
    nothing = Assessment(status="cannot_tell", start=start, end=end, sensor_faults=faults)
    if baseline is None:
        return nothing.model_copy(update={"reason": "there is no baseline yet"})
    nothing = nothing.model_copy(update={"baseline": baseline.id})
    if difference := structure.difference_from(baseline.structure):
        return nothing.model_copy(update={"reason": f"the baseline does not fit: {difference}"})

    record = record.without({fault.channel for fault in faults})
    findings: dict[Direction, Finding] = {}
    reasons = {
        direction: f"the baseline has no physical prior ({reason})"
        for direction, reason in baseline.healthy.unlearnt.items()
    }
    for direction, healthy in baseline.healthy.directions.items():
        try:
            findings[direction] = find(structure, direction, healthy, record, start)
        except CannotTellError as error:
            reasons[direction] = str(error)
    failures = [f"in {direction}, {reason}" for direction, reason in sorted(reasons.items())]
    if not findings:
        reason = "; ".join(failures) or "the structure has no horizontal sensor above the ground"
        return nothing.model_copy(update={"reason": reason})

    methods = {finding.method for finding in findings.values()}
    notes = [f"in {d}, {note}" for d, finding in findings.items() for note in finding.notes]
    return Assessment(
        status="assessed",
        start=min(finding.start for finding in findings.values()),
        end=end,
        baseline=baseline.id,
        method=methods.pop() if len(methods) == 1 else "mixed",
        common={direction: finding.common for direction, finding in findings.items()},
        indices=[index for finding in findings.values() for index in finding.indices],
        frequencies={direction: finding.frequencies for direction, finding in findings.items()},
        damping={direction: finding.damping for direction, finding in findings.items()},
        sensor_faults=faults,
        notes=[f"not assessed {failure}" for failure in failures] + notes,
    )
