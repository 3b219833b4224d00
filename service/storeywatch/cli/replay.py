"""`storeywatch replay`."""

import math
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from storeywatch.cli.options import RateOption, RecordArgument, TimeUnitOption
from storeywatch.cli.progress import progress_bar
from storeywatch.cli.tables import say
from storeywatch.domain.errors import BadInputError, UnavailableError, describe
from storeywatch.domain.limits import MAX_SECONDS_AHEAD

if TYPE_CHECKING:
    from storeywatch.client.connection import Connection
    from storeywatch.domain.frames import Frame
    from storeywatch.domain.record import Record
    from storeywatch.domain.structure import Structure

app = typer.Typer()

_DAY = 86_400.0
_GAP = 60.0
"""s after the newest sample: a default window, so that none mixes two records."""
_LEAST_GAP = 5.0
"""s, where the newest sample is too recent for that: still enough to restart the CSNNs."""
_AHEAD = MAX_SECONDS_AHEAD - 1
"""s by which samples may lead the server's clock, with a margin for its drift from ours."""
_PACED_FRAME = 0.25
"""s by the wall clock."""
_LONGEST_FRAME = 5.0
"""s of samples."""
_PATIENCE = 120.0
"""s for which one frame is tried again: time for the service to restart."""


@app.command()
def replay(
    path: RecordArgument,
    structure_id: Annotated[
        str,
        typer.Option(
            "--structure",
            envvar="STOREYWATCH_STRUCTURE",
            metavar="ID",
            help="Known to the service.",
        ),
    ],
    url: Annotated[
        str, typer.Option(envvar="STOREYWATCH_URL", help="Of the service.")
    ] = "http://127.0.0.1:8000",
    token: Annotated[
        str | None, typer.Option(envvar="STOREYWATCH_TOKEN", help="A bearer token.")
    ] = None,
    speed: Annotated[
        float, typer.Option(envvar="STOREYWATCH_SPEED", help="Times real time; 0 is unpaced.")
    ] = 1.0,
    start: Annotated[
        str | None,
        typer.Option(
            envvar="STOREYWATCH_START",
            metavar="T",
            help="The first sample's time, in Unix seconds or ISO 8601. By default dates are kept; "
            "other records follow the structure's newest sample, or start 24 hours ago.",
        ),
    ] = None,
    rate: RateOption = None,
    time_unit: TimeUnitOption = None,
) -> None:
    """Stream a record to a running service."""
    from storeywatch.client.connection import Connection
    from storeywatch.records import read_record
    from storeywatch.records.checks import clock_time
    from storeywatch.records.trace import FIRST_CALENDAR_TIME

    if not 0 <= speed < math.inf:
        raise BadInputError("--speed must be 0, for unpaced, or a factor above 0")
    first = None if start is None else _parse_time(start)
    if not path.exists():
        raise BadInputError(f"{path}: no such file or folder")
    with closing(Connection(url, structure_id, token)) as connection:
        structure = _structure(connection)
        record = read_record(path, structure, rate=rate, time_unit=time_unit)
        _check_responses(connection, structure, record)
        for note in record.notes:
            print(note, file=sys.stderr)
        clock = connection.get("/clock")
        skew = clock["time"] - time.time()
        if first is None and record.start < FIRST_CALENDAR_TIME:
            first = default_start(clock["newest_sample"], structure.monitor.every, clock["time"])
        if first is not None:
            record = _moved(record, first)
        _check_lead(record, speed, clock["time"])
        accepted, duplicates = _stream(connection, record, speed, skew)
    say(
        f"Sent {accepted} new samples and {duplicates} duplicates to {structure_id}, "
        f"from {clock_time(record.start)} (Unix {record.start:.3f}) to {clock_time(record.end)}."
    )


def default_start(newest: float | None, every: float, now: float) -> float:
    """Where an undated record begins: if it can, on a window's edge, so that replays agree."""
    step = every if every <= _GAP else 1.0
    if newest is None:
        return round((now - _DAY) / step) * step
    start = math.ceil((newest + _GAP) / step) * step
    return start if start <= now else math.ceil(max(now, newest + _LEAST_GAP))


