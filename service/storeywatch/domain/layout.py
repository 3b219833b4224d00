"""A structure's storeys and sensors, in the terms of the building model."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from storeywatch.domain.structure import Channel, Direction, Structure
from storeywatch_models.building.model import Geometry, Sensors
from storeywatch_models.building.sketch import Sketch

SWAY: tuple[Direction, ...] = ("x", "y")
"""In the order of the model's X and Y."""
_NOMINAL_MASS = 1000.0
"""kg, of every floor where none is given. No index depends on it."""
_NOMINAL_SIDE = 20.0
"""m, of a plan that is not given. Lever arms are then learnt on the same scale."""
_OFF_CENTRE = 0.15
"""Share of the plan. A sensor nearer to the centre shows little of the twist."""


def horizontal_channels(structure: Structure) -> list[Channel]:
    return [channel for channel in structure.motion_channels if channel.direction in SWAY]


def sway_directions(channels: Sequence[Channel]) -> list[Direction]:
    """The horizontal directions that have a sensor above the ground."""
    return [d for d in SWAY if any(c.level and c.direction == d for c in channels)]


def isolators_of(structure: Structure) -> tuple[int, ...]:
    return tuple(number for number, one in enumerate(structure.storeys, 1) if one.isolator)


def sketch_of(structure: Structure, channels: Sequence[Channel], twist: bool = True) -> Sketch:
    """For those channels. Its floors twist if `twist` is set and the channels could show it."""
    storeys = structure.storeys
    edges = np.array(structure.edges or [[0.0, 0.0]] * 2)
    sides = np.ptp(edges, axis=1)
    # Sensors that stand in one line give the plan no width.
    sides = np.where(sides > 0.1 * sides.max(), sides, sides.max() or _NOMINAL_SIDE)
    axes = np.array([channel.axis for channel in channels])
    offsets = np.array([c.position or edges.mean(axis=1) for c in channels]) - edges.mean(axis=1)
    arms = axes[:, 1] * offsets[:, 0] - axes[:, 0] * offsets[:, 1]
    floors = [channel for channel in channels if channel.level]
    twins = any(
        (a.level, a.direction) == (b.level, b.direction) for a, b in combinations(floors, 2)
    )
    off_centre = np.abs(arms) > _OFF_CENTRE * np.abs(axes) @ sides[::-1]
    levels = np.array([channel.level for channel in channels], dtype=np.int64)
    twist &= bool(twins or off_centre[levels > 0].any())
    directions = sway_directions(channels)
    return Sketch(
        geometry=Geometry(
            heights=np.array([storey.height for storey in storeys]),
            directions=tuple(map(SWAY.index, directions)),
            plan=(float(sides[0]), float(sides[1])) if twist else None,
        ),
        mass=np.array([storey.mass or _NOMINAL_MASS for storey in storeys]),
        mass_given=storeys[0].mass is not None,
        stiffness={
            SWAY.index(d): np.array([(storey.stiffness or {})[d] for storey in storeys])
            for d in directions
            if d in (storeys[0].stiffness or ())
        },
        isolated=np.array([storey.isolator is not None for storey in storeys]),
        sensors=Sensors(levels, axes, arms, np.array([channel.relative for channel in channels])),
        placed=np.array(
            [channel.position is not None or not channel.level for channel in channels]
        ),
    )
