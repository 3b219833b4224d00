"""Runs `storeywatch` in this process, through the same door as the installed command."""

import os
import sys
from dataclasses import dataclass

import pytest

from storeywatch.cli.main import main
from storeywatch.records import write_csv


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


def run(capsys, *arguments, **environment):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:  # noqa: PT012
        for name in [name for name in os.environ if name.startswith("STOREYWATCH_")]:
            patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        patch.setattr(sys, "argv", ["storeywatch", *map(str, arguments)])
        main()
    return Outcome(stop.value.code, *capsys.readouterr())


def saved(record, path):
    with path.open("w", encoding="utf-8") as stream:
        write_csv(record, stream)
    return path
