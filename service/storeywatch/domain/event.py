"""What one spell of strong shaking did, as it appears in JSON. SI, and times in Unix seconds."""

from collections.abc import Iterable
from itertools import groupby
from typing import Literal

from storeywatch.domain.results import Assessment, Result, SensorFault, Side, storey_label
from storeywatch.domain.structure import Direction

Verdict = Literal["inspect", "no_change_seen", "cannot_tell"]
Level = Literal["none", "slight", "moderate", "extensive", "complete"]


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
    """Hz. Slower motion was filtered out; null where displacement was measured directly."""
    channels: list[str] = []
    at_least: bool = False
    """True if `peak_ratio` is only a lower bound."""
    estimated: bool = False
    """True if it rests on the roof's motion alone, or on a prediction for a failed sensor."""
    level: Level | None = None
    side: Side | None = None
    """The edge of the plan that drifted most; null if even or unknown."""
    yielded: bool | None = None
    residual: ResidualDrift | None = None
    loop: Loop | None = None
    energy: float | None = None
    """J dissipated; per kg of a floor if the structure gives no masses."""
    peak_shear: float | None = None
    """In the unit of the loop's shear. The first storey's is the base shear."""


class Peak(Result):
    """The greatest absolute acceleration of one channel."""

    channel: str
    level: int
    direction: Direction
    acceleration: float
    time: float
    at_least: bool = False
    """True if the channel clipped or missed part of the shaking."""


class Spectrum(Result):
    """The response spectrum of one ground channel."""

    channel: str
    direction: Direction
    damping: float
    periods: list[float]
    accelerations: list[float]
    """Pseudo-acceleration, one for each period."""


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
    drifts: list[Drift] = []
    verdict: Verdict
    level: Level | None = None
    """The worst storey's state by drift; null if drift is unknown."""
    isolators: list[Travel] = []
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
    peaks: list[Peak] = []
    spectra: list[Spectrum] = []
    frequencies: dict[Direction, list[float]] = {}
    """Hz: the lowest modes seen in this record alone, with no use of a baseline."""
    sensor_faults: list[SensorFault] = []
    """Among them, the channels that clipped."""
    dropouts: list[Dropout] = []
    notes: list[str] = []
    """What the figures leave out."""


def name_storeys(storeys: Iterable[int]) -> str:
    """As in "storey 2" or "storeys 1, 3-5"."""
    numbers = sorted(set(storeys))
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    labels = [storey_label([number for _, number in run]) for _, run in runs]
    return f"{'storey' if len(numbers) == 1 else 'storeys'} {', '.join(labels)}"


def drift_percent(ratio: float) -> str:
    """As in "0.52%", with one more digit for a slight drift."""
    return f"{ratio:.2%}" if ratio >= 1e-3 else f"{ratio:.3%}"
