"""A moment frame with flexible beams, simulated by OpenSees, which shares no code with us."""

import numpy as np

from benchmarks import DATA
from benchmarks.planar.shake_table import FINE, made_up, recorded
from benchmarks.planar.sites import SETTLING, Site, damaged_in, indices_of
from benchmarks.pnode import EARTHQUAKES
from storeywatch.assessment.assess import assess
from storeywatch.commissioning.commission import commission
from storeywatch_models.building.prior import Prior
from storeywatch_models.simulation.linear import Response, simulate

STOREYS, BAYS, HEIGHT, SPAN = 6, 2, 3.2, 6.0
MASS = 6e4
"""kg a floor."""
YOUNG, AREA, COLUMN, BEAM = 2e11, 0.03, 8e-4, 6e-4
"""Pa, m², and m⁴: the beams are far from rigid."""
SITE = Site(np.full(STOREYS, MASS), np.ones(STOREYS), noise=0.05, levels=tuple(range(STOREYS + 1)))
"""For its sensors only."""
SUBSTEPS = 12
"""Newmark's rule lengthens periods: with 4, the highest mode would read 2% softer than it is."""
RAYLEIGH = (0.2, 0.0004)
"""1/s on the mass and s on the stiffness: 1 to 3% of critical."""


def _node(level, line=0):
    return 10 * level + line + 1


def _build(softer):
    """`softer` is the share of second moment that each storey's columns have lost."""
    import openseespy.opensees as ops

    ops.wipe()
    ops.model("basic", "-ndm", 2, "-ndf", 3)
    ops.geomTransf("Linear", 1)
    members = []
    for level in range(STOREYS + 1):
        for line in range(BAYS + 1):
            ops.node(_node(level, line), SPAN * line, HEIGHT * level)
            if not level:
                ops.fix(_node(level, line), 1, 1, 1)
                continue
            members.append(
                (_node(level - 1, line), _node(level, line), COLUMN * (1 - softer[level - 1]))
            )
            if line:
                members.append((_node(level, line - 1), _node(level, line), BEAM))
                ops.equalDOF(_node(level), _node(level, line), 1)
            else:
                ops.mass(_node(level), MASS, 0.0, 0.0)
    for tag, (first, second, moment) in enumerate(members, 1):
        ops.element("elasticBeamColumn", tag, first, second, AREA, YOUNG, float(moment), 1)
    ops.constraints("Transformation")
    ops.numberer("RCM")
    ops.system("BandGeneral")
    ops.algorithm("Linear", "-factorOnce")
    return ops


def _shaken(softer, ground, rng):
    """OpenSees' own time history. `ground` is at `FINE` Hz."""
    ops, step = _build(softer), round(FINE / SITE.rate)
    ops.rayleigh(RAYLEIGH[0], 0.0, RAYLEIGH[1], 0.0)
    ops.timeSeries("Path", 1, "-dt", 1 / FINE, "-values", *ground.tolist())
    ops.pattern("UniformExcitation", 1, 1, "-accel", 1)
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    ground = ground[step:-1:step]
    floors = np.empty((len(ground), STOREYS))
    for row in floors:
        ops.analyze(SUBSTEPS, 1 / SITE.rate / SUBSTEPS)
        row[:] = [ops.nodeAccel(_node(level), 1) for level in range(1, STOREYS + 1)]
    return SITE.measure(Response(floors, floors, floors + ground[:, None]), ground, rng)


def _in_wind(softer, seconds, rng):
    """Minutes of wind, solved exactly on the floors' flexibility as OpenSees finds it."""
    flexibility = []
    for loaded in range(1, STOREYS + 1):
        ops = _build(softer)
        ops.timeSeries("Constant", 1)
        ops.pattern("Plain", 1, 1)
        ops.load(_node(loaded), 1.0, 0.0, 0.0)
        ops.integrator("LoadControl", 1.0)
        ops.analysis("Static")
        ops.analyze(1)
        flexibility.append([ops.nodeDisp(_node(level), 1) for level in range(1, STOREYS + 1)])
    stiffness = np.linalg.inv(flexibility)
    damping = RAYLEIGH[0] * np.diag(SITE.mass) + RAYLEIGH[1] * stiffness
    building = Prior(SITE.sensed[1:], SITE.mass, stiffness, damping)
    forces = SITE.wind(seconds, rng)
    ground = 1e-5 * rng.standard_normal(len(forces))
    response = simulate(building, SITE.rate, ground, forces)
    return SITE.measure(response, ground, rng, skip=round(SETTLING * SITE.rate))


def frame():
    structure, rng, intact = SITE.structure(), np.random.default_rng(0), np.zeros(STOREYS)

    def earthquake(softer, run):
        return _shaken(softer, recorded(DATA, EARTHQUAKES[run % 4]), rng)

    def wind(softer, run):
        return _in_wind(softer, 300, rng)

    shaken = commission(structure, [_shaken(intact, made_up(99), rng)])
    ambient = commission(structure, [_in_wind(intact, 1800, rng)])
    for case, baseline, excite in (
        ("earthquakes", shaken, earthquake),
        ("wind", ambient, wind),
        ("commissioned in wind, then earthquakes", ambient, earthquake),
    ):
        right, sizes = 0, {0.1: [], 0.2: []}
        for run in range(2 * STOREYS):
            storey, loss = run // 2, (0.1, 0.2)[run % 2]
            softer = loss * np.eye(STOREYS)[storey]
            found = indices_of(assess(structure, baseline, excite(softer, run + run // 4)))
            right += found.argmax() == storey
            sizes[loss].append(found[storey])
        read = "; ".join(f"{k:.0%} reads {min(v):.3f} to {max(v):.3f}" for k, v in sizes.items())
        shown = f"right storey in {right} of {2 * STOREYS}; {read}"
        yield f"OpenSees frame, softer columns, {case}", shown, "the right storey is the largest"
        healthy = [assess(structure, baseline, excite(intact, run)) for run in range(8)]
        largest = max(np.abs(indices_of(one)).max() for one in healthy)
        damaged = sum(len(damaged_in(one)) for one in healthy)
        yield "The same, healthy", f"±{largest:.3f}; {damaged} damaged", "±0.02"
