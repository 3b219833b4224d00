"""Trains all the networks together, tanh layers included, through a rollout of the ODE."""

import math
from functools import cached_property

import numpy as np
from scipy import signal

from storeywatch_models.building.prior import Prior, drift_matrix
from storeywatch_models.fitting.least_squares import descend, stacked
from storeywatch_models.pnode.networks import (
    BIAS,
    DRIFT,
    OUTPUT,
    RATE,
    SHEAR,
    activations,
    input_matrix,
)
from storeywatch_models.pnode.solution import Solution
from storeywatch_models.pnode.spectra import ComplexArray, transform
from storeywatch_models.pnode.training import Trial
from storeywatch_models.signals.arrays import FloatArray

LONGEST_STEP = 0.35
"""Radians of the highest mode. RK4 then errs by 0.01% in its frequency, with room to stiffen."""
MOST_STEPS = 12
"""Levenberg-Marquardt takes no more steps than this."""
MOST_WORK = 1.5e10
"""Multiplications for all those steps: a few seconds. A tall building gets fewer steps."""
FIRST_LAYER = np.array(
    [
        [0.5, 0, 0, 0],
        [1.5, 0, 0, 0],
        [4.0, 0, 0, 0],
        [2.5, 0, 0, 2],
        [2.5, 0, 0, -2],
        [0, 3.0, 0, 0],
    ]
)
"""Weights and bias of each neuron, for inputs that peak at one: gentle and sharp bends in the
drift, a bend at either end of it, and friction."""
LAYER_SPREAD = np.array([0.5, 0.05, 0.05, 0.3, 3.0])
"""Prior standard deviations of a neuron's weights, for inputs and a shear that peak at one."""


