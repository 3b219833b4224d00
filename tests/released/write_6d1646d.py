"""Wrote 6d1646d.tar.xz. It runs only in a checkout of 6d1646d, and never again on later code.

PYTHONPATH=models:service:. python write_6d1646d.py 6d1646d.tar.xz
"""

import json
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
from storeywatch.analysis.commission import commission
from storeywatch.frames import Frame
from storeywatch_models.simulator import synthetic_earthquake
from tests.buildings import shaken, shear_structure
from tests.service.harness import SECRET, Receiver, Service, frames_of, wait_for

from storeywatch.client import Client

START = 1_700_000_010.0
TOWER = "/v1/structures/tower"


def quake(losses, seed, seconds):
    ground = synthetic_earthquake(100, seconds, 1.0, np.random.default_rng(seed))
    return shaken(losses, ground, noise=0.01, start=START)


def live_through(service, receiver, frames):
    """An earthquake with damage, whose notifications are refused. Returns a token that reads."""
    post = service.http.post
    baseline = commission(shear_structure(), [quake([0, 0, 0], 1, 60)])
    service.add(shear_structure(name="Tour Ö", monitor={"lateness": 2}), baseline)
    receiver.status = 500
    service.send("tower", frames)
    service.assessed("tower", frames[-1].time[-1])
    wait_for(lambda: [e for e in service.get("tower", "/events")["events"] if not e["ongoing"]])
    [alert] = wait_for(lambda: service.alerts("tower", "damage"))
    post(f"{TOWER}/alerts/{alert['id']}/acknowledge", json={"note": "On my way"})
    post(f"{TOWER}/commissions", json={"record": 3600, "note": "Waiting"}).raise_for_status()
    service.add(shear_structure(1, "annex"))
    post("/v1/structures/annex/silences", json={"seconds": 86_400}).raise_for_status()
    pager = {"url": f"{receiver.url}/annex", "secret": SECRET, "structures": ["annex"]}
    service.http.put("/v1/receivers/pager", json=pager).raise_for_status()
    wait_for(lambda: receiver.requests and not service.redis().keys("*:jobs:urgent"))
    time.sleep(3)
    return post("/v1/tokens", json={"name": "reader", "role": "read"}).json()["token"]


def answers(service):
    [event] = service.get("tower", "/events")["events"]
    own = ["", "/clock", "/status", "/damage", "/assessments", "/history", "/alerts", "/events"]
    own += ["/baselines", "/commissions", "/channels/f3/series", f"/events/{event['id']}"]
    paths = [*(TOWER + path for path in own), "/v1/structures", "/v1/tokens", "/v1/receivers"]
    found = {path: service.http.get(path).json() for path in [*paths, "/v1/deliveries"]}
    csv = f"{TOWER}/events/{event['id']}/record.csv"
    return found | {csv: service.http.get(csv).text}


def main(target):
    frames = [
        Frame(frame.time, frame.names, frame.values.round(4))
        for frame in frames_of(quake([0, 0.25, 0], 2, 36))
    ]
    with tempfile.TemporaryDirectory() as scratch, Receiver() as receiver:
        folder = Path(scratch)
        with Service(folder, environment=receiver.environment) as service:
            token = live_through(service, receiver, frames[:30])
            store = service.redis()
            store.bgrewriteaof()  # so that the folder has both a snapshot and a log
            wait_for(lambda: not store.info("persistence")["aof_rewrite_in_progress"])
        with Service(folder, "--roles", "api", environment=receiver.environment) as service:
            service.send("tower", frames[30:33])  # acknowledged, and not yet predicted
            expected = {"token": token, "answers": answers(service)}
        client = Client("tower", spool=folder / "spool", url=receiver.url)
        for frame in frames[33:]:
            client.send(dict(zip(frame.names, frame.values, strict=True)), time=frame.time)
        client.close(0)
        (folder / "expected.json").write_text(json.dumps(expected))
        (folder / "data/store/valkey.log").unlink()
        with tarfile.open(target, "w:xz") as archive:
            for name in ("data", "spool", "expected.json"):
                archive.add(folder / name, name)


if __name__ == "__main__":
    main(sys.argv[1])
