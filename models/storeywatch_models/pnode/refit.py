"""Refits the networks to one window.

The loss is the window's likelihood. For the linear paths it is taken through the window's modes
and their errors, which leaves the load and the noise free. For a tanh layer it is taken line by
line, on the displacements and velocities that the smoother gives.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import signal

from storeywatch_models.building.expectation import Expectation, Prediction
from storeywatch_models.building.losses import Run, runs_between
from storeywatch_models.building.modal_evidence import ModalEvidence
from storeywatch_models.building.parameters import springs_of
from storeywatch_models.building.updating import GAIN_SPREAD
from storeywatch_models.diagnosis.causes import Causes, Conditions
from storeywatch_models.diagnosis.diagnose import Diagnosis
from storeywatch_models.diagnosis.starts import EVEN, evidence_of, hypotheses
from storeywatch_models.evidence.changes import Gauge
from storeywatch_models.modal.forced import forced_modes
from storeywatch_models.modal.modes import Mode
from storeywatch_models.pnode.networks import Layer, Networks
from storeywatch_models.pnode.scores import Scores
from storeywatch_models.pnode.smoother import Smoothed, Smoother, Spectrum
from storeywatch_models.signals.arrays import FloatArray, IntArray
from storeywatch_models.signals.vibration import Vibration

if TYPE_CHECKING:
    from storeywatch_models.pnode.module import Pnode

_MOST_LAYERS = 3
"""In one window, to bound the work."""
_ROUNDS = 2
"""In which the layers and then the linear paths are fitted to an earthquake."""
_LOWEST, _HIGHEST = 1 / 3.5, 1.25
"""Factors on the healthy frequencies between which modes are sought: from a loss of 92%."""
_SMOOTHERS = 2
"""That are kept: nearly all blocks have one length."""


def band_of(frequencies: Sequence[float]) -> tuple[float, float]:
    """Hz: where modes that had these frequencies may lie now."""
    return _LOWEST * min(frequencies), _HIGHEST * max(frequencies)


@dataclass(frozen=True)
class Healthy:
    """The prior at one set of sensors, with all that can be worked out before a window comes."""

    prior: Expectation
    measured: bool = True
    """Whether its modes were measured by these sensors, and are not a model's."""
    located: bool = True
    """Whether the storey model has the measured shapes."""
    isolators: tuple[int, ...] = ()
    groups: Sequence[Run] = ()
    """Runs of storeys that get an index of their own; by default those between the sensors."""
    margins: Mapping[Run, float] = field(default_factory=dict)
    """As `Causes` takes them."""
    _smoothers: dict[tuple[float, int], Smoother] = field(default_factory=dict, init=False)

    @cached_property
    def causes(self) -> Causes:
        building = self.prior.dynamics.building
        sensors, runs = building.sensors, []
        for direction in building.geometry.directions:
            if levels := set(sensors.levels[sensors.directions == direction].tolist()) - {0}:
                sensed = levels if self.located else set()
                runs += runs_between(direction, sensed, building.geometry.storeys)
        return Causes(building, self.groups or runs, self.located, self.isolators, self.margins)

    @cached_property
    def rows(self) -> list[Run]:
        """The storeys, in the order of `Smoothed`."""
        geometry = self.prior.dynamics.building.geometry
        return [Run(d, (s + 1,)) for d in geometry.directions for s in range(geometry.storeys)]

    @cached_property
    def stiffness(self) -> FloatArray:
        """(row,), N/m; infinite in a direction that has no working sensor."""
        known = dict(zip(self.causes.parts, self.causes.softening.stiffness, strict=True))
        return np.array([known.get(row, np.inf) for row in self.rows])

    def evidence(self, modes: Sequence[Mode], fixed_base: bool) -> ModalEvidence:
        return ModalEvidence(self.prior, modes, fixed_base, EVEN, self.located, self.measured)

    @cached_property
    def gauge(self) -> Gauge:
        """For a change of all storeys, of any one, of one side, or of a sensor's gain."""
        prior, causes = self.prior, self.causes
        own = self.evidence(prior.modes, prior.dynamics.fixed_base)
        own = replace(own, pairs=[(row, row) for row in prior.modelled.tolist()])
        slopes = own.against(np.zeros(own.size)).jacobian
        single = [
            c.kind in ("storey", "side", "sensor") and not c.directions[1:] for c in causes.rare
        ]
        shared = slopes[:, springs_of(causes.building).ravel()].sum(axis=1)
        ways = np.column_stack([shared, (causes.loading @ slopes.T)[single].T])
        ways /= np.linalg.norm(ways, axis=0) + np.finfo(float).tiny
        parts = np.split(ways, np.cumsum(own.blocks)[:-1])
        weights = [
            np.vstack([frequency / seen.error, seen.whitener.T @ shape])
            for seen, frequency, shape in zip(
                own.observations, parts[::2], parts[1::2], strict=True
            )
        ]
        return Gauge([prior.modes[row] for row in prior.modelled], np.array(weights))

    def scores(self, spectrum: Spectrum, order: IntArray) -> Scores:
        """Of a block of ambient vibration, about the healthy weights."""
        key = round(float(spectrum.frequencies[0]), 5), len(spectrum.frequencies)
        if key not in self._smoothers:
            state = self.prior.after(np.zeros(self.causes.building.places.size), False)
            self._smoothers[key] = Smoother(self.prior, state, order, spectrum.frequencies)
        smoother = self._smoothers[key] = self._smoothers.pop(key)
        if len(self._smoothers) > _SMOOTHERS:
            del self._smoothers[next(iter(self._smoothers))]
        return Scores.of(smoother.smooth(spectrum))


