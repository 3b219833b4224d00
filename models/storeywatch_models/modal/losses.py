"""Damage indices from modes: the storey networks' linear paths, fitted without the ODE."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from storeywatch_models.building.prior import Prior
from storeywatch_models.modal.family import Observer
from storeywatch_models.modal.fitting import fit_pairs
from storeywatch_models.modal.modes import Layout, Mode, Reference
from storeywatch_models.modal.pairing import pair_and_fit
from storeywatch_models.modal.softening import Groups, Softening
from storeywatch_models.signals.arrays import FloatArray

_SHIFTS = (-1.2, 0.5)
"""Logarithms of the factor on all frequencies: from 91% lost, to 2.7 times as stiff as designed."""
_SIZE_ERROR = 0.01
"""Share of an index. Damage also changes damping, and never softens a storey quite evenly."""
_SPILL = 0.25
"""Of a local loss times the coupling. Softer columns in a frame also show in their neighbours."""
_LEAKAGE = 0.08
"""Share of a local loss that may land in the wrong group, as unsensed floors are guessed."""


@dataclass(frozen=True)
class ModalFit:
    indices: FloatArray
    """(group,): the share of stiffness lost, by the group's springs in series."""
    covariance: FloatArray
    """(group, group), from noise, the reference's error and model error."""
    modes: dict[int, Mode]
    """The measured modes, by their place among the prior's."""
    expected: dict[int, float]
    """Hz: where the fitted building has each of those modes."""
    pitch: float
    """The factor by which the frequencies have moved together."""
    model_error: float
    """Of a frequency, relative."""


def fit_modes(
    prior: Prior, reference: Reference, layout: Layout, found: Sequence[Mode], groups: Groups
) -> ModalFit | None:
    """The losses that turn the healthy modes into those `found`; None if none can be paired."""
    softening = Softening(prior, reference.foundation, layout, groups)
    observer = Observer(softening.family, layout, reference)
    if not (fit := pair_and_fit(observer, found, _SHIFTS)):
        return None
    indices, slopes = softening.indices(fit.parameters)
    covariance = slopes @ fit.covariance @ slopes.T + np.diag((_SIZE_ERROR * indices) ** 2)
    spilt = _SPILL * softening.coupling @ np.abs(indices - np.median(indices))
    covariance += np.diag(spilt**2)
    if len(groups) < len(prior.levels):
        covariance += (_LEAKAGE * np.ptp(indices)) ** 2 * np.eye(len(groups))
    expected = np.exp(observer(fit.parameters[None])[0][0])
    pairs = sorted(fit.pairs.items())
    return ModalFit(
        indices=indices,
        covariance=covariance,
        modes={observer.numbers[row]: mode for row, mode in pairs},
        expected={observer.numbers[row]: float(expected[row]) for row, _ in pairs},
        pitch=float(np.exp(-fit.parameters[: len(prior.levels)].mean() / 2)),
        model_error=fit.model_error,
    )


def reference_error(
    prior: Prior, reference: Reference, layout: Layout, groups: Groups
) -> FloatArray:
    """The covariance, (group, group), that the reference's own noise leaves in the indices."""
    softening = Softening(prior, reference.foundation, layout, groups)
    observer = Observer(softening.family, layout, reference)
    pairs = {row: reference.modes[number] for row, number in enumerate(observer.numbers)}
    fit = fit_pairs(observer, pairs, observer.origin)
    slopes = softening.indices(fit.parameters)[1]
    # Against itself, the reference's noise is counted twice.
    return slopes @ fit.covariance @ slopes.T / 2
