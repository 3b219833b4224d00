"""What an engineer found in a building after an event. The service only keeps it."""

import datetime
from collections.abc import Sequence
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, StringConstraints, field_validator, model_validator

from storeywatch.domain.alert import Note, Remark
from storeywatch.domain.earthquake import EventDigest
from storeywatch.domain.limits import MAX_STOREYS
from storeywatch.domain.results import Result
from storeywatch.domain.schema import Schema

Decision = Literal["inspected", "restricted_use", "unsafe"]
"""The three placards of the ATC-20 procedure, the strictest last."""
DECISIONS: dict[Decision, str] = {
    "inspected": "Inspected",
    "restricted_use": "Restricted use",
    "unsafe": "Unsafe",
}


class StoreyFinding(Schema):
    storey: Annotated[int, Field(ge=1, le=MAX_STOREYS)]
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class InspectionForm(Schema):
    engineer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    decision: Decision | None = None
    """Null while the engineer is on the way or still looking."""
    date: datetime.date | None = None
    """Of the inspection, as the engineer states it."""
    findings: Annotated[tuple[StoreyFinding, ...], Field(max_length=MAX_STOREYS)] = ()
    note: Note = ""

    @field_validator("date")
    @classmethod
    def _not_ahead(cls, date: datetime.date | None) -> datetime.date | None:
        """East of Greenwich it may be tomorrow already."""
        if date and date > datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days=1):
            raise ValueError(f"{date} is in the future")
        return date

    @model_validator(mode="after")
    def _dated(self) -> Self:
        if self.decision and not self.date:
            raise ValueError("a decision needs the date of the inspection")
        return self


class Inspection(Result):
    """One saved version of the form. Only the same engineer's next one for its event revises it."""

    event: str
    joined: list[str] = []
    """Other inspected events that had become part of that one when this was saved."""
    engineer: str
    decision: Decision | None
    date: datetime.date | None
    findings: list[StoreyFinding]
    note: str
    recorded: Remark
    """The token that saved it, and when."""

    @property
    def made(self) -> tuple[datetime.date, float]:
        """Sorts inspections by their date, and those of one day by when they were saved."""
        saved = datetime.datetime.fromtimestamp(self.recorded.time, datetime.UTC).date()
        return min(self.date or saved, saved), self.recorded.time

    def replaces(self, other: "Inspection") -> bool:
        """Whether it was made later, and after shaking that is no older. Ids sort by time."""
        return self.made > other.made and max([self.event, *self.joined]) >= other.event


class Inspections(Result):
    """What people have saved about one event."""

    inspections: list[Inspection]
    """Every version, newest first."""
    in_force: list[Inspection]
    """Those that their engineer has not revised."""
    standing: Inspection | None
    """The building's decision, which may have been made after another event."""

    @classmethod
    def of(cls, event: EventDigest, log: Sequence[Inspection]) -> Self:
        """`log` is all of the building's, newest first."""
        return cls(
            inspections=[each for each in log if event.includes(each.event)],
            in_force=[each for each in in_force(log) if event.includes(each.event)],
            standing=standing_decision(log),
        )


def in_force(log: Sequence[Inspection]) -> list[Inspection]:
    """Each engineer's last version for each event. Both lists are newest first."""
    revised: set[tuple[str, str]] = set()
    kept = []
    for each in log:
        engineer = each.engineer.casefold()
        if (engineer, each.event) not in revised:
            kept.append(each)
        revised.update((engineer, event) for event in (each.event, *each.joined))
    return kept


def standing_decision(log: Sequence[Inspection]) -> Inspection | None:
    """The strictest decision in force that no other replaces.

    It follows from the log alone, so nothing that happens to the events can change it.
    """
    decided = [each for each in in_force(log) if each.decision]
    left = [each for each in decided if not any(other.replaces(each) for other in decided)]
    strictness = get_args(Decision).index
    return max(left, key=lambda each: (strictness(each.decision), each.made), default=None)
