"""The load benchmarks' buildings, and senders that stream them over WebSockets."""

import asyncio
import json
import struct
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import orjson
import psutil
import redis.asyncio
import uvloop
from websockets.asyncio.client import connect

from benchmarks.service.harness import Service, wait_for
from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.commission import commission
from storeywatch.domain.frames import Frame
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.store import partitions
from storeywatch.store.keys import structure_keys
from storeywatch.store.packing import pack_samples
from storeywatch_models.building.prior import Prior
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

RATE = 200
NAMES = [f"{direction}{level}" for direction in "xy" for level in range(6)]
SAMPLES_A_FRAME = RATE * len(NAMES)


def structure(id):
    channels = [{"name": n, "level": int(n[1]), "direction": n[0], "unit": "m/s2"} for n in NAMES]
    return Structure(id=id, storeys=[{"height": 3.2, "mass": 2.5e5}] * 5, channels=channels)


def motion(seconds, seed, earthquake=0.0, shaking=(-60, None)):
    """(channel, time): wind, traffic and 10 µg of noise, and an earthquake.

    `earthquake` is its peak in m/s², and `shaking` its first and last second.
    """
    rng, rows = np.random.default_rng(seed), []
    for stiffness in (4e8, 3e8):
        building = Prior.shear(np.full(5, 2.5e5), np.linspace(1, 0.7, 5) * stiffness, 0.02)
        ground = 5e-4 * rng.standard_normal(seconds * RATE)
        if earthquake:
            shaken = ground.reshape(seconds, RATE)[slice(*shaking)].reshape(-1)
            shaken += synthetic_earthquake(RATE, len(shaken) / RATE, earthquake, rng)
        wind = 500 * rng.standard_normal((len(ground), 5))
        rows += [ground, *simulate(building, RATE, ground, wind).acceleration.T]
    return np.array(rows) + 1e-4 * rng.standard_normal((len(rows), seconds * RATE))


def commissioned(cache: Path | None = None):
    """With default options, on ten minutes that end in a small earthquake."""
    if cache and cache.exists():
        return Baseline.from_bytes(cache.read_bytes())
    columns = dict(zip(NAMES, motion(600, 0, earthquake=0.5), strict=True))
    record = Record.from_columns(np.arange(600 * RATE) / RATE, columns)
    baseline = commission(structure("any"), [record])
    assert len(baseline.predictors) == 10
    if cache:
        cache.write_bytes(baseline.to_bytes())
    return baseline


