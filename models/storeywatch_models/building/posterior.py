"""Bayesian fit of the building model to evidence, whatever its kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy import sparse

from storeywatch_models.building.parameters import Parameter, loading
from storeywatch_models.fitting.least_squares import descend
from storeywatch_models.signals.arrays import FloatArray, IntArray

_FREEDOM = 4.0
"""Of Student's t, the usual choice for robust fits: no one doubtful mode outvotes the others."""
_LONGEST_STEP = 1.0
"""Of any logarithm, in one step of the fit."""


class Misfit(Protocol):
    """Evidence against one state of the model."""

    @property
    def residuals(self) -> FloatArray:
        """(row,): measured less predicted, made independent and of unit variance."""

    @property
    def jacobian(self) -> FloatArray:
        """(row, change), of the prediction, on the same scale."""


class Evidence(Protocol):
    @property
    def size(self) -> int:
        """The length of the model's vector of changes."""

    @property
    def blocks(self) -> IntArray:
        """(block,): how many successive rows stand or fall together."""

    @property
    def log_odds(self) -> float:
        """Of a perfect fit, against the evidence having nothing to do with the model."""

    def against(self, change: FloatArray) -> Misfit: ...

    def revised(self, change: FloatArray) -> Self:
        """As it reads if the model has changed so; itself if no differently."""


def _robust(squares: FloatArray, sizes: IntArray | int) -> tuple[FloatArray, FloatArray]:
    """Costs and weights of blocks: Gaussian up to their expected size, and Student's t beyond."""
    growth = (_FREEDOM + np.maximum(squares, sizes)) / (_FREEDOM + sizes)
    return np.minimum(squares, sizes) + (_FREEDOM + sizes) * np.log(growth), 1 / growth


@dataclass(frozen=True)
class Unknowns:
    parameters: Sequence[Parameter]
    size: int

    @cached_property
    def loading(self) -> sparse.csr_array:
        return loading(self.parameters, self.size)

    @cached_property
    def effects(self) -> sparse.csc_array:
        return self.loading.T

    @cached_property
    def spreads(self) -> FloatArray:
        return np.array([one.spread for one in self.parameters])

    @cached_property
    def heavy_tailed(self) -> FloatArray:
        return np.array([one.heavy_tailed for one in self.parameters], dtype=float)


