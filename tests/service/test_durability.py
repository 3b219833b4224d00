import shutil
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.crashes import crash_run
from benchmarks.service.harness import Service, wait_for
from storeywatch.domain.frames import Frame
from storeywatch.store.keys import structure_keys
from tests.conftest import missing

NAMES = ("ground", "f1", "f2", "f3")


def second(number):
    return Frame(1.7e9 + number + np.arange(10) / 10, NAMES, np.full((4, 10), float(number)))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("durable") / ("a long name " * 10)
    with Service(folder, "--roles", "api,predict") as service:
        yield service


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_killing_every_process_in_turn_loses_and_repeats_nothing(tmp_path, baseline):
    outcome = crash_run(tmp_path, kills=6, baseline=baseline)
    assert outcome.kills == 6
    assert outcome.predictions > 20_000
    assert (outcome.lost, outcome.differing) == (0, 0)
    assert (outcome.damage_alerts, outcome.undelivered, outcome.repeated_ids) == ([1, 1, 1], 0, 0)


def test_a_full_store_answers_503_and_recovers(running):
    running.add(shear_structure(id="full"))
    store = running.redis()
    allowed = store.config_get("maxmemory")["maxmemory"]
    store.config_set("maxmemory", 1)
    refused = running.post("full", second(0))
    store.config_set("maxmemory", allowed)
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert "full" in refused.json()["error"]["message"]
    assert running.post("full", second(0)).json() == {"accepted": 40, "duplicates": 0}


def test_a_dead_worker_shows_and_is_restarted(running):
    running.child("predict").kill()
    down = wait_for(lambda: running.http.get("/readyz").json()["error"], pause=0.01)
    assert "predict" in down["message"]
    wait_for(running.is_ready)


@pytest.mark.slow
@pytest.mark.parametrize("role", ["predict", "refit"])
def test_each_of_several_processes_of_a_role_is_counted_and_restarted(tmp_path, role):
    with Service(tmp_path, "--roles", f"api,{role}", f"--{role}-processes", 2) as service:
        assert service.http.get("/readyz").json()["workers"][role] == 2
        children = psutil.Process(service.process.pid).children()
        [_, last] = [child for child in children if role in child.cmdline()]
        last.kill()

        def unready():
            reply = service.http.get("/readyz").json()
            return reply["error"] and reply

        down = wait_for(unready, pause=0.01)
        assert (down["error"]["message"], down["workers"][role]) == (f"not running: {role}", 1)
        wait_for(service.is_ready)


def test_a_signal_to_every_process_at_once_is_no_failure(tmp_path):
    with Service(tmp_path, "--roles", "api,notify") as service:
        supervisor = psutil.Process(service.process.pid)
        processes = [supervisor, *supervisor.children()]
        supervisor.suspend()  # so that it finds its children dead when it gets the signal
        for process in processes:
            process.terminate()
        wait_for(lambda: processes[1].status() == psutil.STATUS_ZOMBIE)
        supervisor.resume()
        assert service.process.wait() == 0
        assert "a process died" not in service.log.read_text()


def test_one_structures_failure_stops_no_other(running):
    candidates = (f"tower-{number}" for number in range(1000))
    partition = structure_keys("broken").partition
    neighbour = next(id for id in candidates if structure_keys(id).partition == partition)
    store, keys = running.redis(), structure_keys("broken")
    running.add(shear_structure(id="broken"))
    store.xadd(partition("stream"), {"structure": "broken", "message": b"not a message"})
    store.hset(keys("meta"), "checkpoint", b"not a checkpoint")
    for id in ("broken", neighbour):
        running.add(shear_structure(id=id))
        running.send(id, [second(0)])
    running.followed(neighbour, 1.7e9 + 0.9)
    assert "a structure failed" in running.log.read_text()
    assert running.http.get("/v1/fleet").status_code == 200
    assert running.http.get("/metrics").status_code == 200


def test_a_deleted_structure_leaves_nothing_to_its_successor(running):
    running.add(shear_structure(id="mistake"))
    running.send("mistake", [second(number) for number in range(100)])
    assert running.http.delete("/v1/structures/mistake").status_code == 204
    assert running.post("mistake", second(100)).status_code == 404
    assert not running.redis().keys("*:mistake:*")
    running.add(shear_structure(id="mistake"))
    running.send("mistake", [second(-50)])
    running.followed("mistake", 1.7e9 - 50)
    assert running.get("mistake", "/status")["clock"] < 1.7e9


@pytest.mark.slow
def test_a_snapshot_taken_while_running_restores_as_the_docs_say(running, tmp_path):
    if not shutil.which("redis-cli"):
        missing("redis-cli is not installed")
    running.add(shear_structure(id="saved"))
    running.send("saved", [second(0)])
    (tmp_path / "data/store").mkdir(parents=True)
    address = running.redis().get_connection_kwargs()["path"]
    snapshot = tmp_path / "data/store/appendonly.aof"
    subprocess.run(["redis-cli", "-s", address, "--rdb", snapshot], check=True, capture_output=True)
    with Service(tmp_path, "--roles", "api") as restored:
        assert len(restored.series("saved", "f1")[0]) == 10


def test_a_second_service_on_the_same_directory_is_refused(running):
    command = [sys.executable, "-m", "storeywatch", "serve", "--port", "0"]
    command += ["--data-dir", running.folder / "data"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "another storeywatch" in done.stderr) == (2, True)


@pytest.mark.slow
def test_samples_outlive_a_killed_supervisor_and_ctrl_c_leaves_nothing_behind(tmp_path):
    with Service(tmp_path, "--roles", "api,notify") as service:
        service.add(shear_structure())
        service.send("tower", [second(0)])
        store, roles = service.child("store"), [service.child("api"), service.child("notify")]
        service.process.send_signal(signal.SIGKILL)
        service.process.wait()
        wait_for(lambda: not any(map(is_alive, roles)))

        service.start()
        assert not is_alive(store)
        assert len(service.series("tower", "f1")[0]) == 10
        children = psutil.Process(service.process.pid).children()
        service.process.send_signal(signal.SIGINT)
        assert service.process.wait(60) == 0
        assert not any(map(is_alive, children))
        assert "Traceback" not in service.log.read_text()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
