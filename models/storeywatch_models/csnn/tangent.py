"""The exact Jacobian of a rollout, by carrying tangents through every RK4 stage.

`tangents` has one row for each entry of the kernel's `work` vector, and one column for each
weight and each entry of the initial state.
"""

from collections.abc import Iterator

import numpy as np
from numba import types

from storeywatch_models.compilation.kernels import (
    GIVEN,
    GIVEN_TABLE,
    TABLE,
    VECTOR,
    compiled,
    inner,
)
from storeywatch_models.csnn import kernel
from storeywatch_models.csnn.kernel import PLAN, Plan
from storeywatch_models.csnn.lanes import LANES, load, multiply_add, padded, spread, store
from storeywatch_models.csnn.network import Network
from storeywatch_models.signals.arrays import FloatArray

_ROWS = 2000
"""At once, which bounds the memory."""


def jacobian(
    network: Network, time: FloatArray, inputs: FloatArray, initial: FloatArray
) -> Iterator[tuple[slice, FloatArray]]:
    """Successive samples, and their ∂y/∂θ, (sample, parameter).

    θ is every matrix in turn, row by row, and then x(0).
    """
    count = sum(m.size for m in (*network.state.matrices, *network.output.matrices))
    by_state = np.eye(network.states, padded(count + network.states, 2), count)
    x = np.pad(initial, (0, LANES))
    for first in range(0, len(time), _ROWS):
        repeated = min(first, 1)  # the sample that the last call ended on
        span = slice(first - repeated, first + _ROWS)
        result = np.empty((len(time[span]), by_state.shape[1]))
        _roll_out()(
            *network.packed, network.max_step, time[span], inputs[span], x, by_state, result
        )
        yield (
            slice(first, first + len(result) - repeated),
            result[repeated:, : count + network.states],
        )


@inner
def _run_layers(
    weights: FloatArray, plan: Plan, first: int, last: int, work: FloatArray, tangents: FloatArray
) -> None:
    """Follows `kernel.run_layers`, which has left each layer's values in `work`."""
    size, states, parameter = tangents.shape[1], plan[0, kernel.STATES], 0
    for row in range(1, first):
        parameter += plan[row, kernel.WIDTH] * plan[row, kernel.COUNT]
    for row in range(first, last):
        source, count = plan[row, kernel.SOURCE], plan[row, kernel.COUNT]
        action = plan[row, kernel.ACTION]
        for i in range(plan[row, kernel.WIDTH]):
            target = plan[row, kernel.TARGET] + i
            at = plan[row, kernel.WEIGHTS] + i // LANES * LANES * count + i % LANES
            gain = 1 - work[target] ** 2 if action == kernel.TANH else 1.0
            for block in range(target * size, (target + 1) * size, 2 * LANES):
                low = load(tangents, block) if action == kernel.ADD else spread(0.0)
                high = load(tangents, block + LANES) if action == kernel.ADD else spread(0.0)
                for j in range(count if source else states):  # the inputs have no tangents
                    weight = spread(gain * weights[np.uintp(at + j * LANES)])
                    origin = block + (source + j - target) * size
                    low = multiply_add(weight, load(tangents, origin), low)
                    high = multiply_add(weight, load(tangents, origin + LANES), high)
                store(tangents, block, low)
                store(tangents, block + LANES, high)
            for j in range(count):
                tangents[target, np.uintp(parameter + j)] += gain * work[np.uintp(source + j)]
            parameter += count


@compiled(VECTOR, PLAN, types.float64, GIVEN, GIVEN_TABLE, VECTOR, TABLE, TABLE)
def _roll_out(
    weights: FloatArray,
    plan: Plan,
    max_step: float,
    time: FloatArray,
    inputs: FloatArray,
    x: FloatArray,
    by_state: FloatArray,
    result: FloatArray,
) -> None:
    states, size, split = plan[0, kernel.STATES], result.shape[1], plan[0, kernel.OUTPUT_ROW]
    slope, total = plan[0, kernel.SLOPE], plan[0, kernel.SUM]
    work = kernel.aligned_zeros(plan[0, kernel.SIZE])
    tangents = kernel.aligned_zeros(len(work) * size).reshape(len(work), size)
    for j in range(states):
        work[j] = x[j]
        for k in range(size):
            tangents[j, k] = by_state[j, k]
    for i in range(len(time)):
        kernel.next_inputs(plan, work, inputs, i)
        interval = time[i] - time[i - 1]
        steps = kernel.count_steps(interval, max_step) if i else 0
        for number in range(steps):
            for stage in range(4):
                kernel.place_inputs(plan, work, kernel.stage_share(number, stage, steps))
                kernel.run_layers(weights, plan, 1, split, work)
                _run_layers(weights, plan, 1, split, work, tangents)
                step, flat = interval / steps, states * size
                kernel.finish_stage(stage, step, states, work, slope, total, x, 0)
                kernel.finish_stage(
                    stage, step, flat, tangents, slope * size, total * size, by_state, 0
                )
        kernel.place_inputs(plan, work, 1.0)
        kernel.run_layers(weights, plan, split, len(plan), work)
        _run_layers(weights, plan, split, len(plan), work, tangents)
        for k in range(size):
            result[i, k] = tangents[plan[0, kernel.OUTPUT], k]
