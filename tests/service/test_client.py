"""The client and the documented examples, against a real service."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import Receiver, Service, free_port
from storeywatch.client import Client
from storeywatch.client.connection import Connection, wait_after
from storeywatch.domain.batching import FRAME_CELLS, frames_of
from storeywatch.domain.errors import BadInputError, UnavailableError
from storeywatch.domain.frames import Frame, join_frames
from storeywatch.domain.record import Record, Series

START = 1.7e9


def client_of(service, id, spool, **options):
    return Client(id, spool=spool, **{"url": service.url, "token": service.token} | options)


def send_second(client, second):
    """Each channel on its own, as separate sensors would."""
    values = 100 * second + np.arange(100.0)
    client.send({"ground": values}, start=START + second, rate=100)
    client.send({"f1": -values}, start=START + second + 0.003, rate=100)


def assert_whole(service, id, seconds):
    for channel, sign in (("ground", 1), ("f1", -1)):
        _, measured, _ = service.series(id, channel)
        np.testing.assert_array_equal(measured, sign * np.arange(100.0 * seconds))


@pytest.mark.slow
def test_a_stream_arrives_whole_across_a_restart_of_the_service(tmp_path):
    with Service(tmp_path, "--roles", "api") as service:
        service.add(shear_structure(1))
        with client_of(service, "tower", tmp_path / "spool", interval=0.01) as client:
            for second in range(60):
                send_second(client, second)
                if second == 10:
                    client.flush()
                if second == 20:
                    service.kill()
                if second == 40:
                    with pytest.raises(UnavailableError, match="still in the spool"):
                        client.flush(0.3)
                    service.start()
            client.flush(60)
        assert_whole(service, "tower", 60)


def test_the_spool_outlives_a_killed_client(service, tmp_path):
    program = f"""
import os, signal, sys
from storeywatch.client import Client
assert not {{"torch", "numba", "scipy"}} & set(sys.modules)
client = Client("killed", spool=sys.argv[1], url="{service.url}", token="wrong")
client.send({{"ground": range(100), "f1": range(0, -100, -1)}}, start={START}, rate=100)
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path]).returncode == -signal.SIGKILL
    service.add(shear_structure(1, "killed"))
    with client_of(service, "killed", tmp_path) as client:
        send_second(client, 1)
    assert_whole(service, "killed", 2)


def test_a_refused_frame_is_kept_and_blocks_nothing(service, tmp_path, caplog):
    service.add(shear_structure(1, "refusing"))
    with client_of(service, "refusing", tmp_path, interval=60) as client:
        for second in range(6):
            send_second(client, second)
            if second == 2:
                client.send({"f2": np.ma.masked_equal([7, 9], 9)}, start=START, rate=100)
                client.send({"f1": 1.0}, time=START * 1000)
        client.flush()
        assert_whole(service, "refusing", 6)
        unknown, future = client.refused()
        assert ("'f2'" in unknown.reason, "future" in future.reason) == (True, True)
        assert unknown.reason in caplog.text

        service.add(shear_structure(2, "refusing"))
        client.retry_refused()
        client.flush()
        assert service.series("refusing", "f2")[1].tolist() == [7.0]
        assert len(client.refused()) == 1
        client.discard_refused()
        assert client.refused() == []


def test_a_wrong_token_is_named_and_refuses_no_frame(service, tmp_path):
    client = client_of(service, "tower", tmp_path, token="wrong", interval=0.01)
    send_second(client, 0)
    with pytest.raises(UnavailableError, match="401"):
        client.flush(2)
    assert client.refused() == []
    client.close(0)


def test_small_sends_leave_as_one_request(tmp_path):
    with Receiver() as server:
        server.status = 503
        offline = Client("a", spool=tmp_path, url=f"{server.url}/before")
        for second in range(20):
            send_second(offline, second)
        offline.close(0)
        Client("a", spool=tmp_path, url=server.url).close(1)
    body = next(body for path, _, body, _ in server.requests if path.startswith("/v1"))
    assert Frame.from_binary(body).count == 4000


@pytest.mark.parametrize(("status", "wait"), [(503, 7), (429, 7), (200, 0.25), (400, 0.25)])
def test_only_the_service_gives_a_receipt_and_retry_after_is_kept(status, wait):
    frame = Frame(np.array([START]), ("f1",), np.ones((1, 1)))
    with Receiver() as server:
        server.status, server.reply_headers = status, {"Retry-After": "7"}
        connection = Connection(server.url, "a", None)
        with pytest.raises((UnavailableError, BadInputError), match=str(status)) as failure:
            connection.post(frame)
        connection.close()
    assert wait_after(failure.value, 1) == wait


def test_malformed_samples_and_a_full_spool_are_errors(tmp_path):
    with Receiver() as server:
        server.status = 503
        client = Client("a", spool=tmp_path, url=server.url, max_spool_bytes=100_000)
        for channels, times, cause in [
            ({"f1": [1, 2]}, {"time": [START]}, "2 values for 1 times"),
            ({"f1": [1, 2]}, {"time": [START, START]}, "same time"),
            ({"f1": [np.inf]}, {"time": [START]}, "finite"),
            ({"f1": ["high"]}, {"time": [START]}, "numbers"),
            ({"f1": [1]}, {"time": np.float32([START])}, "float32"),
            ({"f1": [1]}, {"start": START}, "rate"),
        ]:
            with pytest.raises(BadInputError, match=cause):
                client.send(channels, **times)
        with pytest.raises(UnavailableError, match="full"):
            client.send({"f1": np.ones(10_000)}, start=START, rate=100)
        client.flush(0)  # nothing was taken
        client.close()


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(1, 30_000), min_size=1, max_size=3), st.sampled_from([7.0, np.inf]))
def test_frames_hold_each_sample_once_in_order(lengths, seconds):
    record = Record(
        {
            f"c{number}": Series(
                START + np.arange(length) / (100 + number), np.arange(length) + 0.5
            )
            for number, length in enumerate(lengths)
        }
    )
    frames = list(frames_of(record, seconds))
    assert all(f.values.size + len(f.time) <= FRAME_CELLS for f in frames)
    assert all(np.ptp(frame.time) < seconds for frame in frames)
    assert (np.diff(np.concatenate([frame.time for frame in frames])) > 0).all()
    assert sum(frame.count for frame in frames) == sum(lengths)
    for name, series in join_frames(frames).channels.items():
        np.testing.assert_array_equal(series.time, record.channels[name].time)
        np.testing.assert_array_equal(series.values, record.channels[name].values)


@pytest.mark.parametrize(("options", "level"), [({}, 2), ({"durable": False}, 1)])
def test_the_spool_waits_for_the_disk_unless_told_not_to(tmp_path, options, level):
    """SQLite's level 2, FULL, syncs its log at each commit."""
    with Client("a", spool=tmp_path, url=f"http://127.0.0.1:{free_port()}", **options) as client:
        assert client._spool._database.execute("PRAGMA synchronous").fetchone() == (level,)
