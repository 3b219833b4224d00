"""Fits poles and residues to the simulated response, by variable projection.

Given the poles, the residues and each run's initial state follow by linear least squares.
Levenberg-Marquardt moves the poles. Time is in the runs' unit, so the Nyquist frequency is π.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import types

from storeywatch_models.compilation.kernels import GIVEN_TABLE, compiled
from storeywatch_models.csnn.modes import ComplexArray, Modes
from storeywatch_models.csnn.training import Run, Training, solve_shared, without_initial_states
from storeywatch_models.fitting.least_squares import descend
from storeywatch_models.signals.arrays import FloatArray, IntArray

LEAST_DAMPING = 0.002
"""Ratio. Less than any structure has; it keeps a pole that fits noise from ringing for ever."""
_RIDGE = 1e-10
"""Relative to a column's own size: only keeps repeated columns solvable."""
_DIFFERENCE_STEP = 1e-6
_CONVERGED = 1e-3
"""Share of the error. A step that gains less is the last."""


@dataclass(frozen=True)
class LinearFit:
    modes: Modes
    initial: ComplexArray
    """(run, mode): w at each run's first sample."""
    residuals: list[FloatArray]
    train_error: float
    check_error: float

    @property
    def states(self) -> int:
        return len(self.modes.poles) + int(np.count_nonzero(self.modes.poles.imag))


@compiled(types.complex128[:, :, ::1], types.int64[::1], GIVEN_TABLE, types.complex128[:, :, ::1])
def _recur(table: ComplexArray, which: IntArray, inputs: FloatArray, out: ComplexArray) -> None:
    count = inputs.shape[1]
    for i in range(1, len(inputs)):
        row = which[i - 1]
        for k in range(out.shape[2]):
            carry, early, late = table[row, k, 0], table[row, k, 1], table[row, k, 2]
            for j in range(count):
                driven = early * inputs[i - 1, j] + late * inputs[i, j]
                out[i, j, k] = carry * out[i - 1, j, k] + driven + 1e-100  # never subnormal
            out[i, count, k] = carry * out[i - 1, count, k] + 1e-100


def _responses(poles: ComplexArray, run: Run) -> ComplexArray:
    """(sample, input + 1, mode): each pole's exact response to each input, and its free decay."""
    intervals, which = run.intervals
    step = intervals[:, None] * poles
    late = (np.expm1(step) - step) / (poles * step)
    table = np.stack([np.exp(step), np.expm1(step) / poles - late, late], axis=-1)
    out = np.empty((len(run.time), run.inputs.shape[1] + 1, len(poles)), complex)
    out[0, :-1], out[0, -1] = 0, 1
    _recur()(table, which, run.inputs, out)
    return out


def _columns(run: Run, responses: ComplexArray) -> list[FloatArray]:
    return [run.inputs, responses.view(float).reshape(len(run.time), -1)]


def _gram(run: Run, *columns: FloatArray) -> FloatArray:
    table = np.column_stack(columns)
    table *= run.train[:, None]
    return table.T @ table


def _ridges(
    training: Training, grams: FloatArray, own: int, error: float
) -> tuple[FloatArray, FloatArray]:
    """For the unknowns that all runs share, and for the `own` initial states of each."""
    shared = grams.shape[1] - own - 1
    sizes = _RIDGE * (np.einsum("rii->ri", grams) + 1e-30)
    starts = np.array([[run.start_ridge(error)] for run in training.runs])
    return np.diag(sizes[:, :shared].sum(0)), starts + sizes[:, shared:-1]


def with_poles(training: Training, poles: ComplexArray, error: float) -> LinearFit:
    """The best residues and initial states for these poles; `error` is the one expected."""
    runs, count = training.runs, training.runs[0].inputs.shape[1]
    columns = [_columns(run, _responses(poles, run)) for run in runs]
    grams = np.array([_gram(run, *c, run.output) for run, c in zip(runs, columns, strict=True)])
    ridge, own_ridge = _ridges(training, grams, 2 * len(poles), error)
    shared, own = solve_shared(grams, len(ridge), ridge, own_ridge)
    residuals = [
        run.output - inputs @ shared[:count] - modal @ np.concatenate([shared[count:], start])
        for run, (inputs, modal), start in zip(runs, columns, own, strict=True)
    ]
    # a·Re z + b·Im z is Re((a − ib) z).
    residues = shared[count:].copy().view(complex).conj().reshape(count, -1).T
    initial = np.ascontiguousarray(own).view(complex).conj()
    modes = Modes(poles, residues, shared[:count])
    return LinearFit(modes, initial, residuals, *training.errors(residuals))


def _pole_grams(training: Training, fit: LinearFit) -> FloatArray:
    """Each run's Gram matrix with the poles' columns first: by log(−Re λ), and by Im λ."""
    poles, grams = fit.modes.poles, []
    step = _DIFFERENCE_STEP * poles.real
    for run, start, residual in zip(training.runs, fit.initial, fit.residuals, strict=True):
        responses = _responses(poles, run)
        change = _responses(poles + step, run) - responses
        slope = np.einsum("njk,jk->nk", change, np.vstack([fit.modes.residues.T, start])) / step
        by_pole = [slope.real * poles.real, -slope.imag * (poles.imag > 0)]
        grams.append(_gram(run, *by_pole, *_columns(run, responses), residual))
    return np.array(grams)


def _moved(poles: ComplexArray, step: FloatArray, slowest: float) -> ComplexArray:
    """The poles after a step: stable, below the Nyquist frequency, and pairs still pairs."""
    by_decay, by_frequency = step[: 2 * len(poles)].reshape(2, -1)
    frequency = (poles.imag + by_frequency).clip(poles.imag / 2, np.minimum(2 * poles.imag, np.pi))
    least = np.maximum(LEAST_DAMPING * frequency, slowest)
    decay = (-poles.real * np.exp(by_decay.clip(-1, 1))).clip(least, np.pi)
    return np.asarray(-decay + 1j * frequency)


class _Poles:
    """A `least_squares.Point`. Its cost is a logarithm, so that a gain is a share of the error."""

    def __init__(self, training: Training, fit: LinearFit) -> None:
        self.training, self.fit, poles = training, fit, fit.modes.poles
        self.unknowns = np.concatenate([np.log(-poles.real), poles.imag])
        self.cost = 2 * math.log(fit.train_error + 1e-150)

    @property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        grams = _pole_grams(self.training, self.fit)
        ridge, own_ridge = _ridges(self.training, grams, len(self.unknowns), self.fit.train_error)
        reduced, _ = without_initial_states(grams, len(ridge), own_ridge)
        squares = grams[:, -1, -1].sum() or 1.0
        return (reduced[:-1, :-1] + ridge) / squares, reduced[:-1, -1] / squares

    def moved(self, step: FloatArray) -> "_Poles":
        slowest = 0.3 / max(run.time[-1] for run in self.training.runs)
        poles = _moved(self.fit.modes.poles, step, slowest)
        return _Poles(self.training, with_poles(self.training, poles, self.fit.train_error))


def refined(training: Training, fit: LinearFit, iterations: int = 12) -> LinearFit:
    """The fit after Levenberg-Marquardt has moved its poles."""
    return descend(_Poles(training, fit), iterations, 2 * _CONVERGED).fit
