"""One channel's CSNN on a live stream: prediction, running residual, and a verdict on it.

Weather moves all of a building's frequencies together, and at 2% damping a shift of 3.5% alone
leaves a residual as large as the signal. So the verdict rests on a second copy of the network,
whose clock runs faster or slower by a `shift` that a Kalman filter tracks within a band. A third
copy, a little faster still, gives that filter its gradient. The prediction is the first copy's.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import types

from storeywatch_models.arrays import FloatArray
from storeywatch_models.csnn import kernel
from storeywatch_models.csnn.kernel import GIVEN, GIVEN_TABLE, PLAN, TABLE, VECTOR, Plan, inner
from storeywatch_models.csnn.lanes import LANES, padded
from storeywatch_models.csnn.network import MAX_STEPS_PER_SAMPLE, Network

OFFSET_SECONDS = 10.0
"""Memory of the running mean that is taken for a sensor's offset: a corner at 0.016 Hz."""
WARM_UP_SECONDS = (1.0, 8.0)
"""The shortest, for a start at rest, and the longest, for a start in motion."""
PERSISTENCE_SECONDS = 2.5
"""The residual must stay above its threshold this long."""
BACKGROUND_SECONDS = 60.0
"""How long motion that the inputs did not explain is expected to go on: gusts come and go."""
GUST_MARGIN = 4.0
"""On the power of that motion: the wind may double during an earthquake."""
NOISE_MARGIN = 2.0
"""On the power of sensor noise and of start-up transients."""
PEAK_SECONDS = 20.0
"""Memory of the strongest motion. Damage shows there; what shows only in the coda is wind."""
COMPARABLE = 4.0
"""Lost stiffness changes the phase of a response, but seldom its power by more than this."""
SETTLED = 0.1
"""Share of the measured power under which a start-up transient no longer spoils a prediction."""

SHIFT_DRIFT = 1e-8
"""1/s. Variance that the shift gains in shaking: 0.6% in an hour, so damage is too sudden."""
SHIFT_MEMORY_SECONDS = 30.0
"""Without shaking the shift is forgotten this fast, and may then take any value in the band."""
_SHIFT_PROBE = 1e-5
_CORRELATION_SECONDS = 0.5
"""Residuals closer in time than this are not independent evidence of the shift."""
_LEAST_ERROR = 0.05**2
"""Share of the measured power that the filter puts down to model error, however good the fit."""
_TRACKED = 0.1
"""Share of the `shaking` power from which the copies run, so that they are ready in time."""
_TINY = 1e-150


class Status(IntEnum):
    WARMING = 0
    """No prediction: the stream has just begun or resumed, or an input is missing."""
    OK = 1
    UNEXPLAINED = 2
    """The inputs do not drive the response (quiet, wind, footfall, noise): no verdict."""
    EXTRAPOLATING = 3
    """Much stronger shaking than any in training: no verdict."""
    EXCEEDED = 4
    """The residual has stayed above its threshold for `PERSISTENCE_SECONDS`."""


class Prediction(NamedTuple):
    residual: FloatArray
    """(sample,), measured − predicted; NaN where there is no prediction."""
    status: np.ndarray
    """(sample,), uint8, of `Status`."""
    level: float
    """Running RMS of the residual over that of the measurement, at the last sample."""
    threshold: float
    """What `level` may reach at the last sample, given the wind and noise of the moment."""
    resets: int
    """How often the state blew up."""


class Limits(NamedTuple):
    """What healthy data taught. Excitation is the running mean of (u / input_scale)²."""

    tolerance: float
    """Normalised residual that shaking may leave."""
    noise: float
    """Power of the residual that is always there, in the output's unit squared."""
    shaking: float
    """Least excitation at which the inputs drive the response."""
    strongest: float
    """Excitation beyond which the network extrapolates."""
    ceiling: float
    """A larger output, in its unit, is a blow-up."""
    period: float
    """s, of the mode that dominates the response."""
    decay: float
    """1/s, of the amplitude of free vibration."""
    band: float
    """Share by which all frequencies may move together."""
    gain_power: float
    """A shift multiplies the output by (1 + shift) to this power: −2 for m from m/s²."""
    max_gap: float
    """s. After a longer interval the channel starts again."""


