"""Gives a baseline of version 1, which learnt each direction apart, a building model."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import linalg

from storeywatch.assessment.healthy import GROUND, HealthyDirection
from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.layout import horizontal_channels, sketch_of
from storeywatch.assessment.modelling import design_model
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch_models.building.updating import update_model
from storeywatch_models.modal.modes import Mode

_MOST_MODES = 8


def model_from_directions(
    structure: Structure, directions: Mapping[Direction, HealthyDirection]
) -> HealthyModel | None:
    """From their measured modes, or else from their priors' own."""
    if all(one.source == "design" for one in directions.values()):
        return design_model(structure) if directions else None
    channels = [
        channel
        for channel in horizontal_channels(structure)
        for direction, healthy in directions.items()
        if channel.direction == direction and _is_known(channel, healthy)
    ]
    by_direction = [_modes(one, d, channels) for d, one in sorted(directions.items())]
    modes = sorted((mode for own in by_direction for mode in own), key=lambda m: m.frequency)
    sketch = sketch_of(structure, channels, twist=False)
    places = {id(mode): at for at, mode in enumerate(modes)}
    firsts = [places[id(own[0])] for own in by_direction]
    measured = all(one.modes for one in directions.values())
    fundamentals = dict(zip(sketch.geometry.directions, firsts, strict=True))
    updated = update_model(sketch, modes, fundamentals, fixed_base=not measured)
    model = HealthyModel.of(
        channels, updated.expectation, measured=measured, shaking=0.0 if measured else None
    )
    effects = {
        direction: effect.model_copy(
            update={"slope": np.repeat(effect.slope, np.diff((0, *one.prior.levels)))}
        )
        for direction, one in directions.items()
        if (effect := one.temperature)
    }
    return model.model_copy(update={"temperature": effects})


def _is_known(channel: Channel, healthy: HealthyDirection) -> bool:
    return not healthy.modes or (channel.name if channel.level else GROUND) in healthy.channels


def _modes(
    healthy: HealthyDirection, direction: Direction, channels: Sequence[Channel]
) -> list[Mode]:
    prior = healthy.prior.load()
    if healthy.modes:
        keys = [channel.name if channel.level else GROUND for channel in channels]
        reading = np.array(keys)[:, None] == healthy.channels
        stored = [(m.frequency, m.damping, m.shape, m.covariance) for m in healthy.modes]
    else:
        reading = np.array([channel.level for channel in channels])[:, None] == prior.levels
        shapes = linalg.eigh(prior.stiffness, np.diag(prior.mass))[1].T
        exact = [np.zeros((len(shapes) + 1,) * 2)] * len(shapes)
        stored = list(zip(prior.frequencies, prior.damping_ratios, shapes, exact, strict=True))
    reading = reading * np.array([[channel.direction == direction] for channel in channels], float)
    modes = [
        Mode(
            frequency=float(frequency),
            error=float(np.sqrt(abs(covariance[0, 0]))),
            damping=float(damping),
            shape=reading @ shape,
            quadrature=np.zeros(len(channels)),
            covariance=reading @ covariance[1:, 1:] @ reading.T,
            amplitude=float(frequency**-1.5),
            strength=1 / len(stored),
        )
        for frequency, damping, shape, covariance in stored[:_MOST_MODES]
    ]
    return [mode.scaled(np.ones(len(channels))) for mode in modes]  # to shapes of length 1
