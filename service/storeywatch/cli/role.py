"""One process of `serve`: `python -m storeywatch.cli.role ROLE [SOCKET]`; settings on stdin."""

import gc
import os
import signal
import sys
import threading
import time
from importlib import import_module

from storeywatch.cli.logs import start_logging
from storeywatch.domain.settings import Settings


def _end_with_the_supervisor() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(5)
    os._exit(1)


def _end_with_any_thread(failure: threading.ExceptHookArgs) -> None:
    """A process with a dead thread would look alive and do half its work."""
    threading.__excepthook__(failure)
    os._exit(1)


def main(role: str, *sockets: str) -> None:
    """Workers need no orderly end: they hold nothing that SIGKILL would lose."""
    settings = Settings.model_validate_json(sys.stdin.readline())
    threading.excepthook = _end_with_any_thread
    threading.Thread(target=_end_with_the_supervisor, daemon=True).start()
    start_logging(role, settings.log_format, quiet=settings.quiet)
    module = "storeywatch.api.server" if role == "api" else f"storeywatch.workers.{role}"
    # What is imported lives for ever. Collections that walked it would delay frames.
    gc.disable()
    run = import_module(module).run
    gc.freeze()
    gc.enable()
    run(settings, *map(int, sockets))


if __name__ == "__main__":
    main(*sys.argv[1:])
