"""What an engineer found in a building after an event. The service only keeps it."""

import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from storeywatch.domain.alert import Note, Remark
from storeywatch.domain.limits import MAX_STOREYS
from storeywatch.domain.results import Result
from storeywatch.domain.structure import Schema

Decision = Literal["inspected", "restricted_use", "unsafe"]
"""The three placards of the ATC-20 procedure."""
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

    @model_validator(mode="after")
    def _dated(self) -> Self:
        if self.decision and not self.date:
            raise ValueError("a decision needs the date of the inspection")
        return self


class Inspection(Result):
    """One saved version of the form. A later one for the same event replaces it."""

    event: str
    engineer: str
    decision: Decision | None
    date: datetime.date | None
    findings: list[StoreyFinding]
    note: str
    recorded: Remark
    """The token that saved it, and when."""
