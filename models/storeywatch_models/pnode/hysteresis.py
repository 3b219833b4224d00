"""Trains a yielding storey's network, and with it restores the drift that integration blurs.

The storey's shear needs no integration, and its law ties each step of the shear to a step of the
drift. So the law's weights and the slow error of the drift are fitted together: the law holds the
error wherever the storey behaves predictably, and the noise's own prior bridges the rest.
Autograd gives every derivative of the law, for all steps of the record at once.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import linalg, ndimage
from torch import Tensor
from torch.func import functional_call, grad, vmap

from storeywatch_models.fitting.least_squares import descend, inverse
from storeywatch_models.pnode.storey_law import StoreyLaw
from storeywatch_models.signals.arrays import FloatArray, IntArray
from storeywatch_models.signals.drift import high_passed
from storeywatch_models.signals.integration_error import integration_error
from storeywatch_models.signals.storey import StoreyMotion

_STEPS_A_CYCLE = 30
"""Of the first mode. The third mode then still has six."""
_MOST_STEPS = 6000
"""To bound the work on a long record."""
_LINEAR_ROUNDS, _FIRST_ITERATIONS, _ITERATIONS = 3, 15, 6
"""Each round estimates the law's error afresh, and then iterates Levenberg-Marquardt."""
_SPANS = (0.5, 0.25, 0.1, 0.1)
"""Cycles of the first mode over which each round averages the law's error."""
_CORRELATED = 2.0
"""Times each step's error, since a law errs alike for about four steps."""
_LEAST_LAW_ERROR = 0.03
"""Of an elastic step of the force. No law of a real storey is trusted further."""
_WEIGHT_SPREAD = 3.0
"""The prior's standard deviation for each weight, on inputs and outputs that peak near one."""
_LOAD_SPREAD = 0.3
"""Likewise, for the share of the force that is damping or another load."""
_AT_REST = 4
"""Cycles of the first mode at either end of the record that give the position at rest."""
_SETTLING = 0.02
"""Of the peak drift: one standard deviation of how far a storey settles after the record ends."""


@dataclass(frozen=True)
class Hysteresis:
    drift: FloatArray
    """(time,), m, from where the storey stood at first."""
    force: FloatArray
    """(time,), N: the shear, less the viscous damping that was fitted."""
    residual: float
    """m: the permanent drift."""
    residual_error: float
    """m, one standard deviation."""
    explained: float
    """Of the force's variance that a linear storey leaves, the share that the network explains."""

    @property
    def secant(self) -> float:
        """Peak force over peak drift, as a share of the stiffness before half of that force."""
        peak, size = np.abs(self.drift).argmax(), np.abs(self.force)
        early = slice(int(np.argmax(size > size.max() / 2)) + 2)
        force, drift = np.diff(self.force[early]), np.diff(self.drift[early])
        return float(size.max() / abs(self.drift[peak]) * (force @ drift) / (force @ force))

    @property
    def energy(self) -> float:
        """J dissipated in the loops."""
        return float(np.trapezoid(self.force, self.drift))


