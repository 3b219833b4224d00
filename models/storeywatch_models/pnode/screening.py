"""Finds the storeys that are not linear, and a start from which their tanh layers can train.

The drifts estimated from the measurements are cubed and applied as known forces. That keeps the
problem linear, where a rollout from a layer of zeros would slip out of phase and stay there.
"""

from dataclasses import replace

import numpy as np

from storeywatch_models.building.prior import drift_matrix
from storeywatch_models.fitting.least_squares import descend, inverse
from storeywatch_models.pnode.response import Forces
from storeywatch_models.pnode.spectra import transform
from storeywatch_models.pnode.training import Trial, loosened, reweighted
from storeywatch_models.signals.arrays import FloatArray

EVIDENT = 6.0
"""Standard errors. A cubic force nearer zero than this may be chance, among many storeys."""
MINOR = 0.25
"""Evidence below this share of the strongest storey's may have leaked from that storey."""
MOST_STOREYS = 3
"""No more storeys than this get a tanh layer, to bound the work."""
CLOSE = 0.98
"""A linear fit that explains less of the variance may be too far off to give the drifts."""
ROUNDS = 6
"""Each round estimates the drifts and refits."""
STALLED = 0.9
"""A round that leaves more than this share of the unexplained variance is the last."""


def screen(linear: Trial) -> tuple[Trial, list[int]]:
    """A fit with a cubic force in each storey that shows one, and those storeys, if any."""
    storeys = list(range(len(linear.problem.family.base[0])))
    trial = linear
    if linear.explained < CLOSE:
        trial = descend(_with_cubes(loosened(linear.problem, linear.weights), storeys), 4, 0.3)
        problem = replace(trial.problem, sensor_spread=linear.problem.sensor_spread)
        trial = reweighted(Trial(problem, trial.unknowns), afresh=True, frozen=True)
    left = 1.0
    for number in range(ROUNDS):
        trial = _with_cubes(trial, storeys)
        evidence = _evidence(trial)
        ranked = np.argsort(-evidence)[:MOST_STOREYS]
        # At first the linear fit's own misfit counts as noise, and hides half the evidence.
        least = max(EVIDENT if number > 1 else EVIDENT / 2, MINOR * evidence.max())
        kept = [storeys[i] for i in ranked if evidence[i] > least]
        if not kept:
            return linear, []
        if len(kept) < len(storeys):
            storeys = kept
            trial = _with_cubes(trial, storeys)
        trial = descend(reweighted(descend(trial, 3, 1.0), afresh=True, frozen=True), 3, 1.0)
        left, before = 1 - trial.explained, left
        if number > 1 and left > STALLED * before:
            break
    return trial, storeys


def _with_cubes(trial: Trial, storeys: list[int]) -> Trial:
    states = trial.trajectory()
    across = drift_matrix(states.shape[1] // 2)[storeys].T
    drifts = states[:, : len(across)] @ across
    forces = Forces(across, transform(drifts**3, trial.problem.spectrum.rate))
    return Trial(replace(trial.problem, forces=forces), trial.unknowns)


def _evidence(trial: Trial) -> FloatArray:
    """(force,): how many standard errors each cubic is from zero, once the rest has adjusted."""
    normal, gradient = trial.equations
    covariance = inverse(normal)
    count = trial.problem.forces.lines.shape[1]
    places = len(trial.unknowns) + np.arange(count)
    cubics = trial.drives[0][:count] + covariance[places] @ gradient
    return np.asarray(np.abs(cubics) / np.sqrt(np.diag(covariance)[places]))
