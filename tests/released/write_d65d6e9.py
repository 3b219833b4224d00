"""Wrote d65d6e9.tar.xz. It runs only in a checkout of d65d6e9, and never again on later code.

PYTHONPATH=models:service:. python write_d65d6e9.py d65d6e9.tar.xz
"""

import json
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import SECRET, Receiver, Service, frames_of, wait_for
from storeywatch.client import Client
from storeywatch.commissioning.commission import commission
from storeywatch.domain.frames import Frame
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.commands import saved

START = 1_700_000_010.0
TOWER, ANNEX = "/v1/structures/tower", "/v1/structures/annex"


def quake(losses, seed, seconds):
    ground = synthetic_earthquake(100, seconds, 1.0, np.random.default_rng(seed))
    return shaken(losses, ground, noise=0.01, start=START)


def live_through(service, receiver, frames):
    """An earthquake with damage, whose notifications are refused. Returns a token that reads."""

    def post(path, **options):
        return service.http.post(path, **options).raise_for_status().json()

    baseline = commission(shear_structure(), [quake([0, 0, 0], 1, 60)])
    service.add(shear_structure(name="Tour Ö", monitor={"lateness": 2}), baseline)
    receiver.status = 500
    service.send("tower", frames)
    service.assessed("tower", frames[-1].time[-1])
    [event] = wait_for(
        lambda: [e for e in service.get("tower", "/events")["events"] if not e["ongoing"]]
    )
    [alert] = wait_for(lambda: service.alerts("tower", "damage"))
    post(f"{TOWER}/alerts/{alert['id']}/acknowledge", json={"note": "On my way"})
    inspection = {"engineer": "Duty engineer", "findings": [{"storey": 2, "text": "Cracked"}]}
    post(f"{TOWER}/events/{event['id']}/inspections", json=inspection)
    post(f"{TOWER}/commissions", json={"record": 3600, "note": "Waiting"})

    service.add(shear_structure(1, "annex", recording="triggered"))
    post(f"{ANNEX}/silences", json={"seconds": 86_400})
    file = saved(quake([0], 3, 12), service.folder / "annex.csv")
    post(f"{ANNEX}/records", params={"name": file.name}, content=file.read_bytes())
    wait_for(lambda: service.get("annex", "/events")["events"])
    pager = {"url": f"{receiver.url}/annex", "secret": SECRET, "structures": ["annex"]}
    service.http.put("/v1/receivers/pager", json=pager).raise_for_status()
    wait_for(lambda: receiver.requests and not service.redis().keys("*:jobs:urgent"))
    time.sleep(3)
    return post("/v1/tokens", json={"name": "reader", "role": "read"})["token"]


def answers(service):
    [event] = service.get("tower", "/events")["events"]
    own = ["", "/clock", "/status", "/damage", "/assessments", "/history", "/alerts", "/events"]
    own += ["/baselines", "/commissions", "/channels/f3/series"]
    own += [f"/events/{event['id']}{part}" for part in ("", "/digest", "/inspections")]
    paths = [TOWER + path for path in own]
    paths += [ANNEX + path for path in ("", "/records", "/events", "/alerts")]
    paths += ["/v1/structures", "/v1/tokens", "/v1/receivers", "/v1/deliveries"]
    found = {path: service.http.get(path).raise_for_status().json() for path in paths}
    csv = f"{TOWER}/events/{event['id']}/record.csv"
    return found | {csv: service.http.get(csv).text}


def fit_csnn(folder):
    fit = "fit annex.csv --inputs ground --outputs f1 --out model.json --effort 0.05"
    for words in (fit, "predict model.json annex.csv --out predicted"):
        command = [sys.executable, "-m", "storeywatch", "csnn", *words.split()]
        subprocess.run(command, cwd=folder, check=True)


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
        fit_csnn(folder)
        (folder / "expected.json").write_text(json.dumps(expected))
        (folder / "data/store/valkey.log").unlink()
        with tarfile.open(target, "w:xz") as archive:
            for name in ("data", "spool", "expected.json", "annex.csv", "model.json", "predicted"):
                archive.add(folder / name, name)


if __name__ == "__main__":
    main(sys.argv[1])
