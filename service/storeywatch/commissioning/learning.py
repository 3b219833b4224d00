"""Learns the healthy state: the building model, its machines, and temperature's effect."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from storeywatch.assessment.agreement import Agreement
from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.modelling import Piece, learn_model, model_of
from storeywatch.assessment.observation import CannotTellError
from storeywatch.assessment.temperature import TemperatureEffect, learn_effect, temperature_of
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.layout import SWAY
from storeywatch.domain.structure import Direction, Structure
from storeywatch.verdict.findings import INTERVAL
from storeywatch_models.modal.modes import explained_share
from storeywatch_models.modal.tones import find_machines

_SEARCHED = 4
"""Pieces, spread over the records, in which machines are looked for."""


def learn_healthy(structure: Structure, pieces: Sequence[Piece]) -> HealthyModel:
    """CannotTellError if no mode stands out."""
    steady = [piece.observation for piece in pieces if piece.observation.ambient]
    spans = [max(one.spans, key=lambda span: span[1].duration)[1] for one in steady]
    spans = spans[:: -(-len(spans) // _SEARCHED) or 1]
    machines = find_machines((span.samples, span.rate) for span in spans)
    pieces = [
        replace(one, observation=one.observation.without_machines(machines)) for one in pieces
    ]
    modelled, wander = learn_model(structure, pieces)
    expectation, names = modelled.updated.expectation, [c.name for c in modelled.channels]
    shares = [
        explained_share(
            expectation.modes, span.select([piece.observation.names.index(n) for n in names])
        )
        for piece in pieces
        if piece.observation.driven == expectation.dynamics.fixed_base
        for _, span in (
            piece.observation if piece.observation.driven else piece.observation.calm()
        ).spans[:1]
    ]
    learnt = {
        "machines": tuple(machines),
        "explained": float(np.median(shares)) if shares else None,
    }
    return _with_temperature(
        structure, modelled.stored(wander=wander).model_copy(update=learnt), pieces
    )


def without(structure: Structure, model: HealthyModel, place: int) -> HealthyModel:
    """Fitted anew to all of its modes but one, which may renumber them."""
    modes = [mode.load() for at, mode in enumerate(model.modes) if at != place]
    channels = [structure.channel(name) for name in model.channels]
    if not (modelled := model_of(structure, channels, modes, model.fixed_base)):
        raise BadInputError("the baseline would have no mode left")
    refitted = modelled.stored(measured=model.measured, wander=model.wander)
    kept = ("shaking", "explained", "machines", "temperature", "seasons")
    return refitted.model_copy(update={name: getattr(model, name) for name in kept})


def _with_temperature(
    structure: Structure, model: HealthyModel, pieces: Sequence[Piece]
) -> HealthyModel:
    """With the effect of the thermometer that explains the pieces' stiffness best."""
    thermometers = structure.thermometers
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
    runs = [run for run in readings[0][1].healthy.causes.runs if SWAY[run.direction] == direction]
    own = [readings[0][1].healthy.causes.parts.index(run) for run in runs]
    low, high = np.array([one.diagnosis.bounds(INTERVAL) for _, one in readings])[
        :, :, own
    ].swapaxes(0, 1)
    softening, errors = (low + high) / 2, (high - low) / 2 / INTERVAL
    return learn_effect(
        channel,
        [degrees for degrees, _ in readings],
        -np.expm1(-softening),
        np.mean(errors**2, axis=0),
        [len(run.storeys) for run in runs],
    )
