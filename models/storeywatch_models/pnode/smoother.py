"""The storeys' drifts and velocities from any sensors, and the forces that the linear paths lack.

This is the Kalman smoother of the linear PNODE in its steady state, which is one small solve at
each frequency. The loads are white forces on the floors, and the ground's acceleration.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft

from storeywatch_models.building.expectation import Expectation, Prediction
from storeywatch_models.modal.bands import USABLE_BAND
from storeywatch_models.signals.arrays import ComplexArray, FloatArray, IntArray
from storeywatch_models.signals.tapers import tukey
from storeywatch_models.signals.vibration import Vibration

_HARMONICS = 5.0
"""Times the highest first mode: beyond the harmonics that a bend in a storey's curve makes."""
_NOISE = 0.05
"""Of the channels' RMS. With less, a sensor's own drift would pass for slow sway."""
_GROUND_SHARES = {False: 0.3, True: 100.0}
"""The ground's part in the first modes' variance over the forces', by whether it drives them."""
_TAPERED = 0.1
"""Share of a span, at its two ends."""
_LEAST_TAPER = 0.3


@dataclass(frozen=True)
class Spectrum:
    """Of a span's channels, each in its own quantity."""

    frequencies: FloatArray
    """(line,), Hz, from the first above zero."""
    lines: ComplexArray
    """(line, channel): amplitudes, halved."""
    covered: float
    """The share of the transform's length that the span fills."""

    @classmethod
    def of(cls, span: Vibration) -> Self:
        count = span.samples.shape[1]
        length = fft.next_fast_len(count, real=True)
        tapered = span.detrended() * tukey(count, _TAPERED)
        lines = fft.rfft(tapered, length, norm="forward")[:, 1 : int(USABLE_BAND * length)].T
        return cls(np.arange(1, len(lines) + 1) * span.rate / length, lines, count / length)


@dataclass(frozen=True)
class Smoothed:
    """A window's displacements and velocities, by storey. A row is one direction of one storey."""

    smoother: "Smoother"
    drift: FloatArray
    """(row, time), m."""
    rate: FloatArray
    """(row, time), m/s."""
    taper: FloatArray
    """(time,): the weight of each moment in `unexplained`."""
    unexplained: ComplexArray
    """(row, line): the likelihood's gradient by a force that the storey has gained."""
    information: ComplexArray
    """(line, row, row): its curvature."""

    def lines(self, forces: FloatArray) -> ComplexArray:
        """(..., line), of `forces`, (..., time)."""
        tapered = forces * self.taper.astype(forces.dtype)
        return np.asarray(fft.rfft(tapered, norm="forward")[..., 1 : len(self.information) + 1])

    def less(self, row: int, force: FloatArray) -> Self:
        """Once a `force`, (time,), of that storey is a known load."""
        lines = self.lines(force)
        drift, rate = self.smoother.in_time(self.smoother.unseen(row) * lines, self.taper)
        left = self.unexplained - self.information[:, :, row].T * lines
        return replace(self, drift=self.drift + drift, rate=self.rate + rate, unexplained=left)


