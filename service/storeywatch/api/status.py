"""The present state of a structure, as the console and the metrics show it."""

import math
from statistics import median_low
from typing import Literal, get_args

from storeywatch.alerts.rule import duration
from storeywatch.domain.alert import Alert
from storeywatch.domain.earthquake import EventDigest
from storeywatch.domain.results import QUIET, Assessment, Result
from storeywatch.domain.structure import Channel, Monitor
from storeywatch.ingest.live import Live
from storeywatch.prediction.predictors import Status
from storeywatch.store.overview import Overview

_STALE_WINDOWS = 4
_STALE_SECONDS = 300.0
"""An index is stale after this long by the wall clock, or after that many `every` if longer."""
_UNPROMISED_SECONDS = 86_400.0
"""How long a record shows that a triggered recorder works, if it promises no test records."""
_GRACE = 1.1
"""Times the promised interval, since a daily record does not come on the second."""

Condition = Literal["inspect", "warning", "cannot_tell", "partly_checked", "no_change_seen"]
WORST_FIRST: tuple[Condition, ...] = get_args(Condition)
Priority = Literal[
    "inspect", "not_judged", "warning", "cannot_tell", "partly_checked", "no_change_seen"
]
"""A condition, with shaking that could not be judged set apart from findings. Most urgent first."""


class Damage(Assessment):
    last_assessed: Assessment | None = None
    """With `cannot_tell`, the last real result."""
    stale: bool = False
    """No window has been assessed lately, by the wall clock."""


class ChannelStatus(Result):
    name: str
    state: str
    """`ok`, `waiting` before its first sample, `silent`, or the kind of its fault."""
    newest_sample: float | None
    heard: float | None
    """When it last sent, by the wall clock."""
    prediction: str | None
    """`warming`, `ok`, `unexplained`, `extrapolating` or `exceeded`; null without a CSNN."""
    residual: float | None
    residual_threshold: float | None


class StructureStatus(Result):
    id: str
    name: str | None
    condition: Condition
    """At a triggered site with no alert, it follows the last event while the recorder is heard."""
    priority: Priority
    recording: Literal["continuous", "triggered"] = "continuous"
    last_record: float | None = None
    """When a record file last came, by the wall clock."""
    last_event: EventDigest | None = None
    baseline: str | None
    newest_sample: float | None
    """The time of the newest sample of any channel."""
    clock: float | None
    """The structure's sample time, which one channel cannot move."""
    heard: float | None
    """When samples last came, by the wall clock."""
    receiving: bool
    assessed_at: float | None
    """When the last real result was stored, by the wall clock."""
    damage: Damage
    channels: list[ChannelStatus]
    alerts: list[Alert]
    """Those firing."""


def damage_of(overview: Overview, now: float) -> Damage:
    config, latest = overview.config, overview.latest
    found = latest.damage or Assessment(
        status="cannot_tell", reason="no window has been assessed yet", baseline=config.baseline
    )
    if config.baseline and found.baseline != config.baseline and found.status != "assessed":
        reason = f"baseline {config.baseline} is active, and no window has been assessed against it"
        found = Assessment(status="cannot_tell", reason=reason, start=found.start, end=found.end)
    if config.structure.recording == "triggered" and latest.damage is None:
        found = found.model_copy(update={"reason": _triggered_reason(overview, now)})
    if config.misfit:
        found = Assessment(
            status="cannot_tell", reason=config.misfit_reason, start=found.start, end=found.end
        )
    allowed = _freshness(config.structure.monitor)
    return Damage(
        **dict(found),
        last_assessed=latest.last_assessed if found.status == "cannot_tell" else None,
        stale=latest.last_assessed is not None and now - (latest.assessed_at or 0.0) > allowed,
    )


def _freshness(monitor: Monitor) -> float:
    return max(_STALE_SECONDS, _STALE_WINDOWS * monitor.every)


