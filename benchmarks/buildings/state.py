"""A building on one day: its true modes and the true index of each storey."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmarks.buildings.design import Damage, Design
from benchmarks.buildings.opensees import natural_modes, statics


@dataclass(frozen=True)
class Modes:
    frequencies: np.ndarray
    """(mode,), Hz, lowest first."""
    damping: np.ndarray
    shapes: np.ndarray
    """(3 × level, mode), of unit modal mass: x, y and twist of each level's centre of mass."""
    directions: tuple[str, ...]
    """Whichever of "x", "y" and "torsion" holds two thirds of the kinetic energy, or "mixed"."""


@dataclass(frozen=True)
class State:
    design: Design
    damage: Damage | None = None
    weather: float = 0.0
    """The share lost of all stiffness, the soil's included; negative on a stiff day."""

    @cached_property
    def modes(self):
        design = self.design
        healthy = natural_modes(design, statics(design, None).flexibility)[0]
        squared, shapes = natural_modes(design, statics(design, self.damage).flexibility)
        energies = (design.inertias[..., None] * shapes.reshape(-1, 3, len(squared)) ** 2).sum(0)
        return Modes(
            frequencies=np.sqrt((1 - self.weather) * squared / healthy[0]) / design.period,
            damping=design.damping * np.minimum((squared / squared[0]) ** 0.15, 2),
            shapes=shapes,
            directions=tuple(
                ("x", "y", "torsion")[shares.argmax()] if shares.max() > 2 / 3 else "mixed"
                for shares in energies.T
            ),
        )

    def loss(self, storeys, direction):
        """The share of its stiffness that a run of storeys has lost to damage.

        The building is pushed by forces that grow with height, while its floors cannot twist.

        - In a frame, stiffness is shear over drift, so the loss is 1 − healthy drift / drift.
          Beams count, so columns that lose 40% cost their storey less, and its neighbours a
          little. Drift that comes from the foundation's rocking is left out.
        - With walls, most of a storey's drift is rotation from below. Its loss is that of its own
          walls and columns, each weighted by its healthy strain energy.
        - A run's storeys act in series: their flexibilities, for a unit of shear, add up.
        """
        axis, rows = "xy".index(direction), np.subtract(storeys, 1)
        if self.damage is None:
            return 0.0
        healthy = statics(self.design, None)
        shears = healthy.shears[axis, rows]
        if self.design.system == "frame":
            drifts = statics(self.design, self.damage).drifts
            return float(
                1 - healthy.drifts[axis, rows] @ shears**-1 / (drifts[axis, rows] @ shears**-1)
            )
        whole, left = np.zeros((2, self.design.storeys))
        for upright, energy in healthy.energies:
            if upright.storey in storeys:
                place = upright.storey, direction, upright.edges[axis]
                shares = [self.damage.left(part, *place) for part in (upright.part, "wall shear")]
                whole[upright.storey - 1] += energy[axis].sum()
                left[upright.storey - 1] += energy[axis] @ shares
        return float(1 - whole[rows] @ shears**-2 / (whole[rows] ** 2 / left[rows] @ shears**-2))

    def index(self, storeys, direction):
        """The whole share lost, weather included, as an assessment's `index` gives it."""
        return 1 - (1 - self.weather) * (1 - self.loss(storeys, direction))

    def losses(self, direction):
        """(storey,): each storey's `loss`."""
        return np.array([self.loss([n + 1], direction) for n in range(self.design.storeys)])
