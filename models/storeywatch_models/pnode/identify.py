"""Learns a full K0 and C0 from healthy records with a measured ground motion."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
from scipy import linalg

from storeywatch_models.building.prior import Prior, drift_matrix, modal_damping
from storeywatch_models.pnode.calibration import trust_sensors
from storeywatch_models.pnode.family import (
    MASS,
    STIFFNESS,
    TYPICAL_DAMPING,
    Family,
    Weight,
    dashpots,
    losses,
    modal_dampers,
    shear_matrix,
)
from storeywatch_models.pnode.guesses import cantilever, first_frequencies, likeliest_cantilevers
from storeywatch_models.pnode.prior_error import observed, propagated
from storeywatch_models.pnode.spectra import Spectrum, spectrum_for
from storeywatch_models.pnode.training import Trial, approach, train
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import Motion

LEAST_EXPLAINED = 0.6
"""A fit must explain this share of the variance. Cheap sensors on a real frame give 0.8."""
MOST_GROUND_ERROR = 0.6
"""The fit may rescale the ground channel's bands by this share, on average. A real building that
rocks and twists needs 0.4, and a filtered channel needs several times one."""
FRAME_REACH = 2.0
"""Flexible beams put the highest mode up to this many times higher than a shear building's."""
MOST_SHAPES = 2
"""This many of the best initial guesses are trained in full."""
MASS_SPREAD = 0.1
"""Prior standard deviation of a floor's mass, as a share of it."""
STOREY_SPREAD = 0.2
"""Likewise, of one storey's stiffness against the others between the same two sensors."""
COUPLING_SPREAD = 0.15
"""Likewise, of the shear that a storey's drift causes in the next one, through the beams."""
MOST_COUPLINGS = 60
"""Pairs of storeys that may be coupled, nearest first; neighbours always are."""
DAMPING_RANGE = (0.001, 0.3)
"""The limits of a mode's damping ratio."""
SHORTEST = 4.0
"""s. A shorter motion is not fitted."""
MOST_CHECKS = 3
"""Further motions on which the learnt prior is tried, to see how far it is off."""


def identify_prior(
    motions: Sequence[Motion], mass: FloatArray, start: Prior | None = None
) -> tuple[Prior, float] | None:
    """The healthy model and the share of variance that it explains; None if no building fits.

    `mass` is (floor,), kg: the total is kept, and its distribution refined. The model is learnt
    from the strongest motion, starting from `start` if that fits better than a guess.
    """
    driven = [m for m in motions if m.ground is not None and m.duration >= SHORTEST]
    if not driven:
        return None
    strongest, *others = sorted(driven, key=_information, reverse=True)
    checks = [other for other in others if set(other.levels) == set(strongest.levels)]
    try:
        shaped = _best_shape(strongest, np.asarray(mass, dtype=float), start)
        # The masses are fitted last. Earlier, they would make up for a misplaced mode.
        spectrum = spectrum_for(shaped, strongest)
        groups = _groups(spectrum, len(mass))
        weights = _springs(shaped, groups) + _masses(shaped)
        family = Family.around(shaped, weights)
        _, trial = trust_sensors(train(spectrum, family, np.zeros(len(weights))))
        if trial.explained < LEAST_EXPLAINED or trial.ground_error > MOST_GROUND_ERROR:
            return None
        prior = _building(shaped, trial)
        seen = observed(prior, [strongest, *checks[:MOST_CHECKS]], groups)
    except ValueError:  # No motion, too slow a rate, or a stiffness that is not positive.
        return None
    covariance = propagated(prior, trial, weights, groups)
    np.fill_diagonal(covariance, np.maximum(np.diag(covariance), seen))
    spring = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return replace(prior, index_covariance=covariance[np.ix_(spring, spring)]), trial.explained


def _information(motion: Motion) -> tuple[int, float]:
    """More floors, then more shaking; a long record also resolves the modes better."""
    power = 0.0 if motion.ground is None else float(motion.ground.var())
    return len(set(motion.levels)), power * motion.duration**2


