"""`storeywatch demo`."""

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
            envvar="STOREYWATCH_DEMO_URL", help="Play the building to a service that is running."
        ),
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", envvar="STOREYWATCH_ONCE", help="Stop when the story is told.")
    ] = False,
    token: Token = None,
    webhook_url: WebhookUrl = None,
    webhook_secret: WebhookSecret = None,
) -> None:
    """Run the service on a simulated building that is commissioned, shaken and damaged."""
    from storeywatch.cli.demo_story import Story
    from storeywatch.cli.logs import start_logging
    from storeywatch.domain.settings import WORKER_ROLES

    def play(address: str) -> None:
        story = Story(address, token)
        story.tell()
        if not once:
            story.stream_on()

    check_url("--url", url, "http", "https")
    if url:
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

        supervisor.run(threading.Thread(target=play_and_stop, daemon=True).start)
        if played.done():
            played.result()
