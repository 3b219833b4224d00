"""What one spell of strong shaking did, as it appears in JSON. SI, and times in Unix seconds."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal

from storeywatch.domain.results import (
    Assessment,
    Estimator,
    Result,
    SensorFault,
    Side,
    storey_label,
)
from storeywatch.domain.structure import Direction

Verdict = Literal["inspect", "no_change_seen", "partly_checked", "cannot_tell"]
Level = Literal["none", "slight", "moderate", "extensive", "complete"]

_MOST_NAMED = 3
"""Storeys in a headline."""


class ResidualDrift(Result):
    """Permanent drift over height, signed, with its 95% interval."""

    ratio: float
    low: float
    high: float


class Loop(Result):
    """A storey's shear against its drift, in order of time."""

    drift: list[float]
    """m."""
    shear: list[float]
    """N; per kg of a floor if the structure gives no masses."""


class Travel(Result):
    """How far an isolation layer moved."""

    storey: int
    peak: float
    """m, the greatest in any horizontal direction."""
    clearance: float
    """m."""
    at_least: bool = False


class LineDrift(Result):
    """The drift along one vertical line: of sensors, or at an edge of the plan."""

    peak_ratio: float
    position: float | None = None
    """m along the other axis; null where the sensors have no position."""
    edge: Side | None = None
    """Which edge of the plan it lies on, if any."""
    channels: list[str] = []


class BaseShear(Result):
    """The greatest sum of the floors' inertia forces."""

    direction: Direction
    ratio: float
    """Of the building's weight."""
    force: float | None = None
    """N; null if the structure gives no masses."""
    estimated: bool = False
    """True if floors without sensors were interpolated."""
    at_least: bool = False


class Drift(Result):
    """The greatest drift over height; of a run of storeys between sensors, their average."""

    storeys: list[int]
    direction: Direction
    peak_ratio: float
    time: float | None = None
    """Of the peak."""
    limit: float
    exceeded: bool = False
    """Over the limit, by sensors that can be believed."""
    complete: bool = True
    """False if part of the shaking went unmeasured, so that the true peak may be greater."""
    doubt: str | None = None
    """Why the figure cannot be held against the limit."""
    corner: float | None = None
    """Hz. Slower motion is inferred; null where displacement was measured directly."""
    channels: list[str] = []
    at_least: bool = False
    """True if `peak_ratio` is only a lower bound."""
    estimated: bool = False
    """True if it rests on one level's motion alone, or on other floors' twist."""
    stand_ins: list[str] = []
    """Failed channels within the run, for which the model stands in in `drifts_by_storey`."""
    level: Level | None = None
    side: Side | None = None
    """The edge of the plan that drifted most; null if even or unknown."""
    lines: list[LineDrift] = []
    """`peak_ratio` is the greatest of these."""
    isolator: bool = False
    """The run holds an isolation layer. `limit` is then its clearance, and it has no `level`."""
    estimator: Estimator | None = None
    """`pnode_neural` if the storey's network corrected `peak_ratio` and gave what follows."""
    yielded: bool | None = None
    """Whether it left its elastic range; null if that cannot be told, or not yet."""
    residual: ResidualDrift | None = None
    loop: Loop | None = None
    energy: float | None = None
    """J dissipated; per kg of a floor if the structure gives no masses."""
    peak_shear: float | None = None
    """In the unit of the loop's shear. The first storey's is the base shear."""


class StoreyDrift(Result):
    """One storey's greatest drift over height in one direction, whatever the sensors."""

    storey: int
    direction: Direction
    peak_ratio: float
    """The best estimate, on the line of the plan that drifted most."""
    low: float
    high: float | None
    """The 95% interval. With no `high`, part of the shaking went unmeasured or a sensor is in
    doubt, and `peak_ratio` is no estimate of the peak."""
    limit: float
    measured: bool
    """Whether it has sensors above and below."""
    level: Level | None = None
    """Null for isolators, and where the record cannot show that there is no damage."""
    yielded: bool | None = None
    """Whether it left its elastic range; null if that cannot be told."""
    side: Side | None = None
    """The edge of the plan that drifted most; null if even or unknown."""
    isolator: bool = False
    residual: ResidualDrift | None = None
    loop: Loop | None = None
    earlier_ratio: float | None = None
    """Its greatest `peak_ratio` in earlier events, since the last activation or inspection."""

    @property
    def exceeded(self) -> bool:
        """Over its limit by the best estimate, or with no `high`, surely."""
        return self.peak_ratio > self.limit and (self.high is not None or self.low > self.limit)


