"""Record files that a site hands in, and the StationXML that describes its streams."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from storeywatch.api.context import STRUCTURE, Building, Caller, Id, Page, Time, remark
from storeywatch.api.samples import BINARY
from storeywatch.domain.epoch import Epoch
from storeywatch.domain.errors import BadInputError, UnavailableError
from storeywatch.domain.results import Result
from storeywatch.domain.units import TimeUnit
from storeywatch.domain.upload import Purpose, Upload
from storeywatch.records.reading import MAX_RATE
from storeywatch.records.streams import disagreements
from storeywatch.store import stations, uploads
from storeywatch.uploads.reading import IncomingFile
from storeywatch.uploads.receiving import Reception

router = APIRouter(prefix=STRUCTURE, tags=["records"])

_FILE = {"requestBody": {"required": True, "content": BINARY}}


class Records(Result):
    records: list[Upload]
    next: str | None


class Stations(Result):
    epochs: list[Epoch]
    notes: list[str]
    """Where they disagree with the structure."""


@asynccontextmanager
async def _body_as_file(request: Request) -> AsyncIterator[Path]:
    try:
        with tempfile.NamedTemporaryFile() as file:
            sink = anyio.wrap_file(file.file)
            async for chunk in request.stream():
                await sink.write(chunk)
            await sink.flush()
            yield Path(file.name)
    except ClientDisconnect as error:
        raise BadInputError("the connection ended before the file did") from error
    except OSError as error:
        raise UnavailableError(f"cannot hold the file: {error.strerror}") from error


@router.post("/records", status_code=202, openapi_extra=_FILE)
async def post_record(
    building: Building,
    caller: Caller,
    request: Request,
    name: Annotated[str, Query(min_length=1, max_length=300)] = "record",
    start: Time = None,
    rate: Annotated[float | None, Query(ge=1e-6, le=MAX_RATE)] = None,
    time_unit: TimeUnit | None = None,
    purpose: Purpose = "event",
) -> Upload:
    """The bytes of any record that the commands read. Sending it again changes nothing.

    `start`, `rate` and `time_unit` serve only where the file does not say.
    """
    reception: Reception = request.app.state.reception
    label = "".join(letter if letter.isprintable() else "?" for letter in name)
    async with _body_as_file(request) as path:
        incoming = IncomingFile(path, label, purpose, remark(caller, ""), start, rate, time_unit)
        return await reception.take_record(building.structure, incoming)


@router.get("/records")
def list_records(building: Building, page: Page) -> Records:
    """The last to be received first."""
    found = uploads.list_uploads(building.db, building.keys, page.cursor, page.limit + 1)
    shown, following = page.cut(found)
    return Records(records=shown, next=following)


@router.get("/records/{record}")
def get_upload(building: Building, record: Id) -> Upload:
    return uploads.read(building.db, building.keys, record)


@router.put("/stationxml", openapi_extra=_FILE)
async def put_stationxml(building: Building, request: Request) -> Stations:
    """Replaces what is known of the streams that the file describes, and keeps the others."""
    reception: Reception = request.app.state.reception
    async with _body_as_file(request) as path:
        await reception.take_stationxml(building.structure, path, "the body")
    return await run_in_threadpool(get_stationxml, building)


@router.get("/stationxml")
def get_stationxml(building: Building) -> Stations:
    epochs = stations.read_epochs(building.db, building.keys)
    return Stations(epochs=epochs, notes=disagreements(building.structure, epochs))


@router.delete("/stationxml", status_code=204)
def delete_stationxml(building: Building) -> None:
    stations.delete_epochs(building.db, building.keys)
