"""Gathers the commands, and turns our errors into one message and an exit status."""

import io
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from storeywatch.domain.errors import StoreywatchError, UnavailableError

_COMMANDS = (
    "serve",
    "demo",
    "plan",
    "commission",
    "assess",
    "trend",
    "report",
    "inspect",
    "replay",
    "csnn",
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"storeywatch {version('storeywatch')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def create_app() -> typer.Typer:
    app = typer.Typer(
        help="Structural health monitoring: a damage index for every storey.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    for name in _COMMANDS:
        app.add_typer(import_module(f"storeywatch.cli.{name}").app)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows gives a pipe a code page, with no Greek
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        create_app()(prog_name="storeywatch")
    except (StoreywatchError, OSError) as error:
        print(f"storeywatch: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, UnavailableError) else 2)
