"""No building waits for another. These count work and order, not time."""

import multiprocessing
import threading

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import frames_of, wait_for
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventJob, WindowJob
from storeywatch.store import blocks, queues, structures
from storeywatch.store.archive import Archive
from storeywatch.store.database import atomic
from storeywatch.store.ingest import Intake
from storeywatch.store.keys import structure_keys
from storeywatch.workers import baselines, designs, refit
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.stream.rig import START, predict

KEYS = structure_keys("tower")


def test_the_predictor_trains_nothing_and_a_design_is_trained_once(db, monkeypatch):
    monkeypatch.setattr(baselines, "design_baseline", pytest.fail)
    structures.put_structure(db, shear_structure(1))
    ground = synthetic_earthquake(100, 30, 6.0, np.random.default_rng(0))
    record = shaken([0], ground, noise=0.01, start=START)
    Intake(db).store([(KEYS.id, frame.to_binary()) for frame in frames_of(record)])
    predict(db)
    assert queues.waiting(db, "first") == [KEYS.partition]
    assert queues.lengths(db)["designs"] == 1

    designs.DesignWorker(db).turn()
    predict(db)
    residuals = blocks.read_residuals(db, KEYS, "f1", record.channels["f1"]).values
    assert np.isfinite(residuals[800:]).all(), "what came during the training is predicted too"

    structures.put_structure(db, shear_structure(1, name="Renamed", monitor={"every": 60}))
    predict(db)
    assert queues.lengths(db)["designs"] == 0
    structures.put_structure(db, shear_structure(1, damping=0.05))
    predict(db)
    assert queues.lengths(db)["designs"] == 1


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
def test_a_first_verdict_passes_jobs_that_never_end(db, tmp_path, monkeypatch):
    def analysis(structure, *_, id="", **__):
        if id != "main shock":
            db.one("SADD", "running", structure.id)
            threading.Event().wait()
        return Event(id=id, start=0, end=1, verdict="inspect")

    def add(id, lane, job):
        keys = structure_keys(id)
        structures.put_structure(db, shear_structure(id=id))
        db.one(*atomic(keys("meta"), queues.add_job(keys, lane, job)))

    def tended_until(condition):
        wait_for(lambda: not sum(crew.tend() for crew in crews) and condition())

    monkeypatch.setattr(refit, "analyse_event", analysis)
    monkeypatch.setattr(refit, "assess_stream", analysis)
    crews = refit.crews(db, Archive(tmp_path))
    try:
        add("tall", "routine", WindowJob(0, 0, 1, 0))
        add("uploaded", "urgent", EventJob(0, 1, "quake", 0, 1, False, 1, peak=9.0))
        add("small", "urgent", EventJob(0, 1, "foreshock", 0, 1, False, 2, peak=0.2))
        tended_until(lambda: db.one("SCARD", "running") == 3)
        add("small", "urgent", EventJob(0, 1, "main shock", 0, 1, True, 1, peak=1.0))
        tended_until(lambda: not db.one("EXISTS", structure_keys("small")("jobs:first")))
    finally:
        for process in multiprocessing.active_children():
            process.kill()
            process.join()
