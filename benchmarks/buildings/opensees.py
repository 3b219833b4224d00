"""Builds a design in OpenSees, member by member, and finds its floors' flexibility.

All mass lies in the floors, so their flexibility and masses give the model's modes exactly.
"""

import itertools
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from openseespy import opensees as ops
from scipy import linalg

YOUNG, SHEAR = 3e10, 1.25e10
"""Pa, of concrete."""
EDGES = ("low", None, "high")
"""Of the three grid lines along an axis."""
FLOOR_DOFS = (1, 2, 6)
"""OpenSees' numbers for x, y and twist."""
COUPLING = {"wall": 0.4, "dual": 3.0}
"""H √(GA / EI), of the frames' shear stiffness and the walls' bending: 0 is a pure cantilever."""
_UPRIGHT, _LEVEL = 1, 2


@dataclass(frozen=True)
class Upright:
    """A column or a wall in one storey. Pairs are for sway in x and in y."""

    tag: int
    storey: int
    part: str
    edges: tuple
    bending: tuple[float, float]
    """EI, N m²."""
    shear: tuple[float, float] = (np.inf, np.inf)
    """GA, N."""


@dataclass(frozen=True)
class Statics:
    """A model with the stiffness of plain concrete, before it is scaled to the design's period."""

    flexibility: np.ndarray
    """(3 × level, 3 × level): x, y and twist at each level's centre of mass, from level 0."""
    drifts: np.ndarray
    """(2, storey), m, under `push` in x and in y, less what the foundation's rocking adds."""
    energies: tuple[tuple[Upright, np.ndarray], ...]
    """Each upright's strain energy under those pushes, (2, 2): direction; bending and shear."""
    shears: np.ndarray
    """(2, storey), N, under those pushes."""


class Model:
    """The design as OpenSees' current model. Node `level + 1` is that level's centre of mass."""

    def __init__(self, design, damage=None):
        sway = _sway_spring(design) if design.soil else None  # first: OpenSees holds one model
        self.design, self.uprights = design, []
        self._left = damage.left if damage else lambda *_: 1.0
        self._tags = itertools.count(design.storeys + 2)
        self._nodes = [[] for _ in design.elevations]
        self._sizes, self._elevations = design.sizes, design.elevations
        self._width = 0.4 + 0.015 * design.storeys
        self.rocking = np.full(2, np.inf)
        """N m per radian, for sway in x and in y."""
        ops.wipe()
        ops.model("basic", "-ndm", 3, "-ndf", 6)
        ops.geomTransf("Linear", _UPRIGHT, 1, 0, 0)
        ops.geomTransf("Linear", _LEVEL, 0, 0, 1)
        for level, (mass, _, inertia) in enumerate(design.inertias):
            ops.node(level + 1, *design.centre, self._elevations[level])
            ops.mass(level + 1, mass, mass, 0, 0, 0, inertia)
        self._frames()
        if design.system != "frame":
            self._walls()
        for level in range(1, design.storeys + 1):
            ops.fix(level + 1, 0, 0, 1, 1, 1, 0)
            ops.rigidDiaphragm(3, level + 1, *self._nodes[level])
        self._foundation(sway)

    def _stack(self, x, y):
        """A node on every level."""
        for nodes, elevation in zip(self._nodes, self._elevations, strict=True):
            nodes.append(next(self._tags))
            ops.node(nodes[-1], x, y, elevation)
        return [nodes[-1] for nodes in self._nodes]

    def _stiffness(self, part, storey, edges):
        """(2,): a member's factors for sway in x and in y. `edges` are those that it is on."""
        lean = {"low": -self.design.imbalance, None: 0, "high": self.design.imbalance}
        return self._sizes[storey - 1] * [
            (1 + lean[edge]) * self._left(part, storey, direction, edge)
            for direction, edge in zip("xy", edges, strict=True)
        ]

    def _frames(self):
        design, area, inertia = self.design, self._width**2, self._width**4 / 12
        bays = np.divide(design.plan, 2)
        grid = {at: self._stack(*(bays * at)) for at in itertools.product(range(3), repeat=2)}
        for storey, (i, j) in itertools.product(range(1, design.storeys + 1), grid):
            edges, nodes, tag = (EDGES[j], EDGES[i]), grid[i, j], next(self._tags)
            bending = inertia * self._stiffness("column", storey, edges)
            section = area, YOUNG, SHEAR, inertia / 5, *bending
            ops.element("elasticBeamColumn", tag, *nodes[storey - 1 :][:2], *section, _UPRIGHT)
            self.uprights.append(Upright(tag, storey, "column", edges, tuple(YOUNG * bending)))
            beams = design.beams * inertia * bays / design.height
            beams = beams * self._stiffness("beam", storey, edges)
            for beam, far in zip(beams, [(i + 1, j), (i, j + 1)], strict=True):
                if far in grid:
                    ends = nodes[storey], grid[far][storey]
                    section = area, YOUNG, SHEAR, inertia / 100, beam, inertia
                    ops.element("elasticBeamColumn", next(self._tags), *ends, *section, _LEVEL)

    def _walls(self):
        design = self.design
        columns = 9 * 12 * self._width**4 / 12 / design.height**2
        racking = columns / (1 + 1.5 / design.beams)  # the frames' GA over E
        inertia = racking * (self._elevations[-1] / COUPLING[design.system]) ** 2
        length = 3 + 0.2 * design.storeys
        (wide, deep), slight = design.plan, 1e-4
        if design.system == "dual":
            twist = YOUNG / SHEAR * racking * (wide**2 + deep**2) / 12
            walls = [((0.45 * wide, 0.55 * deep), (None, None), (1, 1), twist)]
        else:
            walls = [
                ((wide / 2, 0), ("low", None), (0.5, slight), slight),
                ((wide / 2, deep), ("high", None), (0.5, slight), slight),
                ((0, deep / 2), (None, "low"), (slight, 0.5), slight),
                ((wide, deep / 2), (None, "high"), (slight, 0.5), slight),
            ]
        for place, edges, shares, twist in walls:
            nodes, whole = self._stack(*place), inertia * np.array(shares)
            for storey in range(1, design.storeys + 1):
                tag = next(self._tags)
                bending = whole * self._stiffness("wall", storey, edges)
                # A rectangle's shear area is 10 I / length².
                shear = 10 * whole / length**2 * self._stiffness("wall shear", storey, edges)
                section = YOUNG, SHEAR, 0.3 * length, twist, *bending, *shear[::-1]
                ends = nodes[storey - 1], nodes[storey]
                ops.element("ElasticTimoshenkoBeam", tag, *ends, *section, _UPRIGHT)
                stiffness = tuple(YOUNG * bending), tuple(SHEAR * shear)
                self.uprights.append(Upright(tag, storey, "wall", edges, *stiffness))

    def _foundation(self, sway):
        """A rigid mat. On soil, sway gives a third of its flexibility and rocking the rest."""
        design = self.design
        if sway is None:
            for node in (1, *self._nodes[0]):
                ops.fix(node, 1, 1, 1, 1, 1, 1)
            return
        self.rocking[:] = sway / 2 * (0.7 * self._elevations[-1]) ** 2
        springs = sway, sway, 100 * sway, *self.rocking, sway * np.sum(np.square(design.plan)) / 6
        for number, spring in enumerate(springs, 1):
            ops.uniaxialMaterial("Elastic", number, spring)
        earth, six = next(self._tags), range(1, 7)
        ops.node(earth, *design.centre, 0.0)
        ops.fix(earth, 1, 1, 1, 1, 1, 1)
        ops.element("zeroLength", next(self._tags), earth, 1, "-mat", *six, "-dir", *six)
        for node in self._nodes[0]:
            ops.rigidLink("beam", 1, node)

    def displacements(self, loads):
        """Yields (3 × level,) for each row of `loads`, with OpenSees left in that state."""
        ops.wipeAnalysis()
        first = round(ops.getTime()) + 1
        for step, load in enumerate(loads, first):
            ops.timeSeries("Rectangular", step, step - 0.5, step + 0.5)
            ops.pattern("Plain", step, step)
            for level, (x, y, twist) in enumerate(load.reshape(-1, 3)):
                if x or y or twist:
                    ops.load(level + 1, x, y, 0, 0, 0, twist)
        ops.constraints("Transformation")
        ops.numberer("RCM")
        ops.system("ProfileSPD")
        ops.algorithm("Linear", "-factorOnce")
        ops.integrator("LoadControl", 1.0)
        ops.analysis("Static")
        levels = range(self.design.storeys + 1)
        for _ in loads:
            if ops.analyze(1):
                raise RuntimeError(f"OpenSees could not solve {self.design}")
            yield np.array([ops.nodeDisp(at + 1, dof) for at in levels for dof in FLOOR_DOFS])