class RolloutProblem:
    """What stays fixed in training. Unknowns: linear weights, neurons, then the initial state."""

    def __init__(self, prior: Prior, screened: Trial, storeys: list[int]) -> None:
        self.screened, self.spectrum = screened, screened.problem.spectrum
        self.family, count = screened.problem.family, len(prior.mass)
        self.inputs = input_matrix(prior)[storeys]
        self.pushes = -drift_matrix(count)[storeys] / prior.mass
        self.rows = self.spectrum.order * count + self.spectrum.dofs
        self._mass = prior.mass[:, None]
        self.changes = np.dstack(
            [self._system(self.family.change(unit)) for unit in np.eye(len(screened.weights))]
        )
        self._prepare_ground(prior)
        self._prepare_start(storeys)

    def _prepare_ground(self, prior: Prior) -> None:
        """Takes the noise out of the ground's motion, and that motion out of the floors'."""
        spectrum, screened = self.spectrum, self.screened
        pairs = zip(spectrum.bands, screened.shares, strict=True)
        noise = np.concatenate([(1 - share) * band.ground for band, share in pairs])
        ground = spectrum.ground - np.resize(spectrum.series(noise), len(spectrum.ground))
        turn = 2 * np.pi * prior.frequencies[-1] / spectrum.rate
        self.substeps = math.ceil(turn / LONGEST_STEP)
        fine = signal.resample_poly(ground, 2 * self.substeps, 1, window=("kaiser", 7.0))
        self.ground = fine[: 2 * self.substeps * (len(ground) - 1) + 1]
        driven = zip(screened.responses, screened.drives, strict=True)
        self.measured = np.vstack([response.without_ground(drives) for response, drives in driven])
        self.gain = np.vstack([response.gain for response in screened.responses])
        self.whitener = np.vstack(screened.whiteners)

    def _prepare_start(self, storeys: list[int]) -> None:
        """Sets each tanh layer to the cubic that screening found, less its linear part."""
        states = self.screened.trajectory()
        layers, spreads = [], []
        for own, cubic in zip(self.inputs, self.screened.drives[0], strict=False):
            inputs = states @ own.T
            peak = np.abs(inputs).max(axis=0)
            units = np.r_[1 / peak, 1.0, peak[SHEAR]]
            layer = np.column_stack([FIRST_LAYER, np.zeros(len(FIRST_LAYER))]) * units
            line = np.linspace(-1, 1, 41)[:, None] * peak * (np.arange(BIAS) != RATE)
            wanted = cubic * line[:, DRIFT] ** 3
            layer[:, OUTPUT] = np.linalg.lstsq(activations(layer, line), wanted)[0]
            layers.append(layer)
            spreads.append(np.tile(LAYER_SPREAD * units, len(layer)))
        self.shape = np.shape(layers)
        self.start = np.r_[self.screened.weights, np.ravel(layers), states[0]]
        self.centre = np.r_[np.zeros(len(self.family.spread)), np.ravel(layers), states[0]]
        self.spread = np.r_[self.family.spread, np.ravel(spreads), np.abs(states).max(axis=0)]

    def _system(self, matrices: FloatArray) -> FloatArray:
        return np.asarray(-np.hstack(tuple(matrices[:2])) / self._mass)

    def split(self, unknowns: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The linear weights, the neurons (nonlinear storey, neuron, 5), and the initial state."""
        ends = np.cumsum([len(self.family.spread), math.prod(self.shape)])
        weights, neurons, state = np.split(unknowns, ends)
        return weights, neurons.reshape(self.shape), state

    def solve(self, unknowns: FloatArray) -> Solution:
        weights, neurons, state = self.split(unknowns)
        system = self._system(self.family.base + self.family.change(weights))
        step = 1 / (self.spectrum.rate * self.substeps)
        model = system, self.inputs, self.pushes, neurons
        return Solution(state, self.ground, step, self.substeps, *model)

    def lines(self, series: FloatArray) -> ComplexArray:
        """(line, channel, column): what the sensors would read of (time, channel, column)."""
        lines = transform(np.nan_to_num(series, copy=False).clip(-1e30, 1e30), self.spectrum.rate)
        return np.asarray(lines[self.spectrum.lines] * self.gain[..., None])


class Rollout:
    """One value of the unknowns, and how well the ODE's solution then fits."""

    def __init__(self, problem: RolloutProblem, unknowns: FloatArray) -> None:
        self.problem, self.unknowns = problem, unknowns
        self._solution = problem.solve(unknowns)
        predicted = problem.lines(self._solution.values(problem.rows)[..., None])
        residual = problem.measured - predicted[..., 0]
        left = float(np.mean(np.abs(residual) ** 2))
        self.explained = max(0.0, 1 - left / problem.screened.own_power)
        self._whitened = stacked(problem.whitener @ residual[..., None])[:, 0]
        self._prior_residuals = (unknowns - problem.centre) / problem.spread
        self.cost = float(
            self._whitened @ self._whitened + self._prior_residuals @ self._prior_residuals
        )

    def moved(self, step: FloatArray) -> "Rollout":
        return Rollout(self.problem, self.unknowns + step)

    @cached_property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        problem = self.problem
        derivatives = problem.lines(self._solution.derivatives(problem.rows, problem.changes))
        columns = stacked(problem.whitener @ derivatives)
        normal = columns.T @ columns + np.diag(problem.spread**-2)
        return normal, self._whitened @ columns - self._prior_residuals / problem.spread

    def trajectory(self) -> FloatArray:
        """[x; x'], (time, 2·dof)."""
        return self._solution.values(np.arange(self.problem.inputs.shape[2]))


Course = RolloutProblem
"""Its name in release 0.1."""


def train_layers(prior: Prior, screened: Trial, storeys: list[int]) -> Rollout:
    """The networks trained from the fit that screening gave, with tanh layers in `storeys`."""
    problem = RolloutProblem(prior, screened, storeys)
    count = len(prior.mass)
    work = 2 * len(problem.ground) * 4 * count * (count + len(storeys)) * len(problem.start)
    return descend(Rollout(problem, problem.start), min(MOST_STEPS, int(MOST_WORK / work)), 2.0)