class History(Result):
    """A motion through the event, thinned so that its peaks are kept."""

    kind: Literal["drift", "displacement"]
    """A storey's drift over height, or the roof's displacement against the ground in m."""
    storey: int
    direction: Direction
    times: list[float]
    """s from the event's start."""
    values: list[float]


class Peak(Result):
    """The greatest absolute acceleration of one channel."""

    channel: str
    level: int
    direction: Direction
    acceleration: float
    time: float
    at_least: bool = False
    """True if the channel clipped or missed part of the shaking."""
    damage_level: Level | None = None
    """Of ceilings and services at this acceleration; null for a vertical channel."""


class Spectrum(Result):
    """The response spectrum of one channel."""

    channel: str
    level: int = 0
    direction: Direction
    damping: float
    periods: list[float]
    accelerations: list[float]
    """Pseudo-acceleration, one for each period."""
    design: list[float | None] | None = None
    """The design spectrum at each period, null outside its range. Only for the ground."""
    design_ratio: float | None = None
    """The greatest ratio of `accelerations` to `design`."""


class Dropout(Result):
    """A channel that missed some or all of the event."""

    channel: str
    seconds: float


class Event(Result):
    id: str
    start: float
    end: float
    peak_ground_acceleration: float | None = None
    """The greatest of the horizontal ground channels; null if none could be used."""
    peak_ground_velocity: float | None = None
    """m/s, likewise."""
    drifts: list[Drift] = []
    """Between neighbouring levels that have sensors."""
    drifts_by_storey: list[StoreyDrift] = []
    verdict: Verdict
    look_first: list[int] = []
    """The storeys to inspect, the likeliest to be badly damaged first."""
    level: Level | None = None
    """The worst state among `drifts_by_storey`; null if drift is unknown."""
    acceleration_level: Level | None = None
    """The worst floor's state of ceilings and services, by peak acceleration."""
    isolators: list[Travel] = []
    base_shears: list[BaseShear] = []
    estimator: Estimator | None = None
    """`pnode_neural` if a storey's network was trained on this event."""
    networks_pending: bool = False
    """A measured storey yielded, and the second stage, which trains its network, is yet to come."""
    evidence: list[str] = []
    """Sentences for the engineer, the deciding ones first."""
    storeys: list[int] = []
    """Where to inspect."""
    baseline: str | None = None
    ongoing: bool = False
    revision: int = 1
    """Counts the analyses of this event, as later or backfilled samples arrive."""
    before: Assessment | None = None
    during: Assessment | None = None
    after: Assessment | None = None
    histories: list[History] = []
    """In each direction, of the roof and of the storey that drifted most."""
    peaks: list[Peak] = []
    spectra: list[Spectrum] = []
    """Of the ground."""
    floor_spectra: list[Spectrum] = []
    """Of the strongest channel of each floor and direction."""
    frequencies: dict[Direction, list[float]] = {}
    """Hz: the lowest modes seen in this record alone, with no use of a baseline."""
    sensor_faults: list[SensorFault] = []
    """Among them, the channels that clipped."""
    dropouts: list[Dropout] = []
    notes: list[str] = []
    """What the figures leave out."""
    remarks: list[str] = []
    """How the event was cut from its record. They end `evidence` too."""
    spliced: bool = False
    """In the service: whether the stream broke off during it."""
    scales: dict[str, float] = {}
    """In the service: what turned each channel's values as sent into SI, at `start`."""

    @property
    def unplaced(self) -> list[Drift]:
        """The runs whose mean passed the limit, though none of their storeys is seen to."""
        over = {(row.direction, row.storey) for row in self.drifts_by_storey if row.exceeded}
        runs = [run for run in self.drifts if run.exceeded]
        return [run for run in runs if over.isdisjoint((run.direction, n) for n in run.storeys)]


def name_storeys(storeys: Iterable[int]) -> str:
    """As in "storey 2" or "storeys 1, 3-5"."""
    numbers = sorted(set(storeys))
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    labels = [storey_label([number for _, number in run]) for _, run in runs]
    return f"{'storey' if len(numbers) == 1 else 'storeys'} {', '.join(labels)}"


def start_at(look_first: Sequence[int]) -> str:
    """As in "Start at storeys 5, 2 and 8"; empty if there are none."""
    if not look_first:
        return ""
    *first, last = map(str, look_first[:_MOST_NAMED])
    return f"Start at storeys {', '.join(first)} and {last}" if first else f"Start at storey {last}"


def drift_percent(ratio: float) -> str:
    """As in "0.52%", with one more digit for a slight drift."""
    return f"{ratio:.2%}" if ratio >= 1e-3 else f"{ratio:.3%}"
