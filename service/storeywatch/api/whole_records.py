"""Uploaded files put together as the records that they are, and the withdrawal of one."""

from collections.abc import Sequence
from contextlib import suppress

from fastapi import APIRouter

from storeywatch.api.alerts import Signed
from storeywatch.api.context import STRUCTURE, Building, Caller, Found, Id, Page
from storeywatch.domain.earthquake import EventAction, EventDigest
from storeywatch.domain.errors import ConflictError, NotFoundError
from storeywatch.domain.event import Event
from storeywatch.domain.record import Record
from storeywatch.domain.results import Result
from storeywatch.domain.upload import Purpose, Upload
from storeywatch.store import earthquakes, findings, uploads
from storeywatch.store.database import atomic
from storeywatch.uploads.groups import Group

router = APIRouter(prefix=STRUCTURE, tags=["records"])


class WholeRecord(Result):
    files: list[Upload]
    """In the order of their arrival. They share a purpose and an event."""
    start: float | None
    end: float | None
    missing: list[str]
    """The structure's motion channels that none of them holds."""
    event: EventDigest | None


class WholeRecords(Result):
    records: list[WholeRecord]
    next: str | None


@router.get("/whole-records")
def list_whole_records(
    building: Building, page: Page, purpose: Purpose | None = None
) -> WholeRecords:
    """The newest first, by the time of their samples."""
    groups = [each for each in grouped(building) if purpose in (None, each[0].purpose)]
    shown, following = page.cut(groups[page.cursor : page.cursor + page.limit + 1])
    return WholeRecords(records=described(building, shown), next=following)


@router.post("/records/{record}/withdraw")
def withdraw_record(
    building: Building, record: Id, caller: Caller, body: Signed | None = None
) -> WholeRecord:
    """With the other files of its record. Its event leaves every list, and nothing is deleted."""
    db, keys, remark = building.db, building.keys, (body or Signed()).remark(caller)
    files = next((g for g in grouped(building) if any(each.id == record for each in g)), None)
    if files is None:
        raise NotFoundError(f"the structure {keys.id!r} has no record {record!r}")
    if files[0].state in ("refused", "withdrawn"):
        raise ConflictError(f"{files[0].name} has been {files[0].state} already")
    commands = []
    if files[0].purpose == "event":
        action = EventAction.on(_settled_event(building, files), "withdrawn", remark)
        commands = earthquakes.write_action(keys, action)
    files = [each.model_copy(update={"state": "withdrawn", "withdrawn": remark}) for each in files]
    db.one(*atomic(keys("meta"), commands + [c for f in files for c in uploads.write(keys, f)]))
    return described(building, [files])[0]


def _settled_event(building: Found, files: list[Upload]) -> Event:
    """An analysis that ended after the withdrawal would put the event back."""
    db, keys, id = building.db, building.keys, files[0].event or ""
    if building.structure.recording != "triggered" and min(each.revision for each in files) > 1:
        raise ConflictError("the stream recorded this event too, so it cannot be withdrawn")
    asked = [each.revision + 1 for each in earthquakes.read_actions(db, keys, id)]
    with suppress(NotFoundError):
        event = findings.read_event(db, keys, id)
        last = max([*asked, *(each.revision for each in files)])
        if event.revision >= last and not event.networks_pending:
            return event
    raise ConflictError("this record is still being judged; try again in a moment")


def grouped(building: Found) -> list[list[Upload]]:
    """The files of each record, the newest record first."""
    by_event: dict[str, list[Upload]] = {}
    loose: list[Group] = []
    for upload in sorted(uploads.read_all(building.db, building.keys), key=_time):
        if upload.event:
            by_event.setdefault(upload.event, []).append(upload)
        elif loose and _adds_channels(upload, loose[-1]):
            loose[-1].uploads.append(upload)
        else:
            loose.append(Group([upload]))
    groups = [*by_event.values(), *(group.uploads for group in loose)]
    ordered = [sorted(files, key=lambda upload: upload.received.time) for files in groups]
    return sorted(ordered, key=lambda files: _time(files[0]), reverse=True)


def _time(upload: Upload) -> float:
    return upload.received.time if upload.start is None else upload.start


def _adds_channels(upload: Upload, group: Group) -> bool:
    """Files that share no channel are matched by their times alone, so no samples are read."""
    first = group.uploads[0]
    alike = (upload.purpose, upload.state) == (first.purpose, first.state)
    apart = not any(set(upload.channels) & set(other.channels) for other in group.uploads)
    usable = alike and apart and upload.state != "refused"
    return usable and group.fitted(upload, lambda _: Record({})) is not None


def described(building: Found, groups: Sequence[list[Upload]]) -> list[WholeRecord]:
    id, names = building.keys.id, [channel.name for channel in building.structure.motion_channels]
    wanted = [event for files in groups if (event := files[0].event)]
    events = earthquakes.read_digests(building.db, {id: wanted})[id]
    records = []
    for files in groups:
        held, dated = {name for each in files for name in each.channels}, files[0].start is not None
        records.append(
            WholeRecord(
                files=files,
                start=Group(files).start if dated else None,
                end=Group(files).end if dated else None,
                missing=[name for name in names if name not in held],
                event=events.get(files[0].event or ""),
            )
        )
    return records
