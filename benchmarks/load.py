"""Throughput on one machine, with the load generator and durable acks, all over loopback.

python -m benchmarks.load [hold] [rate] [size] [--seconds 300] [--baseline FILE]
"""

import argparse
import asyncio
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import uvloop

from benchmarks import load_fleet as fleet
from benchmarks.service.harness import Service, free_port, wait_for
from storeywatch.assessment.baseline import Baseline
from storeywatch.store import partitions, processes
from storeywatch.store.database import Database

ROLES = ("api", "predict", "refit", "notify", "store")
PAST = 1_700_000_010


class Bench:
    def __init__(self, service, count):
        self.service = service
        self.ids = [f"building-{number}" for number in range(count)]
        self.socket = service.redis().get_connection_kwargs()["path"]
        self.db = Database(f"unix://{self.socket}")

    def send(self, frames, numbers, origin, paced=False, sent=None, url=None):
        phases = np.random.default_rng(0).random(len(self.ids))
        url = url or f"ws://127.0.0.1:{self.service.port}/v1/structures/{{}}/samples"
        return asyncio.gather(
            *(
                fleet.stream(
                    url.format(id),
                    self.service.headers,
                    frames,
                    numbers,
                    origin,
                    phase if paced else None,
                    sent and sent[id],
                )
                for id, phase in zip(self.ids, phases, strict=True)
            )
        )

    def flood(self, frames, numbers, url=None):
        """Frames a second, until the last is acknowledged and predicted."""

        async def run():
            await self.send(frames, numbers, PAST, url=url)

        began = time.monotonic()
        uvloop.run(run())
        self.drain()
        return len(self.ids) * len(numbers) / (time.monotonic() - began)

    def drain(self):
        wait_for(lambda: partitions.oldest_unread(self.db) is None, 600, pause=0.05)

    def usage(self):
        """CPU seconds and resident MB of each process."""
        found = {role: child for role in ROLES if (child := self.service.child(role))}
        return {r: (sum(p.cpu_times()[:4]), p.memory_info().rss / 1e6) for r, p in found.items()}

    def cost(self, before, per):
        now = self.usage()
        return ", ".join(f"{role} {(now[role][0] - before[role][0]) / per:.2f}" for role in now)

    def memory(self):
        return ", ".join(f"{role} {size:.0f}" for role, (_, size) in self.usage().items())


@contextmanager
def running(baseline, count, *options):
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), *options) as service:
        bench = Bench(service, count)
        for id in bench.ids:
            service.add(fleet.structure(id), baseline)
        bench.drain()
        yield bench


def hold(baseline, seconds):
    frames, latencies = fleet.Frames(seconds + 2), []
    with running(baseline, 100) as bench:
        bench.flood(frames, range(2))  # loads the kernels
        sent = {id: deque() for id in bench.ids}

        async def run():
            watcher = asyncio.create_task(fleet.watch_predictions(bench.socket, sent, latencies))
            await bench.send(frames, range(seconds), int(time.time()) + 2, paced=True, sent=sent)
            counters = processes.read_counters(bench.db)
            await asyncio.sleep(3)
            watcher.cancel()
            return counters

        before = bench.usage()
        counters = uvloop.run(run())
        delay = 1000 * np.array(latencies)[:, 1]
        fifths = " ".join(f"{np.median(part):.0f}" for part in np.array_split(delay, 5))
        print(f"100 buildings, {100 * fleet.SAMPLES_A_FRAME} channel-samples/s, {seconds} s")
        print(f"  frames predicted: {len(delay)} of {100 * seconds}")
        print(f"  sent to stored, ms: p99 {np.percentile(delay, 99):.0f} (target 250), ", end="")
        print(f"greatest {delay.max():.0f}, median of each fifth {fifths}")
        print(f"  refits assessed: {counters.get('refits:assessed', 0):.0f} (target 45) ", end="")
        print(
            f"of {counters.get('refits', 0):.0f}; skipped {counters.get('windows_skipped', 0):.0f}"
        )
        print(f"  cores: {bench.cost(before, seconds)}\n  MB: {bench.memory()}")
        stored = bench.db.memory()[0] / (100 * fleet.SAMPLES_A_FRAME * seconds)
        print(f"  store: {stored:.1f} bytes a channel-sample")


def ceiling(baseline, numbers):
    with running(baseline, 100, "--roles", "api,predict") as bench:
        port = free_port()
        command = [sys.executable, "-m", "benchmarks.load_ceiling", bench.socket, str(port)]
        with subprocess.Popen(command) as server:
            try:
                wait_for(lambda: _is_listening(port))
                return bench.flood(fleet.Frames(20), numbers, f"ws://127.0.0.1:{port}/{{}}")
            finally:
                server.terminate()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def rate(baseline):
    numbers = range(2, 122)
    most = ceiling(baseline, numbers)
    print(f"Parse and XADD only, JSON: {most:.0f} frames/s")
    for name in ("JSON", "binary"):
        frames = fleet.Frames(20, binary=name == "binary")
        with running(baseline, 100, "--roles", "api,predict") as bench:
            bench.flood(frames, range(2))
            before = bench.usage()
            ours = bench.flood(frames, numbers)
            print(
                f"With predictions, {name}: {ours:.0f} frames/s, {ours / most:.0%} of it (aim 33%)"
            )
            print(f"  CPU ms a frame: {bench.cost(before, 100 * len(numbers) / 1000)}")


def size(baseline):
    frames = fleet.Frames(20)
    for count in (10, 100, 1000):
        with running(baseline, count, "--roles", "api,predict") as bench:
            bench.flood(frames, range(2))
            before, numbers = bench.usage(), range(2, 2 + min(5000 // count, 100))
            bench.flood(frames, numbers)
            print(f"{count} structures\n  MB: {bench.memory()}")
            print(f"  CPU ms a frame: {bench.cost(before, count * len(numbers) / 1000)}")
            before = bench.usage()
            time.sleep(4)
            print(f"  cores when idle: {bench.cost(before, 4)}")
            began = time.monotonic()
            bench.service.http.get("/metrics").raise_for_status()
            print(f"  /metrics: {time.monotonic() - began:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["hold", "rate", "size"])
    parser.add_argument("--seconds", type=int, default=300, help="of `hold`")
    parser.add_argument("--baseline", type=Path, help="keeps the baseline between runs")
    options = parser.parse_args()
    if options.baseline and options.baseline.exists():
        baseline = Baseline.from_bytes(options.baseline.read_bytes())
    else:
        baseline = fleet.commissioned()
        if options.baseline:
            options.baseline.write_bytes(baseline.to_bytes())
    assert len(baseline.predictors) == 10
    parts = {"hold": lambda baseline: hold(baseline, options.seconds), "rate": rate, "size": size}
    for part in options.parts:
        parts[part](baseline)


if __name__ == "__main__":
    main()