def _sway_spring(design):
    """N/m. The first mode of a regular building carries about 80% of its mass."""
    fixed = replace(design, soil=0.0)
    squared = natural_modes(fixed, statics(fixed, None).flexibility)[0][0]
    return 3 * squared * 0.8 * design.masses[1:].sum() / design.soil


def push(design, flexibility, axis):
    """(3 × level,): forces that grow with height and mass, and torques that stop all twist."""
    load = np.zeros(len(flexibility))
    load[axis::3] = design.masses * design.elevations / design.elevations[-1]
    twists = np.arange(2 if design.soil else 5, len(load), 3)
    load[twists] = -np.linalg.solve(flexibility[np.ix_(twists, twists)], flexibility[twists] @ load)
    return load


def _energy(upright, axis, height):
    """In bending and in shear, J, from the end forces in OpenSees' current state."""
    forces = ops.eleForce(upright.tag)
    foot, head = forces[4 - axis], -forces[10 - axis]
    return (
        height * (foot**2 + foot * head + head**2) / (6 * upright.bending[axis]),
        height * forces[axis] ** 2 / (2 * upright.shear[axis]),
    )


@lru_cache(maxsize=16)
def statics(design, damage):
    model, heights = Model(design, damage), design.heights
    flexibility = np.array(list(model.displacements(1e6 * np.eye(3 * design.storeys + 3)))) / 1e6
    flexibility = (flexibility + flexibility.T) / 2
    pushes, drifts, energies = [push(design, flexibility, axis) for axis in (0, 1)], [], []
    for axis, moved in enumerate(model.displacements(pushes)):
        tilt = pushes[axis][axis::3] @ design.elevations / model.rocking[axis]
        drifts.append(np.diff(moved[axis::3]) - tilt * heights)
        energies.append([_energy(one, axis, heights[one.storey - 1]) for one in model.uprights])
    by_upright = zip(model.uprights, np.swapaxes(energies, 0, 1), strict=True)
    shears = np.array([np.cumsum(pushes[axis][axis::3][:0:-1])[::-1] for axis in (0, 1)])
    return Statics(flexibility, np.array(drifts), tuple(by_upright), shears)


def natural_modes(design, flexibility):
    """Squared circular frequencies, lowest first, and shapes (3 × level, mode) of unit mass."""
    root, free = np.sqrt(design.inertias.ravel()), slice(0 if design.soil else 3, None)
    inverses, vectors = linalg.eigh((root[:, None] * flexibility * root)[free, free])
    shapes = np.zeros((len(root), len(inverses)))
    shapes[free] = vectors[:, ::-1] / root[free, None]
    return 1 / inverses[::-1], shapes
