import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from websockets.sync.client import connect

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain import limits
from storeywatch.domain.frames import Frame
from storeywatch.store.keys import structure_keys

START = 1_700_000_000.0


@pytest.fixture
def id(service, request):
    name = f"s{abs(hash(request.node.nodeid))}"
    service.add(shear_structure(id=name))
    return name


def post(service, id, **frame):
    return service.http.post(f"/v1/structures/{id}/samples", json=frame)


def test_the_first_value_stands_and_a_null_can_be_filled(service, id):
    first = post(service, id, start=START, rate=100, channels={"f1": [1, None, 3]})
    assert (first.status_code, first.json()) == (202, {"accepted": 2, "duplicates": 0})
    times = [START + 1e-6, START + 0.01, START + 0.02, START + 0.03]
    second = post(service, id, time=times, channels={"f1": [9, 2, 9, 4]})
    assert second.json() == {"accepted": 2, "duplicates": 2}
    found = service.get(id, "/channels/f1/series")
    assert (found["measured"], found["predicted"]) == ([1, 2, 3, 4], [None] * 4)


def test_a_frame_may_be_unsorted_repeat_itself_or_be_empty(service, id):
    times = [START + 1, START, START + 1, START]
    reply = post(service, id, time=times, channels={"f1": [2, None, 9, 1]})
    assert reply.json() == {"accepted": 2, "duplicates": 1}
    assert service.get(id, "/channels/f1/series")["measured"] == [1, 2]
    assert post(service, id, time=[], channels={}).json() == {"accepted": 0, "duplicates": 0}


