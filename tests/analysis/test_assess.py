from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.commissioning import commission_without_csnn
from benchmarks.nights.night import RATE, Night, commissioned, measured
from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.planar.shake_table import moment_frame
from benchmarks.planar.sites import NCREE, Site, damaged_in, indices_of, joined, ncree_records
from storeywatch.assessment.assess import assess, assess_window
from storeywatch.commissioning.commission import commission, design_baseline
from storeywatch.domain.record import Record, Series
from storeywatch.domain.results import QUIET, Assessment
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

SIX = Site.uniform(6)
GROUNDED = Site.uniform(4, levels=(0, 1, 2, 3, 4))
THIRD = np.array([0, 0, 0.2, 0, 0, 0])


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def without_csnns(monkeypatch):
    """Their training takes most of a commissioning, and no assessment uses them."""
    monkeypatch.setattr("storeywatch.commissioning.commission.fit_predictors", lambda *_: ((), []))


@cache
def _design(storeys, levels):
    structure = Site.uniform(storeys, levels=levels).structure(design=True)
    return structure, design_baseline(structure, csnns=False)


def designed(site):
    """The structure of a uniform site, and its design as the baseline."""
    return _design(len(site.mass), site.levels)


@pytest.fixture(scope="module")
def ncree(data):
    """The intact frame's baseline, and the record of the cut one."""
    intact, cut = ncree_records(data)
    return commission_without_csnn(NCREE, [intact]), cut


def test_the_cuts_in_the_measured_frame_are_found_and_torsion_is_not_taken_for_sway(ncree):
    baseline, cut = ncree
    whole = assess(NCREE, baseline, cut)
    # Its beams bend, so the columns are two fifths of storey 2's flexibility, and lost more.
    assert whole.by_storey[1].low > 0
    assert whole.by_storey[1].high > 0.04
    assert whole.verdict == "changed"
    for found in (whole, assess_window(NCREE, baseline, cut, 60, 120)):
        indices = indices_of(found)
        assert 0.03 < indices[0] < 0.12
        assert found.indices[1].low > 0
        assert 0.02 < indices[1] < 0.12
        assert np.abs(indices[2:]).max() < 0.02
        assert damaged_in(found) in ([[1]], [[1], [2]])
        assert found.frequencies["x"] == pytest.approx([1.13, 3.6, 6.3, 9.1, 11.9, 14.3], rel=0.02)
    one_edge_less = assess(NCREE, baseline, cut.without(["A2a", "A5b"]))
    assert np.abs(indices_of(one_edge_less) - indices).max() < 0.02


@pytest.mark.usefixtures("without_csnns")
def test_the_halves_of_the_intact_frame_agree(data):
    intact, _ = ncree_records(data)
    baseline = commission(NCREE, [intact.between(0, 66.5)])
    found = assess(NCREE, baseline, intact.between(66.5, 134))
    assert np.abs(indices_of(found)).max() < 0.02
    assert not damaged_in(found)


@pytest.mark.parametrize("losses", [THIRD, [0.71, 0, 0.71, 0, 0, 0], [0.78] * 6, [0] * 6])
def test_ambient_vibration_locates_and_sizes_a_loss(losses, rng):
    found = assess(*designed(SIX), SIX.ambient(300, rng, losses))
    assert found.method == "output_only"
    assert indices_of(found) == pytest.approx(losses, abs=0.015)
    assert damaged_in(found) == [[storey + 1] for storey in np.flatnonzero(losses)]


@pytest.mark.usefixtures("without_csnns")
def test_softer_columns_in_a_frame_do_not_condemn_the_next_storey(rng):
    site = Site(moment_frame([0] * 6).mass, np.ones(6))

    def in_wind(losses):
        forces = site.wind(400, rng)
        still = np.zeros(len(forces))
        return site.measure(simulate(moment_frame(losses), site.rate, still, forces), still, rng)

    baseline = commission(site.structure(), [in_wind([0] * 6)])
    assert damaged_in(assess(site.structure(), baseline, in_wind([0.5, 0, 0, 0, 0, 0]))) == [[1]]


