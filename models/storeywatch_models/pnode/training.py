"""Trains the linear paths by Levenberg-Marquardt on the exact solution of the ODE."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft

from storeywatch_models.fitting.least_squares import descend, inverse, stacked
from storeywatch_models.pnode import noise
from storeywatch_models.pnode.family import Family
from storeywatch_models.pnode.response import BandResponse, Forces
from storeywatch_models.pnode.spectra import ComplexArray, Spectrum, transform
from storeywatch_models.signals.arrays import FloatArray, IntArray

GAIN_SPREAD = 0.02
"""Standard deviation of a calibrated sensor's gain. If ignored, it would distort mode shapes."""
DELAY_SPREAD = 0.001
"""s: standard deviation of a sensor's clock error."""
SHARE_SPREAD = 1.0
"""Prior standard deviation of the share of the ground channel that is motion: in effect, free."""
MOST_SHARE = 1.2
"""The greatest such share that noise and the sensors' gains can account for."""
MOST_ROUNDS = 6
"""Each round estimates the noise and then the unknowns."""
SETTLED = 3.0
"""A round that lowers the cost by less has moved no unknown by two standard errors."""
LOOSE_FORCES = 30.0
"""The first stage allows unmeasured forces of this many times the response's power. The cost is
then close to a regression on the equation of motion, with no narrow valleys at the resonances."""
LOOSE_NOISE = 0.01
"""The sensor noise assumed until it has been estimated, as a share of a channel's mean power."""


@dataclass(frozen=True)
class Problem:
    """Its unknowns are the family's weights, then each channel's log gain, then its delay."""

    spectrum: Spectrum
    family: Family
    forces: Forces
    levels: Sequence[FloatArray] = ()
    """The noise variances in each band, as in `noise`."""
    whiteners: Sequence[ComplexArray] | None = None
    """For each band. With None they follow the model, which widens the basin but biases the fit."""
    sensor_spread: tuple[float, float] = (GAIN_SPREAD, DELAY_SPREAD)

    @classmethod
    def linear(cls, spectrum: Spectrum, family: Family) -> "Problem":
        across, lines = np.zeros((len(family.left), 0)), np.zeros((spectrum.lines.stop, 0), complex)
        return cls(spectrum, family, Forces(across, lines))

    @property
    def spread(self) -> FloatArray:
        return np.append(self.family.spread, np.repeat(self.sensor_spread, len(self.spectrum.dofs)))

    def responses(self, unknowns: FloatArray) -> list[BandResponse]:
        weights, sensors = np.split(unknowns, [len(self.family.spread)])
        matrices = self.family.base + self.family.change(weights)
        return [
            BandResponse(self.spectrum, band, matrices, sensors.reshape(2, -1), self.forces)
            for band in self.spectrum.bands
        ]


