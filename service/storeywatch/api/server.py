"""The `api` role: the application, on uvicorn."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from storeywatch.api import (
    admin,
    alerts,
    baselines,
    console,
    earthquakes,
    events,
    fleet,
    health,
    history,
    metrics,
    receivers,
    records,
    reports,
    samples,
    setup,
    silences,
    structures,
    whole_records,
)
from storeywatch.api.access import Access
from storeywatch.api.context import Parts
from storeywatch.api.errors import ErrorReply, handle_errors
from storeywatch.api.gate import Gate
from storeywatch.domain import limits
from storeywatch.domain.settings import Settings
from storeywatch.store.archive import Archive
from storeywatch.store.migrations import open_store
from storeywatch.uploads.receiving import Reception

_CONSOLE = Path(__file__).parents[1] / "console"
_YOUNG_OBJECTS = 100_000
"""New objects before a collection: about what one reply about 1,000 buildings makes."""


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.batcher = samples.Batcher(app.state.parts.db)
    app.state.reception = Reception(app.state.parts.db, app.state.parts.archive)
    work = app.state.batcher.run(), health.keep_beating(app.state.parts)
    tasks = [asyncio.create_task(each) for each in work]
    yield
    for task in tasks:
        task.cancel()


def create_app(settings: Settings) -> FastAPI:
    app = FastAPI(
        title="storeywatch",
        version=version("storeywatch"),
        lifespan=_lifespan,
        docs_url=None,  # those pages load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": ErrorReply}, 503: {"model": ErrorReply}},
    )
    db = open_store(settings)
    access = Access(db, settings.token)
    app.state.parts = Parts(settings, db, Archive(settings.archive_dir), access)
    app.add_middleware(Gate, access=access, max_connections=settings.max_connections)
    handle_errors(app)
    for module in (samples, structures, baselines, alerts, events, admin, health, metrics, console):
        app.include_router(module.router)
    for module in (
        fleet,
        earthquakes,
        history,
        reports,
        records,
        whole_records,
        setup,
        receivers,
        silences,
    ):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=_CONSOLE))

    @app.head("/", include_in_schema=False)
    @app.get("/", include_in_schema=False)
    async def index() -> FileResponse:
        return FileResponse(_CONSOLE / "index.html")

    return app


def run(settings: Settings, listener: int) -> None:
    config = uvicorn.Config(
        create_app(settings),
        log_config=None,
        access_log=False,
        server_header=False,
        ws_max_size=limits.MAX_FRAME_BYTES,
        ws_per_message_deflate=False,  # it costs a third of the throughput
        ws_ping_timeout=None,  # a pong waits behind queued frames; TCP notices a dead sender
        timeout_graceful_shutdown=3,
    )
    gc.freeze()  # or a reply about a large fleet makes the collector walk every imported module
    gc.set_threshold(_YOUNG_OBJECTS)
    uvicorn.Server(config).run([socket.socket(fileno=listener)])