def test_modes_are_tracked_with_every_assessment(rng):
    found = assess(*designed(SIX), SIX.ambient(300, rng))
    assert found.frequencies["x"] == pytest.approx(SIX.building().frequencies, rel=0.01)
    assert found.damping["x"] == pytest.approx([0.02] * 6, rel=0.4)


def test_a_building_of_one_storey_is_damaged_only_beyond_the_weather(rng):
    site = Site.uniform(1)
    for loss, damaged in ((0.07, []), (0.2, [[1]])):
        found = assess(*designed(site), site.ambient(300, rng, loss))
        assert indices_of(found) == pytest.approx([loss], abs=0.015)
        assert damaged_in(found) == damaged


def test_storeys_between_sensors_share_an_index(rng):
    site = Site.uniform(6, levels=(2, 4, 6))
    found = assess(*designed(site), site.ambient(300, rng, THIRD))
    assert [one.storeys for one in found.indices] == [[1, 2], [3, 4], [5, 6]]
    assert indices_of(found) == pytest.approx([0, 1 - 2 / (1 + 1 / 0.8), 0], abs=0.015)


def test_displacement_and_velocity_sensors_mix_with_accelerometers(rng):
    site = Site.uniform(6, units={1: "m", 2: "m/s", 5: "m"})
    structure = site.structure(design=True)
    found = assess(
        structure, design_baseline(structure, csnns=False), site.ambient(300, rng, THIRD)
    )
    assert indices_of(found) == pytest.approx(THIRD, abs=0.015)


def test_a_dead_channel_is_left_out_and_damages_no_storey(rng):
    record = SIX.ambient(120, rng)
    record.channels["x3"].values[:] = 0
    found = assess(*designed(SIX), record)
    assert [fault.channel for fault in found.sensor_faults] == ["x3"]
    assert [3, 4] in [one.storeys for one in found.indices]
    assert not damaged_in(found)


def test_a_gain_that_is_slightly_off_does_not_move_the_indices(rng):
    record = SIX.ambient(300, rng)
    record.channels["x4"].values[:] *= 1.06
    assert np.abs(indices_of(assess(*designed(SIX), record))).max() < 0.015


def machines(site, seconds, rng):
    forces = site.wind(seconds, rng)
    time = np.arange(len(forces)) / site.rate
    for floor, frequency in ((5, 1.45), (2, 4.4), (0, 9.0)):
        forces[:, floor] += 2 * forces.std() * np.sin(2 * np.pi * frequency * time)
    return site.ambient(seconds, rng, forces=forces)


def soft_soil(site, seconds, rng):
    return site.on_soil(seconds, rng, frequency=1.1, ratio=0.08)


@pytest.mark.parametrize("excite", [Site.in_gusts, Site.on_soil, soft_soil, machines])
@pytest.mark.parametrize("levels", [None, (6,)])
def test_coloured_excitation_is_not_damage(excite, levels, rng):
    site = Site.uniform(6, levels=levels)
    found = assess(*designed(site), excite(site, 300, rng))
    assert not damaged_in(found)
    assert all(abs(one.index) < 2 * (one.high - one.index) for one in found.indices)
    assert found.frequencies["x"][0] == pytest.approx(site.building().frequencies[0], rel=0.02)


def test_the_method_follows_the_excitation(rng):
    losses = [0, 0.3, 0, 0]
    quake = synthetic_earthquake(GROUNDED.rate, 30, 2.0, rng)
    shaken = assess(*designed(GROUNDED), GROUNDED.shaken(quake, rng, losses))
    windy = assess(*designed(GROUNDED), GROUNDED.ambient(120, rng, losses))
    assert (shaken.method, windy.method) == ("measured_input", "output_only")
    for found in (shaken, windy):
        assert indices_of(found) == pytest.approx(losses, abs=0.02)
    assert shaken.indices[1].curve
    assert shaken.frequencies["x"][0] == pytest.approx(windy.frequencies["x"][0], rel=0.03)


