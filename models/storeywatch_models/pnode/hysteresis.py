"""Trains a yielding storey's network, and with it restores the drift that integration blurs.

The storey's shear needs no integration, and its law ties each step of the shear to a step of the
drift. So the law's weights and the slow error of the drift are fitted together, starting from the
drift that `restore_drift` gives with no law. Autograd gives every derivative of the law, for all
steps of the record at once.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from scipy import linalg, ndimage
from torch import Tensor

from storeywatch_models.fitting.least_squares import descend, inverse
from storeywatch_models.pnode import storey_law
from storeywatch_models.signals.arrays import FloatArray, IntArray
from storeywatch_models.signals.drift import high_passed
from storeywatch_models.signals.permanent_set import Restored, residual_of, restore_drift
from storeywatch_models.signals.storey import StoreyMotion, at_rest

_STEPS_A_CYCLE = 30
"""The law is fitted at this many steps a cycle of the first mode, and so six of the third."""
_MOST_STEPS = 6000
"""A long record gets longer steps, to bound the work."""
_LINEAR_ITERATIONS, _FIRST_ITERATIONS, _ITERATIONS = 2, 15, 6
"""Levenberg-Marquardt steps for the linear law, for the whole law, and in each joint round."""
_SPANS = (0.5, 0.25, 0.1, 0.1)
"""Cycles of the first mode over which each joint round averages the law's error."""
_LINEAR_SPAN = 2.0
"""The same for the linear law, whose stiffness must come from the cycles that stayed elastic."""
_CORRELATED = 2.0
"""Each step's error is multiplied by this, since a law errs alike for about four steps."""
_LEAST_LAW_ERROR = 0.03
"""The least error of a law, as a share of the force's elastic step."""
_WEIGHT_SPREAD = 3.0
"""The prior's standard deviation for each weight, on inputs and outputs that peak near one."""
_LOAD_SPREAD = 0.3
"""Likewise, for the share of the force that is damping or another load."""


class StoreyLaw(Protocol):
    """A module such as `storey_law`. Its first weight is the elastic stiffness."""

    def linear_weights(self, stiffness: float) -> FloatArray: ...

    def force_change(
        self, weights: Tensor, force: Tensor, drift: Tensor, step: Tensor, extremes: Tensor
    ) -> Tensor: ...


