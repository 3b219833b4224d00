"""The demo's story, told through the service's public API."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx
from rich.console import Console

from storeywatch.cli.demo_fleet import Site, demo_fleet
from storeywatch.domain.errors import BadInputError, UnavailableError
from storeywatch.domain.event import drift_percent, name_storeys

_STORY_SECONDS = 930
"""The story begins this long ago, and is told faster than life until it reaches the present."""
_PATIENCE = 600.0
_FORESHOCK = 0.04
"""g."""
_VERDICTS = {"inspect": "inspect", "cannot_tell": "cannot tell", "no_change_seen": "no change seen"}


class StoppedError(Exception):
    """The story was told to stop."""


class Story:
    def __init__(self, url: str, token: str | None, stop: threading.Event) -> None:
        self._url = url.rstrip("/")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(base_url=f"{self._url}/v1", headers=headers, timeout=60)
        self._out = Console(highlight=False, markup=False, soft_wrap=True)
        self._stop = stop
        self._sites = demo_fleet()

    def __enter__(self) -> "Story":
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def tell(self) -> None:
        start = int(time.time() - _STORY_SECONDS) // 30 * 30
        for site in self._sites:
            self._call("PUT", _path(site), json=site.structure.model_dump(mode="json"))
            site.time = start
        self._out.print(f"Console: {self._url}/\n", style="bold")
        heard = [self._call("GET", _path(site, "/clock"))["newest_sample"] for site in self._sites]
        if any(heard):
            self._out.print("This service has heard the story. The buildings stream on.")
            for site, newest in zip(self._sites, heard, strict=True):
                site.time = max(int(newest or 0) + 1, int(time.time()))
                site.suffer()
            return
        self._commission()
        self._out.print("2. The buildings are healthy.")
        self._stream(180)
        self._await_windows()
        onset = self._sites[0].time
        self._earthquake()
        self._aftermath(onset)

    def stream_on(self) -> None:
        self._out.print("\nThe buildings stream on, in real time. Ctrl-C stops them.")
        while True:
            self._pause(max(0.0, self._sites[0].time + 1 - time.time()))
            self._stream(max(1, int(time.time() - self._sites[0].time)))

    def _commission(self) -> None:
        self._out.print("1. Commissioning on eight minutes of wind and one small earthquake.")
        self._stream(420)
        for site in self._sites:
            site.shake(_FORESHOCK)
        self._stream(60)
        runs = [
            self._call("POST", _path(site, "/commissions"), json={"recent": 480})
            for site in self._sites
        ]
        for site, started in zip(self._sites, runs, strict=True):
            path = _path(site, f"/commissions/{started['id']}")
            run = self._await(path, lambda run: run["state"] in ("done", "failed", "cancelled"))
            if run["state"] != "done":
                raise UnavailableError(f"commissioning {run['state']}: {run['error']}")
            path = _path(site, f"/baselines/{run['baseline']}/activate")
            self._call("POST", path, json={"note": "The demo", "accept_warnings": True})
            self._out.print(f"   {site.structure.name}: baseline {run['baseline']} is active.")

    def _earthquake(self) -> None:
        self._out.print("3. An earthquake.")
        for site in self._sites:
            self._out.print(f"   {site.structure.name}, {site.peak:g} g: {site.fate}.")
            site.shake(site.peak)
        self._stream(9, speed=10)
        for site in self._sites:
            site.suffer()
        self._stream(31, speed=10)
        self._stream(230)

    def _aftermath(self, onset: int) -> None:
        self._out.print("4. What the engineer is told, in the order in which to visit.")

        def judged(found: Any) -> bool:
            newest = found["events"][0] if found["events"] else None
            if not newest or newest["end"] < onset or newest["ongoing"]:
                return False
            return bool(newest["after"]) and not newest["networks_pending"]

        events = {
            site.structure.id: self._await(_path(site, "/events?limit=1"), judged)
            for site in self._sites
        }
        self._await_windows()
        sites = {site.structure.id: site for site in self._sites}
        for entry in self._call("GET", "/fleet")["structures"]:
            if site := sites.get(entry["id"]):
                self._sum_up(site, events[entry["id"]])
        self._out.print(f"   The earthquake: {self._url}/#/earthquakes/{onset}")

    def _sum_up(self, site: Site, found: Any) -> None:
        """Prints what the service found beside the truth."""
        [event], [digest] = found["events"], found["digests"]
        where = f" {name_storeys(event['storeys'])}" if event["storeys"] else ""
        self._out.print(f"   {site.structure.name}: {_VERDICTS[event['verdict']]}{where}.")
        measured = "not measured"
        if drift := digest["drift"]:
            measured = ("at least " if drift["at_least"] else "") + drift_percent(drift["ratio"])
        self._out.print(f"      Peak drift {measured}; in truth {drift_percent(site.peak_drift)}.")
        for index in event["after"]["indices"]:
            if index["damaged"]:
                side = f", on the {index['side']} side" if index["side"] else ""
                self._out.print(
                    f"      {name_storeys(index['storeys']).capitalize()} lost "
                    f"{index['index']:.0%} of its stiffness in {index['direction']}{side}."
                )

    def _stream(self, seconds: int, speed: float | None = None) -> None:
        """`speed` times faster than life, or else at once."""
        frame_seconds = 5 if speed else 30
        for done in range(0, seconds, frame_seconds):
            length = min(frame_seconds, seconds - done)
            for site in self._sites:
                frame = site.advance(length).to_binary()
                self._call("POST", _path(site, "/samples"), content=frame)
            self._pause(length / speed if speed else 0)

    def _await_windows(self) -> None:
        for site in self._sites:
            monitor = site.structure.monitor
            end = (site.time - monitor.lateness - 1) // monitor.every * monitor.every
            self._await(_path(site, "/damage"), partial(_reaches, end))

    def _pause(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise StoppedError

    def _await(self, path: str, is_done: Callable[[Any], bool]) -> Any:
        deadline = time.monotonic() + _PATIENCE
        while not is_done(found := self._call("GET", path)):
            if time.monotonic() > deadline:
                raise UnavailableError(f"gave up waiting for /v1{path}; are all roles running?")
            self._pause(0.2)
        return found

    def _call(self, method: str, path: str, **body: Any) -> Any:
        """Waits for a service that is starting, or whose store is."""
        deadline, pause = time.monotonic() + _PATIENCE, 0.0
        while time.monotonic() < deadline:
            self._pause(pause)
            pause = 0.5
            try:
                reply = self._http.request(method, path, **body)
            except httpx.TransportError:
                continue
            if reply.is_success:
                return reply.json()
            if reply.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                raise BadInputError(f"{self._url} refused the demo: {reply.text}")
        raise UnavailableError(f"no service answers at {self._url}")


def _reaches(end: float, assessment: Any) -> bool:
    return bool((assessment["end"] or 0) >= end)


def _path(site: Site, rest: str = "") -> str:
    return f"/structures/{site.structure.id}{rest}"
