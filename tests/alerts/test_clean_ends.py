"""Processes end without an orphan or a traceback, whatever stops them and whatever the locale."""

import os
import subprocess
import sys

import numpy as np

from benchmarks.planar.buildings import shaken
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.commands import saved
from tests.service.watching import unknown_building


def test_a_training_process_ends_quietly_once_its_parent_is_gone():
    with subprocess.Popen([sys.executable, "-c", ""]) as parent:
        pass
    command = [sys.executable, "-m", "storeywatch.workers.networks", str(parent.pid)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as training:
        assert training.wait(120) == 0, "its task has not come, and never will"
        assert training.stderr.read() == b""


def test_report_works_under_an_ascii_locale(tmp_path):
    structure = unknown_building("hall", name="Māori Hall")
    (tmp_path / "hall.json").write_text(structure.model_dump_json(), encoding="utf-8")
    ground = synthetic_earthquake(100, 20, 0.3, np.random.default_rng(1))
    saved(shaken([0, 0, 0], ground, noise=0.01), tmp_path / "quake.csv")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = "-m storeywatch report hall.json quake.csv --out report.html"
    done = subprocess.run(
        [sys.executable, *words.split()],
        cwd=tmp_path,
        env=os.environ | ascii_only,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Māori Hall" in (tmp_path / "report.html").read_text(encoding="utf-8")
