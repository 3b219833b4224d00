"""An event's headline figures, and the grouping of many buildings' events into earthquakes."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Self, get_args

from storeywatch.domain.alert import Remark
from storeywatch.domain.event import Drift, Event, Level, Peak, StoreyDrift, Verdict
from storeywatch.domain.results import Assessment, Result, StoreyIndex, StoreyState
from storeywatch.domain.structure import Direction

GAP_SECONDS = 60.0
"""Events that begin this close together belong to one earthquake. Shear waves travel about 200 km
in that time."""

_LEVELS: tuple[Level, ...] = get_args(Level)


def level_rank(level: Level | None) -> int:
    """Greater for worse damage; 0 for "none" and for an unknown level."""
    return _LEVELS.index(level) if level else 0


def time_of(event: str) -> float | None:
    """The whole second of an event's shaking that its id names; None if it names none."""
    try:
        return datetime.strptime(event[:16], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None


def drift_is_bound(drift: Drift) -> bool:
    """Whether the true drift may be greater. Older events say so only through `complete`."""
    return drift.at_least or not drift.complete


def peak_is_bound(event: Event, peak: Peak) -> bool:
    """Whether the true peak may be greater. Older events say so only through their faults."""
    clipped = (fault.channel for fault in event.sensor_faults if fault.kind == "clipped")
    return peak.at_least or peak.channel in {*clipped, *(gap.channel for gap in event.dropouts)}


class GreatestDrift(Result):
    ratio: float
    at_least: bool
    """True if this or any other storey may have drifted further."""
    estimated: bool
    low: float | None = None
    high: float | None = None
    """Its 95% interval, where one is known."""
    limit: float
    storeys: list[int]
    direction: Direction


class EventDigest(Result):
    """What a list of many buildings shows of one event."""

    id: str
    start: float
    end: float
    verdict: Verdict
    level: Level | None
    storeys: list[int]
    look_first: list[int] = []
    ongoing: bool
    reason: str
    """The deciding evidence."""
    peak_ground_acceleration: float | None
    peak_ground_at_least: bool
    drift: GreatestDrift | None
    loss: float = 0.0
    """The greatest share of a storey's stiffness that was shown to be lost afterwards."""
    frequencies: dict[Direction, float] = {}
    """Hz: the lowest mode seen in the record."""

    @classmethod
    def of(cls, event: Event) -> Self:
        ground = [peak for peak in event.peaks if not peak.level and peak.direction != "z"]
        return cls(
            id=event.id,
            start=event.start,
            end=event.end,
            verdict=event.verdict,
            level=event.level,
            storeys=event.storeys,
            look_first=event.look_first,
            ongoing=event.ongoing,
            reason=event.evidence[0] if event.evidence else "",
            peak_ground_acceleration=event.peak_ground_acceleration,
            peak_ground_at_least=any(peak.at_least for peak in ground),
            drift=_greatest_drift(event) or _greatest_mean(event),
            loss=greatest_loss(event.after),
            frequencies={way: found[0] for way, found in event.frequencies.items() if found},
        )

    def includes(self, event: str) -> bool:
        """Whether that id is its own, or one of an event that backfill has joined to it."""
        moment = None if event == self.id else time_of(event)
        return event == self.id or (moment is not None and self.start - 1 < moment < self.end)

    @property
    def severity(self) -> tuple[int, int, float]:
        """Sorts events by how much they call for a visit: verdict, level, then drift."""
        verdict = ("no_change_seen", "partly_checked", "cannot_tell", "inspect").index(self.verdict)
        over_limit = self.drift.ratio / self.drift.limit if self.drift else 0.0
        return verdict, level_rank(self.level), over_limit


def greatest_loss(assessment: Assessment | None) -> float:
    rows: list[StoreyState | StoreyIndex] = (
        [*assessment.by_storey, *assessment.indices] if assessment else []
    )
    return max((row.index for row in rows if row.finding == "changed"), default=0.0)


def _greatest_drift(event: Event) -> GreatestDrift | None:
    rows = [row for row in event.drifts_by_storey if not row.isolator]
    if not rows:
        return None
    greatest = max(rows, key=_known_ratio)
    return GreatestDrift(
        ratio=_known_ratio(greatest),
        at_least=any(row.high is None for row in rows),
        estimated=not greatest.measured,
        low=greatest.low,
        high=greatest.high,
        limit=greatest.limit,
        storeys=[greatest.storey],
        direction=greatest.direction,
    )


def _known_ratio(row: StoreyDrift) -> float:
    return row.low if row.high is None else row.peak_ratio


def _greatest_mean(event: Event) -> GreatestDrift | None:
    """For an event with no figures for single storeys. A mean bounds its storeys from below."""
    isolators = {travel.storey for travel in event.isolators}
    drifts = [drift for drift in event.drifts if not isolators.issuperset(drift.storeys)]
    believed = [drift for drift in drifts if not drift.doubt]
    if not believed:
        return None
    greatest = max(believed, key=lambda drift: drift.peak_ratio)
    return GreatestDrift(
        ratio=greatest.peak_ratio,
        at_least=any(drift.doubt or drift.at_least or drift.storeys[1:] for drift in drifts),
        estimated=greatest.estimated,
        limit=greatest.limit,
        storeys=greatest.storeys,
        direction=greatest.direction,
    )


class EventAction(Remark):
    """A person had an event judged again, or withdrew the record that it was made of."""

    event: str
    what: Literal["judged_again", "withdrawn"]
    verdict: Verdict
    reason: str
    baseline: str | None
    revision: int
    """These four are the event's until then."""

    @classmethod
    def on(cls, event: Event, what: Literal["judged_again", "withdrawn"], remark: Remark) -> Self:
        before = event.model_dump(include={"verdict", "baseline", "revision"})
        reason = EventDigest.of(event).reason
        return cls(**dict(remark), event=event.id, what=what, reason=reason, **before)


class Onset(NamedTuple):
    """The start of one building's event."""

    time: float
    structure: str
    event: str


def group_onsets(onsets: Iterable[Onset]) -> list[list[Onset]]:
    """Earthquakes, each as its onsets, all in order of time."""
    groups: list[list[Onset]] = []
    for onset in sorted(onsets):
        if not groups or onset.time - groups[-1][-1].time > GAP_SECONDS:
            groups.append([])
        groups[-1].append(onset)
    return groups
