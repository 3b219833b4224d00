"""Trains a storey's tanh layer on a window's displacements and velocities, by its likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch

from storeywatch_models.fitting.least_squares import descend
from storeywatch_models.pnode.module import layer_force
from storeywatch_models.pnode.networks import BIAS, OUTPUT, Layer
from storeywatch_models.pnode.scores import Scores
from storeywatch_models.pnode.smoother import Smoothed
from storeywatch_models.signals.arrays import FloatArray

_FIRST_LAYER = np.array(
    [
        [1.0, 0, 0],
        *([w, 0, s * b] for w, b in ((1.5, 1.5), (3, 1), (8, 1)) for s in (1, -1)),
        [0, 3, 0],
    ]
)
"""Weights and bias of each neuron, for inputs that peak at one: an even bend, gentle and sharp
bends to either side, and friction."""
_SPREADS = np.array([0.5, 0.05, 0.3, 0.5])
"""Of a neuron's weights about their start, for inputs and a bend's force that peak at one."""
_STEPS = (1, 3, 3, 3)
"""Of each round. Between rounds the noise, and the motion under the layer's force, are renewed."""


@dataclass(frozen=True)
class _Training:
    """A `least_squares.Point`. Its unknowns are the neurons' weights, and then a linear path's."""

    window: Smoothed
    inputs: FloatArray
    """(time, 2), which peak at one."""
    weights: FloatArray
    """(line,): make the residuals standard."""
    target: FloatArray
    """(2 · line,), weighted."""
    start: FloatArray
    unknowns: FloatArray

    def moved(self, step: FloatArray) -> Self:
        return replace(self, unknowns=self.unknowns + step)

    @property
    def neurons(self) -> FloatArray:
        return self.unknowns[:-2].reshape(-1, 4)

    def _weighted(self, forces: FloatArray) -> FloatArray:
        return np.ascontiguousarray(self.window.lines(forces) * self.weights).view(np.float64)

    def force(self, inputs: FloatArray) -> FloatArray:
        bent = layer_force(torch.tensor(self.neurons), torch.tensor(inputs)).numpy()
        return np.asarray(bent + inputs @ self.unknowns[-2:])

    @cached_property
    def residuals(self) -> FloatArray:
        return self.target - self._weighted(self.force(self.inputs))

    @cached_property
    def _precisions(self) -> FloatArray:
        return np.append(np.tile(_SPREADS**-2, len(_FIRST_LAYER)), [0.0, 0.0])

    @cached_property
    def cost(self) -> float:
        away = self.unknowns - self.start
        return float(self.residuals @ self.residuals + self._precisions @ away**2)

    @cached_property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        # Each moment has its own view of the weights, so one backward pass gives all derivatives.
        views = torch.tensor(self.neurons, requires_grad=True).expand(len(self.inputs), -1, -1)
        [slopes] = torch.autograd.grad(layer_force(views, torch.tensor(self.inputs)).sum(), views)
        columns = self._weighted(np.hstack([slopes.flatten(1).numpy(), self.inputs]).T)
        pull = self._precisions * (self.unknowns - self.start)
        return columns @ columns.T + np.diag(self._precisions), columns @ self.residuals - pull


def train_layer(
    window: Smoothed, scores: Scores, row: int, at_rest: bool
) -> tuple[Layer, Smoothed]:
    """The layer of one row, from the bend that its `scores` show, and the window under its force.

    It leaves to the linear path the stiffness `at_rest`, or else that over the whole motion.
    """
    motion = np.column_stack([window.drift[row], window.rate[row]])
    peaks = np.abs(motion * window.taper[:, None]).max(axis=0)
    line = np.linspace(-1, 1, 41)
    bend = scores.coefficients[row] @ [np.abs(line) * peaks[0], (line * peaks[0]) ** 3]
    unit = float(np.abs(bend).max())

    bias = _FIRST_LAYER[:, BIAS]
    shapes = np.column_stack(
        [np.tanh(np.outer(line, _FIRST_LAYER[:, 0]) + bias) - np.tanh(bias), line]
    )
    outputs = np.linalg.lstsq(shapes, bend / unit, rcond=1e-3)[0]
    start = np.append(np.column_stack([_FIRST_LAYER, outputs[:-1]]), [outputs[-1], 0.0])
    root = np.sqrt(window.information[:, row, row].real)
    target = (window.unexplained[row] / root).view(np.float64)
    point = _Training(window, motion / peaks, root * unit, target, start, start)
    for steps in _STEPS:
        noise = point.residuals.std()
        point = replace(point, weights=point.weights / noise, target=point.target / noise)
        point = descend(point, steps, 1.0)
        for _ in range(2):  # The force and the motion depend on each other.
            loaded = window.less(row, unit * point.force(point.inputs))
            motion = np.column_stack([loaded.drift[row], loaded.rate[row]])
            point = replace(point, inputs=(point.inputs + 2 * motion / peaks) / 3)
    motion = point.inputs * peaks

    neurons = point.neurons.copy()
    neurons[:, :BIAS] /= peaks
    neurons[:, OUTPUT] *= unit
    force, (drift, rate) = Layer(neurons, np.zeros(2), 0.0).force(*motion.T), point.inputs.T
    terms = np.column_stack([drift, rate, np.abs(drift), drift**3]) * window.taper[:, None]
    fitted = np.linalg.lstsq(terms, force * window.taper)[0]
    linear = fitted if at_rest else np.linalg.lstsq(terms[:, :3], force * window.taper)[0]
    return Layer(neurons, -linear[:2] / peaks, float(fitted[3] / peaks[0] ** 3)), loaded
