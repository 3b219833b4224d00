import re
import subprocess
import sys

import pytest

from storeywatch.cli.demo_story import DAMAGED_STOREY, LOSS


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_demo_finds_the_storey_that_it_damaged_from_any_directory(tmp_path):
    command = [sys.executable, "-m", "storeywatch", "demo", "--port", "0", "--once"]
    done = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")

    rows = re.findall(r"^ (\d) +(\S+) +(\S+) .* (yes|no) *$", done.stdout, re.MULTILINE)
    assert len(rows) == 10, done.stdout
    for _, truth, found, _ in rows:
        assert float(found) == pytest.approx(float(truth), abs=0.02), done.stdout
    damaged = [(int(storey), float(truth)) for storey, truth, _, said in rows if said == "yes"]
    assert damaged == [(DAMAGED_STOREY, LOSS)]
    assert f"damage alert, firing: Storey {DAMAGED_STOREY} " in done.stdout
    assert "Verdict on the earthquake: inspect" in done.stdout
    assert not list(tmp_path.iterdir())
