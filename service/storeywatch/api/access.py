"""Who may do what. It is decided from the headers, before any route or body is looked at."""

import asyncio
import hmac
import ipaddress
import math
import re
import time
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from storeywatch.api.errors import ForbiddenError, UnauthorizedError
from storeywatch.domain.errors import UnavailableError
from storeywatch.store import tokens
from storeywatch.store.database import Database
from storeywatch.store.tokens import Grant

COOKIE = "storeywatch_session"
ADMINISTRATOR = Grant(id="administrator", name="administrator", role="admin")
_CACHE_SECONDS = 1.0
"""How long a token revoked on another API replica may still work on this one."""

_PUBLIC = re.compile(r"/|/healthz|/readyz|/static/.*")
_SECRET = re.compile(r"/v1/(tokens|receivers)(/.*)?", re.DOTALL)
_OPERATED = re.compile(r"/v1/structures/[^/]+/(alerts|silences|events/[^/]+/inspections)(/.*)?")
_STRUCTURE = re.compile(r"/v1/structures/([^/]+)(/.*)?", re.DOTALL)
_FILTERED = re.compile(
    r"/v1/(session|structures|fleet|alerts|alert-kinds|silences|earthquakes(/.*)?)|/openapi\.json"
)
"""Routes that a token limited to some structures may use, since they filter out the others."""


class _Tokens(NamedTuple):
    read: float
    """When their read began, by the monotonic clock."""
    grants: dict[bytes, Grant]
    """By digest."""
    ids: set[str]


class Access:
    def __init__(self, db: Database, token: str | None) -> None:
        self._db = db
        self._administrator = tokens.digest(token) if token else None
        self._reading: tuple[float, asyncio.Task[_Tokens]] | None = None
        """The last read of all tokens, and when it began."""
        self._known = _Tokens(-math.inf, {}, set())

    async def _current(self) -> _Tokens:
        """All callers share one read a second, however many tokens a fleet's senders hold."""
        now, reading = time.monotonic(), self._reading
        if reading is None or (reading[1].done() and now > reading[0] + _CACHE_SECONDS):
            reading = self._reading = now, asyncio.create_task(run_in_threadpool(self._read))
        self._known = await asyncio.shield(reading[1])
        return self._known

    def _read(self) -> _Tokens:
        began, grants = time.monotonic(), tokens.read_grants(self._db)
        return _Tokens(began, grants, {grant.id for grant in grants.values()})

    async def until_revoked(self, grant: Grant) -> None:
        """Returns once the token is gone."""
        began = time.monotonic()
        while True:
            await asyncio.sleep(_CACHE_SECONDS)
            with suppress(UnavailableError):
                if (known := await self._current()).read > began and grant.id not in known.ids:
                    return

    def forget(self) -> None:
        self._reading = None

    async def check(self, connection: HTTPConnection) -> Grant | None:
        """The caller's grant, or None on a public path; raises if it does not reach this far."""
        path, method = connection.scope["path"], connection.scope.get("method", "POST")
        if self._administrator is None:
            _require_loopback_host(connection)
        if method in ("GET", "HEAD") and _PUBLIC.fullmatch(path):
            return None
        grant = await self._identify(connection)
        if not _allows(grant, method, path):
            raise ForbiddenError(f"a token with the role {grant.role!r} may not do this")
        return grant

    async def _identify(self, connection: HTTPConnection) -> Grant:
        if self._administrator is None:
            _require_same_origin(connection)
            return ADMINISTRATOR
        digest = bearer_digest(connection)
        if digest is None and (cookie := connection.cookies.get(COOKIE)):
            _require_same_origin(connection)
            digest = await run_in_threadpool(tokens.session_token, self._db, cookie)
        if digest is None:
            raise UnauthorizedError("send a token as `Authorization: Bearer <token>`")
        if hmac.compare_digest(digest, self._administrator):
            return ADMINISTRATOR
        try:
            grants = (await self._current()).grants
            # One that is not among them may have been issued since.
            grant = grants.get(key := digest.encode()) or await run_in_threadpool(
                tokens.find, self._db, digest
            )
        except UnavailableError:
            cached = self._known.grants.get(digest.encode())
            if cached and connection.scope["path"] == "/metrics":
                return cached  # the reply can only say that the store is down
            raise
        if grant:
            return grants.setdefault(key, grant)
        raise UnauthorizedError("the token is unknown or revoked")


def bearer_digest(connection: HTTPConnection) -> str | None:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return tokens.digest(token.strip()) if scheme.lower() == "bearer" else None


def _allows(grant: Grant, method: str, path: str) -> bool:
    if grant.role == "admin":
        return True
    if grant.role == "ingest":
        own = f"/v1/structures/{grant.structure}"
        if method == "POST":
            return path in (f"{own}/samples", f"{own}/records")
        return method == "GET" and path in (own, f"{own}/clock")
    if grant.structures is not None:
        named = _STRUCTURE.fullmatch(path)
        if not (named[1] in grant.structures if named else _FILTERED.fullmatch(path)):
            return False
    if method in ("GET", "HEAD"):
        return not _SECRET.fullmatch(path)
    return path == "/v1/session" or (grant.role == "operator" and bool(_OPERATED.fullmatch(path)))


def _require_same_origin(connection: HTTPConnection) -> None:
    """Without a bearer token, any page open in the user's browser could act in their name."""
    origin = connection.headers.get("origin")
    if origin is not None and origin.partition("://")[2] != connection.headers.get("host"):
        raise ForbiddenError("requests from other web origins need a bearer token")


def _require_loopback_host(connection: HTTPConnection) -> None:
    """A page can point its own name at 127.0.0.1, and is then of the same origin."""
    try:
        host = urlsplit(f"//{connection.headers.get('host', '')}").hostname
        if host == "localhost" or ipaddress.ip_address(host or "").is_loopback:
            return
    except ValueError:
        pass
    raise ForbiddenError("with no token set, the service answers only as localhost")
