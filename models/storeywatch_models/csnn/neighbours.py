"""The neighbour network: a linear CSNN that predicts a channel from other sensors.

In wind the load is not measured, so only other sensors can say how a floor moves. The network is
y = direct · u + Σ Re(wₖ), with wₖ' = poleₖ wₖ + residuesₖ · u, advanced by RK4. Its poles are
fixed, and it has weights for several subsets of its inputs, so that any of them may fail.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import types

from storeywatch_models.compilation.kernels import (
    GIVEN,
    TABLE,
    VECTOR,
    compiled,
    inner,
)
from storeywatch_models.csnn.kernel import Samples, count_steps
from storeywatch_models.csnn.lanes import LANES, add, load, multiply_add, spread, store
from storeywatch_models.csnn.modes import ComplexArray
from storeywatch_models.csnn.network import MAX_STEPS_PER_SAMPLE
from storeywatch_models.csnn.offsets import offset_gain
from storeywatch_models.csnn.verdict import TINY, Status, numbers
from storeywatch_models.signals.arrays import FloatArray, IntArray

MODES = LANES
"""Complex poles: as many as one vector instruction advances at once."""
WEIGHTS = 2 * MODES + 1
"""For each input: the residues' real parts, their imaginary parts, and the direct term."""
MAX_STEP_ANGLE = 1.5
"""|λ|·h of the fastest pole. RK4 is stable up to 2.5, and the fit sees the same steps."""
MAX_COLUMNS = 63
"""A set of inputs is the bits of one integer."""

_POWER_SECONDS = 1.0
"""Memory of the running powers: about one period of a building."""
_WARM_UP_SECONDS = 1.0
"""The poles are heavily damped, so a start in motion is forgotten about this soon."""
_STUCK_SECONDS = 0.25
"""An input that repeats one value for this long is stuck, or too coarse to tell anything."""
_FADED = 0.01
"""An input is dead if its power, against its usual share of the motion, is below this."""
_IMPLAUSIBLE = 1e4
"""In SI, so 1,000 g. Such a sample counts as missing, or it would spoil the offset for minutes."""
_NEGLIGIBLE = 1e-200

# The state vector holds one `_CHANNEL`, one `_INPUT` for each input, and then `_VECTORS`.
_CHANNEL = numbers("count", "time", "age", "offset", "measured", "residual", "driven_residual")
_INPUT = numbers("count", "offset", "value", "centred", "changed_at", "power")
_HEAD, _PER_INPUT = _CHANNEL.itemsize // 8, _INPUT.itemsize // 8
_VECTORS = 4 * MODES
"""w, and residues · u at the last sample: each its real parts, and then its imaginary parts."""


class Subset(NamedTuple):
    """The weights that are used while these inputs work."""

    columns: tuple[int, ...]
    weights: FloatArray
    """(column, `WEIGHTS`)."""


@dataclass(frozen=True, eq=False)
class NeighbourNetwork:
    poles: ComplexArray
    """(`MODES`,), rad/s."""
    subsets: tuple[Subset, ...]
    """The best first."""
    usual_power: FloatArray
    """(input,): each input's power over the channel's; 0 if that may be anything."""
    offset_seconds: float
    """Memory of the running mean that is taken for a sensor's offset and drift."""
    max_gap: float
    """s. After a longer interval the channel starts again."""

    def __post_init__(self) -> None:
        if self.poles.shape != (MODES,) or not (self.poles.real < 0).all():
            raise ValueError(f"a neighbour network has {MODES} stable poles")
        if self.usual_power.ndim != 1 or not 1 <= self.inputs <= MAX_COLUMNS or not self.subsets:
            raise ValueError(f"a neighbour network has weights for 1 to {MAX_COLUMNS} inputs")
        for columns, weights in self.subsets:
            known = set(columns) <= set(range(self.inputs))
            if not (columns and known and weights.shape == (len(columns), WEIGHTS)):
                raise ValueError("a subset's weights do not match its inputs")
        longest = MAX_STEPS_PER_SAMPLE * _max_step(self.poles)
        if not (self.offset_seconds > 0 and 0 < self.max_gap <= longest):
            raise ValueError("the network's times are not usable on a live stream")

    @property
    def inputs(self) -> int:
        return len(self.usual_power)

    @property
    def used(self) -> list[int]:
        """The columns that have weights."""
        return sorted({column for subset in self.subsets for column in subset.columns})

    def on_inputs(self, columns: Sequence[int | None]) -> "NeighbourNetwork":
        """The same network for other columns: each one of its own, or None for one to ignore."""
        subsets = (Subset(tuple(map(columns.index, own)), weights) for own, weights in self.subsets)
        power = np.array([0.0 if old is None else self.usual_power[old] for old in columns])
        return replace(self, subsets=tuple(subsets), usual_power=power)

    def start(self) -> FloatArray:
        """The state of a stream that has not begun."""
        return np.zeros(_HEAD + _PER_INPUT * self.inputs + _VECTORS)

    @cached_property
    def packed(self) -> tuple[np.ndarray, ...]:
        """The first arguments of `advance_neighbours`."""
        masks = [sum(1 << column for column in set(subset.columns)) for subset in self.subsets]
        ends = np.cumsum([len(subset.columns) for subset in self.subsets])
        return (
            _pole_table(self.poles),
            np.column_stack([masks, [0, *ends[:-1]], ends]),
            np.concatenate([subset.columns for subset in self.subsets]),
            np.concatenate([subset.weights.ravel() for subset in self.subsets]),
            np.divide(1, self.usual_power, out=np.zeros(self.inputs), where=self.usual_power > 0),
            np.array([_max_step(self.poles), self.offset_seconds, self.max_gap]),
        )


