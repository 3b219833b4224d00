"""Makes a baseline: from healthy records, or from the design alone."""

import math
from collections.abc import Mapping, Sequence

from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.modelling import design_model, pieces_of
from storeywatch.assessment.observation import CannotTellError
from storeywatch.assessment.sensors import check_sensors
from storeywatch.assessment.sensors.check import screen
from storeywatch.assessment.sensors.reference import learn_calibrations
from storeywatch.assessment.sensors.waveform import too_coarse
from storeywatch.commissioning.learning import learn_healthy, without
from storeywatch.commissioning.reviewing import review, spectrum_of
from storeywatch.commissioning.summary import BaselineSummary, summarise
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.layout import horizontal_channels, sketch_of, sway_directions
from storeywatch.domain.progress import Progress, portion, unreported
from storeywatch.domain.record import Record, scaled, to_si
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Direction, Structure
from storeywatch.prediction.first_earthquake import BuildingModel
from storeywatch.prediction.predictors import Predictor, fit_predictors

__all__ = ["BaselineSummary", "commission", "design_baseline", "summarise", "without_mode"]

_NO_MODE = "no mode stands out of the noise; record for longer, or while the building moves more"


def commission(
    structure: Structure, records: Sequence[Record], progress: Progress = unreported
) -> Baseline:
    """Learns the healthy state from records as sent. BadInputError if they teach nothing."""
    progress("Checking the sensors", 0.0)
    in_si, faults, cuts = _screened(structure, records)
    # The CSNNs run on a stream whose sensors' responses are not corrected.
    uncorrected = [
        scaled(structure, sent)
        .without(sent.channels.keys() - kept.channels.keys())
        .between(kept.start, math.nextafter(kept.end, math.inf))
        for sent, kept in zip(records, in_si, strict=True)
    ]
    records = in_si
    progress("Identifying the building", 0.1)
    pieces = pieces_of(structure, records)
    model, failure = None, _NO_MODE
    try:
        model = learn_healthy(structure, pieces)
    except CannotTellError as error:
        coarse = (too_coarse(structure, record) for record in records)
        failure = next(filter(None, coarse), str(error))
    unlearnt = _unlearnt(structure, model, failure)
    predictors, notes = learn_predictors(
        structure, uncorrected, model, portion(progress, 0.35, 0.97)
    )
    if not model and not predictors:
        causes = [f"in {direction}, {reason}" for direction, reason in unlearnt.items()]
        causes += [f"channel {fault.channel!r} is faulty ({fault.kind})" for fault in faults]
        raise BadInputError(
            "nothing could be learnt from the records: "
            + ("; ".join(causes) or "the structure has no horizontal sensor above the ground")
        )
    baseline = Baseline(
        structure=structure,
        model=model,
        unlearnt=unlearnt,
        predictors=predictors,
        calibrations=learn_calibrations(pieces, model),
        review=review(structure, model, unlearnt, faults, spectrum_of(pieces, model)),
        sensor_faults=tuple(faults),
        notes=(*cuts, *_notes(structure, model, unlearnt), *notes),
    )
    progress("Done", 1.0)
    return baseline


def design_baseline(structure: Structure, *, csnns: bool = True) -> Baseline:
    """The structure as its own prior. BadInputError if it lacks masses or stiffnesses.

    Training the `csnns` takes nearly all of the time, and no assessment needs them.
    """
    if not (model := design_model(structure)):
        raise BadInputError(
            "the structure cannot stand in for a baseline: give every storey a mass, and a "
            "stiffness in a direction that has sensors, or commission it on healthy records"
        )
    unlearnt = _unlearnt(structure, model, "the structure gives no stiffness in this direction")
    predictors, notes = learn_predictors(structure, [], model) if csnns else ((), [])
    notes = [*_notes(structure, model, unlearnt), *notes]
    return Baseline(
        structure=structure,
        model=model,
        unlearnt=unlearnt,
        predictors=predictors,
        notes=tuple(notes),
    )


def without_mode(baseline: Baseline, number: int) -> Baseline:
    """A new baseline that lacks a mode, numbered from 1 as in the summary."""
    model = baseline.model
    if model is None or not 1 <= number <= len(model.modes):
        raise BadInputError(f"the baseline has no mode {number}")
    structure, dropped = baseline.structure, model.modes[number - 1]
    model = without(structure, model, number - 1)
    unlearnt = _unlearnt(structure, model, "its modes were dropped") | baseline.unlearnt
    faults, spectrum = baseline.sensor_faults, baseline.review.spectrum
    return Baseline(
        **{
            **baseline.fields(),
            "model": model,
            "unlearnt": unlearnt,
            "review": review(structure, model, unlearnt, faults, spectrum),
            "notes": (*baseline.notes, f"The mode at {dropped.frequency:.3g} Hz was dropped."),
        }
    )


def learn_predictors(
    structure: Structure,
    records: Sequence[Record],
    model: HealthyModel | None,
    progress: Progress = unreported,
) -> tuple[tuple[Predictor, ...], list[str]]:
    """The CSNNs and notes on them, with the building model if that fits the measured modes."""
    if not (model and model.located):
        return fit_predictors(structure, records, {}, progress)
    channels = [structure.channel(name) for name in model.channels]
    building = BuildingModel(channels, sketch_of(structure, channels), model.expectation(structure))
    return fit_predictors(structure, records, model.priors(structure), progress, building)


def _screened(
    structure: Structure, records: Sequence[Record]
) -> tuple[list[Record], list[SensorFault], list[str]]:
    """The records in SI, each without its faulty channels, and the first fault of each channel.

    Where a fault spoils only the lesser part of a record, that is left out instead, with a note.
    """
    screened, notes = [], []
    faults: dict[str, SensorFault] = {}
    present = {name for record in records for name in record.channels}
    for record in (to_si(structure, record) for record in records):
        screening = screen(structure, record, None, record)
        if (found := screening.faults) and screening.spoilt:
            first, last = screening.spoilt
            later = first - record.start < record.end - last
            rest = record.between(last, math.inf) if later else record.between(-math.inf, first)
            most = 2 * (rest.end - rest.start) > record.end - record.start
            if most and not check_sensors(structure, rest, None):
                named = ", ".join(f"{fault.channel!r} ({fault.kind})" for fault in found)
                used = f"{rest.start - record.start:.0f} to {rest.end - record.start:.0f}"
                notes.append(
                    f"Only seconds {used} of a record were used, as channels were faulty in the "
                    f"rest: {named}."
                )
                record, found = rest, []
        screened.append(record.without({fault.channel for fault in found}))
        for fault in found:
            if fault.channel in record.channels or fault.channel not in present:
                faults.setdefault(fault.channel, fault)
    return screened, list(faults.values()), notes


def _unlearnt(
    structure: Structure, model: HealthyModel | None, reason: str
) -> dict[Direction, str]:
    sensed = sway_directions(horizontal_channels(structure))
    return {d: reason for d in sensed if not (model and d in model.directions)}


def _notes(
    structure: Structure, model: HealthyModel | None, unlearnt: Mapping[Direction, str]
) -> list[str]:
    notes = [
        f"No physical prior in {direction}, so no PNODE there: {reason}."
        for direction, reason in unlearnt.items()
    ]
    if model and structure.thermometers:
        notes += [
            f"No effect of temperature was learnt in {direction}: that takes healthy records in "
            "both warm and cold weather."
            for direction in model.directions
            if direction not in model.temperature
        ]
    return notes
