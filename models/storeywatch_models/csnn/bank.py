"""The CSNNs of many channels, packed so that one call of one kernel advances them all."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import types

from storeywatch_models.compilation.kernels import GIVEN, TABLE, VECTOR, compiled, inner
from storeywatch_models.csnn import kernel
from storeywatch_models.csnn.lanes import padded
from storeywatch_models.csnn.monitor import ALLOWANCE, TRACED, Monitor, advance_monitor
from storeywatch_models.csnn.neighbours import NeighbourNetwork, advance_neighbours
from storeywatch_models.csnn.verdict import Status
from storeywatch_models.signals.arrays import FloatArray, IntArray

LEVEL, THRESHOLD, RESETS, FIRST_EXCEEDED, LAST_EXCEEDED, LAST_STATUS = SUMMARY = range(6)
"""Columns of a summary. The first three are as in `Prediction`, and the next two are rows of the
samples, or -1."""
_NO_TRACE = np.empty((0, len(TRACED)))

# A layout holds where each piece begins and ends: (member, part, piece, 2).
_DRIVEN, _LINEAR, _NEIGHBOURS = _PARTS = range(3)
_MOST_PIECES = 8
_STATE, _WIRING = _MOST_PIECES - 2, _MOST_PIECES - 1
"""These follow the pieces of a part's `packed`."""
_PLAN_COLUMNS, _SUBSET_COLUMNS = kernel.SIZE + 1, 3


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


@dataclass(frozen=True, eq=False)
class ChannelNetworks:
    """The networks of one channel. The driven ones take the first of its inputs."""

    driven: Monitor | None = None
    linear: Monitor | None = None
    """Judges the shaking that is too strong for a nonlinear `driven` network."""
    neighbours: NeighbourNetwork | None = None

    @property
    def inputs(self) -> int:
        if self.neighbours:
            return self.neighbours.inputs
        return self.driven.network.inputs if self.driven else 0

    def start(self) -> FloatArray:
        """The whole state of a stream that has not begun, as one vector."""
        return np.zeros(self._alone.sizes[0])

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
        is filled with the running powers behind each verdict of the driven network.
        """
        if state.shape != (self._alone.sizes[0],) or inputs.shape != (len(time), self.inputs):
            raise ValueError("the state or the inputs do not have this network's shape")
        if len(measured) != len(time):
            raise ValueError("there must be one measurement for each time")
        values = np.empty((1 + self.inputs, len(time)))
        values[0], values[1:] = measured, inputs.T
        found = self._alone.advance(np.zeros(1, np.int64), state[None], time, values, trace)
        residual, status, summary = (each[0] for each in found)
        level, threshold = summary[:RESETS].tolist()
        return Prediction(residual, status, level, threshold, int(summary[RESETS]))

    @cached_property
    def _alone(self) -> "Bank":
        return Bank([self], [range(1 + self.inputs)])


def from_neighbours(network: NeighbourNetwork, time: FloatArray, inputs: FloatArray) -> FloatArray:
    """The output without offset, (sample,), from the inputs alone; NaN where all are dead.

    Offsets are plain means here, which shift no phase, since the result may be integrated.
    """
    slow = ChannelNetworks(neighbours=replace(network, offset_seconds=math.inf))
    return -slow.advance(slow.start(), time, inputs, np.zeros(len(time))).residual


class Bank:
    def __init__(self, members: Sequence[ChannelNetworks], wiring: Sequence[Sequence[int]]) -> None:
        """`wiring` names each member's rows of the values: its own, and then its inputs'."""
        self.sizes: list[int] = []
        """The length of each member's state. Zeros are the state of a stream that has not begun."""
        self._rows = 1 + max((max(rows) for rows in wiring), default=0)
        self._layout = np.zeros((len(members), len(_PARTS), _MOST_PIECES, 2), np.int64)
        flat: dict[bool, list[np.ndarray]] = {True: [np.empty(0)], False: [np.empty(0, np.int64)]}
        lengths = {True: 0, False: 0}

        def placed(piece: np.ndarray) -> tuple[int, int]:
            real, filled = piece.dtype == np.float64, np.zeros(padded(piece.size), piece.dtype)
            filled[: piece.size] = piece.ravel()
            flat[real].append(filled)
            lengths[real] += len(filled)
            return lengths[real] - len(filled), lengths[real] - len(filled) + piece.size

        for layout, member, rows in zip(self._layout, members, wiring, strict=True):
            size, parts = 0, (member.driven, member.linear, member.neighbours)
            layout[_DRIVEN, _WIRING] = placed(np.array(rows, np.int64))
            for places, part in zip(layout, parts, strict=True):
                if part:
                    places[: len(part.packed)] = [placed(piece) for piece in part.packed]
                    places[_STATE] = size, (size := size + len(part.start()))
            self.sizes.append(size)
        self._width = max(self.sizes, default=0)
        self._reals = inspect.unwrap(kernel.aligned_zeros)(lengths[True])
        self._reals[:], self._integers = np.concatenate(flat[True]), np.concatenate(flat[False])

    def advance(
        self,
        members: IntArray,
        states: FloatArray,
        time: FloatArray,
        values: FloatArray,
        trace: FloatArray = _NO_TRACE,
    ) -> tuple[FloatArray, np.ndarray, FloatArray]:
        """Takes `values`, (row, sample) at `time`, for these `members`.

        Each one's state begins its row of `states`, and is updated in place. The results have a
        row for each of the `members`: residuals and statuses as in `Prediction`, and a summary.
        """
        if values.shape != (self._rows, len(time)) or states.shape[1] < self._width:
            raise ValueError("the states or the values do not have this bank's shape")
        shape = len(members), len(time)
        found = np.empty(shape), np.empty(shape, np.uint8), np.empty((len(members), len(SUMMARY)))
        fixed = self._reals, self._integers, self._layout
        _advance()(*fixed, members, states, time, values, *found, trace)
        return found


