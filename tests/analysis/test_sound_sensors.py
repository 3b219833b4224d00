"""Nothing that a building does is blamed on a sound sensor."""

import numpy as np
import pytest

from benchmarks.buildings.drawn import draw_building
from benchmarks.commissioning import reference_of
from benchmarks.planar import earthquakes
from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.planar.faults import Tower, ncree, xsens
from benchmarks.yielding import outcome
from storeywatch.assessment.sensors import check_sensors
from storeywatch.domain.record import Record, Series, to_si
from storeywatch.domain.structure import Structure
from storeywatch_models.building.prior import Prior, drift_matrix, modal_damping
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TOWER = Tower()


def assert_sound(structure, record, healthy=None):
    references = [
        None,
        reference_of(structure, []),
        reference_of(structure, [healthy or record]),
    ]
    for reference in references:
        assert check_sensors(structure, record, reference) == []


def mapped(record, change):
    return Record({name: change(series) for name, series in record.channels.items()})


@pytest.mark.slow
@pytest.mark.parametrize("excitation", ["earthquake", "tremor", "wind", "both", "shaker"])
@pytest.mark.parametrize(
    "tower",
    [TOWER, Tower(6, 1.5, (1, 3, 6), noise=0.1), Tower(4, 2.0, (0, 1, 2, 2, 3, 4, 4), noise=0)],
)
def test_damage_and_weather_blame_no_sensor(tower, excitation):
    healthy, rng = tower.record("wind", 200, 0), np.random.default_rng(0)
    for loss, onset, seconds in ((0.1, 0, 10), (0.4, 0, 60), (0.8, 0, 60), (0.4, 0.3, 60)):
        losses = np.full(tower.storeys, rng.uniform(-0.08, 0.08))
        losses[rng.integers(tower.storeys)] = loss
        assert_sound(tower.structure, tower.record(excitation, seconds, 1, losses, onset), healthy)


@pytest.mark.parametrize("yielding", [(1, 0.004), (3, 0.003), (5, 0.002), (6, 0.0007)])
def test_a_yielding_storey_blames_no_sensor(data, yielding):
    quake = earthquakes.earthquake(earthquakes.recorded(data), yielding=yielding)
    reference = reference_of(earthquakes.STRUCTURE, [])
    assert check_sensors(earthquakes.STRUCTURE, quake.record, reference) == []


@pytest.mark.slow
@pytest.mark.parametrize("tower", [Tower(15, 0.6, (0, 7, 15), 0.03), Tower(40, 0.2, None, 0.03)])
@pytest.mark.parametrize("name", ["elcentro_1940", "kobe_1995"])
def test_a_wave_that_travels_up_a_tall_building_is_no_skew(data, tower, name):
    ground = np.pad(earthquakes.recorded(data, name), 1000)
    table = np.column_stack([ground, simulate(tower.building(), 100, ground).acceleration])
    table += 0.002 * np.random.default_rng(0).standard_normal(table.shape)
    columns = {channel: table[:, level] for channel, level in tower.sensors.items()}
    assert_sound(tower.structure, Record.from_columns(np.arange(len(ground)) / 100, columns))


@pytest.mark.parametrize("levels", [(0, 1, 1, 2, 2, 3, 3), (0, 1, 2, 3, 3)])
@pytest.mark.parametrize("twist", [0.8, 1.3])
@pytest.mark.parametrize("shaken", [True, False])
def test_torsion_blames_no_sensor(levels, twist, shaken):
    """Floors of unit radius of gyration on storeys off their centre, sensed at opposite edges."""
    tower, rng = Tower(levels=levels), np.random.default_rng(0)
    storeys = 4e8 * np.kron([[1, 0.15], [0.15, twist**2]], drift_matrix(3).T @ drift_matrix(3))
    mass = np.full(6, 2e5)
    building = Prior((), mass, storeys, modal_damping(mass, storeys, 0.02))
    ground = synthetic_earthquake(100, 60, 1.0, rng) * shaken
    forces = -np.outer(ground, mass * [1, 1, 1, 0, 0, 0]) + rng.normal(0, 100, (6000, 6))
    motion = simulate(building, 100, 0 * ground, forces).acceleration
    columns = {"f0": ground}
    for name, level in list(tower.sensors.items())[1:]:
        edge = -1.2 if name.endswith("b") else 1.2
        columns[name] = ground + motion[:, level - 1] + edge * motion[:, level + 2]
    record = Record.from_columns(np.arange(6000) / 100, columns)
    for reference in (None, reference_of(tower.structure, [record.between(0, 30)])):
        assert check_sensors(tower.structure, record, reference) == []


