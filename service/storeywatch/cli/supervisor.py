"""Runs the service's processes, restarts any that dies, and stops them in order."""

import logging
import math
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from storeywatch.cli.caretaker import Caretaker
from storeywatch.domain.errors import BadInputError, UnavailableError
from storeywatch.domain.settings import Role, Settings
from storeywatch.store import processes
from storeywatch.store.database import Database
from storeywatch.store.embedded import EmbeddedServer
from storeywatch.store.nodes import OldServerError

log = logging.getLogger(__name__)

_STEADY_SECONDS = 2.0
"""A process that dies sooner than this after its start is restarted ever more slowly."""
_LONGEST_PAUSE = 5.0
_FROZEN_SECONDS = {"predict": 15.0, "notify": 15.0, "refit": 45.0, "api": 45.0}
"""Past the heartbeat's own expiry. A busy host keeps `refit` waiting, as it has a low priority."""
_START_SECONDS = 600.0
"""For a first heartbeat, which may follow the compiling of kernels."""
_STOP_SECONDS = 20.0
_ANNOUNCE_SECONDS = 600.0
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""The matrices are small, and spinning BLAS threads would take the cores from ingestion."""


@dataclass
class _Child:
    name: str
    command: Callable[[], list[str]]
    descriptors: Sequence[int] = ()
    greeting: bytes = b""
    worker: str = ""
    """The name of its heartbeat. The store has none."""
    process: subprocess.Popen[bytes] | None = None
    started: float = 0.0
    pause: float = 0.0
    due: float = 0.0
    unheard: float = 0.0
    """s without a heartbeat while the store answered. It starts below zero."""

    def start(self) -> None:
        # Ctrl-C reaches the whole process group. A child inherits this mask, and waits its turn.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.process = subprocess.Popen(
                self.command(),
                stdin=subprocess.PIPE,
                bufsize=0,
                pass_fds=self.descriptors,
                env=_ONE_THREAD | os.environ,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self.started, self.unheard = time.monotonic(), -_START_SECONDS
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(self.greeting)

    def reap(self) -> int | None:
        """The exit status, once, if the process has ended."""
        if self.process is None or (status := self.process.poll()) is None:
            return None
        self.process.communicate()
        self.process = None
        steady = time.monotonic() - self.started > _STEADY_SECONDS
        self.pause = 0.0 if steady else min(2 * self.pause + 0.1, _LONGEST_PAUSE)
        self.due = time.monotonic() + self.pause
        return status


def _role_child(role: Role, settings: Settings, listener: socket.socket | None) -> _Child:
    sockets = [listener.fileno()] if listener and role == "api" else []
    command = [sys.executable, "-P", "-m", "storeywatch.cli.role", role, *map(str, sockets)]
    greeting = settings.model_dump_json().encode() + b"\n"
    return _Child(role, lambda: command, sockets, greeting, settings.worker_name(role))


class Supervisor:
    def __init__(
        self, settings: Settings, listener: socket.socket | None, server: EmbeddedServer | None
    ) -> None:
        self._db = Database(settings.redis_url)
        self._settings, self._embedded = settings, server
        self._server = (
            [_Child("store", lambda: server.command, [server.lock.fileno()])] if server else []
        )
        archives = {"api", "refit", "folder"}.intersection(settings.roles)
        self._caretaker = Caretaker(self._db, settings.archive_dir if archives else None, server)
        self._announced = -math.inf
        self._roles = [_role_child(role, own, listener) for role, own in settings.processes()]
        self._unreported: list[str] = []
        self._checked = False
        self._looked = time.monotonic()
        self._stopping = False

    def stop(self, *_: object) -> None:
        self._stopping = True

    def run(self, started: Callable[[], None]) -> None:
        """Returns after SIGINT, SIGTERM or `stop`, when all processes have ended."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.stop)
        try:
            self._tend()
            started()
            while not self._stopping:
                time.sleep(0.05)
                self._tend()
        finally:
            _stop(self._roles)
            with suppress(UnavailableError):
                for child in self._roles:
                    processes.leave(self._db, child.worker)
            _stop(self._server)

    def _tend(self) -> None:
        if self._unreported or not self._checked:
            self._report()
        for child in [*self._server, *self._roles]:
            # A signal to the whole process group ends the children too, and is no failure.
            if (status := child.reap()) is not None and not self._stopping:
                self._mourn(child, status)
            if child.process is None and time.monotonic() >= child.due and not self._stopping:
                child.start()
        if time.monotonic() > self._looked + 1:
            self._kill_frozen()
            with suppress(UnavailableError):
                self._caretaker.turn()
                self._announce()

    def _mourn(self, child: _Child, status: int) -> None:
        fields: dict[str, object] = {"child": child.name, "status": status}
        if child.name == "store" and self._embedded and status > 0:
            fields["cause"] = self._embedded.last_words()
            try:
                self._embedded.repair()
            except OSError as error:
                fields["repair"] = str(error)
        log.error("a process died", extra=fields)
        self._unreported.append(child.name)
        self._report(departed=child.worker)

    def _announce(self) -> None:
        """Its roles are expected even if one never gets as far as a heartbeat."""
        if time.monotonic() > self._announced + _ANNOUNCE_SECONDS:
            first_alone = self._embedded is not None and self._announced == -math.inf
            processes.expect(self._db, *self._settings.roles, only=first_alone)
            self._announced = time.monotonic()

    def _kill_frozen(self) -> None:
        """A worker that lives but has lost its heartbeat is replaced like one that died."""
        before, self._looked = self._looked, time.monotonic()
        try:
            live = processes.live_workers(self._db)
        except UnavailableError:
            live = None
        for child in self._roles:
            if child.name not in _FROZEN_SECONDS or child.process is None:
                continue
            if live is not None and child.worker not in live:
                child.unheard += min(self._looked - before, 2.0)  # the whole host may have paused
            else:
                child.unheard = min(child.unheard, 0.0) if live is None else 0.0
            if child.unheard > _FROZEN_SECONDS[child.name]:
                log.error("a process is frozen", extra={"child": child.name})
                child.process.kill()

    def _report(self, departed: str = "") -> None:
        with _tolerating_outage():
            if departed:
                processes.leave(self._db, departed)
            while self._unreported:
                processes.count_now(self._db, f"restarts:{self._unreported[0]}")
                del self._unreported[0]
            if not self._checked:
                if unsafe := self._db.unsafe_settings():
                    needs = ", ".join(unsafe)
                    if not self._settings.allow_volatile_redis:
                        raise BadInputError(
                            f"this Redis can lose acknowledged samples: set {needs} there, or "
                            "accept that with --allow-volatile-redis"
                        )
                    log.warning("Redis can lose acknowledged samples", extra={"needs": needs})
                self._checked = True


@contextmanager
def _tolerating_outage() -> Iterator[None]:
    try:
        yield
    except OldServerError as error:
        raise BadInputError(str(error)) from error
    except UnavailableError:
        pass


def _stop(children: Sequence[_Child]) -> None:
    running = [child.process for child in children if child.process]
    for process in running:
        process.terminate()
    for process in running:
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
