"""Sensors' responses, gains and filters, against ObsPy and against the true motion."""

import numpy as np
import pytest
from scipy import signal

from storeywatch.assessment.sensors import waveform
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.record import Record, Series, scaled, to_si
from storeywatch.events.shaking import strong_seconds
from storeywatch.events.spells import find_spell
from storeywatch.events.traces import without_glitches
from storeywatch.instruments.doubts import below_corner, unlike_filters
from storeywatch.records import read_record
from storeywatch_models.modal.tones import find_machines, without_machines
from tests.records.instruments import (
    NAMES,
    RATE,
    START,
    UNITS,
    as_record,
    high_pass,
    inventory,
    recordings,
    saved_by,
    structure_of,
    through,
    waveforms,
)

GEOPHONE = structure_of("geophone", response={"corner": 4.5, "damping": 0.7})
FIRST_MODE = 1.5


@pytest.fixture(scope="module")
def kinds():
    return recordings(2.0)[0]


@pytest.fixture
def read(tmp_path):
    def read(kind, values, described):
        (tmp_path / "a.mseed").write_bytes(saved_by(waveforms("A", values), "MSEED"))
        (tmp_path / "a.xml").write_bytes(saved_by(described, "STATIONXML"))
        structure = structure_of(kind, station="A")
        return to_si(structure, read_record(tmp_path, structure))

    return read


def misfit(ours, theirs, above=0.5):
    passed = signal.butter(4, [above, 15], "bandpass", fs=RATE, output="sos")
    return (
        signal.sosfiltfilt(passed, ours - theirs).std() / signal.sosfiltfilt(passed, theirs).std()
    )


@pytest.mark.parametrize("corners", [[4.5], [1.0], [2.0, 0.1]])
def test_poles_and_zeros_are_removed_as_obspy_removes_them(kinds, read, corners):
    zeros, poles = (sum(each, []) for each in zip(*map(high_pass, corners), strict=True))  # noqa: RUF017
    counts = (2e7 * through(zeros, poles, kinds["velocity"])).round().astype(np.int32)
    described = inventory("A", {0.0: 2e7}, zeros, poles)
    theirs = waveforms("A", counts).remove_response(described, output="VEL")
    assert misfit(read("geophone", counts, described).channels["f3"].values, theirs[3].data) < 0.005


@pytest.mark.parametrize("span", [(0, 60), (24, 31)])
def test_a_stated_response_is_removed_even_from_a_window_within_the_shaking(kinds, span):
    window = START + span[0], START + span[1]
    ours = to_si(GEOPHONE, as_record(kinds["geophone"]).between(*window)).channels["f3"]
    true = as_record(kinds["velocity"]).between(*window).channels["f3"]
    assert (ours.values - true.values).std() < 0.1 * true.values.std()


def test_a_correction_hides_neither_clipping_nor_a_glitch(kinds):
    columns = kinds["geophone"].copy()
    columns[:, 3] = columns[:, 3].clip(-0.02, 0.02)
    columns[500, 1] = 1.0
    record = to_si(GEOPHONE, as_record(columns))
    assert waveform.clipping(GEOPHONE.channel("f3"), record.channels["f3"])
    cleaned, glitched = without_glitches(GEOPHONE, record)
    assert "f1" in glitched
    assert misfit(cleaned.channels["f1"].values, kinds["velocity"][:, 1], above=0.3) < 0.06


def test_each_epoch_has_its_own_gain_and_none_is_guessed(kinds, read):
    true, change = kinds["accelerometer"], START + 26
    gains = np.where(np.arange(len(true)) < 26 * RATE, 4e5, 1e5)[:, None]
    counts = (true * gains).round().astype(np.int32)
    record = read("accelerometer", counts, inventory("A", {0.0: 4e5, change: 1e5}, unit="M/S**2"))
    np.testing.assert_allclose(record.channels["f2"].values, true[:, 2], atol=1e-4)
    with pytest.raises(BadInputError, match=r"12:00:00\.000 UTC its StationXML has no sensitivity"):
        read("accelerometer", counts, inventory("A", {change: 1e5}, unit="M/S**2"))


PROCESSING = {
    "mean removed": lambda counts: (counts - counts.mean(axis=0)).astype(np.float32),
    "trend removed": lambda counts: signal.detrend(counts, axis=0),
    "filtered": lambda counts: through(*high_pass(1e-4), counts),
    "converted": lambda counts: counts / 4e5,
}


@pytest.mark.parametrize("how", PROCESSING)
def test_counts_with_fractions_are_told_from_converted_motion(kinds, read, how):
    true, described = kinds["accelerometer"], inventory("A", {0.0: 4e5}, unit="M/S**2")
    record = read("accelerometer", PROCESSING[how]((4e5 * true).round()), described)
    assert misfit(record.channels["f3"].values, true[:, 3]) < 0.01


