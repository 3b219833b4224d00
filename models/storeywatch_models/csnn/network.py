"""The weights of a CSNN with one output, and what can be computed from them."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import ArrayLike

from storeywatch_models.csnn import kernel
from storeywatch_models.signals.arrays import FloatArray

STEP_ANGLE = 0.5
"""|λ|·h of the fastest mode. RK4 then errs by 0.05% in its frequency, 0.02% in its damping."""
MAX_WIDTH = 256
"""Of states, inputs and each layer."""
MAX_LAYERS = 8
MAX_STEPS_PER_SAMPLE = 10_000
"""On average over a record. More means that its times are not in the model's unit."""


@dataclass(frozen=True, eq=False)
class Calculator:
    """linear · z + Wₖ tanh(… tanh(W₁ z)), with z = [x; u] and no biases."""

    linear: FloatArray
    """(result, state + input)."""
    layers: tuple[FloatArray, ...] = ()
    """W₁ … Wₖ, each (to, from): none, or one more than there are tanh layers."""

    def __post_init__(self) -> None:
        if len(self.layers) == 1 or len(self.layers) > MAX_LAYERS + 1:
            raise ValueError(f"a calculator has no nonlinear matrices, or 2 to {MAX_LAYERS + 1}")
        for matrix in self.matrices:
            if matrix.ndim != 2 or not matrix.size or len(matrix) > MAX_WIDTH:
                raise ValueError(f"weights must be matrices of 1 to {MAX_WIDTH} rows")
            if not np.isfinite(matrix).all():
                raise ValueError("weights must be finite")
        sources = [*(layer.shape[1] for layer in self.layers), len(self.linear)]
        if self.layers and sources != [self.linear.shape[1], *map(len, self.layers)]:
            raise ValueError("the widths of a calculator's layers do not match")

    @property
    def matrices(self) -> tuple[FloatArray, ...]:
        return (self.linear, *self.layers)

    @property
    def neurons(self) -> tuple[int, ...]:
        """The width of each tanh layer."""
        return tuple(len(layer) for layer in self.layers[:-1])

    @property
    def at_rest(self) -> FloatArray:
        """The slope at z = 0, shaped like `linear`: the calculator for small motion."""
        return self.linear + (reduce(np.matmul, self.layers[::-1]) if self.layers else 0.0)

    def scaled(self, sources: FloatArray, result: float) -> "Calculator":
        """The calculator z ↦ result · self(sources · z); `sources` is (state + input,)."""
        layers = list(self.layers)
        if layers:
            layers[0], layers[-1] = layers[0] * sources, layers[-1] * result
        return Calculator(self.linear * sources * result, tuple(layers))


@dataclass(frozen=True, eq=False)
class Network:
    """x' = state([x; u]) and y = output([x; u]), in the units of the data and seconds."""

    state: Calculator
    output: Calculator
    max_step: float
    """s. A longer interval is cut into equal RK4 steps, with the input interpolated."""

    def __post_init__(self) -> None:
        if not 1 <= self.inputs <= MAX_WIDTH:
            raise ValueError(f"a network has 1 to {MAX_WIDTH} inputs")
        if self.output.linear.shape != (1, self.states + self.inputs):
            raise ValueError("the output calculator must map the states and inputs to one output")
        if not self.max_step > 0:
            raise ValueError("max_step must be positive")

    @property
    def states(self) -> int:
        return len(self.state.linear)

    @property
    def inputs(self) -> int:
        return int(self.state.linear.shape[1]) - self.states

    @property
    def is_linear(self) -> bool:
        return not (self.state.layers or self.output.layers)

    @property
    def poles(self) -> np.ndarray:
        """(state,), complex, rad/s: of small motion."""
        return np.linalg.eigvals(self.state.at_rest[:, : self.states])

    @cached_property
    def packed(self) -> tuple[FloatArray, kernel.Plan]:
        return kernel.pack(self.state.matrices, self.output.matrices, self.inputs)

    def predict(
        self, time: ArrayLike, inputs: ArrayLike, state: FloatArray | None = None
    ) -> FloatArray:
        """The output, (sample,), for `inputs`, (sample, input), at `time`, (sample,), s.

        It starts from rest, or from `state`, (state,), which is then moved to the last sample.
        """
        return self._roll_out(time, inputs, state, keep_path=False)[0]

    def path(
        self, time: ArrayLike, inputs: ArrayLike, state: FloatArray | None = None
    ) -> FloatArray:
        """As `predict`, but the states, (sample, state)."""
        return self._roll_out(time, inputs, state, keep_path=True)[1]

    def split(self, time: ArrayLike, inputs: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """The linear and the nonlinear part of the prediction, each (sample,) (Eq. 5)."""
        time, inputs = checked_samples(time, inputs)
        whole, path = self._roll_out(time, inputs, None, keep_path=True)
        if self.is_linear:
            return whole, np.zeros_like(whole)
        bare = replace(
            self, state=Calculator(self.state.linear), output=Calculator(self.output.linear)
        )
        linear = bare.predict(time[:1], inputs[:1]).repeat(len(time))
        step, no_path = kernel.rollout(), np.empty((0, self.states))
        for i in range(len(time) - 1):
            span, pair = slice(i, i + 2), np.empty(2)
            step(*bare.packed, self.max_step, time[span], inputs[span], path[i], pair, no_path)
            linear[i + 1] = pair[1]
        return linear, whole - linear

    def _roll_out(
        self, time: ArrayLike, inputs: ArrayLike, state: FloatArray | None, keep_path: bool
    ) -> tuple[FloatArray, FloatArray]:
        time, inputs = checked_samples(time, inputs)
        state = np.zeros(self.states) if state is None else state
        if inputs.shape[1] != self.inputs or state.shape != (self.states,):
            raise ValueError(f"the network has {self.inputs} inputs and {self.states} states")
        if len(time) and np.ptp(time) > self.max_step * MAX_STEPS_PER_SAMPLE * len(time):
            raise ValueError(
                f"samples lie {np.ptp(time) / (len(time) - 1):.3g} s apart, far too sparse for a "
                f"model that steps by {self.max_step:.3g} s; are the times in seconds?"
            )
        outputs, path = np.empty(len(time)), np.empty((len(time) * keep_path, self.states))
        kernel.rollout()(*self.packed, self.max_step, time, inputs, state, outputs, path)
        return outputs, path


def checked_samples(time: ArrayLike, values: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """`time` as (sample,) and `values` as (sample, column); ValueError if they are not samples."""
    time, values = np.asarray(time, dtype=float), np.asarray(values, dtype=float)
    values = values[:, None] if values.ndim == 1 else values
    if time.ndim != 1 or values.ndim != 2 or len(values) != len(time):
        raise ValueError(f"values of shape {values.shape} do not go with {time.shape} times")
    if not (np.isfinite(time).all() and np.isfinite(values).all()):
        raise ValueError("times and values must be finite; leave missing samples out")
    if (np.diff(time) <= 0).any():
        raise ValueError("times must increase")
    return time, values
