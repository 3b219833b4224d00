import numpy as np
import pytest
from scipy import signal

from benchmarks.planar.buildings import shear_building
from storeywatch_models.csnn import Calculator, Network, Options, fit
from storeywatch_models.csnn.averaging import averaged
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake
from tests.manual import examples


def load(folder, *names):
    return [tuple(np.loadtxt(folder / f"{n}.csv", delimiter=",", skiprows=1).T) for n in names]


def correlations(model, records):
    return np.array([np.corrcoef(model.predict(t, u)[:, 0], y)[0, 1] for t, u, y in records])


def error(model, time, inputs, outputs):
    outputs = np.reshape(outputs, (len(time), -1))
    return np.max(np.std(model.predict(time, inputs) - outputs, axis=0) / outputs.std(axis=0))


def shaking(seed, seconds=20, rate=1000):
    ground = synthetic_earthquake(rate, seconds, 1.0, np.random.default_rng(seed))
    roof = simulate(shear_building([0, 0]), rate, ground).acceleration[:, -1]
    return np.arange(len(ground)) / rate, ground, roof


def test_the_zener_damper_is_one_linear_state_at_any_rate(data):
    found = fit(load(data / "zener", "train"))
    [network] = found.model.networks
    assert (network.states, network.is_linear, found.nonlinear_ratio[0]) == (1, True, 0)
    cases = load(data / "zener", "case2", "case6")
    kept = np.random.default_rng(0).random(len(cases[0][0])) > 0.3
    thinned = [column[kept] for column in cases[0]]
    assert correlations(found.model, [*cases, thinned]).min() > 0.9999


@pytest.mark.slow
def test_the_duffing_oscillator_gets_neurons_and_comes_to_rest(data):
    records = load(data / "duffing", *(f"case{n:02}" for n in range(1, 31)))
    found = fit(records[:10], Options(effort=0.2))
    assert found.error[0] < found.linear_error[0] / 5
    assert correlations(found.model, records[10:]).min() > 0.995
    ground = np.pad(np.tile(5 * records[3][1], 20), (0, 2000))
    response = found.model.predict(np.arange(len(ground)) / 20, ground)
    assert np.abs(response).max() < 10
    assert abs(response[-1, 0]) < 1e-9


def test_a_linear_model_predicts_the_hotel(data):
    records = load(data / "hotel", *(f"case{n:02}" for n in range(1, 22)))
    model = fit(records[:15], Options(state_neurons=(), output_neurons=())).model
    assert correlations(model, records[15:]).mean() > 0.935


@pytest.mark.slow
def test_every_test_case_of_the_hotel_beats_the_paper(data):
    records = load(data / "hotel", *(f"case{n:02}" for n in range(1, 22)))
    paper = np.loadtxt(data / "hotel/published.csv", delimiter=",", skiprows=1)[15:, 1]
    found = correlations(fit(records[:15]).model, records[15:])
    assert (found > paper).all()
    assert found.mean() > 0.943


def test_an_average_of_two_networks_predicts_their_weighted_mean():
    rng = np.random.default_rng(0)

    def network(states, neurons):
        def calculator(linear):
            shapes = [(neurons, states + 2), (len(linear), neurons)] if neurons else []
            return Calculator(linear, tuple(rng.normal(size=shape) for shape in shapes))

        slopes = rng.normal(size=(states, states + 2)) - 5 * np.eye(states, states + 2)
        return Network(calculator(slopes), calculator(rng.normal(size=(1, states + 2))), 0.01)

    bent, straight = network(3, 4), network(6, 0)
    samples = np.arange(200) / 100, rng.normal(size=(200, 2))
    expected = 0.7 * bent.predict(*samples) + 0.3 * straight.predict(*samples)
    np.testing.assert_allclose(averaged(bent, straight, 0.3).predict(*samples), expected, atol=1e-9)


def test_records_may_differ_in_rate_be_uneven_and_start_in_motion():
    rng = np.random.default_rng(0)
    uneven = np.sort(rng.choice(np.arange(4000, 12_000), 3000, replace=False))
    picks = (slice(3500, 9000, 2), slice(5000, None, 4), uneven)
    records = [[column[pick] for column in shaking(seed)] for seed, pick in enumerate(picks)]
    records = [(time + 1.7e9, ground, roof) for time, ground, roof in records]
    assert error(fit(records, Options(effort=0.02)).model, *shaking(9)) < 0.03


def test_several_inputs_and_outputs_of_very_different_sizes():
    def record(seed):
        inputs = np.random.default_rng(seed).normal(size=(1500, 2))
        time = np.arange(1500) / 50
        system = ([[0, 1], [-100.0, -1]], [[0, 1], [50, 0]], [[1, 0], [-3, 1]], [[0, 0], [0, 2]])
        return time, inputs * [1e-6, 1e4], signal.lsim(system, inputs, time)[1] * [1e8, 1e-5]

    found = fit([record(0)])
    assert [network.states for network in found.model.networks] == [2, 2]
    assert error(found.model, *record(1)) < 2e-3


def test_a_saturating_output_is_learnt_the_same_way_each_time():
    def record(seed):
        time, ground, roof = shaking(seed, rate=100)
        return time, ground, np.tanh(roof / 2)

    first, again = (fit([record(0), record(1)], Options(effort=0.1, states=4)) for _ in range(2))
    assert error(first.model, *record(2)) < 0.1
    assert error(first.model, *record(2)) == error(again.model, *record(2))


@pytest.mark.parametrize("sizes", [(2, (2, 2), (1,)), (3, (3,), (1,)), (1, (), ())])
def test_options_fix_the_sizes(sizes):
    options = Options(states=sizes[0], state_neurons=sizes[1], output_neurons=sizes[2], effort=0.01)
    [network] = fit([shaking(0, 10, 100)], options).model.networks
    assert (network.states, network.state.neurons, network.output.neurons) == sizes


def test_of_a_long_record_the_parts_that_move_are_used():
    _, ground, roof = shaking(0, 40, 100)
    record = (np.arange(44_000) / 100, np.pad(ground, (40_000, 0)), np.pad(roof, (40_000, 0)))
    model = fit([record], Options(max_samples=8000, effort=0.01)).model
    assert error(model, *shaking(1, 20, 100)) < 0.01


def test_an_output_that_is_noise_or_zero_is_reported_as_such():
    time, ground, _ = shaking(0, 20, 100)
    noise = np.random.default_rng(5).normal(size=len(time))
    found = fit([(time, ground, np.column_stack([noise, 0 * noise]))], Options(effort=0.01))
    assert found.error[0] > 0.95
    assert not found.model.predict(time, ground)[:, 1].any()


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([], "50 samples"),
        ([(range(10), np.ones(10), np.ones(10))], "50 samples"),
        ([(range(60), np.zeros(60), np.ones(60))], "zero throughout"),
        ([(range(60), np.ones((60, n)), np.ones(60)) for n in (1, 2)], "same inputs"),
    ],
)
def test_records_that_cannot_be_fitted_are_refused(records, cause):
    with pytest.raises(ValueError, match=cause):
        fit(records)


def test_the_example_in_the_manual_runs():
    names = {}
    for language, text in examples("csnn.md"):
        if language == "python":
            exec(text, names)
    assert names["found"].error.max() < 0.01
