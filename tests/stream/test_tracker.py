from unittest import mock

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import frames_of
from storeywatch.commissioning.commission import commission
from storeywatch.domain.alert import Remark
from storeywatch.domain.frames import Frame
from storeywatch.domain.record import Record, Series
from storeywatch.prediction.whole_record import streamed
from storeywatch.store import blocks, structures
from storeywatch.store.ingest import Intake
from storeywatch.store.keys import structure_keys
from storeywatch_models.csnn.bank import Bank
from storeywatch_models.simulation.linear import synthetic_earthquake
from tests.stream.rig import START, Rig, predict

STRUCTURE = shear_structure()


def shaking(seed, seconds, **options):
    ground = synthetic_earthquake(100, seconds, 1.0, np.random.default_rng(seed))
    return shaken([0, 0, 0], ground, noise=0.01, **options)


@pytest.fixture(scope="module")
def baseline():
    return commission(STRUCTURE, [shaking(1, 60)])


@pytest.fixture
def predictors(baseline):
    return baseline.predictors


def whole(record):
    return [Frame(s.time, (name,), s.values[None]) for name, s in record.channels.items()]


def field_record(rng):
    """Each channel has its own times, and some have holes."""
    channels = {}
    for name, series in shaking(2, 22, start=START).channels.items():
        kept = rng.random(len(series)) > rng.choice([0.0, 0.3])
        hole = rng.integers(len(series))
        kept[hole : hole + rng.choice([0, 10, 150])] = False
        channels[name] = Series(series.time[kept] + rng.choice([0, 0.003]), series.values[kept])
    return Record(channels)


def scrambled(record, rng, lateness):
    """Cut at random, interleaved sample by sample here and there, and delayed within `lateness`."""
    due = []
    for name, series in record.channels.items():
        cuts = np.cumsum(rng.integers(1, 100, len(series)))
        for rows in np.split(np.arange(len(series)), cuts[cuts < len(series)]):
            for part in (rows[::2], rows[1::2]) if rng.random() < 0.3 else (rows,):
                if len(part):
                    frame = Frame(series.time[part], (name,), series.values[None, part])
                    arrival = max(frame.time[-1], frame.time[0] + rng.uniform(0, lateness - 0.01))
                    due.append((arrival, frame))
    return [frame for _, frame in sorted(due, key=lambda pair: pair[0])]


def predicted(rig):
    return {
        name: sorted((time, value) for time, value in found.items() if not np.isnan(value))
        for name, found in rig.residuals.items()
    }


@pytest.mark.parametrize("seed", range(5))
def test_cutting_reordering_and_restarts_give_the_predictions_of_a_clean_stream(predictors, seed):
    rng = np.random.default_rng(seed)
    record = field_record(rng)
    clean, field = Rig(STRUCTURE, predictors), Rig(STRUCTURE, predictors)
    clean.send(whole(record))
    for frame in scrambled(record, rng, STRUCTURE.monitor.lateness):
        field.send([frame])
        if rng.random() < 0.02:
            field.restart()
    clean.wait(30)
    field.wait(30)

    assert all(len(found) > 300 for found in predicted(clean).values())
    assert predicted(field) == predicted(clean)


def test_a_channel_that_lags_far_behind_is_still_predicted(predictors):
    frames = whole(shaking(2, 60, start=START))
    first, last = Rig(STRUCTURE, predictors), Rig(STRUCTURE, predictors)
    first.send(frames)
    last.send(frames[::-1])
    assert predicted(last) == predicted(first)


def test_backfill_does_not_rewind_the_live_state(predictors):
    record = shaking(2, 60, start=START)
    rig = Rig(STRUCTURE, predictors)
    for start in (0, *range(20, 60)):
        rig.send(whole(record.between(START + start, START + start + 1)))
    before = predicted(rig), dict(rig.watch.state.snapshots)
    rig.send(whole(record.between(START + 1, START + 20)))
    assert (predicted(rig), rig.watch.state.snapshots) == before


def test_a_silent_channel_holds_up_no_other(predictors):
    record = shaking(2, 30, start=START).without(["f2"])
    rig = Rig(STRUCTURE, predictors)
    rig.send(whole(record))
    assert predicted(rig)["f3"][-1][0] == record.end


def test_an_input_that_dies_in_the_last_seconds_leaves_no_sample_unpredicted(predictors):
    record, rig = shaking(2, 12, start=START), Rig(STRUCTURE, predictors)
    cut = {**record.channels, "f2": record.channels["f2"].between(START, START + 10)}
    rig.send(whole(Record(cut))[::-1])
    rig.wait(30)
    assert predicted(rig)["f3"][-1][0] == record.end


def test_a_backlog_that_is_read_at_once_does_not_hold_back_retention(predictors):
    rig, record = Rig(STRUCTURE, predictors), shaking(2, 60, start=START)
    rig.blocks = whole(record)
    rig.watch.take([(n, frame, rig.now) for n, frame in enumerate(rig.blocks, 1)], rig.now)
    rig.watch.keep_snapshots()
    assert min(each.cursor for each in rig.watch.state.snapshots.values()) > record.end - 10


def test_predictors_that_replay_stored_snapshots_give_the_uninterrupted_predictions(db, baseline):
    remark = Remark(by="test", time=START)
    version = structures.BaselineVersion(
        id=baseline.id, created=remark, source="", summary={}, structure=STRUCTURE
    )
    structures.put_structure(db, STRUCTURE)
    structures.activate(db, STRUCTURE.id, version, remark, baseline.to_bytes())
    record, intake = shaking(2, 60, start=START), Intake(db)
    frames = frames_of(record, 0.1)
    for first in range(0, len(frames), 37):
        for frame in frames[first : first + 37]:
            intake.store([(STRUCTURE.id, frame.to_binary())])
        predict(db)
    for predictor in baseline.predictors:
        name = predictor.channel
        found = blocks.read_residuals(db, structure_keys(STRUCTURE.id), name, record.channels[name])
        expected = streamed(predictor, record).residual.astype("f4")
        np.testing.assert_array_equal(found.values, expected)


def test_networks_that_come_late_catch_up_in_steps_and_predict_the_same(predictors):
    frames = frames_of(shaking(2, 120, start=START))
    prompt, late = Rig(STRUCTURE, predictors), Rig(STRUCTURE)
    prompt.send(frames)
    late.send(frames[:110])
    late.baseline = prompt.baseline
    late.watch.configure(STRUCTURE, late.baseline)
    late.step()
    assert max(late.residuals["f3"]) < START + 31
    late.send(frames[110:111])
    late.restart()
    late.send(frames[111:])
    assert predicted(late) == predicted(prompt)


def test_a_building_takes_one_call_of_the_kernel_for_a_second_of_brief_frames(predictors):
    rig = Rig(STRUCTURE, predictors)
    rig.blocks = frames_of(shaking(2, 1, start=START), 0.1)
    with mock.patch.object(Bank, "advance", autospec=True, side_effect=Bank.advance) as advance:
        rig.watch.take([(n, frame, rig.now) for n, frame in enumerate(rig.blocks, 1)], rig.now)
    assert advance.call_count == 1