@dataclass(frozen=True)
class Posterior:
    """One value of the parameters, with Laplace's approximation about it."""

    evidence: Evidence
    free: Unknowns
    unknowns: FloatArray
    """(parameter,)."""

    @classmethod
    def at_rest(cls, evidence: Evidence, parameters: Sequence[Parameter]) -> Self:
        return cls(evidence, Unknowns(parameters, evidence.size), np.zeros(len(parameters)))

    def extended(self, parameters: Sequence[Parameter], values: Sequence[float] = ()) -> Self:
        free = Unknowns([*self.free.parameters, *parameters], self.evidence.size)
        added = values if len(values) else np.zeros(len(parameters))
        return replace(self, free=free, unknowns=np.append(self.unknowns, added))

    def without(self, parameter: Parameter) -> Self:
        kept = [one is not parameter for one in self.free.parameters]
        others = [one for one in self.free.parameters if one is not parameter]
        return replace(self, free=Unknowns(others, self.free.size), unknowns=self.unknowns[kept])

    def value(self, parameter: Parameter) -> float:
        return float(self.unknowns[self.free.parameters.index(parameter)])

    def fitted(self, steps: int = 12, rounds: int = 3) -> Self:
        """At the nearest maximum. The evidence is read afresh in each round, and the likeliest
        reading stands: a mode that the model misses is better an outlier than lost."""
        points = [descend(self, steps, 0.1)]
        for _ in range(rounds):
            revised = points[-1].evidence.revised(points[-1].change)
            if revised is points[-1].evidence:
                break
            points.append(descend(replace(points[-1], evidence=revised), steps, 0.1))
        return max(points, key=lambda point: point.log_evidence) if points[1:] else points[0]

    def moved(self, step: FloatArray) -> Self:
        longest = np.abs(self.free.effects @ step).max()
        return replace(self, unknowns=self.unknowns + step / max(longest / _LONGEST_STEP, 1))

    @cached_property
    def change(self) -> FloatArray:
        return np.asarray(self.free.effects @ self.unknowns)

    @cached_property
    def misfit(self) -> Misfit:
        return self.evidence.against(self.change)

    @cached_property
    def squares(self) -> FloatArray:
        """(block,): the sum of its squared residuals."""
        count = len(self.evidence.blocks)
        return np.asarray(np.bincount(self._block_of_row, self.misfit.residuals**2, count), float)

    @cached_property
    def _block_of_row(self) -> IntArray:
        return np.repeat(np.arange(len(self.evidence.blocks)), self.evidence.blocks)

    @cached_property
    def _prior(self) -> tuple[FloatArray, FloatArray]:
        """Each parameter's cost, and its precision."""
        squares, heavy = (self.unknowns / self.free.spreads) ** 2, self.free.heavy_tailed
        costs, weights = _robust(squares, 1)
        return np.where(heavy, costs, squares), np.where(heavy, weights, 1) / self.free.spreads**2

    @cached_property
    def cost(self) -> float:
        return float(_robust(self.squares, self.evidence.blocks)[0].sum() + self._prior[0].sum())

    @cached_property
    def _weighted(self) -> tuple[FloatArray, FloatArray]:
        """The Jacobian, (change, row), and the residuals, weighted by the trust in each block."""
        blocks = self.evidence.blocks
        trust = np.repeat(np.sqrt(_robust(self.squares, blocks)[1]), blocks)
        return np.ascontiguousarray(self.misfit.jacobian.T * trust), self.misfit.residuals * trust

    @cached_property
    def _slopes(self) -> FloatArray:
        return np.asarray(self.free.loading @ self._weighted[0])

    @cached_property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        precision = self._prior[1]
        normal = self._slopes @ self._slopes.T + np.diag(precision)
        return normal, self._slopes @ self._weighted[1] - precision * self.unknowns

    @cached_property
    def covariance(self) -> FloatArray:
        return np.asarray(np.linalg.inv(self.equations[0]))

    @cached_property
    def log_evidence(self) -> float:
        """The logarithm of the marginal likelihood, against chance."""
        spreads = self._prior[1] ** -0.5
        volume = np.linalg.slogdet(self.equations[0] * np.outer(spreads, spreads))[1]
        return float(self.evidence.log_odds - (self.cost + volume) / 2)

    def beside(self, further: sparse.csr_array) -> tuple[FloatArray, FloatArray, FloatArray]:
        """For further parameters of that loading, with the present ones free to follow.

        Returns the information and the score of each on its own, and how far each present
        parameter, (present, further), gives way for a unit of it.
        """
        slopes = further @ self._weighted[0]
        shared = self._slopes @ slopes.T
        giving = self.covariance @ shared
        score = slopes @ self._weighted[1] - giving.T @ self.equations[1]
        information = np.sum(slopes**2, axis=1) - np.sum(shared * giving, axis=0)
        return np.maximum(information, 0.0), score, giving

    def leverage(self, further: sparse.csr_array, giving: FloatArray) -> FloatArray:
        """(further,): the standard deviation of each one's score, for a unit of it, if the model
        is wrong about its effect on each block by as much as that effect.

        Where the present parameters can imitate most of an effect, this outweighs the information.
        """
        slopes = further @ self._weighted[0]
        own = slopes - giving.T @ self._slopes
        squares = self._by_block(slopes**2) * self._by_block(own**2)
        return np.asarray(np.sqrt(squares @ (1 / self.evidence.blocks.clip(1))))

    def _by_block(self, values: FloatArray) -> FloatArray:
        """Sums (any, row) to (any, block)."""
        members = self._block_of_row[:, None] == np.arange(len(self.evidence.blocks))
        return np.asarray(values @ members)

    def relief(
        self, further: sparse.csr_array, giving: FloatArray, values: FloatArray
    ) -> FloatArray:
        """(further,): the cost that each saves at its value, beyond what `beside` expects.

        An outlier has little weight while it is unexplained, so explaining it gains more than
        the weighted equations say.
        """
        blocks = self.evidence.blocks
        slopes = further @ self._weighted[0] - giving.T @ self._slopes
        left = (self._weighted[1] - values[:, None] * slopes) ** 2
        costs, weights = _robust(self.squares, blocks)
        squares = self._by_block(left) / weights
        saved = costs - _robust(squares, blocks)[0] - weights * (self.squares - squares)
        return np.asarray(saved.sum(axis=1))
