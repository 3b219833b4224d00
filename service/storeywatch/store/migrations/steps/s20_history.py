"""There was no long history, only assessments summed up by hour and by day."""

import zlib

import msgspec
import numpy as np

from storeywatch.history.table import ROW, WATCHED, Table, index_heading, mode_heading
from storeywatch.store import history
from storeywatch.store.keys import StructureKeys
from storeywatch.store.migrations.old_store import Commits, Document, OldStore, skipping_damage


def structure(store: OldStore, keys: StructureKeys) -> Commits:
    if history.days_held(store, keys) or store.one("EXISTS", keys("history:state")):
        return
    with skipping_damage(keys("days")):
        hours, days = (_summaries(store, keys(period)) for period in ("hours", "days"))
        first = hours[0]["start"] if hours else np.inf
        summaries = [day for day in days if day["start"] < first]
        summaries += [one for one in hours if not summaries or one["start"] >= summaries[-1]["end"]]
        every = msgspec.json.decode(store.one("HGET", keys("meta"), "structure"))["monitor"][
            "every"
        ]
        table, modes = _table([one for one in summaries if one["assessed"]], every)
        if len(table):
            days_written = history.write_days(keys, "history:imported", table)
            yield [*days_written, *history.write_modes(keys, modes)]


def _summaries(store: OldStore, key: str) -> list[Document]:
    return [msgspec.json.decode(zlib.decompress(data)) for data in store.one("ZRANGE", key, 0, -1)]


def _table(summaries: list[Document], every: float) -> tuple[Table, dict[str, float]]:
    """Each summary becomes the row in the middle of its span."""
    columns: dict[str, dict[int, float]] = {WATCHED: {}}
    modes: dict[tuple[str, int], dict[int, float]] = {}
    for row, one in enumerate(summaries):
        columns[WATCHED][row] = min(one["assessed"] * every, one["end"] - one["start"])
        for index in one["indices"]:
            run = "-".join(map(str, sorted({index["storeys"][0], index["storeys"][-1]})))
            columns.setdefault(index_heading(run, index["direction"]), {})[row] = index["index"]
        for direction, frequencies in one["frequencies"].items():
            for number, frequency in enumerate(frequencies):
                modes.setdefault((direction, number), {})[row] = frequency
    lowest_first = sorted(modes.values(), key=lambda values: np.median(list(values.values())))
    columns |= {mode_heading(f"f{number}"): one for number, one in enumerate(lowest_first, 1)}
    time = np.array([(one["start"] + one["end"]) / 2 // ROW * ROW for one in summaries])
    rows = range(len(summaries))
    table = Table(time, {h: np.array([c.get(r, np.nan) for r in rows]) for h, c in columns.items()})
    return table, table.frequencies()
