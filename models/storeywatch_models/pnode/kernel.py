"""The compiled RK4 rollout of the PNODE, with the derivatives that training needs.

The state travels as a matrix, (2·dof, column). Column 0 is [x; x'] itself, and each further column
its derivative by one unknown: the linear weights, then the neurons' weights, then any others.
"""

import math

import numpy as np
from numba import njit

from storeywatch_models.signals.arrays import FloatArray, IntArray


@njit(cache=True, fastmath={"reassoc", "contract"})
def _slope(
    state: FloatArray,
    ground: float,
    system: FloatArray,
    changes: FloatArray,
    inputs: FloatArray,
    pushes: FloatArray,
    neurons: FloatArray,
    force: FloatArray,
    out: FloatArray,
) -> None:
    count, columns = len(system), state.shape[1]
    for i in range(count):
        for column in range(columns):
            out[i, column] = state[count + i, column]
            out[count + i, column] = 0.0
        out[count + i, 0] = -ground
        for j in range(2 * count):
            for column in range(columns):
                out[count + i, column] += system[i, j] * state[j, column]
            for weight in range(changes.shape[2]):
                out[count + i, 1 + weight] += changes[i, j, weight] * state[j, 0]
    place = 1 + changes.shape[2]
    for storey in range(len(neurons)):
        own = inputs[storey]
        drift = rate = shear = 0.0
        for j in range(2 * count):
            drift += own[0, j] * state[j, 0]
            rate += own[1, j] * state[j, 0]
            shear += own[2, j] * state[j, 0]
        for column in range(columns):
            force[column] = 0.0
        by_drift = by_rate = by_shear = 0.0
        for neuron in range(neurons.shape[1]):
            w = neurons[storey, neuron]
            active = math.tanh(w[0] * drift + w[1] * rate + w[2] * shear + w[3])
            resting = math.tanh(w[3])
            force[0] += w[4] * (active - resting)
            if columns > 1:
                gain = w[4] * (1 - active**2)
                by_drift += gain * w[0]
                by_rate += gain * w[1]
                by_shear += gain * w[2]
                force[place] = gain * drift
                force[place + 1] = gain * rate
                force[place + 2] = gain * shear
                force[place + 3] = gain - w[4] * (1 - resting**2)
                force[place + 4] = active - resting
                place += 5
        for j in range(2 * count):
            by_state = by_drift * own[0, j] + by_rate * own[1, j] + by_shear * own[2, j]
            for column in range(1, columns):
                force[column] += by_state * state[j, column]
        for i in range(count):
            for column in range(columns):
                out[count + i, column] += pushes[storey, i] * force[column]


@njit(cache=True, fastmath={"reassoc", "contract"})
def rollout(
    start: FloatArray,
    ground: FloatArray,
    step: float,
    substeps: int,
    system: FloatArray,
    changes: FloatArray,
    inputs: FloatArray,
    pushes: FloatArray,
    neurons: FloatArray,
    rows: IntArray,
) -> FloatArray:
    """The `rows` of [x; x'; x''] after every `substeps` steps of `step` s: (time, row, column).

    `ground`, m/s², is sampled every half step. x'' is `system`, (dof, 2·dof), times the state,
    and `changes`, (dof, 2·dof, weight), is that matrix's derivative by each linear weight. Each
    nonlinear storey has its `inputs`, (input, 2·dof), its `neurons`, (neuron, 5), and `pushes`,
    (dof,): the floors' acceleration for a unit of its force.
    """
    size, columns = start.shape
    steps = (len(ground) - 1) // 2
    result = np.empty((steps // substeps + 1, len(rows), columns))
    state, trial, total = start.copy(), start.copy(), start.copy()
    slope, force = start.copy(), np.empty(columns)
    for number in range(steps + 1):
        for stage in range(4):
            now = ground[2 * number + (stage + 1) // 2]
            _slope(trial, now, system, changes, inputs, pushes, neurons, force, slope)
            if stage == 0 and number % substeps == 0:
                for place, row in enumerate(rows):
                    seen = state[row] if row < size else slope[row - size // 2]
                    for column in range(columns):
                        result[number // substeps, place, column] = seen[column]
            if number == steps:
                break
            share = step / 6 if stage in (0, 3) else step / 3
            ahead = step if stage == 2 else step / 2
            for j in range(size):
                for column in range(columns):
                    total[j, column] += share * slope[j, column]
                    if stage == 3:
                        state[j, column] = trial[j, column] = total[j, column]
                    else:
                        trial[j, column] = state[j, column] + ahead * slope[j, column]
    return result