# The state vector: these numbers; the inputs' offsets and last values; the three copies' states.
# Names from `excitation` to `white` are running powers.
_FIELDS = (
    *("count", "time", "age", "warm", "offset", "shift", "variance", "over"),
    *("excitation", "measured", "predicted", "residual", "white", "background", "transient"),
    *("allowance", "peak", "last", "last_change", "last_curve"),
)
_NOW = np.dtype([(name, np.float64) for name in _FIELDS])
_LIMITS = np.dtype([(name, np.float64) for name in Limits._fields])
_HEAD = len(_FIELDS)
EXCITATION, MEASURED, PEAK, RESIDUAL, ALLOWANCE = TRACED = range(5)
"""Columns of a trace."""
_NO_TRACE = np.empty((0, len(TRACED)))


@dataclass(frozen=True, eq=False)
class Monitor:
    network: Network
    input_scale: FloatArray
    """(input,): the RMS of each input, in its unit, that makes an excitation of 1."""
    limits: Limits

    def __post_init__(self) -> None:
        if self.input_scale.shape != (self.network.inputs,) or not (self.input_scale > 0).all():
            raise ValueError("input_scale must hold one positive number for each input")
        if min(self.limits._replace(gain_power=0.0)) < 0 or self.limits.band >= 1:
            raise ValueError("limits must not be negative, and the band must be below 1")
        if self.limits.max_gap > MAX_STEPS_PER_SAMPLE * self.network.max_step:
            raise ValueError("the network's step is too short for a live stream")

    def start(self) -> FloatArray:
        """The whole state of a stream that has not begun, as one vector."""
        return np.zeros(_HEAD + 2 * self.network.inputs + 3 * padded(self.network.states))

    def advance(
        self,
        state: FloatArray,
        time: FloatArray,
        inputs: FloatArray,
        measured: FloatArray,
        trace: FloatArray = _NO_TRACE,
    ) -> Prediction:
        """Takes the next samples, offsets and all, and updates `state` in place.

        `time` and `measured` are (sample,), and `inputs` (sample, input), NaN where missing.
        The result does not depend on how the stream is cut into calls. A `trace`, (sample, 5),
        is filled with the running powers behind each verdict.
        """
        residual, status = np.empty(len(time)), np.empty(len(time), np.uint8)
        summary = _advance()(*self._fixed, state, time, inputs, measured, residual, status, trace)
        return Prediction(residual, status, *summary)

    @cached_property
    def _fixed(self) -> tuple[Any, ...]:
        weights = 1 / (self.input_scale**2 * self.network.inputs)
        return *self.network.packed, self.network.max_step, weights, np.array(self.limits, float)


@inner
def _offset_gain(count: float, interval: float) -> float:
    """The plain mean of all samples so far, until that would remember more than it should."""
    return max(1 / count, min(1.0, interval / OFFSET_SECONDS))


@kernel.compiled(GIVEN, TABLE)
def _remove_offsets(time: FloatArray, values: FloatArray) -> None:
    for j in range(values.shape[1]):
        offset = 0.0
        for i in range(len(time)):
            offset += _offset_gain(i + 1, time[i] - time[i - 1]) * (values[i, j] - offset)
            values[i, j] -= offset


def without_offsets(time: FloatArray, values: FloatArray) -> FloatArray:
    """`values`, (sample, column), as a `Monitor` sees them when its stream starts with them."""
    result = np.array(values, dtype=float, order="C")
    if time.shape != result.shape[:1]:
        raise ValueError("there must be one time for each row of values")
    _remove_offsets()(time, result)
    return result


@inner
def _running_seconds(limits: Any) -> float:
    """Memory of the running powers: two periods, but short enough to alert within 10 s."""
    return float(min(max(2 * limits.period, 1.5), 4.0))


