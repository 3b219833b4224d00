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
"""rad/s. An integral must forget, or it drifts; this is far below any building's modes."""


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
        """How `level` answers; None if the prior cannot say, or it takes the input's derivative.

        `orders` are those of the input and the output: 0 for displacement, 1 for velocity and
        2 for acceleration. Modes above `highest` Hz, or beyond `_MOST_POLES`, count as static.
        """
        power, poles = orders[1] - orders[0] + 2, self.poles
        if level not in self._residues or poles.real.max() >= 0:
            return None
        if power > (2 if relative else 3) or (relative and self.base):
            return None
        residues = self._residues[level] * poles**power
        direct = np.sum(residues / poles).real if power == (2 if relative else 3) else 0.0

        sizes = np.sort(np.abs(poles))[:_MOST_POLES]
        kept = np.abs(poles) <= np.clip(2 * np.pi * highest, sizes[0], sizes[-1])
        direct -= np.sum(residues[~kept] / poles[~kept]).real
        kept &= poles.imag >= 0
        poles, residues = poles[kept], (residues * np.where(poles.imag > 0, 2, 1))[kept]
        if not relative and power < 2:  # add the base's own motion, integrated once or twice
            poles = np.append(poles, _INTEGRATOR_CORNER * (-1 if power else -1 + 1j))
            residues = np.append(residues, 1 if power else -1j / _INTEGRATOR_CORNER)
        return Modes(poles, residues[:, None], np.array([direct]))