def test_an_earthquake_sampled_too_slowly_is_not_damage(rng):
    site = Site.uniform(6, levels=tuple(range(7)), noise=0.02)
    record = site.shaken(synthetic_earthquake(site.rate, 60, 2.0, rng), rng)
    slow = {name: Series(s.time[::10], s.values[::10]) for name, s in record.channels.items()}
    assert not damaged_in(assess(*designed(site), Record(slow)))


@pytest.mark.parametrize("loss", [0.3, 0.4, 0.5])
def test_a_strong_mode_that_moved_far_is_not_left_out_to_make_the_rest_pass_for_weather(loss, rng):
    """A loss at the top lowers the first and third modes alike, and the second far more."""
    site = Site.uniform(3, levels=(3,))
    baseline = commission_without_csnn(site.structure(), [site.ambient(1200, rng)])
    found = assess(site.structure(), baseline, site.ambient(300, rng, np.array([0, 0, loss])))
    assert found.verdict not in QUIET
    assert ("storey", [3]) in [(one.kind, one.storeys) for one in found.explanations[:2]]


def test_evidence_builds_up_over_the_lookback(rng):
    record = SIX.ambient(700, rng)
    first, later = (assess_window(*designed(SIX), record, end - 30, end) for end in (30, 700))
    assert (first.start, later.start, later.end) == pytest.approx((0, 100, 700), abs=0.1)
    widths = [np.median([one.high - one.low for one in found.indices]) for found in (first, later)]
    # What a design leaves unknown, such as the sensors' gains, does not shrink with time.
    assert 0.1 > widths[0] > 2 * widths[1]
    assert first.modes[0].frequency_error > 3 * later.modes[0].frequency_error


def test_a_sudden_loss_is_not_averaged_with_the_time_before_it(rng):
    record = joined(SIX.ambient(540, rng), SIX.ambient(60, rng, THIRD, start=540))
    found = assess_window(*designed(SIX), record, 540, 600)
    assert found.start == pytest.approx(540)
    assert damaged_in(found) == [[3]]


@pytest.mark.parametrize("shaken", [True, False])
def test_the_lookback_stops_at_an_earthquake_or_a_long_gap(shaken, rng):
    parts = [SIX.ambient(300, rng), SIX.ambient(270, rng, start=330)]
    if shaken:
        parts.insert(1, SIX.shaken(synthetic_earthquake(SIX.rate, 30, 2.0, rng), rng, start=300))
    assert 320 < assess_window(*designed(SIX), joined(*parts), 540, 600).start < 345


def test_the_tail_of_a_weak_earthquake_does_not_blur_the_calm_that_follows():
    night = Night(278, "ground and roof", peak=0.015)
    structure, baseline = commissioned(night.layout)
    table, _ = measured(night)
    columns = {"ground": table[0], "f3": table[3]}
    record = Record.from_columns(np.arange(table.shape[1]) / RATE, columns)
    found = assess_window(structure, baseline, record, 480, 540)
    calm = assess(structure, baseline, record.between(150, 540))
    assert found.start < 150
    assert found.modes[0].frequency_error < 1.2 * calm.modes[0].frequency_error


def test_sensor_noise_alone_cannot_tell(rng):
    for seconds in (20, 60, 600):
        found = assess(*designed(SIX), replace(SIX, noise=1e3).ambient(seconds, rng))
        assert found.status == "cannot_tell"
        assert "too little signal" in found.reason


def test_each_obstacle_has_its_reason(rng):
    structure, baseline = designed(SIX)
    record = SIX.ambient(30, rng)
    assert "no baseline" in assess(structure, None, record).reason
    assert "less than 8 s" in assess(structure, baseline, record.between(0, 5)).reason
    assert "no working sensor" in assess(structure, baseline, Record({})).reason
    assert "5 storeys" in assess(Site.uniform(5).structure(), baseline, record).reason


