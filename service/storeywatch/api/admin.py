"""Sessions, tokens, receivers and the delivery log."""

import base64
import secrets
import time
import uuid
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, model_validator

from storeywatch.api.access import COOKIE, bearer_digest
from storeywatch.api.context import Caller, Id, Service
from storeywatch.domain.alert import AlertKind, DeliveryAttempt, Receiver, Severity
from storeywatch.domain.errors import ConflictError, NotFoundError
from storeywatch.domain.results import Result
from storeywatch.domain.settings import ENVIRONMENT_RECEIVER
from storeywatch.domain.structure import ID_PATTERN, Schema
from storeywatch.store import outbox, tokens
from storeywatch.store.tokens import Grant

router = APIRouter(prefix="/v1", tags=["administration"])


class Session(Grant):
    protected: bool
    """False if the service has no token, and everyone on this machine is the administrator."""


class TokenRequest(Schema):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    role: Literal["operator", "read", "ingest"]
    structure: Annotated[str, Field(pattern=ID_PATTERN)] | None = None

    @model_validator(mode="after")
    def _scoped(self) -> Self:
        if (self.role == "ingest") != (self.structure is not None):
            raise ValueError("an ingest token names its `structure`, and no other token does")
        return self


class IssuedToken(Grant):
    token: str
    """Shown this once."""


class Tokens(Result):
    tokens: list[Grant]


class ReceiverRequest(Receiver):
    """A webhook with no `secret` is given one."""

    @model_validator(mode="before")
    @classmethod
    def _with_secret(cls, fields: Any) -> Any:
        if (
            isinstance(fields, dict)
            and not fields.get("secret")
            and fields.get("format") != "slack"
        ):
            return fields | {
                "secret": f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
            }
        return fields


class ReceiverView(Result):
    """Only the host of its URL: the rest may be a secret."""

    name: str
    host: str | None
    format: str
    kinds: tuple[AlertKind, ...]
    severities: tuple[Severity, ...]
    structures: tuple[str, ...]
    secret: str | None = None
    """Only in the reply that sets it."""

    @classmethod
    def of(cls, name: str, receiver: Receiver, secret: str | None = None) -> Self:
        fields = receiver.model_dump(exclude={"url", "secret"})
        return cls(name=name, host=receiver.url.host, secret=secret, **fields)


class Receivers(Result):
    receivers: list[ReceiverView]


class Deliveries(Result):
    deliveries: list[DeliveryAttempt]
    next: str | None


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


@router.get("/receivers")
def list_receivers(service: Service) -> Receivers:
    found = outbox.read_receivers(service.db)
    if service.settings.webhook:
        found[ENVIRONMENT_RECEIVER] = service.settings.webhook
    return Receivers(receivers=[ReceiverView.of(name, found[name]) for name in sorted(found)])


def _check_editable(name: str) -> None:
    if name == ENVIRONMENT_RECEIVER:
        raise ConflictError(f"the receiver {name!r} is set by STOREYWATCH_WEBHOOK_URL")


@router.put("/receivers/{name}")
def put_receiver(name: Id, receiver: ReceiverRequest, service: Service) -> ReceiverView:
    _check_editable(name)
    outbox.put_receiver(service.db, name, receiver)
    return ReceiverView.of(name, receiver, receiver.secret)


@router.delete("/receivers/{name}", status_code=204)
def delete_receiver(name: Id, service: Service) -> None:
    _check_editable(name)
    if not outbox.delete_receiver(service.db, name):
        raise NotFoundError(f"there is no receiver {name!r}")


@router.get("/deliveries")
def list_deliveries(
    service: Service,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,15}-[0-9]{1,9}$")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Deliveries:
    """The last 10,000 attempts, newest first."""
    found, following = outbox.read_log(service.db, cursor, limit)
    return Deliveries(deliveries=found, next=following)
