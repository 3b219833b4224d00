"""Receivers and the delivery log."""

import base64
import secrets
import time
from contextlib import closing
from dataclasses import replace
from typing import Annotated, Any, Self

from fastapi import APIRouter, Query
from pydantic import ValidationError

from storeywatch.alerts import coverage, delivery, services
from storeywatch.alerts.incidents import trial
from storeywatch.alerts.policy import Account, Review
from storeywatch.api.alerts import Kind
from storeywatch.api.context import Caller, Id, Parts, Service
from storeywatch.domain.alert import AlertKind, Severity
from storeywatch.domain.errors import BadInputError, ConflictError, NotFoundError, describe
from storeywatch.domain.jobs import Notification
from storeywatch.domain.receiver import (
    Delay,
    DeliveryAttempt,
    Format,
    Receiver,
    Route,
    ServiceUrl,
    weakness,
)
from storeywatch.domain.results import Result
from storeywatch.domain.schema import Schema
from storeywatch.domain.settings import ENVIRONMENT_RECEIVER
from storeywatch.store import outbox, receivers, structures
from storeywatch.store.buildings import read_buildings
from storeywatch.store.deliveries import DeliveryQueue

router = APIRouter(prefix="/v1", tags=["administration"])


class ReceiverChange(Schema):
    """What is left out stays as it is."""

    url: ServiceUrl = ""
    format: Format = "webhook"
    secret: str | None = None
    """A webhook with none is given one."""
    kinds: tuple[Kind, ...] = ()
    severities: tuple[Severity, ...] = ()
    structures: tuple[str, ...] = ()
    remind_after: Delay | None = None
    escalate_after: Delay | None = None
    felt: bool = False
    enabled: bool = True


class ReceiverRequest(ReceiverChange):
    """What is left out takes its default."""

    url: ServiceUrl


class ReceiverView(Result):
    name: str
    host: str | None
    """The host of its URL, since the rest may be a secret. For `apprise`, only the scheme."""
    reaches: list[str]
    """Its e-mail addresses and phone numbers; otherwise its service or host."""
    format: str
    kinds: tuple[AlertKind, ...]
    severities: tuple[Severity, ...]
    structures: tuple[str, ...]
    remind_after: float | None
    escalate_after: float | None
    felt: bool
    enabled: bool
    warnings: list[str]
    secret: str | None = None
    """Only in the reply that sets it."""

    @classmethod
    def of(cls, route: Route, ids: set[str], secret: str | None = None) -> Self:
        return cls(
            **route.receiver.model_dump(exclude={"url", "secret", "enabled"}),
            name=route.name,
            host=route.receiver.host,
            reaches=[recipient.label for recipient in delivery.recipients(route.receiver)],
            enabled=route.enabled,
            warnings=list(coverage.problems(route, ids, time.time())),
            secret=secret,
        )


class Receivers(Result):
    receivers: list[ReceiverView]
    warnings: list[str]
    """Critical alerts that nobody would hear of."""


class Deliveries(Result):
    deliveries: list[DeliveryAttempt]
    next: str | None


def _routes(service: Parts) -> dict[str, Route]:
    return receivers.read_routes(service.db, service.settings.webhook)


def _route(service: Parts, name: str) -> Route:
    if (route := _routes(service).get(name)) is None:
        raise NotFoundError(f"there is no receiver {name!r}")
    return route


def undeliverable(service: Parts, ids: list[str]) -> list[str]:
    """Sentences on the critical alerts of these structures that would reach nobody."""
    return coverage.uncovered(list(_routes(service).values()), ids)


@router.get("/receivers")
def list_receivers(service: Service) -> Receivers:
    routes, ids = list(_routes(service).values()), structures.list_structures(service.db)
    return Receivers(
        receivers=[ReceiverView.of(route, set(ids)) for route in routes],
        warnings=coverage.uncovered(routes, ids),
    )


@router.put("/receivers/{name}")
def put_receiver(name: Id, body: ReceiverRequest, service: Service) -> ReceiverView:
    """A new receiver hears at once of the alerts that are firing."""
    _check_editable(name)
    return _save(service, name, body.model_dump(), show_secret=True)