def _parse_time(text: str) -> float:
    try:
        if math.isfinite(seconds := float(text)):
            return seconds
    except ValueError:
        pass
    try:
        stamp = datetime.fromisoformat(text)
    except ValueError:
        raise BadInputError(f"--start {text!r} is neither Unix seconds nor ISO 8601") from None
    return stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()


def _structure(connection: "Connection") -> "Structure":
    from pydantic import ValidationError

    from storeywatch.domain.structure import Structure

    try:
        return Structure.model_validate(connection.get())
    except ValidationError as error:
        raise BadInputError(f"cannot read the service's structure: {describe(error)}") from error


def _check_responses(connection: "Connection", structure: "Structure", record: "Record") -> None:
    """Frames carry samples alone, so the service must know of any response itself."""
    from storeywatch.domain.epoch import stream_of

    shaped = [structure.channel(name) for name, s in record.channels.items() if s.transfers]
    epochs = connection.get("/stationxml")["epochs"] if shaped else []
    known = {epoch["code"] for epoch in epochs if epoch["response"]}
    if unknown := [c.name for c in shaped if not c.response and stream_of(c) not in known]:
        raise BadInputError(
            f"the service does not know the response of {', '.join(unknown)}; give it their "
            "StationXML and each its whole code as `source`, or give each its `response`"
        )


def _moved(record: "Record", first: float) -> "Record":
    from storeywatch.domain.record import Record, Series

    start = record.start
    moved = {name: Series(s.time - start + first, s.values) for name, s in record.channels.items()}
    return Record(moved, record.name)


def _check_lead(record: "Record", speed: float, now: float) -> None:
    """The service refuses samples from the future, so say at once if some must wait."""
    duration = record.end - record.start
    if record.start > now + MAX_SECONDS_AHEAD + 2 * _LEAST_GAP:
        raise BadInputError(
            f"the first sample would be {record.start - now:.0f} s in the future; "
            "give an earlier --start, in Unix seconds or ISO 8601"
        )
    wait = record.end - _AHEAD - now
    if wait > (duration / speed if speed else 0):
        print(
            "The record ends in the future, so the replay waits for the clock and takes "
            f"{wait:.0f} s. An earlier --start avoids that.",
            file=sys.stderr,
        )


def _stream(
    connection: "Connection", record: "Record", speed: float, skew: float
) -> tuple[int, int]:
    """Channel-samples accepted, and duplicates. The server's clock leads ours by `skew`, s."""
    from storeywatch.domain.batching import frames_of

    seconds = min(_PACED_FRAME * speed, _LONGEST_FRAME) if speed else _LONGEST_FRAME
    start, duration = record.start, record.end - record.start
    accepted = duplicates = 0
    began = time.monotonic()
    with progress_bar() as progress:
        for frame in frames_of(record, seconds):
            last = float(frame.time[-1])
            due = began + (last - start) / speed - time.monotonic() if speed else 0.0
            time.sleep(max(0.0, due, last - _AHEAD - skew - time.time()))
            new, repeated = _post(connection, frame)
            accepted, duplicates = accepted + new, duplicates + repeated
            progress("Replaying", (last - start) / duration if duration else 1.0)
    return accepted, duplicates


def _post(connection: "Connection", frame: "Frame") -> tuple[int, int]:
    from storeywatch.client.connection import wait_after
    from storeywatch.records.checks import clock_time

    deadline = time.monotonic() + _PATIENCE
    failures = 0
    while True:
        try:
            return connection.post(frame)
        except UnavailableError as error:
            if time.monotonic() > deadline:
                stopped = clock_time(float(frame.time[0]))
                raise UnavailableError(f"{error}; gave up at {stopped}") from error
            failures += 1
            if failures == 1:
                print(f"{error}; trying again", file=sys.stderr)
            time.sleep(wait_after(error, failures))
