"""Turns findings into incidents that people can live with: one a kind, with hysteresis."""

import math
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from storeywatch.domain.alert import Alert, AlertKind, Remark
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import WindowJob
from storeywatch.domain.results import Assessment, StoreyIndex, storey_label
from storeywatch.domain.structure import Structure

PERSISTENCE = 2
"""Windows running that raise an alert, and that clear one."""
RECOVERED = 0.75
"""Share of the threshold under which an index must fall again, so that it cannot flap."""
RESIDUAL_HOLD = 120.0
"""s of sample time without an excess after which a residual alert resolves."""

_CRITICAL = ("damage", "drift")


class Seen(Struct, array_like=True):
    """What one assessed window said; a storey in a direction is named like `x 3`."""

    end: float
    damaged: list[str]


class Memory(Struct):
    """What the rules carry from one finding to the next."""

    seen: list[Seen] = []
    """The newest assessed windows, in order of sample time."""
    lost: list[str] = []
    """Each direction and storey of the firing damage alert, like `x 3`."""
    lost_at: float = -math.inf
    recoveries: list[float] = []
    """Ends of the windows running that showed all of `lost` back."""
    checked: float = -math.inf
    """The end of the newest window whose sensors were checked."""
    suspicion: dict[str, int] = {}
    """Windows running in which a channel was faulty (above 0) or, once blamed, sound (below)."""
    faults: dict[str, str] = {}
    """The kind of fault of each blamed channel."""
    exceeded_at: float = -math.inf
    drifted: list[str] = []
    """The latest events that raised a drift alert: each raises at most one."""
    told: dict[str, str] = {}
    """The last notification of each firing alert."""


@dataclass(frozen=True)
class Change:
    alert: Alert
    notification: str | None
    """The id under which receivers hear of it; None if it is not worth a message."""
    follows: str | None
    """The notification before it about the same alert."""


