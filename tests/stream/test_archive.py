"""The archive keeps each sample once, and gives each record back exactly."""

import os
import shutil
import time

import numpy as np
import pytest

from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.record import Record, Series
from storeywatch.store.archive import Archive

START = 1_700_000_000.0


def stream(seconds, rate=100, channels=3):
    """Noise from a sensor with a step of 1e-6."""
    times = START + np.arange(seconds * rate) / rate
    values = np.random.default_rng(0).normal(0, 1e-3, (channels, len(times))).round(6)
    return Record({f"c{at}": Series(times, each) for at, each in enumerate(values)})


def same(a, b):
    return list(a.channels) == list(b.channels) and all(
        np.array_equal(x.time, y.time) and np.array_equal(x.values, y.values)
        for x, y in zip(a.channels.values(), b.channels.values(), strict=True)
    )


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def age(folder, days):
    for path in folder.rglob("*.*"):
        os.utime(path, (time.time() - days * 86_400,) * 2)


def test_a_train_every_five_minutes_costs_no_more_than_its_samples(tmp_path):
    whole, archive = stream(3600), Archive(tmp_path / "trains")
    for number, onset in enumerate(START + np.arange(300, 3300, 300)):
        for revision, later in enumerate((5, 30, 90, 150, 330), 1):
            record = whole.between(onset - 300, onset + later)
            archive.write_event("a", f"train{number}", revision, record)
        assert same(archive.read_event("a", f"train{number}"), record)
    Archive(tmp_path / "once").write_span("a", "all", whole)
    assert size(tmp_path / "trains") < 1.05 * size(tmp_path / "once") < 0.4 * 8 * 3 * 360_000
    assert len(list(tmp_path.glob("trains/a/events/train0/*"))) == 1


@pytest.mark.parametrize("seed", range(5))
def test_records_with_gaps_and_conflicts_come_back_as_they_were_written(tmp_path, seed):
    rng, whole, archive, written = (
        np.random.default_rng(seed),
        stream(200, 5),
        Archive(tmp_path),
        {},
    )
    for revision in range(40):
        first, last = np.sort(rng.uniform(0, 200, 2))
        channels = {}
        for name, series in whole.between(START + first, START + last).channels.items():
            kept = rng.random(len(series)) < rng.choice([0, 0.7, 1, 1])
            rerun = rng.choice([0, 0, 0, 1e-6])
            if kept.any():
                channels[name] = Series(series.time[kept], series.values[kept] + rerun)
        event = f"e{rng.integers(8)}"
        if rng.random() < 0.2:
            archive.remove_event("a", event)
            written.pop(event, None)
            age(tmp_path, 1)
            archive.sweep("a")
        else:
            written[event] = Record(channels)
            archive.write_event("a", event, revision, written[event])
    for event, record in written.items():
        assert same(archive.read_event("a", event), record)
        archive.remove_event("a", event)
    age(tmp_path, 1)
    archive.sweep("a")
    assert size(tmp_path) == 0


def test_numpy_files_are_read_until_they_are_converted(tmp_path):
    record, archive = stream(10), Archive(tmp_path)
    arrays = {"version": 1, "names": list(record.channels)}
    for at, series in enumerate(record.channels.values()):
        arrays |= {f"time{at}": series.time, f"values{at}": series.values}
    for name in ("events/e/000001", "events/e/000002", "records/r", "predictions/e"):
        (tmp_path / "a" / name).parent.mkdir(parents=True, exist_ok=True)
        np.savez(tmp_path / "a" / name, **arrays)
    age(tmp_path, 9)
    for _ in range(2):
        assert same(archive.read_event("a", "e"), record)
        assert same(archive.read_upload("a", "r"), record)
        assert same(archive.read_predictions("a", "e"), record)
        archive.convert("a")
    assert not list(tmp_path.rglob("*.npz"))
    assert archive.events_before("a", time.time() - 8 * 86_400) == ["e"]


def test_the_archive_leaves_the_store_its_room(tmp_path, monkeypatch):
    archive, log = Archive(tmp_path / "archive"), tmp_path / "store/appendonlydir/1.incr.aof"
    usage = shutil.disk_usage(tmp_path)._replace(total=10**11, free=4 * 10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    archive.write_event("a", "first", 1, stream(1))
    log.parent.mkdir(parents=True)
    log.touch()
    os.truncate(log, 10**8)
    with pytest.raises(OSError, match="kept for the store"):
        archive.write_event("a", "second", 1, stream(2))
    with pytest.raises(NotFoundError):
        archive.read_event("a", "second")
