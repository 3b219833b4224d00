"""The refit worker's stored evidence saves work, and changes no result."""

import time
from unittest import mock

import numpy as np
import pytest

from benchmarks.planar.sites import Site
from benchmarks.service.harness import frames_of
from storeywatch.assessment.assess import LOOKBACK
from storeywatch.domain.jobs import WindowJob
from storeywatch.store import blocks, partitions, queues, structures
from storeywatch.store.archive import Archive
from storeywatch.store.database import atomic
from storeywatch.store.ingest import Intake
from storeywatch.store.keys import structure_keys
from storeywatch.workers.refit import RefitWorker
from storeywatch_models.evidence.blocks import Block
from tests.stream.rig import START

SITE = Site.uniform(3)
STRUCTURE = SITE.structure(design=True)
KEYS = structure_keys(STRUCTURE.id)
FRAMES = frames_of(SITE.ambient(300, np.random.default_rng(0)), seconds=10, shift=START)


@pytest.fixture
def assess(db, tmp_path):
    """Gives a window's result from a new worker, and the blocks transformed and decoded for it."""
    structures.put_structure(db, STRUCTURE)

    def run(end, lookback=LOOKBACK):
        job = WindowJob(START + end - lookback, START + end - 60, START + end, time.time())
        db.one(*atomic(KEYS("meta"), queues.add_job(KEYS, "routine", job)))
        with (
            mock.patch.object(Block, "of", wraps=Block.of) as transformed,
            mock.patch.object(blocks, "unpack", wraps=blocks.unpack) as decoded,
        ):
            RefitWorker(db, Archive(tmp_path)).turn()
        [(position, fields)] = db.one("XREVRANGE", KEYS.partition("stream"), "+", "-", "COUNT", 1)
        result = partitions.Entry(position, KEYS.id, None, fields[b"message"]).content().assessment
        assert '"status":"assessed"' in result
        return result, transformed.call_count, decoded.call_count

    return run


def store(db, frames):
    for frame in frames:
        Intake(db).store([(KEYS.id, frame.to_binary())])


@pytest.mark.parametrize("lookback", [LOOKBACK, 120])
def test_a_window_is_the_same_whichever_were_assessed_before_it(db, assess, lookback):
    store(db, FRAMES)
    busy = assess(300, lookback)[0]
    db.one("DEL", KEYS("evidence"))
    *_, idle = (assess(end, lookback) for end in range(180, 301, 30))
    assert idle[0] == busy
    if lookback == LOOKBACK:
        assert idle[1:] == (1, 6), "one new block of evidence, and the window's own samples"
    assert db.one("HLEN", KEYS("evidence")) == LOOKBACK / 30


def test_late_samples_and_a_new_structure_void_the_evidence_that_they_bear_on(db, assess):
    store(db, FRAMES[:4] + FRAMES[5:])
    with_a_gap = assess(300)[0]
    store(db, FRAMES[4:5])
    whole, transformed, _ = assess(300)
    assert whole != with_a_gap
    assert transformed <= 2
    structures.put_structure(db, STRUCTURE)
    assert assess(300)[:2] == (whole, 10)
    db.one("HSET", KEYS("evidence"), db.one("HKEYS", KEYS("evidence"))[0], b"damaged")
    assert assess(300)[0] == whole
