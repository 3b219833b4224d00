"""Which channels are arriving, and what looks wrong with them."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from fastapi import APIRouter

from storeywatch.api.context import STRUCTURE, Building, Found, Service
from storeywatch.api.status import present
from storeywatch.api.whole_records import WholeRecord, described, grouped
from storeywatch.assessment.sensors import check_sensors
from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.record import NO_SAMPLES, Record, Series, to_si
from storeywatch.domain.results import Result, SensorFault
from storeywatch.domain.structure import Structure
from storeywatch.domain.upload import Upload
from storeywatch.store import blocks, findings
from storeywatch.store.archive import Archive
from storeywatch.store.overview import read_overviews
from storeywatch.store.refusals import Refusal, read_refusal
from storeywatch.uploads.groups import Group, overlaid

router = APIRouter(prefix=STRUCTURE, tags=["structures"])

_SETUP_SECONDS = 60.0


class Arrival(Result):
    """One channel over the last minute of samples, or over the last record, in SI."""

    name: str
    samples: int
    rate: float | None = None
    offset: float | None = None
    rms: float | None = None
    peak: float | None = None


class Setup(Result):
    start: float | None = None
    end: float | None = None
    channels: list[Arrival]
    sensor_faults: list[SensorFault] = []
    refusal: Refusal | None = None
    """The last frame that was refused, within a day."""
    misfit: str | None = None
    """Why the active baseline no longer fits the structure."""
    record: WholeRecord | None = None
    """At a triggered site, the record that the figures are of. A test's samples are not kept."""


@router.get("/setup")
def check_setup(building: Building, service: Service) -> Setup:
    """Of the last minute with no use of a baseline, or of a triggered site's last record."""
    triggered = building.structure.recording == "triggered"
    found = _of_last_record(building, service.archive) if triggered else _of_stream(building)
    refusal = read_refusal(building.db, building.keys)
    return found.model_copy(update={"refusal": refusal, "misfit": building.config.misfit})


def _of_stream(building: Found) -> Setup:
    end = present(read_overviews(building.db, [building.keys.id])[0])
    if end is None:
        return _checked(building.structure, Record({}))
    start = end - _SETUP_SECONDS
    record = blocks.read_samples(building.db, building.keys, start, end)
    return _checked(building.structure, record).model_copy(update={"start": start, "end": end})


def _of_last_record(building: Found, archive: Archive) -> Setup:
    usable = [files for files in grouped(building) if files[0].state in ("waiting", "stored")]
    if not usable:
        return _checked(building.structure, Record({}))
    files = max(usable, key=lambda files: (files[0].purpose != "test", files[-1].received.time))
    [record] = described(building, [files])
    found = _checked(building.structure, Record({}))
    with suppress(NotFoundError):
        texts = tuple(each.model_dump_json() for each in files)
        found = _of_files(archive, building.structure.model_dump_json(), texts)
    faults = {fault.channel: fault for fault in found.sensor_faults}
    if record.event:  # its analysis has also compared the sensors with the baseline
        event = findings.read_event(building.db, building.keys, record.event.id)
        faults |= {fault.channel: fault for fault in event.sensor_faults}
    span = {"start": record.start, "end": record.end}
    return found.model_copy(update={**span, "record": record, "sensor_faults": [*faults.values()]})


@lru_cache(maxsize=64)
def _of_files(archive: Archive, structure_json: str, files: tuple[str, ...]) -> Setup:
    """An open page asks every few seconds, and a record may hold millions of samples."""
    structure = Structure.model_validate_json(structure_json)
    group = Group([Upload.model_validate_json(text) for text in files])
    parts = group.records(lambda upload: archive.read_upload(structure.id, upload.id))
    return _checked(structure, overlaid(parts))


def _checked(structure: Structure, sent: Record) -> Setup:
    record = to_si(structure, sent)
    names = [channel.name for channel in structure.channels]
    return Setup(
        channels=[_arrival(name, record.channels.get(name, NO_SAMPLES)) for name in names],
        sensor_faults=check_sensors(structure, record, None) if record.channels else [],
    )


def _arrival(name: str, series: Series) -> Arrival:
    figures: dict[str, Any] = {}
    if len(series):
        motion = series.values - series.values.mean()
        figures = {"offset": series.values.mean(), "rms": motion.std(), "peak": abs(motion).max()}
    if len(series) > 1:
        figures["rate"] = 1 / np.median(np.diff(series.time))
    return Arrival(name=name, samples=len(series), **figures)
