"""`storeywatch serve`."""

import ipaddress
import logging
import socket
import sys
import uuid
from contextlib import ExitStack, suppress
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

import typer

from storeywatch.domain.errors import BadInputError, describe

if TYPE_CHECKING:
    from storeywatch.cli.supervisor import Supervisor
    from storeywatch.domain.receiver import Receiver
    from storeywatch.domain.settings import Role, Tls

app = typer.Typer()
log = logging.getLogger(__name__)

_SOURCE_OPTIONS = {"mqtt": "--mqtt-url", "seedlink": "--seedlink-url", "folder": "--watch-dir"}


class LogStyle(StrEnum):
    text = "text"
    json = "json"


def _option(name: str, help: str, **options: Any) -> Any:
    return typer.Option(envvar=f"STOREYWATCH_{name}", help=help, **options)


Port = Annotated[int, _option("PORT", "Port to listen on.", min=0, max=65535)]
Token = Annotated[str | None, _option("TOKEN", "The administrator's bearer token.")]
WebhookUrl = Annotated[str | None, _option("WEBHOOK_URL", "Gets every alert.")]
WebhookSecret = Annotated[str | None, _option("WEBHOOK_SECRET", "Signs them: whsec_<base64>.")]


@app.command()
def serve(
    host: Annotated[str, _option("HOST", "Address; beyond loopback, set a token.")] = "127.0.0.1",
    port: Port = 8000,
    data_dir: Annotated[
        Path, _option("DATA_DIR", "Holds the embedded store and the archive.")
    ] = Path("storeywatch-data"),
    redis_url: Annotated[
        str | None, _option("REDIS_URL", "A Redis, or any node of a Cluster, to use instead.")
    ] = None,
    roles: Annotated[
        str | None,
        _option("ROLES", "Of api,predict,refit,notify,mqtt,seedlink,folder. Default: all in use."),
    ] = None,
    token: Token = None,
    webhook_url: WebhookUrl = None,
    webhook_secret: WebhookSecret = None,
    public_url: Annotated[
        str | None, _option("PUBLIC_URL", "The console's address, for links in alerts.")
    ] = None,
    max_memory: Annotated[
        int | None,
        _option("MAX_MEMORY", "MiB for the embedded store. Default: half the memory.", min=8),
    ] = None,
    max_connections: Annotated[
        int, _option("MAX_CONNECTIONS", "Requests and WebSockets at once.", min=1)
    ] = 4096,
    refit_processes: Annotated[
        int, _option("REFIT_PROCESSES", "For a large fleet, one for each core.", min=1, max=64)
    ] = 1,
    mqtt_url: Annotated[
        str | None, _option("MQTT_URL", "mqtt[s]://[user:password@]host[:port]")
    ] = None,
    mqtt_topic: Annotated[
        str, _option("MQTT_TOPIC", "Frames arrive on TOPIC/<structure>/samples.")
    ] = "storeywatch",
    mqtt_client_id: Annotated[
        str, _option("MQTT_CLIENT_ID", "Names the session that the broker keeps.")
    ] = "storeywatch",
    mqtt_ca: Annotated[
        Path | None, _option("MQTT_CA", "PEM file of the authority that signed the broker.")
    ] = None,
    mqtt_cert: Annotated[Path | None, _option("MQTT_CERT", "PEM client certificate.")] = None,
    mqtt_key: Annotated[Path | None, _option("MQTT_KEY", "Its key, with no passphrase.")] = None,
    seedlink_url: Annotated[
        list[str] | None,
        _option("SEEDLINK_URL", "seedlink[s]://[user:password@]host[:port]. May be repeated."),
    ] = None,
    watch_dir: Annotated[
        Path | None, _option("WATCH_DIR", "Records are taken from its folder <structure id>/.")
    ] = None,
    log_format: Annotated[
        LogStyle | None, _option("LOG_FORMAT", "Default: text on a terminal, otherwise json.")
    ] = None,
    predict_processes: Annotated[
        int, _option("PREDICT_PROCESSES", "One for each 150 buildings.", min=1, max=64)
    ] = 1,
    keep_harmless_days: Annotated[
        float | None,
        _option("KEEP_HARMLESS_DAYS", "Then a harmless event's samples go. Default: never.", min=1),
    ] = None,
    allow_volatile_redis: Annotated[
        bool,
        typer.Option(
            "--allow-volatile-redis",
            envvar="STOREYWATCH_ALLOW_VOLATILE_REDIS",
            help="Use a Redis that can lose acknowledged samples.",
        ),
    ] = False,
) -> None:
    """Run the monitor: ingestion, prediction, assessment, alerts and the console."""
    from storeywatch.cli.logs import start_logging

    plain = log_format == LogStyle.text if log_format else sys.stderr.isatty()
    style: Literal["text", "json"] = "text" if plain else "json"
    start_logging("serve", style)
    check_url("--redis-url", redis_url, "redis", "rediss", "unix")
    check_url("--mqtt-url", mqtt_url, "mqtt", "mqtts")
    check_url("--public-url", public_url, "http", "https")
    if not mqtt_topic or set(mqtt_topic) & set("+#"):
        raise BadInputError("--mqtt-topic is a topic's first levels, with no wildcard")
    for url in seedlink_url or ():
        check_url("--seedlink-url", url, "seedlink", "seedlinks")
        if urlsplit(url).username and urlsplit(url).scheme != "seedlinks":
            raise BadInputError("--seedlink-url: a password needs TLS, so begin it seedlinks://")
    sources = {"mqtt": mqtt_url, "seedlink": seedlink_url, "folder": watch_dir}
    chosen = _roles(roles, {role for role, source in sources.items() if not source})
    if "seedlink" in chosen and not find_spec("seedlink_client"):
        raise BadInputError("SeedLink needs an extra: pip install 'storeywatch[seismic]'")
    if "folder" in chosen and watch_dir and not watch_dir.is_dir():
        raise BadInputError(f"--watch-dir {watch_dir} is not a folder")
    with ExitStack() as stack:
        supervisor, address = prepare(
            stack,
            (host, port),
            data_dir,
            redis_url=redis_url,
            max_memory=max_memory and max_memory << 20,
            roles=chosen,
            token=token or None,
            webhook=receiver(webhook_url, webhook_secret),
            public_url=public_url,
            max_connections=max_connections,
            predict_processes=predict_processes,
            refit_processes=refit_processes,
            mqtt_url=mqtt_url,
            mqtt_topic=mqtt_topic,
            mqtt_client_id=mqtt_client_id,
            mqtt_tls=_mqtt_tls(mqtt_url, mqtt_ca, mqtt_cert, mqtt_key),
            seedlink_urls=tuple(dict.fromkeys(seedlink_url or ())),
            watch_dir=watch_dir and watch_dir.resolve(),
            keep_harmless_days=keep_harmless_days,
            allow_volatile_redis=allow_volatile_redis,
            log_format=style,
        )
        supervisor.run(lambda: log.info("started", extra={"address": address} if address else {}))


