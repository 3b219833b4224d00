"""Assesses a record, or the newest window of a stream, against a baseline."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.judging import Judgement
from storeywatch.assessment.lookback import LOOKBACK, Kept, Past
from storeywatch.assessment.observation import SHORTEST, CannotTellError, Observation
from storeywatch.assessment.sensors.check import Screening, screen
from storeywatch.assessment.sensors.waveform import too_coarse
from storeywatch.assessment.weather import unevenness
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.record import Record, to_si
from storeywatch.domain.results import Assessment
from storeywatch.domain.structure import Structure
from storeywatch_models.pnode.refit import Refit

__all__ = ["LOOKBACK", "Kept", "assess", "assess_stream", "assess_window", "fit_networks"]

Reader = Callable[[float, float], Record]
"""The samples in [start, end), as sent."""


def assess(
    structure: Structure,
    baseline: Baseline | None,
    record: Record,
    before: Assessment | None = None,
) -> Assessment:
    """One assessment of a whole record as sent. Poor data give `cannot_tell`, never an error.

    If the building changed within the record, the result is of what followed the change.
    `before` is an assessment from minutes earlier, since when no season can have passed.
    """
    record = to_si(structure, record)
    return _assess(structure, baseline, record, record, (record.start, record.end), None, before)


def assess_stream(
    structure: Structure,
    baseline: Baseline | None,
    read: Reader,
    start: float,
    end: float,
    kept: Kept,
) -> Assessment:
    """The assessment of the window [start, end).

    Under ambient vibration, the `LOOKBACK` before `end` is added as far as the last shaking, gap
    or change, and the result's `start` tells how far that was. Each block of it is read only if
    its evidence is not `kept`; the result is the same either way.
    """
    since, model = min(start, end - LOOKBACK), baseline and baseline.model
    machines = model.machines if model else ()

    def observe(first: float, last: float, names: Sequence[str]) -> Observation | None:
        record = to_si(structure, read(first, last))
        return Observation.of(structure, record.without(record.channels.keys() - names), machines)

    # A thermometer's last reading may be older than the window.
    weather = model and structure.thermometers and (model.temperature or model.seasons)
    context = to_si(structure, read(since if weather else start, end))
    window, past = context.between(start, end), Past(since, observe, kept)
    return _assess(structure, baseline, window, context, (start, end), past)


def assess_window(
    structure: Structure, baseline: Baseline | None, record: Record, start: float, end: float
) -> Assessment:
    """As `assess_stream`, for a stream that a record holds."""
    return assess_stream(structure, baseline, record.between, start, end, {})


def fit_networks(baseline: Baseline, record: Record) -> Refit:
    """The networks that an assessment of the record reads its figures from."""
    record = to_si(baseline.structure, record)
    screening = screen(baseline.structure, record, baseline.reference, record)
    try:
        return _judged(baseline.structure, baseline, screening, record).comparison.fit
    except CannotTellError as error:
        raise BadInputError(f"the networks cannot be fitted: {error}") from error


def _assess(
    structure: Structure,
    baseline: Baseline | None,
    window: Record,
    context: Record,
    span: tuple[float, float],
    past: Past | None,
    before: Assessment | None = None,
) -> Assessment:
    difference = structure.difference_from(baseline.structure) if baseline else None
    reference = baseline.reference if baseline and not difference else None
    screening = screen(structure, window, reference, context, past)
    if screening.comparison and (uneven := unevenness(before)) is not None:
        screening = replace(screening, comparison=replace(screening.comparison, uneven=uneven))
    try:
        if baseline is None:
            raise CannotTellError("there is no baseline yet")
        if difference:
            raise CannotTellError(f"the baseline does not fit: {difference}")
        found = _judged(structure, baseline, screening, window).assessment()
    except CannotTellError as error:
        found = Assessment(status="cannot_tell", reason=str(error), start=span[0])
    fields = {
        "end": span[1],
        "baseline": baseline and baseline.id,
        "sensor_faults": screening.faults,
    }
    return found.model_copy(update=fields | {"notes": [*found.notes, *window.notes]})


def _judged(
    structure: Structure, baseline: Baseline, screening: Screening, window: Record
) -> Judgement:
    """A building may be softer while it shakes, or be damaged as the shaking ends. So the calm that
    follows is judged too. It inherits every sign of a loss, and stands unless it knows less.
    Likewise, a loss that was proven early in a record stands unless what follows rules it out."""
    if baseline.model is None:
        causes = "; ".join(f"in {d}, {reason}" for d, reason in baseline.unlearnt.items())
        raise CannotTellError(
            f"the baseline has no physical prior and no modes ({causes})"
            if causes
            else "the structure has no horizontal sensor above the ground"
        )
    if (comparison := screening.comparison) is None:
        lack = "no working sensor above the ground has enough samples"
        raise CannotTellError(too_coarse(structure, window) or lack)
    if comparison.observation.duration < SHORTEST:
        raise CannotTellError(f"there are less than {SHORTEST:.0f} s of samples to work on")
    whole = Judgement(comparison, screening.faults, baseline.unlearnt)
    verdict = whole.decision.verdict
    settled = verdict == "changed" or (comparison.blocks and verdict != "cannot_tell")
    if not settled and (calm := comparison.after_shaking()):
        signs = [doubt for doubt in whole.decision.doubts if doubt.points_to_loss]
        later = replace(whole, comparison=calm, earlier=signs)
        with suppress(CannotTellError):
            return max(whole, later, key=_weight)
    if verdict == "cannot_tell" and (earlier := comparison.before_change()):
        with suppress(CannotTellError):
            if (first := replace(whole, comparison=earlier)).decision.verdict == "changed":
                return first
    return whole


def _weight(judgement: Judgement) -> tuple[bool, bool, bool, bool]:
    """A change outweighs a sign of one, that a quiet verdict, and that a want of evidence."""
    verdict, doubts = judgement.decision.verdict, judgement.decision.doubts
    signs = any(doubt.points_to_loss for doubt in doubts)
    return verdict == "changed", signs, verdict == "no_change_seen", verdict == "partly_checked"
