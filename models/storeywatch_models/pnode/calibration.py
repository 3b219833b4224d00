"""Decides whether the sensors' gains and delays need to be fitted at all."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from storeywatch_models.fitting.least_squares import descend, inverse
from storeywatch_models.pnode.training import Trial
from storeywatch_models.signals.arrays import BoolArray

BY_CHANCE = 0.01
"""Gains or delays that noise alone would give more often than this are taken to be nominal."""
TRUSTED = 0.1
"""Such sensors get this share of the usual spread. Left free, they double the indices' errors."""


def trust_sensors(trial: Trial) -> tuple[Trial, Trial]:
    """The fit to report, and the fit whose uncertainty to report with it.

    The first holds gains, and delays, close to nominal unless the data speak against that. The
    second does so only where the data could have: one mode alone cannot tell a gain from a change
    of shape.
    """
    covariance = inverse(trial.equations[0])
    spread = np.array(trial.problem.sensor_spread)
    nominal, visible = np.zeros((2, 2), dtype=bool)
    for kind, own in enumerate(np.arange(len(trial.weights), len(trial.unknowns)).reshape(2, -1)):
        errors, block = trial.unknowns[own], covariance[np.ix_(own, own)]
        nominal[kind] = errors @ inverse(block) @ errors < chdtri(len(own), BY_CHANCE)
        # The least visible error is the one that all sensors share, which moves no index.
        visible[kind] = np.linalg.eigvalsh(block)[:-1].max(initial=0.0) < (spread[kind] / 2) ** 2

    def holding(kinds: BoolArray) -> Trial:
        gain, delay = np.where(kinds, TRUSTED * spread, spread)
        problem = replace(trial.problem, sensor_spread=(gain, delay))
        return descend(Trial(problem, trial.unknowns), 4, 0.3) if kinds.any() else trial

    best = holding(nominal)
    return best, best if visible[nominal].all() else holding(nominal & visible)
