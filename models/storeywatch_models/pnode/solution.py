"""The PNODE's solution for one set of weights, and its derivatives by all of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch_models.pnode.kernel import propagate, rollout
from storeywatch_models.pnode.module import layer_derivatives
from storeywatch_models.signals.arrays import FloatArray, IntArray

_SAMPLES_AT_ONCE = 256
"""Autograd takes this many at a time, so that its arrays stay in the processor's cache."""


@dataclass(frozen=True)
class Solution:
    """The fields are as for `kernel.rollout`. A sample is taken every `substeps` steps."""

    start: FloatArray
    ground: FloatArray
    step: float
    substeps: int
    system: FloatArray
    inputs: FloatArray
    pushes: FloatArray
    neurons: FloatArray

    @cached_property
    def _rolled(self) -> tuple[FloatArray, FloatArray]:
        # The padding lets the last sample start a step.
        ground = np.pad(self.ground, (0, 2 * self.substeps))
        model = map(np.ascontiguousarray, (self.system, self.inputs, self.pushes, self.neurons))
        stages, accelerations = rollout()(self.start.copy(), ground, self.step, *model)
        return stages, accelerations

    def values(self, rows: IntArray) -> FloatArray:
        """(time, row): the `rows` of [x; x'; x'']."""
        stages, accelerations = self._rolled
        return np.hstack([stages[:: self.substeps, 0], accelerations[:: self.substeps]])[:, rows]

    def derivatives(self, rows: IntArray, changes: FloatArray) -> FloatArray:
        """(time, row, unknown): by the linear weights, the neurons' weights, and then `start`.

        `changes`, (dof, 2·dof, weight), is the derivative of `system` by each linear weight.
        """
        weights = changes.shape[2] + self.neurons.size
        state = np.eye(len(self.start), weights + len(self.start), k=weights)
        stages, length, parts = self._rolled[0], _SAMPLES_AT_ONCE * self.substeps, []
        for part in np.split(stages, range(length, len(stages), length)):
            inputs = np.tensordot(part, self.inputs, (2, 2))
            by_inputs, by_weights = layer_derivatives(self.neurons, inputs)
            by_state = (by_inputs[..., None, :] @ self.inputs)[..., 0, :]
            model = self.system, changes, self.pushes, by_state, by_weights, rows
            arrays = map(np.ascontiguousarray, model)
            parts.append(propagate()(state, part, self.step, self.substeps, *arrays))
        return np.concatenate(parts)