def test_values_that_may_be_either_are_refused(kinds, read):
    noise = 3 * np.random.default_rng(0).standard_normal((3000, 4))
    with pytest.raises(BadInputError, match="filtered counts or motion"):
        read("accelerometer", noise, inventory("A", {0.0: 4e5}, unit="M/S**2"))
    with pytest.raises(BadInputError, match="may or may not have been removed"):
        read("geophone", kinds["geophone"], inventory("A", {0.0: 2e7}, *high_pass(4.5)))


@pytest.mark.parametrize("kind", UNITS)
def test_counts_taken_for_motion_are_implausible_and_an_earthquake_is_not(kinds, kind):
    channel = structure_of(kind).channel("f3")
    assert not waveform.misscaling(channel, as_record(kinds[kind]).channels["f3"])
    fault = waveform.misscaling(channel, as_record(4e5 * kinds[kind]).channels["f3"])
    assert "no earthquake" in fault.detail


@pytest.mark.parametrize("kind", UNITS)
def test_every_kind_of_sensor_opens_the_same_event(kinds, kind):
    structure = GEOPHONE if kind == "geophone" else structure_of(kind)
    usual = find_spell(structure_of("accelerometer"), as_record(kinds["accelerometer"]))
    spell = find_spell(structure, as_record(kinds[kind]))
    assert (spell.start, spell.end) == pytest.approx((usual.start, usual.end), abs=4)
    assert spell.peak == pytest.approx(usual.peak, rel=0.3)
    assert not find_spell(structure, as_record(kinds[kind] / 40)).peak


@pytest.mark.parametrize("kind", ["velocity", "displacement"])
def test_a_tall_buildings_sway_and_a_gauges_noise_open_no_event(kind):
    structure, time = structure_of(kind), np.arange(60_000) / RATE
    turn = 2 * np.pi * 0.2
    sway = 0.1 / turn ** (1 + (kind == "displacement")) * np.sin(turn * time)  # 0.1 m/s²
    noise = 1e-3 * np.random.default_rng(0).standard_normal(len(time))
    for values in (sway, noise):
        assert not strong_seconds(structure, structure.channel("f3"), Series(time, values))


def test_a_mark_in_a_stream_is_a_gap_and_no_shaking():
    structure, values = structure_of("accelerometer"), 1e-3 * np.sin(np.arange(300.0))
    values[100:103] = -7999
    series = Series(np.arange(300) / RATE, values)
    assert not strong_seconds(structure, structure.channel("ground"), series)
    assert len(scaled(structure, Record({"ground": series})).channels["ground"]) == 297


def test_a_first_mode_far_below_the_corner_is_a_doubt(kinds):
    record = to_si(GEOPHONE, as_record(kinds["geophone"]))
    assert below_corner(GEOPHONE, record, "x", FIRST_MODE) is None
    assert below_corner(GEOPHONE, record, "x", 0.4).channels == NAMES


@pytest.mark.parametrize("filtered", [[1, 2, 3], [0], [2]])
@pytest.mark.parametrize("shape", [high_pass(0.3), ([0j], [-np.pi + 0j])])
def test_unlike_filters_are_named(kinds, filtered, shape):
    columns, structure = kinds["accelerometer"].copy(), structure_of("accelerometer")
    columns[:, filtered] = through(*shape, columns[:, filtered])
    doubt = unlike_filters(structure, as_record(columns), "x", FIRST_MODE)
    assert f": {', '.join(NAMES[at] for at in filtered)} lose motion" in doubt.sentence


def test_like_filters_and_stated_ones_are_no_doubt(kinds):
    structure, true = structure_of("accelerometer"), kinds["accelerometer"]
    coupled = through(*high_pass(0.5), true)
    assert unlike_filters(structure, as_record(coupled), "x", FIRST_MODE) is None
    stated = structure_of("accelerometer", response={"corner": 0.5})
    mixed = stated.model_copy(update={"channels": (structure.channels[0], *stated.channels[1:])})
    record = to_si(mixed, as_record(np.column_stack([true[:, 0], coupled[:, 1:]])))
    assert unlike_filters(mixed, record, "x", FIRST_MODE) is None


def mode_in_wind(random, frequency, damping):
    pole = np.exp((1j - damping) * 2 * np.pi * frequency / 20)
    motion = signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, random.normal(size=9000))
    return np.outer([0.5, 1.0], motion[1800:] / motion.std()) + 0.01 * random.normal(size=(2, 7200))


@pytest.mark.parametrize("seed", range(8))
def test_a_wandering_tone_is_removed_and_a_mode_is_not(seed):
    random = np.random.default_rng(seed)
    frequency = random.uniform(0.8, 4)
    building = mode_in_wind(random, frequency, random.choice([0.005, 0.02]))
    assert find_machines([(building, 20)]) == []
    wander = np.convolve(random.normal(size=7799), np.hanning(600), "valid")
    speed = frequency + random.choice([-0.35, 0.6]) + 0.04 * wander / wander.std()
    tone = np.outer([2.0, 3.0], np.sin(2 * np.pi * np.cumsum(speed) / 20))
    bands = find_machines([(building + tone, 20)])
    assert (without_machines(building + tone, 20, bands) - building).std() < 0.08 * tone.std()