def prepare(
    stack: ExitStack,
    address: tuple[str, int],
    data_dir: Path,
    *,
    redis_url: str | None = None,
    max_memory: int | None = None,
    public_url: str | None = None,
    **options: Any,
) -> tuple["Supervisor", str | None]:
    """The service, ready to run, and the URL that it listens on. `options` are `Settings`."""
    try:
        import resource
    except ImportError:
        raise BadInputError("the service needs Linux or macOS; here, use WSL or Docker") from None

    from storeywatch.cli.supervisor import Supervisor
    from storeywatch.domain.settings import Settings
    from storeywatch.store.embedded import EmbeddedServer

    listener, url = None, None
    if "api" in options["roles"]:
        listener = stack.enter_context(_listen(*address, has_token=bool(options.get("token"))))
        bound, port = listener.getsockname()[:2]
        host = socket.gethostname() if ipaddress.ip_address(bound).is_unspecified else address[0]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    server = None if redis_url else EmbeddedServer(data_dir, max_memory, stack)
    settings = Settings(
        # Alone on its store, a restarted service takes its old place at once.
        instance="embedded" if server else f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}",
        redis_url=server.url if server else redis_url or "",
        archive_dir=data_dir.resolve() / "archive",
        public_url=public_url or url or f"http://{address[0]}:{address[1]}",
        **options,
    )
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(soft, 2 * settings.max_connections + 1024)
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard)
        )
    return Supervisor(settings, listener, server), url


def _listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    """The supervisor holds the socket, so that senders wait out a restart of the API."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0])  # IPv4 first
        if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
            raise BadInputError(
                f"with no token the service listens only on loopback; set STOREYWATCH_TOKEN "
                f"to listen on {host}"
            )
        return socket.create_server(address[:2], family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise BadInputError(f"cannot listen on {host} port {port}: {error}") from error


def _roles(listed: str | None, unset: set[str]) -> list["Role"]:
    """`unset` are the roles that have no source to take samples from."""
    from storeywatch.domain.settings import Role

    known: tuple[Role, ...] = get_args(Role)
    if listed is None:
        return [role for role in known if role not in unset]
    names = {name.strip().lower() for name in listed.split(",")}
    if unknown := names - set(known):
        raise BadInputError(f"unknown role {min(unknown)!r}; the roles are {', '.join(known)}")
    for role in sorted(names & unset):
        raise BadInputError(f"the {role} role needs {_SOURCE_OPTIONS[role]}")
    return [role for role in known if role in names]


def _mqtt_tls(url: str | None, ca: Path | None, cert: Path | None, key: Path | None) -> "Tls":
    from storeywatch.domain.settings import Tls

    tls = Tls(ca=ca, cert=cert, key=key)
    if files := [str(file) for file in (ca, cert, key) if file]:
        if urlsplit(url or "").scheme != "mqtts":
            raise BadInputError("--mqtt-ca, --mqtt-cert and --mqtt-key need an mqtts:// URL")
        if key and not cert:
            raise BadInputError("--mqtt-key needs --mqtt-cert")
        try:
            tls.context()
        except OSError as error:
            raise BadInputError(f"cannot use {', '.join(files)} for TLS: {error}") from error
    return tls


def check_url(option: str, url: str | None, *schemes: str) -> None:
    """The message leaves the URL out: it may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url or "")
        placed = parts.path if parts.scheme == "unix" else parts.hostname and parts.port != 0
        if not url or (parts.scheme in schemes and placed):
            return
    raise BadInputError(f"{option} is not a URL that begins {' or '.join(schemes)}://")


def receiver(url: str | None, secret: str | None) -> "Receiver | None":
    from pydantic import ValidationError

    from storeywatch.domain.receiver import Receiver

    try:
        return Receiver.model_validate({"url": url, "secret": secret or None}) if url else None
    except ValidationError as error:
        raise BadInputError(
            f"STOREYWATCH_WEBHOOK_URL and STOREYWATCH_WEBHOOK_SECRET: {describe(error)}"
        ) from None
