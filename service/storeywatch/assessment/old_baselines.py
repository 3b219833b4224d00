"""The one reader of the baseline files of versions 1 and 2.

Both held a planar prior for each direction, which is now derived from the building model. Version 1
had no such model, and gets one from its directions' modes.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, JsonValue
from scipy import linalg

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.modelling import design_model
from storeywatch.assessment.temperature import TemperatureEffect
from storeywatch.domain.layout import horizontal_channels, sketch_of
from storeywatch.domain.stored import Array
from storeywatch.domain.structure import Channel, Direction, Positive, Ratio, Structure
from storeywatch_models.building.prior import Prior
from storeywatch_models.building.updating import update_model
from storeywatch_models.modal.modes import Mode

_MOST_MODES = 8
_GROUND = ""
"""Stood for the ground's motion among the channels of a mode."""


class _Prior(BaseModel):
    levels: tuple[int, ...]
    mass: Array
    stiffness: Array
    damping: Array


class _Mode(BaseModel):
    frequency: Positive
    damping: Ratio
    shape: Array
    covariance: Array


class _Direction(BaseModel):
    source: Literal["design", "measured_input", "output_only"]
    prior: _Prior
    explained: float | None = None
    channels: tuple[str, ...] = ()
    modes: tuple[_Mode, ...] = ()
    """As measured; with none, the prior's own modes stand in."""
    temperature: TemperatureEffect | None = None


class _Healthy(BaseModel):
    directions: dict[Direction, _Direction] = {}
    unlearnt: dict[Direction, str] = {}
    model: HealthyModel | None = None


class _Sensors(BaseModel):
    calibrations: dict[str, JsonValue] = {}


class _File(BaseModel):
    version: Annotated[int, Field(ge=1, le=2)]
    structure: Structure
    healthy: _Healthy
    sensors: _Sensors | None = None


def converted(document: dict[str, Any]) -> dict[str, Any]:
    """The fields of today's baseline. ValueError if the file is damaged."""
    old = _File.model_validate(document)
    directions, model = old.healthy.directions, old.healthy.model
    if old.version == 1 and directions:
        model = _model_of(old.structure, directions)
    shares = [one.explained for one in directions.values() if one.explained is not None]
    if model and shares:
        model = model.model_copy(update={"explained": min(shares)})
    known = model.directions if model else ()
    kept = {name: one for name, one in document.items() if name not in ("healthy", "sensors")}
    return kept | {
        "version": 3,
        "model": model,
        "unlearnt": {d: why for d, why in old.healthy.unlearnt.items() if d not in known},
        "calibrations": old.sensors.calibrations if old.sensors else {},
    }


def _model_of(
    structure: Structure, directions: Mapping[Direction, _Direction]
) -> HealthyModel | None:
    if all(one.source == "design" for one in directions.values()):
        return design_model(structure)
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


def _is_known(channel: Channel, healthy: _Direction) -> bool:
    return not healthy.modes or (channel.name if channel.level else _GROUND) in healthy.channels


def _modes(healthy: _Direction, direction: Direction, channels: Sequence[Channel]) -> list[Mode]:
    prior = Prior(**dict(healthy.prior))
    if healthy.modes:
        keys = [channel.name if channel.level else _GROUND for channel in channels]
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
