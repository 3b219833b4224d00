"""Receivers, their state, and the log of what was sent to them."""

import base64
import binascii
import hashlib
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, HttpUrl, field_validator, model_validator
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from storeywatch.domain.alert import Alert, AlertKind, Severity
from storeywatch.domain.results import Result
from storeywatch.domain.schema import Schema

Format = Literal["webhook", "slack", "apprise", "heartbeat"]
Outcome = Literal["delivered", "retrying", "abandoned", "dropped"]
"""`dropped` is a message that failed, and was no longer called for at its next attempt."""
Delay = Annotated[float, Field(ge=1, le=86_400)]
ServiceUrl = Annotated[str, Field(max_length=2083)]
_SHORTEST_SECRET = 24
"""Bytes, as Standard Webhooks asks."""
_FAILURES = 3
"""Attempts in a row after which a recipient counts as failing."""
_MAKE_ONE = "whsec_$(openssl rand -base64 32)"


class Receiver(Schema):
    """Where notifications go. An empty filter lets everything through."""

    url: Annotated[HttpUrl | ServiceUrl, Field(union_mode="left_to_right")]
    format: Format = "webhook"
    secret: Annotated[str, Field(max_length=200)] | None = None
    kinds: tuple[AlertKind, ...] = ()
    severities: tuple[Severity, ...] = ()
    structures: tuple[str, ...] = ()
    remind_after: Delay | None = None
    """s between reminders of a critical alert that nobody acknowledges."""
    escalate_after: Delay | None = None
    """It hears only of critical alerts that nobody has acknowledged for this many seconds."""
    felt: bool = False
    """It also hears of earthquakes after which no change was seen."""
    enabled: bool = True

    @field_validator("secret")
    @classmethod
    def _can_sign(cls, secret: str | None) -> str | None:
        try:
            if secret is not None:
                Webhook(secret)
        except (ValueError, EmptyWebhookSecretError) as error:
            raise ValueError("a webhook secret is base64, usually after `whsec_`") from error
        return secret

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.format != "apprise" and isinstance(self.url, str):
            raise ValueError(
                "the url must begin http:// or https://, unless the format is `apprise`"
            )
        if self.format == "webhook" and self.secret is None:
            raise ValueError(f"a webhook needs a secret to be signed with: {_MAKE_ONE}")
        return self

    @property
    def host(self) -> str | None:
        """What may be shown of its URL. Many services keep a key where the host would be."""
        return self.url.partition(":")[0] if isinstance(self.url, str) else self.url.host

    def covers(self, structure: str) -> bool:
        return self.format != "heartbeat" and (not self.structures or structure in self.structures)

    def passes(self, kind: AlertKind, severity: Severity) -> bool:
        if severity == "info":
            return self.felt
        if self.escalate_after and severity != "critical":
            return False
        return kind in (self.kinds or [kind]) and severity in (self.severities or [severity])

    def wants(self, alert: Alert) -> bool:
        """A test alert passes the filters by kind and severity, so that it tries every route."""
        passes = alert.test or self.passes(alert.kind, alert.severity)
        return passes and self.covers(alert.structure)


def weakness(secret: str) -> str | None:
    """Why a secret is not fit for a new receiver; None if it is."""
    text = secret.removeprefix("whsec_")
    try:
        size = len(base64.b64decode(text + "=" * (-len(text) % 4), validate=True))
    except (binascii.Error, ValueError):
        size = 0
    if size >= _SHORTEST_SECRET:
        return None
    return f"a webhook secret is base64 of at least {_SHORTEST_SECRET} bytes, such as {_MAKE_ONE}"


@dataclass(frozen=True)
class Recipient:
    """One of the addresses that a receiver reaches. Each has its own record of what it knows."""

    key: str
    """It stays the same through edits that still reach them."""
    label: str
    """What may be shown."""
    pager: bool = False
    target: int | None = None
    """Its place among the targets of an Apprise URL."""

    @classmethod
    def at(cls, identity: str, label: str, pager: bool = False, target: int | None = None) -> Self:
        return cls(_digest(identity.encode()), label, pager, target)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


class Failing(Result):
    since: float
    attempts: int
    detail: str
    """Of the last one."""


class Health(Result):
    """How deliveries to one address have gone lately. Times are by the wall clock."""

    address: str = ""
    failing: dict[str, Failing] = {}
    """The recipients whose last attempts failed, by their labels."""
    recipients: int = 1
    paused_until: float = 0.0
    """As its `Retry-After` asked."""
    gone: bool = False
    """It answered 410, which disables it."""

    @property
    def lasting(self) -> dict[str, Failing]:
        return {label: each for label, each in self.failing.items() if each.attempts >= _FAILURES}

    @property
    def reaches_nobody(self) -> bool:
        return len(self.lasting) >= self.recipients


@dataclass(frozen=True)
class Route:
    """A receiver as the notifier knows it."""

    name: str
    receiver: Receiver
    address: str
    """Changes when its health counts no more: it is new, moved or enabled again."""
    health: Health

    @classmethod
    def of(cls, name: str, receiver: Receiver, generation: bytes, health: Health) -> "Route":
        address = f"{name}/{_digest(str(receiver.url).encode() + generation)}"
        return cls(name, receiver, address, health if health.address == address else Health())

    @property
    def enabled(self) -> bool:
        return self.receiver.enabled and not self.health.gone


class DeliveryAttempt(Result):
    """A row of the delivery log: one message to one recipient, as of its latest attempt."""

    time: float
    message: str
    """The `webhook-id`."""
    receiver: str
    recipient: str = ""
    """For an `apprise` receiver, which of those that it reaches."""
    structure: str
    alert: str
    type: str
    attempt: int
    outcome: Outcome
    detail: str
    kind: AlertKind | None = None
    revision: int | None = None
    summary: str | None = None
