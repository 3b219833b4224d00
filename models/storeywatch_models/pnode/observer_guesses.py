"""Models for the observer where there is no baseline: a frame, a wall and a mixture of both."""

from collections.abc import Mapping
from dataclasses import replace

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.sketch import Sketch, frame

_TAPER = 0.3
"""The fall of the logarithm of stiffness from the first storey to the roof, in a usual building."""
_BEAMS = 3.0
"""A frame's beams against its columns, as `frame` takes it."""
_FRAMES = (1.0, 0.02)
"""Likewise, times the storeys squared: for walls with frames, and for walls alone."""
_WALL = 15.0
"""A wall's bending against its shear, as `frame` takes it."""


def guessed_models(sketch: Sketch, firsts: Mapping[int, float]) -> list[Dynamics]:
    """On rock, each with a first mode at those Hz in each of the sketch's directions."""
    heights, models = sketch.geometry.heights, []
    systems = [(_BEAMS, 1.0), *((_WALL * one / len(heights) ** 2, _WALL) for one in _FRAMES)]
    for system in systems[:1] if sketch.isolated.any() else systems:
        springs = {}
        for direction, first in firsts.items():
            own = frame(heights, sketch.columns(direction, _TAPER), *system)
            line = replace(sketch.geometry, directions=(direction,), plan=None)
            planar = Dynamics(replace(sketch, geometry=line).building({direction: own}), True)
            springs[direction] = own * (first / planar.frequencies[0]) ** 2
        models.append(Dynamics(sketch.building(springs), True))
    return models
