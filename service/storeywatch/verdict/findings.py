"""What a diagnosis proves, suspects and rules out, for each storey and each run of storeys."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storeywatch.domain.results import Side
from storeywatch_models.building.losses import Run, as_softening
from storeywatch_models.building.model import HIGH
from storeywatch_models.diagnosis.diagnose import Diagnosis
from storeywatch_models.signals.arrays import BoolArray, FloatArray

INTERVAL = 1.96
"""Standard errors on either side of an index: 95%."""
CERTAIN = 0.95
"""The probability at which a change is declared, and a storey or a side named. Each kind of damage
starts at 1%, and most of that lies in far greater losses, so a small one must stand about five
standard errors clear of all that weather, masses and gains can do."""
BEYOND = 3.1
"""Standard errors by which a loss must pass what is allowed, or fall short of what is ruled out:
wrong once in 1,000 at the very edge."""
RULED_OUT, RULED_OUT_ALONE = 2.0, 4.0
"""Times the threshold: the loss that "no change seen" rules out in a run, and in any one storey."""
POSSIBLE = 0.05
"""The probability at which an account is not ruled out."""
_SUSPECT = 0.15
"""The probability of a loss that withholds a quiet verdict: three times that before the evidence,
which is substantial on Jeffreys's scale."""


@dataclass(frozen=True)
class Leeway:
    """Of log stiffness: how far weather and amplitude may move all storeys together."""

    stiffer: float
    usual: float
    """A shared loss up to this is ordinary."""
    reach: float
    """No season explains one beyond this."""


@dataclass(frozen=True)
class Findings:
    """Arrays are (part,), for `Causes.parts`."""

    diagnosis: Diagnosis
    threshold: float
    """Share of stiffness."""
    leeway: Leeway

    @property
    def parts(self) -> list[Run]:
        return self.diagnosis.causes.parts

    @cached_property
    def isolated(self) -> BoolArray:
        """Whether it holds isolators, whose stiffness changes by design."""
        isolators = self.diagnosis.causes.isolators
        return np.array([not set(part.storeys).isdisjoint(isolators) for part in self.parts])

    @cached_property
    def interval(self) -> tuple[FloatArray, FloatArray]:
        low, high = self.diagnosis.bounds(INTERVAL)
        return low, np.where(self._unplaced, np.inf, high)

    @cached_property
    def _unplaced(self) -> BoolArray:
        """With no storey model, the modes bound only the building as a whole."""
        causes = self.diagnosis.causes
        return np.array([not (causes.located or part in causes.runs) for part in self.parts])

    @cached_property
    def hidden(self) -> FloatArray:
        """The greatest softening, beyond the weather's, that is not ruled out."""
        return np.where(self._unplaced, np.inf, self.diagnosis.bounds(BEYOND, True)[1])

    @cached_property
    def excess(self) -> FloatArray:
        """(account, part): the softening of a rare cause, beyond what weather can excuse."""
        softening, weather, struck = self.diagnosis.table
        excused = weather.clip(-self.leeway.stiffer, self.leeway.reach)
        return np.asarray((softening - excused) * (struck & ~self.isolated))

    @cached_property
    def _lost(self) -> BoolArray:
        """(account, part): whether it or one of its storeys is nearer to damaged than to sound."""
        lost = self.excess > as_softening(self.threshold) / 2
        return np.asarray(lost @ self.diagnosis.causes.within)

    @cached_property
    def chance(self) -> float:
        """The probability that some storey has lost stiffness of its own."""
        return float(self.diagnosis.probabilities @ self._lost.any(axis=1))

    @cached_property
    def chances(self) -> FloatArray:
        return np.asarray(self.diagnosis.probabilities @ self._lost)

    @cached_property
    def _past_any_season(self) -> BoolArray:
        least = self.diagnosis.bounds(BEYOND)[0]
        enough = self.diagnosis.softening > as_softening(self.threshold)
        return np.asarray((least > self.leeway.reach) & enough & ~self.isolated & ~self._unplaced)

    @cached_property
    def _proven(self) -> bool:
        # A storey that only failed to stiffen with the others, as a cellar may, proves no loss.
        softer = self.diagnosis.table[0] > as_softening(self.threshold) / 2
        worst = self.diagnosis.probabilities @ (self.excess * softer).max(axis=1)
        return self.chance > CERTAIN and bool(worst > as_softening(self.threshold))

    @property
    def changed(self) -> bool:
        """Whether the building has, though no storey may be named."""
        return self._proven or bool(self._past_any_season.any())

    @cached_property
    def named(self) -> BoolArray:
        worst = (self.excess[:, :, None] * self.diagnosis.causes.within).max(axis=1)
        enough = self.diagnosis.probabilities @ worst > as_softening(self.threshold)
        placed = self.diagnosis.probabilities @ (self._lost & self.diagnosis.placed) > CERTAIN
        local = self._proven & placed & enough & ~self._unplaced
        return np.asarray(local | self._past_any_season)

    @cached_property
    def suspects(self) -> BoolArray:
        """Where the evidence points to a loss."""
        return np.asarray((self.chance > _SUSPECT) & (self.chances > POSSIBLE * self.chance))

    @cached_property
    def cleared(self) -> BoolArray:
        """Whether each of its storeys has a loss of `RULED_OUT_ALONE` ruled out, and its run one
        of `RULED_OUT`."""
        causes = self.diagnosis.causes
        run, alone = (as_softening(k * self.threshold) for k in (RULED_OUT, RULED_OUT_ALONE))
        single = np.array([len(part.storeys) == 1 for part in self.parts])
        measured = np.array([part in causes.runs for part in self.parts])
        open_ = single & (np.maximum(self.hidden, self.interval[1]) > alone)
        loose = measured & (self.interval[1] - self.diagnosis.weather > run)
        return np.asarray(~(open_ @ causes.within | causes.within @ loose))

    def side(self, part: int) -> Side | None:
        """Where across the plan its loss lies, if that is likely."""
        causes, leaning = self.diagnosis.causes, 0.0
        for account, chance in zip(
            self.diagnosis.accounts, self.diagnosis.probabilities, strict=True
        ):
            own = [(at, value) for at, value in account.causes.items() if causes.touches[at, part]]
            leaning += chance * np.sign(sum(causes.rare[at].side * value for at, value in own))
        return None if abs(leaning) < CERTAIN else "high" if leaning * HIGH > 0 else "low"
