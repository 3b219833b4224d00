"""Sensor faults to put into healthy records, and buildings whose sensors are all sound."""

from dataclasses import dataclass

import numpy as np

from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.records import read_record
from storeywatch_models.building.prior import Prior
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

KINDS = {
    "dead": "dead",
    "stuck": "stuck",
    "noise": "noise",
    "clipped": "clipped",
    "reversed": "reversed",
    "gain 0.5": "gain",
    "gain 1.2": "gain",
    "gain 9.81": "gain",
    "swap": "swapped",
    "skew 20 ms": "skew",
    "silent": "silent",
}
"""Each fault that `spoil` knows, and the kind that it should be called."""


def spoil(record, fault, name, other=None, onset=0.0):
    """`record` with a fault in one channel from the share `onset` on; a swap is with `other`."""
    channels = dict(record.channels)
    time, values = channels[name].time, channels[name].values
    first = round(onset * len(time))
    mean, rng = values.mean(), np.random.default_rng(len(time))
    if fault == "silent":
        return Record({**channels, name: Series(time[:first], values[:first])}).without(
            [] if first else [name]
        )
    if fault == "swap":
        spoilt, theirs = channels[other].values, channels[other]
        channels[other] = Series(theirs.time, np.append(theirs.values[:first], values[first:]))
    elif fault.startswith("gain"):
        spoilt = values * float(fault.split()[1])
    elif fault.startswith("skew"):
        spoilt = np.interp(time - float(fault.split()[1]) / 1000, time, values)
    else:
        limit = 0.4 * np.abs(values - mean)[first:].max()
        spoilt = {
            "dead": np.zeros(len(time)),
            "stuck": np.full(len(time), values[first] or 0.1),
            "noise": mean + values.std() * rng.standard_normal(len(time)),
            "clipped": values.clip(mean - limit, mean + limit),
            "reversed": -values,
        }[fault]
    channels[name] = Series(time, np.append(values[:first], spoilt[first:]))
    return Record(channels)


@dataclass(frozen=True)
class Tower:
    """A shear building that grows a third softer towards the roof."""

    storeys: int = 3
    frequency: float = 3.0
    """Hz, of the first mode."""
    levels: tuple[int, ...] | None = None
    """Of its sensors, twice for two on a floor; by default the ground and every floor."""
    damping: float = 0.02
    noise: float = 0.05
    """Share of each channel's RMS."""
    rate: float = 100.0

    @property
    def sensors(self):
        levels = self.levels or range(self.storeys + 1)
        return {f"f{at}" + "b" * (at in levels[:row]): at for row, at in enumerate(levels)}

    def building(self, losses=0.0):
        mass, taper = np.full(self.storeys, 1e5), np.linspace(1, 2 / 3, self.storeys)
        size = (self.frequency / Prior.shear(mass, taper, 0).frequencies[0]) ** 2
        return Prior.shear(mass, size * taper * (1 - np.asarray(losses)), self.damping)

    @property
    def structure(self):
        healthy = self.building()
        springs = np.append(healthy.stiffness[0].sum(), -np.diag(healthy.stiffness, 1))
        return Structure(
            id="tower",
            damping=self.damping,
            storeys=[{"height": 3, "mass": 1e5, "stiffness": {"x": k}} for k in springs],
            channels=[
                {"name": name, "level": level, "direction": "x", "unit": "m/s2"}
                for name, level in self.sensors.items()
            ],
        )

    def record(self, excitation, seconds, seed, losses=0.0, onset=0.0):
        """Under an "earthquake", ambient "tremor" of the ground, "wind" on the floors, "both" of
        those, or a "shaker" on the roof; with `losses` from the share `onset` of the record on."""
        rng, count = np.random.default_rng(seed), round(seconds * self.rate)
        ground, forces = np.zeros(count), np.zeros((count, self.storeys))
        if excitation == "earthquake":
            ground = synthetic_earthquake(self.rate, seconds, 1.5, rng)
        if excitation in ("tremor", "both"):
            ground = 1e-3 * rng.standard_normal(count)
        if excitation in ("wind", "both"):
            forces = 200 * rng.standard_normal(forces.shape)
        if excitation == "shaker":
            forces[:, -1] = 500 * rng.standard_normal(count)
        cut = round(onset * count)
        before = simulate(self.building(), self.rate, ground[: cut + 1], forces[: cut + 1])
        after = simulate(
            self.building(losses), self.rate, ground[cut:], forces[cut:], before.final_state
        )
        floors = np.vstack([before.acceleration[:-1], after.acceleration])
        table = np.column_stack([ground, floors])[:, list(self.sensors.values())]
        sizes = np.where(table.any(axis=0), table.std(axis=0), floors[:, 0].std())
        table = table + self.noise * sizes * rng.standard_normal(table.shape)
        time = 1.7e9 + np.arange(count) / self.rate
        return Record.from_columns(time, dict(zip(self.sensors, table.T, strict=True)))


def ncree(data, name, edges="ab"):
    """The NCREE frame's structure, with the sensors at the given edges, and a record as sent."""
    names = [f"A{level}{edge}" for level in range(1, 7) for edge in edges]
    channels = [{"name": n, "level": int(n[1]), "direction": "x", "unit": "g"} for n in names]
    structure = Structure(id="ncree", rate=200, storeys=[{"height": 1.0}] * 6, channels=channels)
    return structure, read_record(data / "ncree" / f"{name}.csv", structure)


def xsens(data, name):
    """The structure of either table-top frame, and a record."""
    channels = [
        {"name": name, "level": level, "direction": "x", "unit": "m/s2"}
        for level, name in enumerate(["ground", "floor1", "floor2", "floor3"])
    ]
    structure = Structure(id="xsens", storeys=[{"height": 0.2}] * 3, channels=channels)
    return structure, read_record(data / "xsens" / f"{name}.csv", structure)
