"""A full K0 and C0 from a healthy building's measured modes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.arrays import FloatArray
from storeywatch_models.modal.family import Family, Observer
from storeywatch_models.modal.fitting import LEAST_MODEL_ERROR
from storeywatch_models.modal.modes import Layout, Mode, Reference
from storeywatch_models.modal.pairing import pair_and_fit
from storeywatch_models.prior import Prior, modal_damping

_STOREY_SPREAD, _TREND_SPREAD = 0.25, 0.6
"""Of log flexibility before any data: of one storey, and of a trend from base to roof."""
_GIVEN_MASS_SPREAD, _EQUAL_MASS_SPREAD = 0.02, 0.15
"""Of a floor's log mass. Mode shapes are orthogonal through the masses, which corrects them."""
_BEAM_SCALE = 0.05
"""Beam flexibility is this times sinh(parameter): even near a shear building, then geometric."""
_BEAMS_TRIED = (2.0, 3.5, 5.0, 7.0, 10.0)
"""From stiff beams to none, which is a wall."""
_MOST_MODEL_ERROR = 0.05
"""Of a frequency, relative: beyond it the modes are not those of one building swaying."""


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


def prior_from_modes(
    sketch: Sketch, layout: Layout, found: Sequence[Mode]
) -> tuple[Prior, Reference] | None:
    """The fixed-base building whose sway modes are among those `found`; None if there is none.

    A frame with flexible beams is fitted first. It numbers the modes, sets torsion aside, and
    supplies the floors and modes that were not measured. Its modes are then moved onto the
    measured ones. The prior's `index_covariance` is left at zero.
    """
    if not (fitted := _fit_frame(sketch, layout, found)):
        return None
    reference, observer, parameters, model_error = fitted
    family = observer.family
    mass = family.matrices(parameters[None])[0][0]
    logs, shapes = (part[0] for part in family.modes(parameters[None]))
    # A frame that fits within the noise knows the shapes better than the noisy modes do.
    trust = 1 - (LEAST_MODEL_ERROR / model_error) ** 2
    numbers = list(reference.modes)
    gaps = [np.log(mode.frequency) - logs[number] for number, mode in reference.modes.items()]
    logs += np.interp(np.arange(len(logs)), numbers, gaps)
    for number, mode in reference.modes.items():
        shapes[number, 1:] += trust * _shape_gap(mode, shapes[number], layout)

    vectors = _orthonormal(shapes[:, 1:].T * np.sqrt(mass)[:, None], numbers)
    shapes = vectors / np.sqrt(mass)[:, None]
    flexibility = shapes / (2 * np.pi * np.exp(logs)) ** 2 @ shapes.T - reference.soil
    if np.linalg.eigvalsh(flexibility)[0] <= 0:
        return None
    stiffness = np.linalg.inv(flexibility)
    stiffness = (stiffness + stiffness.T) / 2
    measured = [mode.damping for mode in reference.modes.values()]
    damping = modal_damping(mass, stiffness, np.interp(np.arange(len(logs)), numbers, measured))
    return Prior(family.levels, mass, stiffness, damping, np.zeros_like(stiffness)), reference


def _fit_frame(
    sketch: Sketch, layout: Layout, found: Sequence[Mode]
) -> tuple[Reference, Observer, FloatArray, float] | None:
    if not found:
        return None
    observer = Observer(_frames(sketch, layout, found[0].frequency), layout)
    # The first mode may have gone unseen, and the lowest peak may not be the building's.
    shifts = (-2.0, float(np.log(found[-1].frequency / found[0].frequency)) + 2.0)
    fit = pair_and_fit(observer, found, shifts)
    if fit is None or fit.model_error > _MOST_MODEL_ERROR:
        return None
    used = {mode.frequency for mode in fit.pairs.values()}
    reference = Reference(
        modes=dict(sorted(fit.pairs.items())),
        others=tuple(mode.frequency for mode in found if mode.frequency not in used),
        soil=max(float(observer.family.soil(fit.parameters[None])[0]), 0.0),
    )
    return reference, observer, fit.parameters, fit.model_error


def _frames(sketch: Sketch, layout: Layout, frequency: float) -> Family:
    """Columns that bend between beams that bend, with a first mode at `frequency` Hz to begin with.

    The parameters are each storey's log flexibility, each floor's log mass, the beams'
    flexibility against the columns', and the soil's against the first storey's.
    """
    count = len(sketch.mass)
    design = np.ones(count) if sketch.stiffness is None else sketch.stiffness
    design = design * (frequency / Prior.shear(sketch.mass, design, 0.0).frequencies[0]) ** 2
    # Each storey's rotations at its two ends, from those of the floors; the base is fixed.
    total, difference = (np.eye(count) + sign * np.eye(count, k=-1) for sign in (1, -1))
    lever = sketch.heights[:, None] / 2 * total

    def matrices(parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        columns = np.exp(parameters[:, :count]) / design
        bending = sketch.heights**2 / 12 / columns
        beams = _BEAM_SCALE * np.sinh(np.maximum(parameters[:, -2], -1.0))[:, None, None]
        joints = beams * (difference.T * bending[:, None, :] @ difference)
        joints += 12 * bending[:, :, None] * np.eye(count)
        storeys = columns[:, :, None] * np.eye(count) + beams * lever @ np.linalg.solve(
            joints, lever.T
        )
        # Scaled to keep the roof's deflection, so that the beams change shapes and not the pitch.
        scale = np.sum(columns * shear, axis=1) / np.sum(storeys @ shear, axis=1)
        return sketch.mass * np.exp(parameters[:, count:-2]), storeys * scale[:, None, None]

    shear = np.arange(count, 0, -1.0)
    height = np.linspace(-0.5, 0.5, count)
    masses = _GIVEN_MASS_SPREAD if sketch.mass_given else _EQUAL_MASS_SPREAD
    spread = linalg.block_diag(
        10.0**2 + _TREND_SPREAD**2 * np.outer(height, height) + _STOREY_SPREAD**2 * np.eye(count),
        masses**2 * np.eye(count),
        3.0**2,
        0.3**2 if 0 in layout.levels else 1e-10,
    )
    unit = np.eye(len(spread))
    trends = [slope * height @ unit[:count] for slope in (0.0, 0.6, 1.2)]
    moves = [trend + beams * unit[-2] for trend in trends for beams in (0.0, *_BEAMS_TRIED)]
    moves += [sign * 0.8 * unit[storey] for storey in range(count) for sign in (1, -1)]
    return Family(
        tuple(range(1, count + 1)),
        matrices,
        lambda parameters: parameters[:, -1] * np.exp(parameters[:, 0]) / design[0],
        lambda _: spread,
        np.array(moves),
    )


def _shape_gap(mode: Mode, shape: FloatArray, layout: Layout) -> FloatArray:
    """(floor,): the measured shape less the frame's `shape`, (ground + floor,), between sensors."""
    expected = shape[layout.levels] - layout.relative * shape[0]
    gap = mode.shape * (mode.shape @ expected) - expected
    levels = np.unique(layout.levels[layout.levels > 0])
    means = [gap[layout.levels == level].mean() for level in levels]
    return np.interp(np.arange(1, len(shape)), [0, *levels], [0.0, *means])


def _orthonormal(vectors: FloatArray, measured: Sequence[int]) -> FloatArray:
    """The nearest orthonormal columns. Low modes matter most and move least; guesses give way."""
    weights = np.full(len(vectors), 1e-3)
    weights[list(measured)] = 1 / (1 + np.array(measured))
    return np.asarray(linalg.polar(vectors * weights)[0])