def test_senders_that_race_with_overlapping_frames_store_each_sample_once(service, id):
    rng = np.random.default_rng(0)
    frames = []
    for first in rng.integers(0, 2000, 150):
        rows = np.arange(first, first + rng.integers(1, 200))
        names = tuple(rng.choice(["f1", "f2", "f3"], 2, replace=False).tolist())
        frames.append(Frame(START + rows / 100, names, np.array([rows, rows], dtype=float)))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda frame: service.post(id, frame).json(), frames))

    distinct = {(n, value) for f in frames for n in f.names for value in f.values[0]}
    assert sum(reply["accepted"] for reply in replies) == len(distinct)
    _, measured, _ = service.series(id, "f2", limit=500)
    assert measured.tolist() == sorted(value for name, value in distinct if name == "f2")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{", "not valid"),
        ("[]", "not valid"),
        ('{"channels": {"f1": [1]}}', "`time`"),
        ('{"time": [1], "rate": 5, "channels": {"f1": [1]}}', "`time`"),
        ('{"start": 1, "rate": 0, "channels": {"f1": [1]}}', "rate"),
        ('{"time": [1], "channels": {"f1": [1]}, "unit": "g"}', "unit"),
        ('{"time": [1], "channels": {"f1": [1], "f9": [1]}}', "f9"),
        ('{"time": [1, 2], "channels": {"f1": [1, 2], "f2": [1]}}', "lengths"),
        ('{"time": [1], "channels": {"f1": [NaN]}}', "finite"),
        ('{"time": [1], "channels": {"f1": [1e999]}}', "finite"),
        ('{"time": [1], "channels": {"f1": ["1"]}}', "f1"),
        ('{"time": [1], "channels": {"f1": [true]}}', "f1"),
        ('{"time": [1], "channels": {"f1": [1e31]}}', "1e30"),
        ('{"time": [1700000000000], "channels": {"f1": [1]}}', "milliseconds"),
        ('{"time": [9000000000], "channels": {"f1": [1]}}', "future"),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause_and_stores_nothing(service, id, body, cause):
    reply = service.http.post(f"/v1/structures/{id}/samples", content=body)
    assert reply.status_code == 422
    assert cause in reply.json()["error"]["message"]
    assert service.get(id, "/clock")["newest_sample"] is None


def test_input_past_a_limit_is_refused(service, id):
    path = f"/v1/structures/{id}"
    rows = [0] * (limits.MAX_FRAME_ROWS + 1)
    assert post(service, id, start=START, rate=100, channels={"f1": rows}).status_code == 413
    assert post(service, id, start=0, rate=0.01, channels={"f1": rows[:20_000]}).status_code == 413
    too_big = b" " * (limits.MAX_FRAME_BYTES + 1)
    assert service.http.post(f"{path}/samples", content=too_big).status_code == 413
    chunks = (b" " * 2**16 for _ in range(32))
    assert service.http.put(path, content=chunks).status_code == 413


def test_a_websocket_answers_each_frame_in_order_and_outlives_errors(service, id):
    frame = Frame(time.time() + np.arange(3.0), ("f1",), np.ones((1, 3)))
    url = f"ws://127.0.0.1:{service.port}/v1/structures/{id}/samples"
    with connect(url, additional_headers=service.headers) as socket:
        for message in (frame.to_json().decode(), "nonsense", frame.to_binary(), frame.to_json()):
            socket.send(message)
        replies = [json.loads(socket.recv()) for _ in range(4)]
    assert replies[0] == {"accepted": 3, "duplicates": 0}
    assert replies[1]["error"]["code"] == "bad_input"
    assert replies[2] == replies[3] == {"accepted": 0, "duplicates": 3}


def test_backfill_sent_without_waiting_is_counted_frame_by_frame_and_stored_in_few_blocks(
    service, id
):
    rows = np.arange(6000)
    stored = np.random.default_rng(0).random(len(rows)) < 0.3
    post(
        service,
        id,
        time=[*START + rows[stored] / 100, START + 600],
        channels={"f1": [*rows[stored].tolist(), 0]},
    )
    url = f"ws://127.0.0.1:{service.port}/v1/structures/{id}/samples"
    with connect(url, additional_headers=service.headers, max_queue=None) as socket:
        for piece in rows.reshape(-1, 3):
            socket.send(Frame(START + piece / 100, ("f1",), piece[None].astype(float)).to_json())
        replies = [json.loads(socket.recv()) for _ in range(2000)]
    repeats = stored.reshape(-1, 3).sum(axis=1)
    assert replies == [{"accepted": 3 - count, "duplicates": count} for count in repeats]
    assert service.series(id, "f1", end=START + 60)[1].tolist() == rows.tolist()
    with service.redis() as store:
        assert store.zcard(structure_keys(id)("samples")) < 1000


def test_probes_answer_head(service):
    assert {service.http.head(path).status_code for path in ("/healthz", "/readyz", "/")} == {200}


def test_series_are_in_si_and_follow_a_dated_change_of_scale(service, id):
    structure = shear_structure(id=id).model_dump(mode="json")
    change = {"time": START + 1, "scale": -2}
    structure["channels"].append(
        {"name": "roof/2", "level": 3, "direction": "x", "unit": "cm/s2", "changes": [change]}
    )
    assert post(service, id, start=START, rate=1, channels={"f1": [1]}).status_code == 202
    assert service.http.put(f"/v1/structures/{id}", json=structure).status_code == 200
    post(service, id, start=START, rate=1, channels={"roof/2": [100, 100, 100]})
    assert service.get(id, "/channels/roof/2/series", end=START + 2)["measured"] == [1, -2]


def test_values_beyond_the_range_are_stored_and_flagged(service, id):
    structure = shear_structure(id=id).model_dump(mode="json")
    structure["channels"][1] |= {"unit": "g", "range": 2}
    assert service.http.put(f"/v1/structures/{id}", content=json.dumps(structure)).is_success
    post(service, id, start=START, rate=1, channels={"f1": [1.9, -2.1, 0]})
    found = service.get(id, "/channels/f1/series")
    assert (len(found["measured"]), found["over_range"]) == (3, [1])


def test_an_unknown_structure_or_channel_is_not_found(service, id):
    assert post(service, "nowhere", time=[], channels={}).status_code == 404
    reply = service.http.get(f"/v1/structures/{id}/channels/f9/series")
    assert (reply.status_code, reply.json()["error"]["code"]) == (404, "not_found")
