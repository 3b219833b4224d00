from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from pydantic import ValidationError

from benchmarks.planar.buildings import MASS, shaken, shear_building, shear_structure
from storeywatch.commissioning.commission import design_baseline, learn_predictors
from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.ingest.alignment import align
from storeywatch.prediction.predictors import Predictor, Status, fit_predictors
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

HEALTHY = [0, 0, 0]
EPOCH = 1.7e9


def earthquake(seed, peak=1.5, seconds=30):
    return synthetic_earthquake(100, seconds, peak, np.random.default_rng(seed))


def wind(seed, samples, strength):
    return strength * MASS * np.random.default_rng(seed).normal(size=(samples, 3))


def columns(predictor, record):
    series = record.channels[predictor.channel]
    inputs = [align(record.channels[name], series.time) for name in predictor.inputs]
    return series.time.copy(), np.column_stack(inputs), series.values.copy()


def streamed(predictor, record):
    return predictor.advance(predictor.start(), *columns(predictor, record))


def statuses(predictors, record):
    return np.array([streamed(predictor, record).status for predictor in predictors])


def correlation(predictor, record):
    residual, measured = streamed(predictor, record).residual, columns(predictor, record)[2]
    known = np.isfinite(residual)
    return np.corrcoef(measured[known], (measured - residual)[known])[0, 1]


@pytest.fixture(scope="module")
def predictors():
    records = [shaken(HEALTHY, earthquake(seed), noise=0.03, seed=seed) for seed in (0, 1)]
    found, notes = fit_predictors(shear_structure(), records, {})
    assert ([p.channel for p in found], notes) == (["f1", "f2", "f3"], [])
    return found


@pytest.fixture
def roof(predictors):
    return predictors[-1]


@pytest.mark.parametrize("seed", range(5))
def test_a_stream_gives_the_same_bits_however_it_is_cut_or_stored(roof, seed):
    rng = np.random.default_rng(seed)
    time, inputs, measured = columns(roof, shaken([0.2, 0, 0], earthquake(seed), start=EPOCH))
    time += rng.uniform(-0.004, 0.004, len(time)) + 5 * (np.arange(len(time)) > 1500)
    inputs[rng.integers(len(time), size=20)] = np.nan
    whole_state, state = roof.start(), roof.start()
    whole = roof.advance(whole_state, time, inputs, measured)
    restored, parts = Predictor.model_validate_json(roof.model_dump_json()), []
    for start, end in pairwise([0, *np.sort(rng.integers(len(time), size=100)), len(time)]):
        state = np.frombuffer(state.tobytes()).copy()
        parts.append(
            restored.advance(state, time[start:end], inputs[start:end], measured[start:end])
        )
    np.testing.assert_array_equal(np.concatenate([p.residual for p in parts]), whole.residual)
    np.testing.assert_array_equal(np.concatenate([p.status for p in parts]), whole.status)
    np.testing.assert_array_equal(state, whole_state)
    assert parts[-1][2:] == whole[2:]


def test_offsets_do_not_change_the_residual(roof):
    time, inputs, measured = columns(roof, shaken(HEALTHY, earthquake(2)))
    plain = roof.advance(roof.start(), time, inputs, measured).residual
    tilted = roof.advance(roof.start(), time, inputs + 9.81, measured - 3).residual
    np.testing.assert_allclose(tilted, plain, atol=1e-9)
    assert np.nanstd(plain) < 0.03 * measured.std()


def test_after_a_gap_in_shaking_it_warms_up_again_and_does_not_alarm(predictors):
    record = shaken(HEALTHY, earthquake(3, seconds=60), noise=0.03)
    for predictor in predictors:
        time, inputs, measured = columns(predictor, record)
        measured[1200:1300] = np.nan
        found = predictor.advance(predictor.start(), time, inputs, measured)
        assert np.isnan(found.residual[1200:1390]).all()
        assert np.isfinite(found.residual[2200:]).all()
        assert Status.EXCEEDED not in found.status


@pytest.mark.parametrize("storey", range(3))
@pytest.mark.parametrize("steady", [False, True])
def test_a_fifth_of_a_storey_lost_alerts_within_ten_seconds(predictors, storey, steady):
    ground = 0.4 * np.random.default_rng(4).normal(size=3000) if steady else earthquake(4)
    found = statuses(predictors, shaken(0.2 * np.eye(3)[storey], ground, noise=0.03))
    assert Status.EXCEEDED in found[:, :1000]


@pytest.mark.parametrize("shift", [-0.035, 0.035])
def test_weather_leaves_a_large_residual_but_no_alert(predictors, shift):
    record = shaken([1 - (1 + shift) ** 2] * 3, earthquake(5), noise=0.03)
    assert correlation(predictors[-1], record) < 0.8
    assert set(statuses(predictors, record)[:, 500:1500].ravel()) == {Status.OK}
    assert Status.EXCEEDED not in statuses(predictors, record)


