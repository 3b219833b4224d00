import logging
import socket
import subprocess
import threading
import time
from contextlib import ExitStack

import httpx
import pytest
import trustme
import uvicorn

from benchmarks.service.harness import wait_for
from storeywatch.api.server import create_app
from storeywatch.domain.settings import Settings
from storeywatch.store.database import Database
from storeywatch.store.embedded import EmbeddedServer
from storeywatch.workers import dispatch
from tests.alerts.notifier import Notifier, answers
from tests.alerts.stand_ins import Mail, Services


@pytest.fixture(scope="session")
def bare_api(tmp_path_factory):
    """The API on a store, with no worker."""
    folder = tmp_path_factory.mktemp("notifier")
    with ExitStack() as stack:
        server = EmbeddedServer(folder, None, stack)
        process = stack.enter_context(subprocess.Popen([*server.command, "--appendonly", "no"]))
        stack.callback(process.terminate)
        db = Database(server.url)
        wait_for(lambda: answers(db))
        settings = Settings(
            instance="test",
            roles=("api",),
            redis_url=server.url,
            archive_dir=folder / "archive",
            public_url="https://monitor.example.org",
        )
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        api = uvicorn.Server(uvicorn.Config(create_app(settings), log_config=None, ws="none"))
        thread = threading.Thread(target=api.run, args=[[listener]], daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
            yield db, settings, http
        api.should_exit = True
        thread.join()


@pytest.fixture
def services(monkeypatch):
    """With these in place, a name that is not loopback's cannot even be looked up."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        assert host == "127.0.0.1", f"a test reached for {host}"
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("no_proxy", "*")
    with Services(monkeypatch) as found:
        yield found
        found.shutdown()


@pytest.fixture
def mail(services, monkeypatch, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    inbox = Mail(authority)
    inbox.server.start()
    yield inbox
    inbox.server.stop()


@pytest.fixture
def notifier(bare_api, services, monkeypatch, caplog):
    db, settings, http = bare_api
    db.one("EVAL", "redis.call('FLUSHALL')", 1, "any")
    found, clock = Notifier(db, settings, http), time.time
    monkeypatch.setattr(time, "time", lambda: clock() + found.ahead)
    monkeypatch.setattr(dispatch, "_PACE_SECONDS", 0.0)
    yield found
    errors = [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR]
    assert not [each.exc_text for each in errors if each.name.startswith("storeywatch")]
