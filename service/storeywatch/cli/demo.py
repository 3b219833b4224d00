"""`storeywatch demo`."""

import signal
import tempfile
import threading
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from storeywatch.cli.serve import (
    Port,
    Token,
    WebhookSecret,
    WebhookUrl,
    check_url,
    prepare,
    receiver,
)

app = typer.Typer()


@app.command()
def demo(
    port: Port = 8000,
    url: Annotated[
        str | None,
        typer.Option(
            envvar="STOREYWATCH_DEMO_URL", help="Play the buildings to a service that is running."
        ),
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", envvar="STOREYWATCH_ONCE", help="Stop when the story is told.")
    ] = False,
    token: Token = None,
    webhook_url: WebhookUrl = None,
    webhook_secret: WebhookSecret = None,
) -> None:
    """Run the service on four simulated buildings that go through an earthquake."""
    from storeywatch.cli.demo_story import StoppedError, Story
    from storeywatch.cli.logs import start_logging
    from storeywatch.domain.settings import WORKER_ROLES

    stop = threading.Event()

    def play(address: str) -> None:
        with suppress(StoppedError), Story(address, token, stop) as story:
            story.tell()
            if not once:
                story.stream_on()

    check_url("--url", url, "http", "https")
    if url:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            play(url)
        return

    start_logging("serve", "text", quiet=True)
    with ExitStack() as stack:
        supervisor, address = prepare(
            stack,
            ("127.0.0.1", port),
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="storeywatch-demo-"))),
            roles=("api", *WORKER_ROLES),
            token=token or None,
            webhook=receiver(webhook_url, webhook_secret),
            quiet=True,
        )
        played: Future[None] = Future()

        def play_and_stop() -> None:
            try:
                play(address or "")
            except Exception as error:
                played.set_exception(error)
            supervisor.stop()

        def start() -> None:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, interrupt)
            threading.Thread(target=play_and_stop, daemon=True).start()

        def interrupt(*_: object) -> None:
            """Stops the story too, so that it sends nothing to a service that is closing."""
            stop.set()
            supervisor.stop()

        supervisor.run(start)
        if played.done():
            played.result()
