"""The demo's four simulated buildings, in a light wind and with noisy accelerometers."""

from typing import Any

import numpy as np

from storeywatch.domain.frames import Frame
from storeywatch.domain.structure import Structure
from storeywatch.domain.units import GRAVITY
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.simulation.edge_frames import EAST, EdgeFrames, Simulation
from storeywatch_models.simulation.linear import synthetic_earthquake

RATE = 100
"""Hz."""
DAMAGED_STOREY = 3
LOSS = 0.5
"""Of the east frame of that storey, which is a quarter of the storey's stiffness in y."""
_HEIGHT = 3.2
"""m."""
_PLAN = (30.0, 18.0)
"""m."""
_MASS = 2.5e5
"""kg a floor."""
_WIND = np.array([400.0, 400.0, 3000.0])
"""RMS on each floor: N in x and y, and N m."""
_NOISE = 1e-4
"""m/s², RMS: 10 µg, a good MEMS accelerometer."""
_QUAKE_SECONDS = 40
_SHARED = {"plan": _PLAN, "code_level": "moderate", "monitor": {"silence": 600}}
"""The story pauses for the workers, which on a slow machine must not pass for silent sensors."""


class Site:
    """One building, and what the earthquake does to it. The service is not told its stiffness."""

    def __init__(
        self,
        fate: str,
        described: dict[str, Any],
        stiffness: list[float],
        peak: float,
        *,
        loss: float = 0.0,
        yield_drift: float = np.inf,
    ) -> None:
        """`stiffness` is each storey's in x, in N/m, and `peak` the main shock's here, in g."""
        storeys = [{"height": _HEIGHT, "mass": _MASS}] * len(stiffness)
        self.fate, self.peak = fate, peak
        self.structure = Structure.model_validate({**_SHARED, "storeys": storeys, **described})
        self.time = 0
        """Unix s of the next sample."""
        frames = np.outer(stiffness, [0.5, 0.5, 0.36, 0.36])
        masses = np.full(len(stiffness), _MASS)
        self._building = EdgeFrames(_PLAN, masses, frames, 0.03, yield_drift)
        self._simulation = Simulation(self._building, RATE)
        self._loss = loss
        self._rng = np.random.default_rng(list(self.structure.id.encode()))
        self._coming: FloatArray = np.empty((0, 2))

    @property
    def peak_drift(self) -> float:
        """The true greatest drift over height, in the directions that have sensors."""
        sensed = {channel.direction for channel in self.structure.channels}
        frames = [direction in sensed for direction in "xxyy"]
        return float(self._simulation.peak_drift[:, frames].max()) / _HEIGHT

    def shake(self, peak: float) -> None:
        """An earthquake of `peak` g begins with the next sample."""
        self._coming = np.column_stack(
            [synthetic_earthquake(RATE, _QUAKE_SECONDS, peak * GRAVITY, self._rng) for _ in "xy"]
        )

    def suffer(self) -> None:
        """Loses what stiffness this building is to lose."""
        losses = np.zeros_like(self._building.stiffness)
        losses[DAMAGED_STOREY - 1, EAST] = self._loss
        self._simulation.soften(losses)

    def advance(self, seconds: int) -> Frame:
        count, channels = seconds * RATE, self.structure.channels
        ground, self._coming = self._coming[:count], self._coming[count:]
        ground = np.pad(ground, ((0, count - len(ground)), (0, 0)))
        wind = _WIND * self._rng.standard_normal((count, len(self._building.mass), 3))
        floors = self._simulation.advance(ground, wind)
        levels = np.concatenate([np.pad(ground, ((0, 0), (0, 1)))[:, None], floors], axis=1)
        values = _NOISE * self._rng.standard_normal((len(channels), count))
        for row, channel in zip(values, channels, strict=True):
            assert channel.position
            assert channel.direction
            row += levels[:, channel.level] @ self._building.lever(
                channel.position, channel.direction
            )
            row.clip(-(channel.range or np.inf), channel.range or np.inf, out=row)
        time = self.time + np.arange(count) / RATE
        self.time += seconds
        return Frame(time, tuple(channel.name for channel in channels), values)


def _line(
    name: str, direction: str, position: tuple[float, float], levels: range, **more: float
) -> list[dict[str, Any]]:
    """Accelerometers one above the other."""
    common = {"direction": direction, "position": position, "unit": "m/s2", **more}
    return [{"name": f"{name}{level}", "level": level, **common} for level in levels]


def _described(
    id: str, name: str, kind: str, place: tuple[float, float, str], channels: list[dict[str, Any]]
) -> dict[str, Any]:
    location = dict(zip(("latitude", "longitude", "address"), place, strict=True))
    named = {"id": id, "name": f"{name} (simulated)", "building_type": kind}
    return {**named, "location": location, "channels": channels}


def demo_fleet() -> list[Site]:
    centre, west, east = (15.0, 9.0), (1.0, 9.0), (29.0, 9.0)
    house = _described(
        "demo",
        "Demo House",
        "concrete_frame",
        (-41.286, 174.776, "1 Example Street"),
        [
            *_line("x", "x", centre, range(6)),
            *_line("west", "y", west, range(6)),
            *_line("east", "y", east, range(1, 6)),
        ],
    )
    tower = _described(
        "demo-offices",
        "Quay Offices",
        "steel_moment_frame",
        (-41.279, 174.781, "20 Example Quay"),
        _line("x", "x", centre, range(5)),
    )
    school = _described(
        "demo-school",
        "Valley School",
        "concrete_frame",
        (-41.271, 174.768, "5 Example Road"),
        _line("x", "x", centre, range(4), range=1.5),
    )
    library = _described(
        "demo-library",
        "Hill Library",
        "concrete_wall",
        (-41.297, 174.758, "8 Example Terrace"),
        _line("x", "x", centre, range(4)),
    )
    damaged = f"the east frame of storey {DAMAGED_STOREY} loses {LOSS:.0%} of its stiffness"
    return [
        Site(damaged, house, [6.0e8, 5.6e8, 5.0e8, 4.4e8, 3.6e8], 0.15, loss=LOSS),
        Site("storey 1 yields", tower, [1.2e8, 1.9e8, 1.8e8, 1.5e8], 0.4, yield_drift=0.018),
        Site("its sensors clip", school, [5.0e8, 4.5e8, 3.5e8], 0.3),
        Site("it is unharmed", library, [6.0e8, 5.5e8, 4.5e8], 0.08),
    ]
