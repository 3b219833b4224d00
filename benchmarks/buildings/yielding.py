"""OpenSees buildings that yield or twist under a recorded earthquake, and their true drifts."""

from dataclasses import dataclass, field, replace

import numpy as np
import openseespy.opensees as ops
from scipy import signal

from benchmarks import DATA
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.domain.units import GRAVITY

MOTIONS = ("northridge_1994", "elcentro_1940", "kobe_1995", "hachinohe_1968")
LAWS = ("bilinear", "degrading", "pinched")
RATE, SUBSTEPS = 100, 2
HEIGHT = 3.2
NOISE, GAIN = 2e-4 * GRAVITY, 0.005
BEFORE, AFTER = 10, 20
"""s of rest either side of the ground motion."""


@dataclass(frozen=True)
class Shaken:
    structure: Structure
    record: Record
    drifts: np.ndarray
    """(time, storey), m; of a building that twists, (time, storey, direction, edge)."""
    shears: np.ndarray | None = None
    """(time, storey), N, in the springs."""
    ductilities: dict[int, float] = field(default_factory=dict)
    """By the number of each storey that could yield."""

    @property
    def peaks(self):
        """Drift ratios."""
        return np.abs(self.drifts).max(axis=0) / HEIGHT

    def residual(self, storey):
        return float(self.drifts[-3 * RATE :, storey - 1].mean() / HEIGHT)

    def energy(self, storey):
        return float(np.trapezoid(self.shears[:, storey - 1], self.drifts[:, storey - 1]))


def ground_motion(name, seconds=40, data=DATA):
    """m/s², at the simulation's own rate, with its end tapered."""
    time, ground = np.loadtxt(data / "ground-motions" / f"{name}.csv", delimiter=",", skiprows=1).T
    rate = RATE * SUBSTEPS
    fine = signal.resample_poly(ground, round(rate * time[1]), 1)[: seconds * rate]
    fine *= np.minimum(1, np.arange(len(fine))[::-1] / (3 * rate))
    return np.pad(fine, (BEFORE * rate, AFTER * rate))


def material(tag, law, stiffness, reach, hardening):
    """A spring that yields at a drift of `reach`, m."""
    strength = stiffness * reach
    if law == "bilinear":
        return ops.uniaxialMaterial("Steel01", tag, strength, stiffness, hardening)
    if law == "smooth":
        return ops.uniaxialMaterial("Steel02", tag, strength, stiffness, hardening, 12, 0.925, 0.15)
    envelope = np.array([[strength * (1 + hardening * (mu - 1)), mu * reach] for mu in (1, 4, 40)])
    # Pinching in drift and force, damage from ductility and energy, and softer unloading.
    rules = {"degrading": (1.0, 1.0, 0.005, 0.02, 0.4), "pinched": (0.7, 0.25, 0.0, 0.0, 0.15)}
    points = [*envelope.ravel(), *-envelope.ravel()]
    return ops.uniaxialMaterial("Hysteretic", tag, *points, *rules[law])


def _shake(grounds, damping, read):
    """What `read` returns at each step, with Rayleigh damping."""
    squared = ops.eigen("-fullGenLapack", 1)[0]
    first, third = np.sqrt(squared), 5 * np.sqrt(squared)
    ops.rayleigh(2 * damping * first * third / (first + third), 0, 2 * damping / (first + third), 0)
    step = 1 / (RATE * SUBSTEPS)
    for axis, ground in enumerate(grounds, 1):
        ops.timeSeries("Path", axis, "-dt", step, "-values", *ground)
        ops.pattern("UniformExcitation", axis, axis, "-accel", axis)
    ops.wipeAnalysis()
    ops.constraints("Transformation")
    ops.numberer("Plain")
    ops.system("BandGeneral")
    ops.test("NormDispIncr", 1e-10, 50)
    ops.algorithm("Newton")
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    rows = [read()]
    for _ in range(len(grounds[0]) - 1):
        if ops.analyze(1, step):
            raise RuntimeError("OpenSees did not converge")
        rows.append(read())
    return np.array(rows)


