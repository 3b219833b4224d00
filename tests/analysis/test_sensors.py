"""Each fault is found, and in the right channel."""

import numpy as np
import pytest

from benchmarks.commissioning import reference_of
from benchmarks.planar.faults import KINDS, Tower, ncree, spoil
from storeywatch.assessment.assess import assess
from storeywatch.assessment.sensors import check_sensors
from storeywatch.commissioning.commission import commission, design_baseline
from storeywatch.domain.record import Record, Series, to_si
from storeywatch.domain.structure import Structure
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

TOWER = Tower()
SECONDS = {"earthquake": 40, "tremor": 120, "wind": 120}


def found(structure, record, reference=None):
    return {fault.channel: fault.kind for fault in check_sensors(structure, record, reference)}


def expected(fault, name, other):
    return dict.fromkeys([name, other] if fault == "swap" else [name], KINDS[fault])


def with_channels(structure, **changes):
    channels = [{**c.model_dump(), **changes.get(c.name, {})} for c in structure.channels]
    return Structure(**{**structure.model_dump(), "channels": channels})


@pytest.fixture(scope="module")
def learnt():
    return reference_of(TOWER.structure, [TOWER.record("wind", 300, 0)])


@pytest.mark.parametrize("excitation", SECONDS)
@pytest.mark.parametrize("fault", KINDS)
def test_a_fault_on_any_floor_is_named(fault, excitation, learnt):
    record = TOWER.record(excitation, SECONDS[excitation], 1)
    for reference in (learnt, reference_of(TOWER.structure, [])):
        for name, other in (("f1", "f2"), ("f2", "f3"), ("f3", "f1")):
            spoilt = spoil(record, fault, name, other)
            assert found(TOWER.structure, spoilt, reference) == expected(fault, name, other)


@pytest.mark.parametrize("name", ["f0", "f2"])
@pytest.mark.parametrize("fault", KINDS)
def test_an_earthquake_shows_a_fault_with_no_reference(fault, name):
    spoilt = spoil(TOWER.record("earthquake", 40, 2), fault, name, "f3")
    assert found(TOWER.structure, spoilt) == expected(fault, name, "f3")


@pytest.mark.parametrize("fault", KINDS)
def test_a_fault_that_begins_midway_is_named(fault, learnt):
    for excitation, onset in (("wind", 0.5), ("tremor", 0.7), ("earthquake", 0.25)):
        record = TOWER.record(excitation, SECONDS[excitation], 3)
        spoilt = spoil(record, fault, "f2", "f3", onset)
        assert found(TOWER.structure, spoilt, learnt) == expected(fault, "f2", "f3"), excitation


@pytest.mark.parametrize("excitation", ["earthquake", "wind"])
@pytest.mark.parametrize("fault", ["reversed", "gain 0.5", "skew 20 ms"])
def test_a_fault_is_named_in_a_damaged_building(fault, excitation, learnt):
    record = TOWER.record(excitation, SECONDS[excitation], 4, [0.4, 0, 0])
    assert found(TOWER.structure, spoil(record, fault, "f2"), learnt) == {"f2": KINDS[fault]}


@pytest.mark.slow
@pytest.mark.parametrize("edges", ["ab", "a"])
def test_each_fault_is_named_in_a_measured_frame(data, edges):
    structure, record = ncree(data, "intact", edges)
    reference = reference_of(structure, [record.between(0, 66)])
    record = to_si(structure, record)
    for fault in KINDS:
        for name, other in (("A1a", "A4a"), ("A6a", "A5a")):
            spoilt = spoil(record.between(66, 140), fault, name, other)
            assert found(structure, spoilt, reference) == expected(fault, name, other)


def test_a_reversed_floor_is_named_on_the_first_day():
    tower = Tower(4, 2.0, (1, 1, 2, 2, 3, 3, 4, 4))
    record = spoil(spoil(tower.record("wind", 120, 0), "reversed", "f2"), "reversed", "f2b")
    assert found(tower.structure, record) == {"f2": "reversed", "f2b": "reversed"}


def test_of_two_sensors_on_a_floor_that_disagree_the_odd_one_is_named():
    tower = Tower(4, 2.0, (1, 2, 3, 3, 4))
    record = spoil(tower.record("wind", 120, 0), "gain 2.5", "f3b")
    assert found(tower.structure, record) == {"f3b": "gain"}


