import os
import shutil
from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """The service's tests wait a lot. They go first, so that none is left alone at the end."""
    items.sort(key=lambda item: "service" not in item.path.parts[-3:-1])


def missing(reason):
    """Skip for want of data or a program; in CI, which has them all, fail instead."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of measured records."""
    beside = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("STOREYWATCH_DATA", beside))
    if not folder.is_dir():
        missing("no measured records: set STOREYWATCH_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def redis_server():
    if not shutil.which("redis-server"):
        missing("redis-server is not installed")
