"""The search's start: pairs the measured modes with the healthy ones, however far they moved."""

from dataclasses import replace

import numpy as np

from storeywatch_models.building.modal_evidence import ModalEvidence
from storeywatch_models.building.posterior import Posterior
from storeywatch_models.diagnosis.causes import Causes
from storeywatch_models.diagnosis.search import Hypothesis, search
from storeywatch_models.modal.pairing import pair
from storeywatch_models.signals.arrays import FloatArray

_SHARED = np.arange(-1.0, 2.4, 0.04)
"""Softenings of the whole building that are tried: up to a loss of 90%."""
_HEAVY_LOSSES = (0.7, 1.6, 3.0)
"""Softenings of one storey or direction that are tried: losses of 50%, 80% and 95%."""
_MOST_PLACES = 30
"""At which heavy losses are tried."""
_EXPLAINED = 0.75
"""Share of the healthy modes' strength that must be paired, or heavy losses are tried."""


def likeliest(evidence: ModalEvidence, causes: Causes) -> Hypothesis:
    """The likeliest hypothesis that a search from health, or from a heavy loss, finds."""
    unchanged = np.zeros(evidence.size)
    shared, _ = _best_shift(evidence, causes, unchanged)
    best = search(_at(evidence, causes, shared).fitted())
    if _is_explained(best):
        return best
    heavy = [
        (_best_shift(evidence, causes, loss * causes.loading[[cause]].toarray()[0]), cause, loss)
        for cause in _places(causes)
        for loss in _HEAVY_LOSSES
    ]
    for (shared, _), cause, loss in sorted(heavy, key=lambda one: -one[0][1])[:2]:
        trial = search(_at(evidence, causes, shared, (cause, loss)).fitted())
        best = max(best, trial, key=lambda one: one.log_probability)
    return best


def _is_explained(hypothesis: Hypothesis) -> bool:
    evidence = hypothesis.posterior.evidence
    assert isinstance(evidence, ModalEvidence)
    expected, paired = evidence.expectation, {row for row, _ in evidence.pairs}
    strengths = np.array([mode.strength for mode in expected.modes])
    moved = np.abs(hypothesis.posterior.change).max() > _HEAVY_LOSSES[0] / 2
    whole = len(paired) == len(strengths)
    enough = strengths[list(paired)].sum() > _EXPLAINED * strengths.sum() and not moved
    fits = hypothesis.posterior.cost < 4 * (evidence.blocks.sum() + len(hypothesis.chosen))
    return set(expected.fundamentals.values()) <= paired and bool(fits and (whole or enough))


def _places(causes: Causes) -> list[int]:
    whole = causes.building.geometry.storeys
    storeys = [at for at, cause in enumerate(causes.rare) if cause.kind == "storey"]
    directions = [at for at, c in enumerate(causes.rare) if len(c.storeys) == whole > 1]
    return storeys[:: -(-len(storeys) // _MOST_PLACES) or 1] + directions


def _best_shift(evidence: ModalEvidence, causes: Causes, change: FloatArray) -> tuple[float, float]:
    """The shared softening that pairs the modes best after `change`, and the pairs' log odds."""
    prediction = evidence.expectation.after(change, evidence.fixed_base)
    table = evidence.odds(prediction, np.exp(-_SHARED / 2)[:, None])
    prior = -2.5 * np.log1p((_SHARED / causes.conditions.weather) ** 2)  # Student's t
    rough = np.minimum(*(table.clip(0).max(axis=axis).sum(axis=1) for axis in (1, 2)))
    best = np.argsort(np.where(rough > 0, -rough - prior, np.inf))[:3]
    at = max(best, key=lambda at: pair(table[at])[1] + prior[at])
    pairs, score = pair(table[at])
    falls = [prediction.frequencies[row] / evidence.modes[one].frequency for row, one in pairs]
    return 2 * float(np.log(np.median(falls or [1.0]))), score + float(prior[at])


def _at(
    evidence: ModalEvidence, causes: Causes, shared: float, loss: tuple[int, float] | None = None
) -> Hypothesis:
    posterior = Posterior.at_rest(evidence, causes.everyday(shared))
    unknowns = np.append(shared, posterior.unknowns[1:])
    hypothesis = Hypothesis(causes, replace(posterior, unknowns=unknowns))
    posterior = (hypothesis := hypothesis.adding(*loss) if loss else hypothesis).posterior
    paired = replace(posterior, evidence=evidence.revised(posterior.change))
    return replace(hypothesis, posterior=paired)
