"""Makes a baseline: from healthy records, or from the design alone."""

from collections.abc import Sequence

from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.healthy import HealthyDirection, HealthyState, StoredPrior
from storeywatch.assessment.layout import horizontal_channels, sketch_of, sway_directions
from storeywatch.assessment.modelling import design_model, pieces_of
from storeywatch.assessment.sensors import SensorReference, check_sensors
from storeywatch.assessment.sensors.reference import learn_calibrations
from storeywatch.commissioning.learning import design_prior, learn_healthy, without
from storeywatch.commissioning.reviewing import review, spectrum_of
from storeywatch.commissioning.summary import BaselineSummary, summarise
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.progress import Progress, portion, unreported
from storeywatch.domain.record import Record, to_si
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Structure
from storeywatch.prediction.first_earthquake import BuildingModel
from storeywatch.prediction.predictors import Predictor, fit_predictors

__all__ = ["BaselineSummary", "commission", "design_baseline", "summarise", "without_mode"]


def commission(
    structure: Structure, records: Sequence[Record], progress: Progress = unreported
) -> Baseline:
    """Learns the healthy state from records as sent. BadInputError if they teach nothing."""
    progress("Checking the sensors", 0.0)
    records, faults = _screened(structure, records)
    progress("Identifying the building", 0.1)
    pieces = pieces_of(structure, records)
    healthy = learn_healthy(structure, pieces)
    predictors, notes = learn_predictors(structure, records, healthy, portion(progress, 0.35, 0.97))
    if not healthy.model and not predictors:
        causes = [f"in {direction}, {reason}" for direction, reason in healthy.unlearnt.items()]
        causes += [f"channel {fault.channel!r} is faulty ({fault.kind})" for fault in faults]
        raise BadInputError(
            "nothing could be learnt from the records: "
            + ("; ".join(causes) or "the structure has no horizontal sensor above the ground")
        )
    baseline = Baseline(
        structure=structure,
        healthy=healthy,
        predictors=predictors,
        sensors=SensorReference(calibrations=learn_calibrations(pieces, healthy.model)),
        review=review(structure, healthy, faults, spectrum_of(pieces, healthy)),
        sensor_faults=tuple(faults),
        notes=(*_notes(structure, healthy), *notes),
    )
    progress("Done", 1.0)
    return baseline


def design_baseline(structure: Structure, *, csnns: bool = True) -> Baseline:
    """The structure as its own prior. BadInputError if it lacks masses or stiffnesses.

    Training the `csnns` takes nearly all of the time, and no assessment needs them.
    """
    directions, unlearnt = {}, {}
    for direction in sway_directions(horizontal_channels(structure)):
        if prior := design_prior(structure, direction):
            directions[direction] = HealthyDirection(
                source="design", prior=StoredPrior(**vars(prior))
            )
        else:
            unlearnt[direction] = "the structure gives no stiffness in this direction"
    if not directions:
        raise BadInputError(
            "the structure cannot stand in for a baseline: give every storey a mass, and a "
            "stiffness in a direction that has sensors, or commission it on healthy records"
        )
    healthy = HealthyState(directions=directions, unlearnt=unlearnt, model=design_model(structure))
    predictors, notes = learn_predictors(structure, [], healthy) if csnns else ((), [])
    return Baseline(
        structure=structure,
        healthy=healthy,
        predictors=predictors,
        notes=(*_notes(structure, healthy), *notes),
    )


def without_mode(baseline: Baseline, number: int) -> Baseline:
    """A new baseline that lacks a mode, numbered from 1 as in the summary."""
    model = baseline.model
    if model is None or not 1 <= number <= len(model.modes):
        raise BadInputError(f"the baseline has no mode {number}")
    structure, dropped = baseline.structure, model.modes[number - 1]
    healthy = without(structure, baseline.healthy, model, number - 1)
    return Baseline(
        **{
            **baseline.fields(),
            "version": 2,
            "healthy": healthy,
            "review": review(structure, healthy, baseline.sensor_faults, baseline.review.spectrum),
            "notes": (*baseline.notes, f"The mode at {dropped.frequency:.3g} Hz was dropped."),
        }
    )


def learn_predictors(
    structure: Structure,
    records: Sequence[Record],
    healthy: HealthyState,
    progress: Progress = unreported,
) -> tuple[tuple[Predictor, ...], list[str]]:
    """The CSNNs and notes on them, with the building model if that fits the measured modes."""
    model = None
    if healthy.model and healthy.model.located:
        channels = [structure.channel(name) for name in healthy.model.channels]
        sketch = sketch_of(structure, channels)
        model = BuildingModel(channels, sketch, healthy.model.expectation(structure))
    return fit_predictors(structure, records, healthy.priors, progress, model)


def _screened(
    structure: Structure, records: Sequence[Record]
) -> tuple[list[Record], list[SensorFault]]:
    """The records in SI, each without its faulty channels, and the first fault of each channel."""
    screened = []
    faults: dict[str, SensorFault] = {}
    present = {name for record in records for name in record.channels}
    for record in (to_si(structure, record) for record in records):
        found = check_sensors(structure, record, None)
        screened.append(record.without({fault.channel for fault in found}))
        for fault in found:
            if fault.channel in record.channels or fault.channel not in present:
                faults.setdefault(fault.channel, fault)
    return screened, list(faults.values())


def _notes(structure: Structure, healthy: HealthyState) -> list[str]:
    notes = [
        f"No physical prior in {direction}, so no PNODE there: {reason}."
        for direction, reason in healthy.unlearnt.items()
    ]
    if healthy.model and len(structure.motion_channels) < len(structure.channels):
        notes += [
            f"No effect of temperature was learnt in {direction}: that takes healthy records in "
            "both warm and cold weather."
            for direction in healthy.model.directions
            if direction not in healthy.model.temperature
        ]
    return notes
