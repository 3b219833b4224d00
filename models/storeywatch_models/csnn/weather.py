"""Predicts through a change common to all frequencies. Parts of the monitor's kernel.

Weather moves all of a building's frequencies together, and at 2% damping a shift of 3.5% alone
leaves a residual as large as the signal. So the verdict rests on a second copy of the network,
whose clock runs faster by a `shift` that a Kalman filter tracks within a band. A third copy,
a little faster still, gives that filter its gradient.
"""

from typing import Any

from storeywatch_models.compilation.kernels import inner
from storeywatch_models.signals.arrays import FloatArray

PLAIN, SHIFTED, PROBE = range(3)
COPIES = 3

SHIFT_DRIFT = 1e-8
"""1/s. Variance that the shift gains in shaking: 0.6% in an hour, so damage is too sudden."""
SHIFT_MEMORY_SECONDS = 30.0
"""Without shaking the shift is forgotten this fast, and may then take any value in the band."""
_PROBE_SHIFT = 1e-5
_CORRELATION_SECONDS = 0.5
"""Residuals closer in time than this are not independent evidence of the shift."""
_LEAST_ERROR = 0.05**2
"""Share of the measured power that the filter puts down to model error, however good the fit."""
_TRACKED = 0.1
"""Share of the `shaking` excitation from which the copies run, so that they are ready in time."""


@inner
def is_tracking(now: Any, limits: Any) -> bool:
    return bool(limits.band > 0 and now.excitation >= _TRACKED * limits.shaking)


@inner
def pace(now: Any, copy: int) -> float:
    """How fast a copy's clock runs."""
    return 1.0 if copy == PLAIN else float(1 + now.shift + (copy == PROBE) * _PROBE_SHIFT)


@inner
def forget(now: Any, limits: Any, interval: float) -> None:
    if now.excitation >= limits.shaking:
        now.variance = min(now.variance + SHIFT_DRIFT * interval, limits.band**2)
    else:
        now.variance += (limits.band**2 - now.variance) * interval / SHIFT_MEMORY_SECONDS


@inner
def track(
    now: Any, limits: Any, interval: float, measured: float, outputs: FloatArray, x: FloatArray
) -> None:
    """Updates the shift from one sample, and moves the states `x`, (copy, state), along."""
    gradient = (outputs[PROBE] - outputs[SHIFTED]) / _PROBE_SHIFT
    noise = now.residual + now.allowance + _LEAST_ERROR * now.measured
    weight = interval / (_CORRELATION_SECONDS * noise)
    now.variance /= 1 + now.variance * weight * gradient**2
    shift = now.shift + now.variance * weight * gradient * (measured - outputs[SHIFTED])
    shift = min(max(shift, -limits.band), limits.band)
    probes, now.shift = (shift - now.shift) / _PROBE_SHIFT, shift
    for j in range(x.shape[1]):
        correction = probes * (x[PROBE, j] - x[SHIFTED, j])
        x[SHIFTED, j] += correction
        x[PROBE, j] += correction


@inner
def follow(x: FloatArray) -> None:
    """While the copies do not run, they take the plain network's state."""
    for j in range(x.shape[1]):
        x[SHIFTED, j] = x[PROBE, j] = x[PLAIN, j]
