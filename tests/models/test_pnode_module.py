"""The fast solvers against the torch module, which defines the model."""

import numpy as np
import pytest
import torch
from storeywatch_models.pnode.solution import Solution

from benchmarks.planar.buildings import shear_building
from benchmarks.planar.shake_table import FINE, Shaking, accelerometers, made_up, moment_frame
from storeywatch_models.building.prior import drift_matrix
from storeywatch_models.pnode import fit_pnode
from storeywatch_models.pnode.module import Pnode
from storeywatch_models.pnode.networks import NEURONS, SHEAR, Networks, input_matrix
from tests.manual import examples

STEP = 0.004


def test_the_kernel_gives_the_states_and_gradients_of_the_module():
    rng, prior = np.random.default_rng(0), moment_frame([0, 0, 0])
    linear = rng.normal(size=(3, 3)) * [1e4, 100, 0.1]
    neurons = rng.normal(size=(3, NEURONS, 5)) * [300, 10, 1e-4, 1, 300]
    ground, state = 5 * rng.normal(size=101), 0.003 * rng.normal(size=6)
    module = Pnode(prior, Networks(linear, neurons))
    start = torch.tensor(state, requires_grad=True)
    expected = module(start, torch.tensor(ground), STEP)
    expected[-1, 2].backward()

    inputs, pushes = input_matrix(prior), -drift_matrix(3) / prior.mass
    changes = np.einsum("sf,sij->fjsi", pushes, inputs).reshape(3, 6, 9).copy()
    healthy = -np.hstack([prior.stiffness, prior.damping]) / prior.mass[:, None]
    system = healthy + changes @ linear.ravel()
    solution = Solution(state, ground, STEP, 2, system, inputs, pushes, neurons)

    found = solution.values(np.arange(6))
    assert found == pytest.approx(expected.detach().numpy()[::2], rel=1e-9, abs=1e-14)
    gradients = [net.linear.grad for net in module.storeys] + [
        torch.column_stack([net.hidden.grad, net.bias.grad, net.output.grad]).ravel()
        for net in module.storeys
    ]
    [derivatives] = solution.derivatives(np.array([2]), changes)[-1]
    assert derivatives == pytest.approx(
        torch.cat([*gradients, start.grad]).numpy(), rel=1e-7, abs=1e-20
    )


def test_trained_networks_reproduce_the_response_in_the_module():
    shaking = Shaking.of(shear_building([0.3, 0, 0.1]), made_up(0, 10))
    motion = shaking.motion(accelerometers(3), noise=0.01)
    fit = fit_pnode(shear_building([0, 0, 0]), motion, [[0], [1], [2]])
    assert fit.indices == pytest.approx(-fit.networks.linear[:, SHEAR])
    with torch.no_grad():
        ground = torch.tensor(shaking.ground[: 3 * FINE + 1])
        states = Pnode(fit.prior, fit.networks)(torch.zeros(6).double(), ground, 2 / FINE).numpy()
    truth = shaking.response.displacement[: 3 * FINE + 1 : 2]
    assert (states[:, :3] - truth).std() < 0.01 * truth.std()


def test_the_manuals_example_runs():
    scope = {}
    for language, text in examples("pnode.md"):
        if language == "python":
            exec(text, scope)
    assert scope["fit"].indices == pytest.approx([0.3, 0, 0], abs=0.01)