@pytest.mark.parametrize("level", [0.0, 1e-4])
def test_a_quiet_spell_blames_no_sensor(level):
    rng, healthy = np.random.default_rng(0), TOWER.record("earthquake", 40, 0)
    for _ in range(10):
        columns = {name: level * rng.standard_normal(3000) for name in TOWER.sensors}
        assert_sound(TOWER.structure, Record.from_columns(np.arange(3000) / 100, columns), healthy)


def test_exact_zeros_around_an_earthquake_blame_no_sensor():
    ground = np.pad(synthetic_earthquake(100, 15, 2.0, np.random.default_rng(0)), (1000, 2000))
    table = np.column_stack([ground, simulate(TOWER.building(), 100, ground).acceleration])
    record = Record.from_columns(
        np.arange(4500) / 100, dict(zip(TOWER.sensors, table.T, strict=True))
    )
    assert_sound(TOWER.structure, record)
    assert_sound(TOWER.structure, record.between(26, 45), record)


@pytest.mark.parametrize("frequency", [1.0, 3.0, 5.0])
def test_a_pure_tone_blames_no_sensor(frequency):
    time = np.arange(6000) / 100
    ground = 0.3 * np.sin(2 * np.pi * frequency * time)
    table = np.column_stack([ground, simulate(TOWER.building(), 100, ground).acceleration])
    record = Record.from_columns(time, dict(zip(TOWER.sensors, table.T, strict=True)))
    assert_sound(TOWER.structure, record, TOWER.record("wind", 120, 0))
    assert_sound(TOWER.structure, record.between(40, 60), TOWER.record("wind", 120, 0))


@pytest.mark.parametrize("excitation", ["earthquake", "tremor", "wind"])
@pytest.mark.parametrize("steps", [0.2, 1, 5, 50])
def test_coarse_rounding_blames_no_sensor(excitation, steps):
    record = TOWER.record(excitation, 60, 0)
    step = record.channels["f3"].values.std() / steps
    rounded = mapped(record, lambda one: Series(one.time, np.round(one.values / step) * step))
    assert_sound(TOWER.structure, rounded, record)


@pytest.mark.parametrize("excitation", ["earthquake", "wind"])
def test_irregular_times_gaps_and_offsets_blame_no_sensor(excitation):
    rng, record = np.random.default_rng(0), Tower(rate=1000).record(excitation, 60, 0)

    def resampled(series):
        rows = np.cumsum(rng.integers(2, rng.integers(6, 16), len(series)))
        rows = rows[(rows < len(series)) & (np.abs(rows - 40_000) > 1000)]
        return Series(series.time[rows], series.values[rows] + rng.uniform(-1, 1))

    assert_sound(TOWER.structure, mapped(record, resampled), record)


def test_mixed_quantities_and_relative_channels_blame_no_sensor():
    ground = synthetic_earthquake(200, 40, 1.5, np.random.default_rng(0))
    response = simulate(TOWER.building([0, 0.4, 0]), 200, ground)
    speed = (np.cumsum(ground) - ground / 2) / 200
    channels = {
        "ground": (0, "m/s2", False, ground),
        "a1": (1, "m/s2", False, response.acceleration[:, 0]),
        "v2": (2, "m/s", False, response.velocity[:, 1] + speed),
        "d2": (2, "m", True, response.displacement[:, 1]),
        "a3": (3, "m/s2", True, response.acceleration[:, 2] - ground),
    }
    placed = [
        {"name": name, "level": level, "direction": "x", "unit": unit, "relative": relative}
        for name, (level, unit, relative, _) in channels.items()
    ]
    structure = Structure(**{**TOWER.structure.model_dump(), "channels": placed})
    columns = {name: channel[-1] for name, channel in channels.items()}
    assert_sound(structure, Record.from_columns(np.arange(8000) / 200, columns))


@pytest.mark.parametrize("count", [1, 2, 70, 600])
def test_a_very_short_record_blames_no_sensor(count):
    record = TOWER.record("earthquake", 40, 0)
    assert_sound(
        TOWER.structure, mapped(record, lambda s: Series(s.time[:count], s.values[:count]))
    )


