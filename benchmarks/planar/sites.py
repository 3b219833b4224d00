"""Simulated buildings with any layout of sensors, under wind or earthquakes."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import signal

from storeywatch.domain.record import Record, Series
from storeywatch.domain.structure import Structure
from storeywatch.records import read_record
from storeywatch_models.building.prior import Prior, drift_matrix
from storeywatch_models.simulation.linear import Response, simulate

SETTLING = 20.0
"""s simulated before an ambient record begins, so that it starts in motion."""


@dataclass(frozen=True)
class Site:
    """A shear building in one direction, and its sensors."""

    mass: np.ndarray
    stiffness: np.ndarray
    damping: float = 0.02
    rate: float = 100.0
    noise: float = 0.1
    """Share of each channel's RMS."""
    levels: tuple[int, ...] | None = None
    """Those with a sensor: every floor by default, and 0 for the ground."""
    units: dict[int, str] = field(default_factory=dict)
    """By level: "m" or "m/s" for a sensor that is relative to the ground."""
    direction: str = "x"

    @classmethod
    def uniform(cls, storeys, **fields):
        """Floors of 250 t, with a first mode at 1.5 Hz if there are six."""
        return cls(np.full(storeys, 2.5e5), np.full(storeys, 4e8), **fields)

    @property
    def sensed(self):
        return self.levels or tuple(range(1, len(self.mass) + 1))

    def channels(self):
        return [
            {
                "name": f"{self.direction}{level}",
                "level": level,
                "direction": self.direction,
                "unit": self.units.get(level, "m/s2"),
                "relative": level in self.units,
            }
            for level in self.sensed
        ]

    def structure(self, masses=True, design=False, **fields):
        storeys = [
            {
                "height": 3.0,
                "mass": mass if masses else None,
                "stiffness": {self.direction: stiffness} if design else None,
            }
            for mass, stiffness in zip(self.mass, self.stiffness, strict=True)
        ]
        document = {"id": "site", "storeys": storeys, "channels": self.channels()}
        return Structure(**{**document, "damping": self.damping, **fields})

    def building(self, losses=0.0):
        """The damping matrix stays the healthy one."""
        healthy = Prior.shear(self.mass, self.stiffness, self.damping)
        damaged = Prior.shear(self.mass, self.stiffness * (1 - np.asarray(losses)), self.damping)
        return replace(damaged, damping=healthy.damping)

    def wind(self, seconds, rng):
        """Independent white forces on the floors, (time, floor), settling time included."""
        count = round((seconds + SETTLING) * self.rate)
        return 1e-3 * self.mass.mean() * rng.standard_normal((count, len(self.mass)))

    def ambient(self, seconds, rng, losses=0.0, start=0.0, forces=None, ground=None):
        """A record under forces that nothing measures."""
        forces = self.wind(seconds, rng) if forces is None else forces
        ground = 1e-5 * rng.standard_normal(len(forces)) if ground is None else ground
        response = simulate(self.building(losses), self.rate, ground, forces)
        return self.measure(response, ground, rng, start, skip=round(SETTLING * self.rate))

    def in_gusts(self, seconds, rng, losses=0.0):
        """Ambient, under slow forces that the floors mostly share."""
        own = self.wind(seconds, rng)
        shared = own.std() * rng.standard_normal((len(own), 1)) * np.linspace(0.3, 1, own.shape[1])
        forces = signal.lfilter(*signal.butter(1, 0.2, fs=self.rate), 0.4 * own + shared, axis=0)
        return self.ambient(seconds, rng, losses, forces=forces)

    def on_soil(self, seconds, rng, losses=0.0, frequency=2.5, ratio=0.6):
        """Ambient, moved only by ground that has a resonance of its own."""
        still, soil = 0 * self.wind(seconds, rng), 2 * np.pi * frequency
        colour = signal.bilinear(
            [2 * ratio * soil, soil**2], [1, 2 * ratio * soil, soil**2], self.rate
        )
        ground = 1e-3 * signal.lfilter(*colour, rng.standard_normal(len(still)))
        return self.ambient(seconds, rng, losses, forces=still, ground=ground)

    def cracked(self, seconds, rng, storey=1, loss=0.0):
        """Ambient, with a storey that is softer by `loss` while its drift is positive.

        Solved by central differences, at twice the sensors' rate.
        """
        building, step = self.building(), 0.5 / self.rate
        pushes = signal.resample_poly(self.wind(seconds, rng), 2, 1) / self.mass
        drift = drift_matrix(len(self.mass))[storey - 1]
        springs, dampers = (
            one / self.mass[:, None] for one in (building.stiffness, building.damping)
        )
        opened = springs - loss * self.stiffness[storey - 1] * np.outer(drift / self.mass, drift)
        x, v, felt = 0 * drift, 0 * drift, np.empty_like(pushes)
        for row, push in zip(felt, pushes, strict=True):
            row[:] = push - (opened if drift @ x > 0 else springs) @ x - dampers @ v
            v = v + step * row
            x = x + step * v
        felt = signal.resample_poly(felt, 1, 2)
        ground = 1e-5 * rng.standard_normal(len(felt))
        return self.measure(
            Response(felt, felt, felt), ground, rng, skip=round(SETTLING * self.rate)
        )

    def shaken(self, ground, rng, losses=0.0, start=0.0):
        return self.measure(simulate(self.building(losses), self.rate, ground), ground, rng, start)

    def measure(self, response, ground, rng, start=0.0, skip=0):
        by_unit = {"m": response.displacement, "m/s": response.velocity}
        columns = {}
        for level in self.sensed:
            floors = by_unit.get(self.units.get(level), response.acceleration)
            values = (floors[:, level - 1] if level else ground)[skip:]
            noise = self.noise * values.std() * rng.standard_normal(len(values))
            columns[f"{self.direction}{level}"] = values + noise
        return Record.from_columns(start + np.arange(len(values)) / self.rate, columns)


def joined(*records):
    """Records that follow each other in time, as one."""
    return Record(
        {
            name: Series(
                np.concatenate([record.channels[name].time for record in records]),
                np.concatenate([record.channels[name].values for record in records]),
            )
            for name in records[0].channels
        }
    )


def indices_of(assessment, direction="x"):
    assert assessment.status == "assessed", assessment.reason
    return np.array([one.index for one in assessment.indices if one.direction == direction])


def damaged_in(assessment):
    """The runs of storeys that are called damaged."""
    return [one.storeys for one in assessment.indices if one.damaged]


NCREE = Structure(
    id="ncree",
    rate=200,
    storeys=[{"height": 1.0}] * 6,
    channels=[
        {"name": f"A{level}{edge}", "level": level, "direction": "x", "unit": "g"}
        for level in range(1, 7)
        for edge in "ab"
    ],
    monitor={"threshold": 0.03},
)


def ncree_records(data):
    """The measured frame: intact, and with columns cut in storeys 1 and 2."""
    return [read_record(data / "ncree" / f"{name}.csv", NCREE) for name in ("intact", "cut")]
