"""Predicts through harmless changes common to all modes. Parts of the monitor's kernel.

Weather moves all of a building's frequencies together, and at 2% damping a shift of 3.5% alone
leaves a residual as large as the signal. Strong shaking lowers them further, and raises the
damping. So the verdict rests on an adjusted copy of the network, whose frequency `shift` and
`damping` an extended Kalman filter tracks. Two more copies give that filter its gradients.
"""

import math
from typing import Any

from storeywatch_models.compilation.kernels import inner
from storeywatch_models.signals.arrays import FloatArray

PLAIN, ADJUSTED, FASTER, MORE_DAMPED = range(4)
COPIES = 4

SHIFT_DRIFT = 1e-8
"""1/s. Variance that the shift gains in shaking: 0.6% in an hour, too slow to follow damage."""
SHIFT_MEMORY_SECONDS = 30.0
"""Without shaking the shift is forgotten this fast, and may then take any value in the band."""
TRACKED = 0.1
"""Share of the `shaking` excitation from which the copies run, so that they are ready in time."""

# While the network extrapolates:
SOFTENING = 0.1
"""Share by which all frequencies may fall beyond the band."""
SOFTENING_DRIFT = SOFTENING**2
"""1/s, replaces `SHIFT_DRIFT`: softening follows the amplitude, and may all come in a second."""
DAMPING_RANGE = (-0.3, 2.0)
"""Of the damping that is added, over the network's own: from 0.7 to 3 times as much in all."""
DAMPING_DRIFT = 0.04
"""1/s. Variance that the added damping gains: it follows the amplitude too, by 20% in a second."""
_DAMPING_VARIANCE = 0.5**2

_DIFFERENCE_STEP = 1e-5
"""Of the shift and the damping, for their gradients by finite differences."""
_CORRELATION_SECONDS = 0.5
"""Residuals closer in time than this are not independent evidence."""
_LEAST_ERROR = 0.05**2
"""Share of the measured power that the filter puts down to model error, however good the fit."""


@inner
def begin(now: Any, limits: Any) -> None:
    now.shift_variance, now.damping_variance = limits.band**2, _DAMPING_VARIANCE


@inner
def running_copies(now: Any, limits: Any) -> int:
    if now.excitation < TRACKED * limits.shaking:
        return 1
    return COPIES if limits.wide_tolerance else MORE_DAMPED if limits.band else 1


@inner
def frequency_ratio(now: Any, copy: int) -> float:
    """A copy's frequencies over the network's, which is how fast its clock runs."""
    return 1.0 if copy == PLAIN else float(1 + now.shift + (copy == FASTER) * _DIFFERENCE_STEP)


@inner
def damp(now: Any, copy: int, decays: FloatArray, interval: float, x: FloatArray) -> None:
    """Applies a copy's added damping over one interval. `decays` is (state,), 1/s."""
    added = (now.damping + (copy == MORE_DAMPED) * _DIFFERENCE_STEP) * interval
    if copy != PLAIN and added:
        for j in range(len(decays)):
            x[copy, j] *= max(1 - added * decays[j], 0.0)


@inner
def predict_covariance(now: Any, limits: Any, interval: float) -> None:
    if now.excitation >= limits.shaking:
        drift = SOFTENING_DRIFT if now.extrapolated else SHIFT_DRIFT
        now.shift_variance += drift * interval
        if now.extrapolated:
            now.damping_variance += DAMPING_DRIFT * interval
    else:
        share = interval / SHIFT_MEMORY_SECONDS
        now.shift_variance += (limits.band**2 - now.shift_variance) * share
        now.damping_variance += (_DAMPING_VARIANCE - now.damping_variance) * share
        now.covariance += math.copysign(1e-150, now.covariance) - now.covariance * share
        if not now.extrapolated:
            now.damping = 0.0


@inner
def update(
    now: Any, limits: Any, interval: float, measured: float, outputs: FloatArray, x: FloatArray
) -> None:
    """Updates the shift and damping from one sample, and moves the states `x`, (copy, state)."""
    by_shift, by_damping = (outputs[FASTER] - outputs[ADJUSTED]) / _DIFFERENCE_STEP, 0.0
    if now.extrapolated:
        by_damping = (outputs[MORE_DAMPED] - outputs[ADJUSTED]) / _DIFFERENCE_STEP
    # The covariance of each unknown with the prediction, and then the usual Kalman update.
    with_shift = now.shift_variance * by_shift + now.covariance * by_damping
    with_damping = now.covariance * by_shift + now.damping_variance * by_damping
    noise = _CORRELATION_SECONDS * (now.residual + now.allowance + _LEAST_ERROR * now.measured)
    weight = interval / (noise + interval * (with_shift * by_shift + with_damping * by_damping))
    now.shift_variance -= weight * with_shift**2
    now.damping_variance -= weight * with_damping**2
    now.covariance -= weight * with_shift * with_damping
    innovation = weight * (measured - outputs[ADJUSTED])

    lowest = (1 - limits.band) * (1 - SOFTENING * (now.extrapolated > 0)) - 1
    shift = min(max(now.shift + with_shift * innovation, lowest), limits.band)
    damping = min(max(now.damping + with_damping * innovation, DAMPING_RANGE[0]), DAMPING_RANGE[1])
    faster, damped = (shift - now.shift) / _DIFFERENCE_STEP, 0.0
    now.shift = shift
    if now.extrapolated:
        damped, now.damping = (damping - now.damping) / _DIFFERENCE_STEP, damping
    for j in range(x.shape[1]):
        correction = faster * (x[FASTER, j] - x[ADJUSTED, j])
        correction += damped * (x[MORE_DAMPED, j] - x[ADJUSTED, j])
        for copy in range(ADJUSTED, COPIES):
            x[copy, j] += correction


@inner
def copy_plain_state(x: FloatArray) -> None:
    """While the copies do not run, they take the plain network's state."""
    for copy in range(ADJUSTED, COPIES):
        for j in range(x.shape[1]):
            x[copy, j] = x[PLAIN, j]
