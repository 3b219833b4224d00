import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.harness import Service
from storeywatch.domain.frames import Frame

# Half of the requests name a structure that exists, so that they get past the 404.
CONFIG = """
[dictionaries.ids]
values = ["tower"]
[dictionaries.names]
values = ["f1"]
[parameters]
"path.id" = { dictionary = "ids", probability = 0.8 }
"path.name" = { dictionary = "names", probability = 0.5 }
"""


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(tmp_path):
    """With no `notify` role, none of the receivers that it makes up is ever called."""
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with Service(tmp_path, "--roles", "api,predict") as service:
        service.add(shear_structure())
        service.send("tower", [Frame(1.7e9 + np.arange(9.0), ("f1",), np.ones((1, 9)))])
        command = [Path(sys.executable).with_name("schemathesis"), "run"]
        command += [f"{service.url}/openapi.json", "-H", f"Authorization: Bearer {service.token}"]
        command += ["--checks", "not_a_server_error", "--phases", "coverage,fuzzing"]
        command += ["--max-examples", "20", "--seed", "1"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-2000:]
    assert "Traceback" not in service.log.read_text()
