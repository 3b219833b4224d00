"""What the roles hand to one another through the store. Times are sample time unless noted."""

from typing import Literal

from msgspec import Struct

Lane = Literal[
    "first", "urgent", "routine", "commission", "records", "networks", "offers", "designs"
]


class WindowJob(Struct, frozen=True, tag="window"):
    since: float
    """The earliest sample that the job reads; nothing later is trimmed while it waits."""
    start: float
    end: float
    queued: float
    """By the wall clock."""
    closing: bool = False
    """A gap or silence ends this window, so no other may follow it."""
    backfill: bool = False
    shaking: bool = False
    last_heard: bool = False
    """Its samples are old by their timestamps, yet no current ones have come since."""
    epoch: int = 0
    """How often the structure's time had been set back. Times compare only within an epoch."""


class EventJob(Struct, frozen=True, tag="event"):
    since: float
    until: float
    id: str
    start: float
    end: float
    ongoing: bool
    revision: int
    peak: float = 0.0
    """m/s², as the trigger saw it. A floor's counts as the ground motion that would cause it."""
    final: bool = True
    """False if another analysis will follow as more samples come."""
    last_heard: bool = False
    """As for a window."""
    spliced: bool = False
    """A clock went back during the shaking, so its record is not one motion."""
    later: str | None = None
    """JSON of an assessment, long after the shaking, that shows the stiffness back."""
    archived: bool = True
    """False in a result whose record could not be written."""
    remarks: tuple[str, ...] = ()
    """Sentences on an uploaded record, to follow the event's evidence."""

    @property
    def is_first_verdict(self) -> bool:
        """Whether nothing is known yet of a building that the trigger saw shaken."""
        return self.revision == 1 and self.peak > 0


class NetworkJob(Struct, frozen=True, tag="networks"):
    """The second stage of an event in which a storey may have yielded."""

    since: float
    analysis: EventJob
    event: str
    """JSON, as the first stage left it."""


class CommissionJob(Struct, frozen=True, tag="commission"):
    since: float
    until: float
    id: str
    wait: bool = False
    """Until the structure's clock has reached `until`."""
    events: tuple[str, ...] = ()
    """If there are any, their records are used instead of the span."""
    records: tuple[str, ...] = ()
    """Ids of uploaded records, which are used likewise."""


class RecordJob(Struct, frozen=True, tag="record"):
    """An uploaded record that is to become an event, or to join one."""

    since: float
    until: float
    id: str


class OfferJob(Struct, frozen=True, tag="offer"):
    """A harmless event, from which a new baseline may learn."""

    since: float
    until: float
    event: str
    faulty: tuple[str, ...]
    """Channels to leave out."""


class DesignJob(Struct, frozen=True, tag="design"):
    """The CSNNs of a structure that has only its masses and stiffnesses are to be trained."""

    design: str
    since: float = 0.0
    """It reads no samples."""


class TrendJob(Struct, frozen=True, tag="trend"):
    """The history has grown. One analysis answers all of these that wait."""

    since: float
    afresh: bool = False
    """Its past has changed too, so what was learnt from that is void."""


Job = (
    WindowJob | EventJob | NetworkJob | CommissionJob | RecordJob | OfferJob | TrendJob | DesignJob
)


class Assessed(Struct, frozen=True, tag="assessed"):
    job: WindowJob
    assessment: str
    """JSON."""


class EventAnalysed(Struct, frozen=True, tag="event"):
    event: str
    """JSON."""
    job: EventJob | None = None
    second_stage: bool = False
    """It completes a revision that was sent before, and is void if a later one has come."""


class TrendJudged(Struct, frozen=True, tag="trend"):
    trend: str
    """JSON."""


class Reconfigured(Struct, frozen=True, tag="reconfigured"):
    """The structure or its active baseline changed."""


class AlertClosed(Struct, frozen=True, tag="closed"):
    id: str
    remark: str
    """JSON."""


class RecordArrived(Struct, frozen=True, tag="record_arrived"):
    """A recorder delivered a readable record, so it is alive."""

    time: float
    """By the wall clock."""


class RecordRefused(Struct, frozen=True, tag="record_refused"):
    """A file in the watched folder could not be read, and has stopped changing."""

    name: str
    error: str


class Rerun(Struct, frozen=True, tag="rerun"):
    """Samples that differ from those stored for the same times."""

    block: bytes


class SetAside(Struct, frozen=True, tag="set_aside"):
    """Stands in for an entry of the stream on which the predictor keeps failing."""

    what: str


class HostTrouble(Struct, frozen=True, tag="host_trouble"):
    """From `serve`, which repeats one about a disk for as long as it lasts."""

    subject: Literal["disk", "repair"]
    summary: str
    stage: int = 0
    """A greater one is worse news."""


Message = (
    Assessed
    | EventAnalysed
    | TrendJudged
    | Reconfigured
    | AlertClosed
    | RecordArrived
    | RecordRefused
    | Rerun
    | SetAside
    | HostTrouble
)
"""For a structure's predictor, in its place among the samples."""


class Notification(Struct, frozen=True):
    """A change of an alert, on its way to the notification policy."""

    id: str
    structure: str
    alert: str
    """JSON; empty if it only asks what the structure's receivers are owed."""
    created: float
    """By the wall clock."""
