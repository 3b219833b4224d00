"""Records made ready for a fit of one output: scaled, weighted and split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from storeywatch_models.csnn.network import Network
from storeywatch_models.signals.arrays import FloatArray, IntArray

HELD_OUT = 4
"""One record in this many validates; of fewer records, one block in this many."""
_BLOCKS = 32
"""Of each record, when blocks are held out: enough to sample every part of an event."""
_LEAD_IN = 0.1
"""Share of a held-out record that trains all the same, since its initial state is unknown."""
_CORRELATED = 10
"""About this many successive residuals count as one independent error."""
_WEAKEST = 1e-4
"""A record with less than this share of the strongest's power may be noise: weigh it no higher."""


class Samples(NamedTuple):
    """One unbroken record."""

    time: FloatArray
    """(sample,), s, increasing, not always evenly."""
    inputs: FloatArray
    """(sample, input)."""
    outputs: FloatArray
    """(sample, output), or (sample,) for one."""


def pieces(record: Samples, longest: int) -> list[Samples]:
    """The record in equal parts of at most `longest` samples."""
    parts = (np.array_split(array, -(-len(record.time) // longest)) for array in record)
    return [Samples(*part) for part in zip(*parts, strict=True)]


def strongest(records: Sequence[Samples], limit: int) -> list[Samples]:
    """The records or, if they hold more than `limit` samples, the parts that move most."""
    if sum(len(record.time) for record in records) <= limit:
        return list(records)
    parts = [part for record in records for part in pieces(record, limit // 8)]
    parts.sort(key=lambda part: -part.outputs.std())
    return parts[: np.cumsum([len(part.time) for part in parts]).searchsorted(limit, "right")]


@dataclass(frozen=True, eq=False)
class Run:
    """A record whose time counts typical intervals, and whose signals have an RMS near 1."""

    time: FloatArray
    inputs: FloatArray
    output: FloatArray
    train: FloatArray
    """(sample,): what multiplies each error in training; 0 where it is held out."""
    check: FloatArray
    """(sample,): the same for validation."""

    def start_ridge(self, error: float) -> float:
        """The ridge that pulls the initial state to rest, harder if the first outputs are small.

        It is a Gaussian prior's weight against residuals of normalised RMS `error`.
        """
        first = self.output[: max(10, len(self.time) // 200)]
        return _CORRELATED * error**2 / (float(np.mean(first**2)) + 1e-12) + 1e-9

    @cached_property
    def intervals(self) -> tuple[FloatArray, IntArray]:
        """The distinct intervals, and which of them precedes each sample but the first."""
        return np.unique(np.diff(self.time).round(4).clip(1e-6), return_inverse=True)


@dataclass(frozen=True)
class Training:
    runs: tuple[Run, ...]
    interval: float
    """s, one unit of the runs' time."""
    input_rms: FloatArray
    output_rms: float

    @classmethod
    def of(cls, records: Sequence[Samples]) -> "Training":
        """Each record counts by its error relative to its own power, as Pearson's r does."""
        interval = min(float(np.median(np.diff(record.time))) for record in records)
        input_rms = _rms(np.concatenate([record.inputs for record in records]))
        output_rms = float(_rms(np.concatenate([record.outputs for record in records])))
        powers = np.array([np.mean((record.outputs / output_rms) ** 2) for record in records])
        weights = 1 / np.sqrt(powers.clip(_WEAKEST * max(powers.max(), 1.0)))
        # Ranked by power, so that the held-out records span the range but the strongest trains.
        ranks = np.argsort(np.argsort(-powers, kind="stable"))
        runs = []
        for (time, inputs, output), weight, rank in zip(records, weights, ranks, strict=True):
            place = np.arange(len(time)) / len(time)
            if len(records) >= HELD_OUT:
                held = (rank % HELD_OUT == 2) & (place >= _LEAD_IN)
            else:
                held = np.floor(place * _BLOCKS) % HELD_OUT == 2
            scaled = ((time - time[0]) / interval, inputs / input_rms, output / output_rms)
            runs.append(Run(*scaled, weight * ~held, weight * held))
        return cls(tuple(runs), interval, input_rms, output_rms)

    def whole(self) -> "Training":
        """With nothing held out: every sample both trains and checks."""
        weights = [run.train + run.check for run in self.runs]
        runs = (replace(run, train=w, check=w) for run, w in zip(self.runs, weights, strict=True))
        return replace(self, runs=tuple(runs))

    def errors(self, residuals: Sequence[FloatArray]) -> tuple[float, float]:
        """Normalised RMS errors in training and in validation, from each run's residual."""
        train, check = (
            np.concatenate([run.train for run in self.runs]),
            np.concatenate([run.check for run in self.runs]),
        )
        residual, output = np.concatenate(residuals), np.concatenate([r.output for r in self.runs])
        first, second = (
            float(np.linalg.norm(w * residual) / max(float(np.linalg.norm(w * output)), 1e-12))
            for w in (train, check)
        )
        return first, second

    def unscaled(self, network: Network) -> Network:
        """A network fitted to the runs, for the records' own units. No biases makes this exact."""
        sources = np.concatenate([np.ones(network.states), 1 / self.input_rms])
        return Network(
            network.state.scaled(sources, 1 / self.interval),
            network.output.scaled(sources, self.output_rms),
            network.max_step * self.interval,
        )


def _rms(values: FloatArray) -> FloatArray:
    rms = np.sqrt(np.mean(values**2, axis=0))
    return np.where(rms > 0, rms, 1.0)


def solve_shared(
    grams: FloatArray, shared: int, ridge: FloatArray, own_ridge: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Least squares in which all runs share some unknowns, and each has its initial state.

    `grams` is (run, k, k): AᵀA for the columns [shared | own | right side] of each run. `ridge`
    is (shared, shared), and `own_ridge` (run, own). Returns (shared,) and (run, own).
    """
    reduced, eliminated = without_initial_states(grams, shared, own_ridge)
    solution = np.linalg.solve(reduced[:-1, :-1] + ridge, reduced[:-1, -1])
    return np.asarray(solution, float), eliminated[:, :, -1] - eliminated[:, :, :-1] @ solution


def without_initial_states(
    grams: FloatArray, shared: int, own_ridge: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The Schur complement, for [shared | right side], and what each run's own unknowns take up."""
    outer = [*range(shared), -1]
    own = grams[:, shared:-1, shared:-1] + own_ridge[:, None] * np.eye(own_ridge.shape[1])
    coupling = grams[:, shared:-1][:, :, outer]
    eliminated = np.linalg.solve(own, coupling)
    reduced = grams.sum(0)[np.ix_(outer, outer)] - np.tensordot(coupling, eliminated, ([0, 1],) * 2)
    return reduced, np.asarray(eliminated, float)
