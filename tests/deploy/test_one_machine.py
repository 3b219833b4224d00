"""The image by itself, and the systemd unit: all roles on the embedded store."""

import re
import tomllib
from pathlib import Path

import pytest

from tests.deploy.plain import (
    DEPLOY,
    ROOT,
    Container,
    Machine,
    assignments,
    instructions,
    output,
    program,
)

UNIT = DEPLOY / "systemd" / "storeywatch.service"


def setting(name):
    return re.findall(rf"^{name}=(.*)", UNIT.read_text(), re.MULTILINE)


def test_the_dockerfile_passes_hadolint_and_drops_root():
    output("hadolint", "Dockerfile")
    [user] = instructions("USER")
    assert int(user.partition(":")[0]) > 0  # Kubernetes can check only a number


def test_the_build_is_given_all_that_the_package_needs():
    lines = re.findall(r"^COPY (?!--)(.*) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    copied = {source for line in lines for source in line.split()}
    let_in = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert copied == set(let_in)
    assert [source for source in copied if not (ROOT / source).exists()] == []
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert {Path(path).parts[0] for path in [*packages, project["project"]["readme"]]} <= copied


@pytest.mark.slow
def test_the_image_becomes_healthy_and_stops_on_a_signal(tmp_path):
    image = Container.of("image", "storeywatch:local", environment={"STOREYWATCH_TOKEN": "t" * 32})
    with Machine(tmp_path) as machine:
        machine.start(image)
        machine.until(lambda: machine.client(8000).get("/readyz").is_success)
        assert machine.is_healthy(image)
        assert (machine.path(image, "/data") / "store").is_dir()
        assert machine.stop("image") == 0


@pytest.mark.slow
def test_the_unit_is_valid_and_its_command_runs_in_its_own_folders(tmp_path, secrets_file):
    [start], [state], [cache] = map(setting, ("ExecStart", "StateDirectory", "CacheDirectory"))
    installed, *arguments = start.split()
    (tmp_path / UNIT.name).write_text(UNIT.read_text().replace(installed, program("storeywatch")))
    output("systemd-analyze", "verify", "--recursive-errors=no", tmp_path / UNIT.name)

    variables = assignments([*setting("Environment"), *secrets_file.read_text().split()])
    folders = {f"/var/lib/{state}": "state", f"/var/cache/{cache}": "cache"}
    assert {value for value in variables.values() if value.startswith("/")} == set(folders)
    command = [Path(installed).name, *arguments]
    with Machine(tmp_path) as machine:
        machine.start(Container("unit", command, variables | {"STOREYWATCH_PORT": "8000"}, folders))
        service = machine.client(8000)
        machine.until(lambda: service.get("/readyz").is_success)
        assert service.get("/metrics").status_code == 401
        assert machine.stop("unit") == 0
