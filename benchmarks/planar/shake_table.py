"""Buildings on a simulated shake table, solved finely and then sampled by any set of sensors."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import integrate, interpolate, signal

from benchmarks.planar.buildings import MASS, STIFFNESS, shear_building, shear_structure
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.ingest.motions import motions
from storeywatch_models.building.prior import Prior, drift_matrix, modal_damping
from storeywatch_models.simulation.linear import Response, simulate, synthetic_earthquake

FINE = 400
"""Hz, of the solution. The sensors read at 100 Hz."""
UNITS = ("m", "m/s", "m/s2")


def recorded(data, name, seconds=32):
    """The start of a recorded ground motion, m/s²."""
    path = data / "ground-motions" / f"{name}.csv"
    time, ground = np.loadtxt(path, delimiter=",", skiprows=1).T
    fine = signal.resample_poly(ground, round(FINE * time[1]), 1)
    return np.pad(fine, (0, seconds * FINE))[: seconds * FINE]


def white_noise(seed, seconds=32):
    """Ground acceleration, m/s², that is flat up to 40 Hz."""
    return signal.resample_poly(np.random.default_rng(seed).normal(size=seconds * 80), FINE, 80)


def made_up(seed, seconds=32):
    return synthetic_earthquake(FINE, seconds, 2.0, np.random.default_rng(seed))


def instrumented(storeys, sensors):
    """A ground accelerometer, and `sensors`: each a level, a unit, and whether it is relative."""
    channels = [
        {"name": f"s{number}", "level": level, "direction": "x", "unit": unit, "relative": relative}
        for number, (level, unit, relative) in enumerate([(0, "m/s2", False), *sensors])
    ]
    return Structure(**shear_structure(storeys).model_dump() | {"channels": channels})


def accelerometers(storeys, levels=None):
    return instrumented(storeys, [(at, "m/s2", False) for at in levels or range(1, storeys + 1)])


def as_in_the_paper():
    """Three storeys, with the displacement and velocity of each floor measured."""
    return instrumented(3, [(level, unit, True) for unit in ("m", "m/s") for level in (1, 2, 3)])


def sway_stiffness(columns, joints):
    """K of a frame, from each storey's columns and what holds each level's joints from turning."""
    column = np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]]) / 12
    whole = np.diag(np.column_stack([0 * joints, joints]).ravel())
    for storey, size in enumerate(columns):
        whole[2 * storey : 2 * storey + 4, 2 * storey : 2 * storey + 4] += size * column
    return np.linalg.inv(np.linalg.inv(whole[2:, 2:])[::2, ::2])


def moment_frame(losses):
    """Columns, each with its share of stiffness lost, that stand between flexible beams."""
    count = len(losses)
    stiffness = STIFFNESS * sway_stiffness(2 * (1 - np.asarray(losses)), np.ones(count + 1))
    mass = np.full(count, MASS)
    damping = modal_damping(mass, stiffness, 0.02)
    return replace(shear_building(losses), stiffness=stiffness, damping=damping)


@dataclass(frozen=True)
class Shaking:
    ground: np.ndarray
    response: Response

    @classmethod
    def of(cls, building: Prior, ground):
        return cls(ground, simulate(building, FINE, ground))

    @classmethod
    def changing(cls, before: Prior, after: Prior, ground, seconds):
        """`before` becomes `after` at `seconds`."""
        first = simulate(before, FINE, ground[: seconds * FINE + 1])
        rest = simulate(after, FINE, ground[seconds * FINE :], state=first.final_state)
        parts = zip(vars(first).values(), vars(rest).values(), strict=True)
        return cls(ground, Response(*(np.vstack([early[:-1], late]) for early, late in parts)))

    @classmethod
    def with_spring(cls, building: Prior, ground, force):
        """`force` gives the N that each storey gains at its drift. Solved by scipy's LSODA."""
        count, time = len(building.mass), np.arange(len(ground)) / FINE
        drift = drift_matrix(count)

        def absolute(x, v):
            inner = x @ building.stiffness.T + v @ building.damping.T + force(x @ drift.T) @ drift
            return -inner / building.mass

        def slope(state, now):
            x, v = state[:count], state[count:]
            return np.concatenate([v, absolute(x, v) - smooth(now)])

        smooth = interpolate.CubicSpline(time, ground)
        states = integrate.odeint(slope, np.zeros(2 * count), time, rtol=1e-6, atol=1e-9, hmax=0.01)
        x, v = np.hsplit(states, 2)
        return cls(ground, Response(x, v, absolute(x, v)))

    def record(self, structure, noise=0.05, seed=0, jitter=0.0):
        """`noise` is a share of each channel's RMS; intervals vary by `jitter` of 0.01 s."""
        rng = np.random.default_rng(seed)
        fine = np.arange(len(self.ground)) / FINE
        time = np.cumsum(0.01 + 0.01 * jitter * rng.uniform(-1, 1, len(fine))) - 0.01
        time = time[(time >= 0) & (time <= fine[-1])]
        speed = integrate.cumulative_trapezoid(self.ground, fine, initial=0)
        base = [integrate.cumulative_trapezoid(speed, fine, initial=0), speed, self.ground]
        x, v, absolute = vars(self.response).values()
        floors = [x, v, absolute - self.ground[:, None]]
        columns = {}
        for channel in structure.channels:
            order = UNITS.index(channel.unit)
            values = floors[order][:, channel.level - 1] * (channel.level > 0)
            values = values + base[order] * (not channel.relative)
            values = interpolate.CubicSpline(fine, values)(time)
            columns[channel.name] = values + noise * values.std() * rng.normal(size=len(time))
        return Record.from_columns(time, columns)

    def motion(self, structure, start=0.0, **options):
        [(_, _, motion)] = motions(
            structure, self.record(structure, **options).between(start, np.inf), "x"
        )
        return motion


def hardening(ground):
    """The paper's model with a cubic spring in storey 1 that carries a third of its peak force.

    Returns the shaking and the spring's stiffness in N/m³.
    """
    building = shear_building([0, 0, 0])
    peak = np.abs(simulate(building, FINE, ground).displacement[:, 0]).max()
    for _ in range(10):
        cubic = STIFFNESS / (2 * peak**2)
        shaking = Shaking.with_spring(building, ground, lambda d, k=cubic: d**3 * [k, 0, 0])
        reached = np.abs(shaking.response.displacement[:, 0]).max()
        if abs(reached / peak - 1) < 0.015:
            break
        peak = np.sqrt(peak * reached)
    return shaking, cubic
