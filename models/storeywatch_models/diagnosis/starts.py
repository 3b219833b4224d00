"""The search's start: pairs the measured modes with the healthy ones, however far they moved."""

from dataclasses import dataclass, replace

import numpy as np

from storeywatch_models.building.modal_evidence import ModalEvidence, Tolerance
from storeywatch_models.building.posterior import Posterior
from storeywatch_models.diagnosis.causes import Causes, Conditions
from storeywatch_models.diagnosis.search import Hypothesis, search
from storeywatch_models.modal.pairing import pair
from storeywatch_models.signals.arrays import FloatArray

EVEN = Tolerance(frequency=0.001, shape=0.003, of_change=0.1, pairing=(0.025, 0.12))
"""The least that a building's modes wander. Commissioning adds the scatter that it measures."""
UNEVEN = replace(EVEN, frequency=0.012, uneven=0.5)
"""A season may move each frequency in its own way, as it does those of the Consoli Palace in
Gubbio. Before the evidence, that is as likely as not."""

_SHARED = np.arange(-1.0, 2.4, 0.04)
"""Softenings of the whole building that are tried: up to a loss of 90%."""
_HEAVY_LOSSES = (0.7, 1.6, 3.0)
"""Softenings of one storey or direction that are tried: losses of 50%, 80% and 95%."""
_MOST_PLACES = 30
"""At which heavy losses are tried."""
_EXPLAINED = 0.75
"""Share of the healthy modes' strength that must be paired, or heavy losses are tried."""
_ODD = 3.0
"""Standard errors by which one frequency may miss before uneven weather is tried."""


def hypotheses(evidence: ModalEvidence, causes: Causes, conditions: Conditions) -> list[Hypothesis]:
    """The likeliest in even weather and, unless that is plain, in uneven."""
    even = _Search(evidence, causes, conditions).likeliest()
    if is_plain(even) or not evidence_of(even).fitted_pairs:
        return [even]
    known = conditions.uneven
    if known is None:
        tolerance = replace(UNEVEN, season=conditions.weather / 2)
    else:
        tolerance = replace(EVEN, frequency=max(known, EVEN.frequency))
    loose = replace(evidence, tolerance=tolerance, pairs=[], _known={})
    loose = loose.revised(even.posterior.change)
    uneven = search(replace(even, posterior=replace(even.posterior, evidence=loose)).fitted())
    return [even, uneven]


def is_plain(hypothesis: Hypothesis) -> bool:
    """Whether everyday causes account for the first modes, and nothing hints at more."""
    posterior, evidence = hypothesis.posterior, evidence_of(hypothesis)
    paired = set(evidence.expectation.fundamentals.values()) <= dict(evidence.pairs).keys()
    fits = posterior.cost < 2 * evidence.blocks.sum() + 10
    fits &= bool((posterior.squares[::2] < _ODD**2).all())
    return paired and bool(fits) and not hypothesis.chosen and not hypothesis.extensions


def evidence_of(hypothesis: Hypothesis) -> ModalEvidence:
    assert isinstance(hypothesis.posterior.evidence, ModalEvidence)
    return hypothesis.posterior.evidence


@dataclass(frozen=True)
class _Search:
    evidence: ModalEvidence
    causes: Causes
    conditions: Conditions

    def likeliest(self) -> Hypothesis:
        """That which a search from health, or from a heavy loss, finds."""
        shared, _ = self._best_shift(np.zeros(self.evidence.size))
        best = search(self._at(shared).fitted())
        if _is_explained(best):
            return best
        heavy = [
            (self._best_shift(loss * self.causes.loading[[cause]].toarray()[0]), cause, loss)
            for cause in _places(self.causes)
            for loss in _HEAVY_LOSSES
        ]
        for (shared, _), cause, loss in sorted(heavy, key=lambda one: -one[0][1])[:2]:
            trial = search(self._at(shared, (cause, loss)).fitted())
            best = max(best, trial, key=lambda one: one.log_probability)
        return best

    def _best_shift(self, change: FloatArray) -> tuple[float, float]:
        """The shared softening that pairs the modes best after `change`, and its log odds."""
        evidence = self.evidence
        prediction = evidence.expectation.after(change, evidence.fixed_base)
        table = evidence.odds(prediction, np.exp(-_SHARED / 2)[:, None])
        prior = -2.5 * np.log1p((_SHARED / self.conditions.weather) ** 2)  # Student's t
        rough = np.minimum(*(table.clip(0).max(axis=axis).sum(axis=1) for axis in (1, 2)))
        best = np.argsort(np.where(rough > 0, -rough - prior, np.inf))[:3]
        at = max(best, key=lambda at: pair(table[at])[1] + prior[at])
        pairs, score = pair(table[at])
        falls = [prediction.frequencies[row] / evidence.modes[one].frequency for row, one in pairs]
        return 2 * float(np.log(np.median(falls or [1.0]))), score + float(prior[at])

    def _at(self, shared: float, loss: tuple[int, float] | None = None) -> Hypothesis:
        posterior = Posterior.at_rest(self.evidence, self.causes.everyday(self.conditions, shared))
        unknowns = np.append(shared, posterior.unknowns[1:])
        hypothesis = Hypothesis(self.causes, replace(posterior, unknowns=unknowns))
        posterior = (hypothesis := hypothesis.adding(*loss) if loss else hypothesis).posterior
        paired = replace(posterior, evidence=self.evidence.revised(posterior.change))
        return replace(hypothesis, posterior=paired)


def _is_explained(hypothesis: Hypothesis) -> bool:
    evidence = evidence_of(hypothesis)
    expected, paired = evidence.expectation, {row for row, _ in evidence.pairs}
    strengths = np.array([mode.strength for mode in expected.modes])
    moved = np.abs(hypothesis.posterior.change).max() > _HEAVY_LOSSES[0] / 2
    whole = len(paired) == len(strengths)
    enough = strengths[list(paired)].sum() > _EXPLAINED * strengths.sum() and not moved
    # A heavy loss reorders the modes, and a wrong order can still fit them roughly. The fit takes
    # the frequencies that it moved most for outliers, so here they count in full.
    rows, posterior = evidence.blocks.sum() + len(hypothesis.chosen), hypothesis.posterior
    fits = max(posterior.cost, posterior.squares[::2].sum()) < (1 if moved else 4) * rows
    return set(expected.fundamentals.values()) <= paired and bool(fits and (whole or enough))


def _places(causes: Causes) -> list[int]:
    whole = causes.building.geometry.storeys
    storeys = [at for at, cause in enumerate(causes.rare) if cause.kind == "storey"]
    directions = [at for at, c in enumerate(causes.rare) if len(c.storeys) == whole > 1]
    return storeys[:: -(-len(storeys) // _MOST_PLACES) or 1] + directions
