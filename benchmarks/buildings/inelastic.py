"""OpenSees buildings in which any storey may yield: four edge lines under rigid floors.

A frame's storeys yield in shear, between beams that bend. A wall's yield in bending.
"""

import tempfile
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from openseespy import opensees as ops
from scipy import signal

from benchmarks.buildings import motion
from benchmarks.buildings.building import AMBIENT, Building
from benchmarks.buildings.sensors import point
from benchmarks.buildings.state import Modes
from benchmarks.buildings.yielding import RATE, material

LINES = [(direction, edge) for direction in "xy" for edge in (0, 1)]
_DOFS = 1, 2, 6
_RINGING = 5
"""s that OpenSees follows the free vibration. Its modes take it from there."""


@dataclass(frozen=True)
class Strength:
    law: str
    factors: tuple[float, ...]
    """Each storey's strength over its demand under forces that grow with height."""
    drift: float
    """The greatest drift ratio under those forces when a storey of factor 1 yields."""
    hardening: float = 0.04


@dataclass(frozen=True)
class Inelastic:
    """The truth of one earthquake, at `RATE`."""

    ambient: object
    record: object
    drifts: np.ndarray
    """(time, direction, edge, storey): drift ratios."""
    ductilities: np.ndarray
    """(direction, storey)."""


def _build(design, scale, strengths=None):
    """Node `level + 1` is a floor's centre of mass. Returns the links' tags, (line, storey)."""
    ops.wipe()
    ops.logFile("/dev/null", "-noEcho")
    ops.model("basic", "-ndm", 3, "-ndf", 6)
    levels, wall = range(design.storeys + 1), design.system != "frame"
    for level, (mass, _, inertia) in enumerate(design.inertias):
        ops.node(level + 1, *design.centre, design.elevations[level])
        ops.mass(level + 1, mass, mass, 0, 0, 0, inertia)
        ops.fix(level + 1, *([0, 0, 1, 1, 1, 0] if level else [1] * 6))
    tags = 100 * np.arange(1, 5)[:, None] + np.array(levels)
    for line, (direction, edge) in enumerate(LINES):
        axis, place = "xy".index(direction), np.divide(design.plan, 2)
        place[1 - axis] *= 2 * edge
        turn = 5 - axis
        for level, tag in enumerate(tags[line].tolist()):
            ops.node(tag, *place, design.elevations[level])
            ops.fix(tag, *([0, 0, 1, 1 - axis, axis, 0] if level else [1] * 6))
            if not level:
                continue
            ops.rigidDiaphragm(3, level + 1, tag)
            size = scale * design.sizes[level - 1, axis] * (1 + design.imbalance * (2 * edge - 1))
            height = design.heights[level - 1]
            shear = size * (design.height / height) ** (1 if wall else 2)
            springs = [shear, (15 if wall else 1) * shear * height**2 / 12]
            for kind, spring in enumerate(springs):
                if strengths and kind == wall:
                    law, forces, hardening = strengths
                    reach = forces[line, level - 1] / spring
                    material(tag + 1000 * kind, law, spring, reach, hardening)
                else:
                    ops.uniaxialMaterial("Elastic", tag + 1000 * kind, spring)
            across = 1 - axis, axis, 0
            laws = "-mat", tag, tag + 1000, "-dir", 2, 6, "-orient", 0, 0, 1, *across
            ops.element("twoNodeLink", tag, tag - 1, tag, *laws, "-doRayleigh")
            beams = {"frame": design.beams, "dual": 11 / design.storeys**2, "wall": 1e-3}
            ops.node(tag + 2000, *place, design.elevations[level])
            ops.fix(tag + 2000, *[1] * 6)
            ops.uniaxialMaterial("Elastic", tag + 2000, beams[design.system] * size * height**2)
            ops.element("zeroLength", tag + 2000, tag + 2000, tag, "-mat", tag + 2000, "-dir", turn)
    ops.constraints("Transformation")
    ops.numberer("RCM")
    ops.system("ProfileSPD")
    return tags[:, 1:]


def _floors(design, read):
    return np.array([read(level + 1, dof) for level in range(design.storeys + 1) for dof in _DOFS])


def _state(design, rayleigh=(0.0, 0.0)):
    """The modes of OpenSees' current model, in the form that `motion` takes."""
    count = min(2 * design.storeys, 24)
    radians = np.sqrt(
        ops.eigen("-fullGenLapack" if design.storeys < 12 else "-genBandArpack", count)
    )
    shapes = np.transpose(
        [
            _floors(design, lambda node, dof, mode=mode: ops.nodeEigenvector(node, mode + 1, dof))
            for mode in range(count)
        ]
    )
    shapes /= np.sqrt(design.inertias.ravel() @ shapes**2)
    damping = (rayleigh[0] / radians + rayleigh[1] * radians) / 2
    return SimpleNamespace(design=design, modes=Modes(radians / (2 * np.pi), damping, shapes, ()))


def _edges(design):
    """(direction, edge, storey, 3 × level): drift ratios from the floors' motion."""
    corners, levels = (np.zeros(2), np.array(design.plan)), range(design.storeys + 1)
    lines = np.array([[point(design, at, d, corners[e]) for at in levels] for d, e in LINES])
    return (np.diff(lines, axis=1) / design.heights[:, None]).reshape(2, 2, design.storeys, -1)


