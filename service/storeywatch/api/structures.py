"""Structures, their present state and their history."""

import math
import time
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from storeywatch.api.context import STRUCTURE, Building, Id, Service, Time, Visible
from storeywatch.api.drafts import slips
from storeywatch.api.events import analyse_rescaled_events
from storeywatch.api.status import (
    Damage,
    StructureStatus,
    damage_of,
    status_of,
)
from storeywatch.assessment.rollups import Rollup
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.inspection import Inspection, standing_decision
from storeywatch.domain.results import Assessment, Result
from storeywatch.domain.structure import Structure
from storeywatch.report.downloads import structure_file
from storeywatch.store import findings, structures, tokens
from storeywatch.store.inspections import read_inspections
from storeywatch.store.keys import structure_keys
from storeywatch.store.overview import read_overviews

router = APIRouter(tags=["structures"])


class Structures(Result):
    structures: list[Structure]


class Clock(Result):
    time: float
    """The server's wall clock."""
    newest_sample: float | None


class Assessments(Result):
    assessments: list[Assessment]
    next: str | None


class History(Result):
    rollups: list[Rollup]
    next: str | None


class Status(StructureStatus):
    decision: Inspection | None
    """The building's standing decision."""


@router.get("/v1/structures", response_model_exclude_none=True)
def list_structures(service: Service, ids: Visible) -> Structures:
    found = read_overviews(service.db, ids, missing_ok=True)
    return Structures(structures=[overview.config.structure for overview in found])


@router.put(STRUCTURE, response_model_exclude_none=True)
def put_structure(id: Id, structure: Structure, service: Service) -> Structure:
    if structure.id != id:
        raise BadInputError(f"the path names {id!r}, but the structure's id is {structure.id!r}")
    for slip in slips(structure):
        raise BadInputError(slip.message)
    structures.put_structure(service.db, structure)
    analyse_rescaled_events(service.db, id)
    return structure


@router.get(STRUCTURE, response_model_exclude_none=True)
def get_structure(building: Building) -> Structure:
    return building.structure


@router.get(STRUCTURE + "/structure.yaml", response_class=Response)
def get_structure_file(building: Building) -> Response:
    """The structure file, for the commands."""
    headers = {"content-disposition": f'attachment; filename="{building.keys.id}.yaml"'}
    return Response(structure_file(building.structure), 200, headers, "application/yaml")


@router.delete(STRUCTURE, status_code=204)
def delete_structure(building: Building, service: Service) -> None:
    """With all its samples, results and baselines. Only its files in the archive stay."""
    tokens.withdraw(building.db, building.keys.id)  # or they would reach a successor with its id
    service.access.forget()
    structures.delete_structure(building.db, building.keys)
    service.archive.set_aside(building.keys.id)


@router.get(STRUCTURE + "/status")
def get_status(id: Id, service: Service) -> Status:
    status = status_of(read_overviews(service.db, [id])[0], time.time())
    [log] = read_inspections(service.db, [structure_keys(id)])
    return Status(**dict(status), decision=standing_decision(log))


@router.get(STRUCTURE + "/clock")
def get_clock(id: Id, service: Service) -> Clock:
    """Where a sender should resume. An ingest token may read this."""
    marks = read_overviews(service.db, [id])[0].marks
    return Clock(time=time.time(), newest_sample=max(marks, default=None))


@router.get(STRUCTURE + "/damage")
def get_damage(id: Id, service: Service) -> Damage:
    """The assessment with the greatest `end`."""
    return damage_of(read_overviews(service.db, [id])[0], time.time())


def _span(start: float | None, end: float | None, cursor: float | None) -> tuple[float, float]:
    first = max((time for time in (start, cursor) if time is not None), default=-math.inf)
    return first, math.inf if end is None else end


Limit = Annotated[int, Query(ge=1, le=5000)]


@router.get(STRUCTURE + "/assessments")
def list_assessments(
    building: Building,
    start: Time = None,
    end: Time = None,
    cursor: Time = None,
    limit: Limit = 500,
    curves: bool = False,
) -> Assessments:
    """Those whose `end` lies in [start, end], oldest first."""
    span = _span(start, end, cursor)
    stored = findings.read_history(building.db, building.keys, "assessments", *span, limit + 1)
    found = [Assessment.model_validate_json(text) for text in stored]
    page = found[:limit] if curves else [findings.without_curves(each) for each in found[:limit]]
    return Assessments(assessments=page, next=repr(found[limit].end) if found[limit:] else None)


@router.get(STRUCTURE + "/history")
def get_history(
    building: Building,
    by: Literal["hours", "days"] = "hours",
    start: Time = None,
    end: Time = None,
    cursor: Time = None,
    limit: Limit = 5000,
) -> History:
    """Assessments summed up by UTC hour or day: those that start in [start, end], oldest first."""
    span = _span(start, end, cursor)
    stored = findings.read_history(building.db, building.keys, by, *span, limit + 1)
    found = [Rollup.model_validate_json(text) for text in stored]
    return History(rollups=found[:limit], next=repr(found[limit].start) if found[limit:] else None)