@router.patch("/receivers/{name}")
def edit_receiver(name: Id, body: ReceiverChange, service: Service) -> ReceiverView:
    change, route = body.model_dump(exclude_unset=True), _route(service, name)
    if name == ENVIRONMENT_RECEIVER and change == {"enabled": True}:
        receivers.put_receiver(service.db, name, None, anew=not route.enabled)
        return _saved(service, name, None)
    _check_editable(name)
    fields = route.receiver.model_dump(mode="json") | {"enabled": route.enabled} | change
    if "url" in change and route.health.gone:
        fields["enabled"] = change.get("enabled", True)
    return _save(service, name, fields, show_secret="secret" in change or not fields["secret"])


def _save(service: Parts, name: str, fields: dict[str, Any], show_secret: bool) -> ReceiverView:
    before = _routes(service).get(name)
    if fields["format"] == "webhook" and not fields["secret"]:
        fields["secret"] = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    try:
        receiver = Receiver.model_validate(fields | {"secret": fields["secret"] or None})
    except ValidationError as error:
        raise BadInputError(describe(error)) from error
    kept = before is not None and before.receiver.secret == receiver.secret
    if receiver.secret and not kept and (weak := weakness(receiver.secret)):
        raise BadInputError(f"secret: {weak}")
    if receiver.format == "apprise" and services.plugin_for(str(receiver.url)) is None:
        raise BadInputError(
            "url: Apprise knows no such service, or a part that it needs is missing. For e-mail, "
            "write mailtos://user:password@host?to=name@example.org"
        )
    anew = before is None or (receiver.enabled and not before.enabled)
    receivers.put_receiver(service.db, name, receiver, anew=anew)
    return _saved(service, name, receiver.secret if show_secret else None)


def _saved(service: Parts, name: str, secret: str | None) -> ReceiverView:
    ids = structures.list_structures(service.db)
    service.db.one(*DeliveryQueue(name).post([outbox.nudge()]))
    if (route := _routes(service).get(name)) is None:
        raise ConflictError(f"the receiver {name!r} was removed meanwhile")
    return ReceiverView.of(route, set(ids), secret)


def _check_editable(name: str) -> None:
    if name == ENVIRONMENT_RECEIVER:
        raise ConflictError(f"the receiver {name!r} is set by STOREYWATCH_WEBHOOK_URL")


@router.delete("/receivers/{name}", status_code=204)
def delete_receiver(name: Id, service: Service) -> None:
    _check_editable(name)
    if not receivers.delete_receiver(service.db, name):
        raise NotFoundError(f"there is no receiver {name!r}")
    DeliveryQueue(name).forget(service.db)


@router.post("/receivers/{name}/test")
def try_receiver(name: Id, service: Service, caller: Caller) -> Deliveries:
    """Sends one test to each of its recipients, now and only once, and says how each went."""
    db, route = service.db, _route(service, name)
    id = next(iter(route.receiver.structures), "")
    alert = trial(id, caller.name, time.time())
    change = Notification(alert.id, id, alert.model_dump_json(), alert.started)
    building = replace(read_buildings(db, {id: {}})[id], alerts={})
    receiver = route.receiver.model_copy(update={"format": "webhook"})  # a heartbeat wants none
    sender, parcels = delivery.Sender(service.settings.public_url), list[delivery.Parcel]()
    for recipient in delivery.recipients(route.receiver):
        owed = Review(Account([change]), receiver, building, alert.started).owed()
        parcels += sender.parcels(route, recipient, owed)
    with closing(sender):
        sent = delivery.send_all(parcels)
    rows = [
        delivery.log_row(
            route, x, x.messages[0], 1, "delivered" if got.delivered else "abandoned", got.detail
        )
        for x, got in sent
    ]
    db.many([receivers.log_attempt(row) for row in rows])
    health = delivery.health_after(route, [(x.recipient, got) for x, got in sent], time.time())
    receivers.write_health(db, name, health)
    db.one(*DeliveryQueue(name).post([outbox.nudge()]))  # what waits may now get through
    return Deliveries(deliveries=rows, next=None)


@router.get("/deliveries")
def list_deliveries(
    service: Service,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,15}-[0-9]{1,9}$")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Deliveries:
    """The last 10,000 messages, the most recently tried first."""
    found, following = receivers.read_log(service.db, cursor, limit)
    return Deliveries(deliveries=found, next=following)
