"""A storey that passed its drift limit, or yielded, in an event."""

from msgspec import Struct

from storeywatch.alerts.rule import Rule, listed, remembered
from storeywatch.alerts.rules.scale import misscaled
from storeywatch.domain.event import Drift, Event
from storeywatch.domain.jobs import EventJob
from storeywatch.domain.results import QUIET, storey_label

_WORSE = 1.5
"""The factor by which a drift must grow to be sent again: about one HAZUS level of damage."""


class DriftRule(Rule):
    name = kind = "drift"
    title = "Drift"
    severity = "critical"

    class Memory(Struct):
        drifted: list[str] = []
        """The latest events that raised this alert."""
        ratios: dict[str, float] = {}
        """For each of those events, the greatest drift ratio that was sent to receivers."""

    memory: Memory

    def on_event(self, event: Event, job: EventJob) -> None:
        memory, implausible = self.memory, misscaled(self.site, event)
        over = [
            drift
            for drift in event.drifts
            if (drift.exceeded or (drift.yielded and not drift.isolator))
            and not implausible.intersection(drift.channels)
        ]
        if not over:
            if event.verdict in QUIET:  # later samples showed the excess to be false
                self.resolve(event.end, event.id, "revised")
            return
        over.sort(key=lambda drift: -drift.peak_ratio / drift.limit)
        greatest = max(drift.peak_ratio for drift in over)
        worse = greatest > _WORSE * memory.ratios.get(event.id, greatest)
        if event.id in memory.drifted and not worse and not self.firing(event.id):
            return  # a person has resolved it
        if worse or event.id not in memory.ratios:
            memory.ratios[event.id] = greatest
        memory.drifted = remembered(memory.drifted, event.id)
        memory.ratios = {id: ratio for id, ratio in memory.ratios.items() if id in memory.drifted}
        self.fire(
            listed(map(_describe, over), "; "),
            over[0].time or event.start,
            event.id,
            storeys=sorted({storey for drift in over for storey in drift.storeys}),
            evidence=event.evidence,
            event=event.id,
            baseline=event.baseline,
            news="worse" if worse else None,
        )


def _describe(drift: Drift) -> str:
    bound = "at least " if drift.at_least else "about " if drift.estimated else ""
    text = f"storey {storey_label(drift.storeys)} drifted {bound}{drift.peak_ratio:.2%}"
    text += f" in {drift.direction}"
    if drift.exceeded:
        text += f", over its limit of {drift.limit:.2%}"
    return f"{text}, and yielded" if drift.yielded and not drift.isolator else text
