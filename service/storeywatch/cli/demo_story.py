"""The demo's story, told through the service's public API."""

import time
from collections.abc import Callable
from typing import Any

import httpx
from rich.console import Console
from rich.table import Table

from storeywatch.cli.demo_building import STRUCTURE, Building
from storeywatch.domain.errors import BadInputError, UnavailableError
from storeywatch.domain.results import Assessment, storey_label

DAMAGED_STOREY = 3
LOSS = 0.25
_PATH = f"/v1/structures/{STRUCTURE.id}"
_STORY_SECONDS = 900
"""The story begins this long ago, and is told faster than life until it reaches the present."""
_PATIENCE = 600.0


class Story:
    def __init__(self, url: str, token: str | None) -> None:
        self._url = url.rstrip("/")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(base_url=self._url, headers=headers, timeout=60)
        self._out = Console(highlight=False, markup=False, soft_wrap=True)
        self._building = Building(int(time.time() - _STORY_SECONDS) // 30 * 30)

    def tell(self) -> None:
        self._call("PUT", "", json=STRUCTURE.model_dump(mode="json"))
        self._out.print(f"Console: {self._url}/#/structures/{STRUCTURE.id}\n", style="bold")
        if (newest := self._call("GET", "/clock")["newest_sample"]) is not None:
            self._out.print("This service has heard the story. The damaged building streams on.")
            self._building.time = max(int(newest) + 1, int(time.time()))
            self._building.losses[DAMAGED_STOREY - 1] = LOSS
            return
        self._commission()
        self._healthy()
        self._earthquake()
        self._aftermath()

    def stream_on(self) -> None:
        self._out.print("\nThe building streams on, in real time. Ctrl-C stops it.")
        while True:
            time.sleep(max(0.0, self._building.time + 1 - time.time()))
            self._stream(1)

    def _commission(self) -> None:
        self._out.print("1. Commissioning on eight minutes of wind and one small earthquake.")
        self._stream(420)
        self._building.shake(40, peak=0.6)
        self._stream(60)
        path = f"/commissions/{self._call('POST', '/commissions', json={'recent': 480})['id']}"
        run = self._await(path, lambda run: run["state"] in ("done", "failed", "cancelled"))
        if run["state"] != "done":
            raise UnavailableError(f"commissioning {run['state']}: {run['error']}")
        self._call("POST", f"/baselines/{run['baseline']}/activate", json={"note": "The demo"})
        self._out.print(f"   Baseline {run['baseline']} is active.")

    def _healthy(self) -> None:
        self._out.print("2. The building is healthy.")
        self._stream(186, speed=40)
        self._compare()

    def _earthquake(self) -> None:
        self._out.print(
            f"3. An earthquake of 0.15 g. Midway, storey {DAMAGED_STOREY} "
            f"loses {LOSS:.0%} of its stiffness."
        )
        self._building.shake(40, peak=1.47)
        self._stream(9, speed=5)
        self._building.losses[DAMAGED_STOREY - 1] = LOSS
        self._stream(31, speed=10)
        self._stream(200, speed=40)
        self._compare()

    def _aftermath(self) -> None:
        self._out.print("4. What the engineer is told.")
        found = self._await("/alerts", lambda got: "damage" in [a["kind"] for a in got["alerts"]])
        for alert in reversed(found["alerts"]):
            self._out.print(f"   {alert['kind']} alert, {alert['state']}: {alert['summary']}")
        event = self._await("/events", lambda got: len(got["events"]) > 1)["events"][0]
        self._out.print(f"   Verdict on the earthquake: {event['verdict']}")
        self._out.print(f"   Report: {self._url}/#/structures/{STRUCTURE.id}/events/{event['id']}")

    def _compare(self) -> None:
        """Prints the newest window that the stream has completed beside the truth."""
        monitor = STRUCTURE.monitor
        end = (self._building.time - monitor.lateness - 1) // monitor.every * monitor.every
        found = Assessment.model_validate(self._await("/damage", lambda d: (d["end"] or 0) >= end))
        if found.status != "assessed":
            self._out.print(f"   The service cannot tell: {found.reason}")
            return
        table = Table("Storey", "True loss", "Found", "95% interval", "Damaged", box=None)
        for index in reversed(found.indices):
            table.add_row(
                storey_label(index.storeys),
                f"{self._building.losses[index.storeys[0] - 1]:.3f}",
                f"{index.index:.3f}",
                f"{index.low:.3f} to {index.high:.3f}",
                "yes" if index.damaged else "no",
                style="bold red" if index.damaged else None,
            )
        self._out.print(table)

    def _stream(self, seconds: int, speed: float | None = None) -> None:
        for _ in range(seconds):
            self._call("POST", "/samples", content=self._building.advance().to_json())
            time.sleep(1 / speed if speed else 0)

    def _await(self, path: str, is_done: Callable[[Any], bool]) -> Any:
        deadline = time.monotonic() + _PATIENCE
        while not is_done(found := self._call("GET", path)):
            if time.monotonic() > deadline:
                raise UnavailableError(f"gave up waiting for {_PATH}{path}; are all roles running?")
            time.sleep(0.25)
        return found

    def _call(self, method: str, path: str, **body: Any) -> Any:
        """Waits for a service that is starting, or whose store is."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            try:
                reply = self._http.request(method, _PATH + path, **body)
            except httpx.TransportError:
                time.sleep(0.5)
                continue
            if reply.is_success:
                return reply.json()
            if reply.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                raise BadInputError(f"{self._url} refused the demo: {reply.text}")
            time.sleep(0.5)
        raise UnavailableError(f"no service answers at {self._url}")
