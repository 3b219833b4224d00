import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.ingest.motions import motions

EPOCH = 1.7e9
NAMES = ("ground", "f1", "f2", "f3")
EVEN = np.arange(6000) / 100


def sway(time):
    return np.sin(2 * np.pi * 3 * time) + np.cos(2 * np.pi * 13 * time)


def record_at(**times):
    times = dict.fromkeys(NAMES, EVEN) | times
    return Record({name: Series(EPOCH + time, sway(time)) for name, time in times.items()})


def error(start, motion):
    truth = sway(start - EPOCH + np.arange(len(motion.measured)) / motion.rate)
    return (np.column_stack([motion.ground, motion.measured]) - truth[:, None]).std(axis=0).max()


def test_even_samples_pass_through_untouched():
    [(start, names, motion)] = motions(shear_structure(), record_at(), "x")
    assert (start, names) == (EPOCH, NAMES[1:])
    assert motion.rate == pytest.approx(100)
    assert (motion.measured == sway(EVEN)[:, None]).all()


@pytest.mark.parametrize("seed", range(3))
def test_each_channel_may_have_its_own_irregular_times(seed):
    rng = np.random.default_rng(seed)
    times = {name: rng.uniform(0.005, 0.015, 6000).cumsum() for name in NAMES}
    [(start, _, motion)] = motions(shear_structure(), record_at(**times), "x")
    assert error(start, motion) < 0.002


def test_a_faster_channel_is_filtered_before_it_is_thinned():
    time = np.arange(24_000) / 400
    hum = Series(EPOCH + time, sway(time) + np.sin(2 * np.pi * 90 * time))
    [(start, _, motion)] = motions(
        shear_structure(), Record({**record_at().channels, "f2": hum}), "x"
    )
    assert error(start, motion) < 0.02


def test_lost_packets_are_filled_from_both_sides():
    holed = EVEN[np.arange(6000) % 500 // 15 != 9]
    [(start, names, motion)] = motions(shear_structure(), record_at(f1=holed), "x")
    assert "f1" in names
    assert error(start, motion) < 0.02


def test_a_gap_in_all_channels_splits_the_record():
    time = EVEN[(EVEN < 20) | (EVEN >= 25)]
    spans = motions(shear_structure(), record_at(**dict.fromkeys(NAMES, time)), "x")
    assert [(start - EPOCH, round(motion.duration)) for start, _, motion in spans] == [
        (0, 20),
        (25, 35),
    ]


@pytest.mark.parametrize("time", [EVEN[:900], EVEN[EVEN % 3 < 2], EVEN[::20], EVEN[:1]])
def test_a_mostly_absent_channel_is_left_out(time):
    [(_, names, motion)] = motions(shear_structure(), record_at(f2=time), "x")
    assert names == ("f1", "f3")
    assert len(motion.measured) == 6000


def test_a_ground_velocity_sensor_gives_the_ground_acceleration():
    fields = shear_structure().model_dump()
    fields["channels"][0]["unit"] = "m/s"
    [(_, _, motion)] = motions(Structure(**fields), record_at(), "x")
    slope = (sway(EVEN + 1e-6) - sway(EVEN - 1e-6)) / 2e-6
    assert (motion.ground - slope).std() < 0.002 * slope.std()


def test_no_floor_channel_means_no_motion():
    assert motions(shear_structure(), record_at().without(NAMES[1:]), "x") == []
    assert motions(shear_structure(), record_at(), "y") == []


def test_any_pattern_of_loss_gives_finite_motions():
    rng = np.random.default_rng(0)
    for _ in range(60):
        times = {}
        for name in NAMES:
            intervals = rng.exponential(rng.choice([0.002, 0.01, 0.05]), rng.integers(1, 1500))
            times[name] = (intervals + 1e-5 + (rng.random(len(intervals)) < 0.002)).cumsum()
        for _, _, motion in motions(shear_structure(), record_at(**times), "x"):
            assert np.abs(motion.measured).max() < 100
