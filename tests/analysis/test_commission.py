import gzip
import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.commissioning import commission_without_csnn
from benchmarks.planar.sites import Site, damaged_in, indices_of, joined
from storeywatch.assessment.assess import assess
from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.commission import commission, design_baseline, summarise
from storeywatch.domain.errors import BadInputError
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.records import read_record
from storeywatch_models.simulation.linear import synthetic_earthquake

UNEVEN = Site(np.array([3e5, 2.5e5, 1.8e5]), np.array([6e8, 3e8, 3.5e8]), levels=(0, 1, 2, 3))
BARE = UNEVEN.structure(masses=False)
PAIR = Site.uniform(2)


@pytest.fixture
def rng():
    return np.random.default_rng(2)


@pytest.fixture(scope="module")
def in_wind():
    return commission(BARE, [UNEVEN.ambient(600, np.random.default_rng(0))])


def test_wind_alone_teaches_a_building_of_which_nothing_is_known(in_wind):
    summary = summarise(in_wind).directions["x"]
    assert summary.source == "output_only"
    assert summary.frequencies == pytest.approx(UNEVEN.building().frequencies, rel=0.005)
    assert summary.damping == pytest.approx([0.02] * 3, rel=0.25)
    assert summary.resolvable == [[1], [2], [3]]
    assert summary.explained > 0.8
    mass = in_wind.model.mass[1:]
    assert mass / mass.sum() == pytest.approx(UNEVEN.mass / UNEVEN.mass.sum(), rel=0.03)


@pytest.mark.parametrize("losses", [[0, 0.2, 0], [0, 0, 0]])
def test_a_building_commissioned_in_wind_is_ready_for_its_first_earthquake(in_wind, losses, rng):
    record = UNEVEN.shaken(synthetic_earthquake(UNEVEN.rate, 30, 2.0, rng), rng, losses)
    found = assess(BARE, in_wind, record)
    assert found.method == "measured_input"
    assert indices_of(found) == pytest.approx(losses, abs=0.02)
    assert damaged_in(found) == ([[2]] if any(losses) else [])


@pytest.mark.slow
def test_an_earthquake_among_the_wind_does_not_spoil_the_healthy_modes(rng):
    quake = UNEVEN.shaken(synthetic_earthquake(UNEVEN.rate, 30, 1.0, rng), rng, start=200)
    record = joined(UNEVEN.ambient(200, rng), quake, UNEVEN.ambient(200, rng, start=230))
    later, calm = UNEVEN.ambient(300, rng), [record.between(0, 200), record.between(230, 430)]
    found, unspoilt = (
        assess(BARE, commission_without_csnn(BARE, records), later) for records in ([record], calm)
    )
    assert np.abs(indices_of(found)).max() < 0.015
    widths = [[one.high - one.low for one in each.indices] for each in (found, unspoilt)]
    assert max(widths[0]) < 1.1 * max(widths[1])


def test_the_measured_building_outranks_a_wrong_design(rng):
    structure = replace(PAIR, stiffness=0.5 * PAIR.stiffness).structure(design=True)
    found = assess(
        structure, commission(structure, [PAIR.ambient(300, rng)]), PAIR.ambient(300, rng)
    )
    assert np.abs(indices_of(found)).max() < 0.02


def test_the_effect_of_temperature_is_learnt_and_removed(rng):
    def at(degrees, losses=(0, 0)):
        left = (1 - 0.008 * (degrees - 15)) * (1 - np.array(losses))
        air = Series(np.array([0.0, 100.0]), np.full(2, float(degrees)))
        return Record({**PAIR.ambient(200, rng, 1 - left).channels, "air": air})

    structure = PAIR.structure(channels=[*PAIR.channels(), {"name": "air", "unit": "degC"}])
    baseline = commission(structure, [at(degrees) for degrees in (5, 12, 18, 25)])
    assert summarise(baseline).directions["x"].temperature_slope == pytest.approx(0.008, rel=0.1)
    hot = assess(structure, baseline, at(35))
    assert indices_of(hot) == pytest.approx([0, 0], abs=0.02)
    assert not damaged_in(hot)
    cold = assess(structure, baseline, at(0, (0.1, 0)))
    assert indices_of(cold) == pytest.approx([0.1, 0], abs=0.02)
    unread = assess(structure, baseline, at(22).without(["air"]))
    assert unread.common["x"] == pytest.approx(0.056, abs=0.015)
    assert "gave no temperature" in unread.notes[0]


@pytest.mark.slow
def test_a_filtered_ground_and_a_roof_sensor_check_a_building_only_in_part(data):
    channels = [
        {"name": "ground", "level": 0, "direction": "x", "unit": "m/s2"},
        {"name": "roof", "level": 6, "direction": "x", "unit": "cm/s2", "relative": True},
    ]
    hotel = Structure(id="hotel", storeys=[{"height": 3}] * 6, channels=channels)
    records = [read_record(data / "hotel" / f"case0{case}.csv", hotel) for case in (1, 2)]
    baseline = commission_without_csnn(hotel, records)
    assert assess(hotel, baseline, records[0]).verdict == "partly_checked"


def test_a_dead_channel_is_reported_and_its_storeys_are_merged(rng):
    site = Site.uniform(3)
    record = site.ambient(120, rng)
    record.channels["x2"].values[:] = 0
    summary = summarise(commission(site.structure(), [record]))
    assert [fault.channel for fault in summary.sensor_faults] == ["x2"]
    assert summary.directions["x"].resolvable == [[1], [2, 3]]


def test_records_that_teach_nothing_are_refused(rng):
    for records in ([], [Record({})], [PAIR.ambient(0.5, rng)]):
        with pytest.raises(BadInputError, match="nothing could be learnt"):
            commission(PAIR.structure(), records)


def test_a_structure_without_stiffnesses_is_no_baseline():
    with pytest.raises(BadInputError, match="stiffness"):
        design_baseline(PAIR.structure())


def test_a_baseline_survives_its_file(in_wind, rng):
    loaded, record = Baseline.from_bytes(in_wind.to_bytes()), UNEVEN.ambient(30, rng)
    assert assess(BARE, loaded, record) == assess(BARE, in_wind, record)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda model: model.update(mass=[1, 1]),
        lambda model: model.update(springs=(-np.array(model["springs"])).tolist()),
        lambda model: model.update(arms=[0.0]),
        lambda model: model["modes"][0].update(number=7),
        lambda model: model["modes"][0].update(number=model["modes"][1]["number"]),
        lambda model: model["modes"][0].update(shape=[1.0]),
        lambda model: model["modes"][0].update(errors=[[1.0]]),
        lambda model: model.update(channels=["a", "b", "c", ""]),
        lambda model: model.update(mass=[1, 1, 1, -1]),
        lambda model: model.update(plan=[10, 10]),
    ],
)
def test_a_baseline_that_was_tampered_with_is_refused(in_wind, spoil):
    document = json.loads(gzip.decompress(in_wind.to_bytes()))
    spoil(document["model"])
    with pytest.raises(BadInputError, match="damaged"):
        Baseline.from_bytes(gzip.compress(json.dumps(document).encode()))


@pytest.mark.parametrize(
    "content",
    [b"", b"id: tower", gzip.compress(b"[]"), gzip.compress(b"{}")[:-4]],
    ids=["empty", "text", "list", "truncated"],  # gzip's bytes hold the time, so make no id
)
def test_other_files_are_not_baselines(content):
    with pytest.raises(BadInputError, match="not a baseline"):
        Baseline.from_bytes(content)
