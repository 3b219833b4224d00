"""Imports every module with each dependency at the lowest version that pyproject.toml allows.

Those versions go in a folder of their own, ahead of the environment's. Run it with .venv's Python.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]
IMPORT_ALL = """
import importlib, pkgutil, storeywatch, storeywatch_models
for package in (storeywatch, storeywatch_models):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
importlib.import_module("storeywatch.cli.main").create_app()(["serve", "--help"])
"""


def lowest_pins():
    """Of the dependencies that are installed at a later version than their bound."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for needed in map(Requirement, project["dependencies"]):
        for bound in needed.specifier:
            installed = Version(Version(version(needed.name)).public)
            if bound.operator == ">=" and installed > Version(bound.version):
                yield f"{needed.name}=={bound.version}"


def main():
    with tempfile.TemporaryDirectory() as folder:
        install = ["pip", "install", "--quiet", "--no-compile", "--no-warn-conflicts", "--target"]
        subprocess.run([sys.executable, "-m", *install, folder, *lowest_pins()], check=True)
        path = os.pathsep.join(map(str, (folder, ROOT / "models", ROOT / "service")))
        environment = os.environ | {"PYTHONPATH": path, "NUMBA_CACHE_DIR": f"{folder}/kernels"}
        command = [sys.executable, "-c", IMPORT_ALL]
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    main()
