"""A design with its sensors: the structure and records that storeywatch gets, and the truth."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from benchmarks.buildings import motion
from benchmarks.buildings.design import Design
from benchmarks.buildings.sensors import Sensors, point
from benchmarks.buildings.state import State
from storeywatch.domain.record import Record

AMBIENT = 1e-3
"""m/s² RMS on the roof, on an ordinary day."""


@dataclass(frozen=True)
class Earthquake:
    record: Record
    state: State
    """Its `weather` includes the softening, averaged over the strong motion."""
    start: float
    end: float
    """s: of the ground motion."""
    drift_ratios: dict[tuple[str, str], np.ndarray]
    """(time, storey), by direction and edge: ("y", "high") is y along the east edge."""
    heights: np.ndarray

    def peak_drift(self, storeys, direction, edge=None):
        """The true peak drift ratio of a run of storeys; by default along its worse edge."""
        rows = np.subtract(storeys, 1)
        shares = self.heights[rows] / self.heights[rows].sum()
        return max(
            float(np.abs(self.drift_ratios[direction, one][:, rows] @ shares).max())
            for one in ([edge] if edge else ["low", "high"])
        )


@dataclass(frozen=True)
class Building:
    design: Design
    sensors: Sensors

    def structure(self, **fields):
        return self.sensors.structure(self.design, **fields)

    def state(self, damage=None, weather=0.0):
        return State(self.design, damage, weather)

    def ambient(self, seconds, seed, damage=None, weather=0.0, *, tremor=0.2, strength=1, start=0):
        """A record of wind and micro-tremor, which gives `tremor` of the roof's variance."""
        rng, count = np.random.default_rng(seed), round(seconds * self.sensors.rate)
        felt = strength * self._background(self.state(damage, weather), count, rng, tremor)
        return self._record(felt, rng, start)

    def earthquake(
        self, peak, seed, damage=None, weather=0.0, *, softening=0.0, before=5, after=25, start=0
    ):
        """30 s of shaking in x and y that peaks at `peak` g, between spells of ambient vibration.

        The damage is there throughout. `softening` is the greatest share of all stiffness that
        is lost for as long as the shaking is strong.
        """
        rng, design, rate = np.random.default_rng(seed), self.design, self.sensors.rate
        state, quiet = self.state(damage, weather), (before * motion.FINE, after * motion.FINE)
        ground = np.pad(motion.ground_motion(rng, peak), ((0, 0), quiet))
        lost = motion.softened(ground, softening)
        corners = {"low": np.zeros(2), "high": np.array(design.plan)}
        lines = [(direction, edge) for direction in "xy" for edge in corners]
        levels = range(design.storeys + 1)
        edges = np.array([[point(design, at, d, corners[e]) for at in levels] for d, e in lines])
        ratios = np.vstack(np.diff(edges, axis=1) / design.heights[:, None])
        felt, drifts = motion.shaken(state, self.sensors.rows(design), ratios, ground, lost)
        felt = signal.resample_poly(felt, rate, motion.FINE, axis=1, window=("kaiser", 8))
        felt += self._background(state, felt.shape[1], rng, 0.2)
        mean = np.average(lost, weights=(drifts**2).sum(axis=0))
        return Earthquake(
            record=self._record(felt, rng, start),
            state=self.state(damage, float(1 - (1 - weather) * (1 - mean))),
            start=start + before,
            end=start + ground.shape[1] / motion.FINE - after,
            drift_ratios={
                line: part.T for line, part in zip(lines, np.split(drifts, 4), strict=True)
            },
            heights=design.heights,
        )

    def _background(self, state, count, rng, tremor):
        rows = self.sensors.rows(self.design)
        return AMBIENT * motion.ambient(state, rows, self.sensors.rate, count, rng, tremor)

    def _record(self, felt, rng, start):
        values = self.sensors.measure(self.design, felt, rng)
        names = [name for name, *_ in self.sensors.channels(self.design)]
        time = start + np.arange(values.shape[1]) / self.sensors.rate
        return Record.from_columns(time, dict(zip(names, values, strict=True)))
