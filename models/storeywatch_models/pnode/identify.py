"""Learns a full K0 and C0 from healthy records with a measured ground motion."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
from scipy import linalg, ndimage, signal

from storeywatch_models.arrays import FloatArray
from storeywatch_models.motion import Motion
from storeywatch_models.pnode.family import (
    MASS,
    STIFFNESS,
    TYPICAL_DAMPING,
    Family,
    Weight,
    dashpots,
    losses,
    modal_dampers,
    storey_diagonal,
)
from storeywatch_models.pnode.fit import fit_pnode
from storeywatch_models.pnode.spectra import Spectrum, spectrum_for, spectrum_of
from storeywatch_models.pnode.training import Trial, approach, train
from storeywatch_models.prior import Prior, drift_matrix, modal_damping

LEAST_EXPLAINED = 0.6
"""Of the variance. Cheap sensors on a real frame give 0.8; a filtered ground channel far less."""
FIRST_MODE_RANGE = (0.08, 40.0)
"""Hz, from the tallest towers to table-top models."""
MASS_SPREAD = 0.1
"""Of a floor's mass. Where the data can tell, they overrule this."""
STOREY_SPREAD = 0.2
"""Of one storey's stiffness against the others between the same two sensors."""
COUPLING_SPREAD = 0.15
"""Of the shear that a storey's drift causes in the next, through the beams, against its own."""
MOST_COUPLINGS = 60
"""Pairs of storeys that may be coupled, nearest first; neighbours always are."""
DAMPING_RANGE = (0.001, 0.3)
"""Of a mode, as a ratio of critical."""
MOST_CHECKS = 3
"""Further motions on which the learnt prior is tried, to see how far it is off."""


def identify_prior(
    motions: Sequence[Motion], mass: FloatArray, start: Prior | None = None
) -> tuple[Prior, float] | None:
    """The healthy model and the share of variance that it explains; None if no building fits.

    `mass` is (floor,), kg: the total is kept, and its distribution refined. The model is learnt
    from the strongest motion, starting from `start` if that fits better than a guess.
    """
    driven = [motion for motion in motions if motion.ground is not None]
    strongest, *others = sorted(driven, key=_worth, reverse=True) or [None]
    if strongest is None:
        return None
    try:
        prior, explained = _identify(strongest, np.asarray(mass, dtype=float), start)
        if explained < LEAST_EXPLAINED:
            return None
        covariance = _index_covariance(prior, strongest, others[:MOST_CHECKS])
    except ValueError:  # Too short, silent, or best fitted by a building that cannot stand.
        return None
    return replace(prior, index_covariance=covariance), explained


def _worth(motion: Motion) -> tuple[int, float]:
    return len(set(motion.levels)), float(np.var(motion.ground) * motion.duration**2)  # type: ignore[arg-type]


def _identify(motion: Motion, mass: FloatArray, start: Prior | None) -> tuple[Prior, float]:
    guesses = _guesses(motion, mass)
    if start is not None and len(start.mass) == len(mass):
        guesses.insert(0, start)
    fits = [_rescaled(guess, motion) for guess in guesses]
    # An earlier guess, such as the designer's, stands unless a later one is clearly better.
    best = max(explained for _, explained in fits)
    prior = next(prior for prior, explained in fits if 1 - explained <= 1.1 * (1 - best))
    if best < LEAST_EXPLAINED / 3:
        return prior, best
    spectrum = spectrum_for(prior, motion)
    for _ in range(2):  # The second pass damps the modes that the first has found.
        family = Family.around(prior, _everything(prior, _groups(spectrum, len(mass))))
        trial = train(spectrum, family, np.zeros(len(family.spread)))
        prior = _building(prior, trial)
    return prior, trial.explained


def _guesses(motion: Motion, mass: FloatArray) -> list[Prior]:
    """Uniform shear buildings whose first mode is at a peak of the response."""
    unit = Prior.shear(mass, np.ones(len(mass)), TYPICAL_DAMPING)
    spectrum = spectrum_of(motion, unit.levels, *FIRST_MODE_RANGE)
    top = np.argmax(spectrum.dofs)
    s = np.concatenate([band.s for band in spectrum.bands])
    ground = np.concatenate([band.ground for band in spectrum.bands])
    roof = np.concatenate([band.measured[:, top] for band in spectrum.bands])
    roof = roof * s ** (2 - spectrum.order[top])
    cross, power, response = (
        ndimage.uniform_filter1d(product, 9)
        for product in (roof * ground.conj(), np.abs(ground) ** 2, np.abs(roof) ** 2)
    )
    # The first mode lags the ground by a quarter turn; it also holds most of the velocity.
    coherence = np.abs(cross) ** 2 / (power * response + 1e-300)
    lagging = -cross.imag / (power + 1e-300) * coherence**2
    peaks = signal.find_peaks(lagging, prominence=0.3 * np.abs(lagging).max())[0]
    candidates = np.abs(s[np.r_[np.argmax(response / np.abs(s)), peaks[:1]]]) / (2 * np.pi)
    if len(set(spectrum.dofs)) == len(mass) or np.ptp(np.log(candidates)) < 0.2:
        candidates = candidates[:1]
    return [
        Prior.shear(mass, np.full(len(mass), (first / unit.frequencies[0]) ** 2), TYPICAL_DAMPING)
        for first in candidates
    ]


