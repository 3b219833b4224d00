"""A real `storeywatch serve`, a real webhook receiver, and ways to feed and await them."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import psutil
import redis
from standardwebhooks import Webhook

from storeywatch.domain.frames import Frame
from storeywatch.store.database import Database

TOKEN = "test-administrator-token"
SECRET = "whsec_" + "c3RvcmV5d2F0Y2gtdGVzdC1zZWNyZXQtMDEyMzQ1Njc="


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=120.0, pause=None):
    """The first true value of `condition`. With no `pause`, a long wait asks ever less often."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"not within {seconds} s"
        time.sleep(pause or min(0.03 + waited / 10, 0.5))
    return value


def frames_of(record, seconds=1.0, shift=0.0):
    """A record whose channels share their times, as frames."""
    stamps = next(iter(record.channels.values())).time
    values = np.array([series.values for series in record.channels.values()])
    cuts = np.flatnonzero(np.diff((stamps - stamps[0] + 1e-6) // seconds)) + 1
    pieces = zip(np.split(stamps, cuts), np.split(values, cuts, axis=1), strict=True)
    return [Frame(t + shift, tuple(record.channels), v) for t, v in pieces]


class Service:
    """`with Service(folder, *options) as service:` runs it on a free loopback port."""

    def __init__(self, folder, *options, token=TOKEN, environment=()):
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = token
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=120)
        self.log = folder / f"serve-{self.port}.log"
        self.options = [str(option) for option in options]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("STOREYWATCH_")}
        self.environment = inherited | {"STOREYWATCH_TOKEN": token or ""} | dict(environment)
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def start(self, wait=True):
        """With `wait=False` for roles that answer no HTTP."""
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "storeywatch", "serve", "--port", str(self.port)]
        command += ["--data-dir", str(self.folder / "data"), *self.options]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        try:
            if wait:
                wait_for(self.is_ready)
        except BaseException:
            self.kill()
            raise
        return self

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.http.get("/readyz", timeout=5).status_code == 200
        except httpx.TransportError:
            return False

    def stop(self):
        """As Ctrl-C does."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(60)
        self.kill()

    def kill(self):
        """As a power cut does."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def restart(self):
        self.kill()
        return self.start()

    def child(self, role):
        """The process of a role, or of "store"; None while it is being restarted."""
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.Error):
                words = child.cmdline()
                if ("valkey" in child.name()) if role == "store" else (role in words[4:5]):
                    return child
        return None

    def redis(self):
        """A client of the embedded store."""
        address = self.child("store").cmdline()
        paths = [word for word in " ".join(address).split() if word.endswith("valkey.sock")]
        return redis.Redis(unix_socket_path=paths[0].removeprefix("unixsocket:"))

    def store_url(self):
        return f"unix://{self.redis().get_connection_kwargs()['path']}"

    def database(self):
        """The embedded store, as the roles see it."""
        return Database(self.store_url())

    def get(self, id, path="", **params):
        reply = self.http.get(f"/v1/structures/{id}{path}", params=params)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def add(self, structure, baseline=None):
        path = f"/v1/structures/{structure.id}"
        reply = self.http.put(path, json=structure.model_dump(mode="json"))
        assert reply.status_code == 200, reply.text
        if baseline is not None:
            file = baseline.to_bytes()
            reply = self.http.put(f"{path}/baseline?accept_warnings=true", content=file)
            assert reply.status_code == 200, reply.text

    def post(self, id, frame):
        return self.http.post(f"/v1/structures/{id}/samples", content=frame.to_json())

    def send(self, id, frames):
        for frame in frames:
            reply = self.post(id, frame)
            assert reply.status_code == 202, reply.text

    def series(self, id, channel, **params):
        """Times, measurements and predictions (NaN for none), over all pages."""
        pages = [self.get(id, f"/channels/{channel}/series", **params)]
        while cursor := pages[-1]["next"]:
            pages.append(self.get(id, f"/channels/{channel}/series", cursor=cursor, **params))
        return [
            np.array([value for page in pages for value in page[name]], dtype=float)
            for name in ("time", "measured", "predicted")
        ]

    def followed(self, id, until):
        """Waits until the predictor has read every channel up to the sample time `until`."""

        def reached():
            channels = self.get(id, "/status")["channels"]
            return all((each["newest_sample"] or -np.inf) >= until - 1e-3 for each in channels)

        wait_for(reached)

    def assessed(self, id, until):
        """Waits for the window that ends at the sample time `until`; returns the damage."""
        return wait_for(
            lambda: (found := self.get(id, "/damage")) and (found["end"] or 0) >= until and found
        )

    def alerts(self, id, kind=None):
        return [
            alert for alert in self.get(id, "/alerts")["alerts"] if kind in (None, alert["kind"])
        ]


class Receiver:
    """Keeps every request. Set `status` to refuse them."""

    def __init__(self):
        self.requests = []
        self.status = 204
        self.reply_headers = {}
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                status = receiver.status
                receiver.requests.append((self.path, dict(self.headers), body, status))
                self.send_response(status)
                for name, value in receiver.reply_headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.environment = {
            "STOREYWATCH_WEBHOOK_URL": f"{self.url}/hook",
            "STOREYWATCH_WEBHOOK_SECRET": SECRET,
        }

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def accepted(self, structure, kind=None, path="/hook"):
        """The webhooks taken for a structure, each verified, with its `webhook-id` as "id"."""
        found = []
        for target, headers, body, status in list(self.requests):
            if target == path and status < 300:
                data = json.loads(body)["data"]
                if data["structure"] == structure and kind in (None, data["kind"]):
                    found.append(
                        Webhook(SECRET).verify(body, headers) | {"id": headers["webhook-id"]}
                    )
        return found
