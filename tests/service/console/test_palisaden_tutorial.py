"""docs/tutorials/palisaden.md, step by step. It reads palisaden/part1.csv to part3.csv."""

import os
import signal
from contextlib import contextmanager, suppress
from zipfile import ZipFile

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.measured import PALISADEN_MODES
from benchmarks.service.harness import free_port, wait_for
from tests.manual import Terminal, examples
from tests.service.console.browsing import check_page, region

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def stand_in_for_the_download(data, folder):
    """The one file of pyOMA2's wheel that the tutorial reads."""
    tables = [data / "palisaden" / f"part{number}.csv" for number in (1, 2, 3)]
    counts = np.vstack([np.loadtxt(table, delimiter=",", skiprows=1) for table in tables])
    with (
        ZipFile(folder / "pyoma_2-0.5.2-py3-none-any.whl", "w") as wheel,
        wheel.open("pyoma2/test_data/palisaden/Palisaden_dataset.npy", "w") as file,
    ):
        np.save(file, counts * 1e-6)


@contextmanager
def serving(terminal, command):
    log = terminal.folder / "serve.log"

    def is_ready():
        assert service.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{terminal.url}/readyz").is_success

    with (
        log.open("w") as stream,
        terminal.start(f"exec {command}", stderr=stream, start_new_session=True) as service,
    ):
        try:
            wait_for(is_ready, 300)
            yield
            service.send_signal(signal.SIGINT)
            service.wait(120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(service.pid, signal.SIGKILL)
    assert "Traceback" not in log.read_text(), log.read_text()


def test_the_healthy_building_raises_no_alert_and_shows_its_three_modes(page, data, tmp_path):
    port = free_port()
    terminal = Terminal(tmp_path, f"http://127.0.0.1:{port}", STOREYWATCH_PORT=str(port))
    blocks = [text for _, text in examples("palisaden.md")]
    _, cut, structure, commission, serve, add, replay, ask = blocks

    def get(path, **params):
        url = f"{terminal.url}/v1/structures/palisaden{path}"
        return httpx.get(url, params=params, timeout=120).raise_for_status().json()

    stand_in_for_the_download(data, tmp_path)
    terminal.run(cut, "python")
    (tmp_path / "palisaden.json").write_text(structure)
    terminal.run(commission)
    with serving(terminal, serve):
        terminal.run(add)
        terminal.run(replay)
        end = get("/clock")["newest_sample"]
        wait_for(lambda: (get("/damage")["end"] or 0) > end - 1, 600)

        assert '"verdict":"partly_checked"' in terminal.run(ask)
        # The replay has ended, and a slow machine may have fallen behind the clock.
        assert {alert["kind"] for alert in get("/alerts")["alerts"]} <= {"silence", "clock"}
        for window in get("/assessments", limit=100)["assessments"]:
            assert window["verdict"] != "changed"
            assert window["sensor_faults"] == []
            assert (window["estimator"], len(window["by_storey"])) == ("pnode_linear", 16)

        page.goto(f"{terminal.url}/#/structures/palisaden")
        rows = region(page, "Modes").locator("tbody tr")
        expect(rows).to_contain_text(["Sway in y", "Sway in x", "Torsion"])
        for number, hertz in enumerate(PALISADEN_MODES.values()):
            shown = rows.nth(number).locator("[data-label=Frequency]").inner_text()
            assert float(shown.split()[0]) == pytest.approx(hertz, rel=0.015)
        expect(region(page, "Modes")).to_contain_text("Level 8 from above")
        expect(region(page, "Damage index")).to_contain_text("Stiffness lost in x")
        check_page(page)
        page.close()
