"""The networks' weights as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from storeywatch_models.signals.arrays import FloatArray

BIAS, OUTPUT = 2, 3
"""A neuron's weights after those of the drift, in m, and of its rate, in m/s."""


@dataclass(frozen=True)
class Layer:
    """The force, N, that a storey has gained beyond its linear path. It is zero at rest."""

    neurons: FloatArray
    """(neuron, 4)."""
    bypass: FloatArray
    """(2,), N/m and N·s/m: takes out the part of the neurons' force that is linear."""
    cubic: float
    """N/m³, of a polynomial fitted to the force along the window's motion."""

    def force(self, drift: FloatArray, rate: FloatArray | float = 0.0) -> FloatArray:
        inputs = np.stack(np.broadcast_arrays(drift, rate), axis=-1)
        weights, bias = self.neurons[:, :BIAS].T, self.neurons[:, BIAS]
        excited = np.tanh(inputs @ weights + bias) - np.tanh(bias)
        return np.asarray(excited @ self.neurons[:, OUTPUT] + inputs @ self.bypass)


@dataclass(frozen=True)
class Networks:
    linear: FloatArray
    """The linear paths, as a vector of changes of the building model: for each spring of each
    storey and line of columns, the logarithm of its stiffness over the healthy one. The masses
    and the sensors' gains follow."""
    layers: Mapping[tuple[int, int], Layer] = field(default_factory=dict)
    """By direction and storey, from 1, for those that are not linear."""
