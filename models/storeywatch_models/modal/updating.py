"""A full K0 and C0 from a healthy building's measured modes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg

from storeywatch_models.building.prior import Prior, modal_damping
from storeywatch_models.modal.family import Family, Observer
from storeywatch_models.modal.fitting import LEAST_MODEL_ERROR, Fit, fit_pairs
from storeywatch_models.modal.frames import Sketch, frames
from storeywatch_models.modal.modes import Foundation, Layout, Mode, Reference
from storeywatch_models.modal.pairing import pair_and_fit
from storeywatch_models.signals.arrays import FloatArray

_FAINT = 0.01
"""Share of the strongest mode's variance under which a peak is unlikely to be the first mode."""
_MOST_MODEL_ERROR = 0.05
"""Of a frequency, relative: beyond it the modes are not those of one building swaying."""
_MOST_COUPLINGS = 90
"""Between pairs of storeys, nearest first. Up to 13 storeys that is all of them."""
_COUPLING_SPREAD = 10.0
"""Of a coupling before any data, as a multiple of the frame's model error."""
_MOST_ERRORS = 30
"""Ways in which the prior may be wrong that are kept with it, the largest first."""
_NUDGE = 1e-4
"""Standard deviations."""


def prior_from_modes(
    sketch: Sketch, layout: Layout, found: Sequence[Mode]
) -> tuple[Prior, Reference] | None:
    """The fixed-base building whose sway modes are among those `found`; None if there is none.

    A frame with flexible beams is fitted first. It numbers the modes, sets torsion aside, and
    supplies the floors and modes that were not measured. As far as it misfits, every storey is
    then free to couple with every other. The prior's `index_covariance` is left at zero.
    """
    if not found:
        return None
    # The first mode may have gone unseen, and the lowest peak may not be the building's.
    first = _likely_first(sketch, found)
    shifts = (np.log(found[0].frequency / first) - 2.0, np.log(found[-1].frequency / first) + 0.1)
    family = frames(sketch, layout, first)
    fit = pair_and_fit(Observer(family, layout), found, shifts)
    if fit is None or fit.model_error > _MOST_MODEL_ERROR:
        return None
    if fit.model_error > LEAST_MODEL_ERROR and family.springs > 1:
        count = len(fit.parameters)
        family = _coupled(family, count, min(_COUPLING_SPREAD * fit.model_error, 0.1))
        start = np.pad(fit.parameters, (0, family.moves.shape[1] - count))
        fit = fit_pairs(Observer(family, layout), fit.pairs, start)
    used = {mode.frequency for mode in fit.pairs.values()}
    soil, base = family.foundation(fit.parameters[None])
    reference = Reference(
        modes=dict(sorted(fit.pairs.items())),
        others=tuple(mode.frequency for mode in found if mode.frequency not in used),
        foundation=Foundation(max(float(soil[0]), 0.0), float(base[0])),
    )
    prior = _prior(family, fit, reference)
    if prior is None:
        return None
    return replace(prior, errors=_errors(prior, family, fit, reference)), reference


def _errors(prior: Prior, family: Family, fit: Fit, reference: Reference) -> FloatArray:
    """`Prior.errors`: what the modes leave open, such as the masses and the floors unseen.

    Measured modes cancel these errors, as the baseline's have them too. The response to a ground
    motion does not.
    """
    variances, axes = np.linalg.eigh(fit.covariance)
    changes = []
    for step in _NUDGE * (axes * np.sqrt(variances.clip(0))).T:
        other = _prior(family, replace(fit, parameters=fit.parameters + step), reference) or prior
        # Scaling masses and stiffnesses alike changes no motion.
        scaled = np.vstack([other.stiffness, other.mass]) * prior.mass.sum() / other.mass.sum()
        changes.append((scaled - np.vstack([prior.stiffness, prior.mass])) / _NUDGE)
    errors = np.array(changes)

    squared, shapes = linalg.eigh(prior.stiffness, np.diag(prior.mass))
    shapes = shapes[:, : 3 * len(next(iter(reference.modes.values())).shape)]
    softly = shapes / np.sqrt(squared[: shapes.shape[1]])
    modal = np.hstack([softly.T @ errors[:, :-1] @ softly, shapes.T * errors[:, -1:] @ shapes])
    largest = np.linalg.svd(modal.reshape(len(errors), -1), full_matrices=False)[0]
    return np.tensordot(largest[:, :_MOST_ERRORS].T, errors, 1)


def _likely_first(sketch: Sketch, found: Sequence[Mode]) -> float:
    """Hz. Sensors at one edge cannot tell sway from torsion, which is usually the stiffer."""
    if sketch.stiffness is not None and sketch.mass_given:
        return float(Prior.shear(sketch.mass, sketch.stiffness, 0.0).frequencies[0])
    strongest = max(mode.strength for mode in found)
    return next(mode.frequency for mode in found if mode.strength > _FAINT * strongest)


def _prior(family: Family, fit: Fit, reference: Reference) -> Prior | None:
    """The fitted building, with each frequency brought to within noise of the measured one."""
    mass = family.matrices(fit.parameters[None])[0][0]
    logs, shapes = (part[0] for part in family.modes(fit.parameters[None]))
    numbers, modes = list(reference.modes), reference.modes.values()
    gaps = np.log([mode.frequency for mode in modes]) - logs[numbers]
    noise = 2 * np.sqrt([mode.covariance[0, 0] for mode in modes])
    logs += np.interp(np.arange(len(logs)), numbers, gaps - np.clip(gaps, -noise, noise))
    floors = shapes[:, 1:] - shapes[:, :1]
    flexibility = floors.T / (2 * np.pi * np.exp(logs)) ** 2 @ floors
    extremes = np.linalg.eigvalsh(flexibility)[[0, -1]]
    if extremes[0] <= 1e-12 * extremes[1]:
        return None
    stiffness = np.linalg.inv(flexibility)
    stiffness = (stiffness + stiffness.T) / 2
    ratios = np.interp(np.arange(len(mass)), numbers, [mode.damping for mode in modes])
    damping = modal_damping(mass, stiffness, ratios)
    return Prior(family.levels, mass, stiffness, damping, np.zeros_like(stiffness))


def _coupled(family: Family, count: int, spread: float) -> Family:
    """`family`, which has `count` parameters, with more: how one storey's shear drifts another."""
    rows, columns = np.triu_indices(family.springs, 1)
    nearest = np.argsort(columns - rows, kind="stable")[: max(_MOST_COUPLINGS, family.springs - 1)]
    rows, columns = rows[nearest], columns[nearest]

    def matrices(parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        mass, storeys = family.matrices(parameters[:, :count])
        # Mixing the storeys, where adding to the matrix would not, keeps it positive.
        mixing = np.tile(np.eye(family.springs), (len(parameters), 1, 1))
        mixing[:, rows, columns] = mixing[:, columns, rows] = parameters[:, count:] / 2
        root = np.linalg.cholesky(storeys) @ mixing
        return mass, root @ root.transpose(0, 2, 1)

    return Family(
        family.levels,
        matrices,
        lambda parameters: family.foundation(parameters[:, :count]),
        lambda parameters: np.asarray(
            linalg.block_diag(family.spread(parameters[:count]), spread**2 * np.eye(len(rows)))
        ),
        np.zeros((0, count + len(rows))),
    )
