"""How the building model's sensors respond to the motion of its foundation, mode by mode."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import integrate, interpolate, optimize, signal

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.signals.arrays import ComplexArray, FloatArray, IntArray

_DAMPING_RATIOS = (0.002, 0.5)
"""Every mode decays, and oscillates."""


@dataclass(frozen=True)
class BaseResponse:
    """The foundation sways in the model's directions.

    Its twist is left out: the soil gives it little, and the sensors' gains would pass for it.
    """

    frequencies: FloatArray
    """(mode,), Hz, with the foundation held."""
    damping: FloatArray
    """(mode,), ratios."""
    contributions: FloatArray
    """(channel, mode, direction): the mode's shape times its participation factor."""
    rigid: FloatArray
    """(channel, direction): what the channel reads if the building moves as one body."""
    measured: IntArray
    """(mode,): its place among the measured modes, or −1."""

    @classmethod
    def of(cls, expectation: Expectation, change: FloatArray | None = None) -> Self:
        """With the measured frequencies and damping, and the model's shapes after `change`."""
        before, rows = expectation.dynamics, expectation.modelled
        building = before.building if change is None else before.building.changed(change)
        as_measured, held = Dynamics(building, before.fixed_base), Dynamics(building, True)
        numbers, _ = as_measured.successors(before, expectation.numbers[rows])
        momenta = held.vectors * held.inertia[:, :, None]
        overlap = np.tensordot(momenta, as_measured.vectors[:, :, numbers], ((0, 1), (0, 1)))
        own, found = optimize.linear_sum_assignment(overlap**2, maximize=True)
        measured = np.full(len(held.frequencies), -1)
        measured[own] = rows[found]

        # The model says only how much holding the foundation raises a measured frequency.
        frequencies = held.frequencies.copy()
        frequencies[own] *= (expectation.frequencies[rows] / as_measured.frequencies[numbers])[
            found
        ]
        ratios = np.array([mode.damping for mode in expectation.modes])
        order = np.argsort(expectation.frequencies)
        damping = np.interp(frequencies, expectation.frequencies[order], ratios[order])
        damping[own] = ratios[measured[own]]

        sensors, directions = building.sensors, list(building.geometry.directions)
        rigid = sensors.axes[:, directions] * ~sensors.relative[:, None]
        contributions = held.shapes.T[:, :, None] * momenta[: len(directions)].sum(axis=1).T
        return cls(frequencies, damping, contributions, rigid, measured)

    @property
    def poles(self) -> ComplexArray:
        """(mode,), rad/s: of each conjugate pair, the one above the real axis."""
        damping = self.damping.clip(*_DAMPING_RATIOS)
        return np.asarray(2 * np.pi * self.frequencies * (1j * np.sqrt(1 - damping**2) - damping))

    @property
    def residues(self) -> ComplexArray:
        """(channel, mode, direction): each r in Σ r / (s − pole) + conjugate, which is displacement
        against the foundation over its acceleration."""
        return np.asarray(0.5j * self.contributions / self.poles.imag[:, None])

    def shaken(self, base: FloatArray, rate: float, stiffness: FloatArray) -> FloatArray:
        """Displacement, velocity and acceleration against the foundation: (3, channel, time).

        `base` is its acceleration, (direction, time). `stiffness`, (time,), multiplies all of the
        building's and changes slowly, which is the same as running its clock at another pace.
        """
        time, pace = np.arange(len(stiffness)) / rate, np.sqrt(stiffness)
        clock = integrate.cumulative_trapezoid(pace, time, initial=0)
        own_time = np.arange(np.ceil(clock[-1] * rate) + 1) / rate
        own_base = interpolate.CubicSpline(clock, base / stiffness, axis=1)(own_time)
        motion = interpolate.CubicSpline(own_time, self._motion(own_base, rate), axis=2)(clock)
        return np.asarray(motion * pace ** np.arange(3)[:, None, None])

    def _motion(self, base: FloatArray, rate: float) -> FloatArray:
        """Exact for a `base` that is linear between samples. Faster modes count as static."""
        poles, residues = self.poles, self.residues
        sampled = np.abs(poles) < np.pi * rate
        static = -2 * (residues / poles[:, None])[:, ~sampled].real.sum(axis=1)
        poles, residues = poles[sampled], residues[:, sampled]
        step = poles / rate
        late = (np.expm1(step) - step) / (poles * step)
        states = np.zeros((len(poles), *base.shape), complex)
        for k, early in enumerate(np.expm1(step) / poles - late):
            states[k] = signal.lfilter([late[k], early], [1, -np.exp(step[k])], base)
        weights = residues * poles[:, None] ** np.arange(3)[:, None, None, None]
        motion = 2 * np.tensordot(weights, states, 2).real
        motion[0] += static @ base
        motion[2] += 2 * weights[1].real.sum(axis=1) @ base
        return motion