class Frames:
    """Seconds of motion, encoded once so that the generator costs little. Seven digits a value."""

    def __init__(self, values, binary=False):
        blocks = np.split(values.round(9), values.shape[1] // RATE, axis=1)
        self.binary = binary
        self._bodies = [
            block.astype("<f4").tobytes()
            if binary
            else orjson.dumps(dict(zip(NAMES, block.tolist(), strict=True))).decode()
            for block in blocks
        ]

    def __call__(self, number, start):
        body = self._bodies[number % len(self._bodies)]
        if not self.binary:
            return f'{{"start":{start},"rate":{RATE},"channels":{body}}}'
        header = json.dumps({"channels": NAMES, "rows": RATE, "start": start, "rate": RATE})
        return b"SWF1" + struct.pack("<I", len(header)) + header.encode() + body


async def stream(url, headers, frames, numbers, origin, phase=None, sent=None):
    """Sends second after second from `origin`: in real time after `phase`, or on each reply."""
    async with connect(url, additional_headers=headers, compression=None, open_timeout=60) as ws:
        for number in numbers:
            if phase is not None:
                await asyncio.sleep(origin + number + 1 + phase - time.time())
            if sent is not None:  # when it was due, so that a slow reply cannot hide a delay
                sent.append((origin + number + 0.9, origin + number + 1 + phase))
            await ws.send(frames(number, origin + number))
            reply = await ws.recv()
            assert f'"accepted":{SAMPLES_A_FRAME},' in reply, reply


async def watch_predictions(socket_path, sent, latencies, ended):
    """Adds (wall time, s from sending) as the store announces each frame's predictions.

    It stops once `ended` is set, since the client can swallow a cancellation in mid-command.
    """
    store = redis.asyncio.Redis(unix_socket_path=socket_path)
    await store.config_set("notify-keyspace-events", "Kz")
    channels = {f"__keyspace@0__:{structure_keys(id)('residuals')}": id for id in sent}
    async with store, store.pubsub(ignore_subscribe_messages=True) as news:
        await news.subscribe(*channels)
        while not ended.is_set():
            if not (message := await news.get_message(timeout=0.2)):
                continue
            id = channels[message["channel"].decode()]
            [(_, through)] = await store.zrange(
                structure_keys(id)("residuals"), -1, -1, withscores=True
            )
            now = time.time()
            while sent[id] and sent[id][0][0] <= through:
                latencies.append((now, now - sent[id].popleft()[1]))


class Fleet:
    """Buildings in a running service."""

    def __init__(self, service, count):
        self.service = service
        self.ids = [f"building-{number}" for number in range(count)]
        self.store = service.redis()
        self.socket = self.store.get_connection_kwargs()["path"]
        self.db = service.database()

    def send(self, frames, numbers, origin, paced=False, sent=None, url=None):
        """`frames` is one `Frames` for all buildings, or a list with one for each."""
        phases = np.random.default_rng(0).random(len(self.ids))
        url = url or f"ws://127.0.0.1:{self.service.port}/v1/structures/{{}}/samples"
        each = frames if isinstance(frames, list) else [frames] * len(self.ids)
        return asyncio.gather(
            *(
                stream(
                    url.format(id),
                    self.service.headers,
                    own,
                    numbers,
                    origin,
                    phase if paced else None,
                    sent and sent.get(id),
                )
                for id, own, phase in zip(self.ids, each, phases, strict=True)
            )
        )

    def flood(self, frames, numbers, origin, url=None):
        """Frames a second, until the last is acknowledged and predicted."""

        async def run():
            await self.send(frames, numbers, origin, url=url)

        began = time.monotonic()
        uvloop.run(run())
        self.drain()
        return len(self.ids) * len(numbers) / (time.monotonic() - began)

    def drain(self):
        wait_for(lambda: partitions.oldest_unread(self.db) is None, 300, pause=0.05)

    def fill(self, values, end):
        """Gives each building `values` as its stored past, a block a second, up to `end`.

        Sending it would take as long as the rest of a benchmark, so the store copies one past.
        """
        first = structure_keys(self.ids[0])
        seconds = values.shape[1] // RATE
        with self.store.pipeline(transaction=False) as pipeline:
            for at, block in enumerate(np.split(values.round(9), seconds, axis=1)):
                times = end - seconds + at + np.arange(RATE) / RATE
                name, data = f"0 {times[0]}", pack_samples(Frame(times, tuple(NAMES), block))
                pipeline.zadd(first("samples"), {name: float(times[-1])})
                pipeline.hset(first("samples:data"), name, data)
            pipeline.execute()
        for id in self.ids[1:]:
            for name in ("samples", "samples:data"):
                self.store.copy(first(name), structure_keys(id)(name))

    def usage(self):
        """CPU seconds and resident MB of each role, its child processes included."""
        found = {}
        for child in psutil.Process(self.service.process.pid).children():
            role = "store" if "valkey" in child.name() else child.cmdline()[4]
            own = np.array([sum(child.cpu_times()[:4]), child.memory_info().rss / 1e6])
            found[role] = found.get(role, 0) + own
        return found | {"senders": np.array([time.process_time(), 0])}

    def cost(self, before, per):
        now = self.usage()
        return ", ".join(f"{role} {(now[role][0] - before[role][0]) / per:.2f}" for role in now)

    def memory(self):
        return ", ".join(f"{role} {size:.0f}" for role, (_, size) in self.usage().items() if size)


@contextmanager
def running(baseline, count, *options):
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), *options) as service:
        fleet = Fleet(service, count)
        for id in fleet.ids:
            service.add(structure(id), baseline)
        fleet.drain()
        yield fleet