def test_two_faults_at_once_are_both_named():
    tower = Tower(6, 1.5)
    for excitation in ("earthquake", "wind"):
        record = spoil(spoil(tower.record(excitation, 120, 0), "reversed", "f2"), "gain 0.5", "f5")
        reference = reference_of(tower.structure, [])
        assert found(tower.structure, record, reference) == {"f2": "reversed", "f5": "gain"}


@pytest.mark.parametrize("name", ["f0", "f1", "f3"])
@pytest.mark.parametrize("milliseconds", [-20, 100, 500, 3000])
def test_a_skew_of_any_size_is_named(name, milliseconds):
    record = spoil(TOWER.record("earthquake", 60, 5), f"skew {milliseconds} ms", name)
    record = record.between(record.start + 3, record.end)
    assert found(TOWER.structure, record) == {name: "skew"}


def test_a_clock_that_is_minutes_out_is_called_skew():
    channels = dict(TOWER.record("wind", 30, 0).channels)
    channels["f2"] = Series(channels["f2"].time + 200, channels["f2"].values)
    assert found(TOWER.structure, Record(channels)) == {"f2": "skew"}


def test_a_slip_of_unit_is_recognised():
    record = spoil(TOWER.record("earthquake", 40, 0), "gain 0.01", "f1")
    [fault] = check_sensors(TOWER.structure, record, None)
    assert "m and cm" in fault.detail


def test_a_declared_range_marks_clipping():
    record = TOWER.record("earthquake", 40, 0)
    peak = np.abs(record.channels["f3"].values).max()
    narrow = with_channels(TOWER.structure, f3={"range": 0.9 * peak})
    assert found(narrow, record) == {"f3": "clipped"}
    assert not found(with_channels(TOWER.structure, f3={"range": 1.1 * peak}), record)


def test_two_channels_cannot_say_which_of_them_is_wrong():
    tower = Tower(levels=(0, 3), noise=0.01)
    record = spoil(tower.record("earthquake", 40, 0), "gain 0.5", "f3")
    faults = check_sensors(tower.structure, record, None)
    assert [fault.kind for fault in faults] == ["gain", "gain"]
    assert all("'f0' or 'f3'" in fault.detail for fault in faults)


@pytest.mark.parametrize("fault", ["dead", "noise"])
@pytest.mark.parametrize("name", ["f0", "f3"])
def test_either_of_a_ground_and_a_roof_sensor_may_fail(fault, name):
    tower = Tower(levels=(0, 3))
    record = spoil(tower.record("earthquake", 40, 0), fault, name)
    assert found(tower.structure, record) == {name: fault}


def test_a_gain_that_might_be_damage_says_so():
    tower = Tower(6, 1.5, (2, 4, 6))
    reference = reference_of(tower.structure, [tower.record("wind", 300, 0)])
    time = np.arange(12000) / 100
    # Wind that stirs the first mode alone.
    spectrum = np.fft.rfft(np.random.default_rng(0).standard_normal((12000, 6)), axis=0)
    spectrum[np.fft.rfftfreq(12000, 0.01) > 2.8] = 0
    forces = np.fft.irfft(spectrum, axis=0)
    floors = simulate(tower.building(), 100, 0 * time, forces).acceleration
    floors += 0.05 * floors.std(axis=0) * np.random.default_rng(1).standard_normal(floors.shape)
    record = Record.from_columns(time, {f"f{at}": floors[:, at - 1] for at in (2, 4, 6)})
    spoilt = [spoil(record, f"gain {gain}", "f4") for gain in np.linspace(1.2, 1.5, 7)]
    faults = [fault for one in spoilt for fault in check_sensors(tower.structure, one, reference)]
    assert {(fault.channel, fault.kind) for fault in faults} == {("f4", "gain")}
    assert "damage" in faults[0].detail


def relative_displacements(seed):
    ground = synthetic_earthquake(100, 40, 1.5, np.random.default_rng(seed))
    floors = simulate(TOWER.building(), 100, ground).displacement
    columns = dict(zip(TOWER.sensors, [ground, *floors.T], strict=True))
    return Record.from_columns(np.arange(4000) / 100, columns)


