"""Reads a monitor's state as the first release checkpointed it, with no tracking of damping."""

import numpy as np

from storeywatch_models.csnn.lanes import padded
from storeywatch_models.csnn.monitor import Monitor
from storeywatch_models.csnn.verdict import NOW
from storeywatch_models.csnn.weather import ADJUSTED, COPIES
from storeywatch_models.signals.arrays import FloatArray

_FIELDS = (
    *("count", "time", "age", "warm", "offset", "shift", "shift_variance", "over"),
    *("excitation", "measured", "predicted", "residual", "white"),
    *("background", "transient", "allowance", "peak", "last", "last_change", "last_curve"),
)


def upgraded(monitor: Monitor, old: FloatArray) -> FloatArray | None:
    """The state in today's layout; None if `old` is not this monitor's in the first one."""
    state, head, size = monitor.start(), NOW.itemsize // 8, padded(monitor.network.states)
    if len(old) - len(_FIELDS) != len(state) - head - size:
        return None
    now = state[:head].view(NOW)
    for name, value in zip(_FIELDS, old, strict=False):
        now[name] = value
    state[head:-size] = old[len(_FIELDS) :]
    copies = np.reshape(state[-COPIES * size :], (COPIES, size))
    copies[-1] = copies[ADJUSTED]
    return state
