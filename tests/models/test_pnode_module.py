"""The closed forms against the torch module, which defines the model."""

import numpy as np
import pytest
import torch

from benchmarks.buildings import cases
from benchmarks.commissioning import commission_without_csnn
from benchmarks.planar.buildings import shear_building
from benchmarks.planar.shake_table import (
    FINE,
    Shaking,
    accelerometers,
    as_in_the_paper,
    hardening,
    made_up,
)
from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.pnode import fit_pnode
from storeywatch_models.pnode.module import Pnode
from storeywatch_models.pnode.networks import Networks


@pytest.fixture(scope="module", params=["stiff columns", "columns that stretch"])
def twisting(request):
    """The prior of an eccentric building, and some change of all its springs."""
    building = cases.ECCENTRIC
    baseline = commission_without_csnn(building.structure(), [building.ambient(300, 0)])
    model = baseline.model
    if request.param == "columns that stretch":
        springs = np.concatenate([model.springs, 100 * model.springs[:, :1]], axis=1)
        model = model.model_copy(update={"springs": springs})
    prior = model.expectation(baseline.structure)
    places = prior.dynamics.building.places
    change = np.zeros(places.size)
    change[places.springs] = np.random.default_rng(0).normal(0, 0.2, places.springs.shape)
    return prior, change


def test_the_modes_and_their_gradients_are_those_of_the_module(twisting):
    prior, change = twisting
    module, dynamics = Pnode(prior, Networks(change)), prior.after(change, True).dynamics
    root = module.mass**-0.5
    logs = torch.linalg.eigvalsh(root[:, None] * module.stiffness() * root).log() / 2
    assert logs.detach().exp() / (2 * np.pi) == pytest.approx(dynamics.frequencies, rel=1e-6)
    places, numbers = dynamics.building.places.springs, np.arange(4)
    lines = dynamics.building.geometry.lines[:, 0]
    for number, slopes in zip(numbers, dynamics.derivatives(numbers), strict=True):
        paths = [network.linear for network in module.storeys]
        gradients = torch.stack(torch.autograd.grad(logs[number], paths, retain_graph=True))
        closed = [slopes[0][places[lines == way, :, n]] for way in (0, 1) for n in range(1, 6)]
        assert gradients.numpy() == pytest.approx(np.array(closed), abs=1e-6)


def test_the_gradients_of_the_shapes_are_their_finite_differences(twisting):
    prior, change = twisting
    building, numbers = prior.dynamics.building, np.arange(4)
    step = 1e-5 * np.random.default_rng(1).standard_normal(len(change))
    step[building.places.offsets] *= 30
    here, *ends = (Dynamics(building.changed(change + k * step), False) for k in (0, -1, 1))
    for number, slopes in zip(numbers, here.derivatives(numbers), strict=True):
        shapes = [
            one.shapes[number] * np.sign(one.shapes[number] @ here.shapes[number]) for one in ends
        ]
        moved = np.r_[
            np.log(ends[1].frequencies / ends[0].frequencies)[number], shapes[1] - shapes[0]
        ]
        own = np.r_[0, here.shapes[number] / np.linalg.norm(here.shapes[number])]
        moved += own * (own @ (2 * slopes @ step - moved))  # A mass changes its length too.
        # The closed form tempers the pull of a mode that lies very near.
        assert 2 * slopes @ step == pytest.approx(
            moved, rel=1e-3, abs=0.02 * np.abs(moved[1:]).max()
        )


def misfit(fit, shaking, seconds):
    """Of the module's displacements, as a share of the true ones."""
    with torch.no_grad():
        ground = torch.tensor(shaking.ground[: seconds * FINE + 1])
        states = Pnode(fit.prior, fit.networks)(torch.zeros(6).double(), ground, 2 / FINE).numpy()
    truth = shaking.response.displacement[: seconds * FINE + 1 : 2]
    return (states[:, :3] - truth).std() / truth.std()


def test_trained_networks_reproduce_the_response_in_the_module():
    shaking = Shaking.of(shear_building([0.3, 0, 0.1]), made_up(0, 10))
    fit = fit_pnode(shear_building([0, 0, 0]), shaking.motion(accelerometers(3), noise=0.01))
    assert misfit(fit, shaking, 3) < 0.05


@pytest.mark.slow
def test_a_tanh_layer_brings_the_module_nearer_to_a_hardening_building():
    shaking, _ = hardening(made_up(5, 20))
    healthy, motion = shear_building([0, 0, 0]), shaking.motion(as_in_the_paper(), noise=0.01)
    bent, straight = (fit_pnode(healthy, motion, nonlinear=one) for one in (True, False))
    assert misfit(bent, shaking, 7) < misfit(straight, shaking, 7) / 3