def _sensed(channels, accelerations, rng, aliased=False):
    """The record of accelerometers with noise, offsets and gains of their own.

    They filter before they sample, as real digitisers do, unless they are `aliased`.
    """
    filtered = signal.resample_poly(accelerations, 1, SUBSTEPS)
    accelerations = accelerations[::SUBSTEPS] if aliased else filtered
    count = len(channels)
    values = accelerations * (1 + rng.uniform(-GAIN, GAIN, count)) + rng.uniform(-0.1, 0.1, count)
    values += NOISE * rng.standard_normal(values.shape)
    columns = {channel["name"]: column for channel, column in zip(channels, values.T, strict=True)}
    return Record.from_columns(np.arange(len(values)) / RATE, columns)


def shear_building(masses, stiffnesses, ground, springs, damping=0.02, seed=0, aliased=False):
    """`springs` maps a storey's number to its law, its drift at yield in m and its hardening."""
    ops.wipe()
    ops.logFile("/dev/null", "-noEcho")
    ops.model("basic", "-ndm", 1, "-ndf", 1)
    ops.node(0, 0.0)
    ops.fix(0, 1)
    floors = range(1, len(masses) + 1)
    for floor, mass, stiffness in zip(floors, masses, stiffnesses, strict=True):
        ops.node(floor, 0.0, "-mass", mass)
        if floor in springs:
            material(floor, springs[floor][0], stiffness, *springs[floor][1:])
        else:
            ops.uniaxialMaterial("Elastic", floor, stiffness)
        ends = floor - 1, floor
        ops.element("zeroLength", floor, *ends, "-mat", floor, "-dir", 1, "-doRayleigh", 1)

    def read():
        return [[ops.nodeAccel(n, 1), ops.nodeDisp(n, 1), ops.eleForce(n, 2)] for n in floors]

    relative, displacements, shears = np.moveaxis(_shake([ground], damping, read), 2, 0)
    channels = [
        {"name": f"x{level}", "level": level, "direction": "x", "unit": "m/s2"}
        for level in (0, *floors)
    ]
    storeys = [{"height": HEIGHT, "mass": mass} for mass in masses]
    absolute = np.pad(relative, ((0, 0), (1, 0))) + ground[:, None]
    drifts = np.diff(displacements[::SUBSTEPS], axis=1, prepend=0.0)
    return Shaken(
        Structure(id="yielding", storeys=storeys, channels=channels),
        _sensed(channels, absolute, np.random.default_rng(seed), aliased),
        drifts,
        shears[::SUBSTEPS],
        {n: float(np.abs(drifts[:, n - 1]).max() / spring[1]) for n, spring in springs.items()},
    )


def isolated_building(ground, clearance=0.4):
    """Four stiff storeys on lead-rubber bearings, which yield at 12 mm and then sway in 2.6 s."""
    masses, stiffnesses = np.full(5, 3e5), np.array([9e7, *[6e8] * 4])
    shaken = shear_building(masses, stiffnesses, ground, {1: ("bilinear", 0.012, 0.1)}, 0.01)
    fields = shaken.structure.model_dump()
    fields["storeys"][0]["isolator"] = {"travel": clearance}
    return replace(shaken, structure=Structure(**fields))


def random_building(seed, law, storeys=None, aliased=False):
    """Three to ten storeys, of which one yields to a ductility of 1.5 to 6; none with no `law`."""
    rng = np.random.default_rng(seed)
    count = storeys or int(rng.integers(3, 11))
    masses = 3e5 * rng.uniform(0.8, 1.2, count)
    taper = np.linspace(1, rng.uniform(0.5, 1), count) * rng.uniform(0.9, 1.1, count)
    period = count * rng.uniform(0.08, 0.14)
    stiffnesses = 3e5 * ((4 * count + 2) / period) ** 2 * taper / taper.mean()
    weak, reach = int(rng.integers(1, count + 1)), HEIGHT * rng.uniform(0.0025, 0.006)
    spring, damping = (law, reach, rng.uniform(0.02, 0.12)), rng.uniform(0.02, 0.05)
    ground = rng.choice([-1, 1]) * ground_motion(rng.choice(MOTIONS))
    elastic = shear_building(masses, stiffnesses, ground, {}, damping, seed)
    ground *= reach / HEIGHT / elastic.peaks[weak - 1]
    if law is None:
        return shear_building(masses, stiffnesses, rng.uniform(0.5, 2) * ground, {}, damping, seed)
    wanted = rng.uniform(1.5, 6)
    scale, weaker, stronger = wanted**0.75, 1.0, 30.0
    for _ in range(12):
        shaken = shear_building(
            masses, stiffnesses, scale * ground, {weak: spring}, damping, seed, aliased
        )
        if 1.5 <= shaken.ductilities[weak] <= 6:
            return shaken
        weaker, stronger = (scale, stronger) if shaken.ductilities[weak] < 1.5 else (weaker, scale)
        scale = np.sqrt(weaker * stronger)
    raise RuntimeError("no scale of the ground motion gives such a ductility")


