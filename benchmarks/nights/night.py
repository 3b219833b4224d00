"""One night: an earthquake under a three-storey building, and what goes wrong around it."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from benchmarks.commissioning import commission_without_csnn
from benchmarks.planar.buildings import MASS, shear_building
from storeywatch.domain.frames import Frame
from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch.domain.units import GRAVITY
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

RATE = 50
STOREYS = 3
HEIGHT = 3.0
DRIFT_LIMIT = 0.005
ONSET, SHAKING, SECONDS = 80, 30, 540
"""s: when the earthquake begins, how long it lasts, and how long the night does."""
LOSS_AT = ONSET + 0.2 * SHAKING
"""s: the height of the shaking."""
FRAME = 4
"""s in each frame."""
NAMES = ("ground", "f1", "f2", "f3")
LAYOUTS = {"every floor": NAMES, "ground and roof": ("ground", "f3"), "roof": ("f3",)}
NOISE = 2e-5 * GRAVITY
WIND = 0.003
"""m/s²: the RMS of the unmeasured force on each floor, over its mass."""


@dataclass(frozen=True)
class Night:
    """Times are true seconds from the start of the night."""

    seed: int
    layout: str = "every floor"
    peak: float = 0.02
    """g, of the ground."""
    loss: tuple[int, float] | None = None
    """A storey, and the share of its stiffness that goes at the height of the shaking."""
    full_scale: float | None = None
    """g, at which every sensor clips."""
    dead: dict[str, tuple[float, bool]] = field(default_factory=dict)
    """When each of these channels dies, and whether it then sends a flat line or nothing."""
    outage: tuple[float, float] | None = None
    backfilled: bool = False
    """The samples of the outage come after it, beside the current ones."""
    step: tuple[float, float, tuple[str, ...]] | None = None
    """When a clock jumps, by how many seconds, and the channels that it stamps."""
    lead: float = 0.0
    """s by which that clock is ahead until then."""
    kills: tuple[tuple[str, float, float], ...] = ()
    """Roles that die in mid-work: when, and until when."""

    @property
    def channels(self):
        return LAYOUTS[self.layout]


@dataclass(frozen=True)
class Truth:
    drift: float
    """The greatest drift ratio."""
    floor: float
    """g: the greatest acceleration of a floor."""


def draw(seed):
    rng = np.random.default_rng(seed)

    def often(share):
        return bool(rng.random() < share)

    def moment():
        """Half of all mishaps come with the shaking."""
        return rng.uniform(ONSET, ONSET + SHAKING) if often(0.5) else rng.uniform(20, 240)

    layout = str(rng.choice(list(LAYOUTS), p=[0.6, 0.25, 0.15]))
    names = LAYOUTS[layout]
    night = {"layout": layout, "peak": float(np.exp(rng.uniform(np.log(0.008), np.log(1.0))))}
    if often(0.3):
        night["loss"] = int(rng.integers(1, STOREYS + 1)), rng.uniform(0.2, 0.5)
    if often(0.35):
        night["full_scale"] = float(rng.choice([0.25, 0.5, 1.0]))
    if often(0.3) and len(names) > 1:  # one sensor always lives
        dying = rng.choice(names, rng.integers(1, min(3, len(names))), replace=False)
        night["dead"] = {str(name): (moment(), often(0.5)) for name in dying}
    if often(0.5):
        night["backfilled"] = often(0.5)
        start = moment()
        if night["backfilled"]:
            night["outage"] = start - rng.uniform(0, 15), start + rng.uniform(10, 150)
        else:  # nothing could tell of an earthquake that left no sample at all
            start = max(start, ONSET + 3) if start > ONSET - 25 else start
            night["outage"] = start, start + rng.uniform(2, 25)
    if often(0.4):
        seconds = float(rng.choice([-3600, -600, -50, -12, 30])) + often(0.5) * 0.007
        stamped = names if often(0.6) else names[len(names) // 2 :]
        night["step"] = moment(), seconds, stamped
        night["lead"] = -seconds if -60 < seconds < 0 else 0.0
    roles = rng.choice(["api", "predict", "refit", "notify"], rng.integers(0, 4))
    night["kills"] = tuple((str(r), at := moment(), at + rng.uniform(2, 40)) for r in roles)
    return Night(seed, **night)


@cache
def commissioned(layout):
    """A structure with these sensors, and its baseline from 20 minutes of wind."""
    channels = [
        {"name": name, "level": NAMES.index(name), "direction": "x", "unit": "m/s2"}
        for name in LAYOUTS[layout]
    ]
    structure = Structure(
        id="tower",
        storeys=[{"height": HEIGHT, "mass": MASS}] * STOREYS,
        channels=channels,
        drift_limit=DRIFT_LIMIT,
    )
    table, _ = _response(np.zeros(1200 * RATE), None, np.random.default_rng(0))
    columns = {name: table[NAMES.index(name)] for name in LAYOUTS[layout]}
    record = Record.from_columns(np.arange(table.shape[1]) / RATE, columns)
    return structure, commission_without_csnn(structure, [record])


def _response(ground, loss, rng):
    """What sound sensors read, (level, time) in m/s², and the truth."""
    forces = WIND * MASS * rng.standard_normal((len(ground), STOREYS))
    cut = round(LOSS_AT * RATE)
    losses = [loss[1] * (loss[0] == n) if loss else 0.0 for n in range(1, STOREYS + 1)]
    first = simulate(shear_building([0.0] * STOREYS), RATE, ground[: cut + 1], forces[: cut + 1])
    rest = simulate(shear_building(losses), RATE, ground[cut:], forces[cut:], first.final_state)
    table = np.vstack([ground, np.vstack([first.acceleration[:-1], rest.acceleration]).T])
    displacement = np.vstack([first.displacement, rest.displacement])
    drift = np.abs(np.diff(displacement, axis=1, prepend=0.0)).max() / HEIGHT
    truth = Truth(float(drift), float(np.abs(table[1:]).max() / GRAVITY))
    return table + NOISE * rng.standard_normal(table.shape), truth


def measured(night):
    """What the sensors read, (level, time) in m/s², and the truth."""
    rng = np.random.default_rng([night.seed, 1])
    quake = synthetic_earthquake(RATE, SHAKING, night.peak * GRAVITY, rng)
    ground = np.pad(quake, (ONSET * RATE, (SECONDS - ONSET - SHAKING) * RATE))
    table, truth = _response(ground, night.loss, rng)
    true = np.arange(SECONDS * RATE) / RATE
    if night.full_scale:
        table = table.clip(-night.full_scale * GRAVITY, night.full_scale * GRAVITY)
    for name, (at, flat) in night.dead.items():
        table[NAMES.index(name), true >= at] = 0.0 if flat else np.nan
    return table, truth


def transmit(night, start):
    """The truth, and frames in order, each with the second that it is sent."""
    table, truth = measured(night)
    true = np.arange(SECONDS * RATE) / RATE
    at, jump, stamped = night.step or (np.inf, 0.0, ())
    nodes = {stamped: true + night.lead + jump * (true >= at)}
    nodes[tuple(name for name in night.channels if name not in stamped)] = true
    gone, back = night.outage or (np.inf, np.inf)
    moments = [at, gone, back, *range(FRAME, SECONDS, FRAME)]
    cuts = np.unique(true.searchsorted(moments))
    sent = []
    for rows in filter(len, np.split(np.arange(len(true)), cuts)):
        due = true[rows[-1]]
        if gone <= due < back:
            if not night.backfilled:
                continue
            due = back + 1 + (due - gone) / 10
        for names, stamps in nodes.items():
            values = table[[NAMES.index(name) for name in names]][:, rows]
            if names and not np.isnan(values).all():
                sent.append((due, Frame(start + stamps[rows], names, values)))
    return truth, sorted(sent, key=lambda pair: pair[0])
