"""Assesses a record, or the newest window of a stream, against a baseline."""

from collections.abc import Callable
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

Reader = Callable[[float, float], Record]
"""The samples in [start, end), as sent."""


def assess(structure: Structure, baseline: Baseline | None, record: Record) -> Assessment:
    """One assessment of a whole record as sent. Poor data give `cannot_tell`, never an error."""
    record = to_si(structure, record)
    return _assess(structure, baseline, record, record, (record.start, record.end), _judged)


def assess_window(
    structure: Structure, baseline: Baseline | None, record: Record, start: float, end: float
) -> Assessment:
    """The assessment of the window [start, end) of a record as sent.

    Under ambient vibration, as much of the `LOOKBACK` before `end` is added as agrees with the
    window and follows the last shaking. The result's `start` tells how much that was.
    """
    record = to_si(structure, record.between(min(start, end - LOOKBACK), end))

    def conclude(window: Comparison, baseline: Baseline) -> Assessment:
        return _judged(_with_history(window, record), baseline)

    return _assess(structure, baseline, record, record.between(start, end), (start, end), conclude)


def assess_in_haste(
    structure: Structure, baseline: Baseline | None, read: Reader, start: float, end: float
) -> Assessment:
    """As `assess_window`, but the look-back is read only if the window leaves a question open.

    A window settles it when it rules out, in every storey, the least loss that counts as damage.
    The result is then that of `assess` on the window's samples.
    """
    if baseline and baseline.model and baseline.model.temperature:
        # A thermometer's last reading may be older than the window.
        return assess_window(structure, baseline, read(min(start, end - LOOKBACK), end), start, end)

    def conclude(window: Comparison, baseline: Baseline) -> Assessment:
        alone = None
        with suppress(CannotTellError):
            alone = _judged(window, baseline)
        if alone and _rules_out_damage(alone, structure.monitor.threshold):
            return alone
        longer = _with_history(window, to_si(structure, read(end - LOOKBACK, end)))
        return alone if alone and longer is window else _judged(longer, baseline)

    record = to_si(structure, read(start, end))
    return _assess(structure, baseline, record, record, (start, end), conclude)


def _rules_out_damage(found: Assessment, threshold: float) -> bool:
    return found.verdict == "no_change_seen" and all(
        index.high - found.common[index.direction] < threshold for index in found.indices
    )


def _with_history(window: Comparison, record: Record) -> Comparison:
    if window.observation.driven_directions:
        return window
    unused = set(record.channels) - set(window.observation.names)
    history = Observation.of(window.structure, record.without(unused))
    return longest_consistent(window, history) if history else window


def _assess(
    structure: Structure,
    baseline: Baseline | None,
    record: Record,
    window: Record,
    span: tuple[float, float],
    conclude: Callable[[Comparison, Baseline], Assessment],
) -> Assessment:
    start, end = span
    difference = structure.difference_from(baseline.structure) if baseline else None
    reference = baseline.reference if baseline and not difference else None
    screening = screen(structure, window, reference, record)
    fields = {"end": end, "baseline": baseline and baseline.id, "sensor_faults": screening.faults}
    try:
        if baseline is None:
            raise CannotTellError("there is no baseline yet")
        if difference:
            raise CannotTellError(f"the baseline does not fit: {difference}")
        found = conclude(_comparison(baseline, screening), baseline)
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