def test_a_direction_without_data_is_noted_and_the_other_assessed(rng):
    x = Site.uniform(2)
    storey = {"height": 3, "mass": x.mass[0], "stiffness": dict.fromkeys("xy", x.stiffness[0])}
    channels = x.channels() + replace(x, direction="y").channels()
    structure = x.structure(storeys=[storey] * 2, channels=channels)
    found = assess(structure, design_baseline(structure, csnns=False), x.ambient(60, rng))
    assert {one.direction for one in found.indices} == {"x"}
    assert found.notes[0].startswith("not assessed in y")


SPOILERS = (
    lambda values, rng: values * 1e29,
    lambda values, rng: values * 1e-300,
    lambda values, rng: np.full_like(values, 9.81),
    lambda values, rng: np.arange(len(values), dtype=float),
    lambda values, rng: np.sin(0.1 * np.arange(len(values))),
    lambda values, rng: np.cumsum(rng.standard_normal(len(values))),
    lambda values, rng: 1.0 * (np.arange(len(values)) == len(values) // 2),
    lambda values, rng: values + 1e6 * (rng.random(len(values)) < 0.002),
    lambda values, rng: np.sign(values),
)


@pytest.mark.parametrize("seed", range(27))
def test_no_samples_make_it_raise(seed):
    rng = np.random.default_rng(seed)
    channels = {}
    for name, series in GROUNDED.ambient(rng.uniform(1, 40), rng).channels.items():
        spoilt = seed < len(SPOILERS) or rng.random() < 0.4
        values = SPOILERS[seed % len(SPOILERS)](series.values, rng) if spoilt else series.values
        kept = rng.random(len(values)) < (rng.choice([1, 1, 0.9, 0.05]) if seed % 2 else 1)
        kept[0] = True
        channels[name] = Series(series.time[kept], values[kept])
    found = assess(*designed(GROUNDED), Record(channels))
    assert Assessment.model_validate_json(found.model_dump_json()) == found
    assert not damaged_in(found)
    assert found.indices or found.reason


@pytest.mark.parametrize("seed", [4, 6, 20])
def test_noise_as_large_as_the_earthquake_is_not_called_damage(data, seed):
    """With these seeds the fit puts a weak mode on the noise."""
    path = data / "ground-motions" / "elcentro_1940.csv"
    ground = np.interp(np.arange(4000) / 100, *np.loadtxt(path, delimiter=",", skiprows=1).T)
    structure, record = shear_structure(6), shaken([0] * 6, ground, noise=1.0, seed=seed)
    assert damaged_in(assess(structure, design_baseline(structure, csnns=False), record)) == []


@pytest.mark.parametrize("windy", [False, True])
def test_a_first_mode_that_is_sampled_too_slowly_is_not_read_as_a_loss(windy):
    """At 10 Hz, the mode at 7.2 Hz shows at 2.8 Hz."""
    structure, noise = shear_structure(1), np.random.default_rng(0).standard_normal(12_000)
    whole = shaken([0], noise * (1e-4 if windy else 1), forces=windy * noise[::-1, None])
    slow = {name: Series(one.time[::10], one.values[::10]) for name, one in whole.channels.items()}
    found = assess(structure, design_baseline(structure, csnns=False), Record(slow))
    assert found.status == "cannot_tell"
    assert "too few for the mode at 7.18 Hz" in found.reason


def test_a_building_that_rings_down_shows_its_first_mode(rng):
    quake = np.pad(synthetic_earthquake(SIX.rate, 10, 2.0, rng), (0, round(25 * SIX.rate)))
    found = assess(*designed(SIX), SIX.shaken(quake, rng).between(10, 35))
    assert found.modes[0].frequency == pytest.approx(SIX.building().frequencies[0], rel=0.005)
