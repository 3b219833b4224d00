"""The family of buildings that commissioning starts from: shear frames, walls and all between."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.building.prior import Prior
from storeywatch_models.modal.family import Family
from storeywatch_models.modal.modes import Layout
from storeywatch_models.signals.arrays import FloatArray

_STOREY_SPREAD, _TREND_SPREAD = 0.25, 0.6
"""Of log flexibility before any data: of one storey, and of a trend from base to roof."""
_GIVEN_MASS_SPREAD, _EQUAL_MASS_SPREAD = 0.02, 0.15
"""Of a floor's log mass. Mode shapes are orthogonal through the masses, which corrects them."""
_BEAM_SCALE = 0.05
"""Beam flexibility is this times sinh(parameter): even near a shear building, then geometric."""
_BEAMS_TRIED = (2.0, 3.5, 5.0, 7.0, 10.0)
"""From stiff beams to none, which is a wall."""
_BENDING_TRIED = (0.3, 1.5, 6.0)
"""For a wall that also shears: about how many times further bending moves its roof."""
_TRENDS_TRIED = (0.0, 0.6, 1.2)
_ODD_STOREY = 0.8
"""Log flexibility of a soft or a stiff storey that is worth trying."""


@dataclass(frozen=True)
class Sketch:
    """What is known of a building before it is measured. The arrays are (storey,)."""

    heights: FloatArray
    """m."""
    mass: FloatArray
    """kg."""
    mass_given: bool
    stiffness: FloatArray | None
    """N/m, as designed."""


def frames(sketch: Sketch, layout: Layout, frequency: float) -> Family:
    """Columns that bend between beams that bend, with a first mode at `frequency` Hz to begin with.

    The parameters are each storey's log flexibility, each floor's log mass, and four more: the
    beams' flexibility against the columns', the logarithm of the share of a column's own drift
    that is bending, and the foundation's flexibility and log mass against the first storey's.
    """
    count = len(sketch.mass)
    design = np.ones(count) if sketch.stiffness is None else sketch.stiffness
    design = design * (frequency / Prior.shear(sketch.mass, design, 0.0).frequencies[0]) ** 2
    shear = np.arange(count, 0, -1.0)

    def matrices(parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        columns = np.exp(parameters[:, :count]) / design
        beams = _BEAM_SCALE * np.sinh(np.clip(parameters[:, -4], -1.0, 20.0))
        bending = np.exp(np.minimum(parameters[:, -3], 1.0))[:, None, None]
        storeys = bending * _by_rotation(sketch.heights, columns, beams)
        storeys += columns[:, :, None] * np.eye(count)
        # Scaled to keep the roof's deflection, so that the beams change shapes and not the pitch.
        scale = columns @ shear / np.sum(storeys @ shear, axis=1)
        return sketch.mass * np.exp(parameters[:, count:-4]), storeys * scale[:, None, None]

    def foundation(parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        first_storey = np.exp(parameters[:, 0]) / design[0]
        return parameters[:, -2] * first_storey, sketch.mass[0] * np.exp(parameters[:, -1])

    height = np.linspace(-0.5, 0.5, count)
    masses = _GIVEN_MASS_SPREAD if sketch.mass_given else _EQUAL_MASS_SPREAD
    spread = linalg.block_diag(
        10.0**2 + _TREND_SPREAD**2 * np.outer(height, height) + _STOREY_SPREAD**2 * np.eye(count),
        masses**2 * np.eye(count),
        np.diag([5.0**2, 2.0**2]),
        # Only a sensor on the ground tells the soil from the first storey.
        np.eye(2) * (0.5**2 if 0 in layout.levels else 1e-10),
    )
    unit = np.eye(len(spread))
    kinds = [beams * unit[-4] for beams in (0.0, *_BEAMS_TRIED)]
    kinds += [kinds[-1] + np.log(times / count**2) * unit[-3] for times in _BENDING_TRIED]
    moves = [trend * height @ unit[:count] + kind for trend in _TRENDS_TRIED for kind in kinds]
    moves += [sign * _ODD_STOREY * unit[storey] for storey in range(count) for sign in (1, -1)]
    return Family(
        tuple(range(1, count + 1)), matrices, foundation, lambda _: spread, np.array(moves)
    )


def _by_rotation(heights: FloatArray, columns: FloatArray, beams: FloatArray) -> FloatArray:
    """(building, storey, storey): the drift that shears add by turning the joints, m/N.

    `columns` is (building, storey), their drift between joints that cannot turn, and `beams` is
    (building,). The base is fixed.
    """
    count = len(heights)
    total, difference = (np.eye(count) + sign * np.eye(count, k=-1) for sign in (1, -1))
    lever = heights[:, None] / 2 * total
    bending = heights**2 / 12 / columns
    joints = beams[:, None, None] * (difference.T * bending[:, None, :] @ difference)
    joints += 12 * bending[:, :, None] * np.eye(count)
    return np.asarray(beams[:, None, None] * lever @ np.linalg.solve(joints, lever.T))
