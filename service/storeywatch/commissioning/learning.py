"""Learns the healthy state: the building model, each direction's prior, temperature's effect."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from storeywatch.assessment.agreement import Agreement
from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.first_version import model_from_directions
from storeywatch.assessment.healthy import HealthyDirection, HealthyState, StoredPrior
from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.layout import SWAY, horizontal_channels, sketch_of, sway_directions
from storeywatch.assessment.modelling import Modelled, Piece, learn_model, model_of
from storeywatch.assessment.observation import CannotTellError
from storeywatch.assessment.temperature import TemperatureEffect, learn_effect, temperature_of
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.structure import Direction, Structure
from storeywatch.ingest.motions import motions
from storeywatch_models.building.condensing import condense
from storeywatch_models.building.prior import Prior
from storeywatch_models.pnode import identify_prior
from storeywatch_models.signals.motion import Motion

_MOST_DRIVEN = 16
"""Pieces that are fitted through the ODE."""
_SHAKING_SOFTENS = 0.3
"""The most that harmless shaking lowers the logarithm of the first frequency."""
_NO_MODE = "no mode stands out of the noise; record for longer, or while the building moves more"
_NO_PRIOR = (
    "no physical model turns the ground motion into the measured response; check that no channel "
    "is filtered, and each one's unit and `relative`"
)


def design_prior(structure: Structure, direction: Direction) -> Prior | None:
    """The shear building of the structure's masses and stiffnesses, if it has both."""
    storeys = structure.storeys
    if storeys[0].mass is None or direction not in (storeys[0].stiffness or ()):
        return None
    stiffness = np.array([(storey.stiffness or {})[direction] for storey in storeys])
    return Prior.shear(np.array([storey.mass for storey in storeys]), stiffness, structure.damping)


def learn_healthy(structure: Structure, pieces: Sequence[Piece]) -> HealthyState:
    modelled, model, failure = None, None, _NO_MODE
    try:
        modelled, wander = learn_model(structure, pieces)
        model = modelled.stored(wander=wander)
    except CannotTellError as error:
        failure = str(error)
    directions, unlearnt = {}, {}
    for direction in sway_directions(horizontal_channels(structure)):
        known = modelled if model and direction in model.directions else None
        if healthy := _learn_direction(structure, pieces, direction, known):
            directions[direction] = healthy
        else:
            unlearnt[direction] = _NO_PRIOR if known else failure
    # A record too short for its modes may still give a prior, whose own modes then stand in.
    model = model or model_from_directions(structure, directions)
    if model:
        model = _with_temperature(structure, model, pieces)
    return HealthyState(directions=directions, unlearnt=unlearnt, model=model)


def without(
    structure: Structure, healthy: HealthyState, model: HealthyModel, place: int
) -> HealthyState:
    """With the model fitted anew to all of its modes but one, which may renumber them."""
    modes = [mode.load() for at, mode in enumerate(model.modes) if at != place]
    channels = [structure.channel(name) for name in model.channels]
    if not (modelled := model_of(structure, channels, modes, model.fixed_base)):
        raise BadInputError("the baseline would have no mode left")
    refitted = modelled.stored(measured=model.measured, wander=model.wander)
    kept = {"shaking": model.shaking, "temperature": model.temperature}
    directions = {
        direction: _learn_direction(structure, [], direction, modelled) or one
        if one.source == "output_only"
        else one
        for direction, one in healthy.directions.items()
        if direction in refitted.directions
    }
    lost = {d: "its modes were dropped" for d in model.directions if d not in refitted.directions}
    return HealthyState(
        directions=directions,
        unlearnt=healthy.unlearnt | lost,
        model=refitted.model_copy(update=kept),
    )


def _learn_direction(
    structure: Structure, pieces: Sequence[Piece], direction: Direction, modelled: Modelled | None
) -> HealthyDirection | None:
    """The planar model that the networks are built on."""
    condensed = condense(modelled.updated, SWAY.index(direction)) if modelled else None
    expectation = modelled.updated.expectation if modelled else None
    twists = bool(expectation and expectation.dynamics.building.geometry.plan)
    if not twists and (driven := _driven(structure, pieces, direction)):
        start = condensed or design_prior(structure, direction)
        mass = sketch_of(structure, horizontal_channels(structure)).mass
        if condensed and expectation and not expectation.dynamics.fixed_base:
            mass = condensed.mass
        fit = identify_prior(driven, mass, start)
        if fit and not (condensed and _misplaced(fit[0], condensed)):
            prior = StoredPrior(**vars(fit[0]))
            return HealthyDirection(source="measured_input", prior=prior, explained=fit[1])
        if expectation and expectation.dynamics.fixed_base:
            return None
    if condensed is None or expectation is None:
        return None
    strengths = [expectation.modes[row].strength for row in expectation.modelled]
    return HealthyDirection(
        source="measured_input" if expectation.dynamics.fixed_base else "output_only",
        prior=StoredPrior(**vars(condensed)),
        explained=min(sum(strengths), 1.0),
    )


def _driven(structure: Structure, pieces: Sequence[Piece], direction: Direction) -> list[Motion]:
    found = []
    for piece in pieces:
        if direction in piece.observation.driven_directions and piece.observation.strongest:
            start, span = piece.observation.strongest
            record = piece.record.between(start - 0.5 / span.rate, start + span.duration)
            found += [motion for _, _, motion in motions(structure, record, direction)]
    return sorted(found, key=lambda motion: -motion.measured.var())[:_MOST_DRIVEN]


def _misplaced(shaken: Prior, modal: Prior) -> bool:
    """Whether a fit to the ground motion has put its first mode where the building has none."""
    return bool(abs(np.log(shaken.frequencies[0] / modal.frequencies[0])) > _SHAKING_SOFTENS)


def _with_temperature(
    structure: Structure, model: HealthyModel, pieces: Sequence[Piece]
) -> HealthyModel:
    """With the effect of the thermometer that explains the pieces' stiffness best."""
    thermometers = [channel.name for channel in structure.channels if not channel.is_motion]
    compared = []
    for piece in pieces if thermometers and len(pieces) > 1 else ():
        comparison = Comparison(structure, model, piece.observation.calm(), piece.record)
        with suppress(CannotTellError):
            Agreement(comparison).require_match()
            compared.append(comparison)
    effects = {}
    for direction in model.directions:
        found = [one for name in thermometers if (one := _effect(compared, direction, name))]
        if found:
            effects[direction] = min(found, key=lambda one: one.error / np.abs(one.slope).mean())
    return model.model_copy(update={"temperature": effects, "wander": 0.0}) if effects else model


def _effect(
    compared: Sequence[Comparison], direction: Direction, channel: str
) -> TemperatureEffect | None:
    readings = []
    for one in compared:
        degrees = temperature_of(one.record, channel, one.observation.start, one.observation.end)
        readings += [] if degrees is None else [(degrees, one)]
    if not readings:
        return None
    runs = readings[0][1].runs
    own = [at for at, run in enumerate(runs) if SWAY[run.direction] == direction]
    measured = np.array([one.diagnosis.measured for _, one in readings])
    softening, errors = measured[:, :, own].swapaxes(0, 1)
    return learn_effect(
        channel,
        [degrees for degrees, _ in readings],
        -np.expm1(-softening),
        np.mean(errors**2, axis=0),
        [len(runs[at].storeys) for at in own],
    )
