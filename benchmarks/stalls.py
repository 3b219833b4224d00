"""A small building's drift alert, alone and beside tall buildings that keep the service busy.

python -m benchmarks.stalls [--storeys 60] [--trials 5]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import Receiver, Service, frames_of, wait_for
from storeywatch.records import write_csv
from storeywatch.store import queues
from storeywatch_models.simulation.linear import synthetic_earthquake

START = 1_700_000_010.0


def earthquake(storeys, peak, seconds, calm=0):
    """`peak` in m/s², after `calm` s of wind."""
    rng = np.random.default_rng(storeys)
    ground = np.pad(synthetic_earthquake(100, seconds, peak, rng), (100 * calm, 0))
    wind = rng.standard_normal((len(ground), storeys))
    return shaken([0] * storeys, ground, noise=0.001, start=START, forces=wind)


def alert_delay(service, receiver, id):
    """s from sending 15 s of shaking until the receiver has the alert."""
    service.add(shear_structure(id=id, drift_limit=0.001))
    [frame] = frames_of(earthquake(3, 6.0, 15), 30)
    began = time.monotonic()
    service.send(id, [frame])
    wait_for(lambda: receiver.accepted(id, "drift"), pause=0.01)
    return time.monotonic() - began


def keep_busy(service, storeys, round, record, file):
    """Four more tall buildings: each is added, and three are commissioned, assessed or shaken."""
    ids = [f"{work}-{round}" for work in ("added", "commissioned", "assessed", "uploaded")]
    for number, id in enumerate(ids):  # no two share a design
        service.add(shear_structure(storeys, id, damping=0.02 + 1e-4 * (4 * round + number)))
    for id in ids[1:3]:
        for frame in frames_of(record.between(START, START + 120), 10):
            path = f"/v1/structures/{id}/samples"
            service.http.post(path, content=frame.to_binary()).raise_for_status()
    for path, body in (
        (f"{ids[1]}/commissions", {"json": {"recent": 120}}),
        (f"{ids[3]}/records?name=tall.csv", {"content": file}),
    ):
        service.http.post(f"/v1/structures/{path}", **body).raise_for_status()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--storeys", type=int, default=60)
    parser.add_argument("--trials", type=int, default=5)
    given = parser.parse_args()
    record = earthquake(given.storeys, 1.0, 40, calm=120)
    with (
        tempfile.TemporaryDirectory() as folder,
        Receiver() as receiver,
        Service(Path(folder), environment=receiver.environment) as service,
    ):
        db, file, alone, beside = service.database(), Path(folder) / "tall.csv", [], []
        with file.open("w") as text:
            write_csv(record, text)
        for trial in range(1 + given.trials):  # the first warms the service up
            alone.append(alert_delay(service, receiver, f"alone-{trial}"))
            wait_for(lambda: not any(queues.lengths(db).values()))
        for trial in range(given.trials):
            if trial % 3 == 0:
                keep_busy(service, given.storeys, trial, record, file.read_bytes())
            time.sleep(1)
            waiting = {queue: length for queue, length in queues.lengths(db).items() if length}
            beside.append(alert_delay(service, receiver, f"beside-{trial}"))
            print(f"  {beside[-1]:.2f} s beside {waiting}")
    usual, late = np.median(alone[1:]), np.median(beside)
    print(f"Alone {usual:.2f} s; beside tall buildings {late:.2f} s, {late / usual:.1f} times")


if __name__ == "__main__":
    main()
