"""What is built, and what happens to it. Every value is a literal, so a repr restores a case."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Design:
    """A building on a grid of three by three columns, with rigid floors."""

    storeys: int
    period: float
    """s, of the healthy first mode on its foundation. All stiffness is scaled to give it."""
    system: Literal["frame", "wall", "dual"] = "frame"
    """Moment frames; a wall on each edge with slight frames; or a core with moment frames."""
    plan: tuple[float, float] = (30.0, 18.0)
    """m along x and y."""
    height: float = 3.3
    """m, of each storey but the first."""
    first_height: float = 3.3
    beams: float = 1.0
    """A beam's EI/L over a column's. At 20, a frame is nearly a shear building."""
    y_ratio: float = 1.3
    """The members' stiffness in y over that in x. Near 1, the two first modes are close."""
    taper: float = 0.7
    """The top storey's stiffness over the first's."""
    irregularity: float = 0.08
    """The greatest share by which a storey's stiffness or a floor's mass is off its trend."""
    eccentricity: tuple[float, float] = (0.05, 0.03)
    """The centre of mass from the plan's centre, as shares of the plan along x and y."""
    imbalance: float = 0.0
    """The share by which members on each high edge are stiffer, and on each low edge softer."""
    soil: float = 0.0
    """The foundation's flexibility, by sway and rocking, over the building's. 0 is a fixed base."""
    damping: float = 0.02
    """Of the first mode. Higher modes have up to twice as much."""
    seed: int = 0
    """Of the irregularities."""

    @property
    def heights(self):
        """(storey,), m."""
        return np.r_[self.first_height, np.full(self.storeys - 1, self.height)]

    @property
    def elevations(self):
        """(level,), m, from the ground."""
        return np.r_[0.0, np.cumsum(self.heights)]

    @property
    def centre(self):
        """Of mass, in m from the corner."""
        return np.multiply(self.plan, np.add(0.5, self.eccentricity))

    @property
    def masses(self):
        """(level,), kg, of the foundation mat and of each floor. The roof is a fifth lighter."""
        trend = np.r_[1.5, np.ones(self.storeys - 1), 0.8]
        return 800 * np.prod(self.plan) * trend * np.r_[1, self._scatter(0)]

    @property
    def inertias(self):
        """(level, 3): kg along x and y, and kg m² in twist."""
        return np.outer(self.masses, [1, 1, np.sum(np.square(self.plan)) / 12])

    @property
    def sizes(self):
        """(storey, 2): the members' relative stiffness in x and y."""
        trend = np.linspace(1, self.taper, self.storeys)
        return np.column_stack([trend * self._scatter(1), self.y_ratio * trend * self._scatter(2)])

    def _scatter(self, stream):
        rng = np.random.default_rng([self.seed, stream])
        return 1 + self.irregularity * rng.uniform(-1, 1, self.storeys)


@dataclass(frozen=True)
class Damage:
    """Members that lose the share `loss` of their stiffness.

    - "storey": all columns and walls of `storey`.
    - "edge": those of them on one edge of the plan: `side`, along the other axis.
    - "hinge": the walls or core of `storey`, in bending only.
    - "beams": the beams of the floor on top of `storey`.
    """

    kind: Literal["storey", "edge", "hinge", "beams"]
    storey: int
    loss: float
    directions: Literal["x", "y", "xy"] = "xy"
    side: Literal["low", "high"] | None = None

    def left(self, part, storey, direction, edge):
        """The share that remains of a "column", "wall", "wall shear" or "beam"."""
        struck = {
            "storey": part != "beam",
            "edge": part != "beam" and edge == self.side,
            "hinge": part == "wall",
            "beams": part == "beam",
        }[self.kind]
        return 1 - self.loss * (struck and storey == self.storey and direction in self.directions)
