"""Reads ground-motions/elcentro_1940.csv."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.planar.buildings import STIFFNESS, shear_building
from benchmarks.planar.shake_table import (
    FINE,
    Shaking,
    accelerometers,
    as_in_the_paper,
    hardening,
    instrumented,
    made_up,
    moment_frame,
    recorded,
)
from benchmarks.planar.sites import Site
from storeywatch.ingest.motions import motions
from storeywatch_models.pnode import fit_pnode, identify_prior

HEALTHY = shear_building([0, 0, 0])
EACH = [[0], [1], [2]]
PAIRS = [[0, 1], [2, 3], [4, 5]]
LOSSES = (0, 0.3, 0)


@pytest.fixture(scope="module")
def shaking():
    return Shaking.of(shear_building(LOSSES), made_up(0))


@pytest.fixture(scope="module")
def motion(shaking):
    return shaking.motion(accelerometers(3))


def errors(fit):
    return np.sqrt(np.diag(fit.covariance))


@pytest.mark.parametrize("losses", [(0.3, 0, 0), (0.8, 0.8, 0.8), (0, 0, 0.8)])
def test_small_and_large_losses_are_found(losses):
    motion = Shaking.of(shear_building(losses), made_up(1)).motion(accelerometers(3))
    fit = fit_pnode(HEALTHY, motion, EACH)
    assert fit.indices == pytest.approx(losses, abs=0.01)
    assert fit.cubic == (None, None, None)


def test_a_stiffened_storey_beside_a_softened_one_is_read_within_the_errors():
    losses = (-0.5, 0, 0.1)
    fit = fit_pnode(
        HEALTHY, Shaking.of(shear_building(losses), made_up(1)).motion(accelerometers(3))
    )
    assert (np.abs(fit.indices - losses) < errors(fit)).all()
    assert errors(fit).max() < 0.1


def test_el_centro_may_be_sampled_irregularly(data):
    shaking = Shaking.of(shear_building([0.3, 0, 0]), recorded(data, "elcentro_1940"))
    fit = fit_pnode(HEALTHY, shaking.motion(accelerometers(3), jitter=0.5), EACH)
    assert fit.indices == pytest.approx([0.3, 0, 0], abs=0.01)


def test_quantities_may_be_mixed_and_the_window_start_in_motion(shaking):
    sensors = [(1, "m", False), (2, "m/s", False), (3, "m/s2", True), (3, "m", True)]
    motion = shaking.motion(instrumented(3, sensors), start=7.0, noise=0.01)
    fit = fit_pnode(HEALTHY, replace(motion, measured=motion.measured + 9.8), EACH)
    assert fit.indices == pytest.approx(LOSSES, abs=0.01)


def test_free_decay_alone_is_enough():
    ground = made_up(0) * (np.arange(32 * FINE) < 7 * FINE)
    tail = Shaking.of(shear_building(LOSSES), ground).motion(
        accelerometers(3), start=7.1, noise=0.01
    )
    assert fit_pnode(HEALTHY, tail, EACH).indices == pytest.approx(LOSSES, abs=0.02)


def test_errors_of_gain_and_clock_are_not_damage(shaking, motion):
    late = Shaking(np.r_[0, shaking.ground[:-1]], shaking.response).motion(accelerometers(3))
    faulty = replace(late, measured=motion.measured * [1.03, 0.97, 1.02])
    assert fit_pnode(HEALTHY, faulty, EACH).indices == pytest.approx(LOSSES, abs=0.015)


def test_wrong_damping_in_the_prior_is_reported_and_moves_no_index(motion):
    fit = fit_pnode(replace(HEALTHY, damping=HEALTHY.damping / 3), motion, EACH)
    assert fit.indices == pytest.approx(LOSSES, abs=0.01)
    assert fit.damping_change == pytest.approx([2, 2, 2], abs=0.5)


def test_the_curve_of_a_linear_storey_has_its_remaining_stiffness(shaking, motion):
    curve = fit_pnode(HEALTHY, motion, EACH).curves[1]
    peak = np.abs(np.diff(shaking.response.displacement)[:, 0]).max()
    assert curve.drift[-1] == pytest.approx(peak, rel=0.03)
    assert curve.healthy_force == pytest.approx(STIFFNESS * curve.drift, rel=0.025)
    assert curve.force[-1] == pytest.approx(0.7 * curve.healthy_force[-1], rel=0.01)


@pytest.mark.parametrize(
    ("losses", "low", "high"),
    [((0, 0, 0.8, 0.8, 0, 0), 0.79, 0.81), ((0, 0, 0.4, 0, 0, 0), 0.2, 0.33)],
)
def test_a_loss_between_two_sensors_stays_in_its_group(losses, low, high):
    motion = Shaking.of(shear_building(losses), made_up(2)).motion(accelerometers(6, (2, 4, 6)))
    below, damaged, above = fit_pnode(shear_building([0] * 6), motion, PAIRS).indices
    assert low < damaged < high
    assert max(abs(below), abs(above)) < 0.02


@pytest.mark.parametrize("loss", [0.2, 0.5])
def test_softer_columns_of_a_moment_frame_are_located(loss):
    motion = Shaking.of(moment_frame([0, loss, 0, 0]), made_up(3)).motion(accelerometers(4))
    indices = fit_pnode(moment_frame([0] * 4), motion, [[0], [1], [2], [3]]).indices
    assert indices[1] > 0.4 * loss  # The beams still hold.
    assert np.abs(np.delete(indices, 1)).max() < loss / 10


@pytest.mark.parametrize("seconds", [4, 7, 10])
def test_a_change_in_mid_window_blames_no_other_storey(seconds):
    shaking = Shaking.changing(HEALTHY, shear_building(LOSSES), made_up(4), seconds)
    fit = fit_pnode(HEALTHY, shaking.motion(accelerometers(3)), EACH)
    assert (np.abs(fit.indices) < 2 * errors(fit) + 0.01)[[0, 2]].all()
    assert fit.cubic == (None, None, None)


def test_the_covariance_holds_the_scatter(shaking):
    """It also allows for damage of another form than the model's, which this has not."""
    fits = [
        fit_pnode(HEALTHY, shaking.motion(accelerometers(3), seed=seed, noise=0.1), EACH)
        for seed in range(15)
    ]
    scores = [(fit.indices - LOSSES) / errors(fit) for fit in fits]
    assert np.sqrt(np.mean(np.square(scores))) < 1
    assert max(errors(fit).max() for fit in fits) < 0.025


