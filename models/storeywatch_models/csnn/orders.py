"""Linear models of rising order: each adds the pole that best explains the residual."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from storeywatch_models.csnn.linear import LinearFit, refined, with_poles
from storeywatch_models.csnn.modes import ComplexArray
from storeywatch_models.csnn.training import Run, Training
from storeywatch_models.signals.arrays import FloatArray

_BIN = 0.01
"""Width of a frequency bin, as a share of its frequency."""
_DAMPING_RATIOS = (0.015, 0.08, 0.4, 1.0)
"""Of the poles that are tried; 1 stands for a real pole."""
_LOWEST = 1e-3
"""rad a sample: 0.16 Hz at 1 kHz."""


def _spectrum(run: Run, values: FloatArray) -> ComplexArray:
    """Of `values` on even times, padded with zeros so that a late response does not wrap round."""
    even = np.interp(np.linspace(0, run.time[-1], len(values)), run.time, values)
    return np.asarray(fft.rfft(even, 2 * fft.next_fast_len(len(values), real=True)))


def _binned(training: Training, residuals: list[FloatArray]) -> tuple[FloatArray, ...]:
    """Frequencies (bin,), and there the inputs' power and cross-spectrum, each (input, bin)."""
    lowest = min(max(_LOWEST, np.pi / max(run.time[-1] for run in training.runs)), 1.0)
    centres = np.exp(np.arange(np.log(lowest), np.log(np.pi), _BIN))
    sums = np.zeros((3, training.runs[0].inputs.shape[1], len(centres)))
    for run, residual in zip(training.runs, residuals, strict=True):
        left = _spectrum(run, residual * run.train)
        frequency = np.linspace(0, np.pi * (len(run.time) - 1) / run.time[-1], len(left))
        bins = centres.searchsorted(frequency * (1 - _BIN / 2)).clip(max=len(centres) - 1)
        for j, column in enumerate(run.inputs.T):
            driving = _spectrum(run, column * run.train.max())
            cross = driving.conj() * left
            for total, part in zip(sums, (abs(driving) ** 2, cross.real, cross.imag), strict=True):
                total[j] += np.bincount(bins, part / len(left), len(centres))
    return centres, sums[0] + 1e-30, sums[1] + 1j * sums[2]


def _candidates(training: Training, residuals: list[FloatArray]) -> Iterator[complex]:
    """For each damping ratio, the pole whose response would explain most of the residuals."""
    frequency, power, cross = _binned(training, residuals)
    for ratio in _DAMPING_RATIOS:
        sizes = frequency[:: max(1, round(min(ratio, 0.3) / 2 / _BIN))]
        poles = sizes * (-ratio + 1j * np.sqrt(1 - ratio**2))
        response = 1 / (1j * frequency[:, None] - poles)
        explained = np.abs(cross @ response.conj()) ** 2 / (power @ np.abs(response) ** 2)
        yield poles[explained.sum(0).argmax()]


def rising_orders(training: Training, states: int, exactly: bool) -> Iterator[LinearFit]:
    """Fits with one pole or pair more each time, up to `states` states."""
    poles: ComplexArray = np.empty(0, complex)
    residuals = [run.output for run in training.runs]
    error, left = 1.0, states
    while left > 0:
        real_fits = left % 2 == 1 or not exactly
        trials = [
            with_poles(training, np.append(poles, pole), error)
            for pole in _candidates(training, residuals)
            if (left > 1 if pole.imag else real_fits)
        ]
        gains = [(error**2 - t.train_error**2) / (t.states - states + left) for t in trials]
        fit = refined(training, trials[int(np.argmax(gains))])
        yield fit
        poles, residuals, error = fit.modes.poles, fit.residuals, fit.train_error
        left = states - fit.states
