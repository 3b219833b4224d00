"""Measured buildings, from their files through the commands and the running service."""

import re
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import frames_of, wait_for
from storeywatch.commissioning.commission import commission
from storeywatch.domain.frames import Frame
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.records import read_record

START = 1_700_000_000.0


def structure(id, storeys, height, channels, **fields):
    channels = [{"direction": "x", **channel} for channel in channels]
    return Structure(id=id, storeys=[{"height": height}] * storeys, channels=channels, **fields)


def replay(service, path, id, start):
    command = [sys.executable, "-m", "storeywatch", "replay", path, "--structure", id]
    command += ["--url", service.url, "--speed", "0", "--start", str(start)]
    subprocess.run(command, env=service.environment, check=True, capture_output=True)


def last_result(service, id, until):
    damage = service.assessed(id, until)
    return damage if damage["status"] == "assessed" else damage["last_assessed"]


@pytest.mark.slow
def test_the_hotels_roof_is_predicted_from_a_filtered_ground_channel(service, data):
    channels = [
        {"name": "ground", "level": 0, "unit": "m/s2"},
        {"name": "roof", "level": 6, "unit": "cm/s2", "relative": True},
    ]
    hotel = structure("hotel", 6, 3.0, channels)
    cases = [read_record(data / f"hotel/case{case:02}.csv", hotel) for case in range(1, 22)]
    baseline = commission(hotel, cases[:15])
    service.add(hotel, baseline)

    scores = []
    for number, case in enumerate(cases[15:]):
        start = START + 100 * number
        service.send("hotel", frames_of(case, 5, start))
        service.followed("hotel", start + case.end)
        _, measured, predicted = service.series("hotel", "roof", start=start)
        known = ~np.isnan(predicted)
        assert known[500:].all()
        scores.append(np.corrcoef(measured[known], predicted[known])[0, 1])
    assert np.mean(scores) >= 0.92


def frame_structure(id):
    names = ["ground", "floor1", "floor2", "floor3"]
    return structure(
        id, 3, 0.2, [{"name": n, "level": level, "unit": "m/s2"} for level, n in enumerate(names)]
    )


@pytest.mark.slow
def test_the_flexible_frame_reads_as_a_loss_in_every_storey(service, receiver, data):
    frame = frame_structure("flexible")
    service.add(frame, commission(frame, [read_record(data / "xsens/stiff.csv", frame)]))
    replay(service, data / "xsens/flexible.csv", "flexible", START)

    found = last_result(service, "flexible", START + 100)
    assert [0.65 <= index["index"] <= 0.92 for index in found["indices"]] == [True] * 3
    assert wait_for(lambda: receiver.accepted("flexible", "damage"))[-1]["type"] == "alert.firing"
    pattern = r'^storeywatch_damage_index\{.*structure="flexible".*\} (\S+)$'
    gauges = re.findall(pattern, service.http.get("/metrics").text, re.MULTILINE)
    assert [0.65 <= float(value) <= 0.92 for value in gauges] == [True] * 3
    assert not service.alerts("flexible", "sensor")


@pytest.mark.slow
def test_the_rest_of_the_stiff_frames_record_raises_no_damage_alert(service, data):
    frame = frame_structure("stiff")
    record = read_record(data / "xsens/stiff.csv", frame)
    service.add(frame, commission(frame, [record.between(0, 45)]))
    service.send("stiff", frames_of(record.between(45, np.inf), 1, START))
    assert service.assessed("stiff", START + record.end)["status"] == "assessed"
    assert not service.alerts("stiff", "damage")


@pytest.mark.slow
def test_the_saw_cuts_are_found_in_the_two_lowest_storeys(service, data):
    channels = [
        {"name": f"A{level}{side}", "level": level, "unit": "g"}
        for level in range(1, 7)
        for side in "ab"
    ]
    frame = structure("ncree", 6, 1.0, channels, rate=200, monitor={"threshold": 0.03})
    service.add(frame, commission(frame, [read_record(data / "ncree/intact.csv", frame)]))
    replay(service, data / "ncree/cut.csv", "ncree", START)

    indices = last_result(service, "ncree", START + 133)["indices"]
    assert 0.03 <= indices[0]["index"] <= 0.12
    assert 0.02 < indices[1]["index"] <= 0.12
    assert all(abs(index["index"]) <= 0.02 for index in indices[2:])
    [alert] = wait_for(lambda: service.alerts("ncree", "damage"))
    assert set(alert["storeys"]) <= {1, 2}


def test_el_centro_at_intervals_that_vary_by_half(service, data):
    time, motion = np.loadtxt(
        data / "ground-motions/elcentro_1940.csv", delimiter=",", skiprows=1, unpack=True
    )
    rng = np.random.default_rng(0)
    exact = shaken([0.3, 0, 0], np.interp(np.arange(32_000) / 1000, time, motion), rate=1000)
    rows = np.cumsum(rng.integers(5, 16, 3100))
    values = np.array([series.values[rows] for series in exact.channels.values()])
    values += 0.05 * values.std(axis=1, keepdims=True) * rng.standard_normal(values.shape)
    record = Record(dict(Frame(START + rows / 1000, tuple(exact.channels), values).series()))

    service.add(shear_structure(id="jittered"))
    service.send("jittered", frames_of(record))
    indices = last_result(service, "jittered", record.end)["indices"]
    assert [index["index"] for index in indices] == pytest.approx([0.3, 0, 0], abs=0.02)
