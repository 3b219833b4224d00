"""An event's headline figures, and the grouping of many buildings' events into earthquakes."""

from collections.abc import Iterable
from typing import NamedTuple, Self, get_args

from storeywatch.domain.event import Drift, Event, Level, Peak, Verdict
from storeywatch.domain.results import Result
from storeywatch.domain.structure import Direction

GAP_SECONDS = 60.0
"""Events that begin this close together belong to one earthquake. Shear waves travel about 200 km
in that time."""

_LEVELS: tuple[Level, ...] = get_args(Level)


def level_rank(level: Level | None) -> int:
    """Greater for worse damage; 0 for "none" and for an unknown level."""
    return _LEVELS.index(level) if level else 0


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
    ongoing: bool
    reason: str
    """The deciding evidence."""
    peak_ground_acceleration: float | None
    peak_ground_at_least: bool
    drift: GreatestDrift | None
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
            ongoing=event.ongoing,
            reason=event.evidence[0] if event.evidence else "",
            peak_ground_acceleration=event.peak_ground_acceleration,
            peak_ground_at_least=any(peak_is_bound(event, peak) for peak in ground),
            drift=_greatest_drift(event),
            frequencies={way: found[0] for way, found in event.frequencies.items() if found},
        )

    @property
    def severity(self) -> tuple[int, int, float]:
        """Sorts events by how much they call for a visit: verdict, level, then drift."""
        verdict = ("no_change_seen", "partly_checked", "cannot_tell", "inspect").index(self.verdict)
        over_limit = self.drift.ratio / self.drift.limit if self.drift else 0.0
        return verdict, level_rank(self.level), over_limit


def _greatest_drift(event: Event) -> GreatestDrift | None:
    isolators = {travel.storey for travel in event.isolators}
    drifts = [drift for drift in event.drifts if not isolators.issuperset(drift.storeys)]
    believed = [drift for drift in drifts if not drift.doubt]
    if not believed:
        return None
    greatest = max(believed, key=lambda drift: drift.peak_ratio)
    return GreatestDrift(
        ratio=greatest.peak_ratio,
        at_least=any(drift.doubt or drift_is_bound(drift) for drift in drifts),
        estimated=greatest.estimated,
        limit=greatest.limit,
        storeys=greatest.storeys,
        direction=greatest.direction,
    )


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