class Trial:
    """One value of the unknowns, with the drives that suit it best (variable projection)."""

    def __init__(self, problem: Problem, unknowns: FloatArray) -> None:
        self.problem, self.unknowns = problem, unknowns.copy()
        self.weights = self.unknowns[: len(problem.family.spread)]
        np.clip(self.weights, *problem.family.limits, out=self.weights)
        self.responses = problem.responses(self.unknowns)
        self.whiteners = problem.whiteners or [
            noise.whitener(*pair) for pair in zip(self.responses, problem.levels, strict=True)
        ]
        bases = [response.to_drives() for response in self.responses]
        self._shared = bases[0].shape[2] - 1
        solution = self._best_drives(bases)
        self.shares = solution[self._shared :]
        """(band,): of the ground channel that is motion. Its noise would bias a share of one."""
        self.drives = [np.r_[solution[: self._shared], share] for share in self.shares]
        self.residuals = [
            response.band.measured - basis @ drives
            for response, basis, drives in zip(self.responses, bases, self.drives, strict=True)
        ]
        self.whitened = [
            (white @ residual[..., None])[..., 0]
            for white, residual in zip(self.whiteners, self.residuals, strict=True)
        ]
        prior_residuals = np.r_[self.unknowns / problem.spread, (self.shares - 1) / SHARE_SPREAD]
        self.cost = float(
            sum(np.vdot(r, r).real for r in self.whitened) + prior_residuals @ prior_residuals
        )

    def moved(self, step: FloatArray) -> "Trial":
        return Trial(self.problem, self.unknowns + step)

    def places(self, band: int, before: int) -> IntArray:
        """Where a band's own columns lie among `before` unknowns, the drives and all shares."""
        return np.append(np.arange(before + self._shared), before + self._shared + band)

    def _best_drives(self, bases: list[ComplexArray]) -> FloatArray:
        precision = np.r_[np.zeros(self._shared), np.full(len(bases), SHARE_SPREAD**-2)]
        normal, gradient = np.diag(precision), precision.copy()  # the shares' prior mean is one
        for band, (basis, white) in enumerate(zip(bases, self.whiteners, strict=True)):
            measured = self.responses[band].band.measured
            columns = stacked(white @ basis, white @ measured[..., None])
            products, places = columns.T @ columns, self.places(band, 0)
            normal[np.ix_(places, places)] += products[:-1, :-1]
            gradient[places] += products[:-1, -1]
        return np.asarray(inverse(normal) @ gradient)

    def states(self, band: int, *, corrected: bool) -> ComplexArray:
        """As `BandResponse.states`; if `corrected`, drawn towards the measurements."""
        response, likeliest = self.responses[band], None
        if corrected:
            likeliest = noise.likeliest_noise(
                response, self.problem.levels[band], self.whiteners[band], self.residuals[band]
            )
        return response.states(self.drives[band], likeliest)

    def trajectory(self) -> FloatArray:
        """[x; x'], (time, 2·dof), as the model and the measurements together have it."""
        spectrum, bands = self.problem.spectrum, range(len(self.responses))
        lines = np.vstack([np.hstack([*self.states(band, corrected=True)[:2]]) for band in bands])
        s = np.concatenate([band.s for band in spectrum.bands])[:, None]
        change = self.drives[0][-3 - lines.shape[1] : -3]
        # Without the ramp from its first value to its last, a state is periodic and does not ring.
        periodic = spectrum.series(lines + change / s)
        ramp = np.linspace(-0.5, 0.5, len(periodic) + 1)[:, None] * change
        # The ramp's lines below the bands were never taken out, so they must not be put back.
        slow = transform(ramp, spectrum.rate)[: spectrum.lines.start]
        periodic -= fft.irfft(slow, len(periodic), axis=0) * spectrum.rate
        return np.asarray(np.vstack([periodic, periodic[:1]]) + ramp)

    def columns(self, band: int) -> ComplexArray:
        """(line, channel, unknowns and drives): the whitened derivatives of the response."""
        return np.dstack(self._blocks(band))

    def _blocks(self, band: int) -> list[ComplexArray]:
        response = self.responses[band]
        states = self.states(band, corrected=self.problem.whiteners is None)
        predicted = response.band.measured - self.residuals[band]
        # A gain or a delay moves one channel alone, so whitening it needs no matrix product.
        white = self.whiteners[band]
        by_gain = white * predicted[:, None, :]
        by_delay = -response.band.s[:, None, None] * by_gain
        by_weights = white @ response.to_weights(self.problem.family, states)
        return [by_weights, by_gain, by_delay, white @ response.to_drives()]

    @cached_property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        """JᵀJ and Jᵀr, over unknowns, drives and shares."""
        count, bands = len(self.unknowns), len(self.responses)
        precision = np.r_[
            self.problem.spread**-2, np.zeros(self._shared), np.full(bands, SHARE_SPREAD**-2)
        ]
        normal = np.diag(precision)
        gradient = -precision * np.r_[self.unknowns, np.zeros(self._shared), self.shares - 1]
        for band in range(bands):
            columns, places = stacked(*self._blocks(band)), self.places(band, count)
            normal[np.ix_(places, places)] += columns.T @ columns
            gradient[places] += stacked(self.whitened[band][..., None])[:, 0] @ columns
        return normal, gradient

    @property
    def deviance(self) -> float:
        """Minus twice the log likelihood: unlike `cost`, it compares fits with unlike noise."""
        log_determinant = sum(np.log(np.abs(np.einsum("lcc->lc", w))).sum() for w in self.whiteners)
        return self.cost - 4 * float(log_determinant)

    surprise = deviance
    """Its name in release 0.1."""

    @property
    def ground_error(self) -> float:
        """How far the shares are from one where the ground drives most; large if it is filtered."""
        driven = [
            np.sum(np.abs(r.to_ground * r.band.ground[:, None]) ** 2) * max(abs(share), 1.0) ** 2
            for r, share in zip(self.responses, self.shares, strict=True)
        ]
        return float(np.abs(self.shares - 1) @ driven / (sum(driven) + 1e-300))

    @cached_property
    def own_power(self) -> float:
        """The channels' mean power, less any that is only the ground's motion passed on.

        An absolute displacement is mostly that, and any model would explain it.
        """
        pairs = zip(self.responses, self.drives, strict=True)
        relative = np.vstack([r.without_ground(np.r_[drives[:-1], 1.0]) for r, drives in pairs])
        return float(np.mean(np.abs(relative) ** 2, axis=0).clip(1e-12, 1.0).mean())

    @property
    def explained(self) -> float:
        """The share of `own_power` that the ground and the initial state explain.

        A ground channel that would have to be reversed or amplified earns no credit for that, and
        neither does a model that has run into a limit.
        """
        if (self.weights == self.problem.family.limits).any():
            return 0.0
        left = []
        for response, residual, share in zip(
            self.responses, self.residuals, self.shares, strict=True
        ):
            excess = (share - np.clip(share, 0.0, MOST_SHARE)) * response.band.ground[:, None]
            left.append(residual + excess * response.to_ground)
        return max(0.0, 1 - float(np.mean(np.abs(np.vstack(left)) ** 2)) / self.own_power)