@inner
def _accumulate(
    now: Any, limits: Any, interval: float, excitation: float, measured: float, predicted: float
) -> None:
    """Updates the running powers, and what they allow the residual apart from model error."""
    memory = _running_seconds(limits)
    gain = max(1 / now.count, interval / memory)
    error = measured - predicted
    # A third difference keeps little of a building's motion, and 20 times white noise's power.
    change = error - now.last
    curve = change - now.last_change
    white = (curve - now.last_curve) ** 2 / 20
    now.last, now.last_change, now.last_curve = error, change, curve
    now.excitation += gain * (excitation + _TINY - now.excitation)
    now.measured += gain * (measured**2 + _TINY - now.measured)
    now.predicted += gain * (predicted**2 + _TINY - now.predicted)
    now.residual += gain * (error**2 + _TINY - now.residual)
    now.white += gain * (white + _TINY - now.white)

    # What the first period leaves is free vibration from before the start, which dies away.
    if now.age <= min(max(limits.period, 0.25), WARM_UP_SECONDS[1] / 2):
        now.transient = now.residual
    else:
        now.transient *= 1 - interval * min(2 * limits.decay, 0.7 / memory)
    now.transient += _TINY
    now.background += _TINY - now.background * interval / BACKGROUND_SECONDS
    driven = limits.shaking <= now.excitation <= limits.strongest
    foreign = now.age > WARM_UP_SECONDS[0] and now.residual > 2 * COMPARABLE * now.predicted
    if foreign or not driven:
        now.background = max(now.background, now.residual - now.white)
    steady = max(GUST_MARGIN * now.background, NOISE_MARGIN * limits.noise)
    now.allowance = max(steady, NOISE_MARGIN * now.white) + NOISE_MARGIN * now.transient
    now.peak = max(now.measured, now.peak * (1 - interval / PEAK_SECONDS))


@inner
def _track(now: Any, limits: Any, interval: float, error: float, gradient: float) -> float:
    """Updates the shift from one sample, and returns by how much it moved."""
    noise = now.residual + now.allowance + _LEAST_ERROR * now.measured
    weight = interval / (_CORRELATION_SECONDS * noise)
    now.variance /= 1 + now.variance * weight * gradient**2
    shift = now.shift + now.variance * weight * gradient * error
    move = min(max(shift, -limits.band), limits.band) - now.shift
    now.shift += move
    return float(move)


@inner
def _judge(now: Any, limits: Any, interval: float) -> int:
    if not now.warm:
        settled = now.transient < SETTLED * now.measured or now.measured < 1e3 * _TINY
        now.warm = now.age >= WARM_UP_SECONDS[0 if settled else 1]
    motion = now.measured - now.white
    explained = (
        now.excitation >= limits.shaking
        and now.predicted > now.allowance
        and now.predicted / COMPARABLE < motion < now.predicted * COMPARABLE
    )
    beyond = now.excitation > limits.strongest
    high = now.residual > limits.tolerance**2 * now.peak + now.allowance
    change = interval if explained and high and not beyond else -interval
    now.over = min(max(now.over + change, 0.0), 2 * PERSISTENCE_SECONDS)
    if not now.warm:
        return Status.WARMING.value
    if beyond:
        return Status.EXTRAPOLATING.value
    if not explained:
        return Status.UNEXPLAINED.value
    return Status.EXCEEDED.value if now.over >= PERSISTENCE_SECONDS else Status.OK.value


