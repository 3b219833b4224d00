"""Trains all of a CSNN's weights by Levenberg-Marquardt on the simulated response.

In place of each linear layer, the parameters hold the calculator's slope at rest. A change to
the tanh layers then leaves small motion alone, and a cubic term, which takes a large tanh and a
linear layer that nearly cancels it, no longer lies at the end of a curved valley.

This does not use `fitting.least_squares.descend`. Several trainings take turns here, each keeping
its damping, and each step must pass a test of stability and be scored on held-out data.
"""

import math
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import linalg

from storeywatch_models.csnn.network import STEP_ANGLE, Calculator, Network
from storeywatch_models.csnn.stability import is_bounded, is_stable
from storeywatch_models.csnn.tangent import jacobian
from storeywatch_models.csnn.training import Training, solve_shared
from storeywatch_models.signals.arrays import FloatArray

_WEIGHT_PRIOR = 1.0
"""Of a nonlinear weight's square, against the squared error; the states have an RMS of 1."""
_TRIES = 6
_PROGRESS = 0.005
"""Share of the validation error that an iteration must remove to count as progress."""
_MOST_STEPS = 16
"""RK4 steps a sample. A stiffer network is refused as unstable."""


@dataclass(frozen=True)
class Candidate:
    network: Network
    initial: FloatArray
    """(run, state)."""
    residuals: list[FloatArray]
    train_error: float
    check_error: float

    @classmethod
    def scored(cls, training: Training, network: Network, initial: FloatArray) -> "Candidate":
        residuals = [
            run.output - network.predict(run.time, run.inputs, start.copy())
            for run, start in zip(training.runs, initial, strict=True)
        ]
        return cls(network, initial, residuals, *training.errors(residuals))


def _parameters(network: Network) -> FloatArray:
    calculators = (network.state, network.output)
    return np.concatenate([m.ravel() for c in calculators for m in (c.at_rest, *c.layers)])


def _weights_by_parameters(calculator: Calculator) -> FloatArray:
    """(weight, parameter): linear = at_rest − Wₖ … W₁, and the other weights are parameters."""
    results, sources = calculator.linear.shape
    chain, column = np.eye(sum(m.size for m in calculator.matrices)), calculator.linear.size
    for k, layer in enumerate(calculator.layers):
        after = reduce(np.matmul, calculator.layers[:k:-1], np.eye(results))
        before = reduce(np.matmul, [m.T for m in calculator.layers[:k]], np.eye(sources))
        chain[: calculator.linear.size, column : column + layer.size] = -np.kron(after, before)
        column += layer.size
    return chain


def _rebuilt(like: Network, parameters: FloatArray) -> Network:
    calculators = []
    for calculator in (like.state, like.output):
        matrices = []
        for matrix in calculator.matrices:
            matrices.append(parameters[: matrix.size].reshape(matrix.shape))
            parameters = parameters[matrix.size :]
        nonlinear = Calculator(np.zeros_like(matrices[0]), tuple(matrices[1:]))
        calculators.append(replace(nonlinear, linear=matrices[0] - nonlinear.at_rest))
    return Network(calculators[0], calculators[1], like.max_step)


def _steps_needed(network: Network) -> int:
    """RK4 steps a sample. Motion never quite saturates every neuron, so that case gets slack."""
    saturated = np.abs(np.linalg.eigvals(network.state.linear[:, : network.states])).max()
    return min(
        math.ceil(max(np.abs(network.poles).max(), saturated / 1.5) / STEP_ANGLE), _MOST_STEPS
    )