def loosened(problem: Problem, weights: FloatArray) -> Trial:
    """The trial of `weights` with fixed sensors, and with every misfit put down to forces."""
    channels, storeys = len(problem.spectrum.dofs), len(problem.family.left)
    unknowns = np.r_[weights, np.zeros(2 * channels)]
    sources = np.vstack([response.to_noise() for response in problem.responses(unknowns)])
    reach = np.mean(np.abs(sources) ** 2, axis=(0, 1))
    forces = np.full(storeys, LOOSE_FORCES / reach[1:].sum())
    levels = [np.r_[np.full(channels, LOOSE_NOISE), 1 / reach[0], forces]]
    levels *= len(problem.spectrum.bands)
    fixed = (1e-9, 1e-9)
    return Trial(replace(problem, levels=levels, whiteners=None, sensor_spread=fixed), unknowns)


def approach(spectrum: Spectrum, family: Family, starts: Sequence[FloatArray]) -> FloatArray:
    """Weights near the best, found from any of `starts`, each (weight,), however far off."""
    first = loosened(Problem.linear(spectrum, family), starts[0])
    sensors = first.unknowns[len(family.spread) :]
    trials = [first, *(Trial(first.problem, np.r_[start, sensors]) for start in starts[1:])]
    return min((descend(trial, 15, 0.3) for trial in trials), key=lambda end: end.cost).weights


def unfitted(spectrum: Spectrum, family: Family, weights: FloatArray) -> Trial:
    """The trial of `weights` with nominal sensors, and with as much noise as there is signal."""
    problem = Problem.linear(spectrum, family)
    unknowns = np.r_[weights, np.zeros(2 * len(spectrum.dofs))]
    levels = [noise.even_levels(r, r.band.measured) for r in problem.responses(unknowns)]
    return Trial(replace(problem, levels=levels), unknowns)


def train(spectrum: Spectrum, family: Family, weights: FloatArray) -> Trial:
    """The likeliest unknowns near `weights`, with the noise that they leave."""
    trial = unfitted(spectrum, family, weights)
    for _ in range(2):
        trial = descend(reweighted(trial, afresh=True, frozen=False), 6, 2.0)
    return _converged(trial)


def _converged(trial: Trial) -> Trial:
    """Estimates noise and unknowns in turn, until the unknowns gain no more from it."""
    for number in range(MOST_ROUNDS):
        start = reweighted(trial, afresh=number == 0, frozen=True)
        trial = descend(start, 8, 0.3)
        if number and start.cost - trial.cost < SETTLED:
            break
    return trial


def reweighted(trial: Trial, *, afresh: bool, frozen: bool) -> Trial:
    """The same unknowns under the noise levels that their residuals show."""
    levels, whiteners = [], []
    for response, old, residual in zip(
        trial.responses, trial.problem.levels, trial.residuals, strict=True
    ):
        # A level that has fallen to nothing would take many passes to come back.
        start = noise.even_levels(response, residual) if afresh else old
        levels.append(noise.refined(response, start, residual))
        if frozen:
            whiteners.append(noise.whitener(response, levels[-1]))
    problem = replace(trial.problem, levels=levels, whiteners=whiteners or None)
    return Trial(problem, trial.unknowns)
