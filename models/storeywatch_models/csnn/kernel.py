"""The compiled CSNN: its two calculators, and RK4 over one sample interval.

A network reaches the kernel as flat `weights` and a `plan`. Each row of the plan but the first is
one layer, which reads a range of the `work` vector and writes another; `work` starts with [x; u].
"""

import inspect
import math
from collections.abc import Sequence
from typing import Any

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
from storeywatch_models.csnn.lanes import (
    LANES,
    add,
    load,
    multiply_add,
    padded,
    spread,
    store,
    tanh,
)
from storeywatch_models.signals.arrays import FloatArray, IntArray

Plan = np.ndarray[tuple[int, int], np.dtype[np.int64]]
Samples = tuple[FloatArray, FloatArray, IntArray, FloatArray]
"""Times, (sample,); values, (row, sample); the rows that are inputs; and the measured output."""

# Columns of the plan's first row: two sizes, the output calculator's first row, places in `work`.
STATES, INPUTS, OUTPUT_ROW, SLOPE, OUTPUT, SUM, BEFORE, AFTER, SIZE = range(9)
# Columns of a layer's row, and what it does with its product.
WEIGHTS, SOURCE, COUNT, TARGET, WIDTH, ACTION = range(6)
SET, TANH, ADD = range(3)

_NEGLIGIBLE = 1e-200
"""Added to a state and taken off again, so that it never decays into slow subnormal numbers."""
STEP_SLACK = 1e-3
"""Unix times are rounded: an interval this share longer than `max_step` is still one step."""

PLAN = types.int64[:, ::1]


def pack(
    state: Sequence[FloatArray], output: Sequence[FloatArray], inputs: int
) -> tuple[FloatArray, Plan]:
    """Weights and plan for two calculators, each given as its linear layer and then the others."""
    states = len(state[0])
    widths = [states + inputs, states, 1, states, inputs, inputs]
    *places, free = np.cumsum([padded(width) for width in widths])
    rows, blocks = [], list[FloatArray]()
    for matrices, result in ((state, places[0]), (output, places[1])):
        source = 0
        for number, matrix in enumerate(matrices):
            width, count = matrix.shape
            action = SET if number == 0 else ADD if number == len(matrices) - 1 else TANH
            target = free if action == TANH else result
            rows.append([sum(map(len, blocks)), source, count, target, width, action, 0, 0, 0])
            tall = np.pad(matrix, ((0, padded(width) - width), (0, 0)))
            blocks.append(tall.reshape(-1, LANES, count).transpose(0, 2, 1).ravel())
            if action == TANH:
                source, free = free, free + padded(width)
    flat = np.concatenate(blocks)
    weights = inspect.unwrap(aligned_zeros)(len(flat))
    weights[:] = flat
    return weights, np.array([[states, inputs, 1 + len(state), *places, free], *rows], np.int64)


@inner
def aligned_zeros(size: int) -> FloatArray:
    """Zeros in which no vector straddles a cache line."""
    spare = np.zeros(size + LANES)
    start = LANES - np.int64(spare.ctypes.data) // 8 % LANES
    return spare[start : start + size]


@inner
def run_layers(weights: FloatArray, plan: Plan, first: int, last: int, work: FloatArray) -> None:
    for row in range(first, last):
        at, source, count = plan[row, WEIGHTS], plan[row, SOURCE], plan[row, COUNT]
        action, target = plan[row, ACTION], plan[row, TARGET]
        for block in range(target, target + plan[row, WIDTH], LANES):
            # Two sums, because each addition must wait for the one before it.
            even = load(work, block) if action == ADD else spread(0.0)
            odd = spread(0.0)
            for column in range(source, source + count - 1, 2):
                even = multiply_add(load(weights, at), spread(work[np.uintp(column)]), even)
                odd = multiply_add(
                    load(weights, at + LANES), spread(work[np.uintp(column + 1)]), odd
                )
                at += 2 * LANES
            if count % 2:
                value = spread(work[np.uintp(source + count - 1)])
                odd = multiply_add(load(weights, at), value, odd)
                at += LANES
            total = add(even, odd)
            store(work, block, tanh(total) if action == TANH else total)


