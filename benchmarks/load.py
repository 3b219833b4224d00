"""Throughput on one machine, with the senders and durable acks, all over loopback.

python -m benchmarks.load hold [--buildings 500] [--seconds 90] [--form binary|json|rest]
python -m benchmarks.load rate                        the share of the ceiling
python -m benchmarks.load short [--buildings 100]     frames of 0.1 s against frames of 1 s
python -m benchmarks.load shake [--buildings 500]     all in one earthquake
"""

import argparse
import asyncio
import os
import socket
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import numpy as np
import orjson
import uvloop
from scipy.stats import spearmanr

from benchmarks.service.fleet import (
    RATE,
    SAMPLES_A_FRAME,
    Frames,
    commissioned,
    motion,
    rest,
    running,
    watch_predictions,
    websocket,
)
from benchmarks.service.harness import free_port, wait_for
from storeywatch.store import findings, processes, queues
from storeywatch.store.keys import structure_keys

PAST = 1_700_000_010
HISTORY = 600
"""s of samples and evidence that each building starts with, so that assessments cost what they
do later."""
WATCHED = 50
"""Buildings whose latency is measured: watching costs as much as sending."""
EVERY_CORE = "--refit-processes", os.cpu_count()


def hold(baseline, buildings=500, seconds=90, form="binary", roles="api,predict,refit,notify"):
    values = motion(HISTORY + seconds, 1)
    frames, latencies = Frames(values[:, HISTORY * RATE :], form == "binary"), []
    over, history = rest if form == "rest" else websocket, HISTORY * ("refit" in roles)
    with running(baseline, buildings, "--roles", roles, *EVERY_CORE) as fleet:
        origin = int(time.time()) + 2 + history * buildings // 12_000
        if history:
            fleet.fill(values[:, : history * RATE], origin)
            fleet.keep_evidence(baseline, origin)
        sent = {id: deque() for id in fleet.ids[:WATCHED]}
        empty = fleet.db.memory()[0]

        async def run():
            ended = asyncio.Event()
            watcher = asyncio.create_task(watch_predictions(fleet.socket, sent, latencies, ended))
            await fleet.send(frames, range(seconds), origin, paced=True, sent=sent, over=over)
            fleet.cost(before, seconds)
            await asyncio.sleep(1)
            ended.set()
            await watcher

        print(f"{buildings} buildings for {seconds} s, {form}; for each building and second:")
        before = fleet.usage()
        uvloop.run(run())
        counters, waiting = processes.read_counters(fleet.db), queues.lengths(fleet.db)["routine"]
        fleet.drain()
        print(f"  MB: {fleet.memory()}")
        # The first seconds hold the opening of every connection, and each predictor's first call.
        delay = 1000 * np.array([delay for at, delay in latencies if at > origin + 5])
        fifths = " ".join(f"{np.median(part):.0f}" for part in np.array_split(delay, 5))
        print(f"  watched frames predicted: {len(latencies)} of {len(sent) * seconds}")
        print(f"  sent to predicted, ms: p99 {np.percentile(delay, 99):.0f}, ", end="")
        print(f"greatest {delay.max():.0f}, median of each fifth {fifths}")
        refits, each = counters.get("refits", 0), counters.get("refit_seconds", 0)
        print(
            f"  windows: {refits:.0f} analysed, {counters.get('refits:assessed', 0):.0f} assessed, "
            f"{counters.get('windows_skipped', 0):.0f} skipped, {waiting} waiting; "
            f"{1000 * each / max(refits, 1):.0f} ms of wall time each"
        )
        stored = (fleet.db.memory()[0] - empty) / (buildings * SAMPLES_A_FRAME * seconds)
        print(f"  store: {stored:.2f} bytes a channel-sample")


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def rate(baseline, buildings=100, seconds=40):
    """The ceiling and the service take turns, three times, so that both meet the same machine."""
    values, port = motion(20, 1), free_port()
    forms = {"JSON": Frames(values), "binary": Frames(values, binary=True)}
    with running(baseline, buildings, "--roles", "api,predict") as fleet:
        command = [sys.executable, "-m", "benchmarks.service.ceiling", fleet.socket, str(port)]
        rates, origin = {name: [] for name in ("ceiling", *forms)}, PAST
        with subprocess.Popen(command) as server:
            try:
                wait_for(lambda: _is_listening(port))
                fleet.play(forms["JSON"], range(-20, 0), PAST)
                for _ in range(3):
                    took = fleet.play(forms["JSON"], range(seconds), PAST, port=port)
                    rates["ceiling"].append(buildings * seconds / took)
                    fleet.store.delete(*fleet.store.keys("ceiling:*"))
                    for name, frames in forms.items():
                        print(f"{name}, for each frame:")
                        before, took = fleet.usage(), fleet.play(frames, range(seconds), origin)
                        rates[name].append(buildings * seconds / took)
                        origin += seconds
                        fleet.cost(before, seconds)
            finally:
                server.terminate()
    most = np.median(rates["ceiling"])
    for name, found in rates.items():
        print(f"{name}: {np.median(found):.0f} frames/s, {np.median(found) / most:.0%}")


