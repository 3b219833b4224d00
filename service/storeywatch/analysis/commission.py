"""Learns a structure's healthy state."""

from collections.abc import Sequence

import numpy as np

from storeywatch.analysis.baseline import Baseline
from storeywatch.analysis.healthy import (
    HealthyDirection,
    HealthyState,
    StoredPrior,
    sway_directions,
)
from storeywatch.analysis.motions import motions
from storeywatch.analysis.predictors import fit_predictors
from storeywatch.analysis.progress import Progress, portion, unreported
from storeywatch.analysis.sensors import learn_reference
from storeywatch.errors import BadInputError
from storeywatch.record import Record, to_si
from storeywatch.structure import Direction, Structure
from storeywatch_models.prior import Prior


def _design(structure: Structure, direction: Direction) -> Prior | None:
    first = structure.storeys[0]
    if first.mass is None or direction not in (first.stiffness or {}):
        return None
    mass = np.array([storey.mass for storey in structure.storeys])
    stiffness = np.array([(storey.stiffness or {})[direction] for storey in structure.storeys])
    return Prior.shear(mass, stiffness, structure.damping)


def commission(
    structure: Structure, records: Sequence[Record], progress: Progress = unreported
) -> Baseline:
    from storeywatch_models.pnode import identify_prior

    records = [to_si(structure, record) for record in records]
    mass = np.array([storey.mass or 1.0 for storey in structure.storeys])
    directions = {}
    for direction in sway_directions(structure):
        spans = [m for record in records for _, _, m in motions(structure, record, direction)]
        spans = [m for m in spans if m.ground is not None]
        if spans and (fit := identify_prior(spans, mass, _design(structure, direction))):
            directions[direction] = HealthyDirection(
                source="measured_input", prior=StoredPrior(**vars(fit[0])), explained=fit[1]
            )
    healthy = HealthyState(directions=directions)
    predictors, notes = fit_predictors(structure, records, healthy, portion(progress, 0.3, 1))
    return Baseline(
        structure=structure,
        healthy=healthy,
        predictors=predictors,
        sensors=learn_reference(structure, records),
        notes=tuple(notes),
    )


def design_baseline(structure: Structure) -> Baseline:
    directions = {
        direction: HealthyDirection(source="design", prior=StoredPrior(**vars(prior)))
        for direction in sway_directions(structure)
        if (prior := _design(structure, direction))
    }
    if not directions:
        raise BadInputError("the structure lacks masses and stiffnesses")
    healthy = HealthyState(directions=directions)
    predictors, notes = fit_predictors(structure, [], healthy, unreported)
    return Baseline(
        structure=structure,
        healthy=healthy,
        predictors=predictors,
        sensors=learn_reference(structure, []),
        notes=tuple(notes),
    )