def pole_responses(poles: ComplexArray, time: FloatArray, values: FloatArray) -> FloatArray:
    """(sample, `WEIGHTS`): what each weight of one input, `values`, adds to the output."""
    responses = np.zeros((len(time), WEIGHTS))
    _respond()(_pole_table(poles), _max_step(poles), time, values, responses)
    responses[:, MODES:-1] *= -1  # Re((a + ib) w) is a·Re w − b·Im w
    return responses


def _max_step(poles: ComplexArray) -> float:
    return MAX_STEP_ANGLE / float(np.abs(poles).max())


def _pole_table(poles: ComplexArray) -> FloatArray:
    return np.concatenate([poles.real, poles.imag, -poles.imag])


@inner
def _slope(poles: FloatArray, w: Any, force: Any) -> Any:
    """pole · w + force, where a complex vector is a pair of real ones."""
    real, imaginary, negated = load(poles, 0), load(poles, MODES), load(poles, 2 * MODES)
    return (
        multiply_add(real, w[0], multiply_add(negated, w[1], force[0])),
        multiply_add(real, w[1], multiply_add(imaginary, w[0], force[1])),
    )


@inner
def _plus(base: Any, factor: float, other: Any) -> Any:
    scale = spread(factor)
    return multiply_add(scale, other[0], base[0]), multiply_add(scale, other[1], base[1])


@inner
def _integrate(poles: FloatArray, vectors: FloatArray, force: Any, interval: float, n: int) -> None:
    """RK4 in `n` steps over one interval, at whose end residues · u is `force`."""
    w = load(vectors, 0), load(vectors, MODES)
    start = load(vectors, 2 * MODES), load(vectors, 3 * MODES)
    rise, step = _plus(force, -1.0, start), interval / n
    for _ in range(n):
        middle, end = _plus(start, 0.5 / n, rise), _plus(start, 1 / n, rise)
        k1 = _slope(poles, w, start)
        k2 = _slope(poles, _plus(w, step / 2, k1), middle)
        k3 = _slope(poles, _plus(w, step / 2, k2), middle)
        k4 = _slope(poles, _plus(w, step, k3), end)
        w = _plus(_plus(w, step / 6, _plus(k1, 1.0, k4)), step / 3, _plus(k2, 1.0, k3))
        start = end
    for part in range(2):
        # Rounding away the smallest values keeps a decaying state clear of slow subnormals.
        store(vectors, part * MODES, add(add(w[part], spread(_NEGLIGIBLE)), spread(-_NEGLIGIBLE)))
        store(vectors, (2 + part) * MODES, force[part])


@compiled(VECTOR, types.float64, GIVEN, GIVEN, TABLE)
def _respond(
    poles: FloatArray, max_step: float, time: FloatArray, values: FloatArray, out: FloatArray
) -> None:
    vectors = np.zeros(_VECTORS)
    for i in range(len(time)):
        interval = time[i] - time[i - 1] if i else 0.0
        force = spread(values[i]), spread(0.0)
        _integrate(poles, vectors, force, interval, count_steps(interval, max_step))
        for k in range(2 * MODES):
            out[i, k] = vectors[k]
        out[i, 2 * MODES] = values[i]


