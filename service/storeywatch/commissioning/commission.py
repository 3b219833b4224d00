"""Makes a baseline: from healthy records, or from the design alone."""

from collections.abc import Sequence

from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.damage.estimates import CannotTellError
from storeywatch.assessment.healthy import (
    HealthyDirection,
    HealthyState,
    StoredPrior,
    sway_directions,
)
from storeywatch.assessment.sensors import check_sensors, learn_reference
from storeywatch.commissioning.learning import design_prior, learn_direction
from storeywatch.commissioning.summary import BaselineSummary, summarise
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.progress import Progress, portion, unreported
from storeywatch.domain.record import Record, to_si
from storeywatch.domain.results import SensorFault
from storeywatch.domain.structure import Structure
from storeywatch.prediction.predictors import fit_predictors

__all__ = ["BaselineSummary", "commission", "design_baseline", "summarise"]


def commission(
    structure: Structure, records: Sequence[Record], progress: Progress = unreported
) -> Baseline:
    """Learns the healthy state from records as sent. BadInputError if they teach nothing."""
    progress("Checking the sensors", 0.0)
    records, faults = _screened(structure, records)
    directions, unlearnt = {}, {}
    sway = sway_directions(structure)
    for number, direction in enumerate(sway):
        progress(f"Identifying the building in {direction}", 0.05 + 0.3 * number / len(sway))
        try:
            directions[direction] = learn_direction(structure, records, direction)
        except CannotTellError as error:
            unlearnt[direction] = str(error)
    healthy = HealthyState(directions=directions, unlearnt=unlearnt)
    predictors, notes = fit_predictors(
        structure, records, healthy.priors, portion(progress, 0.35, 0.97)
    )
    if not directions and not predictors:
        causes = [f"in {direction}, {reason}" for direction, reason in unlearnt.items()]
        causes += [f"channel {fault.channel!r} is faulty ({fault.kind})" for fault in faults]
        raise BadInputError(
            "nothing could be learnt from the records: "
            + ("; ".join(causes) or "the structure has no horizontal sensor above the ground")
        )
    baseline = Baseline(
        structure=structure,
        healthy=healthy,
        predictors=predictors,
        sensors=learn_reference(structure, records),
        sensor_faults=tuple(faults),
        notes=(*_notes(structure, healthy), *notes),
    )
    progress("Done", 1.0)
    return baseline


def design_baseline(structure: Structure) -> Baseline:
    """The structure as its own prior. BadInputError if it lacks masses or stiffnesses."""
    directions, unlearnt = {}, {}
    for direction in sway_directions(structure):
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
    healthy = HealthyState(directions=directions, unlearnt=unlearnt)
    predictors, notes = fit_predictors(structure, [], healthy.priors, unreported)
    return Baseline(
        structure=structure,
        healthy=healthy,
        predictors=predictors,
        sensors=learn_reference(structure, []),
        notes=(*_notes(structure, healthy), *notes),
    )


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
        f"No physical prior in {direction}, so no damage indices there: {reason}."
        for direction, reason in healthy.unlearnt.items()
    ]
    if len(structure.motion_channels) < len(structure.channels):
        notes += [
            f"No effect of temperature was learnt in {direction}: that takes healthy records in "
            "both warm and cold weather."
            for direction, one in healthy.directions.items()
            if not one.temperature
        ]
    return notes
