"""An observation against the healthy model: its evidence, what weather may do, and the refit."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.lookback import Evidence, Lookback, Past
from storeywatch.assessment.modelling import shaking_of
from storeywatch.assessment.observation import CannotTellError, Observation
from storeywatch.assessment.weather import Allowance, allowance, softening_by_motion
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Channel, Structure
from storeywatch.verdict.findings import Leeway
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.losses import as_softening
from storeywatch_models.diagnosis.causes import Conditions
from storeywatch_models.diagnosis.diagnose import Diagnosis
from storeywatch_models.evidence.blocks import modes_of_blocks
from storeywatch_models.modal.bands import USABLE_BAND
from storeywatch_models.modal.modes import Mode
from storeywatch_models.pnode.refit import Healthy, Refit, band_of
from storeywatch_models.signals.vibration import Vibration

_LEAST_WEATHER = 0.02
"""Of log stiffness. Even a building indoors moves so much."""


@dataclass(frozen=True)
class Comparison:
    structure: Structure
    model: HealthyModel
    observation: Observation
    record: Record
    """In SI, for its thermometers."""
    past: Past | None = None
    uneven: float | None = None
    """As `Conditions` has it."""

    @cached_property
    def rows(self) -> list[int]:
        """The places among the observed channels of those that were commissioned."""
        return [at for at, name in enumerate(self.observation.names) if name in self.model.channels]

    @cached_property
    def channels(self) -> list[Channel]:
        return [self.observation.channels[row] for row in self.rows]

    @cached_property
    def weather(self) -> Allowance:
        start, end = self.observation.start, self.observation.end
        return allowance(self.structure, self.model, self.record, start, end)

    @cached_property
    def healthy(self) -> Healthy:
        """At the `channels`, and in today's weather as far as that is known."""
        return self.model.healthy(self.structure, self.channels, self.weather.expected)

    @property
    def expectation(self) -> Expectation:
        return self.healthy.prior

    @property
    def band(self) -> tuple[float, float]:
        return band_of([mode.frequency for mode in self.model.modes])

    @cached_property
    def blocks(self) -> list[Evidence]:
        """Since the building last changed; none unless the vibration is ambient."""
        if not self.observation.ambient:
            return []
        try:
            healthy = self.model.healthy(self.structure, self.channels)
        except CannotTellError:
            return []
        return Lookback(self.observation, healthy, self.rows, self.band, self.past).blocks()

    @property
    def start(self) -> float:
        """Of the samples that the evidence comes from."""
        return self.blocks[0].start if self.blocks else self.observation.start

    @cached_property
    def recent(self) -> Observation:
        """The observation since the building last changed."""
        return self.observation.between(self.start, np.inf) or self.observation

    @cached_property
    def observed_modes(self) -> list[Mode]:
        """At all of the observation's channels."""
        if not self.blocks:
            return self.observation.modes(*self.band)
        try:
            blocks = [one.block for one in self.blocks]
            return modes_of_blocks(blocks, self.observation.spans[0][1], *self.band)
        except np.linalg.LinAlgError:  # Samples such as a ramp or a single spike.
            return []

    @cached_property
    def modes(self) -> list[Mode]:
        """As measured at the `channels`."""
        return [m.select(self.rows) for m in self.observed_modes if m.shape[self.rows].any()]

    @cached_property
    def leeway(self) -> Leeway:
        usual, reach = as_softening(self.weather.usual), as_softening(self.weather.reach)
        shaken = 0.0
        if self.model.shaking is not None and self.modes:
            shaken = softening_by_motion(shaking_of(self.modes), self.model.shaking)
        softer = max(shaken, 0.0)
        return Leeway(reach + max(-shaken, 0.0), usual + softer, reach + softer)

    def refit(self, modes: Sequence[Mode]) -> Refit:
        """The linear paths, fitted to such modes."""
        driven, model, leeway = self.observation.driven, self.model, self.leeway
        stiffer = (
            leeway.stiffer - as_softening(self.weather.reach) + as_softening(self.weather.usual)
        )
        conditions = Conditions(
            weather=max(leeway.usual, stiffer, _LEAST_WEATHER),
            known_soil=model.measured and model.fixed_base == driven,
            uneven=self.uneven,
        )
        fit = Refit(self.healthy, modes, driven, conditions)
        try:
            fit.diagnosis  # noqa: B018 (fitted here, so that the error has its reason)
        except np.linalg.LinAlgError as error:
            raise CannotTellError("the samples are too degenerate to be fitted") from error
        return fit

    @cached_property
    def _outcome(self) -> Refit | CannotTellError:
        try:
            first = self.expectation.frequencies.min()
            # A mode that is sampled too slowly shows at a lower frequency, as a loss would put it.
            if (rate := self.observation.rate) * USABLE_BAND < first:
                raise CannotTellError(
                    f"{rate:.3g} samples a second are too few for the mode at {first:.3g} Hz"
                )
            if not self.modes:
                raise CannotTellError(
                    "too little signal: no mode of the building stands out of the noise"
                )
            return self.refit(self.modes)
        except CannotTellError as error:
            return error

    @property
    def linear(self) -> Refit:
        """CannotTellError if there are no modes to compare."""
        if isinstance(self._outcome, CannotTellError):
            raise self._outcome
        return self._outcome

    @property
    def diagnosis(self) -> Diagnosis:
        return self.linear.diagnosis

    @cached_property
    def fit(self) -> Refit:
        """With the tanh layers that the window asks for."""
        scores = reduce(operator.add, (one.scores for one in self.blocks)) if self.blocks else None
        least = self.structure.monitor.threshold if self.model.located else np.inf
        return self.linear.trained(self._motion, least, scores)

    def _motion(self) -> Vibration:
        """The longest part of the evidence that has no gap, or the strongest if it is shaken."""
        observed, names = self.recent, self.observation.names
        if self.past and self.blocks:
            whole = self.past.observe(self.start, observed.end, names)
            observed = whole if whole and whole.names == names else observed
        longest = max(observed.spans, key=lambda one: one[1].duration)
        return (longest if self.blocks else observed.strongest or longest)[1].select(self.rows)

    def after_shaking(self) -> Self | None:
        """Of the calm that ends the observation, if it holds shaking and then such a calm."""
        calm = self.observation.after_shaking()
        return replace(self, observation=calm, past=None) if calm else None

    def before_change(self) -> Self | None:
        """Of the part of the observation that the evidence leaves out, if there is one."""
        earlier = self.observation.between(-np.inf, self.start)
        return replace(self, observation=earlier, past=None) if earlier else None