@pytest.mark.parametrize("edges", ["ab", "a", "b"])
def test_a_saw_cut_frame_blames_no_sensor(data, edges):
    structure, intact = ncree(data, "intact", edges)
    cut = to_si(structure, ncree(data, "cut", edges)[1])
    for record in (cut, cut.between(20, 50), cut.between(120, 140)):
        assert_sound(structure, record, to_si(structure, intact))


@pytest.mark.slow
def test_a_far_softer_frame_blames_no_sensor(data):
    structure, stiff = xsens(data, "stiff")
    assert_sound(structure, xsens(data, "flexible")[1], stiff)
    assert_sound(structure, stiff)


@pytest.mark.slow
@pytest.mark.parametrize("relative", [True, False])
def test_a_hotel_in_21_earthquakes_blames_no_sensor(data, relative):
    channels = [
        {"name": "ground", "level": 0, "direction": "x", "unit": "m/s2"},
        {"name": "roof", "level": 6, "direction": "x", "unit": "m/s2", "relative": relative},
    ]
    structure = Structure(id="hotel", storeys=[{"height": 3}] * 6, channels=channels)
    records = []
    for path in sorted((data / "hotel").glob("case*.csv")):
        time, ground, roof = np.loadtxt(path, delimiter=",", skiprows=1).T
        records.append(Record.from_columns(time, {"ground": ground, "roof": roof / 100}))
    for reference in (None, reference_of(structure, records[:15])):
        assert [f for record in records for f in check_sensors(structure, record, reference)] == []


@pytest.mark.parametrize("rate", [100, 200])
def test_flat_peaks_that_tie_in_a_rounded_record_are_not_clipping(data, rate):
    path = data / "ground-motions" / "elcentro_1940.csv"
    time = np.arange(50 * rate) / rate
    ground = np.interp(time, *np.loadtxt(path, delimiter=",", skiprows=1).T)
    assert check_sensors(shear_structure(), shaken([0, 0, 0], ground, rate), None) == []


@pytest.mark.parametrize("seed", [80, 122, 127, 128])
def test_a_shake_table_that_plays_white_noise_is_no_dead_ground(seed):
    """With these seeds the response swells and fades, as in an earthquake."""
    record = shaken([0], np.random.default_rng(seed).standard_normal(2400), 200, noise=0.05)
    assert check_sensors(shear_structure(1), record, None) == []


@pytest.mark.parametrize("seed", range(4))
def test_sensors_that_drift_in_tremor_are_not_blamed(seed):
    """Each wanders by ten times the roof's motion, so the drifts rule the lowest frequencies."""
    rng, record = np.random.default_rng(seed), TOWER.record("tremor", 120, seed)
    size = 10 * record.channels["f3"].values.std()

    def drifting(one):
        wander = np.polyval(rng.normal(0, size, 3), np.linspace(-1, 1, len(one)))
        return Series(one.time, one.values + wander)

    assert_sound(TOWER.structure, mapped(record, drifting), TOWER.record("wind", 120, 0))


def test_close_modes_in_x_and_y_are_no_skew():
    building = draw_building(np.random.default_rng(38))
    structure = building.structure()
    assert [channel.direction for channel in structure.channels] == ["x", "y"]
    for seed in range(6):
        assert check_sensors(structure, to_si(structure, building.ambient(60, seed)), None) == []


def test_a_roof_that_is_shaken_by_itself_is_not_noise():
    tower = Tower(10, 0.8, (0, 3, 6, 10), damping=0.04)
    assert_sound(tower.structure, tower.record("shaker", 60, 816894634))


def test_a_record_too_short_for_the_first_mode_has_no_reversed_sensor():
    tower = Tower(10, 0.8, (0, 3, 6, 10), damping=0.04)
    losses = np.where(np.arange(10) == 2, 0.912, 0.027)
    record = tower.record("tremor", 10, 1424496175, losses)
    assert check_sensors(tower.structure, record, None) == []


def test_a_storey_that_fails_in_mid_record_is_no_swap_with_the_ground():
    record = TOWER.record("tremor", 30, 542781310, [0.092, 0.092, 0.772], 0.6)
    assert check_sensors(TOWER.structure, record, None) == []


@pytest.mark.slow
def test_an_event_keeps_the_sensor_above_a_pinched_storey(data):
    """Were it called skewed, the storey that yielded would have no drift."""
    assert outcome(9002).named
