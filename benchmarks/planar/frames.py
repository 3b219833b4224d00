"""Planar frames with flexible beams, and their sensors.

They are solved mode by mode in the frequency domain, and not by the product's simulator.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg, signal

from benchmarks.planar.shake_table import sway_stiffness
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure

LOSS = 0.3
MOTIONS = ("elcentro_1940", "hachinohe_1968", "kobe_1995", "northridge_1994")


@dataclass(frozen=True)
class Frame:
    """A frame in one direction, and its accelerometers."""

    mass: np.ndarray
    columns: np.ndarray
    beams: float
    """Their stiffness against the columns': large in a shear building."""
    first: float
    """Hz."""
    damping: float
    """Of the first mode. Higher modes have up to twice as much."""
    levels: tuple[int, ...]
    rate: int
    noise: float
    """m/s² RMS."""
    gains: np.ndarray

    def structure(self):
        """No masses and no stiffnesses are given."""
        channels = [
            {"name": f"x{level}", "level": level, "direction": "x", "unit": "m/s2"}
            for level in self.levels
        ]
        return Structure(id="frame", storeys=[{"height": 3.3}] * len(self.mass), channels=channels)

    def stiffness(self, storey=None):
        """In arbitrary units. `storey` loses LOSS in its columns, and half that in its beams."""
        left = 1 - LOSS * (np.arange(1, len(self.mass) + 1) == storey)
        joints = self.beams * np.r_[1, self.columns] * (np.r_[1, left] + np.r_[left, 1]) / 2
        return sway_stiffness(self.columns * left, joints)

    def record(self, rng, seconds, quake=None, storey=None, weather=0.0):
        """Wind and tremor, with `quake` from 60 s on. `weather` softens the whole building."""
        count, mass = round((seconds + 60) * self.rate), np.diag(self.mass)
        scale = (2 * np.pi * self.first) ** 2 / linalg.eigvalsh(self.stiffness(), mass)[0]
        squared, shapes = linalg.eigh(scale * (1 - weather) * self.stiffness(storey), mass)
        ratios = self.damping * np.minimum((squared / squared[0]) ** 0.15, 2)
        hertz = fft.rfftfreq(count, 1 / self.rate)
        passed = 1 / (1 + (hertz / (0.4 * self.rate)) ** 16)  # the logger's anti-alias filter

        ground = 3e-4 * rng.standard_normal(count)
        if quake is not None:
            ground[60 * self.rate : 60 * self.rate + len(quake)] += quake
        ground = fft.rfft(ground) * passed
        gusts = rng.standard_normal((len(self.mass), count)) + rng.standard_normal(count) / 2
        forces = (
            0.02 * self.mass[:, None] * fft.rfft(gusts) * passed / np.hypot(1, hertz / 2) ** 0.5
        )

        s, radians = 2j * np.pi * hertz, np.sqrt(squared)[:, None]
        load = shapes.T @ (forces / 4 - self.mass[:, None] * ground)
        modal = load * s**2 / (s**2 + 2 * ratios[:, None] * radians * s + radians**2)
        motion = np.vstack([ground, shapes @ modal + ground])[list(self.levels)]
        values = self.gains[:, None] * fft.irfft(motion, count)[:, : seconds * self.rate]
        values += self.noise * rng.standard_normal(values.shape)
        values += rng.normal(0, 0.05, (len(values), 1))
        columns = {f"x{level}": row for level, row in zip(self.levels, values, strict=True)}
        return Record.from_columns(np.arange(values.shape[1]) / self.rate, columns)

    def quake(self, data, rng):
        """The first 40 s of a recorded motion, with a peak of 0.02 to 0.06 g."""
        path = data / "ground-motions" / f"{rng.choice(MOTIONS)}.csv"
        time, ground = np.loadtxt(path, delimiter=",", skiprows=1).T
        ground = signal.resample_poly(ground, self.rate, round(1 / time[1]))[: 40 * self.rate]
        ground *= signal.windows.tukey(len(ground), 0.05)
        return rng.uniform(0.2, 0.6) * ground / np.abs(ground).max()
