"""A record file that a site handed in, and what became of it."""

from typing import Literal

from storeywatch.domain.alert import Remark
from storeywatch.domain.results import Result

Purpose = Literal["event", "commission", "test"]
"""To be judged; to learn the healthy building from; or only to show that the recorder works."""
Dating = Literal["file", "given", "guessed"]
"""Where the calendar times came from. A guess rests on when the file was named or written."""


class Upload(Result):
    id: str
    """Follows from the samples, so the same record in another wrapping has the same id."""
    name: str
    purpose: Purpose
    state: Literal["waiting", "stored", "refused", "withdrawn"]
    """`waiting` until it has an event. Only files in the watched folder are listed as `refused`."""
    received: Remark
    start: float | None = None
    end: float | None = None
    dating: Dating | None = None
    shift: float = 0.0
    """s added to the file's own times."""
    channels: list[str] = []
    samples: int = 0
    """Of all its channels."""
    event: str | None = None
    revision: int = 0
    """The first revision of that event to include it."""
    error: str | None = None
    notes: list[str] = []
    withdrawn: Remark | None = None
    repeat: bool = False
    """Only in the reply to an upload: these samples had come before, so nothing has changed."""
