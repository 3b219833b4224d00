"""Fits one guess at a building to measured modes, without knowing which mode is which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.modal_evidence import ModalEvidence, Tolerance
from storeywatch_models.building.model import TWIST
from storeywatch_models.building.parameters import Parameter
from storeywatch_models.building.posterior import Posterior
from storeywatch_models.modal.modes import Mode
from storeywatch_models.modal.pairing import odds, pair, prominence

_ROUGH = Tolerance(frequency=0.02, shape=0.06, of_change=0.0, pairing=(0.06, 0.35))
CLOSE = Tolerance(frequency=0.004, shape=0.012, of_change=0.0, pairing=(0.03, 0.2))
"""The fit tightens in two steps, so that a wrong pair in the first guess does not hold it."""
_STAGED = replace(_ROUGH, pairing=CLOSE.pairing)
"""A stage is fitted roughly, but the fit before it has told it where to pair."""
_HEADROOM = 1.3
"""Times the highest measured frequency: model modes above it can be none of the measured ones."""
_FIRST_STAGE, _STAGE = 1.7, 1.3
"""Times the highest first mode, and then times the lowest mode that is left: how far a stage
reaches. The second sway modes lie beyond the first."""


@dataclass(frozen=True)
class Matching:
    guess: Dynamics
    parameters: Sequence[Parameter]
    modes: Sequence[Mode]
    """Measured, ascending."""
    fundamentals: Mapping[int, int]
    """The place of each direction's first mode."""

    def at_once(self) -> Posterior:
        """With every mode paired from the start, which suits a guess that is near."""
        first = self._first(np.inf)
        return self._finished(self._extended(first, _ROUGH, np.inf), first)

    def by_stages(self) -> Posterior:
        """From the lowest modes up: each fit says where the next modes must lie. Where sway and
        twist interleave, no guess is near enough to pair the high ones."""
        top = max(self.modes[at].frequency for at in self.fundamentals.values())
        fit = first = self._first(_FIRST_STAGE * top)
        for mode in self.modes:
            if mode.frequency > top:
                top = _STAGE * mode.frequency
                fit = self._extended(fit, _STAGED, top)
        return self._finished(fit, first)

    @cached_property
    def _guessed(self) -> ModalEvidence:
        own = Expectation.of_model(self.guess, 0.0, _HEADROOM * self.modes[-1].frequency)
        evidence = ModalEvidence(own, self.modes, self.guess.fixed_base, _ROUGH)
        return evidence.revised(np.zeros(evidence.size))

    def _first(self, top: float) -> Posterior:
        """Fitted to the modes below `top` Hz. The first modes are paired whatever their shapes,
        as the guess does not mix sway with twist."""
        evidence = self._guessed
        shares = self.guess.shares[evidence.expectation.numbers]
        firsts = {
            int(np.argmax(shares[:, d] > 0.5)): at
            for d, at in sorted(self.fundamentals.items(), reverse=True)
        }
        others = {
            row: at
            for row, at in evidence.pairs
            if at not in firsts.values() and self.modes[at].frequency < top
        }
        paired = replace(evidence, pairs=sorted((others | firsts).items()), _known={})
        return Posterior.at_rest(paired, self.parameters).fitted(rounds=0)

    def _finished(self, fit: Posterior, first: Posterior) -> Posterior:
        """The `first` fit stands if the first modes' shapes are like no building's."""
        for _ in range(2):
            fit = self._extended(fit, CLOSE, np.inf)
        assert isinstance(fit.evidence, ModalEvidence)
        sway = {at for direction, at in self.fundamentals.items() if direction != TWIST}
        return fit if sway <= {at for _, at in fit.evidence.pairs} else first

    def _extended(self, fit: Posterior, tolerance: Tolerance, top: float) -> Posterior:
        """Fitted to the modes below `top` Hz, each paired within what `fit` leaves open."""
        modes, start, origin = self.modes, self.guess.building, fit.change.copy()
        origin[start.places.gains] = 0.0
        dynamics = replace(self.guess, building=start.changed(origin))
        own = Expectation.of_model(dynamics, 0.0, _HEADROOM * min(top, modes[-1].frequency))
        if not own.modes:
            return fit
        slopes = dynamics.derivatives(own.numbers)
        flat = fit.free.loading @ slopes.reshape(-1, len(origin)).T
        slopes = flat.T.reshape(*slopes.shape[:2], -1)
        turns = slopes[:, 1:] * own.scales[:, None, None]
        slopes[:, 1:] = turns - own.shapes[..., None] * (own.shapes[:, None] @ turns)
        variances = np.sum(slopes @ fit.covariance * slopes, axis=2)
        # A planar model never learns what a sensor reads across a mode.
        least = tolerance.pairing[0], (tolerance if start.geometry.plan else _ROUGH).pairing[1]
        frequency = np.sqrt(least[0] ** 2 + variances[:, 0])
        shape = np.sqrt(least[1] ** 2 + variances[:, 1:].sum(axis=1))
        table = odds(own.frequencies, own.shapes, modes, frequency, shape)
        table += prominence(own.modes, modes)
        table[:, [mode.frequency > top for mode in modes]] = -np.inf
        if not (pairs := pair(table)[0]):
            return fit
        base = dynamics.fixed_base
        evidence = ModalEvidence(own, modes, base, tolerance, pairs=pairs, origin=origin)
        return replace(fit, evidence=evidence).fitted(rounds=0)
