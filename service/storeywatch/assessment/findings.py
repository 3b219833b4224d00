"""From a diagnosis to each run's finding: changed, no change seen, or cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch.assessment.comparison import Allowance
from storeywatch.assessment.layout import SWAY
from storeywatch.domain.results import Finding, Side, StoreyIndex
from storeywatch.domain.structure import Direction, Monitor
from storeywatch_models.building.losses import Run, as_index, as_softening
from storeywatch_models.building.model import HIGH, LOW
from storeywatch_models.diagnosis.causes import RARITY, Cause
from storeywatch_models.diagnosis.diagnose import Diagnosis, Rival
from storeywatch_models.signals.arrays import BoolArray, FloatArray

INTERVAL = 1.96
"""Standard errors on either side of an index: 95%."""
CERTAIN = 0.99
"""The probability at which a change is declared. With `RARITY`, it takes a Bayes factor of 10,000,
which a healthy window reaches less than once in 10,000 (Markov's inequality)."""
BEYOND = 3.1
"""Standard errors by which a loss must pass what is allowed: once in 1,000 at the band's edge."""
RULED_OUT = 2.0
"""Times the threshold: the loss that "no change seen" rules out."""
_LIKELY = 0.9
"""The probability at which a storey or a side is named."""
_POSSIBLE = 0.05
"""The probability at which a cause is not ruled out."""
_SUBSTANTIAL = 3.0
"""A Bayes factor, on Jeffreys's scale. Such evidence of a loss withholds "no change seen"."""


@dataclass(frozen=True)
class Findings:
    diagnosis: Diagnosis
    softening: FloatArray
    """(run,): the best estimate."""
    measured: FloatArray
    errors: FloatArray
    """(run,): the middle of its interval, and the standard error about that."""
    monitor: Monitor
    allowance: Allowance
    sided: bool = False
    """Whether the sensors' places are known, so that one side can be told from the other."""

    @property
    def runs(self) -> Sequence[Run]:
        return self.diagnosis.hypothesis.causes.runs

    @property
    def harmless(self) -> float:
        """The most softening that weather and amplitude can give."""
        return as_softening(self.monitor.environmental_band) + self.allowance.softer

    @property
    def _threshold(self) -> float:
        return as_softening(self.monitor.threshold)

    @cached_property
    def _isolated(self) -> BoolArray:
        isolators = self.diagnosis.hypothesis.causes.conditions.isolators
        return np.array([not set(run.storeys).isdisjoint(isolators) for run in self.runs])

    def _excess(self, rival: Rival | None = None) -> FloatArray:
        """(run,): the softening that weather and amplitude do not excuse."""
        weather = self.diagnosis.weather + (rival.weather if rival else 0.0)
        least = -as_softening(self.monitor.environmental_band) - self.allowance.stiffer
        softening = self.softening + (rival.softening if rival else 0.0)
        return np.asarray((softening - weather.clip(least, self.harmless)) * ~self._isolated)

    @cached_property
    def _probabilities(self) -> tuple[float, FloatArray, FloatArray]:
        """That some run has lost stiffness; that each run has; and that everyday causes alone,
        or a sensor, account for each run's loss."""
        anywhere, each, excused = 1.0, np.ones(len(self.runs)), np.zeros(len(self.runs))
        for rivals in self.diagnosis.rivals:
            shares = np.array([rival.probability for rival in rivals])
            lost = np.array([self._excess(rival) > self._threshold / 2 for rival in rivals])
            anywhere = min(anywhere, shares @ lost.any(axis=1))
            each = np.minimum(each, shares @ lost)
            excused = np.maximum(
                excused, shares @ (~lost * [[not _is_structural(r)] for r in rivals])
            )
        return anywhere, each, excused

    @cached_property
    def _explained_by_a_loss(self) -> bool:
        return any(_is_loss(rivals[0]) for rivals in self.diagnosis.rivals)

    @cached_property
    def _reached(self) -> BoolArray:
        """(run,): whether the loss that explains the evidence most likely lies in it, or is
        shared by all runs."""
        shares = [
            np.sum([r.probability * self._holds(r.cause, r.value, 0.0) for r in rivals], axis=0)
            for rivals in self.diagnosis.rivals
        ]
        shared = (self.diagnosis.weather > self.harmless) & self._explained_by_a_loss
        return np.asarray(np.max([shared, *shares], axis=0) > 0.5)

    @cached_property
    def named(self) -> BoolArray:
        """(run,): whether it has changed."""
        _, each, excused = self._probabilities
        local = (self._excess() > self._threshold) & (each > _LIKELY) & (excused < 1 - CERTAIN)
        local &= (self._excess() > INTERVAL * self.errors) & self._reached
        beyond = self.softening - BEYOND * self.errors > self.harmless
        beyond &= (self.softening > self._threshold) & (each > _LIKELY)
        return np.asarray(
            (local & (self.softening > INTERVAL * self.errors) | beyond) & ~self._isolated
        )

    @cached_property
    def changed(self) -> bool:
        """Whether the building has, though no run may be named."""
        lost = (self._excess() > self._threshold) & (self.softening > self.errors)
        certain = self._explained_by_a_loss and self._probabilities[0] > CERTAIN
        return bool(self.named.any() or (certain and lost.any()))

    @property
    def diluted(self) -> bool:
        """Whether a storey has surely lost much, though too little of its run's stiffness."""
        least = self._ruled_out
        return any(
            sum(r.probability for r in rivals if self._holds(r.cause, r.value, least).any())
            > CERTAIN
            for rivals in self.diagnosis.rivals
        )

    @property
    def _ruled_out(self) -> float:
        return as_softening(min(RULED_OUT * self.monitor.threshold, 0.99))

    @cached_property
    def suspects(self) -> set[Run]:
        """The runs in which the evidence points to a loss, which their index may dilute."""
        least = self._threshold
        suspected = np.zeros(len(self.runs), dtype=bool)
        for rivals in self.diagnosis.rivals:
            shares = [r.probability * self._holds(r.cause, r.value, least) for r in rivals]
            suspected |= np.sum(shares, axis=0) > _POSSIBLE
        hints = [odds * self._holds(c, value, least) for c, value, odds in self.diagnosis.hints]
        if hints and np.max(hints, axis=1).sum() > _SUBSTANTIAL * RARITY * self._kinds:
            odds = np.sum(hints, axis=0)
            suspected |= odds > odds.max() / 2
        return {run for run, one in zip(self.runs, suspected, strict=True) if one}

    @property
    def _kinds(self) -> int:
        return len({cause.kind for cause in self.diagnosis.hypothesis.causes.rare if cause.storeys})

    def _holds(self, cause: Cause | None, value: float, least: float) -> BoolArray:
        """(run,): whether a cause of that size softens one of its storeys by `least`."""
        if (
            cause is None
            or value * (1.0 if cause.kind in ("storey", "hinge", "pair", "run") else 0.5) < least
        ):
            return np.zeros(len(self.runs), dtype=bool)
        return np.array([_reaches(cause, run) for run in self.runs])

    @cached_property
    def common(self) -> dict[Direction, float]:
        band = self.monitor.environmental_band
        return {
            SWAY[run.direction]: float(np.clip(as_index(weather), -band, band))
            for run, weather in zip(self.runs, self.diagnosis.weather, strict=True)
        }

    @cached_property
    def indices(self) -> list[StoreyIndex]:
        return [self._index(at, run) for at, run in enumerate(self.runs)]

    def _index(self, at: int, run: Run) -> StoreyIndex:
        index, reach = as_index(self.softening[at]), INTERVAL * self.errors[at]
        low = min(as_index(self.measured[at] - reach), index)
        high = max(as_index(self.measured[at] + reach), index)
        finding: Finding = "cannot_tell"
        if self.named[at]:
            finding = "changed"
        elif high - self.common[SWAY[run.direction]] <= RULED_OUT * self.monitor.threshold:
            doubted = (
                run in self.suspects or self._isolated[at] or as_softening(low) > self.harmless
            )
            finding = "cannot_tell" if doubted else "no_change_seen"
        return StoreyIndex(
            storeys=list(run.storeys),
            direction=SWAY[run.direction],
            index=index,
            low=low,
            high=high,
            damaged=finding == "changed",
            finding=finding,
            side=self._side(run) if self.sided and finding == "changed" else None,
        )

    def _side(self, run: Run) -> Side | None:
        shares = {LOW: 0.0, HIGH: 0.0}
        for rival in (rival for rivals in self.diagnosis.rivals for rival in rivals):
            if rival.cause and rival.cause.side and _reaches(rival.cause, run):
                shares[rival.cause.side * (1 if rival.value > 0 else -1)] += rival.probability
        if abs(shares[HIGH] - shares[LOW]) < _LIKELY:
            return None
        return "high" if shares[HIGH] > shares[LOW] else "low"


def _is_structural(rival: Rival) -> bool:
    return rival.cause is not None and rival.cause.kind != "sensor"


def _is_loss(rival: Rival) -> bool:
    return _is_structural(rival) and rival.value > 0


def _reaches(cause: Cause, run: Run) -> bool:
    return run.direction in cause.directions and not set(cause.storeys).isdisjoint(run.storeys)
