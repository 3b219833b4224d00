"""A six-storey shear building that is shaken between two quiet spells, and may change."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import signal

from benchmarks.planar.buildings import MASS, STIFFNESS, shear_building, shear_structure
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.domain.units import GRAVITY
from storeywatch.events import analyse_event
from storeywatch_models.building.prior import drift_matrix
from storeywatch_models.simulation.linear import simulate

RATE = 100
STOREYS = 6
HEIGHT = 3.0
NOISE = 2e-4 * GRAVITY
QUIET = 40
"""s before the earthquake."""
STRUCTURE = shear_structure(STOREYS)


@dataclass(frozen=True)
class Earthquake:
    table: np.ndarray
    """(time, level), m/s², with the sensors' noise and offsets."""
    drifts: np.ndarray
    """(storey,): the true peak drift ratios."""
    start: float
    end: float
    """As the service's trigger would set them."""

    @property
    def record(self):
        names = [channel.name for channel in STRUCTURE.channels]
        time = np.arange(len(self.table)) / RATE
        return Record.from_columns(time, dict(zip(names, self.table.T, strict=True)))

    def analysed(self, baseline, later=5.0, structure=STRUCTURE):
        """The event as it stands `later` s after its end."""
        known = self.record.between(0, self.end + later)
        return analyse_event(structure, baseline, known, self.start, self.end, id="test")


def recorded(data, name="northridge_1994", peak=None):
    """A recorded ground motion at RATE, m/s², scaled to `peak` in g if one is given."""
    path = data / "ground-motions" / f"{name}.csv"
    time, ground = np.loadtxt(path, delimiter=",", skiprows=1).T
    ground = signal.resample_poly(ground, round(RATE * time[1]), 1)[: 60 * RATE]
    return ground if peak is None else ground * peak * GRAVITY / np.abs(ground).max()


def earthquake(motion, changes=(), yielding=None, after=20, ambient=0.0, noise=NOISE, seed=0):
    """`changes` are (s into the motion, losses); `yielding` is (storey, drift ratio at yield).

    `ambient` is the RMS of the unmeasured force on each floor, over its mass.
    """
    rng = np.random.default_rng(seed)
    ground = np.pad(motion, (QUIET * RATE, after * RATE))
    forces = ambient * MASS * rng.standard_normal((len(ground), STOREYS))
    if yielding:
        forces += _yield_forces(ground, *yielding)
    steps = [(0, [0.0] * STOREYS), *((round((QUIET + s) * RATE), loss) for s, loss in changes)]
    floors, displacement = np.zeros((2, len(ground), STOREYS))
    state = None
    for (first, losses), (last, _) in pairwise([*steps, (len(ground), None)]):
        span = slice(first, last + 1)
        response = simulate(shear_building(losses), RATE, ground[span], forces[span], state)
        floors[span], displacement[span] = response.acceleration, response.displacement
        state = response.final_state
    table = np.column_stack([ground, floors])
    table += noise * rng.standard_normal(table.shape) + rng.uniform(-0.2, 0.2, STOREYS + 1)
    drifts = np.abs(np.diff(displacement, axis=1, prepend=0.0)).max(axis=0) / HEIGHT
    strong = np.flatnonzero(np.abs(ground) > STRUCTURE.monitor.trigger) / RATE
    return Earthquake(table, drifts, strong[0] - 10, strong[-1] + 10)


def _yield_forces(ground, storey, ratio, hardening=0.1, substeps=4):
    """Forces on the linear building, (time, floor), that make one storey bilinear."""
    building = shear_building([0.0] * STOREYS)
    spring = drift_matrix(STOREYS)[storey - 1]
    released = (1 - hardening) * STIFFNESS
    reach, step = ratio * HEIGHT, 1 / (RATE * substeps)
    position, speed, slip = np.zeros(STOREYS), np.zeros(STOREYS), 0.0
    slips = np.zeros(len(ground))
    for sample in range(QUIET * RATE, (QUIET + 30) * RATE):
        slips[sample:] = slip
        for shaking in np.linspace(ground[sample], ground[sample + 1], substeps, endpoint=False):
            drift = spring @ position
            slip = min(max(slip, drift - reach), drift + reach)
            force = released * slip * spring - building.stiffness @ position
            speed += step * ((force - building.damping @ speed) / MASS - shaking)
            position += step * speed
    return released * np.outer(slips, spring)


def loss_in(storey, share):
    return [share * (number == storey) for number in range(1, STOREYS + 1)]


def berkeley_structure(data):
    """The Great Western Savings building. Its files give no storeys: 13 of 3.7 m are assumed."""
    reversed_ = {"HN2.4E", "HN2.4W", "HN2.RC", "HN2.RE", "HN2.RS", "HN3.RS", "HN3.RW"}
    channels = []
    for path in sorted((data / "berkeley-building").glob("*.smc")):
        _, component, _, place = path.name.removesuffix("_a.smc").split(".")
        name = f"{component}.{place}"
        channels.append(
            {
                "name": name,
                "level": {"B": 0, "4": 4, "R": 13}[place[0]],
                "direction": {"HN2": "x", "HN3": "y", "HNZ": "z"}[component],
                "unit": "cm/s2",
                "scale": -1 if name in reversed_ else 1,
                "source": {"file": path.name},
            }
        )
    return Structure(id="berkeley", storeys=[{"height": 3.7}] * 13, channels=channels)
