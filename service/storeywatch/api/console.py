"""What only the web console asks for."""

import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Request
from starlette.concurrency import run_in_threadpool

from storeywatch.api.access import COOKIE
from storeywatch.api.context import Service
from storeywatch.api.drafts import check_draft
from storeywatch.domain.errors import BadInputError, Mistake, NotFoundError
from storeywatch.domain.results import Result
from storeywatch.domain.structure import Structure
from storeywatch.records import read_structure
from storeywatch.store import structures
from storeywatch.store.database import Database

router = APIRouter(include_in_schema=False)


class StructureCheck(Result):
    mistakes: list[Mistake] = []
    misfit: str | None = None
    """Why saving would stop the active baseline from fitting."""


@router.get("/static/needs-token")
async def needs_token(request: Request, service: Service) -> bool:
    """Whether to ask for a token at once: scripts cannot see the cookie. It is not checked here."""
    return service.settings.token is not None and COOKIE not in request.cookies


@router.post("/console/structure-check")
def check_structure(draft: Annotated[dict[str, Any], Body()], service: Service) -> StructureCheck:
    """The errors that saving this structure would give. It stores nothing."""
    structure, mistakes = check_draft(draft)
    misfit = _new_misfit(service.db, structure) if structure else None
    return StructureCheck(mistakes=mistakes, misfit=misfit)


def _new_misfit(db: Database, structure: Structure) -> str | None:
    try:
        config = structures.read_config(db, structure.id)
    except NotFoundError:
        return None
    if config.baseline is None or config.misfit:
        return None
    version = structures.read_version(db, structure.id, config.baseline)
    return structure.difference_from(version.structure)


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