def _demands(design, scale, strength):
    """(line, storey): the force or moment at which each link yields."""
    forces = []
    for axis in (0, 1):
        tags = _build(design, scale)
        ops.timeSeries("Constant", 1)
        ops.pattern("Plain", 1, 1)
        for level, load in enumerate(design.masses * design.elevations):
            ops.load(level + 1, *(load * np.eye(6)[axis]))
        ops.test("NormDispIncr", 1e-7, 50)
        ops.algorithm("Newton")
        ops.integrator("LoadControl", 1.0)
        ops.analysis("Static")
        ops.analyze(1)
        drift = np.abs(_edges(design)[axis] @ _floors(design, ops.nodeDisp)).max()
        own = [
            [ops.eleResponse(t, "basicForce") for t in line]
            for line in tags[2 * axis :][:2].tolist()
        ]
        own = np.abs(own)[..., int(design.system != "frame")].mean(axis=0)
        # Least reinforcement keeps the top storeys stronger than their demand.
        forces += [np.maximum(own, 0.45 * own.max()) * strength.drift / drift] * 2
    return np.array(forces) * strength.factors


def shake(building: Building, strength: Strength, ground, demand, seed, before, after):
    """Under `ground`, (2, time) at `motion.FINE`, scaled to an elastic drift ratio of `demand`.

    The record has about `before` and `after` s of wind either side.
    """
    design, sensors, rng = building.design, building.sensors, np.random.default_rng(seed)
    _build(design, 1e9)
    scale = 1e9 / (_state(design).modes.frequencies[0] * design.period) ** 2
    forces, first = _demands(design, scale, strength), 2 * np.pi / design.period
    rayleigh = 2 * design.damping * 6 * first / 7, 2 * design.damping / (7 * first)
    tags = _build(design, scale, (strength.law, forces, strength.hardening))
    healthy, edges, rows = _state(design, rayleigh), _edges(design), sensors.rows(design)
    ground = np.pad(ground, ((0, 0), (0, _RINGING * motion.FINE)))
    still = np.zeros(ground.shape[1])
    elastic = motion.shaken(healthy, rows, edges.reshape(-1, rows.shape[1]), ground, still)[1]
    ground = (
        signal.resample_poly(ground, RATE, motion.FINE, axis=1) * demand / np.abs(elastic).max()
    )
    moved, felt, strains = _respond(design, ground, rayleigh, tags)
    damaged = _state(design, rayleigh)
    felt = np.hstack([felt, _ringing(damaged, after)])
    felt[:, : ground.shape[1]] += np.tile(np.eye(3, 2), (design.storeys + 1, 1)) @ ground
    felt = np.pad(rows @ felt, ((0, 0), (before * RATE, 0)))

    def wind(state, count):
        return AMBIENT * motion.ambient(state, rows, RATE, count, rng, 0.2)

    middle = (before + 10) * RATE
    felt += np.hstack([wind(healthy, middle), wind(damaged, felt.shape[1] - middle)])
    stiffness = strains[0] / forces
    return Inelastic(
        building._record(wind(healthy, 900 * RATE), rng, 0),
        building._record(felt, rng, 0),
        np.moveaxis(edges @ moved, -1, 0),
        (stiffness * strains[1]).reshape(2, 2, -1).max(axis=1),
    )


def _respond(design, ground, rayleigh, tags):
    """Displacements and accelerations, (3 × level, time), against the ground; and the yielding
    springs' first stiffness and greatest deformation, (line, storey)."""
    step, kind = 1 / RATE, int(design.system != "frame")
    ops.rayleigh(rayleigh[0], 0, 0, rayleigh[1])
    for axis, values in enumerate(ground, 1):
        ops.timeSeries("Path", axis, "-dt", step, "-values", *values)
        ops.pattern("UniformExcitation", axis, axis, "-accel", axis)
    links = tags.ravel().tolist()
    first = [ops.eleResponse(tag, "material", str(kind + 1), "tangent")[0] for tag in links]
    nodes = "-node", *range(1, design.storeys + 2), "-dof", *_DOFS
    with tempfile.TemporaryDirectory() as folder:
        for name in ("disp", "accel"):
            ops.recorder("Node", "-binary", f"{folder}/{name}", *nodes, name)
        ops.recorder("EnvelopeElement", "-file", f"{folder}/links", "-ele", *links, "deformation")
        ops.test("NormUnbalance", 1e-4 * design.masses[-1], 50)
        ops.algorithm("Newton")
        ops.integrator("Newmark", 0.5, 0.25)
        ops.analysis("Transient")
        if ops.analyze(ground.shape[1] - 1, step):
            raise RuntimeError("OpenSees did not converge")
        ops.remove("recorders")
        row = np.dtype([("values", "f8", design.inertias.size), ("newline", "u1")])
        moved, felt = (
            np.pad(np.fromfile(f"{folder}/{name}", row)["values"].T, ((0, 0), (1, 0)))
            for name in ("disp", "accel")
        )
        reached = np.loadtxt(f"{folder}/links")[-1, kind::2]
    return moved, felt, np.reshape([first, reached], (2, *tags.shape))


def _ringing(state, seconds):
    """(3 × level, time), m/s²: the free vibration that follows OpenSees' last step."""
    design, modes = state.design, state.modes
    speed, push = (
        modes.shapes.T @ (design.inertias.ravel() * _floors(design, read))
        for read in (ops.nodeVel, ops.nodeAccel)
    )
    poles = 2 * np.pi * modes.frequencies * (1j * np.sqrt(1 - modes.damping**2) - modes.damping)
    sizes = (speed + 1j * (poles.real * speed - push) / poles.imag) * poles
    time = np.arange(1, seconds * RATE) / RATE
    return modes.shapes @ (sizes[:, None] * np.exp(np.outer(poles, time))).real
