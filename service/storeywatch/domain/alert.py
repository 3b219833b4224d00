"""Alerts, and the settings that decide who hears of them."""

from typing import Annotated, Literal, Self

from pydantic import Field, HttpUrl, field_validator, model_validator
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from storeywatch.domain.results import Result
from storeywatch.domain.structure import Schema

AlertKind = Literal["damage", "residual", "drift", "sensor", "silence"]
Severity = Literal["warning", "critical"]
Note = Annotated[str, Field(max_length=2000)]


class Remark(Result):
    """Who did something, when, and why."""

    by: str
    time: float
    note: str = ""


class Alert(Result):
    id: str
    structure: str
    kind: AlertKind
    state: Literal["firing", "resolved"] = "firing"
    severity: Severity
    summary: str
    started: float
    resolved: float | None = None
    storeys: list[int] = []
    channels: list[str] = []
    confirmed: bool = True
    """False for a loss seen only during shaking, which may yet recover."""
    baseline: str | None = None
    event: str | None = None
    assessment: float | None = None
    """The `end` of the latest assessment that showed it."""
    link: str = ""
    """The console's page with the evidence."""
    test: bool = False
    acknowledged: Remark | None = None
    closed: Remark | None = None
    """Set if a person resolved it."""


class Silence(Result):
    """Holds back notifications until `until`, by the wall clock. Alerts are still raised."""

    id: str
    until: float
    kinds: list[AlertKind]
    created: Remark


class Receiver(Schema):
    """Where notifications go. An empty filter lets everything through."""

    url: HttpUrl
    format: Literal["webhook", "slack"] = "webhook"
    secret: Annotated[str, Field(max_length=200)] | None = None
    kinds: tuple[AlertKind, ...] = ()
    severities: tuple[Severity, ...] = ()
    structures: tuple[str, ...] = ()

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
    def _signed(self) -> Self:
        if self.format == "webhook" and self.secret is None:
            raise ValueError(
                "a webhook needs a secret to be signed with: whsec_$(openssl rand -base64 32)"
            )
        return self

    def wants(self, alert: Alert) -> bool:
        """A test alert passes the filters by kind and severity, so that it tries every route."""
        kind = not self.kinds or alert.kind in self.kinds
        severity = not self.severities or alert.severity in self.severities
        structure = not self.structures or alert.structure in self.structures
        return structure and (alert.test or (kind and severity))


class DeliveryAttempt(Result):
    """A line of the delivery log."""

    time: float
    message: str
    """The `webhook-id`."""
    receiver: str
    structure: str
    alert: str
    type: str
    attempt: int
    outcome: Literal["delivered", "retrying", "abandoned"]
    detail: str