class Descent:
    """A training in progress. `best` is the stable iterate that validates best."""

    def __init__(self, training: Training, network: Network, initial: FloatArray) -> None:
        self.training = training
        network = replace(network, max_step=1 / _steps_needed(network))
        self.current = self.best = Candidate.scored(training, network, initial)
        self.iterations = 0
        self.progressed = 0
        """The last iteration that made `best` clearly better."""
        self._error_at_progress = self.best.check_error
        self._damping = 1e-2
        calculators = (network.state, network.output)
        self._penalised = np.concatenate(
            [np.full(m.size, i > 0) for c in calculators for i, m in enumerate(c.matrices)]
        )

    @property
    def weights(self) -> int:
        return len(self._penalised)

    @property
    def cost(self) -> float:
        """Of an iteration, in multiplications or what takes as long."""
        network, count = self.current.network, self.weights
        samples = sum(len(run.time) for run in self.training.runs)
        steps = sum(
            np.ceil(np.diff(r.time) / network.max_step - 0.01).sum() for r in self.training.runs
        )
        stage = (count + 16) * sum(m.size for m in network.state.matrices) + 1500
        return float(
            4 * steps * stage + samples * count**2 + 1e8 + len(self.training.runs) * count**3
        )

    def iterate(self) -> None:
        if (steps := _steps_needed(self.current.network)) * self.current.network.max_step > 1.01:
            finer = replace(self.current.network, max_step=1 / steps)
            self.current = Candidate.scored(self.training, finer, self.current.initial)
        self.iterations += 1
        network, initial = self.current.network, self.current.initial
        parameters, grams = _parameters(network), self._grams()
        count, error = len(parameters), self.current.train_error
        prior = _WEIGHT_PRIOR * error**2 * self._penalised
        starts = np.array([[run.start_ridge(error)] for run in self.training.runs])
        grams[0, :count, -1] -= prior * parameters
        grams[:, count:-1, -1] -= starts * initial
        sizes = np.einsum("rii->ri", grams)[:, :-1]
        typical = sizes[:, :count].sum(0).mean() + 1e-12
        objective = self._objective(self.current, prior, starts)
        for _ in range(_TRIES):
            ridge = np.diag(prior + self._damping * typical)
            own_ridge = starts + self._damping * sizes[:, count:]
            step, moves = solve_shared(grams, count, ridge, own_ridge)
            moved = _rebuilt(network, parameters + step)
            if is_bounded(moved):
                trial = Candidate.scored(self.training, moved, initial + moves)
                if self._objective(trial, prior, starts) < objective:
                    self._accept(trial)
                    return
            self._damping = min(self._damping * 4, 1e6)

    def _objective(self, candidate: Candidate, prior: FloatArray, starts: FloatArray) -> float:
        misfit = zip(self.training.runs, candidate.residuals, strict=True)
        return float(
            sum(np.sum((run.train * residual) ** 2) for run, residual in misfit)
            + prior @ _parameters(candidate.network) ** 2
            + np.sum(starts * candidate.initial**2)
        )

    def _accept(self, trial: Candidate) -> None:
        self.current, self._damping = trial, max(self._damping / 5, 1e-12)
        strongest = max(self.training.runs, key=lambda run: np.abs(run.output).max())
        if trial.check_error < self.best.check_error and is_stable(
            trial.network, strongest.time, strongest.inputs
        ):
            self.best = trial
            if trial.check_error < (1 - _PROGRESS) * self._error_at_progress:
                self.progressed, self._error_at_progress = self.iterations, trial.check_error

    def _grams(self) -> FloatArray:
        """Each run's Gram matrix of [∂y/∂parameters | ∂y/∂x(0) | residual]."""
        network = self.current.network
        blocks = map(_weights_by_parameters, (network.state, network.output))
        chain = linalg.block_diag(*blocks, np.eye(network.states + 1))
        grams = []
        for run, start, residual in zip(
            self.training.runs, self.current.initial, self.current.residuals, strict=True
        ):
            end = np.flatnonzero(run.train)[-1] + 1
            gram = np.zeros_like(chain)
            for rows, slopes in jacobian(network, run.time[:end], run.inputs[:end], start):
                table = np.column_stack([slopes, residual[rows]]) * run.train[rows, None]
                gram += table.T @ table
            grams.append(chain.T @ gram @ chain)
        return np.array(grams)
