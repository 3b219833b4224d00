"""The healthy modes and the building model, as the baseline file holds them."""

import weakref
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from storeywatch.assessment.observation import CannotTellError
from storeywatch.assessment.temperature import TemperatureEffect
from storeywatch.domain.layout import SWAY, horizontal_channels, isolators_of, sketch_of
from storeywatch.domain.seasons import Seasons
from storeywatch.domain.stored import Array, Stored
from storeywatch.domain.structure import Channel, Direction, Positive, Structure
from storeywatch_models.building.condensing import condense
from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.losses import Run
from storeywatch_models.building.model import CHORD, Building, Geometry, Sensors
from storeywatch_models.building.parameters import springs_of
from storeywatch_models.building.prior import Prior
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.tones import Band
from storeywatch_models.pnode.refit import Healthy
from storeywatch_models.signals.arrays import FloatArray

_MOST_ERRORS = 8
"""Independent errors of a shape that are kept whole. Of the others, only the variances are."""
_MOST_MODES = 100
_MOST_KEPT = 4
_WEATHER_STEP = 0.001
"""Of an index: finer than any building's is known."""

NonNegative = Annotated[float, Field(ge=0)]


class HealthyMode(Stored):
    number: Annotated[int, Field(ge=-1)]
    """Which of the model's modes it is, from 0; −1 if the model lacks it."""
    frequency: Positive
    error: NonNegative
    damping: NonNegative
    shape: Array
    errors: Array
    """(error, channel): the shape's largest independent errors, each of one standard deviation."""
    variances: Array
    """(channel,): what is left of its variances."""
    amplitude: NonNegative
    strength: NonNegative

    @classmethod
    def of(cls, mode: Mode, number: int) -> Self:
        variances, axes = np.linalg.eigh(mode.covariance)
        errors = (axes * np.sqrt(variances.clip(0))).T[-_MOST_ERRORS:]
        return cls(
            number=number,
            frequency=mode.frequency,
            error=mode.error,
            damping=mode.damping,
            shape=mode.shape,
            errors=errors,
            variances=(np.diag(mode.covariance) - np.sum(errors**2, axis=0)).clip(0),
            amplitude=mode.amplitude,
            strength=mode.strength,
        )

    def load(self) -> Mode:
        return Mode(
            frequency=self.frequency,
            error=self.error,
            damping=self.damping,
            shape=self.shape / np.linalg.norm(self.shape),
            quadrature=np.zeros(len(self.shape)),
            covariance=self.errors.T @ self.errors + np.diag(self.variances),
            amplitude=self.amplitude,
            strength=self.strength,
        )


