"""The options of `serve`, as each of its processes receives them."""

import ssl
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from storeywatch.domain.receiver import Receiver

Role = Literal["api", "predict", "refit", "notify", "mqtt", "seedlink", "folder"]
WORKER_ROLES: tuple[Role, ...] = ("predict", "refit", "notify")
LogFormat = Literal["text", "json"]
ENVIRONMENT_RECEIVER = "environment"
"""The name of the receiver that STOREYWATCH_WEBHOOK_URL sets."""


class Tls(BaseModel):
    """PEM files for a TLS connection."""

    model_config = ConfigDict(frozen=True)

    ca: Path | None = None
    """In place of the system's authorities."""
    cert: Path | None = None
    key: Path | None = None
    """If it is not in `cert`."""

    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca)
        if self.cert:
            context.load_cert_chain(self.cert, self.key, password="")  # never prompt for one
        return context


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    instance: str
    """Names this `serve` among those that share a Redis."""
    roles: tuple[Role, ...]
    redis_url: str = Field(repr=False)
    archive_dir: Path
    public_url: str
    """Where people reach the console, for the links in notifications."""
    token: str | None = Field(None, repr=False)
    webhook: Receiver | None = Field(None, repr=False)
    max_connections: int = 4096
    predict_processes: int = 1
    refit_processes: int = 1
    mqtt_url: str | None = Field(None, repr=False)
    mqtt_topic: str = "storeywatch"
    mqtt_client_id: str = "storeywatch"
    mqtt_tls: Tls = Tls()
    seedlink_urls: tuple[str, ...] = Field((), repr=False)
    watch_dir: Path | None = None
    keep_harmless_days: float | None = None
    """For which the archive keeps the samples of a harmless event. None is for ever."""
    allow_volatile_redis: bool = False
    log_format: LogFormat = "text"
    quiet: bool = False
    """Log only warnings and errors."""

    def worker_name(self, role: Role) -> str:
        return f"{role}/{self.instance}"

    def processes(self) -> list[tuple[Role, "Settings"]]:
        """Each process to run, with settings that give it a worker name of its own."""
        counts = {"predict": self.predict_processes, "refit": self.refit_processes}
        return [
            (role, self.model_copy(update={"instance": f"{self.instance}-{n}"}) if n else self)
            for role in self.roles
            for n in range(counts.get(role, 1))
        ]