@inner
def count_steps(interval: float, max_step: float) -> int:
    return max(1, math.ceil(interval / max_step - STEP_SLACK))


@inner
def place_inputs(plan: Plan, work: FloatArray, share: float) -> None:
    """Sets u to the input at `share` of the way through the interval."""
    for j in range(plan[0, INPUTS]):
        before, after = work[np.uintp(plan[0, BEFORE] + j)], work[np.uintp(plan[0, AFTER] + j)]
        work[np.uintp(plan[0, STATES] + j)] = (1 - share) * before + share * after


@inner
def next_inputs(plan: Plan, work: FloatArray, inputs: FloatArray, row: int) -> None:
    """Moves on to the interval that ends with `inputs[row]`."""
    for j in range(plan[0, INPUTS]):
        work[plan[0, BEFORE] + j] = work[plan[0, AFTER] + j]
        work[plan[0, AFTER] + j] = inputs[row, j]


@inner
def finish_stage(
    stage: int, step: float, size: int, work: FloatArray, slope: int, total: int, x: Any, at: int
) -> None:
    """Adds an RK4 stage's slope to the step (Algorithm 1), and sets the next stage's state."""
    weight = spread(step / 6 if stage == 0 or stage == 3 else step / 3)
    reach = spread(step if stage == 2 else step / 2)
    for block in range(0, size, LANES):
        start, k = load(x, at + block), load(work, slope + block)
        so_far = multiply_add(weight, k, start if stage == 0 else load(work, total + block))
        if stage < 3:
            store(work, total + block, so_far)
            store(work, block, multiply_add(reach, k, start))
        else:
            store(work, block, so_far)
            store(x, at + block, add(add(so_far, spread(_NEGLIGIBLE)), spread(-_NEGLIGIBLE)))


@inner
def stage_share(number: int, stage: int, steps: int) -> float:
    """How far through the interval a stage of step `number` lies."""
    return (number + (stage + 1) // 2 / 2) / steps


@inner
def integrate(
    weights: FloatArray,
    plan: Plan,
    work: FloatArray,
    x: FloatArray,
    at: int,
    interval: float,
    steps: int,
) -> float:
    """Carries the state at `x[at:]` over one interval, and returns the output at its end."""
    states = plan[0, STATES]
    for block in range(0, states, LANES):
        store(work, block, load(x, at + block))
    for number in range(steps):
        for stage in range(4):
            place_inputs(plan, work, stage_share(number, stage, steps))
            run_layers(weights, plan, 1, plan[0, OUTPUT_ROW], work)
            finish_stage(stage, interval / steps, states, work, plan[0, SLOPE], plan[0, SUM], x, at)
    place_inputs(plan, work, 1.0)
    run_layers(weights, plan, plan[0, OUTPUT_ROW], len(plan), work)
    return float(work[plan[0, OUTPUT]])


@compiled(VECTOR, PLAN, types.float64, GIVEN, GIVEN_TABLE, VECTOR, VECTOR, TABLE)
def rollout(
    weights: FloatArray,
    plan: Plan,
    max_step: float,
    time: FloatArray,
    inputs: FloatArray,
    state: FloatArray,
    outputs: FloatArray,
    path: FloatArray,
) -> None:
    """Fills `outputs`, and `path` with the states if it has rows. `state` moves to the end."""
    work, x = aligned_zeros(plan[0, SIZE]), aligned_zeros(len(state) + LANES)
    for j in range(len(state)):
        x[j] = state[j]
    for i in range(len(time)):
        next_inputs(plan, work, inputs, i)
        interval = time[i] - time[i - 1] if i else 0.0
        steps = count_steps(interval, max_step) if i else 0
        outputs[i] = integrate(weights, plan, work, x, 0, interval, steps)
        if len(path):
            for j in range(len(state)):
                path[i, j] = x[j]
    for j in range(len(state)):
        state[j] = x[j]
