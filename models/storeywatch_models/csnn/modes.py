"""A linear system with one output as poles and residues, from which a CSNN starts."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.building.prior import Prior
from storeywatch_models.csnn.network import STEP_ANGLE, Calculator, Network
from storeywatch_models.signals.arrays import FloatArray

ComplexArray = np.ndarray[tuple[int, ...], np.dtype[np.complex128]]

_MOST_POLES = 32
"""Sixteen modes: a stream's cost grows with the square of the states."""
_INTEGRATOR_CORNER = 0.05
"""rad/s. A pure integrator would drift. This corner is far below any building's modes."""


@dataclass(frozen=True)
class Modes:
    """y = direct · u + Σ Re(wₖ), with wₖ' = poleₖ wₖ + residuesₖ · u."""

    poles: ComplexArray
    """(mode,), rad/s. A complex pole stands for its pair, and takes two states."""
    residues: ComplexArray
    """(mode, input)."""
    direct: FloatArray
    """(input,)."""

    def network(self, step_angle: float = STEP_ANGLE) -> Network:
        """The linear CSNN whose states are `as_states` of w."""
        blocks = [
            [[p.real, -p.imag], [p.imag, p.real]] if p.imag else [[p.real]] for p in self.poles
        ]
        state = np.hstack([linalg.block_diag(*blocks), self.as_states(self.residues.T).T])
        output = np.concatenate([self.as_states(np.ones(len(self.poles), complex)), self.direct])
        max_step = step_angle / float(np.abs(self.poles).max())
        return Network(Calculator(state), Calculator(output[None]), max_step)

    def as_states(self, w: ComplexArray) -> FloatArray:
        """(..., mode) as (..., state): each mode's real part and, for a pair, its imaginary."""
        used = np.column_stack([np.ones(len(self.poles), bool), self.poles.imag != 0]).ravel()
        return np.ascontiguousarray(w).view(float)[..., used]


class Superstructure:
    """The part of a building above the level `base`, driven by that level's absolute motion."""

    def __init__(self, prior: Prior, base: int) -> None:
        above = np.flatnonzero(np.array(prior.levels) > base)
        count, part = len(above), np.ix_(above, above)
        restoring = -np.hstack([prior.stiffness[part], prior.damping[part]])
        system = np.vstack([np.eye(count, 2 * count, k=count), restoring / prior.mass[above, None]])
        poles, shapes = np.linalg.eig(system)
        loads = np.linalg.solve(shapes, np.repeat([0.0, -1.0], count))
        self.base, self.poles = base, poles.astype(complex)
        # Relative displacement over base acceleration is Σ r / (s − λ); Σ r = 0 and Σ r λ = −1.
        self._residues = {prior.levels[dof]: shapes[k] * loads for k, dof in enumerate(above)}

    def modes(
        self, level: int, orders: tuple[int, int], relative: bool, highest: float
    ) -> Modes | None:
        """How `level` responds; None if the prior cannot say, or it takes the input's derivative.

        `orders` are those of the input and the output: 0 for displacement, 1 for velocity and
        2 for acceleration. Modes above `highest` Hz, or beyond `_MOST_POLES`, count as static.
        """
        if level not in self._residues or self.poles.real.max() >= 0 or (relative and self.base):
            return None
        upper = self.poles.imag >= 0
        residues = (self._residues[level] * np.where(self.poles.imag > 0, 2, 1))[upper, None]
        rigid = np.array([0.0 if relative else 1.0])
        return modes_of(self.poles[upper], residues, rigid, orders[1] - orders[0] + 2, highest)


def modes_of(
    poles: ComplexArray, residues: ComplexArray, rigid: FloatArray, power: int, highest: float
) -> Modes | None:
    """A sensor on a building that is shaken at its base; None if it takes the input's derivative.

    Its displacement against the base, over the base's acceleration, is Σ Re(r / (s − λ)), with
    `residues` (mode, input). It reads `rigid`, (input,), of the base's own motion besides. The
    output is that displacement differentiated `power` times.
    """
    if power > (3 if rigid.any() else 2):
        return None
    order = np.argsort(np.abs(poles))
    poles, residues = poles[order], residues[order] * poles[order, None] ** power
    kept = np.abs(poles) <= 2 * np.pi * highest
    kept &= np.cumsum(np.where(poles.imag > 0, 2, 1)) <= _MOST_POLES
    kept[0] = True
    static = (residues / poles[:, None]).real
    if power >= 2:  # Σ Re(r λ) is −1 for a whole building, and the rigid motion cancels it
        direct = static[kept].sum(axis=0) + rigid * (power == 2)
    else:
        direct = -static[~kept].sum(axis=0)
    poles, residues = poles[kept], residues[kept]
    if rigid.any() and power < 2:  # the base's own motion, integrated once or twice
        poles = np.append(poles, _INTEGRATOR_CORNER * (-1 if power else -1 + 1j))
        residues = np.vstack([residues, rigid * (1 if power else -1j / _INTEGRATOR_CORNER)])
    return Modes(poles, residues, direct)