def _best_shape(motion: Motion, mass: FloatArray, start: Prior | None) -> Prior:
    """The building of these masses that fits best; ValueError if none that can stand does."""
    firsts = first_frequencies(motion, len(mass))
    uniform = cantilever(mass, firsts[0])
    rough = _rescaled(start if start and len(start.mass) == len(mass) else uniform, motion)
    spectrum = spectrum_for(uniform, motion, FRAME_REACH)
    groups = _groups(spectrum, len(mass))
    # A loose approach rescues a poor start, but can also lead away from a good one.
    starts = [(rough, True), (rough, False)]
    if len(groups) == len(mass):
        spectrum = spectrum_for(rough, motion, FRAME_REACH)
    else:
        # Where floors lack sensors, a higher mode can settle on the wrong peak.
        shapes = likeliest_cantilevers(mass, firsts, spectrum)[:MOST_SHAPES]
        starts += [(shape, False) for shape in shapes]
    candidates = []
    for building, loosely in starts:
        family = Family.around(building, _springs(building, groups))
        weights = np.zeros(len(family.spread))
        trial = train(
            spectrum, family, approach(spectrum, family, [weights]) if loosely else weights
        )
        with suppress(ValueError):
            candidates.append((trial.deviance, _building(building, trial)))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _rescaled(guess: Prior, motion: Motion) -> Prior:
    """`guess` with its stiffness between each pair of sensors fitted."""
    spectrum = spectrum_for(guess, motion)
    groups = _groups(spectrum, len(guess.mass))
    stiffness = [replace(w, spread=3.0, limits=(-50.0, 0.99)) for w in losses(guess, groups)]
    near = approach(spectrum, Family.around(guess, stiffness), [np.zeros(len(groups))])
    kept = np.repeat(1 - near, [len(group) for group in groups])
    root = _root(guess)
    matrix = root.T @ (kept[:, None] * root)
    return replace(
        guess, stiffness=matrix, damping=modal_damping(guess.mass, matrix, TYPICAL_DAMPING)
    )


def _root(prior: Prior) -> FloatArray:
    """R, (storey, dof), with K0 = RᵀR. In a shear building a row is √k times the storey's drift."""
    values, vectors = linalg.eigh(shear_matrix(shear_matrix(prior.stiffness).T))
    return np.asarray(vectors * np.sqrt(np.abs(values)) @ vectors.T @ drift_matrix(len(values)))


def _groups(spectrum: Spectrum, count: int) -> list[range]:
    """The runs of springs between sensors; those above the highest sensor join the last run."""
    tops = [int(dof) + 1 for dof in np.unique(spectrum.dofs)[:-1]]
    return [range(low, high) for low, high in pairwise([0, *tops, count])]


def _springs(prior: Prior, groups: Sequence[range]) -> list[Weight]:
    """The weights of a full, symmetric K0, and of C0."""
    count = len(prior.mass)
    scaled = _root(prior)
    own = [(STIFFNESS, row, row) for row in scaled]
    weights = [Weight([own[i] for i in group], 0.5) for group in groups]
    weights += [Weight([own[i]], STOREY_SPREAD) for group in groups if group[1:] for i in group]
    pairs = sorted(combinations(range(count), 2), key=lambda pair: pair[1] - pair[0])
    for i, j in pairs[: max(MOST_COUPLINGS, count - 1)]:
        terms = [(STIFFNESS, scaled[i], scaled[j]), (STIFFNESS, scaled[j], scaled[i])]
        weights.append(Weight(terms, COUPLING_SPREAD / (j - i) ** 2))
    return weights + modal_dampers(prior) + dashpots(prior, groups)


def _masses(prior: Prior) -> list[Weight]:
    floors = np.diag(np.sqrt(prior.mass))
    return [Weight([(MASS, row, row)], MASS_SPREAD, (-0.8, 4.0)) for row in floors]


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
    return replace(prior, mass=floors, stiffness=stiffness, damping=damping, errors=None)
