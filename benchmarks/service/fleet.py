"""The load benchmarks' buildings, and senders that stream them."""

import asyncio
import struct
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson
import psutil
import redis.asyncio
import uvloop
from websockets.asyncio.client import connect

from benchmarks.service.harness import Service, wait_for
from storeywatch.assessment.assess import LOOKBACK, assess_stream
from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.commission import commission
from storeywatch.domain.alert import Remark
from storeywatch.domain.frames import Frame
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.store import partitions, structures, tokens
from storeywatch.store.blocks import Excerpt
from storeywatch.store.database import atomic
from storeywatch.store.evidence import StoredEvidence
from storeywatch.store.keys import structure_keys
from storeywatch.store.packing import pack_samples
from storeywatch_models.building.prior import Prior
from storeywatch_models.evidence.blocks import LEAD_IN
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
    """Motion, encoded once so that the generator costs little. Seven digits a value."""

    def __init__(self, values, binary=False, each_second=1):
        self.binary, self.each_second, self.rows = binary, each_second, RATE // each_second
        self._bodies = [
            block.astype("<f4").tobytes()
            if binary
            else orjson.dumps(dict(zip(NAMES, block.tolist(), strict=True)))
            for block in np.split(values.round(9), values.shape[1] // self.rows, axis=1)
        ]

    def __call__(self, number, origin):
        body, start = self._bodies[number % len(self._bodies)], origin + number / self.each_second
        if not self.binary:
            return b'{"start":%r,"rate":%d,"channels":%b}' % (start, RATE, body)
        header = orjson.dumps({"channels": NAMES, "rows": self.rows, "start": start, "rate": RATE})
        return b"SWF1" + struct.pack("<I", len(header)) + header + body


@asynccontextmanager
async def websocket(port, path, token):
    """Gives a function that sends a frame and returns the reply."""
    url, headers = f"ws://127.0.0.1:{port}{path}", {"Authorization": f"Bearer {token}"}
    async with connect(url, additional_headers=headers, compression=None, open_timeout=60) as ws:

        async def send(frame):
            await ws.send(frame, text=frame.startswith(b"{"))
            return await ws.recv(decode=False)

        yield send


@asynccontextmanager
async def rest(port, path, token):
    """As `websocket`. An HTTP library would cost more than the service that it measures."""
    fields = f"Authorization: Bearer {token}\r\n"
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{fields}Content-Length: ".encode()
    streams = []

    async def send(frame):
        if not streams:  # no sooner, since the server closes a connection that is idle
            streams.extend(await asyncio.open_connection("127.0.0.1", port))
        reader, writer = streams
        writer.write(b"%b%d\r\n\r\n%b" % (head, len(frame), frame))
        return await reader.readuntil(b"}")

    try:
        yield send
    finally:
        for writer in streams[1:]:
            writer.close()


async def stream(connection, frames, seconds, origin, phase=None, sent=None):
    """Sends a range of `seconds` from `origin`: in real time after `phase`, or on each reply."""
    each, accepted = frames.each_second, b'"accepted":%d,' % (frames.rows * len(NAMES))
    async with connection as send:
        for number in range(seconds.start * each, seconds.stop * each):
            end = origin + (number + 1) / each
            if phase is not None:
                await asyncio.sleep(end + phase - time.time())
            if sent is not None:  # when it was due, so that a slow reply cannot hide a delay
                sent.append((end - 2 / RATE, end + phase))
            reply = await send(frames(number, origin))
            assert accepted in reply, reply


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
        grants = [tokens.Grant(id=id, name=id, role="ingest", structure=id) for id in self.ids]
        self._tokens = {grant.id: tokens.issue(self.db, grant) for grant in grants}

    def send(self, frames, seconds, origin, paced=False, sent=None, port=None, over=websocket):
        """`frames` is one `Frames` for all buildings, or a list with one for each."""
        phases = np.random.default_rng(0).random(len(self.ids))
        port = port or self.service.port
        each = frames if isinstance(frames, list) else [frames] * len(self.ids)
        return asyncio.gather(
            *(
                stream(
                    over(port, f"/v1/structures/{id}/samples", self._tokens[id]),
                    own,
                    seconds,
                    origin,
                    phase if paced else None,
                    sent and sent.get(id),
                )
                for id, own, phase in zip(self.ids, each, phases, strict=True)
            )
        )

    def play(self, *arguments, **options):
        """As `send`. Returns the s until the last frame is acknowledged and predicted."""

        async def run():
            await self.send(*arguments, **options)

        began = time.monotonic()
        uvloop.run(run())
        self.drain()
        return time.monotonic() - began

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

    def keep_evidence(self, baseline, end):
        """Of a `fill` up to `end`, as the windows of a building that had streamed it would have."""
        end, evidence = end // 30 * 30, {}
        for id in self.ids:
            keys, config = structure_keys(id), structures.read_config(self.db, id)
            samples = Excerpt(self.db, keys, end - LOOKBACK - LEAD_IN, end)
            if not evidence:
                assess_stream(config.structure, baseline, samples.read, end - 60, end, evidence)
            kept = StoredEvidence(self.db, keys("evidence"), samples, config.revision)
            for source, found in evidence.items():
                kept[source] = found
            self.db.one(*atomic(keys("meta"), kept.commands()))

    def rewrite_log(self):
        """Returns when the store has rewritten its log, as it does each time that has doubled."""

        def is_idle():
            return not self.store.info("persistence")["aof_rewrite_in_progress"]

        wait_for(is_idle, 300)
        self.store.bgrewriteaof()
        wait_for(is_idle, 300)

    def usage(self):
        """CPU seconds of each role, its child processes included, and counts from the store."""
        found = Counter()
        for role, process in self._processes():
            with suppress(psutil.NoSuchProcess):
                found[role] += sum(process.cpu_times()[:4])
        stats = self.store.info("stats")
        counts = {
            "commands": stats["total_commands_processed"],
            "scripts": sum(
                each["calls"]
                for name, each in self.store.info("commandstats").items()
                if name.startswith("cmdstat_eval")
            ),
            "kB received": stats["total_net_input_bytes"] / 1000,
        }
        return {**found, "senders": time.process_time()}, counts

    def _processes(self):
        for child in psutil.Process(self.service.process.pid).children():
            role = "store" if "valkey" in child.name() else child.cmdline()[4]
            yield from ((role, each) for each in (child, *child.children(recursive=True)))

    def cost(self, before, seconds):
        """Prints what each building took for each second of samples. Returns the service's ms."""
        per = len(self.ids) * seconds
        cpu, counts = (
            {name: (value - earlier.get(name, 0)) / per for name, value in now.items()}
            for earlier, now in zip(before, self.usage(), strict=True)
        )
        print("  CPU ms:", ", ".join(f"{role} {1000 * each:.2f}" for role, each in cpu.items()))
        print("  store:", ", ".join(f"{each:.1f} {name}" for name, each in counts.items()))
        return 1000 * (sum(cpu.values()) - cpu["senders"])

    def memory(self):
        """MB of each role. A page that processes share is divided among them."""
        found = Counter()
        for role, process in self._processes():
            with suppress(psutil.NoSuchProcess):
                found[role] += process.memory_full_info().pss / 1e6
        return ", ".join(f"{role} {size:.0f}" for role, size in found.items())


@contextmanager
def running(baseline, count, *options):
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), *options) as service:
        fleet = Fleet(service, count)
        file, remark = baseline.to_bytes(), Remark(by="benchmark", time=time.time())
        version = structures.BaselineVersion(
            id=baseline.id, created=remark, source="", summary={}, structure=baseline.structure
        )
        for id in fleet.ids:  # straight into the store, since the API would check each copy
            structures.put_structure(fleet.db, structure(id))
            structures.activate(fleet.db, id, version, remark, file)
        if "predict" in dict(pairwise(options)).get("--roles", "predict"):
            fleet.drain()
        yield fleet
