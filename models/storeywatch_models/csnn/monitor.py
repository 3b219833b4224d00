"""One channel's CSNN on a live stream: prediction, running residual, and a verdict on it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from storeywatch_models.compilation.kernels import inner
from storeywatch_models.csnn import kernel, verdict, weather
from storeywatch_models.csnn.kernel import Plan, Samples
from storeywatch_models.csnn.lanes import LANES, padded
from storeywatch_models.csnn.network import MAX_STEPS_PER_SAMPLE, Network
from storeywatch_models.csnn.offsets import OFFSET_SECONDS, offset_gain
from storeywatch_models.csnn.verdict import LIMITS, NOW, Limits, Status
from storeywatch_models.csnn.weather import ADJUSTED, COPIES, PLAIN
from storeywatch_models.signals.arrays import FloatArray

_INTERPOLATED = 1e-6
"""An input whose slope changes by less than this share was interpolated, not measured."""

# The state vector holds one `NOW`, one `_INPUT` for each input, and the states of each copy.
_INPUT = verdict.numbers("offset", "value", "slope", "knot_time", "knot_value")
_HEAD, _PER_INPUT = NOW.itemsize // 8, _INPUT.itemsize // 8
EXCITATION, MEASURED, PEAK, RESIDUAL, ALLOWANCE = TRACED = range(5)
"""Columns of a trace."""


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
        if not self.limits.period:
            raise ValueError("the period must be positive")
        if self.limits.max_gap > MAX_STEPS_PER_SAMPLE * self.network.max_step:
            raise ValueError("the network's step is too short for a live stream")

    @property
    def can_alert(self) -> bool:
        """False if no shaking gets a verdict."""
        return self.limits.strongest > self.limits.shaking or self.limits.wide_tolerance > 0

    def start(self) -> FloatArray:
        """The whole state of a stream that has not begun, as one vector."""
        return np.zeros(
            _HEAD + _PER_INPUT * self.network.inputs + COPIES * padded(self.network.states)
        )

    @cached_property
    def packed(self) -> tuple[np.ndarray, ...]:
        """The first arguments of `advance_monitor`."""
        weights = 1 / (self.input_scale**2 * self.network.inputs)
        # A linear network is in modal form: a mode that swings has its decay on the diagonal.
        system = self.network.state.linear[:, : self.network.states]
        decays = -np.diag(system) * (np.count_nonzero(system, axis=1) == 2)
        limits = np.array(self.limits, float)
        return *self.network.packed, np.array([self.network.max_step]), weights, decays, limits


@inner
def _take_input(
    now: Any, limits: Any, source: Any, value: float, interval: float, weight: float
) -> None:
    """Moves one input on to `value`, and notices samples that were lost and bridged."""
    if interval:
        slope = (value - source.value) / interval
        if abs(slope - source.slope) >= _INTERPOLATED * abs(slope):
            seconds = now.age - interval - source.knot_time
            if seconds > verdict.LATE * limits.interval:
                jump = weight * (source.value - source.knot_value) ** 2
                verdict.allow_for_lost_input(now, limits, seconds, jump)
            source.knot_time, source.knot_value = now.age - interval, source.value
        source.slope = slope
    source.value = value
    source.offset += offset_gain(now.count, interval / OFFSET_SECONDS) * (value - source.offset)


@inner
def advance_monitor(
    weights: FloatArray,
    plan: Plan,
    max_step: float,
    input_weights: FloatArray,
    decays: FloatArray,
    limit_values: FloatArray,
    state: FloatArray,
    samples: Samples,
    residual: FloatArray,
    status: np.ndarray,
    trace: FloatArray,
) -> tuple[float, float, int]:
    """Fills `residual`, `status` and any `trace`. Returns the level, threshold and resets."""
    time, values, inputs, measured = samples
    count, size = len(input_weights), -(-plan[0, kernel.STATES] // LANES) * LANES
    first = _HEAD + _PER_INPUT * count
    now, sources = state[:_HEAD].view(NOW)[0], state[_HEAD:first].view(_INPUT)
    limits, x = limit_values.view(LIMITS)[0], state[first:].reshape(COPIES, size)
    work, outputs, resets = kernel.aligned_zeros(plan[0, kernel.SIZE]), np.zeros(COPIES), 0
    for i in range(len(time)):
        residual[i], status[i] = np.nan, Status.WARMING.value
        total = time[i] + measured[i]
        for j in range(count):
            total += values[inputs[j], i]
        if not math.isfinite(total):
            continue
        interval = time[i] - now.time
        if not (now.count and 0 < interval <= limits.max_gap):
            for j in range(len(state)):
                state[j] = 0.0
            interval = 0.0
            weather.begin(now, limits)
        now.count, now.time, now.age = now.count + 1, time[i], now.age + interval

        now.offset += offset_gain(now.count, interval / OFFSET_SECONDS) * (measured[i] - now.offset)
        response, excitation = measured[i] - now.offset, 0.0
        for j in range(count):
            source = sources[j]
            work[plan[0, kernel.BEFORE] + j] = source.value - source.offset
            _take_input(now, limits, source, values[inputs[j], i], interval, input_weights[j])
            work[plan[0, kernel.AFTER] + j] = source.value - source.offset
            excitation += input_weights[j] * (source.value - source.offset) ** 2

        copies = 0 if now.excitation < limits.idle else weather.running_copies(now, limits)
        steps, outputs[PLAIN] = kernel.count_steps(interval, max_step), 0.0
        for copy in range(copies):
            frequency_ratio = weather.frequency_ratio(now, copy)
            weather.damp(now, copy, decays, frequency_ratio * interval, x)
            output = kernel.integrate(
                weights, plan, work, x, copy * size, frequency_ratio * interval, steps
            )
            outputs[copy] = (
                output * frequency_ratio**limits.gain_power if limits.gain_power else output
            )
        judged = outputs[ADJUSTED if copies > 1 else PLAIN]
        if not abs(outputs[PLAIN]) + abs(judged) + abs(response) < limits.ceiling:
            now.count, resets = 0, resets + 1
            continue

        verdict.accumulate(now, limits, interval, excitation, response, judged)
        verdict.update_allowance(now, limits, interval)
        weather.predict_covariance(now, limits, interval)
        if copies > 1:
            weather.update(now, limits, interval, response, outputs, x)
        elif copies:
            weather.copy_plain_state(x)
        elif x[PLAIN, 0]:  # it has just fallen idle
            for j in range(first, len(state)):
                state[j] = 0.0
        status[i] = verdict.judge(now, limits, interval)
        if now.warm:
            residual[i] = response - outputs[PLAIN]
        if len(trace):
            trace[i, EXCITATION], trace[i, MEASURED] = now.excitation, now.measured
            trace[i, PEAK], trace[i, RESIDUAL] = now.peak, now.residual
            trace[i, ALLOWANCE] = now.allowance
    if not (now.count and now.warm):
        return 0.0, limits.tolerance, resets
    threshold = math.sqrt(verdict.allowed_power(now, limits) / now.measured)
    return math.sqrt(now.residual / now.measured), threshold, resets
