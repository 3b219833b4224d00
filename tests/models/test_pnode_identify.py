"""Reads xsens/stiff.csv and xsens/flexible.csv."""

from dataclasses import replace

import numpy as np
import pytest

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
    assert explained > 0.5
    assert prior.frequencies == pytest.approx(frame.frequencies, rel=0.005)
    later = Shaking.of(frame, made_up(1)).motion(structure, seed=1)
    assert fit_pnode(prior, later).indices == pytest.approx([0] * 4, abs=0.01)


def test_a_loss_is_sized_under_a_light_roof_when_no_masses_are_given():
    def shaken(left, seed):
        stiffness = STIFFNESS * np.array([1.5, left, 0.4])
        building = Prior.shear(np.array([1300.0, 1200, 500]), stiffness, 0.04)
        return Shaking.of(building, made_up(seed)).motion(accelerometers(3), seed=seed)

    prior, _ = identify_prior([shaken(1, 0)], np.full(3, MASS))
    assert fit_pnode(prior, shaken(0.7, 1)).indices == pytest.approx([0, 0.3, 0], abs=0.03)


@pytest.mark.slow
def test_a_flexible_measured_frame_has_lost_three_quarters_of_a_stiff_ones_stiffness(data):
    stiff = data / "xsens" / "stiff.csv"
    prior, _ = identify_prior([from_file(stiff, (1, 2, 3), end=45)], np.ones(3))
    assert prior.frequencies[prior.modelled] == pytest.approx([7.8, 25.0, 39.7], rel=0.01)
    same = fit_pnode(prior, from_file(stiff, (1, 2, 3), start=60), EACH)
    assert same.indices == pytest.approx([0, 0, 0], abs=0.02)
    assert same.cubic == (None, None, None)
    other = fit_pnode(prior, from_file(data / "xsens" / "flexible.csv", (1, 2, 3), end=40), EACH)
    assert other.indices == pytest.approx([0.78] * 3, abs=0.07)


def test_nothing_is_learnt_from_noise():
    motion = Shaking.of(moment_frame([0] * 3), made_up(0, 15)).motion(accelerometers(3))
    noise = np.random.default_rng(0).normal(size=motion.measured.shape)
    assert identify_prior([replace(motion, measured=noise)], np.ones(3)) is None
