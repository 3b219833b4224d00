"""The weighted mean of two CSNNs' predictions, as one CSNN."""

import numpy as np

from storeywatch_models.csnn.network import Calculator, Network
from storeywatch_models.signals.arrays import FloatArray


def averaged(network: Network, linear: Network, share: float) -> Network:
    """Predicts (1 − share) · network + share · linear. The states of `linear` come last."""
    own, added = network.states, linear.states

    def from_own(matrix: FloatArray) -> FloatArray:
        return np.insert(matrix, [own] * added, 0.0, axis=1)

    def from_added(matrix: FloatArray) -> FloatArray:
        return np.pad(matrix, ((0, 0), (own, 0)))

    state, output = list(network.state.layers), list(network.output.layers)
    if state:
        state[0], state[-1] = from_own(state[0]), np.pad(state[-1], ((0, added), (0, 0)))
    if output:
        output[0], output[-1] = from_own(output[0]), (1 - share) * output[-1]
    slopes = np.vstack([from_own(network.state.linear), from_added(linear.state.linear)])
    mean = (1 - share) * from_own(network.output.linear) + share * from_added(linear.output.linear)
    return Network(
        Calculator(slopes, tuple(state)),
        Calculator(mean, tuple(output)),
        min(network.max_step, linear.max_step),
    )
