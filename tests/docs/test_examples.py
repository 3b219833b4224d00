"""The manual's examples parse, and those that need no service run.

tests/service/test_manual.py runs those that need one, and each tutorial has a test of its own.
"""

import json
import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml
from typer.main import get_command

from benchmarks.planar.buildings import shaken
from storeywatch.cli.main import create_app
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.commands import run, saved
from tests.manual import PAGES, ROOT, commands, examples

TUTORIALS = ("berkeley.md", "duffing.md", "palisaden.md", "three-storeys.md")
PYTHON_RUN_ELSEWHERE = ("client.md", "csnn.md", *TUTORIALS)
ON_FILES = ("inspect", "commission", "assess", "report", "csnn")


def parse(words):
    """Raises what `storeywatch` would for an unknown command or option, or a missing argument."""
    command = get_command(create_app())
    while words and words[0] in getattr(command, "commands", ()):
        command, words = command.commands[words[0]], words[1:]
    assert not hasattr(command, "commands"), words
    command.make_context("storeywatch", words)


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_valid_in_its_language(page):
    for language, text in examples(page):
        if language == "sh":
            subprocess.run(["sh", "-nc", text], check=True)
        elif language == "python":
            compile(text, page, "exec")
            if page not in PYTHON_RUN_ELSEWHERE:
                exec(text, {"__name__": "example"})
        elif language == "json":
            for document in re.split(r"^(?=\{)", text, flags=re.MULTILINE)[1:]:
                json.loads(document)
        elif language == "yaml":
            channels = [{"name": "air", "unit": "degC"}]
            rest = {"id": "tower", "storeys": [{"height": 3}], "channels": channels}
            Structure.model_validate(rest | yaml.safe_load(text))
        else:
            assert not re.search(r"^(storeywatch|curl|pip) ", text, re.MULTILINE), "mark it sh"


@pytest.mark.parametrize("page", PAGES)
def test_commands_name_options_files_and_modules_that_exist(page):
    for words in commands(page):
        if words[0] == "storeywatch":
            parse(words[1:])
        if words[:2] == ["python", "-m"]:
            assert find_spec(words[2]), words
        for word in words:
            if word.startswith(("scripts/", "deploy/", "tests/", "constraints")):
                assert (ROOT / word).exists(), words


@pytest.mark.slow
def test_the_commands_on_files_run(capsys, tmp_path, monkeypatch):
    """In the manual's order. Every record that they name is one earthquake on four storeys."""
    monkeypatch.chdir(tmp_path)
    ground = synthetic_earthquake(50, 40, 1.0, np.random.default_rng(0))
    motion = shaken([0] * 4, np.pad(ground, (250, 750)), rate=50, noise=0.01).channels.values()
    names = ("ground", "floor1", "floor2", "floor3", "roof")
    record = saved(Record(dict(zip(names, motion, strict=True))), tmp_path / "shaken")

    def provided(word):
        path = Path(word.replace("*", "1"))
        if path.suffix == ".csv":
            path.parent.mkdir(exist_ok=True)
            shutil.copy(record, path)
        return path

    for page in (page for page in PAGES if page not in TUTORIALS):
        for program, *words in commands(page):
            if program == "storeywatch" and words[0] in ON_FILES:
                outcome = run(capsys, *map(provided, words), STOREYWATCH_EFFORT="0.05")
                assert outcome.status == 0, (page, words, outcome.err)
    assert "Peak drift" in Path("report.html").read_text("utf-8")
