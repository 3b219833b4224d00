"""How small a loss a set of sensors could show."""

from dataclasses import replace

import numpy as np

from storeywatch_models.building.losses import Softening
from storeywatch_models.building.modal_evidence import ModalEvidence
from storeywatch_models.building.posterior import Posterior
from storeywatch_models.diagnosis.causes import Causes
from storeywatch_models.diagnosis.search import Hypothesis
from storeywatch_models.signals.arrays import FloatArray


def smallest_losses(
    evidence: ModalEvidence, causes: Causes, odds: float, least: float
) -> dict[tuple[int, int], float]:
    """By direction and storey: the loss that reaches those `odds` in half of all windows, and
    softens its run by `least`. The `evidence` holds the healthy modes themselves."""
    paired = replace(evidence, pairs=[(row, row) for row in range(len(evidence.modes))])
    healthy = Hypothesis(causes, Posterior.at_rest(paired, causes.everyday(0.0)))
    precisions = healthy.additions.precisions
    information = np.maximum(precisions - causes.spreads**-2, 1e-12)
    needed = 2 * (np.log(odds) - causes.log_priors) + np.log(precisions * causes.spreads**2)
    gradient = Softening(causes.building, causes.runs).of(causes.building)[1]
    shares = np.maximum((causes.loading @ gradient.T).max(axis=1), 1e-6)
    # The modes change in proportion to the flexibility that is added, not to the loss.
    added: FloatArray = np.maximum(np.sqrt(needed / information), np.expm1(least) / shares)
    return {
        (cause.directions[0], cause.storeys[0]): float(one / (1 + one))
        for cause, one in zip(causes.rare, added, strict=True)
        if cause.kind == "storey" and len(cause.directions) == 1
    }
