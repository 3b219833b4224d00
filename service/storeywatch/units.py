"""The units that a channel may have, and their size in SI."""

from typing import Literal

Unit = Literal["m/s2", "cm/s2", "mm/s2", "gal", "g", "m/s", "cm/s", "mm/s", "m", "cm", "mm", "degC"]
Quantity = Literal["acceleration", "velocity", "displacement", "temperature"]
TimeUnit = Literal["s", "ms", "us", "ns"]

GRAVITY = 9.80665
"""m/s²."""

UNITS: dict[Unit, tuple[Quantity, float]] = {
    "m/s2": ("acceleration", 1.0),
    "cm/s2": ("acceleration", 1e-2),
    "mm/s2": ("acceleration", 1e-3),
    "gal": ("acceleration", 1e-2),
    "g": ("acceleration", GRAVITY),
    "m/s": ("velocity", 1.0),
    "cm/s": ("velocity", 1e-2),
    "mm/s": ("velocity", 1e-3),
    "m": ("displacement", 1.0),
    "cm": ("displacement", 1e-2),
    "mm": ("displacement", 1e-3),
    "degC": ("temperature", 1.0),
}
