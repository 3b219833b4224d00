"""Baselines: uploading, commissioning in the background, review, activation and rollback."""

import time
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
from storeywatch.commissioning.commission import without_mode
from storeywatch.commissioning.summary import summarise
from storeywatch.domain.alert import Remark
from storeywatch.domain.errors import BadInputError, ConflictError, NotFoundError, TooLargeError
from storeywatch.domain.jobs import CommissionJob
from storeywatch.domain.limits import MAX_COMMISSION_SECONDS, MAX_UPLOAD_SAMPLES
from storeywatch.domain.results import Result
from storeywatch.domain.structure import ID_PATTERN
from storeywatch.records.matching import listed
from storeywatch.store import commissions, findings, structures, uploads
from storeywatch.store.commissions import Commission
from storeywatch.store.offers import standing_offer
from storeywatch.store.overview import read_overviews
from storeywatch.store.structures import Activation, BaselineVersion

router = APIRouter(prefix=STRUCTURE, tags=["baselines"])

_LATEST_OFFERS = 20
"""The newest versions, among which a standing offer is looked for."""

Seconds = Annotated[float, Field(ge=10, le=MAX_COMMISSION_SECONDS)]
Cursor = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int | None, Query(ge=1, le=1000)]
EventId = Annotated[str, Field(pattern=ID_PATTERN)]


class Baselines(Result):
    active: str | None
    misfit: str | None
    """Why the active one no longer fits the structure."""
    offered: str | None
    """A version that has learnt from a harmless earthquake, and waits to be activated."""
    baselines: list[BaselineVersion]
    activations: list[Activation]
    next: str | None
    current: list[BaselineVersion]
    """The offered and the active version, if they are not on this page."""
    activated: list[str]
    """Those of the versions given that have ever been active."""
    misfits: dict[str, str]
    """Why each of them that cannot be activated does not fit the structure."""


class Commissions(Result):
    commissions: list[Commission]


