"""Damage indices from one window of a measured ground motion and the response to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from storeywatch_models.arrays import FloatArray
from storeywatch_models.motion import Motion
from storeywatch_models.pnode.descent import inverse
from storeywatch_models.pnode.family import Family, dashpots, losses, modal_dampers
from storeywatch_models.pnode.spectra import spectrum_for
from storeywatch_models.pnode.training import Trial, approach, train
from storeywatch_models.pnode.uncertainty import widened
from storeywatch_models.prior import Prior


@dataclass(frozen=True)
class Curve:
    """A group's shear against its drift; each array is (point,)."""

    drift: FloatArray
    """m, summed over the group's storeys."""
    force: FloatArray
    """N."""
    healthy_force: FloatArray


@dataclass(frozen=True)
class PnodeFit:
    indices: FloatArray
    """(group,): the share of stiffness lost."""
    covariance: FloatArray
    """(group, group), from noise and model error, but not from the prior's own error."""
    cubic: tuple[float | None, ...]
    """For each group, N/m³; None where its networks are linear."""
    damping_change: FloatArray
    """(group,): damping gained, as a share of the healthy damping."""
    curves: tuple[Curve, ...]
    explained: float
    """The share of the response's variance that the fit explains, 0 to 1."""


def fit_pnode(prior: Prior, motion: Motion, groups: Sequence[Sequence[int]]) -> PnodeFit:
    spectrum = spectrum_for(prior, motion)
    stiffness = losses(prior, groups)
    starts = [0.0] if len(set(spectrum.dofs)) == len(prior.mass) else [0.0, 0.7]
    near = approach(
        spectrum, Family.around(prior, stiffness), [np.full(len(groups), x) for x in starts]
    )
    damping = dashpots(prior, groups) + modal_dampers(prior)
    family = Family.around(prior, stiffness + damping)
    trial = train(spectrum, family, np.r_[near, np.zeros(len(damping))])
    count = len(groups)
    return PnodeFit(
        trial.weights[:count],
        _covariance(trial, count),
        (None,) * count,
        np.zeros(count),
        (Curve(np.zeros(1), np.zeros(1), np.zeros(1)),) * count,
        trial.explained,
    )


def _covariance(trial: Trial, count: int) -> FloatArray:
    columns = inverse(trial.equations[0])[:, :count]
    influence = [
        trial.columns(band) @ columns[trial.places(band, len(trial.unknowns))]
        for band in range(len(trial.responses))
    ]
    spectrum = trial.problem.spectrum
    return widened(columns[:count], spectrum, np.vstack(influence), np.vstack(trial.whitened))
