"""What commissioning learnt of a building, as the baseline file holds it."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.temperature import TemperatureEffect
from storeywatch.domain.limits import MAX_STOREYS
from storeywatch.domain.stored import Array, Stored
from storeywatch.domain.structure import Direction, Positive, Ratio, Structure
from storeywatch_models.building.prior import Prior
from storeywatch_models.signals.arrays import FloatArray

Source = Literal["design", "measured_input", "output_only"]

GROUND = ""
"""Stands for the ground's motion among the channels of a `StoredMode`."""


def _is_covariance(matrix: FloatArray, size: int) -> bool:
    if matrix.shape != (size, size) or not np.allclose(matrix, matrix.T):
        return False
    variances = np.linalg.eigvalsh(matrix)
    return bool(variances[0] >= -1e-9 * variances[-1])


class StoredPrior(Stored):
    """The fields of a `Prior`."""

    levels: Annotated[tuple[int, ...], Field(min_length=1, max_length=MAX_STOREYS)]
    mass: Array
    stiffness: Array
    damping: Array
    index_covariance: Array
    errors: Array | None = None

    def load(self) -> Prior:
        return Prior(**dict(self))

    @model_validator(mode="after")
    def _physical(self) -> Self:
        size = len(self.levels)
        if np.any(np.diff((0, *self.levels)) <= 0):
            raise ValueError("a prior's levels must ascend from above the ground")
        if self.mass.shape != (size,) or {self.stiffness.shape, self.damping.shape} != {
            (size,) * 2
        }:
            raise ValueError("a prior's matrices must have a row for each level")
        if self.mass.min() <= 0 or np.linalg.eigvalsh(self.stiffness)[0] <= 0:
            raise ValueError("a prior's mass and stiffness must be positive")
        if not _is_covariance(self.index_covariance, size):
            raise ValueError("a prior's index_covariance must be a covariance")
        if self.errors is not None and self.errors.shape[1:] != (size + 1, size):
            raise ValueError("a prior's errors must each have a stiffness matrix and masses")
        return self


class StoredMode(Stored):
    """A mode of one direction, as version 1 of the file holds it."""

    number: Annotated[int, Field(ge=0)]
    frequency: Positive
    damping: Ratio
    shape: Array
    covariance: Array
    strength: Positive


class HealthyDirection(Stored):
    source: Source
    prior: StoredPrior
    explained: float | None = None
    """Share of the healthy response that the prior explains."""

    # Only version 1 of the file has the fields below. `HealthyModel` has taken their place.
    channels: tuple[str, ...] = ()
    """Those of the mode shapes."""
    modes: tuple[StoredMode, ...] = ()
    """As measured; with none, the prior's own modes stand in."""
    other_frequencies: tuple[Positive, ...] = ()
    """Hz, of modes that are not this sway, such as torsion."""
    foundation: tuple[Annotated[float, Field(ge=0)], Positive] | None = None
    """Its flexibility on the soil, m/N, and its mass, kg."""
    temperature: TemperatureEffect | None = None

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        springs, channels = len(self.prior.levels), len(self.channels)
        numbers = [mode.number for mode in self.modes]
        if numbers != sorted(set(numbers)) or any(number >= springs for number in numbers):
            raise ValueError("the modes must be the prior's, in ascending order")
        for mode in self.modes:
            if mode.shape.shape != (channels,) or not _is_covariance(mode.covariance, channels + 1):
                raise ValueError("a mode must have a shape and a covariance for its channels")
        if self.temperature and self.temperature.slope.shape != (springs,):
            raise ValueError("a temperature effect must have a slope for each spring")
        return self


class HealthyState(Stored):
    directions: dict[Direction, HealthyDirection] = Field(default_factory=dict)
    unlearnt: dict[Direction, str] = Field(default_factory=dict)
    """Why a direction with sensors has no prior."""
    model: HealthyModel | None = None

    @property
    def priors(self) -> dict[Direction, Prior]:
        return {direction: one.prior.load() for direction, one in self.directions.items()}

    def prior(self, direction: Direction) -> Prior | None:
        healthy = self.directions.get(direction)
        return healthy.prior.load() if healthy else None

    def check_against(self, structure: Structure) -> None:
        """ValueError unless every level and channel named here is the structure's."""
        if self.model:
            self.model.check_against(structure)
        thermometers = {channel.name for channel in structure.channels if not channel.is_motion}
        for direction, healthy in self.directions.items():
            above = [c for c in structure.motion_channels if c.direction == direction and c.level]
            levels = healthy.prior.levels
            if levels[-1] != len(structure.storeys) or any(c.level not in levels for c in above):
                raise ValueError(f"the prior in {direction} lacks a level of the structure")
            if not set(healthy.channels) <= {GROUND, *(channel.name for channel in above)}:
                raise ValueError(f"the modes in {direction} use an unknown channel")
            if healthy.temperature and healthy.temperature.channel not in thermometers:
                raise ValueError(f"the temperature effect in {direction} uses an unknown channel")