def load_kernel() -> None:
    """Compiles or loads it now, so that no later call has to wait."""
    _advance()


@inner
def _piece(flat: np.ndarray, places: IntArray, number: int) -> np.ndarray:
    return flat[places[number, 0] : places[number, 1]]


@compiled(
    *(VECTOR, types.int64[::1], types.int64[:, :, :, ::1], types.int64[::1], TABLE, GIVEN, TABLE),
    *(TABLE, types.uint8[:, ::1], TABLE, TABLE),
)
def _advance(
    reals: FloatArray,
    integers: IntArray,
    layout: IntArray,
    members: IntArray,
    states: FloatArray,
    time: FloatArray,
    values: FloatArray,
    residuals: FloatArray,
    statuses: np.ndarray,
    summaries: FloatArray,
    trace: FloatArray,
) -> None:
    if len(trace) and trace.shape != (len(time), ALLOWANCE + 1):
        raise ValueError("a trace must have one row for each time")
    spare, second_opinion = np.empty(len(time)), np.empty(len(time), np.uint8)
    for at in range(len(members)):
        parts, state = layout[members[at]], states[members[at]]
        wiring = _piece(integers, parts[_DRIVEN], _WIRING)
        samples = time, values, wiring[1:], values[wiring[0]]
        residual, status, summary = residuals[at], statuses[at], summaries[at]
        residual[:], status[:] = np.nan, Status.WARMING.value
        summary[LEVEL], summary[THRESHOLD], summary[RESETS] = 0.0, np.nan, 0
        for part in range(_NEIGHBOURS):
            places, first = parts[part], part == _DRIVEN
            if not places[_STATE, 1]:
                continue
            level, threshold, resets = advance_monitor(
                _piece(reals, places, 0),
                _piece(integers, places, 1).reshape(-1, _PLAN_COLUMNS),
                _piece(reals, places, 2)[0],
                _piece(reals, places, 3),
                _piece(reals, places, 4),
                _piece(reals, places, 5),
                _piece(state, places, _STATE),
                samples,
                residual if first else spare,
                status if first else second_opinion,
                trace if first else trace[:0],
            )
            if first or _overrule(status, second_opinion):
                summary[LEVEL], summary[THRESHOLD] = level, threshold
            summary[RESETS] += resets * first
        places = parts[_NEIGHBOURS]
        if places[_STATE, 1]:
            level = advance_neighbours(
                _piece(reals, places, 0),
                _piece(integers, places, 1).reshape(-1, _SUBSET_COLUMNS),
                _piece(integers, places, 2),
                _piece(reals, places, 3),
                _piece(reals, places, 4),
                _piece(reals, places, 5),
                _piece(state, places, _STATE),
                samples,
                residual,
                status,
            )
            if not math.isnan(level):
                summary[LEVEL] = level
        _sum_up(status, summary)


@inner
def _overrule(status: np.ndarray, linear: np.ndarray) -> bool:
    """Takes the linear network's verdict where the other extrapolates. Says if it does at last."""
    beyond = False
    for i in range(len(status)):
        beyond = status[i] == Status.EXTRAPOLATING.value
        if beyond and linear[i] == Status.EXCEEDED.value:
            status[i] = Status.EXCEEDED.value
    return beyond


@inner
def _sum_up(status: np.ndarray, summary: FloatArray) -> None:
    first = last = -1
    for i in range(len(status)):
        if status[i] == Status.EXCEEDED.value:
            first, last = i if first < 0 else first, i
    summary[FIRST_EXCEEDED], summary[LAST_EXCEEDED] = first, last
    summary[LAST_STATUS] = status[-1] if len(status) else Status.WARMING.value
