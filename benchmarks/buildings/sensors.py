"""Where a building's accelerometers are, and what they add to the motion that they feel."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import fft

from storeywatch.domain.structure import Structure

PATTERNS = {
    "pair": (("x", "x", 0.4, 0.6), ("y", "y", 0.4, 0.6)),
    "corner": (("x", "x", 0.05, 0.1), ("y", "y", 0.05, 0.1)),
    "three": (("x", "x", 0.5, 0.5), ("w", "y", 0.0, 0.5), ("e", "y", 1.0, 0.5)),
    "ends": (("w", "y", 0.0, 0.5), ("e", "y", 1.0, 0.5)),
}
"""A floor's sensors: the letter that starts the name, the direction, and shares of the plan."""


@dataclass(frozen=True)
class Sensors:
    """A letter and a level name each channel: `x3`, `y3`, or `w3` and `e3` for west and east."""

    levels: tuple[int, ...]
    """0 is the foundation."""
    pattern: Literal["pair", "corner", "three", "ends"] = "three"
    positions: bool = True
    """Whether the structure gives the plan and the sensors' positions."""
    masses: bool = False
    """Whether it gives the floors' masses."""
    rate: int = 100
    noise: float = 3e-5
    """m/s² RMS, white. The roof moves by about 1e-3 in wind."""
    gain_error: float = 0.01
    """The standard deviation of the channels' gains, which never change."""
    drift: float = 0.0
    """m/s² RMS of each channel's wander, slower than 0.05 Hz. All have an offset besides."""
    machinery: tuple[float, ...] = ()
    """Hz, of machines on the roof. Their speed differs by 0.3% between records."""
    local_modes: tuple[float, ...] = ()
    """Hz, of resonances of the slabs or brackets. Each sensor has its own, within 5% of these."""
    clutter: float = 5e-4
    """m/s² RMS on the roof, of each machine and each local mode."""
    seed: int = 0

    def channels(self, design):
        """Each channel's name, level, direction and position."""
        return [
            (f"{letter}{level}", level, direction, (x * design.plan[0], y * design.plan[1]))
            for level in self.levels
            for letter, direction, x, y in PATTERNS[self.pattern]
        ]

    def structure(self, design, **fields):
        storeys = [
            {"height": height, "mass": mass if self.masses else None}
            for height, mass in zip(design.heights, design.masses[1:], strict=True)
        ]
        channels = [
            {"name": name, "level": level, "direction": direction, "unit": "m/s2"}
            | ({"position": position} if self.positions else {})
            for name, level, direction, position in self.channels(design)
        ]
        plan = design.plan if self.positions else None
        document = {"id": "building", "plan": plan, "storeys": storeys, "channels": channels}
        return Structure(**document | fields)

    def rows(self, design):
        """(channel, 3 × level): what each sensor feels of the floors' motion."""
        return np.array([point(design, *channel[1:]) for channel in self.channels(design)])

    def measure(self, design, motion, rng):
        """What the channels report of their true accelerations, (channel, time) in m/s²."""
        fixed, (channels, count) = np.random.default_rng(self.seed), motion.shape
        gains = 1 + self.gain_error * fixed.standard_normal((channels, 1))
        values = gains * motion + fixed.normal(0, 0.02, (channels, 1))
        values += self.noise * rng.standard_normal(motion.shape, np.float32)
        # Machines are felt less with each floor below the roof.
        levels = np.array([level for _, level, _, _ in self.channels(design)])
        near = self.clutter * (0.1 + 0.9 * 0.6 ** (design.storeys - levels))
        for frequency in self.machinery:
            sizes = np.sqrt(2) * near * fixed.uniform(0.4, 1.4, channels)
            weights = sizes * np.exp(2j * np.pi * fixed.random(channels))
            speed = frequency * (1 + 0.003 * rng.standard_normal()) / self.rate
            angle = 2 * np.pi * (speed * np.arange(count) + rng.random())
            values += np.column_stack([weights.real, weights.imag]) @ [np.cos(angle), np.sin(angle)]
        hertz = fft.rfftfreq(count, 1 / self.rate)
        for frequency in self.local_modes:
            for row, size in zip(values, near, strict=True):
                ratio = hertz / (frequency * fixed.uniform(0.95, 1.05))
                row += size * _coloured(ratio / np.hypot(1 - ratio**2, 0.04 * ratio), count, rng)
        if self.drift:
            slow = hertz[: max(3, np.searchsorted(hertz, 0.05))]
            for row in values:
                row += self.drift * _coloured(np.r_[0, 1 / slow[1:]], count, rng)
        return values


def point(design, level, direction, position):
    """(3 × level,): the motion of a point on a floor, from that of the centres of mass."""
    row, (x, y) = np.zeros((design.storeys + 1, 3)), position - design.centre
    row[level] = (1, 0, -y) if direction == "x" else (0, 1, x)
    return row.ravel()


def _coloured(amplitudes, count, rng):
    """Noise of unit RMS whose spectrum starts with these amplitudes."""
    white = rng.standard_normal(2 * len(amplitudes), np.float32).view(np.complex64)
    noise = fft.irfft(amplitudes.astype(np.float32) * white, count)
    return noise / noise.std()
