"""The load benchmark's buildings, and senders that stream them over WebSockets."""

import asyncio
import json
import struct
import time

import numpy as np
import redis.asyncio
from websockets.asyncio.client import connect

from storeywatch.commissioning.commission import commission
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.store.keys import structure_keys
from storeywatch_models.building.prior import Prior
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

RATE = 200
NAMES = [f"{direction}{level}" for direction in "xy" for level in range(6)]
SAMPLES_A_FRAME = RATE * len(NAMES)


def structure(id):
    channels = [{"name": n, "level": int(n[1]), "direction": n[0], "unit": "m/s2"} for n in NAMES]
    return Structure(id=id, storeys=[{"height": 3.2, "mass": 2.5e5}] * 5, channels=channels)


def motion(seconds, seed, earthquake=0.0):
    """(channel, time): wind, traffic and 10 µg of noise, and at the end an earthquake."""
    rng, rows = np.random.default_rng(seed), []
    for stiffness in (4e8, 3e8):
        building = Prior.shear(np.full(5, 2.5e5), np.linspace(1, 0.7, 5) * stiffness, 0.02)
        ground = 5e-4 * rng.standard_normal(seconds * RATE)
        if earthquake:
            ground[-60 * RATE :] += synthetic_earthquake(RATE, 60, earthquake, rng)
        wind = 500 * rng.standard_normal((len(ground), 5))
        rows += [ground, *simulate(building, RATE, ground, wind).acceleration.T]
    return np.array(rows) + 1e-4 * rng.standard_normal((len(rows), seconds * RATE))


def commissioned():
    """With default options, on ten minutes that end in a small earthquake."""
    columns = dict(zip(NAMES, motion(600, 0, earthquake=0.5), strict=True))
    return commission(
        structure("any"), [Record.from_columns(np.arange(600 * RATE) / RATE, columns)]
    )


class Frames:
    """Seconds of motion, encoded once so that the generator costs little. Seven digits a value."""

    def __init__(self, seconds, binary=False):
        blocks = np.split(motion(seconds, 1).round(9), seconds, axis=1)
        self.binary = binary
        self._bodies = [
            block.astype("<f4").tobytes()
            if binary
            else json.dumps(dict(zip(NAMES, block.tolist(), strict=True)), separators=",:")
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


async def watch_predictions(socket_path, sent, latencies):
    """Adds (wall time, s from sending) as the store announces each frame's predictions."""
    store = redis.asyncio.Redis(unix_socket_path=socket_path)
    await store.config_set("notify-keyspace-events", "Kz")
    channels = {f"__keyspace@0__:{structure_keys(id)('residuals')}": id for id in sent}
    async with store, store.pubsub(ignore_subscribe_messages=True) as news:
        await news.subscribe(*channels)
        async for message in news.listen():
            id = channels[message["channel"].decode()]
            [(_, through)] = await store.zrange(
                structure_keys(id)("residuals"), -1, -1, withscores=True
            )
            now = time.time()
            while sent[id] and sent[id][0][0] <= through:
                latencies.append((now, now - sent[id].popleft()[1]))
