"""Strong shaking that could not be judged, and any call to inspect that no other rule raised."""

from msgspec import Struct

from storeywatch.alerts.rule import Rule, remembered
from storeywatch.alerts.rules.scale import misscaled
from storeywatch.domain.event import Event, start_at
from storeywatch.domain.jobs import EventJob
from storeywatch.domain.limits import FLOOR_FACTOR
from storeywatch.domain.results import QUIET
from storeywatch.domain.units import GRAVITY

STRONG = 0.092 * GRAVITY
"""Peak ground acceleration at intensity VI, where damage begins (Wald and others, 1999)."""
_MODERATE = 0.039 * GRAVITY
"""The same at intensity V, which counts as strong in a record that may have missed the peak."""
_NEAR_LIMIT = 0.5
"""Share of a drift limit. A flexible building comes this far under slow, gentle ground motion."""
_LONGEST_WAIT = 420.0
"""Wall s. An event's last analysis is due five minutes after it, and may wait two for a worker."""


class Pending(Struct, array_like=True):
    """Strong shaking whose verdict may still come."""

    start: float
    deadline: float
    """By the wall clock."""
    summary: str
    evidence: list[str] = []


class EventRule(Rule):
    name = kind = "event"
    title = "Shaking not judged"
    severity = "critical"

    class Memory(Struct):
        waiting: dict[str, Pending] = {}
        raised: list[str] = []
        """The latest events that have raised a critical alert of any kind."""

    memory: Memory

    def on_event_queued(self, job: EventJob) -> None:
        if job.peak >= STRONG and job.id not in self.memory.raised:
            summary = f"Strong shaking ({_g(job.peak)}) could not be judged: no analysis came"
            self.memory.waiting.setdefault(
                job.id, Pending(job.start, self.site.now + _LONGEST_WAIT, summary)
            )

    def on_event(self, event: Event, job: EventJob) -> None:
        memory, firing = self.memory, self.site.incidents.firing
        before = memory.waiting.pop(event.id, None)
        if event.verdict in QUIET:
            self.resolve(event.end, event.id, "revised")
            memory.raised = [id for id in memory.raised if id != event.id]
            return
        damage = firing.get("damage")
        if f"drift {event.id}" in firing or (damage and damage.event == event.id):
            memory.raised = remembered(memory.raised, event.id)
            return
        implausible = misscaled(self.site, event)
        seen = _strength(event, job, implausible, STRONG)
        # A power cut may end the record before the strongest waves. Wait for its backfill, or
        # for a look at the building afterwards.
        reassessed = event.after is not None and event.after.status == "assessed"
        possible = None if seen or reassessed else _strength(event, job, implausible, _MODERATE)
        summary = self._summary(event, seen or possible, implausible)
        if summary is None or (event.id in memory.raised and not self.firing(event.id)):
            return
        deadline = before.deadline if before else self.site.now + _LONGEST_WAIT
        pending = Pending(event.start, deadline, summary, event.evidence)
        last = job.final and not event.networks_pending
        settled = not (event.ongoing or possible) and (last or _is_lasting(event, job))
        if self.firing(event.id) or settled:
            self._raise(event.id, pending)
        else:
            memory.waiting[event.id] = pending

    def on_event_merged(self, event: str) -> None:
        self.memory.waiting.pop(event, None)

    def on_tick(self) -> None:
        for id, pending in list(self.memory.waiting.items()):
            if self.site.now > pending.deadline:
                del self.memory.waiting[id]
                self._raise(id, pending)

    def _raise(self, id: str, pending: Pending) -> None:
        self.memory.raised = remembered(self.memory.raised, id)
        self.fire(pending.summary, pending.start, id, event=id, evidence=pending.evidence)

    def _summary(self, event: Event, strength: str | None, implausible: set[str]) -> str | None:
        """None if nobody need be woken."""
        reason = event.evidence[0].rstrip(".") if event.evidence else "no reason was given"
        reason = ". ".join(filter(None, [start_at(event.look_first), reason]))
        if event.verdict == "inspect" and not implausible:
            known = strength is None and "damage" in self.site.incidents.firing
            return None if known else f"Inspect the building after this event. {reason}"
        if strength is None:
            return None
        reason = "Some sensors are wrongly scaled" if implausible else reason
        return f"Strong shaking ({strength}) could not be judged: inspect the building. {reason}"


def _is_lasting(event: Event, job: EventJob) -> bool:
    """Whether the record of the shaking is itself at fault, so that later samples cannot help."""
    unbounded = any(d.at_least or d.doubt or not d.complete for d in event.drifts)
    unbounded |= any(row.high is None or row.high > row.limit for row in event.drifts_by_storey)
    clipped = any(fault.kind == "clipped" for fault in event.sensor_faults)
    return unbounded or clipped or job.spliced or not event.drifts or event.baseline is None


def _strength(event: Event, job: EventJob, implausible: set[str], if_missed: float) -> str | None:
    """What shows that the shaking was strong; None if nothing does.

    `if_missed` is the ground acceleration that counts as strong where samples are missing.
    """
    peaks = [peak for peak in event.peaks if peak.channel not in implausible]
    if (job.spliced or not event.peaks) and job.peak >= if_missed:
        return f"at least {_g(job.peak)}"
    clipped = {fault.channel for fault in event.sensor_faults if fault.kind == "clipped"}
    partial = clipped | {dropout.channel for dropout in event.dropouts}
    partial |= {peak.channel for peak in peaks if peak.at_least}
    grounded = {p.direction for p in peaks if not p.level and p.channel not in partial}
    for peak in sorted(peaks, key=lambda peak: (peak.level > 0, -peak.acceleration)):
        bounded = peak.channel not in partial
        least = STRONG if bounded else _MODERATE if peak.channel in clipped else if_missed
        least *= FLOOR_FACTOR if peak.level else 1.0
        if peak.acceleration >= least and not (peak.level and peak.direction in grounded):
            place = f"on level {peak.level}" if peak.level else "on the ground"
            return f"{'' if bounded else 'at least '}{_g(peak.acceleration)} {place}"
    if peaks and all(peak.channel in clipped for peak in peaks):
        return "every sensor clipped"
    for drift in event.drifts:
        sound = (drift.estimated or not drift.doubt) and implausible.isdisjoint(drift.channels)
        if sound and drift.peak_ratio >= _NEAR_LIMIT * drift.limit:
            return f"a drift of {drift.peak_ratio:.2%}"
    for row in () if implausible else event.drifts_by_storey:
        if row.high is not None and (
            row.high > row.limit or row.peak_ratio >= _NEAR_LIMIT * row.limit
        ):
            return f"a drift of up to {row.high:.2%}"
    return None


def _g(acceleration: float) -> str:
    return f"{acceleration / GRAVITY:.2f} g"