def _rescaled(guess: Prior, motion: Motion) -> tuple[Prior, float]:
    """`guess` with its stiffness between each pair of sensors fitted, and what that explains."""
    spectrum = spectrum_for(guess, motion)
    groups = _groups(spectrum, len(guess.mass))
    stiffness = [replace(w, spread=3.0, limits=(-50.0, 0.99)) for w in losses(guess, groups)]
    near = approach(spectrum, Family.around(guess, stiffness), [np.zeros(len(groups))])
    dampers = modal_dampers(guess)
    family = Family.around(guess, stiffness + dampers)
    trial = train(spectrum, family, np.r_[near, np.zeros(len(dampers))])
    kept = np.sqrt(1 - np.repeat(trial.weights[: len(groups)], [len(group) for group in groups]))
    drift = drift_matrix(len(kept))
    scaling = linalg.solve(drift, kept[:, None] * drift)
    matrix = scaling.T @ guess.stiffness @ scaling
    damping = modal_damping(guess.mass, matrix, TYPICAL_DAMPING)
    return replace(guess, stiffness=matrix, damping=damping), trial.explained


def _groups(spectrum: Spectrum, count: int) -> list[range]:
    """The runs of springs between sensors; those above the highest sensor join the last run."""
    tops = [int(dof) + 1 for dof in np.unique(spectrum.dofs)[:-1]]
    return [range(low, high) for low, high in pairwise([0, *tops, count])]


def _everything(prior: Prior, groups: Sequence[range]) -> list[Weight]:
    """The weights of a full, symmetric K0, of C0, and of the distribution of mass."""
    count = len(prior.mass)
    scaled = drift_matrix(count) * np.sqrt(storey_diagonal(prior.stiffness))[:, None]
    own = [(STIFFNESS, row, row) for row in scaled]
    weights = [Weight([own[i] for i in group], 0.5) for group in groups]
    weights += [Weight([own[i]], STOREY_SPREAD) for group in groups if group[1:] for i in group]
    pairs = sorted(combinations(range(count), 2), key=lambda pair: pair[1] - pair[0])
    for i, j in pairs[: max(MOST_COUPLINGS, count - 1)]:
        terms = [(STIFFNESS, scaled[i], scaled[j]), (STIFFNESS, scaled[j], scaled[i])]
        weights.append(Weight(terms, COUPLING_SPREAD / (j - i) ** 2))
    floors = np.diag(np.sqrt(prior.mass))
    weights += [Weight([(MASS, row, row)], MASS_SPREAD, (-0.8, 4.0)) for row in floors]
    return weights + modal_dampers(prior) + dashpots(prior, groups)


def _building(prior: Prior, trial: Trial) -> Prior:
    """The trained model with the prior's total mass, and with classical, positive damping."""
    family = trial.problem.family
    matrices = family.base + family.change(trial.weights)
    stiffness, damping, mass = matrices * prior.mass.sum() / np.trace(matrices[MASS])
    stiffness = (stiffness + stiffness.T) / 2
    squared, shapes = linalg.eigh(stiffness, mass)
    if squared[0] <= 0:
        raise ValueError("the stiffness that fits best is not positive")
    ratios = (np.diag(shapes.T @ damping @ shapes) / (2 * np.sqrt(squared))).clip(*DAMPING_RANGE)
    floors = np.diag(mass).copy()
    damping = modal_damping(floors, stiffness, ratios)
    return replace(prior, mass=floors, stiffness=stiffness, damping=damping)


def _index_covariance(prior: Prior, learnt_from: Motion, others: Sequence[Motion]) -> FloatArray:
    """The indices' error on the motion that taught the prior, plus what others show beyond it."""
    groups = _groups(spectrum_for(prior, learnt_from), len(prior.mass))
    own = fit_pnode(prior, learnt_from, groups, nonlinear=False)
    covariance = own.covariance + np.diag(own.indices**2)
    excess = []
    for motion in others:
        try:
            fit = fit_pnode(prior, motion, groups, nonlinear=False)
        except ValueError:
            continue
        if fit.explained >= LEAST_EXPLAINED and set(motion.levels) == set(learnt_from.levels):
            excess.append(fit.indices**2 - np.diag(fit.covariance + covariance))
    if excess:
        covariance = covariance + np.diag(np.median(excess, axis=0).clip(min=0.0))
    spring = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return np.asarray(covariance[np.ix_(spring, spring)])