@dataclass(frozen=True)
class Smoother:
    prior: Expectation
    state: Prediction
    """The modes that the linear paths give."""
    order: IntArray
    """(channel,): 0 for displacement, 1 for velocity, 2 for acceleration."""
    frequencies: FloatArray
    """(line,), Hz, of the spectra that it takes."""

    def smooth(self, spectrum: Spectrum) -> Smoothed:
        maps, information = self._maps
        count = len(information)
        drift, unexplained = np.split((maps @ spectrum.lines[:count, :, None])[..., 0].T, 2)
        length = fft.next_fast_len(3 * count + 3, real=True)
        taper = tukey(round(length * spectrum.covered), _TAPERED)
        taper = np.append(taper, np.zeros(length - len(taper)))
        drift, rate = self.in_time(drift, taper)
        return Smoothed(self, drift, rate, taper, unexplained, information)

    def in_time(self, drift: ComplexArray, taper: FloatArray) -> FloatArray:
        """(2, row, time): drifts and their rates, from the drifts' tapered lines, (row, line)."""
        lines = np.zeros((2, len(drift), len(self._s) + 1), complex)
        lines[:, :, 1:] = drift, self._s * drift
        motion = fft.irfft(lines, len(taper), norm="forward")
        return np.asarray(motion / np.maximum(taper, _LEAST_TAPER))

    def unseen(self, row: int) -> ComplexArray:
        """(row, line): the drifts that a storey's unit force makes and `smooth` does not find."""
        moved = self._receptances * -self._drifts[row]
        sensed = self._s[:, None] ** self.order * (moved @ self._modes[2])
        found = self._maps[0][:, : len(self._drifts)] @ sensed[..., None]
        return np.asarray(self._drifts @ moved.T - found[..., 0].T)

    @cached_property
    def _s(self) -> ComplexArray:
        """(line,): i times rad/s, of the lines that are used."""
        highest = _HARMONICS * self.state.frequencies[list(self.prior.fundamentals.values())].max()
        used = self.frequencies[self.frequencies < max(highest, 8 * self.frequencies[0])]
        return np.asarray(2j * np.pi * used)

    @property
    def _receptances(self) -> ComplexArray:
        """(line, mode)."""
        s, (radians, damping, _) = self._s[:, None], self._modes
        return np.asarray(1 / (s**2 + 2 * damping * radians * s + radians**2))

    @property
    def _sway(self) -> FloatArray:
        """(direction, level, mode)."""
        dynamics = self.state.dynamics
        return dynamics.vectors[: len(dynamics.building.geometry.directions)]

    @cached_property
    def _drifts(self) -> FloatArray:
        """(row, mode)."""
        return np.diff(self._sway, axis=1).reshape(-1, self._sway.shape[2])

    @cached_property
    def _modes(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """All of the model's, but as measured where they were: rad/s, damping and shapes."""
        state, rows = self.state, self.prior.modelled
        numbers = state.numbers[rows]
        frequencies, shapes = state.dynamics.frequencies.copy(), state.dynamics.shapes.copy()
        frequencies[numbers] = state.frequencies[rows]
        shapes[numbers] = state.shapes[rows] / state.scales[rows, None]
        ratios = [mode.damping for mode in self.prior.modes]
        return (
            2 * np.pi * frequencies,
            np.interp(frequencies, self.prior.frequencies, ratios),
            shapes,
        )

    @cached_property
    def _maps(self) -> tuple[ComplexArray, ComplexArray]:
        """From the channels to the drifts and then the gradients, (line, 2 · row, channel); and
        `Smoothed.information`."""
        dynamics, (radians, _, shapes) = self.state.dynamics, self._modes
        sensors, directions = dynamics.building.sensors, list(dynamics.building.geometry.directions)
        s, modal, drifts = self._s, self._receptances, self._drifts
        participation = np.einsum("dl,dlm->md", dynamics.inertia[: len(directions)], self._sway)
        ground = np.sqrt(_GROUND_SHARES[dynamics.fixed_base]) / np.abs(participation).max()
        loads = np.hstack([np.eye(len(radians)), -ground * participation])

        moved = shapes.T * modal[:, None, :]
        sensed = moved @ loads
        rigid = sensors.axes[:, directions] * ~sensors.relative[:, None]
        sensed[:, :, len(radians) :] += ground * rigid / s[:, None, None] ** 2
        quantity = (s[:, None] ** self.order)[:, :, None]
        sensed, pushed = quantity * sensed, quantity * (moved @ -drifts.T)
        expected = sensed @ sensed.conj().mT
        alike = self.order[:, None] == self.order
        power = alike @ np.einsum("lcc->c", expected).real / alike.sum(axis=1) / len(s)
        expected += np.diag(_NOISE**2 * power)
        shared = sensed @ (drifts * modal[:, None, :] @ loads).conj().mT
        maps = np.linalg.solve(expected, np.concatenate([shared, pushed], axis=2)).conj().mT
        return np.asarray(maps), maps[:, len(drifts) :] @ pushed
