"""A slow loss that the seasons do not explain, or that no learnt season vouches for."""

from collections.abc import Sequence

from msgspec import Struct

from storeywatch.alerts.rule import PERSISTENCE, Rule
from storeywatch.domain.history import Change

_SEASON = "season"
_BACK = 0.5
"""Share of `environmental_band` under which a shared loss must fall, to have been a season."""


class Cause(Struct, array_like=True):
    text: str
    told: float = -1.0
    """The share of stiffness that receivers have heard of."""


class TrendRule(Rule):
    """The predictor's history calls it, rather than the usual hooks."""

    name = kind = "trend"
    title = "Slow loss"

    class Memory(Struct):
        causes: dict[str, Cause] = {}
        beyond: int = 0
        """Consecutive windows with a shared loss beyond the band."""

    memory: Memory

    @property
    def proven(self) -> str | None:
        """The loss that the firing alert reports, unless it may be a season."""
        texts = (cause.text for key, cause in self.memory.causes.items() if key != _SEASON)
        return next(texts, None) if self.firing() else None

    def on_shared_loss(self, loss: float, in_doubt: bool, time: float) -> None:
        """A calm window's loss against the baseline; `in_doubt` if its verdict is `cannot_tell`."""
        memory, band = self.memory, self.site.structure.monitor.environmental_band
        memory.beyond = memory.beyond + 1 if in_doubt and loss > band else 0
        if memory.beyond >= PERSISTENCE:
            text = (
                f"the building is {loss:.0%} softer than its baseline, which is more than weather "
                "usually does. It may be a season that has not been learnt yet"
            )
            self._report(_SEASON, text, loss, time)
        elif loss < _BACK * band:
            self._withdraw(_SEASON, time)

    def on_changes(self, changes: Sequence[Change], time: float) -> None:
        """All that the history shows since the building was commissioned."""
        for change in changes:
            if change.undone:
                self._withdraw(f"step {change.start}", time)
            else:
                key = "drift" if change.kind == "drift" else f"step {change.start}"
                self._report(key, change.sentence, change.lost_by(time), time)

    def on_commissioning(self, time: float) -> None:
        """A person has declared the building healthy as it is."""
        self.memory.causes, self.memory.beyond = {}, 0
        self.resolve(time, resolution="baseline", remark=self.site.activation)

    def _report(self, key: str, text: str, loss: float, time: float) -> None:
        """Once a person has closed the alert, only a further loss opens it again."""
        cause = self.memory.causes.setdefault(key, Cause(text))
        cause.text = text
        news = loss > cause.told + self.site.structure.monitor.threshold
        if self.firing() or (news and "damage" not in self.site.incidents.firing):
            cause.told = loss if news else cause.told
            self._say(time, news)

    def _withdraw(self, key: str, time: float) -> None:
        if self.memory.causes.pop(key, None) and self.firing():
            if self.memory.causes:
                self._say(time, news=False)
            else:
                self.resolve(time)

    def _say(self, time: float, news: bool) -> None:
        causes = sorted(self.memory.causes.items(), key=lambda pair: pair[0] == _SEASON)
        summary, *others = (cause.text for _, cause in causes)
        self.fire(
            summary,
            time,
            evidence=[text.capitalize() for text in others],
            baseline=self.site.live.baseline,
            news="worse" if news else None,
        )