class HealthyModel(Stored):
    channels: Annotated[tuple[str, ...], Field(min_length=1)]
    modes: Annotated[tuple[HealthyMode, ...], Field(min_length=1, max_length=_MOST_MODES)]
    measured: bool
    """Whether the shapes were measured by these sensors, and so hold their gains."""
    fixed_base: bool
    located: bool
    """Whether the storey model fits. If not, the modes alone say whether the building changed."""
    directions: Annotated[tuple[Literal["x", "y"], ...], Field(min_length=1, max_length=2)]
    plan: tuple[Positive, Positive] | None
    springs: Array
    mass: Array
    gyration: Positive
    arms: Array
    offsets: Array | None = None
    core: bool = False
    """From `directions` on, these are the fields of `Building`, its geometry and its sensors."""
    margins: Array | None = None
    """(direction, storey): factors on what could hide, for the models that fit nearly as well."""
    shaking: NonNegative | None = None
    """m/s², RMS, of the dominant mode when it was measured."""
    wander: NonNegative = 0.0
    """Standard deviation of the softening that all modes shared between the healthy records."""
    explained: float | None = None
    """The share of the healthy response that lies in the modes."""
    machines: tuple[Band, ...] = ()
    """Hz: where machines' tones wandered at commissioning."""
    temperature: dict[Direction, TemperatureEffect] = {}
    seasons: Seasons | None = Field(default=None, exclude_if=lambda seasons: seasons is None)

    @classmethod
    def of(
        cls,
        channels: Sequence[Channel],
        expectation: Expectation,
        *,
        measured: bool,
        located: bool = True,
        shaking: float | None = None,
        wander: float = 0.0,
        margins: FloatArray | None = None,
    ) -> Self:
        building = expectation.dynamics.building
        numbers = expectation.numbers.tolist()
        return cls(
            channels=tuple(channel.name for channel in channels),
            modes=tuple(map(HealthyMode.of, expectation.modes, numbers)),
            measured=measured,
            fixed_base=expectation.dynamics.fixed_base,
            located=located,
            directions=tuple(SWAY[direction] for direction in building.geometry.directions),
            plan=building.geometry.plan,
            springs=building.springs,
            mass=building.mass,
            gyration=building.gyration,
            arms=building.sensors.arms,
            offsets=np.zeros(len(building.springs)) + building.offsets,
            core=building.geometry.core,
            margins=margins,
            shaking=shaking,
            wander=wander,
        )

    def expectation(self, structure: Structure) -> Expectation:
        named = {channel.name: channel for channel in structure.channels}
        sketch = sketch_of(structure, [named[name] for name in self.channels], twist=False)
        directions = tuple(map(SWAY.index, self.directions))
        chords = self.springs.shape[1] > CHORD
        building = Building(
            Geometry(sketch.geometry.heights, directions, self.plan, self.core, chords),
            self.springs,
            self.mass,
            self.gyration,
            Sensors(sketch.sensors.levels, sketch.sensors.axes, self.arms, sketch.sensors.relative),
            0.0 if self.offsets is None else self.offsets,
        )
        numbers = np.array([mode.number for mode in self.modes])
        modes = [mode.load() for mode in self.modes]
        return Expectation(Dynamics(building, self.fixed_base), modes, numbers)

    def healthy(
        self,
        structure: Structure,
        channels: Sequence[Channel],
        weather: Mapping[Direction, FloatArray] | None = None,
    ) -> Healthy:
        """At some of its `channels`, with the indices, (storey,), that `weather` is known to give.

        The last few are kept, as nearly every window asks for the same.
        """
        steps = {
            d: (one / _WEATHER_STEP).round() for d, one in (weather or {}).items() if one.any()
        }
        names, isolators = tuple(c.name for c in channels), isolators_of(structure)
        key = id(self), names, isolators, *((d, *one.tolist()) for d, one in steps.items())
        if (kept := self._kept.pop(key, None)) is None or kept[0]() is not self:
            prior = self._at(structure, names, {d: _WEATHER_STEP * one for d, one in steps.items()})
            healthy = Healthy(prior, self.measured, self.located, isolators, margins=self._by_run())
            kept = weakref.ref(self), healthy
        self._kept[key] = kept
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return kept[1]

    def _by_run(self) -> dict[Run, float]:
        """The `margins`."""
        if self.margins is None:
            return {}
        return {
            Run(SWAY.index(direction), (storey,)): factor
            for direction, own in zip(self.directions, self.margins.tolist(), strict=True)
            for storey, factor in enumerate(own, 1)
        }

    @cached_property
    def _kept(self) -> dict[Hashable, tuple["weakref.ref[Self]", Healthy]]:
        """A copy of the model shares this, so each entry knows whose it is."""
        return {}

    def _at(
        self, structure: Structure, names: Sequence[str], weather: Mapping[Direction, FloatArray]
    ) -> Expectation:
        if not any(structure.channel(name).level for name in names):
            raise CannotTellError("none of the working sensors was among those commissioned")
        rows = np.array([self.channels.index(name) for name in names], dtype=np.int64)
        expectation = self.expectation(structure).select(rows)
        if not len(expectation.modelled):
            raise CannotTellError("the working sensors show none of the baseline's modes")
        building = expectation.dynamics.building
        change = np.zeros(building.places.size)
        for direction, indices in weather.items():
            places = springs_of(building, SWAY.index(direction))
            change[places] = np.log1p(-np.append(indices[0], indices))
        return expectation.shifted(change) if change.any() else expectation

    def priors(self, structure: Structure) -> dict[Direction, Prior]:
        """Each direction as a planar model; none unless the storey model fits."""
        expectation = self.expectation(structure)
        return {d: condense(expectation, SWAY.index(d)) for d in self.directions if self.located}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        size, levels = (len(self.channels),), self.mass.size
        lines = len(set(self.directions)) * (3 if self.plan else 1 + self.core)
        allowed = [(lines, kinds, levels) for kinds in (CHORD, CHORD + 1)]
        if self.mass.ndim != 1 or self.springs.shape not in allowed or levels < 2:
            raise ValueError("the model must have a mass and springs at each level")
        if min(self.mass.min(), self.springs.min()) <= 0 or self.arms.shape != size:
            raise ValueError("the model must have positive masses and springs, and lever arms")
        if self.offsets is not None and self.offsets.shape != self.springs.shape[:1]:
            raise ValueError("the model must have an offset for each line")
        if (margins := self.margins) is not None and (
            margins.shape != (len(self.directions), levels - 1) or margins.min() < 1
        ):
            raise ValueError("the model must have a margin of 1 or more for each storey")
        for mode in self.modes:
            shapes = {mode.shape.shape, mode.variances.shape, mode.errors.shape[1:]}
            if shapes != {size} or not mode.shape.any() or mode.variances.min() < 0:
                raise ValueError("a mode must have a shape and its errors at each channel")
        numbers = [mode.number for mode in self.modes if mode.number >= 0]
        count = len(self.directions) * (levels - self.fixed_base) + bool(self.plan) * levels
        if not numbers or len(set(numbers)) < len(numbers) or max(numbers) >= count:
            raise ValueError("the modes must be the model's, each once")
        return self

    def check_against(self, structure: Structure) -> None:
        """ValueError unless its levels and channels are the structure's."""
        known = {c.name for c in horizontal_channels(structure) if c.direction in self.directions}
        if len(self.mass) != len(structure.storeys) + 1 or not set(self.channels) <= known:
            raise ValueError("the model has a level or a channel that the structure lacks")
        if any(one.slope.shape != (len(structure.storeys),) for one in self.temperature.values()):
            raise ValueError("a temperature effect must have a slope for each storey")
