"""The demo's simulated building: five storeys in a light wind, with noisy accelerometers."""

from dataclasses import replace

import numpy as np

from storeywatch.domain.frames import Frame
from storeywatch.domain.structure import Structure
from storeywatch_models.building.prior import Prior
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

RATE = 100
"""Hz."""
_MASS = np.array([2.6e5, 2.5e5, 2.5e5, 2.4e5, 2.0e5])
"""kg."""
_STIFFNESS = np.array([5.0e8, 4.6e8, 4.2e8, 3.6e8, 2.8e8])
"""N/m. The service is not told it: commissioning has to learn it."""
_WIND = 400.0
"""N, RMS on each floor."""
_NOISE = 1e-4
"""m/s², RMS: 10 µg, a good MEMS accelerometer."""
_NAMES = ("ground", *(f"floor{level}" for level in range(1, len(_MASS) + 1)))

STRUCTURE = Structure.model_validate(
    {
        "id": "demo",
        "name": "Demo House (simulated)",
        "building_type": "concrete_frame",
        "code_level": "moderate",
        "storeys": [{"height": 3.2, "mass": mass} for mass in _MASS],
        "channels": [
            {"name": name, "level": level, "direction": "x", "unit": "m/s2"}
            for level, name in enumerate(_NAMES)
        ],
    }
)


class Building:
    def __init__(self, start: int) -> None:
        self.time = start
        """Unix s of the next sample."""
        self.losses = np.zeros(len(_MASS))
        """The share of each storey's stiffness that is lost."""
        self._rng = np.random.default_rng(7)
        self._healthy = Prior.shear(_MASS, _STIFFNESS, 0.025)
        self._state = np.zeros(2 * len(_MASS))
        self._load = np.zeros((1, 1 + len(_MASS)))
        """Ground acceleration and wind forces at the last sample."""
        self._coming: FloatArray = np.empty(0)

    def shake(self, seconds: float, peak: float) -> None:
        """An earthquake of `peak` m/s² begins with the next sample."""
        self._coming = synthetic_earthquake(RATE, seconds, peak, self._rng)

    def advance(self) -> Frame:
        """The next second of samples."""
        ground = np.pad(self._coming[:RATE], (0, RATE - len(self._coming[:RATE])))
        self._coming = self._coming[RATE:]
        wind = _WIND * self._rng.standard_normal((RATE, len(_MASS)))
        load = np.vstack([self._load, np.column_stack([ground, wind])])
        stiffness = Prior.shear(_MASS, _STIFFNESS * (1 - self.losses), 0.0).stiffness
        building = replace(self._healthy, stiffness=stiffness)
        response = simulate(building, RATE, load[:, 0], load[:, 1:], self._state)
        self._state, self._load = response.final_state, load[-1:]
        values = np.vstack([ground, response.acceleration[1:].T])
        values += _NOISE * self._rng.standard_normal(values.shape)
        time = self.time + np.arange(RATE) / RATE
        self.time += 1
        return Frame(time, _NAMES, values)
