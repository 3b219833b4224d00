"""Samples in, over REST and WebSocket, and a channel's series out."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated

import numpy as np
import orjson
from fastapi import APIRouter, Query, Request, Response, WebSocket, WebSocketDisconnect
from pydantic import BaseModel

from storeywatch.api.context import STRUCTURE, Building, Id, Time, parts_of
from storeywatch.api.errors import ForbiddenError, UnauthorizedError, error_json
from storeywatch.domain.errors import NotFoundError, StoreywatchError
from storeywatch.domain.limits import MAX_PAGE_ROWS
from storeywatch.domain.record import si_factor
from storeywatch.domain.units import UNITS
from storeywatch.store import blocks
from storeywatch.store.database import Database
from storeywatch.store.ingest import Intake, Outcome, Receipt

router = APIRouter(prefix=STRUCTURE, tags=["samples"])

_BATCH_BYTES = 2**20
_FRAME_OVERHEAD = 2**10
"""Bytes counted for each frame read ahead, which bounds the number of tiny ones."""
_PAUSE_A_SENDER = 1e-4
"""s between writes for each structure that is sending. It is less than one frame's work, so it
holds back no sender that waits for its replies."""
_LONGEST_PAUSE = 0.02
"""s. A fleet of 500 then shares each fsync, and each wake of the store, among ten frames."""
_SENDING_SECONDS = 2.0
_FRAME = {
    "type": "object",
    "required": ["channels"],
    "additionalProperties": False,
    "properties": {
        "time": {"type": "array", "items": {"type": "number"}},
        "start": {"type": "number"},
        "rate": {"type": "number"},
        "channels": {
            "type": "object",
            "additionalProperties": {"type": "array", "items": {"type": ["number", "null"]}},
        },
    },
}
BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class Batcher:
    """Stores together the frames that arrive between two writes, so that they share an fsync."""

    def __init__(self, db: Database) -> None:
        self._intake = Intake(db)
        self._thread = ThreadPoolExecutor(1, "intake")
        self._waiting: asyncio.Queue[tuple[str, bytes | str, asyncio.Future[Outcome]]]
        self._waiting = asyncio.Queue()

    def submit(self, id: str, data: bytes | str) -> asyncio.Future[Outcome]:
        done: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting.put_nowait((id, data, done))
        return done

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        senders, counted, pause, due = set[str](), time.monotonic(), 0.0, 0.0
        while True:
            batch = [await self._waiting.get()]
            if (wait := due - time.monotonic()) > 1e-3:  # the loop's timers are no finer
                await asyncio.sleep(wait)
            size = len(batch[0][1])
            while size < _BATCH_BYTES and not self._waiting.empty():
                batch.append(self._waiting.get_nowait())
                size += len(batch[-1][1])
            sent = [(id, data) for id, data, _ in batch]
            senders.update(id for id, _ in sent)
            if (now := time.monotonic()) > counted + _SENDING_SECONDS:
                pause = min(_PAUSE_A_SENDER * len(senders), _LONGEST_PAUSE)
                senders, counted = set(), now
            due = now + pause if self._waiting.empty() else now
            outcomes = await loop.run_in_executor(self._thread, self._intake.store, sent)
            for (_, _, done), outcome in zip(batch, outcomes, strict=True):
                if not done.cancelled():
                    done.set_result(outcome)


def _reply(outcome: Outcome) -> str:
    if isinstance(outcome, Receipt):
        return f'{{"accepted":{outcome.accepted},"duplicates":{outcome.duplicates}}}'
    return error_json(outcome.code, str(outcome))


@router.post(
    "/samples",
    status_code=202,
    response_model=Receipt,
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": _FRAME}, **BINARY},
        }
    },
)
async def post_samples(id: Id, request: Request) -> Response:
    """One frame, as JSON or binary. The reply comes once it is durable."""
    outcome = await request.app.state.batcher.submit(id, await request.body())
    if isinstance(outcome, StoreywatchError):
        raise outcome
    return Response(_reply(outcome), 202, media_type="application/json")


@router.websocket("/samples")
async def stream_samples(socket: WebSocket) -> None:
    """Reads ahead of its replies, so that frames sent without waiting are stored together."""
    id, access = socket.path_params["id"], (await parts_of(socket)).access
    await socket.accept()
    replies: asyncio.Queue[asyncio.Future[Outcome]] = asyncio.Queue()
    replying = asyncio.create_task(_send_replies(socket, replies))
    ahead = 0
    try:
        while (message := await socket.receive())["type"] == "websocket.receive":
            data = message.get("text") or message.get("bytes") or b""
            try:
                await access.check(socket)  # the token may have been revoked since
            except StoreywatchError as error:
                await replies.join()
                with suppress(WebSocketDisconnect):
                    await socket.send_text(_reply(error))
                    if isinstance(error, UnauthorizedError | ForbiddenError):
                        await socket.close(1008)
                        return
                continue
            replies.put_nowait(socket.app.state.batcher.submit(id, data))
            ahead += len(data) + _FRAME_OVERHEAD
            if ahead >= _BATCH_BYTES:
                await replies.join()
                ahead = 0
    finally:
        replying.cancel()


async def _send_replies(socket: WebSocket, replies: asyncio.Queue[asyncio.Future[Outcome]]) -> None:
    while True:
        outcome = await (await replies.get())
        with suppress(WebSocketDisconnect, RuntimeError):  # the sender has gone
            await socket.send_text(_reply(outcome))
        replies.task_done()


class SeriesPage(BaseModel):
    time: list[float]
    measured: list[float]
    predicted: list[float | None]
    over_range: list[int]
    """The rows beyond the sensor's `range`."""
    next: str | None


@router.get("/channels/{name:path}/series", response_model=SeriesPage)
def get_series(
    building: Building,
    name: str,
    start: Time = None,
    end: Time = None,
    cursor: Time = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_ROWS)] = MAX_PAGE_ROWS,
) -> Response:
    """The samples in [start, end) in SI, each beside its prediction."""
    try:
        channel = building.structure.channel(name)
    except KeyError:
        raise NotFoundError(f"the structure has no channel {name!r}") from None
    first = max((time for time in (start, cursor) if time is not None), default=-math.inf)
    last = math.inf if end is None else end
    found = blocks.read_page(building.db, building.keys, name, first, last, limit + 1)
    following = float(found.time[limit]) if len(found) > limit else None
    page = found.between(-math.inf, math.inf if following is None else following)
    measured = page.values * si_factor(channel, page.time)
    full_scale = (channel.range or math.inf) * UNITS[channel.unit][1]
    body = {
        "time": np.ascontiguousarray(page.time),
        "measured": measured,
        "predicted": measured
        - blocks.read_residuals(building.db, building.keys, name, page).values,
        "over_range": np.flatnonzero(np.abs(measured) > full_scale),
        "next": None if following is None else repr(following),
    }
    return Response(
        orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json"
    )
