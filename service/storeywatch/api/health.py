"""Whether the service is alive, and whether it is whole."""

import asyncio
from contextlib import suppress

from fastapi import APIRouter, Response

from storeywatch.api.context import Parts, Service
from storeywatch.api.errors import Problem
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.results import Result
from storeywatch.domain.settings import WORKER_ROLES
from storeywatch.store import processes

router = APIRouter(tags=["health"])

_BEAT_SECONDS = 1.5


async def keep_beating(parts: Parts) -> None:
    """The API's heartbeat. It comes from the event loop, so it stops if that hangs."""
    while True:
        with suppress(UnavailableError):
            await asyncio.to_thread(processes.beat, parts.db, parts.settings.worker_name("api"))
        await asyncio.sleep(_BEAT_SECONDS)


class Liveness(Result):
    status: str = "alive"


class Readiness(Result):
    ready: bool
    workers: dict[str, int]
    """Live processes of each role, on all hosts."""
    error: Problem | None = None


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def healthz() -> Liveness:
    return Liveness()


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", responses={503: {"model": Readiness}})
def readyz(service: Service, response: Response, full_ok: bool = False) -> Readiness:
    """503 while the store is away or full, or a worker that this `serve` runs is not.

    Workers on other hosts are only counted: this API can take samples without them. A load
    balancer should ask with `full_ok`, since a full store is mended through the API.
    """
    settings = service.settings
    live, problem = [], None
    try:
        live = processes.live_workers(service.db)
        own = [(role, each) for role, each in settings.processes() if role != "api"]
        if down := [role for role, each in own if each.worker_name(role) not in live]:
            problem = f"not running: {', '.join(dict.fromkeys(down))}"
        elif not full_ok and service.db.is_full():
            problem = "the store is full"
    except UnavailableError as error:
        problem = str(error)
    roles = [name.partition("/")[0] for name in live]
    if problem:
        response.status_code, response.headers["Retry-After"] = 503, "1"
    return Readiness(
        ready=problem is None,
        workers={role: roles.count(role) for role in (*WORKER_ROLES, *roles)},
        error=Problem(code="unavailable", message=problem) if problem else None,
    )
