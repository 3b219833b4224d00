"""Files that are understood without the service: a structure file, and an event as a zip."""

import csv
import io
import zipfile
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

import numpy as np
import yaml

from storeywatch.domain.batching import frames_of
from storeywatch.domain.event import Event
from storeywatch.domain.record import Record, si_factor, to_si
from storeywatch.domain.structure import Channel, Structure
from storeywatch.domain.units import SI_UNITS
from storeywatch.events.demands import demand_table
from storeywatch.records.export import FORMULA_STARTS

_CALENDAR = (0.0, 1e11)
"""The Unix times that can be written as a date."""

_CONTENTS = """\
{title}: event {id}, from {start}

report.html     The report, with the engineer's findings if there are any.
motion.csv      Each channel in SI units, with its scale applied and its offset left in.
predicted.csv   What the healthy building would have done, where a baseline predicts the channel.
channels.csv    Each channel's place, unit, scale and faults.
demands.csv     Peak drifts and accelerations, as pelicun reads them. Lower bounds are left out.
event.json      Every figure of the analysis, in SI, with times in Unix seconds.
structure.yaml  The building and its sensors.

Level 0 is the ground. Positions are in m from a corner of the plan. An empty cell is a missing
sample. A clipped channel's peak is a lower bound.
"""


def iso_time(time: float) -> str:
    if _CALENDAR[0] <= time < _CALENDAR[1]:
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%S}Z"
    return ""


def as_text(cell: object) -> object:
    """A cell that a spreadsheet will not run as a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell
    )


def structure_file(structure: Structure) -> str:
    """YAML that the commands and the console read back as the same structure."""
    fields = structure.model_dump(mode="json", exclude_defaults=True)
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, default_flow_style=None)


def event_zip(
    structure: Structure, event: Event, record: Record, predicted: Record, report: str
) -> bytes:
    """`record` is as sent, and `predicted` in SI."""
    title = structure.name or structure.id
    files = {
        "README.txt": _CONTENTS.format(title=title, id=event.id, start=iso_time(event.start)),
        "report.html": report,
        "motion.csv": _motion_table(structure, event, to_si(structure, record)),
        "predicted.csv": _motion_table(structure, event, predicted),
        "channels.csv": _table(_channel_row(channel, event) for channel in structure.channels),
        "demands.csv": demand_table(event),
        "event.json": event.model_dump_json(indent=1),
        "structure.yaml": structure_file(structure),
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in files.items():
            archive.writestr(name, text.encode("utf-8-sig" if name.endswith(".csv") else "utf-8"))
    return packed.getvalue()


def _table(rows: Iterable[Mapping[str, object]]) -> str:
    listed, text = list(rows), io.StringIO()
    writer = csv.writer(text)
    writer.writerow(listed[0])
    writer.writerows(map(as_text, row.values()) for row in listed)
    return text.getvalue()


def _channel_row(channel: Channel, event: Event) -> dict[str, object]:
    x, y = channel.position or (None, None)
    return {
        "channel": channel.name,
        "level": channel.level,
        "direction": channel.direction,
        "angle (degrees)": channel.angle,
        "x (m)": x,
        "y (m)": y,
        "relative to the ground": channel.relative,
        "unit in motion.csv": SI_UNITS[channel.quantity],
        "unit of the sensor": channel.unit,
        "range in that unit": channel.range,
        "factor from values as sent to SI": np.max(si_factor(channel, np.array([event.start]))),
        "faults": "; ".join(f.kind for f in event.sensor_faults if f.channel == channel.name),
    }


def _heading(channel: Channel) -> str:
    place = f" at level {channel.level} in {channel.direction}" if channel.is_motion else ""
    return f"{channel.name}{place} ({SI_UNITS[channel.quantity]})"


def _motion_table(structure: Structure, event: Event, record: Record) -> str:
    channels = [channel for channel in structure.channels if channel.name in record.channels]
    text = io.StringIO()
    headings = ["time (UTC)", "time from the start (s)", *map(_heading, channels)]
    csv.writer(text).writerow(map(as_text, headings))
    for frame in frames_of(record):
        present = dict(zip(frame.names, frame.values, strict=True))
        absent = np.full(len(frame.time), np.nan)
        values = np.column_stack([present.get(channel.name, absent) for channel in channels])
        moments = np.rint(frame.time * 1e6).astype("datetime64[us]")
        stamps = np.datetime_as_string(moments, timezone="UTC")
        line = "%s,%.6f" + ",%.9g" * len(channels) + "\r\n"
        rows = zip(stamps, frame.time - event.start, values.tolist(), strict=True)
        text.write("".join(line % (stamp, t, *row) for stamp, t, row in rows).replace("nan", ""))
    return text.getvalue()
