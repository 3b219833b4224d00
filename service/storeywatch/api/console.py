"""What only the web console asks for."""

import tempfile
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from storeywatch.api.access import COOKIE
from storeywatch.api.context import Service
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.structure import Structure
from storeywatch.records import read_structure

router = APIRouter(include_in_schema=False)


@router.get("/static/needs-token")
async def needs_token(request: Request, service: Service) -> bool:
    """Whether to ask for a token at once: scripts cannot see the cookie. It is not checked here."""
    return service.settings.token is not None and COOKIE not in request.cookies


@router.post("/console/structure-file", response_model_exclude_none=True)
async def parse_structure_file(
    request: Request, format: Literal["yaml", "json"] = "yaml"
) -> Structure:
    """Reads the body as the commands read a structure file, and stores nothing."""
    return await run_in_threadpool(_parse, await request.body(), format)


def _parse(file: bytes, suffix: str) -> Structure:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"structure.{suffix}")
        path.write_bytes(file)
        try:
            return read_structure(path)
        except BadInputError as error:
            raise BadInputError(str(error).replace(str(path), "the file")) from error
