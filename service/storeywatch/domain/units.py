"""The units that a channel may have, and their size in SI."""

import math
import re
import unicodedata
from typing import Literal

Unit = Literal[
    "m/s2", "cm/s2", "mm/s2", "gal", "g", "m/s", "cm/s", "mm/s", "m", "cm", "mm",
    "degC", "rad", "mrad", "urad", "deg", "strain", "microstrain", "%", "km/h",
]  # fmt: skip
Quantity = Literal[
    "acceleration", "velocity", "displacement",
    "temperature", "tilt", "strain", "crack", "humidity", "wind",
]  # fmt: skip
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
    "rad": ("tilt", 1.0),
    "mrad": ("tilt", 1e-3),
    "urad": ("tilt", 1e-6),
    "deg": ("tilt", math.pi / 180),
    "strain": ("strain", 1.0),
    "microstrain": ("strain", 1e-6),
    "%": ("humidity", 1e-2),
    "km/h": ("wind", 1 / 3.6),
}
"""What each unit measures unless a channel says otherwise, and its size in SI."""

MOTIONS: tuple[Quantity, ...] = ("acceleration", "velocity", "displacement")
"""Every other quantity is slow: it is kept in the history, and never analysed as vibration."""
BORROWS_UNITS: dict[Quantity, Quantity] = {"crack": "displacement", "wind": "velocity"}
SI_UNITS: dict[Quantity, str] = {
    "acceleration": "m/s2",
    "velocity": "m/s",
    "displacement": "m",
    "temperature": "degC",
    "tilt": "rad",
    "strain": "strain",
    "crack": "m",
    "humidity": "ratio",
    "wind": "m/s",
}

# Files may state these. A channel takes them through its `scale`.
_FOREIGN: dict[str, tuple[Quantity, float]] = {
    "mg": ("acceleration", 1e-3 * GRAVITY),
    "ug": ("acceleration", 1e-6 * GRAVITY),
    "%g": ("acceleration", 1e-2 * GRAVITY),
    "degf": ("temperature", 5 / 9),
    **{
        length + per_second: (quantity, size)
        for length, size in {"um": 1e-6, "nm": 1e-9, "in": 0.0254, "ft": 0.3048}.items()
        for per_second, (quantity, _) in {
            "": UNITS["m"],
            "/s": UNITS["m/s"],
            "/s2": UNITS["m/s2"],
        }.items()
    },
}
_RAW = ("count", "counts", "cts", "lsb", "v", "mv", "volt", "volts")
_SPELLINGS = (
    (r"[\s^*·]", ""),
    (r"[μµ]", "u"),
    (r"−", "-"),
    (r"sec(ond)?s?", "s"),
    (r"/s/s$|[./]?s-2$|(?<=m)_?s2$|(?<=m)ps2$", "/s2"),
    (r"[./]?s-1$", "/s"),
    (r"^(°|o|deg(rees?)?_?)?c(elsius)?$", "degC"),
    (r"^(°|deg)f$", "degf"),
    (r"^g'?s$", "g"),
    (r"^gals$", "gal"),
    (r"^(°|degrees?)$", "deg"),
    (r"^(u(e|ε|strain|m/m)|microstrains)$", "microstrain"),
    (r"^(%rh|rh%|percent)$", "%"),
    (r"^(kph|kmh)$", "km/h"),
)


def standard_spelling(unit: str) -> str:
    """A unit as this module spells it: "m/s2" for "m/s²", "M/S^2", "m s-2" or "m/sec/sec"."""
    unit = unicodedata.normalize("NFKC", unit).casefold()
    for pattern, replacement in _SPELLINGS:
        unit = re.sub(pattern, replacement, unit)
    return unit


def measure_of(unit: str) -> tuple[Quantity, float] | None:
    """The quantity of a unit that a file states, and its size in SI; None if it is not known."""
    spelling = standard_spelling(unit)
    return next((UNITS[name] for name in UNITS if name == spelling), _FOREIGN.get(spelling))


def is_raw(unit: str) -> bool:
    """Whether a unit is a digitiser's, which only a `scale` turns into motion."""
    return standard_spelling(unit) in _RAW
