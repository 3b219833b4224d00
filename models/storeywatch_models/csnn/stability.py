"""Whether a CSNN stays bounded, and comes to rest when its input stops."""

import math

import numpy as np

from storeywatch_models.csnn.network import Network
from storeywatch_models.signals.arrays import FloatArray

RK4_LIMIT = 2.5
"""|λ|·h up to which RK4 is stable in every direction of the left half-plane."""
_INPUT_FACTORS = (1.0, -2.0, 10.0)
"""Of the trial input, against the record that it is taken from."""
_FREE_DECAYS = 4
"""Places in the trial at which the input is cut off."""
_TIME_CONSTANTS = 30
"""Of the slowest mode, that a free decay is given to shrink to `_AT_REST`."""
_AT_REST = 1e-4
_LONGEST_DECAY = 200_000
"""RK4 steps."""


def is_bounded(network: Network) -> bool:
    """Whether no bounded input can drive the state away, and small motion dies out.

    tanh is bounded, so the nonlinear layers act on the linear one as a bounded force: if that
    layer is stable under RK4, so is the whole.
    """
    saturated = np.linalg.eigvals(network.state.linear[:, : network.states])
    poles = np.concatenate([saturated, network.poles])
    return bool(poles.real.max() < 0 and np.abs(poles).max() * network.max_step < RK4_LIMIT)


def is_stable(network: Network, time: FloatArray, inputs: FloatArray) -> bool:
    """Bounded, and caught in no limit cycle or second equilibrium after inputs like these."""
    if not is_bounded(network) or not network.state.layers:
        return is_bounded(network)
    steps = math.ceil(_TIME_CONSTANTS / -network.poles.real.max() / network.max_step)
    decay = np.linspace(0.0, min(steps, _LONGEST_DECAY) * network.max_step, 100)
    for strength in _INPUT_FACTORS:
        path = network.path(time, strength * inputs)
        size = np.linalg.norm(path, axis=1)
        for part in np.array_split(np.arange(len(time)), _FREE_DECAYS):
            state = path[part[size[part].argmax()]].copy()
            network.predict(decay, np.zeros((len(decay), network.inputs)), state)
            if not np.linalg.norm(state) <= _AT_REST * size.max():
                return False
    return True