PLAN = (30.0, 16.0)


def eccentric_building(sensors, grounds, storeys=5, east=0.6, spring=None, seed=0):
    """Rigid floors on four edge frames, shaken by the `grounds` in x and y.

    The east frame has `east` times the west one's stiffness, and in storey 1 the law `spring`.
    `sensors` are the `direction`, `position` and `angle` of each floor's channels.
    """
    ops.wipe()
    ops.logFile("/dev/null", "-noEcho")
    ops.model("basic", "-ndm", 3, "-ndf", 6)
    (length, width), mass, floors = PLAN, 4e5, range(1, storeys + 1)
    centre = np.array(PLAN) / 2
    frames = [  # position, axis and stiffness
        ((centre[0], 0.0), 1, 3.4e8),
        ((centre[0], width), 1, 2.8e8),
        ((0.0, centre[1]), 2, 3.2e8),
        ((length, centre[1]), 2, 3.2e8 * east),
    ]
    for level in (0, *floors):
        master = 10 * level + 9
        ops.node(master, *centre, 0.0)
        ops.fix(master, *([0, 0, 1, 1, 1, 0] if level else [1] * 6))
        ops.mass(master, mass, mass, 0, 0, 0, mass * (length**2 + width**2) / 12)
        for tag, (position, axis, stiffness) in enumerate(frames, 10 * level):
            ops.node(tag, *position, 0.0)
            ops.fix(tag, *([0, 0, 1, 1, 1, 0] if level else [1] * 6))
            if not level:
                continue
            ops.rigidDiaphragm(3, master, tag)
            if spring and tag == 13:
                material(tag, spring[0], stiffness, *spring[1:])
            else:
                ops.uniaxialMaterial("Elastic", tag, stiffness)
            ops.element(
                "zeroLength", tag, tag - 10, tag, "-mat", tag, "-dir", axis, "-doRayleigh", 1
            )

    def read():
        return [[ops.nodeAccel(10 * n + 9), ops.nodeDisp(10 * n + 9)] for n in floors]

    motion = np.pad(_shake(grounds, 0.03, read)[..., [0, 1, 5]], ((0, 0), (1, 0), (0, 0), (0, 0)))
    motion[:, :, 0, :2] += np.transpose(grounds)[:, None]

    def reading(direction, position, angle=0.0):
        turn = np.radians(angle + 90 * (direction == "y"))
        x, y = position - centre
        return np.array([np.cos(turn), np.sin(turn), x * np.sin(turn) - y * np.cos(turn)])

    base = [{"direction": direction, "position": tuple(centre)} for direction in "xy"]
    channels, columns = [], []
    for level in (0, *floors):
        for number, sensor in enumerate(sensors if level else base):
            name = f"{sensor['direction']}{level}{'abcdef'[number]}"
            channels.append({"name": name, "level": level, "unit": "m/s2", **sensor})
            columns.append(motion[:, level, 0] @ reading(**sensor))
    edges = np.array([[reading(axis, corner) for corner in ((0, 0), PLAN)] for axis in "xy"])
    described = [{"height": HEIGHT, "mass": mass}] * storeys
    return Shaken(
        Structure(id="eccentric", plan=PLAN, storeys=described, channels=channels),
        _sensed(channels, np.transpose(columns), np.random.default_rng(seed)),
        np.einsum("tsk,dek->tsde", np.diff(motion[::SUBSTEPS, :, 1], axis=1), edges),
    )
