"""The compiled RK4 rollout of the PNODE, and the chain rule along it.

Nothing here differentiates a network. `rollout` keeps the state at every RK4 stage, torch gives the
networks' derivatives at all of them at once, and `propagate` carries those through the ODE.
"""

import math

import numpy as np
from numba import types

from storeywatch_models.compilation.kernels import TABLE, VECTOR, compiled, inner
from storeywatch_models.signals.arrays import FloatArray, IntArray

_TABLES, _STAGED = types.float64[:, :, ::1], types.float64[:, :, :, ::1]
_FAST = {"reassoc", "contract"}


@inner
def _advance(
    stage: int,
    step: float,
    slope: FloatArray,
    state: FloatArray,
    trial: FloatArray,
    total: FloatArray,
) -> None:
    """One stage of RK4 on flat arrays: from the `slope` at `trial` to the next `trial`."""
    share = step / 6 if stage in (0, 3) else step / 3
    ahead = step if stage == 2 else step / 2
    for j in range(len(state)):
        total[j] += share * slope[j]
        if stage == 3:
            state[j] = trial[j] = total[j]
        else:
            trial[j] = state[j] + ahead * slope[j]


@compiled(VECTOR, VECTOR, types.float64, TABLE, _TABLES, TABLE, _TABLES, fastmath=_FAST)
def rollout(
    start: FloatArray,
    ground: FloatArray,
    step: float,
    system: FloatArray,
    inputs: FloatArray,
    pushes: FloatArray,
    neurons: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """[x; x'] at each stage of each step, (step, 4, 2·dof), and x'' at its start, (step, dof).

    `ground`, m/s², is sampled every half `step`, s. x'' is `system`, (dof, 2·dof), times the state.
    Each nonlinear storey has its `inputs`, (input, 2·dof), its `neurons`, (neuron, 5), and
    `pushes`, (dof,): the floors' acceleration for a unit of its force.
    """
    count, steps = len(system), (len(ground) - 1) // 2
    stages, accelerations = np.empty((steps, 4, 2 * count)), np.empty((steps, count))
    state, trial, total, slope = start.copy(), start.copy(), start.copy(), start.copy()
    for number in range(steps):
        for stage in range(4):
            for j in range(2 * count):
                stages[number, stage, j] = trial[j]
            for i in range(count):
                slope[i] = trial[count + i]
                slope[count + i] = -ground[2 * number + (stage + 1) // 2]
                for j in range(2 * count):
                    slope[count + i] += system[i, j] * trial[j]
            for storey in range(len(neurons)):
                drift = rate = shear = force = 0.0
                for j in range(2 * count):
                    drift += inputs[storey, 0, j] * trial[j]
                    rate += inputs[storey, 1, j] * trial[j]
                    shear += inputs[storey, 2, j] * trial[j]
                for w in neurons[storey]:
                    active = math.tanh(w[0] * drift + w[1] * rate + w[2] * shear + w[3])
                    force += w[4] * (active - math.tanh(w[3]))
                for i in range(count):
                    slope[count + i] += pushes[storey, i] * force
            for i in range(count if stage == 0 else 0):
                accelerations[number, i] = slope[count + i]
            _advance(stage, step, slope, state, trial, total)
    return stages, accelerations


@compiled(
    *(TABLE, _TABLES, types.float64, types.int64),
    *(TABLE, _TABLES, TABLE, _STAGED, _STAGED, types.int64[::1]),
    fastmath=_FAST,
)
def propagate(
    state: FloatArray,
    stages: FloatArray,
    step: float,
    substeps: int,
    system: FloatArray,
    changes: FloatArray,
    pushes: FloatArray,
    by_state: FloatArray,
    by_weights: FloatArray,
    rows: IntArray,
) -> FloatArray:
    """The derivatives of the `rows` of [x; x'; x''] every `substeps` steps: (time, row, unknown).

    `state`, (2·dof, unknown), holds those of [x; x'], and is advanced in place along a rollout's
    `stages`. The unknowns are the linear weights, then the networks' weights, then any others.
    `changes`, (dof, 2·dof, weight), is the derivative of `system` by the first. Those of each
    network's force are `by_state`, (step, 4, storey, 2·dof), and `by_weights`, (..., weight).
    """
    count, columns, own = len(system), state.shape[1], by_weights.shape[3]
    result = np.empty((len(stages) // substeps, len(rows), columns))
    trial, total, slope, force = state.copy(), state.copy(), state.copy(), np.empty(columns)
    for number in range(len(stages)):
        for stage in range(4):
            for i in range(count):
                for column in range(columns):
                    slope[i, column] = trial[count + i, column]
                    slope[count + i, column] = 0.0
                for j in range(2 * count):
                    for column in range(columns):
                        slope[count + i, column] += system[i, j] * trial[j, column]
                    for weight in range(changes.shape[2]):
                        slope[count + i, weight] += changes[i, j, weight] * stages[number, stage, j]
            for storey in range(len(pushes)):
                force[:] = 0.0
                first = changes.shape[2] + storey * own
                for weight in range(own):
                    force[first + weight] = by_weights[number, stage, storey, weight]
                for j in range(2 * count):
                    for column in range(columns):
                        force[column] += by_state[number, stage, storey, j] * trial[j, column]
                for i in range(count):
                    for column in range(columns):
                        slope[count + i, column] += pushes[storey, i] * force[column]
            if stage == 0 and number % substeps == 0:
                for place, row in enumerate(rows):
                    seen = state[row] if row < 2 * count else slope[row - count]
                    for column in range(columns):
                        result[number // substeps, place, column] = seen[column]
            _advance(stage, step, slope.ravel(), state.ravel(), trial.ravel(), total.ravel())
    return result