@pytest.mark.parametrize("name", ["f0", "f2"])
@pytest.mark.parametrize(
    "fault", ["dead", "noise", "reversed", "gain 9.81", "gain 0.5", "skew 20 ms"]
)
def test_faults_are_named_among_relative_displacements(fault, name):
    relative = {"unit": "m", "relative": True}
    structure = with_channels(TOWER.structure, f1=relative, f2=relative, f3=relative)
    reference = reference_of(structure, [relative_displacements(0)])
    spoilt = spoil(relative_displacements(1), fault, name)
    assert found(structure, spoilt, reference).keys() == {name}
    assert not found(structure, relative_displacements(1), reference)


def test_the_reversed_floor_of_a_measured_frame_is_named(data):
    folder = data / "xsens" / "native" / "flexible-faulty"
    columns = {
        f"f{level}": np.loadtxt(folder / f"floor{level}.csv", delimiter=",", skiprows=9, usecols=5)
        for level in range(4)
    }
    # The loggers' clocks are minutes apart, so the rows are paired as they come.
    record = Record.from_columns(np.arange(2700) / 120, {n: c[:2700] for n, c in columns.items()})
    faults = found(TOWER.structure, record)
    assert faults["f3"] == "reversed"


@pytest.mark.slow
def test_the_misplaced_channel_of_a_real_building_is_named_and_no_other(data):
    channels, columns = [], {}
    for path in sorted((data / "berkeley-building").glob("*.HN[23].*.smc")):
        _, component, _, place = path.stem.removesuffix("_a").split(".")
        lines = path.read_text().splitlines()
        rows = [line for line in lines[27:] if not line.startswith("|")]
        values = np.genfromtxt(rows, delimiter=10).ravel()
        reversed_ = lines[5].split()[-1] in ("171", "81")
        columns[component + place] = values * (-0.01 if reversed_ else 0.01)
        channels.append(
            {
                "name": component + place,
                "level": {"B": 0, "4": 4, "R": 13}[place[0]],
                "direction": "x" if component == "HN2" else "y",
                "unit": "m/s2",
            }
        )
    structure = Structure(id="berkeley", storeys=[{"height": 3.7}] * 13, channels=channels)
    record = Record.from_columns(np.arange(8200) / 200, columns)
    assert found(structure, record) == {"HN24E": "swapped"}


@pytest.mark.parametrize("fault", ["gain 1.2", "swap", "skew 20 ms", "noise"])
def test_an_assessment_names_the_channel_and_marks_no_storey_damaged(fault):
    record = spoil(TOWER.record("earthquake", 40, 6), fault, "f2", "f1")
    result = assess(TOWER.structure, design_baseline(TOWER.structure), record)
    assert {f.channel: f.kind for f in result.sensor_faults} == expected(fault, "f2", "f1")
    assert not any(index.damaged for index in result.indices)


def test_commissioning_names_a_reversed_channel():
    tower = Tower(4, 2.0)
    baseline = commission(tower.structure, [spoil(tower.record("wind", 120, 0), "reversed", "f2")])
    assert [(fault.channel, fault.kind) for fault in baseline.sensor_faults] == [("f2", "reversed")]


@pytest.mark.parametrize("fault", ["reversed", "gain 0.5", "gain 1.2", "skew 20 ms"])
def test_a_fault_is_named_on_a_day_when_the_building_is_softer(fault, learnt):
    record = spoil(TOWER.record("wind", 120, 7, [0.08] * 3), fault, "f2")
    assert found(TOWER.structure, record, learnt) == {"f2": KINDS[fault]}


@pytest.mark.parametrize("fault", ["reversed", "gain 0.5", "gain 1.2"])
def test_a_long_tremor_shows_a_fault_of_the_ground_sensor(fault):
    spoilt = spoil(TOWER.record("tremor", 300, 1), fault, "f0")
    assert found(TOWER.structure, spoilt) == {"f0": KINDS[fault]}


def test_a_roof_that_reads_half_is_no_swap_with_the_floor_below():
    spoilt = spoil(TOWER.record("earthquake", 40, 2), "gain 0.5", "f3")
    assert found(TOWER.structure, spoilt) == {"f3": "gain"}