@dataclass(frozen=True)
class Refit:
    """The networks of one window."""

    healthy: Healthy
    modes: Sequence[Mode]
    driven: bool
    """Whether the measured ground motion is the load."""
    conditions: Conditions
    layers: dict[Run, Layer] = field(default_factory=dict)
    peaks: FloatArray | None = None
    """(row,), m: the greatest drifts, once `trained` has seen the window's motion."""

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """The linear paths, with their rivals. LinAlgError if the modes are degenerate."""
        evidence = self.healthy.evidence(self.modes, self.driven)
        # A design has not seen the sensors, which may be matched or as their maker left them.
        unmatched = [] if self.healthy.measured else [replace(self.conditions, gains=GAIN_SPREAD)]
        found = [
            one
            for conditions in (self.conditions, *unmatched)
            for one in hypotheses(evidence, self.healthy.causes, conditions)
        ]
        return Diagnosis(sorted(found, key=lambda one: -one.log_probability))

    @property
    def evidence(self) -> ModalEvidence:
        return evidence_of(self.diagnosis.best)

    @cached_property
    def state(self) -> Prediction:
        """The modes that the linear paths give."""
        return self.healthy.prior.after(self.diagnosis.best.posterior.change, self.driven)

    @property
    def networks(self) -> Networks:
        layers = {(run.direction, run.storeys[0]): layer for run, layer in self.layers.items()}
        return Networks(self.diagnosis.best.posterior.change, layers)

    def module(self) -> "Pnode":
        from storeywatch_models.pnode.module import Pnode  # loads torch

        return Pnode(self.healthy.prior, self.networks)

    def trained(
        self, motion: Callable[[], Vibration], least: float, scores: Scores | None = None
    ) -> Self:
        """With the tanh layers that the window asks for.

        A layer must vary its storey's stiffness by the share `least`. The `motion` is not read if
        the `scores` of its blocks ask for none.
        """
        bends = least * np.where(self._sways, self.healthy.stiffness, np.inf)
        if scores and scores.asking(bends) is None:
            return self._with(layers={}, peaks=scores.peaks)
        span = motion()
        spectrum, fit = Spectrum.of(span), self
        for _ in range(_ROUNDS if self.driven else 1):
            window = Smoother(self.healthy.prior, fit.state, span.order, spectrum.frequencies)
            layers, smoothed, peaks = _layers(window.smooth(spectrum), bends, self.driven)
            fit = self
            if layers and self.driven:
                fit = replace(self, modes=self._modes_beside(layers, smoothed, span, spectrum))
            if not (layers and fit.modes):
                return self._with(layers={}, peaks=peaks)
        return fit._with({self.healthy.rows[row]: one for row, one in layers.items()}, peaks)

    @property
    def _sways(self) -> list[bool]:
        """Whether each row has a drift to judge: in wind, nearly all is the first mode's."""
        seen, firsts = {row for row, _ in self.evidence.pairs}, self.healthy.prior.fundamentals
        return [self.driven or firsts.get(row.direction) in seen for row in self.healthy.rows]

    def _with(self, layers: dict[Run, Layer], peaks: FloatArray) -> Self:
        other = replace(self, layers=layers, peaks=peaks)
        vars(other)["diagnosis"] = self.diagnosis
        return other

    def _modes_beside(
        self, layers: dict[int, Layer], window: Smoothed, span: Vibration, spectrum: Spectrum
    ) -> list[Mode]:
        """Those of the linear paths alone: the layers' forces are taken as known loads."""
        count = span.samples.shape[1]
        forces = [one.force(window.drift[row], window.rate[row]) for row, one in layers.items()]
        loads = signal.resample(forces, round(count / spectrum.covered), axis=1)[:, :count]
        return forced_modes(span, *band_of(self.healthy.prior.frequencies.tolist()), list(loads))


def _layers(
    window: Smoothed, bends: FloatArray, at_rest: bool
) -> tuple[dict[int, Layer], Smoothed, FloatArray]:
    """By row, the one that asks most first; the window under them; each row's greatest drift."""
    layers: dict[int, Layer] = {}
    scores = Scores.of(window)
    while len(layers) < _MOST_LAYERS and (row := scores.asking(bends, at_rest)) not in (
        None,
        *layers,
    ):
        from storeywatch_models.pnode.training import train_layer  # loads torch

        assert row is not None
        layers[row], window = train_layer(window, scores, row, at_rest)
        scores = Scores.of(window)
    return layers, window, scores.peaks