@inner
def _take_input(source: Any, value: float, age: float, least_gain: float, gain: float) -> bool:
    """Moves one input on, and says whether it is present and not stuck."""
    if not abs(value) < _IMPLAUSIBLE:
        source.count = 0
        return False
    if value != source.value:
        source.changed_at = age
    source.count, source.value = source.count + 1, value
    source.offset += offset_gain(source.count, least_gain) * (value - source.offset)
    source.centred = value - source.offset
    source.power += gain * (source.centred**2 + TINY - source.power)
    return bool(age - source.changed_at < _STUCK_SECONDS)


@inner
def advance_neighbours(
    poles: FloatArray,
    subsets: IntArray,
    columns: IntArray,
    weights: FloatArray,
    to_channel_power: FloatArray,
    seconds: FloatArray,
    state: FloatArray,
    samples: Samples,
    residual: FloatArray,
    status: np.ndarray,
) -> float:
    """Puts its residuals in place of a driven network's.

    `residual` and `status`, each (sample,), come from `advance_monitor`. They stay where the
    monitor gave a verdict, or has lately predicted better. Returns this network's normalised
    running residual if it predicted the last sample, and otherwise NaN.
    """
    time, values, inputs, measured = samples
    max_step, offset_seconds, max_gap = seconds[0], seconds[1], seconds[2]
    count = len(to_channel_power)
    first = _HEAD + _PER_INPUT * count
    now, sources = state[:_HEAD].view(_CHANNEL)[0], state[_HEAD:first].view(_INPUT)
    vectors, predicted = state[first:], False
    for i in range(len(time)):
        predicted, interval = False, time[i] - now.time
        if not (math.isfinite(time[i]) and abs(measured[i]) < _IMPLAUSIBLE):
            continue
        if not (now.count and 0 < interval <= max_gap):
            for j in range(len(state)):
                state[j] = 0.0
            interval = 0.0
        now.count, now.time, now.age = now.count + 1, time[i], now.age + interval
        least_gain, gain = interval / offset_seconds, min(interval / _POWER_SECONDS, 1.0)
        now.offset += offset_gain(now.count, least_gain) * (measured[i] - now.offset)
        response = measured[i] - now.offset
        now.measured += gain * (response**2 + TINY - now.measured)

        alive, strongest = 0, 0.0
        for j in range(count):
            if _take_input(sources[j], values[inputs[j], i], now.age, least_gain, gain):
                alive |= 1 << j
                strongest = max(strongest, sources[j].power * to_channel_power[j])
        # The smaller of two measures of the motion: the channel or one input may be faulty.
        faded = _FADED * min(now.measured, strongest)
        for j in range(count):
            if 0 < sources[j].power * to_channel_power[j] < faded:
                alive &= ~(1 << j)
        chosen = 0
        while chosen < len(subsets) and subsets[chosen, 0] & ~alive:
            chosen += 1

        real, imaginary, output = spread(0.0), spread(0.0), 0.0
        if chosen < len(subsets):
            for row in range(subsets[chosen, 1], subsets[chosen, 2]):
                value, at = sources[columns[row]].centred, row * WEIGHTS
                real = multiply_add(load(weights, at), spread(value), real)
                imaginary = multiply_add(load(weights, at + MODES), spread(value), imaginary)
                output += weights[at + 2 * MODES] * value
        _integrate(poles, vectors, (real, imaginary), interval, count_steps(interval, max_step))
        for k in range(MODES):
            output += vectors[k]
        error = response - output
        if not math.isfinite(error**2 + now.measured + strongest):
            now.count = 0
            continue

        has_driven = math.isfinite(residual[i])
        now.residual += gain * (error**2 + TINY - now.residual)
        now.driven_residual += gain * (
            (residual[i] if has_driven else response) ** 2 + TINY - now.driven_residual
        )
        judged = status[i] == Status.OK.value or status[i] == Status.EXCEEDED.value
        usable = chosen < len(subsets) and now.age >= _WARM_UP_SECONDS
        if usable and not judged and (not has_driven or now.residual < now.driven_residual):
            residual[i], predicted = error, True
            if status[i] == Status.WARMING.value:
                status[i] = Status.UNEXPLAINED.value
    return math.sqrt(now.residual / now.measured) if predicted else math.nan
