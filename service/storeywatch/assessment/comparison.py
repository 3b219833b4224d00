"""An observation against the healthy model: what is expected and allowed, and the diagnosis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.layout import SWAY, isolators_of
from storeywatch.assessment.modelling import band_of, shaking_of
from storeywatch.assessment.observation import USABLE_BAND, CannotTellError, Observation
from storeywatch.assessment.temperature import expected_indices
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.losses import Run, as_softening, runs_between
from storeywatch_models.building.modal_evidence import ModalEvidence, Tolerance
from storeywatch_models.building.model import Building
from storeywatch_models.building.parameters import springs_of
from storeywatch_models.building.updating import GAIN_SPREAD
from storeywatch_models.diagnosis.causes import Causes, Conditions
from storeywatch_models.diagnosis.diagnose import Diagnosis
from storeywatch_models.diagnosis.search import Hypothesis
from storeywatch_models.diagnosis.starts import likeliest
from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import FloatArray

TOLERANCE = Tolerance(frequency=0.001, shape=0.003, of_change=0.1, pairing=(0.025, 0.12))
"""The least that a building's modes wander. Commissioning adds the scatter that it measures."""
_GAIN_DRIFT = 0.003
"""Of a sensor's log gain since commissioning: 0.03% a °C, over ten of them."""
_LEAST_WEATHER = 0.02
"""Of log stiffness. Even a building indoors moves so much."""
_AMBIENT = 0.005
"""m/s², RMS: about where people begin to feel a building sway, and its joints begin to slip."""
_SOFTENING_A_DECADE = 0.12
"""Of log stiffness for ten times the motion. Buildings lose 10 to 20% of their frequency between
ambient vibration and harmless earthquakes (Clinton et al. 2006; Michel and Guéguen 2010)."""
_WANDERS = 3.0
"""Standard deviations of the wander seen at commissioning that are allowed."""


@dataclass(frozen=True)
class Allowance:
    """Of log stiffness: how far all storeys may move together, beyond the environmental band."""

    softer: float
    stiffer: float


@dataclass(frozen=True)
class Comparison:
    structure: Structure
    model: HealthyModel
    observation: Observation
    record: Record
    """In SI, for its thermometers."""

    @cached_property
    def channels(self) -> list[Channel]:
        """Those that are both observed and commissioned."""
        return [c for c in self.observation.channels if c.name in self.model.channels]

    @cached_property
    def temperature(self) -> dict[Direction, tuple[FloatArray, str | None]]:
        """What temperature alone does to each storey's index, and any note on that."""
        return {
            direction: expected_indices(
                one, self.record, self.observation.start, self.observation.end
            )
            for direction, one in self.model.temperature.items()
        }

    @cached_property
    def expectation(self) -> Expectation:
        """At the `channels`, and at today's temperature."""
        rows = np.array([self.model.channels.index(c.name) for c in self.channels], dtype=np.int64)
        if not any(channel.level for channel in self.channels):
            raise CannotTellError("none of the working sensors was among those commissioned")
        expectation = self.model.expectation(self.structure).select(rows)
        if not len(expectation.modelled):
            raise CannotTellError("the working sensors show none of the baseline's modes")
        building = expectation.dynamics.building
        change = np.zeros(building.places.size)
        for direction, (indices, _) in self.temperature.items():
            places = springs_of(building, SWAY.index(direction))
            change[places] = np.log1p(-np.append(indices[0], indices))
        return expectation.shifted(change) if change.any() else expectation

    @property
    def band(self) -> tuple[float, float]:
        return band_of([mode.frequency for mode in self.model.modes])

    @cached_property
    def modes(self) -> list[Mode]:
        """As measured at the `channels`."""
        rows = [self.observation.channels.index(channel) for channel in self.channels]
        modes = self.observation.modes(*self.band)
        return [mode.select(rows) for mode in modes if mode.shape[rows].any()]

    @cached_property
    def allowance(self) -> Allowance:
        band = as_softening(self.structure.monitor.environmental_band)
        wander = max(_WANDERS * self.model.wander - band, 0.0)
        if self.model.shaking is None or not self.modes:
            return Allowance(wander, wander)
        now, then = (max(size, _AMBIENT) for size in (shaking_of(self.modes), self.model.shaking))
        softening = _SOFTENING_A_DECADE * float(np.log10(now / then))
        return Allowance(max(softening, 0.0) + wander, max(-softening, 0.0) + wander)

    @cached_property
    def runs(self) -> list[Run]:
        return runs_of(self.expectation.dynamics.building, self.model.located)

    def causes(self, runs: Sequence[Run]) -> Causes:
        known_soil = self.model.measured and self.model.fixed_base == self.observation.driven
        conditions = conditions_of(self.structure, self.model, self.allowance, known_soil)
        return Causes(self.expectation.dynamics.building, runs, conditions, self.model.located)

    def explain(self, modes: Sequence[Mode]) -> Hypothesis:
        """The likeliest causes of such modes."""
        evidence = ModalEvidence(
            self.expectation,
            modes,
            self.observation.driven,
            TOLERANCE,
            self.model.located,
            self.model.measured,
        )
        try:
            return likeliest(evidence, self._causes)
        except np.linalg.LinAlgError as error:
            raise CannotTellError("the samples are too degenerate to be fitted") from error

    @cached_property
    def _causes(self) -> Causes:
        return self.causes(self.runs)

    def require_rate(self, frequency: float) -> None:
        """A mode that is sampled too slowly shows at a lower frequency, as a loss would put it."""
        if (rate := self.observation.rate) * USABLE_BAND < frequency:
            raise CannotTellError(
                f"{rate:.3g} samples a second are too few for the mode at {frequency:.3g} Hz"
            )

    @cached_property
    def _outcome(self) -> Diagnosis | CannotTellError:
        try:
            self.require_rate(float(self.expectation.frequencies.min()))
            if not self.modes:
                raise CannotTellError(
                    "too little signal: no mode of the building stands out of the noise"
                )
            return Diagnosis(self.explain(self.modes))
        except CannotTellError as error:
            return error

    @property
    def diagnosis(self) -> Diagnosis:
        """CannotTellError if there are no modes to compare."""
        if isinstance(self._outcome, CannotTellError):
            raise self._outcome
        return self._outcome


def runs_of(building: Building, located: bool) -> list[Run]:
    """The runs of storeys that the building's sensors tell apart."""
    sensors, storeys = building.sensors, building.geometry.storeys
    runs = []
    for direction in building.geometry.directions:
        if levels := set(sensors.levels[sensors.directions == direction].tolist()) - {0}:
            runs += runs_between(direction, levels if located else set(), storeys)
    return runs


def conditions_of(
    structure: Structure, model: HealthyModel, allowance: Allowance, known_soil: bool
) -> Conditions:
    band = max(as_softening(structure.monitor.environmental_band), _LEAST_WEATHER)
    return Conditions(
        weather=band + max(allowance.softer, allowance.stiffer),
        gains=_GAIN_DRIFT if model.measured else GAIN_SPREAD,
        known_soil=known_soil,
        isolators=isolators_of(structure),
    )