def test_wind_and_sensor_noise_are_unexplained(predictors):
    windy = shaken(HEALTHY, np.zeros(6000), forces=wind(0, 6000, 0.3), noise=0.03)
    noise = 0.05 * np.random.default_rng(0).normal(size=(4, 6000))
    noisy = Record.from_columns(
        np.arange(6000) / 100, dict(zip(windy.channels, noise, strict=True))
    )
    for record in (windy, noisy):
        assert set(statuses(predictors, record)[:, 1000:].ravel()) == {Status.UNEXPLAINED}


@pytest.mark.parametrize("peak", [0.1, 0.3, 1.0])
def test_an_earthquake_in_rising_wind_raises_no_alert(predictors, peak):
    forces = wind(1, 7000, 0.04) * np.linspace(0.5, 1.5, 7000)[:, None]
    record = shaken(HEALTHY, np.pad(earthquake(6, peak), (4000, 0)), forces=forces)
    assert Status.EXCEEDED not in statuses(predictors, record)


@pytest.mark.parametrize("lossy", [["ground"], ["ground", "f1", "f2", "f3"]])
@pytest.mark.parametrize("packet", [1, 5, 20])
def test_lost_samples_in_shaking_raise_no_alert(predictors, lossy, packet):
    rng = np.random.default_rng(packet)
    for ground in (earthquake(12), 0.4 * rng.normal(size=3000)):
        channels = dict(shaken(HEALTHY, ground, noise=0.01, start=EPOCH).channels)
        kept = np.repeat(rng.random(3000 // packet) > 0.1, packet)
        for name in lossy:
            channels[name] = Series(channels[name].time[kept], channels[name].values[kept])
        assert Status.EXCEEDED not in statuses(predictors, Record(channels))


def test_far_stronger_shaking_is_extrapolation(predictors):
    found = statuses(predictors, shaken(HEALTHY, earthquake(7, peak=30)))
    assert (found[:, 600:1000] == Status.EXTRAPOLATING).all()


def test_beyond_a_nonlinear_networks_reach_the_linear_one_judges(predictors):
    lowest = predictors[0]  # the roof shows little but the first mode, whose fall may be softening
    limits = lowest.limits._replace(strongest=2 * lowest.limits.shaking, wide_tolerance=0.0)
    alone = Predictor(**{**lowest.model_dump(), "limits": limits})
    linear = {**lowest.model_dump(), "inputs": lowest.inputs[:1], "neighbours": None}
    backed = Predictor(**{**alone.model_dump(), "linear": linear})
    healthy, damaged = (shaken([loss, 0, 0], earthquake(7, peak=30)) for loss in (0, 0.4))
    assert Status.EXCEEDED not in statuses([alone], damaged)
    assert Status.EXCEEDED in statuses([backed], damaged)
    assert Status.EXCEEDED not in statuses([backed], healthy)


def test_a_blow_up_is_reset_and_counted(roof):
    time, inputs, measured = columns(roof, shaken(HEALTHY, earthquake(8)))
    inputs[500] = 1e30
    found = roof.advance(roof.start(), time, inputs, measured)
    assert found.resets == 1
    assert np.nanmax(np.abs(found.residual)) < 100
    assert np.isfinite(found.residual[1400:]).all()


@pytest.mark.parametrize("ambient", [True, False])
def test_with_no_shaking_to_learn_from_the_prior_predicts_the_first_earthquake(ambient):
    structure = shear_structure()
    record = shaken(HEALTHY, np.zeros(12_000), forces=wind(2, 12_000, 0.003), noise=0.1)
    noise = 1e-4 * np.random.default_rng(0).normal(size=12_000)
    record = Record({**record.channels, "ground": Series(record.channels["f1"].time, noise)})
    healthy = design_baseline(structure, csnns=False).model
    found, notes = learn_predictors(structure, [record] * ambient, healthy)
    assert notes == []
    assert correlation(found[-1], shaken(HEALTHY, earthquake(9))) > 0.999
    assert Status.EXCEEDED not in statuses(found, shaken([0.07] * 3, earthquake(9)))
    assert Status.EXCEEDED in statuses(found, shaken([0, 0.3, 0], earthquake(9)))


def test_quiet_hours_do_not_dilute_an_earthquake():
    ground = np.pad(earthquake(10), 40_000)
    structure, record = shear_structure(1), shaken([0], ground, noise=0.2)
    [predictor], _ = fit_predictors(structure, [record], {})
    _, _, measured = columns(predictor, test := shaken([0], earthquake(11)))
    assert np.nanstd(streamed(predictor, test).residual) < 0.05 * measured.std()


def test_a_relative_displacement_is_judged_through_weather():
    def record(loss, seed):
        ground = earthquake(seed)
        sway = simulate(shear_building(loss), 100, ground).displacement[:, 2]
        return Record.from_columns(np.arange(3000) / 100, {"ground": ground, "sway": sway})

    ground = shear_structure().channels[0]
    sway = {"name": "sway", "level": 3, "direction": "x", "unit": "m", "relative": True}
    structure = shear_structure(channels=[ground, sway])
    found, _ = fit_predictors(structure, [record(HEALTHY, 0)], {})
    assert Status.EXCEEDED not in statuses(found, record([0.08] * 3, 1))
    assert Status.EXCEEDED in statuses(found, record([0.3, 0, 0], 1))


def test_channels_without_usable_records_get_a_note():
    whole = shaken(HEALTHY, earthquake(0))
    dead = replace(whole.channels["f2"], values=np.ones(3000))
    records = [
        Record({**whole.without(["f1"]).channels, "f2": dead}),
        whole.between(0, 1),
        Record({}),
    ]
    found, [note] = fit_predictors(shear_structure(), records, {})
    assert [predictor.channel for predictor in found] == ["f3"]
    assert note.startswith("No predictions for f1, f2")


@pytest.mark.parametrize("seed", range(12))
def test_any_valid_structure_gives_predictors_that_run_or_a_note(seed):
    rng = np.random.default_rng(seed)
    mass, stiffness, trigger = 10 ** rng.uniform(-9, 9, 3)
    channels = [
        {"name": f"c{n}", "level": n % 4, "direction": "x", "unit": rng.choice(["g", "m/s", "mm"])}
        for n in range(rng.integers(2, 8))
    ]
    storey = {"height": 3, "mass": mass, "stiffness": {"x": stiffness}}
    monitor = {"trigger": trigger if seed else 5e-324}
    structure = Structure(id="s", storeys=[storey] * 3, channels=channels, monitor=monitor)
    baseline = design_baseline(structure)
    predicted = [predictor.channel for predictor in baseline.predictors]
    assert "c1" in " ".join([*baseline.notes, *predicted])
    for predictor in baseline.predictors:
        inputs = rng.normal(size=(200, len(predictor.inputs)))
        found = predictor.advance(predictor.start(), np.arange(200) / 100, inputs, inputs[:, 0])
        assert np.isfinite(found.level)
        assert np.isfinite(found.threshold) == (predictor.monitor is not None)


@pytest.mark.slow
def test_the_hotel_is_predicted_through_the_stream_with_no_alert(data):
    def record(number):
        table = np.loadtxt(data / f"hotel/case{number:02}.csv", delimiter=",", skiprows=1)
        return Record.from_columns(EPOCH + table[:, 0], {"g": table[:, 1], "r": table[:, 2] / 100})

    channel = {"direction": "x", "unit": "m/s2"}
    channels = [{"name": "g", "level": 0, **channel}, {"name": "r", "level": 6, **channel}]
    structure = Structure(id="hotel", storeys=[{"height": 3}] * 6, channels=channels)
    found, _ = fit_predictors(structure, [record(n) for n in range(1, 16)], {})
    tests = [record(number) for number in range(16, 22)]
    assert not found[0].monitor.network.is_linear
    assert np.mean([correlation(found[0], test) for test in tests]) > 0.942
    assert not any(Status.EXCEEDED in statuses(found, test) for test in tests)


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored["weights"]["state"][0].pop(),
        lambda stored: stored["weights"]["output"].append([[1.0]]),
        lambda stored: stored["weights"]["state"].clear(),
        lambda stored: stored["weights"].update(state=[1.0]),
        lambda stored: stored["weights"].update(max_step=1e-12),
        lambda stored: stored.update(inputs=["ground", "f1"]),
        lambda stored: stored.update(input_scale=[]),
        lambda stored: stored.update(limits=[float("nan")] * 11),
    ],
)
def test_a_damaged_predictor_never_reaches_the_kernel(roof, damage):
    stored = roof.model_dump(mode="json")
    damage(stored)
    with pytest.raises(ValidationError):
        Predictor.model_validate(stored)


def test_arrays_of_the_wrong_shape_are_refused(roof):
    time, inputs, measured = columns(roof, shaken(HEALTHY, earthquake(0)))
    with pytest.raises(ValueError, match="shape"):
        roof.advance(np.zeros(3), time, inputs, measured)
    with pytest.raises(ValueError, match="one measurement"):
        roof.advance(roof.start(), time, inputs, measured[1:])