@pytest.mark.slow
def test_a_cubic_spring_needs_the_tanh_layers():
    shaking, cubic = hardening(made_up(5, 20))
    motion = shaking.motion(as_in_the_paper())
    fit = fit_pnode(HEALTHY, motion, EACH)
    assert fit.cubic == (pytest.approx(cubic, rel=0.06), None, None)
    assert fit.indices == pytest.approx([0, 0, 0], abs=0.015)
    curve = fit.curves[0]
    assert curve.force[-1] == pytest.approx(1.5 * curve.healthy_force[-1], rel=0.05)
    silenced = fit_pnode(HEALTHY, motion, EACH, nonlinear=False)
    assert silenced.indices[0] < -0.05


def test_the_networks_are_fitted_with_no_ground_channel():
    site, rng = Site.uniform(3), np.random.default_rng(0)

    def in_wind(losses):
        [(_, _, motion)] = motions(site.structure(), site.ambient(300, rng, losses), "x")
        return motion

    prior, _ = identify_prior([in_wind(0.0)], site.mass)
    assert fit_pnode(prior, in_wind(np.array(LOSSES))).indices == pytest.approx(LOSSES, abs=0.015)


def test_what_cannot_be_fitted_is_refused(motion):
    ramp = np.linspace(0, 1, len(motion.ground))[:, None] * [1, 1, 1]
    for poor, groups, cause in [
        (replace(motion, measured=0 * motion.measured), EACH, "no mode"),
        (replace(motion, measured=ramp), EACH, "no mode"),
        (
            replace(motion, ground=motion.ground[:40], measured=motion.measured[:40]),
            EACH,
            "no mode",
        ),
        (motion, [[0], [0, 1]], "groups"),
        (motion, [[3]], "groups"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fit_pnode(HEALTHY, poor, groups)