@kernel.compiled(
    *(VECTOR, PLAN, types.float64, VECTOR, VECTOR),
    *(VECTOR, GIVEN, GIVEN_TABLE, GIVEN, VECTOR, types.uint8[::1], TABLE),
)
def _advance(
    weights: FloatArray,
    plan: Plan,
    max_step: float,
    input_weights: FloatArray,
    limit_values: FloatArray,
    state: FloatArray,
    time: FloatArray,
    inputs: FloatArray,
    measured: FloatArray,
    residual: FloatArray,
    status: np.ndarray,
    trace: FloatArray,
) -> tuple[float, float, int]:
    count, size = len(input_weights), -(-plan[0, kernel.STATES] // LANES) * LANES
    latest, first = _HEAD + count, _HEAD + 2 * count
    if len(state) != first + 3 * size or inputs.shape != (len(time), count):
        raise ValueError("the state or the inputs do not have this network's shape")
    if len(measured) != len(time) or (len(trace) and trace.shape != (len(time), ALLOWANCE + 1)):
        raise ValueError("there must be one measurement for each time")
    now, limits = state[:_HEAD].view(_NOW)[0], limit_values.view(_LIMITS)[0]
    work, outputs = kernel.aligned_zeros(plan[0, kernel.SIZE]), np.zeros(3)
    resets = 0
    for i in range(len(time)):
        residual[i], status[i] = np.nan, Status.WARMING.value
        total = time[i] + measured[i]
        for j in range(count):
            total += inputs[i, j]
        if not math.isfinite(total):
            continue
        interval = time[i] - now.time
        if not (now.count and 0 < interval <= limits.max_gap):
            for j in range(len(state)):
                state[j] = 0.0
            interval, now.variance = 0.0, limits.band**2
        now.count, now.time, now.age = now.count + 1, time[i], now.age + interval

        gain, excitation = _offset_gain(now.count, interval), 0.0
        now.offset += gain * (measured[i] - now.offset)
        response = measured[i] - now.offset
        for j in range(count):
            state[_HEAD + j] += gain * (inputs[i, j] - state[_HEAD + j])
            work[plan[0, kernel.BEFORE] + j] = state[latest + j]
            state[latest + j] = work[plan[0, kernel.AFTER] + j] = inputs[i, j] - state[_HEAD + j]
            excitation += input_weights[j] * state[latest + j] ** 2

        tracking = limits.band > 0 and now.excitation >= _TRACKED * limits.shaking
        steps = kernel.count_steps(interval, max_step)
        for copy in range(3 if tracking else 1):
            pace = 1 + now.shift + (copy - 1) * _SHIFT_PROBE if copy else 1.0
            at = first + copy * size
            outputs[copy] = kernel.integrate(weights, plan, work, state, at, pace * interval, steps)
            if limits.gain_power:
                outputs[copy] *= pace**limits.gain_power
        predicted = outputs[1] if tracking else outputs[0]
        if not abs(outputs[0]) + abs(predicted) + abs(response) < limits.ceiling:
            now.count, resets = 0, resets + 1
            continue

        _accumulate(now, limits, interval, excitation, response, predicted)
        if now.excitation >= limits.shaking:
            now.variance = min(now.variance + SHIFT_DRIFT * interval, limits.band**2)
        else:
            now.variance += (limits.band**2 - now.variance) * interval / SHIFT_MEMORY_SECONDS
        shifted, probe = first + size, first + 2 * size
        if tracking:
            gradient = (outputs[2] - predicted) / _SHIFT_PROBE
            move = _track(now, limits, interval, response - predicted, gradient) / _SHIFT_PROBE
            for j in range(size):
                correction = move * (state[probe + j] - state[shifted + j])
                state[shifted + j] += correction
                state[probe + j] += correction
        else:
            for j in range(size):
                state[shifted + j] = state[probe + j] = state[first + j]

        status[i] = _judge(now, limits, interval)
        if now.warm:
            residual[i] = response - outputs[0]
        if len(trace):
            trace[i, EXCITATION], trace[i, MEASURED] = now.excitation, now.measured
            trace[i, RESIDUAL], trace[i, ALLOWANCE] = now.residual, now.allowance
            trace[i, PEAK] = now.peak
    if not (now.count and now.warm):
        return 0.0, limits.tolerance, resets
    threshold = math.sqrt((limits.tolerance**2 * now.peak + now.allowance) / now.measured)
    return math.sqrt(now.residual / now.measured), threshold, resets
