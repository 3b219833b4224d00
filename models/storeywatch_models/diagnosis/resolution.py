"""How small a loss a set of sensors could show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.losses import Run
from storeywatch_models.building.posterior import Posterior
from storeywatch_models.diagnosis.causes import Conditions
from storeywatch_models.diagnosis.diagnose import Diagnosis
from storeywatch_models.diagnosis.search import Hypothesis
from storeywatch_models.pnode.refit import Healthy
from storeywatch_models.signals.arrays import FloatArray

_ORDINARY = Conditions(weather=0.1, known_soil=True)


def unchanged(healthy: Healthy, conditions: Conditions = _ORDINARY) -> Diagnosis:
    """The diagnosis of a window that shows the healthy modes, as well as they are known."""
    prior, causes = healthy.prior, healthy.causes
    evidence = healthy.evidence(prior.modes, prior.dynamics.fixed_base)
    paired = replace(evidence, pairs=[(row, row) for row in range(len(prior.modes))])
    return Diagnosis(
        [Hypothesis(causes, Posterior.at_rest(paired, causes.everyday(conditions, 0.0)))]
    )


def own_errors(healthy: Healthy) -> dict[Run, float]:
    """The standard error that the baseline's own adds to each part's softening."""
    low, high = unchanged(healthy).bounds(1.0)
    # The window's errors were taken to be as large.
    return dict(zip(healthy.causes.parts, ((high - low) / 2 / np.sqrt(2)).tolist(), strict=True))


def margins_for(model: Expectation, rivals: Sequence[Expectation], errors: float) -> FloatArray:
    """(direction, storey): how many times greater a loss could hide, at so many standard `errors`,
    if the building is as one of the rival models has it."""
    storeys, bounds = model.dynamics.building.geometry.storeys, []
    for healthy in map(Healthy, (model, *rivals)):
        bounds.append(unchanged(healthy).bounds(errors, True)[1][: len(healthy.causes.storeys)])
    return np.asarray(np.max(bounds, axis=0) / bounds[0]).reshape(-1, storeys)


def smallest_losses(healthy: Healthy, odds: float, least: float) -> dict[tuple[int, int], float]:
    """By direction and storey: the loss that reaches those `odds` in half of all windows, and is a
    softening of `least` or more."""
    causes, precisions = healthy.causes, unchanged(healthy).best.additions.precisions
    information = np.maximum(precisions - causes.spreads**-2, 1e-12)
    needed = 2 * (np.log(odds) - causes.log_priors) + np.log(precisions * causes.spreads**2)
    gradient = causes.softening.of(causes.building)[1]
    shares = np.maximum((causes.loading @ gradient.T).max(axis=1), 1e-6)
    # The modes change in proportion to the flexibility that is added, not to the loss.
    added: FloatArray = np.maximum(np.sqrt(needed / information) * shares, np.expm1(least))
    return {
        (cause.directions[0], cause.storeys[0]): float(one / (1 + one))
        for cause, one in zip(causes.rare, added, strict=True)
        if cause.kind == "storey" and len(cause.directions) == 1
    }
