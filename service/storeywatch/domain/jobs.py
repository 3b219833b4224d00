"""What the roles hand to one another through the store. Times are sample time unless noted."""

from typing import Literal

from msgspec import Struct

Lane = Literal["urgent", "routine", "commission", "records"]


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


class EventJob(Struct, frozen=True, tag="event"):
    since: float
    until: float
    id: str
    start: float
    end: float
    ongoing: bool
    revision: int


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


Job = WindowJob | EventJob | CommissionJob | RecordJob


class Assessed(Struct, frozen=True, tag="assessed"):
    job: WindowJob
    assessment: str
    """JSON."""


class EventAnalysed(Struct, frozen=True, tag="event"):
    event: str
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


Message = RecordArrived | RecordRefused | Assessed | EventAnalysed | Reconfigured | AlertClosed
"""For a structure's predictor, in its place among the samples."""


class Notification(Struct, frozen=True):
    """A change of an alert, on its way to all receivers or, once routed, to one."""

    id: str
    structure: str
    alert: str
    """JSON."""
    created: float
    """By the wall clock."""
    follows: str | None = None
    """The id of the notification that must arrive first."""
    receiver: str | None = None
    routed: float = 0.0
    """By the wall clock."""
    attempts: int = 0
