"""A storey that passed its drift limit, or yielded, in an event."""

from msgspec import Struct

from storeywatch.alerts.rule import Rule, listed, remembered
from storeywatch.alerts.rules.scale import misscaled
from storeywatch.domain.event import Drift, Event, StoreyDrift, name_storeys, start_at
from storeywatch.domain.jobs import EventJob
from storeywatch.domain.results import QUIET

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
        wrong = {run.direction for run in event.drifts if implausible.intersection(run.channels)}
        rows = [
            row
            for row in event.drifts_by_storey
            if row.exceeded or (row.yielded and not row.isolator)
        ]
        over: list[StoreyDrift | Drift] = [*rows, *event.unplaced]
        over = [drift for drift in over if drift.direction not in wrong]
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
        # The other direction of a storey is in the evidence.
        worst = {_storeys(drift): drift for drift in reversed(over)}
        described = listed((_describe(d) for d in over if worst[_storeys(d)] is d), "; ")
        peaked = max(event.drifts, key=lambda run: run.peak_ratio / run.limit, default=None)
        self.fire(
            ". ".join(
                filter(None, [start_at(event.look_first), described[0].upper() + described[1:]])
            ),
            (peaked and peaked.time) or event.start,
            event.id,
            storeys=sorted({storey for storeys in worst for storey in storeys}),
            evidence=event.evidence,
            event=event.id,
            baseline=event.baseline,
            news="worse" if worse else None,
        )


def _storeys(drift: StoreyDrift | Drift) -> tuple[int, ...]:
    return tuple(drift.storeys) if isinstance(drift, Drift) else (drift.storey,)


def _describe(drift: StoreyDrift | Drift) -> str:
    ratio, hedge = drift.peak_ratio, "at least "
    if isinstance(drift, StoreyDrift) and drift.high is None:
        ratio = drift.low
    elif isinstance(drift, StoreyDrift):
        hedge = "" if drift.measured else "about "
    text = f"{name_storeys(_storeys(drift))} drifted {hedge}{ratio:.2%} in {drift.direction}"
    if drift.exceeded:
        text += f", over its limit of {drift.limit:.2%}"
    return f"{text}, and yielded" if drift.yielded and not drift.isolator else text
