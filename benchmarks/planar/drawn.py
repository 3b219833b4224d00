"""Frames drawn at random, with their sensors.

They are solved mode by mode in the frequency domain, and not by the product's simulator.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg, signal

from benchmarks.planar.shake_table import sway_stiffness
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure

LOSS = 0.3


@dataclass(frozen=True)
class Building:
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

    @classmethod
    def drawn(cls, rng):
        storeys = round(np.exp(rng.uniform(np.log(2), np.log(40))))
        step = int(rng.choice([1, 1, 2, 3])) if storeys < 13 else storeys // int(rng.integers(3, 9))
        floors = sorted({storeys, *range(1, storeys + 1)[step - 1 :: step]})
        levels = (0, *floors) if rng.random() < 0.8 else tuple(floors)
        return cls(
            mass=3e5 * rng.uniform(0.85, 1.15, storeys),
            columns=np.linspace(1, rng.uniform(0.4, 1), storeys) * rng.uniform(0.85, 1.15, storeys),
            beams=float(rng.choice([0.5, 2, 1e4])),
            first=rng.uniform(7, 16) / storeys,
            damping=rng.uniform(0.01, 0.05),
            levels=levels,
            rate=int(rng.choice([100, 200, 250])),
            noise=float(rng.choice([2e-5, 1e-4, 5e-4])),
            gains=1 + 0.01 * rng.standard_normal(len(levels)),
        )

    def __str__(self):
        return (
            f"{len(self.mass)} storeys, beams {self.beams:g}, {self.first:.2f} Hz, "
            f"{self.damping:.1%}, levels {self.levels}, {self.rate} Hz, noise {self.noise:g}"
        )

    def structure(self):
        """No masses and no stiffnesses are given."""
        channels = [
            {"name": f"x{level}", "level": level, "direction": "x", "unit": "m/s2"}
            for level in self.levels
        ]
        return Structure(id="drawn", storeys=[{"height": 3.3}] * len(self.mass), channels=channels)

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
        path = rng.choice(sorted((data / "ground-motions").glob("*.csv")))
        time, ground = np.loadtxt(path, delimiter=",", skiprows=1).T
        ground = signal.resample_poly(ground, self.rate, round(1 / time[1]))[: 40 * self.rate]
        ground *= signal.windows.tukey(len(ground), 0.05)
        return rng.uniform(0.2, 0.6) * ground / np.abs(ground).max()
