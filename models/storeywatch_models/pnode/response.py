"""The exact solution of the linear ODE over a window, line by line.

Integrating M x'' + C x' + K x = f against exp(−st) over the window gives

    (K + sC + s²M) X = F − (C + sM) Δx − M Δv

where Δx and Δv are the changes of state from its start to its end. They stand for the unknown
initial state, and like the ground's motion they enter linearly: call them all *drives*.
"""

from dataclasses import dataclass

import numpy as np

from storeywatch_models.pnode.family import Family
from storeywatch_models.pnode.spectra import Band, ComplexArray, Spectrum
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import ACCELERATION, DISPLACEMENT, VELOCITY


@dataclass(frozen=True)
class Forces:
    """Known signals that act across storeys, each with an unknown factor."""

    across: FloatArray
    """(dof, force): the row of B of each force's storey."""
    lines: ComplexArray
    """(line, force), from zero frequency on."""


class BandResponse:
    """How one building, seen through its sensors, responds in one band.

    The drives are, in order: the factors of `forces`, Δx, Δv, the ground's own Δv and Δx, and
    last the share of the ground channel that is motion rather than noise.
    """

    def __init__(
        self,
        spectrum: Spectrum,
        band: Band,
        matrices: FloatArray,
        sensors: FloatArray,
        forces: Forces,
    ) -> None:
        """`matrices` is K, C and M; `sensors` is (2, channel): log gains, and delays in s."""
        self.band, self._forces, self._matrices = band, forces, matrices
        stiffness, damping, mass = matrices
        s = band.s[:, None]
        self._compliance = np.linalg.inv(stiffness + s[..., None] * (damping + s[..., None] * mass))
        self.gain = np.exp(sensors[0] - s * sensors[1]) / spectrum.scale
        """(line, channel): a channel's line for a unit of what it measures."""
        self.reading = self.gain * s**spectrum.order
        """(line, channel): a channel's line for a unit displacement of its floor."""
        self.to_force = self.reading[..., None] * self._compliance[:, spectrum.dofs]
        """(line, channel, dof): for a unit force on each floor."""
        carried = self.reading * spectrum.absolute / s**2
        self.to_ground = carried - self.to_force @ np.diag(mass)
        """(line, channel): for a unit acceleration of the ground."""
        self._spectrum, self._carried = spectrum, carried

    def to_drives(self) -> ComplexArray:
        """(line, channel, drive): the response to a unit of each drive."""
        spectrum, s = self._spectrum, self.band.s[:, None]
        _, damping, mass = self._matrices
        order, channels = spectrum.order, np.arange(len(spectrum.dofs))
        to_velocity = -self.to_force * np.diag(mass)
        to_displacement = s[..., None] * to_velocity - _times(self.to_force, damping)
        to_displacement[:, channels, spectrum.dofs] += self.reading / s * (order >= VELOCITY)
        to_velocity[:, channels, spectrum.dofs] += self.reading / s**2 * (order == ACCELERATION)
        lines = self._forces.lines[self.band.lines]
        by_forces = -_times(self.to_force, self._forces.across) * lines[:, None]
        by_ground = self.to_ground * self.band.ground[:, None]
        return np.dstack([by_forces, to_displacement, to_velocity, self._to_travel(), by_ground])

    def _to_travel(self) -> ComplexArray:
        """(line, channel, 2): what absolute sensors make of the ground's own Δv and Δx."""
        order, s = self._spectrum.order, self.band.s[:, None]
        travel = np.dstack([np.ones_like(s) * (order < ACCELERATION), s * (order == DISPLACEMENT)])
        return np.asarray(-self._carried[..., None] * travel)

    def without_ground(self, drives: FloatArray) -> ComplexArray:
        """(line, channel): the measurements, as if all were relative to the ground."""
        carried = self._carried * drives[-1] * self.band.ground[:, None]
        return np.asarray(self.band.measured - carried - self._to_travel() @ drives[-3:-1])

    def to_noise(self) -> ComplexArray:
        """(line, channel, source): the response to unmeasured ground motion and storey forces."""
        return np.dstack([self.to_ground, np.diff(self.to_force, axis=2, prepend=0.0)])

    def states(self, drives: FloatArray, noise: ComplexArray | None = None) -> ComplexArray:
        """(3, line, dof): relative displacement, relative velocity and absolute acceleration.

        `noise` is (line, source), as in `to_noise`.
        """
        s = self.band.s[:, None]
        _, damping, mass = self._matrices
        count = self._forces.lines.shape[1]
        moved, sped = drives[count:-3].reshape(2, -1)
        ground = drives[-1] * self.band.ground
        load = -(self._forces.lines[self.band.lines] * drives[:count]) @ self._forces.across.T
        if noise is not None:
            ground = ground + noise[:, 0]
            load = load - np.diff(noise[:, 1:], axis=1, append=0.0)
        load = load - damping @ moved - np.diag(mass) * (ground[:, None] + s * moved + sped)
        displacement = (self._compliance @ load[..., None])[..., 0]
        velocity = s * displacement + moved
        return np.array([displacement, velocity, s * velocity + sped + ground[:, None]])

    def to_weights(self, family: Family, states: ComplexArray) -> ComplexArray:
        """(line, channel, weight): the derivative of the response along `states`."""
        signals = np.choose(family.matrix, states @ family.right)
        terms = _times(self.to_force, -family.left) * signals[:, None]
        if len(family.owner) == len(family.spread):
            return terms
        firsts = np.flatnonzero(np.diff(family.owner, prepend=-1))
        return np.add.reduceat(terms, firsts, axis=2)

    def to_errors(self, errors: FloatArray, states: ComplexArray) -> ComplexArray:
        """(line, channel, error): the same derivative, by each of `Prior.errors`."""
        displacement, _, acceleration = states
        forces = errors[:, :-1] @ displacement.T + errors[:, -1, :, None] * acceleration.T
        return np.asarray(-self.to_force @ forces.T)


def _times(stack: ComplexArray, matrix: FloatArray) -> ComplexArray:
    """`stack @ matrix` as one product, which is several times faster than one for each line."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:2], -1)
