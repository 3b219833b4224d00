"""The storeys' networks as plain arrays, and what is read from them."""

from dataclasses import dataclass

import numpy as np

from storeywatch_models.building.prior import Prior, drift_matrix
from storeywatch_models.pnode.family import shear_matrix
from storeywatch_models.signals.arrays import FloatArray

DRIFT, RATE, SHEAR = 0, 1, 2
"""A network's inputs: its storey's drift in m, drift rate in m/s, and healthy shear in N."""
BIAS, OUTPUT = 3, 4
"""A neuron's weights after those of its three inputs."""
NEURONS = 6


@dataclass(frozen=True)
class Networks:
    """r = linear·z + Σ output·(tanh(w·z + bias) − tanh(bias)) in N, for each storey's inputs z.

    r is the restoring force that the storey has gained. It is zero at rest.
    """

    linear: FloatArray
    """(storey, input)."""
    neurons: FloatArray
    """(storey, neuron, 5): w, bias and output. The outputs of a linear storey are zero."""

    @property
    def nonlinear(self) -> list[int]:
        """The storeys whose tanh layer acts."""
        return [int(i) for i in np.flatnonzero(self.neurons[..., OUTPUT].any(axis=1))]

    def force(self, inputs: FloatArray) -> FloatArray:
        """r, (..., storey), for `inputs`, (..., storey, input)."""
        force: FloatArray = (inputs * self.linear).sum(axis=-1)
        for storey in self.nonlinear:
            layer = self.neurons[storey]
            force[..., storey] += activations(layer, inputs[..., storey, :]) @ layer[:, OUTPUT]
        return force


def activations(layer: FloatArray, inputs: FloatArray) -> FloatArray:
    """(..., neuron), of one storey's `layer`, (neuron, 5), for its `inputs`, (..., input)."""
    bias = layer[:, BIAS]
    return np.asarray(np.tanh(inputs @ layer[:, :BIAS].T + bias) - np.tanh(bias))


def input_matrix(prior: Prior) -> FloatArray:
    """(storey, input, 2·dof): gives every network's inputs from the state [x; x']."""
    count = len(prior.mass)
    matrix = np.zeros((count, 3, 2 * count))
    matrix[:, DRIFT, :count] = matrix[:, RATE, count:] = drift_matrix(count)
    matrix[:, SHEAR, :count] = shear_matrix(prior.stiffness)
    return matrix


def interpret(networks: Networks, inputs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each storey's index and cubic stiffness in N/m³, both (storey,).

    They come from a fit of r = −index·V + c·d' + q·d² + cubic·d³ to the networks' forces along
    `inputs`, (time, storey, input). For a linear storey that returns its own weights.
    """
    indices, cubic = -networks.linear[:, SHEAR], np.zeros(len(networks.linear))
    force = networks.force(inputs)
    for storey in networks.nonlinear:
        drift, rate, shear = inputs[:, storey].T
        basis = np.column_stack([-shear, rate, drift**2, drift**3])
        size = np.abs(basis).max(axis=0)
        fitted = np.linalg.lstsq(basis / size, force[:, storey])[0] / size
        indices[storey], cubic[storey] = fitted[0], fitted[3]
    return indices, cubic
