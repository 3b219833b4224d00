"""Every storey's drift from few sensors, on OpenSees buildings drawn at random.

python -m benchmarks.few_sensors [FIRST_SEED [COUNT]]
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import signal

from benchmarks.buildings import Building, Sensors, inelastic, motion
from benchmarks.buildings.drawn import draw_design
from benchmarks.buildings.yielding import BEFORE, LAWS, MOTIONS, ground_motion
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure

LIMIT = 0.005
LAYOUTS = ("roof", "ground and roof", "few levels", "few levels")
_MOST_DUCTILITY = 6.5


@dataclass(frozen=True)
class Case:
    name: str
    layout: str
    law: str | None
    structure: Structure
    ambient: Record
    record: Record
    peaks: np.ndarray
    """(direction, storey): drift ratios at the worse edge."""
    residuals: np.ndarray
    """(direction, edge, storey): permanent drift ratios."""
    ductilities: np.ndarray
    """(direction, storey)."""


def _ground(rng):
    """(2, time): 22 s of two recorded motions, or a random one."""
    if rng.random() < 0.4:
        return motion.ground_motion(rng, 1.0, 22)
    pair = [
        ground_motion(name, 22)[BEFORE * motion.FINE :] for name in rng.permutation(MOTIONS)[:2]
    ]
    pair = np.array(pair)[:, : 22 * motion.FINE] * signal.windows.tukey(22 * motion.FINE, 0.02)
    sizes = rng.permutation([1, rng.uniform(0.5, 1)]) * rng.choice([-1, 1], 2)
    return pair / np.abs(pair).max(axis=1, keepdims=True) * sizes[:, None]


def draw(seed):
    """Two in five stay elastic, and are modelled member by member; some of those soften while they
    shake. A third of all records are as short as a triggered recorder's."""
    rng = np.random.default_rng([22, seed])
    design = draw_design(rng)
    while not 3 <= design.storeys <= 20:
        design = draw_design(rng)
    layout, count = LAYOUTS[seed % 4], design.storeys
    levels = {"roof": [count], "ground and roof": [0, count]}.get(
        layout, np.linspace(0, count, min(count, rng.integers(3, 5))).round()
    )
    pattern = "three" if layout == "few levels" or rng.random() < 0.6 else "pair"
    noise = float(rng.choice([3e-5, 1e-4, 3e-4]))
    sensors = Sensors(tuple(map(int, levels)), pattern, True, rng.random() < 0.6, noise=noise)
    building = Building(design, replace(sensors, seed=seed))
    before, after = (15, 30) if rng.random() < 1 / 3 else (60, 180)
    name = f"{seed}: {count} {design.system} {sensors.levels} {pattern}, {after} s after"
    structure = building.structure(drift_limit=LIMIT)
    if seed % 5 < 2:
        size = LIMIT * np.exp(rng.uniform(np.log(0.12), np.log(0.8 if seed % 5 else 1.5)))
        options = {"softening": float(rng.choice([0, 0, 0.1])), "before": before, "after": after}
        trial = building.earthquake(1.0, seed, **options | {"before": 0, "after": 5})
        greatest = max(np.abs(one).max() for one in trial.drift_ratios.values())
        quake = building.earthquake(size / greatest, seed, **options)
        drifts = np.reshape(
            [np.abs(d).max(axis=0) for d in quake.drift_ratios.values()], (2, 2, -1)
        )
        truth = drifts.max(axis=1), 0 * drifts, np.zeros((2, count))
        return Case(
            name, layout, None, structure, building.ambient(900, seed), quake.record, *truth
        )
    factors = np.exp(rng.normal(0.1, 0.12, count))
    if design.system != "frame":
        factors[1:] *= 1.3
    elif rng.random() < 0.6:
        factors[rng.choice(count, rng.integers(1, 3), replace=False)] *= rng.uniform(0.55, 0.8)
    law, reach = LAWS[rng.integers(3)], rng.uniform(0.002, 0.006)
    strength = inelastic.Strength(
        law, tuple(factors / factors.min()), reach, rng.uniform(0.02, 0.1)
    )
    ground, demand = _ground(rng), reach * rng.uniform(1.2, 2.6)
    while True:
        shaken = inelastic.shake(building, strength, ground, demand, seed, before, after)
        if (ductility := shaken.ductilities.max()) <= _MOST_DUCTILITY:
            break
        demand *= max(0.5, (4 / ductility) ** 0.5)
    peaks, left = np.abs(shaken.drifts).max(axis=(0, 2)), shaken.drifts[-500:]
    left = np.average(left, axis=0, weights=np.hanning(500))
    return Case(
        name, layout, law, structure, shaken.ambient, shaken.record, peaks, left, shaken.ductilities
    )