class AlertRules:
    def __init__(self, structure: Structure, memory: Memory, firing: Iterable[Alert]) -> None:
        self.structure = structure
        self._memory = memory
        self._firing = {_key(alert.kind, alert.event): alert for alert in firing}
        self._changes: list[Change] = []

    def drain(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def assessed(self, assessment: Assessment, job: WindowJob) -> None:
        if job.end > self._memory.checked and not job.backfill:
            self._memory.checked = job.end
            self._sensors(assessment, job)
        if assessment.status == "assessed":
            self._damage(assessment, job)

    def _damage(self, assessment: Assessment, job: WindowJob) -> None:
        memory = self._memory
        damaged = [index for index in assessment.indices if index.damaged]
        seen = Seen(job.end, [name for index in damaged for name in _names(index)])
        others = [each for each in memory.seen if each.end != job.end]
        memory.seen = sorted([*others, seen], key=lambda each: each.end)[-PERSISTENCE:]
        if seen not in memory.seen:
            return
        newest = memory.seen[-1] is seen
        if newest and job.closing:  # no second window may ever come
            lasting = damaged
        elif len(memory.seen) == PERSISTENCE:
            always = set.intersection(*(set(each.damaged) for each in memory.seen))
            lasting = [index for index in damaged if always.intersection(_names(index))]
        else:
            lasting = []
        if lasting:
            self._lose(lasting, assessment, job.end, confirmed=not job.shaking)
        elif newest and not job.backfill and job.end > memory.lost_at:
            self._recover(assessment, job.end)

    def _lose(
        self, indices: Sequence[StoreyIndex], found: Assessment, end: float, **fields: Any
    ) -> None:
        memory, before = self._memory, self._firing.get("damage")
        memory.lost = sorted({*memory.lost, *(n for index in indices for n in _names(index))})
        memory.lost_at, memory.recoveries = max(memory.lost_at, end), []
        worst = sorted(indices, key=lambda index: -index.index)
        summary = _listed(
            f"storey {storey_label(index.storeys)} has lost {index.index:.0%} of its stiffness in "
            f"{index.direction} ({index.low:.0%} to {index.high:.0%})"
            for index in worst
        )
        confirmed = fields.pop("confirmed") or bool(before and before.confirmed)
        if not confirmed:
            summary += ". Unconfirmed: seen during shaking, so it may recover"
        storeys = sorted({int(name.split()[1]) for name in memory.lost})
        fields |= {"baseline": found.baseline, "assessment": end, "confirmed": confirmed}
        self._fire("damage", summary, end, storeys=storeys, **fields)

    def _recover(self, assessment: Assessment, end: float) -> None:
        """Only a window that could have seen the loss, and did not, is evidence of recovery."""
        memory, monitor = self._memory, self.structure.monitor
        if "damage" not in self._firing:
            return
        back = set()
        for index in assessment.indices:
            common = assessment.common.get(index.direction, 0.0)
            low_again = index.index - common < RECOVERED * monitor.threshold
            if not index.damaged and low_again and index.high - common < 2 * monitor.threshold:
                back.update(_names(index))
        memory.recoveries = sorted({*memory.recoveries, end}) if back >= set(memory.lost) else []
        if len(memory.recoveries) >= PERSISTENCE:
            self._resolve("damage", end)

    def _sensors(self, assessment: Assessment, job: WindowJob) -> None:
        memory = self._memory
        found = {f.channel: f.kind for f in assessment.sensor_faults if f.kind != "silent"}
        absent = {f.channel for f in assessment.sensor_faults if f.kind == "silent"}
        for name in {*found, *memory.suspicion} - absent:
            count = memory.suspicion.get(name, 0)
            count = max(count, 0) + 1 if name in found else min(count, 0) - 1
            memory.suspicion[name] = count
            if count >= (1 if job.closing else PERSISTENCE):
                memory.faults[name] = found[name]
            elif count <= -PERSISTENCE or (count < 0 and name not in memory.faults):
                del memory.suspicion[name]
                memory.faults.pop(name, None)
        known = {channel.name for channel in self.structure.channels}
        memory.faults = {name: kind for name, kind in memory.faults.items() if name in known}
        if not memory.faults:
            self._resolve("sensor", job.end)
            return
        faults = _listed(f"{name} ({kind})" for name, kind in sorted(memory.faults.items()))
        fields = {"baseline": assessment.baseline, "assessment": job.end}
        summary = f"Faulty sensors, left out of assessments: {faults}"
        self._fire("sensor", summary, job.end, channels=sorted(memory.faults), **fields)

    def analysed(self, event: Event) -> None:
        memory, key = self._memory, _key("drift", event.id)
        over = sorted((d for d in event.drifts if d.exceeded), key=lambda d: -d.peak_ratio)
        if over and (key in self._firing or event.id not in memory.drifted):
            memory.drifted = [*(id for id in memory.drifted if id != event.id), event.id][-32:]
            summary = _listed(
                f"storey {storey_label(drift.storeys)} drifted {drift.peak_ratio:.2%} in "
                f"{drift.direction}, over its limit of {drift.limit or 0:.2%}"
                for drift in over
            )
            storeys = sorted({storey for drift in over for storey in drift.storeys})
            fields = {"storeys": storeys, "event": event.id, "baseline": event.baseline}
            self._fire("drift", summary, over[0].time or event.start, **fields)
        elif event.verdict == "no_change_seen":  # later samples showed the excess to be false
            self._resolve(key, event.end)
        after = event.after
        if event.verdict == "inspect" and after and after.end is not None:
            recovered = any(seen.end >= after.end and not seen.damaged for seen in memory.seen)
            if (damaged := [index for index in after.indices if index.damaged]) and not recovered:
                self._lose(damaged, after, after.end, confirmed=True, event=event.id)

    def exceeded(self, times: dict[str, tuple[float, float]], baseline: str | None) -> None:
        """`times` has the first and last sample at which each channel's residual was too great."""
        memory = self._memory
        sound = {name: span for name, span in times.items() if name not in memory.faults}
        if not sound or (last := max(span[1] for span in sound.values())) <= memory.exceeded_at:
            return
        memory.exceeded_at = last
        before = self._firing.get("residual")
        channels = sorted({*sound, *(before.channels if before else ())})
        summary = f"The response departs from the healthy prediction at {_listed(channels, ', ')}"
        first = min(span[0] for span in sound.values())
        self._fire("residual", summary, first, channels=channels, baseline=baseline)

    def passed(self, clock: float) -> None:
        if clock > self._memory.exceeded_at + RESIDUAL_HOLD:
            self._resolve("residual", self._memory.exceeded_at + RESIDUAL_HOLD)

    @property
    def silenced_channels(self) -> list[str]:
        alert = self._firing.get("silence")
        return alert.channels if alert else []

    def silent(self, channels: list[str], now: float, lagging: Sequence[str] = ()) -> None:
        """Those of the `channels` that are `lagging` do send, but only old timestamps."""
        if not channels:
            self._resolve("silence", now)
            return
        everything = len(channels) == len(self.structure.channels)
        which = "any channel: the building is unwatched" if everything else _listed(channels, ", ")
        summary = f"No samples from {which}"
        if lagging:
            summary = (
                f"No current samples from {which}. The timestamps of {_listed(lagging, ', ')} lag "
                "behind the others: check the clock, or raise `lateness`"
            )
        self._fire("silence", summary, now, channels=channels)

    def rebased(self) -> None:
        """Findings against another baseline do not count toward persistence."""
        self._memory.seen, self._memory.recoveries = [], []

    def close(self, id: str, remark: Remark) -> None:
        for key, alert in list(self._firing.items()):
            if alert.id == id:
                self._resolve(key, remark.time, remark)

    def _fire(self, kind: AlertKind, summary: str, time: float, **fields: Any) -> None:
        key = _key(kind, fields.get("event"))
        fields["summary"] = summary[:1].upper() + summary[1:]
        if before := self._firing.get(key):
            alert = before.model_copy(update=fields)
            places = {*alert.storeys, *alert.channels} - {*before.storeys, *before.channels}
            notify = bool(places) and kind != "residual"
        else:
            id, notify = uuid.uuid4().hex[:16], True
            page = f"events/{fields['event']}" if kind == "drift" else f"alerts/{id}"
            alert = Alert(
                id=id,
                structure=self.structure.id,
                kind=kind,
                severity="critical" if kind in _CRITICAL else "warning",
                started=time,
                link=f"/#/structures/{self.structure.id}/{page}",
                **fields,
            )
        if alert != before:
            self._firing[key] = alert
            self._record(alert, notify)

    def _resolve(self, key: str, time: float, remark: Remark | None = None) -> None:
        if before := self._firing.pop(key, None):
            update = {"state": "resolved", "resolved": time, "closed": remark}
            self._record(before.model_copy(update=update), notify=True)
            if key == "damage":
                self._memory.lost, self._memory.recoveries = [], []

    def _record(self, alert: Alert, notify: bool) -> None:
        told = self._memory.told.get(alert.id)
        notification = f"msg_{uuid.uuid4().hex}" if notify else None
        self._changes.append(Change(alert, notification, told))
        if alert.state == "resolved":
            self._memory.told.pop(alert.id, None)
        elif notification:
            self._memory.told[alert.id] = notification


def _key(kind: AlertKind, event: str | None) -> str:
    return f"drift {event}" if kind == "drift" else kind


def _names(index: StoreyIndex) -> list[str]:
    return [f"{index.direction} {storey}" for storey in index.storeys]


def _listed(items: Iterable[str], separator: str = "; ", most: int = 4) -> str:
    found = list(items)
    rest = f" and {len(found) - most} more" if len(found) > most else ""
    return separator.join(found[:most]) + rest
