"""Turns a linear fit into the start of a nonlinear one."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from storeywatch_models.csnn.linear import LinearFit, with_poles
from storeywatch_models.csnn.network import Calculator, Network
from storeywatch_models.csnn.training import Training
from storeywatch_models.signals.arrays import FloatArray

_ARGUMENT_RMS = (0.3, 2.0)
"""The range for new neurons, so that some are nonlinear only at peaks and some in weak motion."""
_INPUT_SHARE = 0.3
"""Of an input in that argument, against a state: nonlinearity mostly lies in the motion."""
_SIGNIFICANT_GAIN = 0.15
"""Share of the training error. So few added parameters do not remove more than this by chance."""


def whitened(training: Training, fit: LinearFit) -> tuple[Network, FloatArray, list[FloatArray]]:
    """A linear fit with uncorrelated states of RMS 1: its network, initial states and paths."""
    network, initial = fit.modes.network(), fit.modes.as_states(fit.initial)
    paths = [
        network.path(run.time, run.inputs, start.copy())
        for run, start in zip(training.runs, initial, strict=True)
    ]
    powers, axes = np.linalg.eigh(sum(p.T @ p for p in paths) / sum(map(len, paths)))
    back = axes * np.sqrt(powers.clip(1e-10 * powers.max() + 1e-30))
    forth, states = np.linalg.inv(back), network.states
    state, output = forth @ network.state.linear, network.output.linear.copy()
    state[:, :states], output[:, :states] = state[:, :states] @ back, output[:, :states] @ back
    network = Network(Calculator(state), Calculator(output), network.max_step)
    return network, initial @ forth.T, [path @ forth.T for path in paths]


def nonlinear_gain(training: Training, fit: LinearFit, rng: np.random.Generator) -> float:
    """Share of the error that a few fixed neurons remove as extra inputs: a cheap first look."""
    network, _, paths = whitened(training, fit)
    weights = _first_layer(8, network, rng)
    runs = []
    for run, path in zip(training.runs, paths, strict=True):
        arguments = np.hstack([path, run.inputs]) @ weights.T
        runs.append(replace(run, inputs=np.hstack([run.inputs, np.tanh(arguments) - arguments])))
    nonlinear = with_poles(replace(training, runs=tuple(runs)), fit.modes.poles, fit.train_error)
    # Far from the truth, a linear fit's path is too wrong to carry a gain over to held-out data.
    in_training = 1 - nonlinear.train_error / fit.train_error
    return (
        in_training
        if in_training > _SIGNIFICANT_GAIN
        else 1 - nonlinear.check_error / fit.check_error
    )


def _first_layer(neurons: int, network: Network, rng: np.random.Generator) -> FloatArray:
    directions = rng.standard_normal((neurons, network.states + network.inputs))
    directions[:, network.states :] *= _INPUT_SHARE
    scales = np.geomspace(*_ARGUMENT_RMS, neurons) / np.linalg.norm(directions, axis=1)
    return np.asarray(directions * scales[:, None])


def with_neurons(
    network: Network, state: tuple[int, ...], output: tuple[int, ...], rng: np.random.Generator
) -> Network:
    """A linear network, given tanh layers of these widths whose output is still zero."""

    def grown(calculator: Calculator, widths: tuple[int, ...]) -> Calculator:
        if not widths:
            return calculator
        middle = [np.linalg.qr(rng.standard_normal((max(w),) * 2))[0] for w in pairwise(widths)]
        layers = [m[:to, :source] for m, (source, to) in zip(middle, pairwise(widths), strict=True)]
        last = np.zeros((len(calculator.linear), widths[-1]))
        return replace(calculator, layers=(_first_layer(widths[0], network, rng), *layers, last))

    return replace(network, state=grown(network.state, state), output=grown(network.output, output))
