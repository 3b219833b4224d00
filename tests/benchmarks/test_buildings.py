"""The truths that judge the estimator, checked against OpenSees' own solvers and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from openseespy import opensees as ops
from scipy import integrate, interpolate, signal

from benchmarks.buildings import Building, Damage, Design, Sensors, State, cases, motion
from benchmarks.buildings.opensees import Model, natural_modes, statics
from benchmarks.buildings.sensors import point


def unscaled(design):
    """The design with the period that its members give it."""
    squared = natural_modes(design, statics(design, None).flexibility)[0][0]
    return replace(design, period=2 * np.pi / np.sqrt(squared))


@pytest.mark.parametrize("system", ["frame", "wall", "dual"])
@pytest.mark.parametrize("soil", [0.0, 0.4])
def test_modes_are_those_of_the_eigensolver(system, soil):
    design = unscaled(Design(8, 1.0, system, soil=soil, imbalance=0.1))
    damage = Damage("edge", 2, 0.5, "y", "high")
    frequencies = State(design, damage).modes.frequencies
    Model(design, damage)
    ops.constraints("Transformation")
    assert frequencies[:5] == pytest.approx(np.sqrt(ops.eigen(5)) / (2 * np.pi), rel=1e-5)


@pytest.mark.parametrize("system", ["frame", "wall", "dual"])
def test_soil_adds_its_share_of_flexibility(system):
    fixed, soft = (unscaled(Design(10, 1.0, system, soil=soil)) for soil in (0.0, 0.5))
    assert (soft.period / fixed.period) ** 2 == pytest.approx(1.5, abs=0.1)


def test_an_earthquake_moves_a_corner_as_in_a_transient_analysis():
    design = unscaled(Design(3, 1.0, soil=0.3, eccentricity=(0.1, 0.05)))
    state, ground = State(design), motion.ground_motion(np.random.default_rng(0), 0.1, 4.0)
    radians = 2 * np.pi * state.modes.frequencies
    vars(state)["modes"] = replace(state.modes, damping=0.5 / (2 * radians))  # C = 0.5 M
    corner = point(design, 3, "y", np.array(design.plan))[None]
    [acceleration], [displacement] = motion.shaken(state, corner, corner, ground, 0 * ground[0])

    Model(design)
    ops.constraints("Transformation")
    ops.system("FullGeneral")
    ops.rayleigh(0.5, 0, 0, 0)
    for axis, values in enumerate(signal.resample_poly(ground, 4, 1, axis=1), 1):
        ops.timeSeries("Path", axis, "-dt", 0.25 / motion.FINE, "-values", *values)
        ops.pattern("UniformExcitation", axis, axis, "-accel", axis)
    ops.algorithm("Linear", "-factorOnce")
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    [node] = [n for n in ops.getNodeTags() if np.allclose(ops.nodeCoord(n), [*design.plan, 9.9])]
    moved, felt = np.zeros((2, ground.shape[1]))
    for sample in range(1, len(moved)):
        ops.analyze(4, 0.25 / motion.FINE)
        moved[sample] = ops.nodeDisp(node, 2)
        felt[sample] = ops.nodeAccel(node, 2) + ground[1, sample]
    assert np.std(displacement - moved) < 0.005 * moved.std()
    assert np.std(acceleration - felt) < 0.01 * felt.std()


def test_softening_moves_the_roof_as_a_stiffness_that_varies_in_time():
    design = Design(1, 0.5, eccentricity=(0, 0), damping=0.03)
    state, ground = State(design), motion.ground_motion(np.random.default_rng(0), 0.1, 12.0)
    lost, roof = motion.softened(ground, 0.15), point(design, 1, "x", design.centre)[None]
    _, [displacement] = motion.shaken(state, roof, roof, ground, lost)
    time = np.arange(len(lost)) / motion.FINE
    inputs = interpolate.CubicSpline(time, np.column_stack([ground[0], lost]))

    def slope(now, pair):
        shaking, share = inputs(now)
        radians = 4 * np.pi * np.sqrt(1 - share)
        return pair[1], -shaking - 0.06 * radians * pair[1] - radians**2 * pair[0]

    solved = integrate.solve_ivp(slope, (0, time[-1]), [0, 0], t_eval=time, max_step=0.01).y[0]
    assert np.std(displacement - solved) < 0.03 * solved.std()


def test_true_losses_have_their_closed_forms():
    shear = Design(4, 0.4, beams=1e4, plan=(60, 60))
    assert State(shear, Damage("storey", 2, 0.3, "x")).losses("x") == pytest.approx(
        [0, 0.3, 0, 0], abs=0.002
    )
    edge = State(shear, Damage("edge", 3, 0.6, "y", "low"), weather=0.05)
    assert edge.losses("x") == pytest.approx(np.zeros(4), abs=0.002)
    assert edge.index([3], "y") == pytest.approx(1 - 0.95 * (1 - 0.6 / 3), abs=0.002)
    hinged = cases.WALL.state(cases.HINGE)
    assert hinged.losses("y") == pytest.approx([0.5, 0, 0, 0, 0, 0, 0, 0], abs=0.02)


def test_an_ambient_record_peaks_at_the_first_mode_of_each_direction():
    building = Building(Design(4, 0.5, damping=0.01), Sensors((4,), "pair"))
    record, modes = building.ambient(600, 0, weather=0.1), building.state(weather=0.1).modes
    assert modes.frequencies[0] == pytest.approx(2 * np.sqrt(0.9))
    for direction in "xy":
        hertz, density = signal.welch(record.channels[f"{direction}4"].values, 100, nperseg=4096)
        first = modes.frequencies[modes.directions.index(direction)]
        assert hertz[density.argmax()] == pytest.approx(first, rel=0.015)
