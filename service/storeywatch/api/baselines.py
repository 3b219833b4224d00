"""Baselines: uploading, commissioning in the background, review, activation and rollback."""

import uuid
from datetime import UTC, datetime
from typing import Annotated, Self

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, model_validator
from starlette.concurrency import run_in_threadpool

from storeywatch.api.alerts import Signed
from storeywatch.api.context import STRUCTURE, Building, Caller, Found, Id, remark
from storeywatch.api.samples import BINARY
from storeywatch.api.status import present
from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.summary import summarise
from storeywatch.domain.errors import ConflictError, NotFoundError
from storeywatch.domain.jobs import CommissionJob
from storeywatch.domain.limits import MAX_COMMISSION_SECONDS
from storeywatch.domain.results import Result
from storeywatch.domain.structure import ID_PATTERN
from storeywatch.store import commissions, findings, structures
from storeywatch.store.commissions import Commission
from storeywatch.store.overview import read_overviews
from storeywatch.store.structures import Activation, BaselineVersion

router = APIRouter(prefix=STRUCTURE, tags=["baselines"])

Seconds = Annotated[float, Field(ge=10, le=MAX_COMMISSION_SECONDS)]
EventId = Annotated[str, Field(pattern=ID_PATTERN)]


class Baselines(Result):
    active: str | None
    misfit: str | None
    """Why the active one no longer fits the structure."""
    baselines: list[BaselineVersion]
    activations: list[Activation]


class Commissions(Result):
    commissions: list[Commission]


class CommissionRequest(Signed):
    """Give one of `recent`, `record` and `events`."""

    recent: Seconds | None = None
    """The last so many seconds of samples."""
    record: Seconds | None = None
    """The next so many seconds of samples."""
    events: Annotated[list[EventId], Field(min_length=1, max_length=20)] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.recent, self.record, self.events)) != 1:
            raise ValueError("give one of `recent`, `record` and `events`")
        return self


@router.put("/baseline", openapi_extra={"requestBody": {"required": True, "content": BINARY}})
async def put_baseline(
    building: Building,
    caller: Caller,
    request: Request,
    note: Annotated[str, Query(max_length=2000)] = "",
    activate: bool = True,
) -> BaselineVersion:
    """The bytes of a baseline file. With `activate=false` it is only stored, to be reviewed."""
    file = await request.body()

    def store() -> BaselineVersion:
        baseline, signed = Baseline.from_bytes(file), remark(caller, note)
        version = BaselineVersion(
            id=baseline.id,
            created=signed,
            source="an uploaded file",
            summary=summarise(baseline).model_dump(mode="json"),
            structure=baseline.structure,
        )
        if activate:
            structures.activate(building.db, building.keys.id, version, signed, file)
        elif difference := building.structure.difference_from(version.structure):
            raise ConflictError(f"the baseline does not fit the structure: {difference}")
        else:
            building.db.many(structures.add_version(building.keys, version, file))
        return version

    return await run_in_threadpool(store)


@router.get("/baseline", response_class=Response)
def get_active_baseline(building: Building) -> Response:
    if building.config.baseline is None:
        raise NotFoundError(f"the structure {building.keys.id!r} has no active baseline")
    return get_baseline(building, building.config.baseline)


@router.get("/baselines")
def list_baselines(building: Building) -> Baselines:
    """Every version with what commissioning found, and every activation, newest first."""
    versions, activations = structures.list_versions(building.db, building.keys.id)
    config = building.config
    return Baselines(
        active=config.baseline, misfit=config.misfit, baselines=versions, activations=activations
    )


@router.get("/baselines/{baseline}", response_class=Response)
def get_baseline(building: Building, baseline: Id) -> Response:
    """The file, for `storeywatch assess` and `report`."""
    file = structures.read_baseline_file(building.db, building.keys.id, baseline)
    name = f'attachment; filename="{building.keys.id}-{baseline}.baseline"'
    return Response(file, 200, {"content-disposition": name}, "application/octet-stream")


@router.post("/baselines/{baseline}/activate")
def activate_baseline(
    building: Building, baseline: Id, caller: Caller, body: Signed | None = None
) -> Baselines:
    """Activating an earlier version rolls back."""
    db, id = building.db, building.keys.id
    version = structures.read_version(db, id, baseline)
    structures.activate(db, id, version, (body or Signed()).remark(caller))
    return list_baselines(Found(db, building.keys, structures.read_config(db, id)))


@router.post("/commissions", status_code=202)
def start_commission(building: Building, caller: Caller, body: CommissionRequest) -> Commission:
    """Learns a new version of the baseline. It is not used until it is activated."""
    if not all(each.is_over for each in commissions.read_all(building.db, building.keys)):
        raise ConflictError("this structure is being commissioned already; wait, or cancel that")
    job, source = _job(building, body)
    commission = Commission(id=job.id, source=source, requested=body.remark(caller))
    commissions.start(building.db, building.keys, commission, job)
    return commission


def _job(building: Found, body: CommissionRequest) -> tuple[CommissionJob, str]:
    id = uuid.uuid4().hex[:16]
    now = present(read_overviews(building.db, [building.keys.id])[0])
    if now is None:
        raise ConflictError("no samples have arrived yet; start the sensors first")
    if body.events:
        for event in body.events:
            findings.read_event(building.db, building.keys, event)
        events = tuple(dict.fromkeys(body.events))
        return CommissionJob(now, now, id, events=events), f"events {', '.join(events)}"
    since, until = now - (body.recent or 0.0), now + (body.record or 0.0)
    source = (
        f"{until - since:.0f} s from {datetime.fromtimestamp(since, UTC):%Y-%m-%d %H:%M:%S} UTC"
    )
    return CommissionJob(since, until, id, wait=body.record is not None), source


@router.get("/commissions")
def list_commissions(building: Building) -> Commissions:
    return Commissions(commissions=commissions.read_all(building.db, building.keys))


@router.get("/commissions/{commission}")
def get_commission(building: Building, commission: Id) -> Commission:
    return commissions.read(building.db, building.keys, commission)


@router.delete("/commissions/{commission}", status_code=202)
def cancel_commission(building: Building, commission: Id) -> Commission:
    found = commissions.read(building.db, building.keys, commission)
    commissions.cancel(building.db, building.keys, commission)
    return found