def short(baseline, buildings=100, seconds=15, form="json"):
    """The CPU of `api`, `predict` and the store, for senders that keep real time."""
    values, costs = motion(20, 1), []
    over = rest if form == "rest" else websocket
    with running(baseline, buildings, "--roles", "api,predict") as fleet:
        fleet.play(Frames(values), range(-10, 0), int(time.time()))
        for each_second in (1, 10):
            print(f"{each_second} frames a second, for each building and second:")
            frames, before = Frames(values, form == "binary", each_second), fleet.usage()
            fleet.play(frames, range(seconds), int(time.time()) + 1, paced=True, over=over)
            costs.append(fleet.cost(before, seconds))
    print(f"Frames of 0.1 s take {costs[1] / costs[0]:.1f} times the CPU")


def shake(baseline, buildings=500, seconds=130):
    """Twenty seconds of shaking in real time, at ten strengths from 0.03 to 0.3 g."""
    onset, length = HISTORY + 5, 20
    peaks = np.geomspace(0.3, 3.0, 10)
    records = [motion(HISTORY + seconds, 1, peak, (onset, onset + length)) for peak in peaks]
    streams = [Frames(values[:, HISTORY * RATE :], binary=True) for values in records]
    strengths = np.random.default_rng(0).permutation(buildings) % len(peaks)
    first, whole = {}, {}
    with running(baseline, buildings, *EVERY_CORE) as fleet:
        origin = int(time.time()) + 2 + buildings // 20
        fleet.fill(records[0][:, : HISTORY * RATE], origin)
        fleet.keep_evidence(baseline, origin)

        async def run():
            frames = [streams[strength] for strength in strengths]
            sending = fleet.send(frames, range(seconds), origin, paced=True)
            while len(whole) < buildings and not sending.done():
                await asyncio.sleep(1)
                stored = fleet.db.many(
                    [("HVALS", structure_keys(id)("events:digests")) for id in fleet.ids]
                )
                for at, digests in enumerate(stored):
                    if digests:
                        first.setdefault(at, time.time())
                    if digests and not orjson.loads(digests[0])["ongoing"]:
                        whole.setdefault(at, time.time())
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)

        uvloop.run(run())
        events = [findings.list_events(fleet.db, structure_keys(id), 0, 1) for id in fleet.ids]
    print(f"{buildings} buildings shake for {length} s")
    _print_verdicts("first verdict, after the onset", first, origin + 5, strengths)
    _print_verdicts("verdict on all of it, after the end", whole, origin + 5 + length, strengths)
    verdicts = [event.verdict for found in events for event in found]
    print("  " + ", ".join(f"{verdicts.count(each)} {each}" for each in sorted(set(verdicts))))


def _print_verdicts(title, times, since, strengths):
    if len(times) < 2:
        print(f"  {title}: {len(times)} buildings")
        return
    delays = np.array(list(times.values())) - since
    order = -spearmanr(strengths[list(times)], delays).statistic
    print(
        f"  {title}: {len(times)} buildings, {delays.min():.0f} to {delays.max():.0f} s; "
        f"hardest first with a rank correlation of {order:.2f}"
    )


def main():
    parts = {"hold": hold, "rate": rate, "short": short, "shake": shake}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--buildings", type=int, default=argparse.SUPPRESS)
    parser.add_argument("--seconds", type=int, default=argparse.SUPPRESS)
    parser.add_argument("--form", choices=("binary", "json", "rest"), default=argparse.SUPPRESS)
    parser.add_argument("--roles", default=argparse.SUPPRESS, help="for `hold`")
    parser.add_argument("--baseline", type=Path, help="keeps the baseline between runs")
    options = vars(parser.parse_args())
    parts[options.pop("part")](commissioned(options.pop("baseline")), **options)


if __name__ == "__main__":
    main()