class CommissionRequest(Signed):
    """Give one of `recent`, `record`, `events` and `records`."""

    recent: Seconds | None = None
    """The last so many seconds of samples."""
    record: Seconds | None = None
    """The next so many seconds of samples."""
    events: Annotated[list[EventId], Field(min_length=1, max_length=20)] | None = None
    records: Annotated[list[EventId], Field(min_length=1, max_length=1000)] | None = None
    """Ids of uploaded records. The files of one record, such as one a channel, are joined."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = self.recent, self.record, self.events, self.records
        if sum(source is not None for source in sources) != 1:
            raise ValueError("give one of `recent`, `record`, `events` and `records`")
        return self


class ActivationRequest(Signed):
    accept_warnings: bool = False
    """Without it, a version that has warnings is refused, and the error lists them."""


def _version(building: Found, baseline: Baseline, created: Remark, source: str) -> BaselineVersion:
    summary = summarise(baseline).model_dump(mode="json")
    if baseline.structure.id != building.keys.id:
        foreign = f"It was learnt on another building, {baseline.structure.id!r}."
        summary["warnings"] = [*summary.get("warnings", ()), foreign]
    return BaselineVersion(
        id=baseline.id,
        created=created,
        source=source,
        summary=summary,
        structure=baseline.structure,
    )


def _check_warnings(version: BaselineVersion, accepted: bool) -> None:
    if version.warnings and not accepted:
        raise ConflictError(
            f"baseline {version.id} has warnings; to activate it all the same, set "
            f"`accept_warnings`. {' '.join(version.warnings)}"
        )


@router.put("/baseline", openapi_extra={"requestBody": {"required": True, "content": BINARY}})
async def put_baseline(
    building: Building,
    caller: Caller,
    request: Request,
    note: Annotated[str, Query(max_length=2000)] = "",
    activate: bool = True,
    accept_warnings: bool = False,
) -> BaselineVersion:
    """The bytes of a baseline file. With `activate=false` it is only stored, to be reviewed."""
    file = await request.body()

    def store() -> BaselineVersion:
        baseline, signed = Baseline.from_bytes(file), remark(caller, note)
        version = _version(building, baseline, signed, "an uploaded file")
        if difference := building.structure.difference_from(version.structure):
            raise ConflictError(f"the baseline does not fit the structure: {difference}")
        if activate:
            _check_warnings(version, accept_warnings)
            structures.activate(building.db, building.keys.id, version, signed, file)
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
def list_baselines(building: Building, cursor: Cursor = 0, limit: Limit = None) -> Baselines:
    """Versions with what they learnt, and activations, newest first. With no `limit`, all."""
    db, id, config = building.db, building.keys.id, building.config
    versions, activations = structures.list_versions(db, id, cursor, limit and limit + 1)
    end = None if limit is None else cursor + limit
    more = limit is not None and max(len(versions), len(activations) - cursor) > limit
    newest, _ = structures.list_versions(db, id, 0, _LATEST_OFFERS)
    offer = standing_offer(db, config, newest, activations)
    page = versions[:limit]
    wanted = {offer.id if offer else None, config.baseline} - {each.id for each in page}
    current = [structures.read_version(db, id, each) for each in sorted(filter(None, wanted))]
    given = {each.id: building.structure.difference_from(each.structure) for each in page + current}
    return Baselines(
        active=config.baseline,
        misfit=config.misfit,
        offered=offer.id if offer else None,
        baselines=page,
        activations=activations[cursor:end],
        next=str(end) if more else None,
        current=current,
        activated=sorted(given.keys() & {each.baseline for each in activations}),
        misfits={version: misfit for version, misfit in given.items() if misfit},
    )


@router.get("/baselines/{baseline}", response_class=Response)
def get_baseline(building: Building, baseline: Id) -> Response:
    """The file, for `storeywatch assess` and `report`."""
    file = structures.read_baseline_file(building.db, building.keys.id, baseline)
    name = f'attachment; filename="{building.keys.id}-{baseline}.baseline"'
    return Response(file, 200, {"content-disposition": name}, "application/octet-stream")


@router.post("/baselines/{baseline}/activate")
def activate_baseline(
    building: Building,
    baseline: Id,
    caller: Caller,
    body: ActivationRequest | None = None,
    limit: Limit = None,
) -> Baselines:
    """Activating an earlier version rolls back. The reply is as for `GET S/baselines`."""
    db, id = building.db, building.keys.id
    version = structures.read_version(db, id, baseline)
    if baseline != building.config.baseline:  # or it only declines an offer
        _check_warnings(version, bool(body and body.accept_warnings))
    structures.activate(db, id, version, (body or Signed()).remark(caller))
    return list_baselines(Found(db, building.keys, structures.read_config(db, id)), 0, limit)


@router.post("/baselines/{baseline}/without-mode/{number}", status_code=201)
def drop_mode(
    building: Building, baseline: Id, number: int, caller: Caller, body: Signed | None = None
) -> BaselineVersion:
    """A new version, not yet active, without a mode. They count from 1, as in the summary."""
    file = structures.read_baseline_file(building.db, building.keys.id, baseline)
    reduced = without_mode(Baseline.from_bytes(file), number)
    source = f"baseline {baseline} without mode {number}"
    version = _version(building, reduced, (body or Signed()).remark(caller), source)
    building.db.many(structures.add_version(building.keys, version, reduced.to_bytes()))
    return version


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
    # A job keeps stored samples from `since` on, so a job that needs none gives the present time.
    idle = time.time() if now is None else now
    if body.records:
        records = tuple(dict.fromkeys(body.records))
        return CommissionJob(idle, idle, id, records=records), _describe_uploads(building, records)
    if body.events:
        for event in body.events:
            findings.read_event(building.db, building.keys, event)
        events = tuple(dict.fromkeys(body.events))
        return CommissionJob(idle, idle, id, events=events), f"events {', '.join(events)}"
    if now is None:
        raise ConflictError("no samples have arrived yet; start the sensors, or upload records")
    since, until = now - (body.recent or 0.0), now + (body.record or 0.0)
    source = (
        f"{until - since:.0f} s from {datetime.fromtimestamp(since, UTC):%Y-%m-%d %H:%M:%S} UTC"
    )
    return CommissionJob(since, until, id, wait=body.record is not None), source


def _describe_uploads(building: Found, ids: tuple[str, ...]) -> str:
    """Raises unless the service can commission from them."""
    found = [uploads.read(building.db, building.keys, id) for id in ids]
    for upload in found:
        if (gone := upload.state in ("refused", "withdrawn")) or upload.purpose == "test":
            why = f"was {upload.state}" if gone else "is a test, whose samples are not kept"
            raise BadInputError(f"the record {upload.name} {why}")
    if sum(upload.samples for upload in found) > MAX_UPLOAD_SAMPLES:
        raise TooLargeError(f"those records hold over {MAX_UPLOAD_SAMPLES:,} samples; choose fewer")
    return f"records {listed([upload.name for upload in found])}"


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
