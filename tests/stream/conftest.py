import subprocess
from contextlib import ExitStack, suppress

import pytest

from benchmarks.service.harness import wait_for
from storeywatch.domain.errors import UnavailableError
from storeywatch.store.database import Database
from storeywatch.store.embedded import EmbeddedServer


@pytest.fixture
def db(tmp_path):
    """An empty embedded store, with no role running."""
    with ExitStack() as stack:
        server = EmbeddedServer(tmp_path, None, stack)
        process = stack.enter_context(subprocess.Popen([*server.command, "--appendonly", "no"]))
        stack.callback(process.terminate)
        db = Database(server.url)

        def answers():
            with suppress(UnavailableError):
                return db.memory()

        wait_for(answers)
        yield db
