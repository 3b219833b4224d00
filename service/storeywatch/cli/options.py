"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from storeywatch.domain.units import TimeUnit

_RECORD = "A table (CSV, TSV, xlsx), a file in a seismic or DAQ format, or a folder or zip of them."

RecordArgument = Annotated[Path, typer.Argument(metavar="RECORD", help=_RECORD)]
RecordsArgument = Annotated[list[Path], typer.Argument(metavar="RECORD...", help=_RECORD)]
RateOption = Annotated[
    float | None,
    typer.Option("--rate", envvar="STOREYWATCH_RATE", help="Hz, for a table with no time column."),
]
TimeUnitOption = Annotated[
    TimeUnit | None,
    typer.Option(
        "--time-unit",
        envvar="STOREYWATCH_TIME_UNIT",
        help="Of the numbers in a time column whose header names no unit; seconds by default.",
    ),
]
JsonOption = Annotated[
    bool, typer.Option("--json", envvar="STOREYWATCH_JSON", help="Print JSON instead of tables.")
]
