"""Runs containers' commands as plain processes, since the tests have no container engine.

Everything comes from the deployment's own files. Only hosts, ports and mounted paths are
rewritten, to loopback and to a temporary folder.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from benchmarks.service.harness import free_port, wait_for
from tests import kernels
from tests.conftest import missing

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
_PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
_ENTRYPOINTS = {
    "redis": [],
    "prom/prometheus": ["prometheus"],
    "prom/alertmanager": ["prometheus-alertmanager"],
}


def program(name):
    return shutil.which(name, path=_PATH) or missing(f"{name} is not installed: see .ci/tools")


def output(name, *arguments, **options):
    """What a program prints. It must succeed."""
    options = {"env": {"PATH": _PATH}, "cwd": ROOT} | options
    done = subprocess.run([program(name), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def instructions(keyword):
    """The arguments of each such instruction in the Dockerfile's last stage."""
    stage = (ROOT / "Dockerfile").read_text().replace("\\\n", " ").rpartition("\nFROM ")[2]
    return re.findall(rf"^{keyword} (.*)", stage, re.MULTILINE)


def exec_form(keyword):
    [text] = instructions(keyword)
    return json.loads(text[text.index("[") :])


def assignments(words):
    return dict(word.split("=", 1) for word in words)


@dataclass
class Container:
    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    mounts: dict[str, str | Path] = field(default_factory=dict)
    """For each path inside, the name of a volume or a file or folder of the project."""
    health: list[str] | None = None

    @classmethod
    def of(cls, name, image, command=None, entrypoint=None, environment=(), mounts=(), health=None):
        """What is not given comes from the image."""
        repository = image.rpartition(":")[0]
        if not repository.endswith("storeywatch"):
            words = [*_ENTRYPOINTS[repository], *command]
            return cls(name, words, dict(environment), dict(mounts), health)
        return cls(
            name,
            [*(entrypoint or exec_form("ENTRYPOINT")), *(command or exec_form("CMD"))],
            assignments(" ".join(instructions("ENV")).split()) | dict(environment),
            {path: f"{name}{path}" for path in exec_form("VOLUME")} | dict(mounts),
            exec_form("HEALTHCHECK") if health is None else health,
        )


class Machine(ExitStack):
    """`hosts` are the names that resolve. Leaving the context kills what still runs.

    The kernels of the module named `cold` are left for the containers to compile.
    """

    def __init__(self, folder, hosts=(), cold=None):
        super().__init__()
        self.folder = folder
        self._hosts, self._cold = set(hosts), cold
        self._ports = {port: str(free_port()) for port in ("6379", "8000", "9090", "9093")}
        self.running = {}

    def url(self, port):
        return f"http://127.0.0.1:{self._ports[str(port)]}"

    def client(self, port, **options):
        return self.enter_context(httpx.Client(base_url=self.url(port), timeout=60, **options))

    def path(self, container, inside):
        source = container.mounts[inside]
        return self.folder / "mounts" / (source.name if isinstance(source, Path) else source)

    def local(self, container, text):
        ports = "|".join(self._ports)
        for host in re.findall(rf"([a-z-]+):(?:{ports})\b", text):
            assert host in {"localhost", *self._hosts}, f"{container.name} cannot resolve {host}"
        text = re.sub(rf"[a-z-]+(?=:({ports})\b)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(rf"\b({ports})\b", lambda port: self._ports[port[0]], text)
        mounted = "|".join(map(re.escape, container.mounts)) or "(?!)"
        pattern = rf"(?<![^ =])({mounted})(?=/|$)"
        return re.sub(pattern, lambda inside: str(self.path(container, inside[0])), text)

    def _mount(self, container):
        for inside, source in container.mounts.items():
            target = self.path(container, inside)
            target.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, str):
                target.mkdir(exist_ok=True)
            elif source.is_file():
                shutil.copy(source, target)
            else:
                shutil.copytree(source, target)
                for file in target.glob("*.yml"):
                    file.write_text(self.local(container, file.read_text()))

    def _seed_kernels(self, container):
        """Compiling them in every container would be most of these tests' time."""
        inside = container.environment.get("NUMBA_CACHE_DIR")
        if inside and not any((cache := self.path(container, inside)).iterdir()):
            kernels.copy_to(cache, but=self._cold)

    def _spawn(self, container, command, log):
        name, *arguments = (self.local(container, word) for word in command)
        given = {key: self.local(container, value) for key, value in container.environment.items()}
        return subprocess.Popen(
            [program(name), *arguments],
            env=given | {"PATH": _PATH, "PYTHONPATH": os.environ.get("PYTHONPATH", "")},
            cwd=self.folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def start(self, container, adjust=lambda: None):
        """`adjust` may edit the mounted files first."""
        self._mount(container)
        self._seed_kernels(container)
        adjust()
        with (self.folder / f"{container.name}.log").open("a") as log:
            process = self.running[container.name] = self._spawn(container, container.command, log)
        self.callback(_kill, process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def is_healthy(self, container):
        assert self.running[container.name].poll() is None, self.log(container.name)
        return self._spawn(container, container.health, subprocess.DEVNULL).wait() == 0

    def until(self, condition, *names, pause=0.5):
        """Waits, through refused connections, for as long as these containers run."""

        def holds():
            for name in names or self.running:
                assert not self.running[name].poll(), self.log(name)
            with suppress(httpx.TransportError):
                return condition()

        return wait_for(holds, seconds=800, pause=pause)

    def stop(self, name):
        """As an engine does: SIGTERM to the first process alone. Returns its exit status."""
        self.running[name].terminate()
        return self.running[name].wait(60)


def _kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
