"""The manual's examples that need a service, run as they are written."""

import json
import shutil

import httpx
import numpy as np
import pytest

from benchmarks.service.harness import Service
from storeywatch.domain.structure import Structure
from storeywatch.records import read_structure
from tests.conftest import missing
from tests.manual import RELEASED, Terminal, example, examples


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """Its own, since other tests use the ids that the manual does."""
    with Service(tmp_path_factory.mktemp("manual"), "--roles", "api") as service:
        yield service


@pytest.fixture
def terminal(running, tmp_path):
    for program in ("curl", "redis-cli"):
        if not shutil.which(program):
            missing(f"{program} is not installed")
    return Terminal(tmp_path, running.url, STOREYWATCH_TOKEN=running.token)


def test_every_way_of_sending_delivers_its_samples(running, terminal, tmp_path):
    (tmp_path / "today.csv").write_text("time,ground,f1\n1700000003,0,0.6\n1700000003.01,0,0.7\n")
    for language, text in examples("client.md"):
        terminal.run(text, language)
    measured = running.series("tower-a", "f1")[1]
    np.testing.assert_allclose(measured / 9.80665, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7])


def test_the_programs_of_the_last_releases_manual_deliver_their_samples(running, terminal):
    channels = [
        {"name": name, "level": level, "direction": "x", "unit": "m/s2"}
        for level, name in enumerate(("ground", "f1"))
    ]
    running.add(Structure(id="released", storeys=[{"height": 3}], channels=channels))
    for words in ("websockets", "import Client"):
        terminal.run(example(RELEASED, words).replace("tower-a", "released"), "python")
    np.testing.assert_allclose(running.series("released", "f1")[1], [0.2, 0.3, 0.4, 0.5])


def test_the_token_for_prometheus_reads_the_metrics(running, terminal):
    token = json.loads(terminal.run(example("metrics.md", "curl")))["token"]
    reply = httpx.get(f"{running.url}/metrics", headers={"Authorization": f"Bearer {token}"})
    assert "storeywatch_store_up 1" in reply.text


@pytest.mark.slow
def test_a_record_is_uploaded_and_then_backed_up(running, terminal, data, tmp_path):
    (tmp_path / "berkeley.yaml").write_text(example("berkeley.md", "id: berkeley"))
    running.add(read_structure(tmp_path / "berkeley.yaml"))
    shutil.make_archive(tmp_path / "berkeley", "zip", data / "berkeley-building")
    assert json.loads(terminal.run(example("sites.md", "curl")))["state"] == "waiting"

    (tmp_path / "storeywatch-data").symlink_to(running.folder / "data")
    terminal.run(example("service.md", "redis-cli"))
    assert (tmp_path / "backup.rdb").stat().st_size
    assert list((tmp_path / "backup-archive").rglob("records/*.json"))
