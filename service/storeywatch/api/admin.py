"""Sessions and tokens."""

import time
import uuid
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Request, Response
from pydantic import Field, model_validator

from storeywatch.api.access import COOKIE, bearer_digest
from storeywatch.api.context import Caller, Id, Service
from storeywatch.domain.errors import ConflictError, NotFoundError
from storeywatch.domain.results import Result
from storeywatch.domain.schema import Schema
from storeywatch.domain.structure import ID_PATTERN
from storeywatch.store import tokens
from storeywatch.store.tokens import Grant

router = APIRouter(prefix="/v1", tags=["administration"])

StructureId = Annotated[str, Field(pattern=ID_PATTERN)]


class Session(Grant):
    protected: bool
    """False if the service has no token, and everyone on this machine is the administrator."""


class TokenRequest(Schema):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    role: Literal["operator", "read", "ingest"]
    structure: StructureId | None = None
    structures: Annotated[list[StructureId], Field(min_length=1, max_length=10_000)] | None = None

    @model_validator(mode="after")
    def _scoped(self) -> Self:
        if (self.role == "ingest") != (self.structure is not None):
            raise ValueError("an ingest token names its `structure`, and no other token does")
        if self.role == "ingest" and self.structures:
            raise ValueError("`structures` limits a reader or an operator, not an ingest token")
        return self


class IssuedToken(Grant):
    token: str
    """Shown this once."""


class Tokens(Result):
    tokens: list[Grant]


@router.get("/session")
def get_session(caller: Caller, service: Service) -> Session:
    return Session(**dict(caller), protected=service.settings.token is not None)


@router.post("/session")
def sign_in(caller: Caller, service: Service, request: Request, response: Response) -> Session:
    """Exchanges the bearer token for a cookie that scripts cannot read."""
    if service.settings.token and (digest := bearer_digest(request)):
        response.set_cookie(
            COOKIE,
            tokens.open_session(service.db, digest),
            max_age=tokens.SESSION_SECONDS,
            httponly=True,
            samesite="strict",
            secure=request.headers.get("origin", str(request.url)).startswith("https:"),
        )
    return get_session(caller, service)


@router.delete("/session", status_code=204)
def sign_out(service: Service, request: Request, response: Response) -> None:
    tokens.close_session(service.db, request.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")


@router.get("/tokens")
def list_tokens(service: Service) -> Tokens:
    grants = tokens.read_grants(service.db).values()
    return Tokens(tokens=sorted(grants, key=lambda grant: grant.created or 0.0))


@router.post("/tokens", status_code=201)
def issue_token(body: TokenRequest, service: Service) -> IssuedToken:
    if service.settings.token is None:
        raise ConflictError("the service checks no tokens until STOREYWATCH_TOKEN is set")
    grant = Grant(id=uuid.uuid4().hex[:16], created=time.time(), **dict(body))
    return IssuedToken(**dict(grant), token=tokens.issue(service.db, grant))


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(id: Id, service: Service) -> None:
    if not tokens.revoke(service.db, id):
        raise NotFoundError(f"there is no token with the id {id!r}")
    service.access.forget()