class _Problem:
    """What stays fixed in training, with drift and force scaled to peak near one.

    The unknowns are the drift's corrections, the force's corrections, and the law's weights.
    """

    def __init__(self, motion: StoreyMotion, law: StoreyLaw) -> None:
        self.law, rate, count = law, motion.rate, len(motion.difference)
        self.stride = max(1, int(rate / (_STEPS_A_CYCLE * motion.frequency)), count // _MOST_STEPS)
        self.cycle = max(2, round(rate / motion.frequency / self.stride))
        sway = high_passed(motion.difference, rate, motion.frequency / 4)
        self.length, self.strength = np.abs(sway).max(), np.abs(motion.shear).max()
        self.shear = motion.shear / self.strength
        stiffness = float(np.std(np.diff(self.shear)) / np.std(np.diff(sway / self.length)))
        self._prepare_force(motion, sway)

        restored = restore_drift(motion)
        self.rough_drift = restored.drift / self.length
        self.drift_basis = linalg.solve_triangular(restored.whitener, restored.basis.T, trans="T").T
        self.drift_basis /= self.length
        weights = law.linear_weights(stiffness)
        sizes = self.drift_basis.shape[1], self.force_basis.shape[1], len(weights)
        self.cuts = np.cumsum(sizes[:2])
        self.start = np.r_[np.zeros(self.cuts[1]), weights]
        self.spread = np.repeat([1.0, _LOAD_SPREAD, _WEIGHT_SPREAD], sizes)

    def _prepare_force(self, motion: StoreyMotion, sway: FloatArray) -> None:
        """The first two corrections of the force are damping, and the rest are other loads."""
        steps = np.diff(self.shear)
        # A load must not be able to cancel the shear, which would leave nothing to fit.
        along = steps @ np.diff(motion.loads, axis=0) / (steps @ steps)
        loads = motion.loads - np.outer(self.shear, along)
        loads = loads[:, loads.std(axis=0) > 1e-3 * motion.loads.std(axis=0)]
        momentum = high_passed(motion.momentum, motion.rate, motion.frequency / 8)
        basis = np.column_stack([np.gradient(sway), momentum, loads])
        self.force_basis = basis / np.maximum(np.abs(basis).max(axis=0), np.finfo(float).tiny)


def _misfits(law: StoreyLaw, weights: Tensor, steps: Tensor) -> Tensor:
    """(step,): the law's change of force less the measured one.

    `steps` is (step, 6): the drift before and after, its extremes so far, and both forces.
    """
    drift, next_drift, _, _, force, next_force = steps.unbind(-1)
    middle = (force + next_force) / 2, (drift + next_drift) / 2
    change = law.force_change(weights, *middle, next_drift - drift, steps[:, 2:4])
    return change - (next_force - force)


@dataclass
class _Trial:
    """One value of the unknowns, and how well the law then fits each step."""

    problem: _Problem
    unknowns: FloatArray
    errors: FloatArray | float
    """(step,): the standard deviation of each step's misfit."""
    held: slice | IntArray
    """The unknowns that may not move."""

    def __post_init__(self) -> None:
        problem = self.problem
        of_drift, of_force, self.weights = np.split(self.unknowns, problem.cuts)
        self.drift = problem.rough_drift + problem.drift_basis @ of_drift
        self.force = problem.shear + problem.force_basis @ of_force
        at = np.arange(0, len(self.drift), problem.stride)
        furthest = [_furthest(sign * self.drift)[at[:-1]] for sign in (-1, 1)]
        self.places = [at[:-1], at[1:], *furthest]
        columns = [self.drift[place] for place in self.places]
        self.steps = np.column_stack([*columns, self.force[at[:-1]], self.force[at[1:]]])
        weights, steps = torch.tensor(self.weights), torch.tensor(self.steps)
        self.misfits = _misfits(problem.law, weights, steps).numpy()
        self.residuals = -self.misfits / self.errors
        self.prior_residuals = (problem.start - self.unknowns) / problem.spread
        self.cost = float(
            self.residuals @ self.residuals + self.prior_residuals @ self.prior_residuals
        )

    def moved(self, step: FloatArray) -> "_Trial":
        return replace(self, unknowns=self.unknowns + step)

    @cached_property
    def jacobian(self) -> FloatArray:
        """(step, unknown), of the misfits over their errors."""
        problem = self.problem
        steps = torch.tensor(self.steps, requires_grad=True)
        # Each step has its own view of the weights, so one backward pass serves them all.
        weights = torch.tensor(self.weights, requires_grad=True).expand(len(steps), -1)
        total = _misfits(problem.law, weights, steps).sum()
        of_law, by_step = torch.autograd.grad(total, [weights, steps])
        slopes = by_step.numpy().T[..., None]
        of_drift = sum(slopes[n] * problem.drift_basis[at] for n, at in enumerate(self.places))
        of_force = sum(slopes[4 + n] * problem.force_basis[self.places[n]] for n in (0, 1))
        columns = np.column_stack([of_drift, of_force, of_law.numpy()])
        return np.asarray(columns / np.reshape(self.errors, (-1, 1)))

    @property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        spread, columns = self.problem.spread, self.jacobian
        normal = columns.T @ columns + np.diag(spread**-2)
        gradient = self.residuals @ columns + self.prior_residuals / spread
        normal[self.held], normal[:, self.held], gradient[self.held] = 0.0, 0.0, 0.0
        return normal, gradient

    def reweighted(self, cycles: float) -> "_Trial":
        """With each step's error taken from the misfits around it, so that slips count little."""
        squares = self.misfits**2
        cycle, stiffness = self.problem.cycle, self.unknowns[self.problem.cuts[1]]
        elastic = (stiffness * (self.steps[:, 1] - self.steps[:, 0])) ** 2
        noise = np.quantile(ndimage.uniform_filter1d(squares, 2 * cycle), 0.05)
        least = noise + _LEAST_LAW_ERROR**2 * ndimage.uniform_filter1d(elastic, cycle)
        local = ndimage.gaussian_filter1d(squares, cycles * cycle)
        return replace(self, errors=_CORRELATED * np.sqrt(np.abs(local + least) + 1e-14))


def _furthest(values: FloatArray) -> IntArray:
    """(time,): where the greatest value so far lies."""
    records = values >= np.maximum.accumulate(values)
    return np.maximum.accumulate(np.where(records, np.arange(len(values)), 0))


def fit_hysteresis(motion: StoreyMotion, law: StoreyLaw = storey_law) -> Restored:
    """Of a storey whose record starts before it yields, and ends after."""
    problem = _Problem(motion, law)
    slow = np.arange(problem.cuts[0])
    nonlinear = np.arange(problem.cuts[1] + 1, len(problem.start))
    start = _Trial(problem, problem.start, 1.0, held=np.r_[slow, nonlinear])
    linear = descend(start.reweighted(_LINEAR_SPAN), _LINEAR_ITERATIONS, 0.1)
    # All steps weigh the same at first. Otherwise a brief slip would stay an outlier, unlearnt.
    even = _CORRELATED * float(np.sqrt(np.mean(linear.misfits**2)))
    learnt = descend(replace(linear, errors=even, held=slow), _FIRST_ITERATIONS, 0.1)
    trial = replace(learnt, held=slice(0))
    for cycles in _SPANS:
        trial = descend(trial.reweighted(cycles), _ITERATIONS, 0.1)
    damping = problem.force_basis[:, :2] @ trial.unknowns[problem.cuts[0] :][:2]
    drift = trial.drift * problem.length
    error = _error(trial.reweighted(_SPANS[-1]), at_rest(motion)) * problem.length
    force = (problem.shear + damping) * problem.strength
    return Restored(drift, force, residual_of(motion, drift, error))


def _error(trial: _Trial, weights: FloatArray) -> float:
    """The standard deviation of the drift's sum with those `weights`, (time,)."""
    problem = trial.problem
    gradient = np.zeros(len(trial.unknowns))
    gradient[: problem.cuts[0]] = weights @ problem.drift_basis
    influence = inverse(trial.equations[0]) @ gradient
    # A law errs the same way for a while, so neighbouring steps are not independent evidence.
    scores = (trial.jacobian @ influence) * trial.residuals
    clustered = np.sum(np.convolve(scores, np.ones(problem.cycle)) ** 2) / problem.cycle
    return float(np.sqrt(gradient @ influence + max(0.0, clustered - scores @ scores)))
