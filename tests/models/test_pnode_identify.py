"""Reads xsens/stiff.csv, xsens/flexible.csv and hotel/case09.csv."""

from dataclasses import replace

import numpy as np
import pytest
from storeywatch_models.pnode.guesses import cantilever

from benchmarks.planar.buildings import MASS, STIFFNESS
from benchmarks.planar.shake_table import Shaking, accelerometers, made_up, moment_frame
from storeywatch_models.building.prior import Prior
from storeywatch_models.pnode import fit_pnode, identify_prior
from storeywatch_models.signals.motion import Motion

EACH = [[0], [1], [2]]


def from_file(path, levels, relative=False, start=0, end=1000):
    """From columns of time, the ground's acceleration, and that of each level."""
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    table = table[(table[:, 0] >= start) & (table[:, 0] < end)]
    rate, count = round(1 / (table[1, 0] - table[0, 0])), len(levels)
    layout = np.array(levels), np.full(count, 2), np.full(count, relative)
    return Motion(rate, table[:, 1], table[:, 2:], *layout)


def test_a_moment_frame_is_learnt_with_its_coupling():
    frame, structure = moment_frame([0] * 4), accelerometers(4)
    prior, explained = identify_prior([Shaking.of(frame, made_up(0)).motion(structure)], frame.mass)
    assert explained > 0.99
    assert np.abs(prior.stiffness - frame.stiffness).max() < 0.02 * frame.stiffness.max()
    assert np.abs(prior.damping - frame.damping).max() < 0.1 * frame.damping.max()
    later = Shaking.of(frame, made_up(1)).motion(structure, seed=1)
    fit = fit_pnode(prior, later, [[0], [1], [2], [3]])
    assert (
        np.abs(fit.indices) < 3 * np.sqrt(np.diag(fit.covariance + prior.index_covariance))
    ).all()


def test_a_light_roof_is_found_when_no_masses_are_given():
    building = Prior.shear(np.array([1300.0, 1200, 500]), STIFFNESS * np.array([1.5, 1, 0.4]), 0.04)
    motion = Shaking.of(building, made_up(0)).motion(accelerometers(3))
    prior, _ = identify_prior([motion], np.full(3, MASS))
    assert prior.mass == pytest.approx(building.mass, rel=0.03)


def test_a_bending_building_is_learnt_from_two_floors():
    building = cantilever(np.full(5, MASS), 1.5, taper=0.8, bending=0.6)
    motion = Shaking.of(building, made_up(0)).motion(accelerometers(5, (2, 5)))
    prior, _ = identify_prior([motion], building.mass)
    assert prior.frequencies[:3] == pytest.approx(building.frequencies[:3], rel=0.01)


@pytest.mark.slow
def test_a_flexible_measured_frame_has_lost_three_quarters_of_a_stiff_ones_stiffness(data):
    stiff = data / "xsens" / "stiff.csv"
    prior, _ = identify_prior([from_file(stiff, (1, 2, 3), end=45)], np.ones(3))
    assert prior.frequencies == pytest.approx([7.8, 25.0, 39.7], rel=0.01)
    same = fit_pnode(prior, from_file(stiff, (1, 2, 3), start=60), EACH)
    assert same.indices == pytest.approx([0, 0, 0], abs=0.02)
    assert same.cubic == (None, None, None)
    other = fit_pnode(prior, from_file(data / "xsens" / "flexible.csv", (1, 2, 3), end=40), EACH)
    assert other.indices == pytest.approx([0.78] * 3, abs=0.07)


@pytest.mark.slow
def test_a_filtered_ground_channel_fits_no_building(data):
    motion = from_file(data / "hotel" / "case09.csv", (6,), relative=True, end=40)
    assert identify_prior([replace(motion, measured=motion.measured / 100)], np.ones(6)) is None


def test_nothing_is_learnt_without_a_moving_ground():
    motion = Shaking.of(moment_frame([0] * 3), made_up(0, 15)).motion(accelerometers(3))
    noise = np.random.default_rng(0).normal(size=len(motion.ground))
    for ground in (None, noise, -motion.ground):
        assert identify_prior([replace(motion, ground=ground)], np.ones(3)) is None