class _Problem:
    """What stays fixed in training, with drift and force scaled to peak near one.

    The unknowns are the drift's corrections, the force's corrections, and the law's weights.
    """

    def __init__(self, motion: StoreyMotion) -> None:
        rate, count = motion.rate, len(motion.difference)
        self.stride = max(1, int(rate / (_STEPS_A_CYCLE * motion.frequency)), count // _MOST_STEPS)
        self.cycle = max(2, round(rate / motion.frequency / self.stride))
        sway = high_passed(motion.difference, rate, motion.frequency / 4)
        self.length, self.strength = np.abs(sway).max(), np.abs(motion.shear).max()
        self.shear = motion.shear / self.strength
        stiffness = float(np.std(np.diff(self.shear)) / np.std(np.diff(sway / self.length)))
        self.law = StoreyLaw(stiffness)
        self._prepare_force(motion, sway)

        error = integration_error(motion.difference, rate, motion.integrations)
        elastic = self.shear / stiffness * self.length
        rough = np.linalg.lstsq(error.basis, motion.difference - elastic)[0]
        self.rough_drift = (motion.difference - error.basis @ rough) / self.length
        # Only the slow part of a leak matters. The rest could be mistaken for the storey's sway.
        leaks = motion.leaks - high_passed(motion.leaks, rate, motion.frequency / 2)
        self.drift_basis = -np.column_stack([error.basis, leaks / self.length])
        weights = torch.nn.utils.parameters_to_vector(self.law.parameters()).detach().numpy()
        sizes = self.drift_basis.shape[1], self.force_basis.shape[1], len(weights)
        self.cuts = np.cumsum(sizes[:2])
        self.start = np.r_[np.zeros(self.cuts[1]), weights]
        self.prior = linalg.block_diag(
            error.whitener * self.length,
            np.eye(motion.leaks.shape[1]),
            np.eye(sizes[1]) / _LOAD_SPREAD,
            np.eye(sizes[2]) / _WEIGHT_SPREAD,
        )
        self.expected = self.prior @ self.start
        self.expected[: len(error.whitener)] = -error.whitener @ rough
        # The storey starts at zero drift, but for what its load explains.
        first = slice(self.cycle * self.stride)
        anchor = np.zeros(len(self.start))
        anchor[: sizes[0]] = self.drift_basis[first].mean(axis=0)
        lean = np.mean(self.rough_drift[first] - elastic[first] / self.length)
        self.prior = np.vstack([self.prior, 1e3 * anchor])
        self.expected = np.r_[self.expected, -1e3 * lean]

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

    def weights(self, unknowns: FloatArray) -> dict[str, Tensor]:
        named = dict(self.law.named_parameters())
        parts = torch.tensor(unknowns[self.cuts[1] :]).split([w.numel() for w in named.values()])
        return {name: part.view_as(named[name]) for name, part in zip(named, parts, strict=True)}

    def misfit(self, weights: dict[str, Tensor], step: Tensor) -> Tensor:
        """The law's change of force less the measured one. `step` is (..., 6), as in `_Trial`."""
        drift, next_drift, _, _, force, next_force = step.unbind(-1)
        middle = (force + next_force) / 2, (drift + next_drift) / 2
        inputs = (*middle, next_drift - drift, step[..., 2:4])
        change: Tensor = functional_call(self.law, weights, inputs)
        return change - (next_force - force)


@dataclass
class _Trial:
    """One value of the unknowns, and how well the law then fits each step."""

    problem: _Problem
    unknowns: FloatArray
    errors: FloatArray | float
    """(step,): the standard deviation of each step's misfit."""
    held: slice
    """The unknowns that may not move."""

    def __post_init__(self) -> None:
        problem = self.problem
        of_drift, of_force, _ = np.split(self.unknowns, problem.cuts)
        self.drift = problem.rough_drift + problem.drift_basis @ of_drift
        self.force = problem.shear + problem.force_basis @ of_force
        at = np.arange(0, len(self.drift), problem.stride)
        furthest = [_furthest(sign * self.drift)[at[:-1]] for sign in (-1, 1)]
        self.places = [at[:-1], at[1:], *furthest]
        columns = [self.drift[place] for place in self.places]
        self.steps = np.column_stack([*columns, self.force[at[:-1]], self.force[at[1:]]])
        self.misfits = problem.misfit(problem.weights(self.unknowns), torch.tensor(self.steps))
        self.residuals = -self.misfits.numpy() / self.errors
        self.unlikely = problem.expected - problem.prior @ self.unknowns
        self.cost = float(self.residuals @ self.residuals + self.unlikely @ self.unlikely)

    def moved(self, step: FloatArray) -> "_Trial":
        return replace(self, unknowns=self.unknowns + step)

    @cached_property
    def jacobian(self) -> FloatArray:
        """(step, unknown), of the misfits over their errors."""
        problem = self.problem
        each_step = vmap(grad(problem.misfit, argnums=(0, 1)), in_dims=(None, 0))
        by_weights, by_step = each_step(problem.weights(self.unknowns), torch.tensor(self.steps))
        of_law = torch.column_stack([w.reshape(len(self.steps), -1) for w in by_weights.values()])
        slopes = by_step.numpy().T[..., None]
        of_drift = sum(slopes[n] * problem.drift_basis[at] for n, at in enumerate(self.places))
        of_force = sum(slopes[4 + n] * problem.force_basis[self.places[n]] for n in (0, 1))
        columns = np.column_stack([of_drift, of_force, of_law.numpy()])
        return np.asarray(columns / np.reshape(self.errors, (-1, 1)))

    @property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        prior, columns = self.problem.prior, self.jacobian
        normal = columns.T @ columns + prior.T @ prior
        gradient = self.residuals @ columns + self.unlikely @ prior
        normal[self.held], normal[:, self.held], gradient[self.held] = 0.0, 0.0, 0.0
        return normal, gradient

    def reweighted(self, cycles: float, held: slice = slice(0)) -> "_Trial":
        """With each step's error taken from the misfits around it, so that slips count little."""
        squares = self.misfits.numpy() ** 2
        cycle, stiffness = self.problem.cycle, self.unknowns[self.problem.cuts[1]]
        elastic = (stiffness * (self.steps[:, 1] - self.steps[:, 0])) ** 2
        noise = np.quantile(ndimage.uniform_filter1d(squares, 2 * cycle), 0.05)
        least = noise + _LEAST_LAW_ERROR**2 * ndimage.uniform_filter1d(elastic, cycle)
        local = ndimage.gaussian_filter1d(squares, cycles * cycle)
        return replace(
            self,
            errors=_CORRELATED * np.sqrt(np.abs(local + least) + 1e-14),
            held=held,
        )


def _furthest(values: FloatArray) -> IntArray:
    """(time,): where the greatest value so far lies."""
    records = values >= np.maximum.accumulate(values)
    return np.maximum.accumulate(np.where(records, np.arange(len(values)), 0))


def fit_hysteresis(motion: StoreyMotion) -> Hysteresis:
    """Of a storey whose record starts before it yields, and ends after."""
    problem = _Problem(motion)
    hidden, drift = slice(problem.cuts[1] + 1, None), slice(problem.cuts[0])
    trial = _Trial(problem, problem.start, 1.0, hidden)
    for _ in range(_LINEAR_ROUNDS):
        trial = descend(trial.reweighted(1, hidden), 1, 1.0)
    linear = trial
    trial = descend(trial.reweighted(1, drift), _FIRST_ITERATIONS, 0.1)
    for cycles in _SPANS:
        trial = descend(trial.reweighted(cycles), _ITERATIONS, 0.1)
    residual, error = _permanent_drift(trial.reweighted(cycles))
    damping = problem.force_basis[:, :2] @ trial.unknowns[problem.cuts[0] :][:2]
    left = _rolled_out_error(trial, trial.unknowns) / _rolled_out_error(trial, linear.unknowns)
    return Hysteresis(
        drift=trial.drift * problem.length,
        force=(problem.shear + damping) * problem.strength,
        residual=residual * problem.length,
        residual_error=error * problem.length,
        explained=1 - left,
    )


def _permanent_drift(trial: _Trial) -> tuple[float, float]:
    """The drift at zero force over the last cycles, and its standard deviation."""
    problem = trial.problem
    last = slice(-_AT_REST * problem.cycle * problem.stride, None)
    window = np.hanning(len(trial.drift[last]))
    window /= window.sum()
    stiffness = trial.unknowns[problem.cuts[1]]
    residual = float(window @ (trial.drift[last] - trial.force[last] / stiffness))
    gradient = np.zeros(len(trial.unknowns))
    gradient[: problem.cuts[0]] = window @ problem.drift_basis[last]
    influence = inverse(trial.equations[0]) @ gradient
    # A law errs the same way for a while, so neighbouring steps are not independent evidence.
    pulls = (trial.jacobian @ influence) * trial.residuals
    clustered = np.sum(np.convolve(pulls, np.ones(problem.cycle)) ** 2) / problem.cycle
    variance = gradient @ influence * max(1.0, clustered / (pulls @ pulls))
    return residual, float(np.sqrt(variance + (_SETTLING * np.abs(trial.drift).max()) ** 2))


def _rolled_out_error(trial: _Trial, unknowns: FloatArray) -> float:
    """The mean square error of a law's force, run freely along the drift for a cycle at a time."""
    problem = trial.problem
    whole = len(trial.steps) // problem.cycle * problem.cycle
    segments = torch.tensor(trial.steps[:whole]).reshape(-1, problem.cycle, 6)
    problem.law.load_state_dict(problem.weights(unknowns))
    with torch.no_grad():
        forces = problem.law.roll_out(segments[:, 0, 4], segments[..., 0], segments[..., 2:4])
    return float(((forces - segments[..., 4]) ** 2).mean())
