"""How far the indices of later windows will be off because the learnt prior is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from storeywatch_models.building.prior import Prior
from storeywatch_models.fitting.least_squares import inverse
from storeywatch_models.pnode.family import Family, Weight, modal_dampers, storey_changes
from storeywatch_models.pnode.fit import Groups, fit_pnode
from storeywatch_models.pnode.spectra import Spectrum
from storeywatch_models.pnode.training import Problem, Trial
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import Motion

SOIL = 2 * np.pi * 10
"""rad/s. An earthquake on rock has a flat spectrum up to here, and falls as 1/ω beyond."""
TYPICAL_NOISE = 0.05
"""The noise in that earthquake, as a share of each channel's root mean square."""
TELLING = 0.6
"""A fit that explains less than this share of the variance says nothing about the prior."""


def propagated(
    prior: Prior, learnt: Trial, weights: Sequence[Weight], groups: Groups
) -> FloatArray:
    """(group, group): what the uncertainty of the `weights` does to a typical earthquake's indices.

    That earthquake may excite modes that the one which taught the prior left nearly at rest.
    """
    refitted = storey_changes(prior, groups) + modal_dampers(prior)
    family = Family.around(prior, [*refitted, *weights])
    problem = replace(
        Problem.linear(learnt.problem.spectrum, family), sensor_spread=learnt.problem.sensor_spread
    )
    unknowns = np.zeros(len(problem.spread))
    spectrum, levels = _typical_earthquake(problem, unknowns)
    normal, _ = Trial(replace(problem, spectrum=spectrum, levels=levels), unknowns).equations
    wrong = len(refitted) + np.arange(len(weights))
    free = np.delete(np.arange(len(normal)), wrong)
    effect = inverse(normal[np.ix_(free, free)]) @ normal[np.ix_(free, wrong)]
    # A group's index is its own weight plus the mean of its storeys' uneven ones.
    reading, place = np.eye(len(groups), len(free)), len(groups)
    for row, group in zip(reading, groups, strict=True):
        if len(group) > 1:
            row[place : place + len(group)] = 1 / len(group)
            place += len(group)
    effect = reading @ effect
    uncertainty = inverse(learnt.equations[0])[: len(weights), : len(weights)]
    return np.asarray(effect @ uncertainty @ effect.T)


def observed(prior: Prior, motions: Sequence[Motion], groups: Groups) -> FloatArray:
    """(group,): the variance of the indices of healthy `motions`; the first taught the prior."""
    own, *others = (fit_pnode(prior, motion, groups, nonlinear=False) for motion in motions)
    variance = np.diag(own.covariance) + own.indices**2
    excess = [f.indices**2 - np.diag(f.covariance) for f in others if f.explained >= TELLING]
    return np.asarray(np.maximum(variance, np.median(excess, axis=0)) if excess else variance)


def _typical_earthquake(
    problem: Problem, unknowns: FloatArray
) -> tuple[Spectrum, list[FloatArray]]:
    """The problem's spectrum with the model's own response in it, and each band's noise levels."""
    bands = []
    for response in problem.responses(unknowns):
        s = response.band.s
        # A chirp's phase spreads it over the window, so that it differs from an initial state.
        ground = np.exp(1j * np.arange(len(s)) ** 2) / (1 + s / SOIL)
        measured = response.to_ground * ground[:, None]
        bands.append(replace(response.band, ground=ground, measured=measured))
    lines = np.vstack([np.column_stack([band.measured, band.ground]) for band in bands])
    noise = TYPICAL_NOISE**2 * np.mean(np.abs(lines) ** 2, axis=0)
    levels = np.r_[noise, np.zeros(len(problem.family.left))]
    return replace(problem.spectrum, bands=tuple(bands)), [levels] * len(bands)
