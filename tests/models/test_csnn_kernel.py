from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.planar.buildings import shear_building
from storeywatch_models.csnn import CSNN, Calculator, Network, tangent
from storeywatch_models.csnn.modes import Superstructure
from storeywatch_models.csnn.module import TorchCSNN
from storeywatch_models.csnn.stability import is_bounded, is_stable
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

SHAPES = [(1, 1, (), ()), (1, 2, (2, 2), (1,)), (3, 8, (8,), (8,)), (9, 11, (17, 3, 9), (10, 2))]


def random_case(shape, samples=40):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    time = np.cumsum(rng.uniform(0.01, 0.12, samples))
    return TorchCSNN(*shape, max_step=0.05), time, rng.normal(size=(samples, shape[0]))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_kernel_matches_the_torch_module(shape):
    module, time, inputs = random_case(shape)
    expected = module(torch.tensor(time), torch.tensor(inputs)).detach().numpy()
    network = TorchCSNN.of(module.exported()).exported()
    np.testing.assert_allclose(network.predict(time, inputs), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_jacobian_matches_autograd(shape, monkeypatch):
    module, time, inputs = random_case(shape, samples=10)
    last = module(torch.tensor(time), torch.tensor(inputs))[-1]
    expected = torch.cat([g.ravel() for g in torch.autograd.grad(last, list(module.parameters()))])
    network = module.exported()
    nudged = [network.predict(time, inputs, 1e-7 * row)[-1] for row in np.eye(network.states)]
    monkeypatch.setattr(tangent, "_ROWS", 4)
    parts = list(tangent.jacobian(network, time, inputs, np.zeros(network.states)))
    assert [(rows.start, len(part)) for rows, part in parts] == [(0, 4), (4, 4), (8, 2)]
    found = parts[-1][1][-1]
    np.testing.assert_allclose(found[: len(expected)], expected, atol=1e-12)
    np.testing.assert_allclose(
        found[len(expected) :], (np.array(nudged) - last.item()) / 1e-7, atol=1e-6
    )


def test_tanh_is_exact_to_rounding_at_every_size():
    sizes = np.concatenate([np.geomspace(1e-100, 1e300, 2000), np.linspace(0, 25, 5000)])
    values = np.concatenate([sizes, -sizes])
    output = Calculator(np.zeros((1, 2)), (np.array([[0.0, 1.0]]), np.ones((1, 1))))
    network = Network(Calculator(np.array([[-1.0, 0.0]])), output, 1.0)
    found = network.predict(np.arange(len(values)), values)
    np.testing.assert_allclose(found, np.tanh(values), rtol=2e-15)


def test_halving_the_step_divides_the_error_by_sixteen():
    building, rate = shear_building([0, 0]), 50.0
    ground = np.random.default_rng(0).normal(size=200)
    exact = simulate(building, rate, ground).displacement[:, 1]
    network = Superstructure(building, 0).modes(2, (2, 0), True, highest=rate).network()
    errors = [
        np.abs(
            replace(network, max_step=1 / rate / n).predict(np.arange(200) / rate, ground) - exact
        ).max()
        for n in (8, 16, 32)
    ]
    np.testing.assert_allclose(-np.diff(np.log2(errors)), 4, atol=0.1)


def test_a_rollout_resumes_from_its_state():
    module, time, inputs = random_case(SHAPES[2])
    network, state = module.exported(), np.zeros(8)
    first = network.predict(time[:20], inputs[:20], state)
    second = network.predict(time[19:], inputs[19:], state)
    np.testing.assert_array_equal([*first, *second[1:]], network.predict(time, inputs))


def test_the_split_steps_the_linear_layers_from_the_whole_state():
    module, time, inputs = random_case(SHAPES[1])
    module.max_step = 1.0
    network = module.exported()
    path, u = torch.tensor(network.path(time, inputs)), torch.tensor(inputs)
    module.state.nonlinear = module.output.nonlinear = torch.nn.Sequential()
    stepped = [module.step(path[i], u[i], u[i + 1], h) for i, h in enumerate(np.diff(time))]
    linear = module.output(torch.stack([path[0], *stepped]), u).detach().numpy()
    model = CSNN((network,))
    nonlinear = model.predict(time, inputs) - linear
    np.testing.assert_allclose(model.split(time, inputs), [linear, nonlinear], atol=1e-12)
    ratio = np.linalg.norm(nonlinear) / (np.linalg.norm(linear) + np.linalg.norm(nonlinear))
    assert model.nonlinear_ratio(time, inputs) == pytest.approx([ratio])


@pytest.mark.parametrize(
    ("source", "result", "relative"),
    [
        (2, 2, False),
        (2, 2, True),
        (2, 1, True),
        (2, 0, True),
        (2, 1, False),
        (2, 0, False),
        (1, 2, False),
        (1, 1, False),
        (1, 1, True),
        (0, 0, False),
        (0, 0, True),
        (0, 1, False),
    ],
)
def test_the_prior_gives_the_response_between_any_two_quantities(source, result, relative):
    building, rate = shear_building([0, 0.1, 0]), 1000.0
    time = np.arange(4000) / rate
    ground = [np.exp(-(((time - 1) / 0.15) ** 2)) * np.sin(20 * time)]
    for _ in range(2):
        ground.append(np.gradient(ground[-1], time))
    response = simulate(building, rate, ground[2])
    moved = [response.displacement, response.velocity, response.acceleration - ground[2][:, None]]
    expected = moved[result][:, 1] + (0 if relative else ground[result])
    network = (
        Superstructure(building, 0).modes(2, (source, result), relative, highest=100).network()
    )
    assert np.std(network.predict(time, ground[source]) - expected) < 0.005 * expected.std()


def test_the_prior_gives_the_response_to_a_lower_floor():
    building, rate = shear_building([0, 0, 0, 0]), 1000.0
    ground = synthetic_earthquake(rate, 10, 1.0, np.random.default_rng(0))
    floors = simulate(building, rate, ground).acceleration
    network = Superstructure(building, 1).modes(4, (2, 2), False, highest=100).network()
    predicted = network.predict(np.arange(len(ground)) / rate, floors[:, 0])
    assert np.corrcoef(predicted, floors[:, 3])[0, 1] > 0.99


def scalar_network(pole, layers=()):
    state = Calculator(np.array([[pole, 1.0]]), tuple(map(np.array, layers)))
    return Network(state, Calculator(np.array([[1.0, 0.0]])), 0.05)


def test_growth_and_a_second_equilibrium_are_found_unstable():
    time = np.arange(500) / 20
    push = 5 * np.sin(time / 3)
    runaway = scalar_network(0.1, ([[1.0, 0.0]], [[-1.0]]))
    latching = scalar_network(-1.0, ([[1.0, 0.0], [3.0, 0.0]], [[6.0, -2.0]]))
    assert is_stable(scalar_network(-1.0, ([[1.0, 0.0]], [[0.5]])), time, push)
    assert not is_bounded(runaway)
    assert not is_bounded(scalar_network(-100.0))
    assert is_bounded(latching)
    assert not is_stable(latching, time, push)


@pytest.mark.parametrize(
    ("time", "inputs", "cause"),
    [
        ([0, 1, 1], [0, 0, 0], "increase"),
        ([0, 1], [0, np.nan], "finite"),
        ([0, 1], [0, 0, 0], "do not go with"),
        ([0, 1], [[0, 0], [0, 0]], "1 inputs"),
        ([0, 1e12], [0, 0], "in seconds"),
    ],
)
def test_bad_samples_are_refused_by_name(time, inputs, cause):
    with pytest.raises(ValueError, match=cause):
        scalar_network(-1.0).predict(time, inputs)