def status_of(overview: Overview, now: float) -> StructureStatus:
    structure, state = overview.config.structure, overview.live
    damage = damage_of(overview, now)
    silent = {name for a in overview.firing if a.kind == "silence" for name in a.channels}
    if structure.recording == "continuous":
        silent.update(state.timeline.silent(structure, now, since=-math.inf, share=1.0))
    condition = condition_of(overview, damage, now)
    delivers = structure.recording == "triggered" and overview.last_record is not None
    return StructureStatus(
        id=structure.id,
        name=structure.name,
        condition=condition,
        priority=priority_of(overview, condition),
        recording=structure.recording,
        last_record=overview.last_record,
        last_event=overview.last_event,
        baseline=overview.config.baseline or state.baseline,
        newest_sample=max(overview.marks, default=None),
        clock=_finite(state.timeline.clock),
        heard=state.timeline.arrived,
        receiving=is_receiving(overview, now),
        assessed_at=overview.latest.assessed_at or None,
        damage=damage,
        channels=[_channel(c, state, c.name in silent, delivers) for c in structure.channels],
        alerts=overview.firing,
    )


def present(overview: Overview) -> float | None:
    """Just after the structure's time, even if the predictor lags; None before any sample."""
    if not overview.marks:
        return None
    clock = overview.live.timeline.clock
    if not overview.live.clocks.epoch:  # marks stay ahead of a clock that was set back
        clock = max(clock, median_low(overview.marks))
    return math.nextafter(clock, math.inf)


def is_receiving(overview: Overview, now: float) -> bool:
    heard = overview.live.timeline.arrived
    return heard is not None and now - heard <= overview.config.structure.monitor.silence


def condition_of(overview: Overview, damage: Damage, now: float) -> Condition:
    structure, event = overview.config.structure, overview.last_event
    if any(alert.severity == "critical" for alert in overview.firing):
        return "inspect"
    if overview.firing or damage.verdict == "changed":
        return "warning"
    if structure.recording == "triggered" and event:
        current = _recorder_works(overview, now)
        return event.verdict if current and event.verdict != "inspect" else "cannot_tell"
    # A result is current only if its samples' timestamps are, however recently they arrived.
    recent = now - (damage.end or 0.0) <= _freshness(structure.monitor) + structure.monitor.lateness
    current = recent and is_receiving(overview, now) and not damage.stale
    return damage.verdict if current else "cannot_tell"


def priority_of(overview: Overview, condition: Condition) -> Priority:
    kinds = {alert.kind for alert in overview.firing if alert.severity == "critical"}
    found = any(event.verdict == "inspect" for event in overview.alarming)
    return "not_judged" if kinds == {"event"} and not found else condition


def _recorder_works(overview: Overview, now: float) -> bool:
    promised = overview.config.structure.monitor.test_interval
    allowed = _GRACE * promised if promised else _UNPROMISED_SECONDS
    return now - (overview.last_record or -math.inf) <= allowed


def _triggered_reason(overview: Overview, now: float) -> str:
    event, heard = overview.last_event, overview.last_record
    if event and heard and event.verdict in QUIET and not _recorder_works(overview, now):
        return (
            f"the recorder was last heard {duration(now - heard)} ago, "
            "so its last event says nothing of the present"
        )
    return "a triggered site is judged by its events"


def _channel(channel: Channel, state: Live, silent: bool, delivers: bool) -> ChannelStatus:
    """A site that `delivers` records has no stream to wait for."""
    heard = state.timeline.channels.get(channel.name)
    reading = None if silent else state.readings.get(channel.name)
    sending = (state.fault(channel.name) or "ok") if heard or delivers else "waiting"
    return ChannelStatus(
        name=channel.name,
        state="silent" if silent else sending,
        newest_sample=heard.newest if heard else None,
        heard=heard.wall if heard else None,
        prediction=Status(reading.status).name.lower() if reading else None,
        residual=_finite(reading.level) if reading else None,
        residual_threshold=_finite(reading.threshold) if reading else None,
    )


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
