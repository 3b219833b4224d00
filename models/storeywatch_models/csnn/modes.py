"""A linear system with one output as poles and residues, from which a CSNN starts."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.arrays import FloatArray
from storeywatch_models.csnn.network import STEP_ANGLE, Calculator, Network
from storeywatch_models.prior import Prior

ComplexArray = np.ndarray[tuple[int, ...], np.dtype[np.complex128]]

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


def prior_modes(
    prior: Prior, base: int, level: int, orders: tuple[int, int], relative: bool, highest: float
) -> Modes | None:
    """How `level` of a building answers the absolute motion of the lower level `base`.

    `orders` are those of the input and the output: 0 for displacement, 1 for velocity and 2 for
    acceleration. Modes above `highest` Hz count as static. None if the prior cannot say, or if
    the output would need the input's derivative.
    """
    above = np.flatnonzero(np.array(prior.levels) > base)
    power = orders[1] - orders[0] + 2
    if level <= base or level not in prior.levels or (relative and base):
        return None
    if power > (2 if relative else 3):
        return None
    count, part = len(above), np.ix_(above, above)
    restoring = -np.hstack([prior.stiffness[part], prior.damping[part]]) / prior.mass[above, None]
    poles, shapes = linalg.eig(np.vstack([np.eye(count, 2 * count, k=count), restoring]))
    if poles.real.max() >= 0:
        return None
    # Relative displacement over base acceleration is Σ r / (s − λ), with Σ r = 0, Σ r λ = −1.
    loads = linalg.solve(shapes, np.repeat([0.0, -1.0], count))
    r = shapes[prior.levels.index(level) - above[0]] * loads
    residues = r * poles**power
    direct = np.sum(r * poles ** (power - 1)).real if relative == (power == 2) and power > 1 else 0

    kept = np.abs(poles) <= max(2 * np.pi * highest, np.abs(poles).min() * 1.001)
    direct -= np.sum(residues[~kept] / poles[~kept]).real
    kept &= poles.imag >= 0
    poles, residues = poles[kept], (residues * np.where(poles.imag > 0, 2, 1))[kept]
    if not relative and power < 2:  # add the base's own motion, integrated once or twice
        pole = _INTEGRATOR_CORNER * (-1 if power else -1 + 1j)
        poles = np.append(poles, pole)
        residues = np.append(residues, 1 if power else -1j / _INTEGRATOR_CORNER)
    return Modes(poles, residues[:, None], np.array([direct], float))
