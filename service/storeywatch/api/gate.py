"""What every request passes first: the limits and the access check."""

import asyncio
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from storeywatch.api.access import ADMINISTRATOR, Access
from storeywatch.api.errors import BusyError, UnauthorizedError, error_json, refusal
from storeywatch.domain import limits
from storeywatch.domain.errors import StoreywatchError, TooLargeError
from storeywatch.store.tokens import Grant

_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}
_BODY_LIMITS = {
    "samples": limits.MAX_FRAME_BYTES,
    "baseline": limits.MAX_BASELINE_BYTES,
    "history.csv": limits.MAX_HISTORY_BYTES,
    "records": limits.MAX_UPLOAD_BYTES,
    "stationxml": limits.MAX_STATIONXML_BYTES,
}


class Gate:
    def __init__(self, app: ASGIApp, access: Access, max_connections: int) -> None:
        self._app = app
        self._access = access
        self._most = max_connections
        self._open = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        most_bytes = _BODY_LIMITS.get(scope["path"].rpartition("/")[2], limits.MAX_DOCUMENT_BYTES)
        try:
            connection.state.grant = grant = await self._access.check(connection)
            if grant and self._open >= self._most:
                raise BusyError(f"the service takes {self._most} connections at once")
            _check_size(int(connection.headers.get("content-length", 0)), most_bytes)
        except StoreywatchError as error:
            await refusal(error, connection)(scope, receive, send)
            return
        if scope["type"] == "http":
            # Curl's default is a form.
            MutableHeaders(scope=scope)["content-type"] = "application/json"
            receive, send = _counted(receive, most_bytes), _hardened(send)
        watched = scope["type"] == "websocket" and grant is not None and grant is not ADMINISTRATOR
        guard = (
            asyncio.create_task(self._close_if_revoked(grant, send)) if grant and watched else None
        )
        self._open += 1
        try:
            await self._app(scope, receive, send)
        finally:
            self._open -= 1
            if guard:
                guard.cancel()

    async def _close_if_revoked(self, grant: Grant, send: Send) -> None:
        """A WebSocket that sends nothing is never checked again by its route."""
        await self._access.until_revoked(grant)
        revoked = error_json(UnauthorizedError.code, "the token is unknown or revoked")
        with suppress(OSError, RuntimeError):  # it has closed meanwhile
            await send({"type": "websocket.send", "text": revoked})
            await send({"type": "websocket.close", "code": 1008})


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise TooLargeError(f"the body is larger than this route's limit of {most >> 20} MiB")


def _counted(receive: Receive, most: int) -> Receive:
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size, most)
        return message

    return counted


def _hardened(send: Send) -> Send:
    async def hardened(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(_HEADERS)
        await send(message)

    return hardened
