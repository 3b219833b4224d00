"""A building's long history: as a table, and as the console draws it."""

import csv
import io
import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import orjson
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from storeywatch.api.context import STRUCTURE, Building, Found, Time
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.jobs import TrendJob
from storeywatch.domain.results import Result
from storeywatch.domain.units import UNITS
from storeywatch.history.table import (
    ROW,
    Table,
    channel_heading,
    in_order,
    is_index,
    named_after,
    overlaid,
    renamed,
)
from storeywatch.records.history_table import read_history
from storeywatch.records.trace import FIRST_CALENDAR_TIME
from storeywatch.report.downloads import as_text
from storeywatch.store import history, queues
from storeywatch.store.database import atomic
from storeywatch_models.history.cells import DAY

router = APIRouter(prefix=STRUCTURE, tags=["history"])

_DAYS = 100
"""Exported at a time, which bounds the memory."""


class Imported(Result):
    rows: int
    """Half hours."""
    start: float
    end: float
    modes: dict[str, str]
    """The column that each of the file's modes continues."""
    columns: list[str]


@router.get("/history.csv", response_class=StreamingResponse)
def get_history_table(building: Building, start: Time = None, end: Time = None) -> Response:
    """A row for each half hour that starts in [start, end), in SI. `storeywatch trend` reads it."""
    db, keys = building.db, building.keys
    first, last = -math.inf if start is None else start, math.inf if end is None else end
    daily = history.read_table(db, keys, first - DAY, last, daily=True)
    headings = in_order(daily.columns)

    def parts() -> Iterator[bytes]:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerow(["time", *map(as_text, headings)])
        yield text.getvalue().encode()
        for day in np.unique(daily.time // (_DAYS * DAY)) * _DAYS * DAY:
            yield _lines(
                history.read_table(db, keys, max(day, first), min(day + _DAYS * DAY, last)),
                headings,
            )

    headers = {"content-disposition": f'attachment; filename="{keys.id}-history.csv"'}
    return StreamingResponse(parts(), media_type="text/csv", headers=headers)


def _lines(table: Table, headings: Sequence[str]) -> bytes:
    """orjson writes each float32 in its fewest digits, a hundred times faster than a loop."""
    values, indices = table.matrix(headings), [is_index(heading) for heading in headings]
    values[:, indices] = values[:, indices].round(4)
    rows = orjson.dumps(values.astype(np.float32), option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(
        b"null", b""
    )
    return b"".join(b"%d,%s\n" % pair for pair in zip(table.time, rows.split(b"],["), strict=False))


@router.put("/history.csv")
async def put_history_table(building: Building, request: Request) -> Imported:
    """Adds a table from an earlier system. What the service measured itself stands."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "history.csv")
        with path.open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        return await run_in_threadpool(_import, building, path)


def _import(building: Found, path: Path) -> Imported:
    db, keys = building.db, building.keys
    table, _ = read_history(path, building.structure, name=path.name)
    if table.time[0] < FIRST_CALENDAR_TIME or table.time[-1] > time.time() + DAY:
        raise BadInputError("the times of a history must be dates or Unix seconds, and in the past")
    frequencies, known = table.frequencies(), history.read_modes(db, keys)
    names = named_after(frequencies, known)
    table = renamed(table.medians(ROW), names)
    days = np.unique(table.time // DAY).astype(int).tolist()
    both = overlaid([history.read_days(db, keys, "history:imported", days), table])
    new = {names[name]: hertz for name, hertz in frequencies.items() if names[name] not in known}
    commands = [
        *history.write_days(keys, "history:imported", both),
        *history.write_modes(keys, new),
        *queues.add_job(keys, "offers", TrendJob(time.time(), afresh=True)),
    ]
    db.one(*atomic(keys("meta"), commands))
    span = {"start": table.time[0], "end": table.time[-1] + ROW}
    return Imported(rows=len(table), modes=names, columns=in_order(table.columns), **span)


@router.get("/trend")
def get_trend(building: Building, index: str | None = None) -> Response:
    """What `storeywatch trend` finds in the history, with each UTC day's medians.

    `daily` has every column but the `indices`, of which it has `index` or the first. `expected`
    has the frequencies that the seasons give. `channels` gives each slow channel's column, and the
    size of its unit in SI.
    """
    db, keys = building.db, building.keys
    daily = history.read_table(db, keys, daily=True)
    expected = history.read_expected(db, keys)
    indices = in_order(filter(is_index, daily.columns))
    chosen = [index] if index in indices else indices[:1]

    def columns(table: Table) -> dict[str, object]:
        shown = [one for one in in_order(table.columns) if one in chosen or not is_index(one)]
        return {"time": table.time, **{h: table.columns[h].astype(np.float32) for h in shown}}

    body = history.read_trend(db, keys).model_dump()
    body["channels"] = {
        channel.name: {"heading": channel_heading(channel), "size": UNITS[channel.unit][1]}
        for channel in building.structure.slow_channels
    }
    body |= {"indices": indices, "daily": columns(daily), "expected": columns(expected)}
    return Response(
        orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json"
    )
