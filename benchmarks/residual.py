"""Residual alerts on simulated buildings: how soon damage raises one, and that health raises none.

python -m benchmarks.residual
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from benchmarks import DATA
from benchmarks.planar.buildings import MASS, shear_building, shear_structure
from storeywatch.domain.record import Record
from storeywatch.prediction.predictors import Status, fit_predictors
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

RATE = 100.0
NOISE = 0.002
"""m/s², RMS, of every sensor: 0.2 mg."""
WEATHER = 0.035
EPOCH = 1.7e9


def record_of(ground, floors, rng, start, share=0.0):
    """With sensor noise, `share` of each channel's RMS on top of it, and offsets."""
    table = np.column_stack([ground, floors])
    table += np.hypot(NOISE, share * table.std(axis=0)) * rng.standard_normal(table.shape)
    table += np.linspace(-0.2, 0.3, table.shape[1])
    names = [channel.name for channel in shear_structure(floors.shape[1]).channels]
    time = EPOCH + start + np.arange(len(table)) / RATE
    return Record.from_columns(time, dict(zip(names, table.T, strict=True)))


def samples_of(predictor, record):
    """The time, inputs and measurements of a record whose channels share their times."""
    own = record.channels[predictor.channel]
    inputs = np.column_stack([record.channels[name].values for name in predictor.inputs])
    return own.time, inputs, own.values


def weathered(losses, shift):
    building = shear_building(losses)
    return replace(building, stiffness=building.stiffness * (1 + shift) ** 2)


def earthquake(peak, rng):
    return np.pad(synthetic_earthquake(RATE, 40, peak, rng), round(10 * RATE))


@dataclass
class Stream:
    """Commissioned on three earthquakes, and then fed record after record."""

    storeys: int
    share: float
    rng: np.random.Generator

    def __post_init__(self):
        records = []
        for number, peak in enumerate((0.5, 1.0, 1.5)):
            ground = earthquake(peak, self.rng)
            floors = simulate(shear_building([0] * self.storeys), RATE, ground).acceleration
            records.append(record_of(ground, floors, self.rng, 100 * number, self.share))
        structure = shear_structure(self.storeys)
        self.predictors, _ = fit_predictors(structure, records, {})
        self.states = [predictor.start() for predictor in self.predictors]

    def statuses(self, record):
        """(channel, sample)."""
        found = []
        for predictor, state in zip(self.predictors, self.states, strict=True):
            found.append(predictor.advance(state, *samples_of(predictor, record)))
        return np.array([prediction.status for prediction in found])


def delay(stream, ground, storey, shift, during):
    """Seconds to an alert after a 20% loss `during` shaking, at its peak, or before it.

    After an earlier loss, they count from when the ground reaches the default event trigger.
    """
    healthy, size = np.zeros(stream.storeys), np.abs(ground)
    at = size.argmax() if during else 1
    before = simulate(weathered(healthy, shift), RATE, ground[: at + 1])
    damaged = weathered(0.2 * (np.arange(stream.storeys) == storey), shift)
    after = simulate(damaged, RATE, ground[at:], state=before.final_state)
    floors = np.vstack([before.acceleration[:-1], after.acceleration])
    statuses = stream.statuses(record_of(ground, floors, stream.rng, 0, stream.share))
    alerts, start = (
        (statuses == Status.EXCEEDED).any(axis=0),
        at if during else (size > 0.1).argmax(),
    )
    return (alerts.argmax() - start) / RATE if alerts.any() else np.inf


def report_delays(storeys, share, seeds, recorded):
    streams = [Stream(storeys, share, np.random.default_rng(seed)) for seed in range(seeds)]
    for during, when in ((True, "at the peak"), (False, "before the shaking")):
        delays = np.array(
            [
                delay(stream, ground, storey, shift, during)
                for stream, motion in zip(streams, cycle(recorded))
                for ground in (earthquake(stream.rng.uniform(0.7, 2.5), stream.rng), motion)
                for storey in range(storeys)
                for shift in (-WEATHER, 0, WEATHER)
            ]
        )
        print(
            f"  {storeys} storeys, {share:.0%} noise, loss {when}: median {np.median(delays):.1f}, "
            f"{np.sum((delays >= 0) & (delays <= 10))} of {len(delays)} in time, "
            f"{np.isinf(delays).sum()} never"
        )


def recorded_motions():
    """The first 40 s of each, scaled to a peak of 1.5 m/s²."""
    for path in sorted((DATA / "ground-motions").glob("*.csv")):
        time, ground = np.loadtxt(path, delimiter=",", skiprows=1).T
        ground = np.interp(np.arange(40 * RATE) / RATE, time, ground, right=0)
        yield np.pad(1.5 * ground / np.abs(ground).max(), round(10 * RATE))


def healthy_day(stream, hours):
    """Seconds in each status, over all channels, and the number of earthquakes."""
    rng, span, state = stream.rng, round(300 * RATE), None
    seconds, earthquakes, wind = Counter(), 0, 0.0
    for number in range(hours * 12):
        ground = np.zeros(span + 1)
        if rng.random() < 0.25:
            shaking = earthquake(np.exp(rng.uniform(np.log(0.03), np.log(1.5))), rng)
            start = rng.integers(span - len(shaking))
            ground[start : start + len(shaking)] = shaking
            earthquakes += 1
        # Calm half of the time; otherwise gusts that move the roof by up to about 0.15 m/s² RMS.
        strength = rng.choice([0, np.exp(rng.uniform(np.log(0.001), np.log(0.05)))])
        gusts = [wind, *(strength * rng.uniform(0.3, 1.5, 15))]
        envelope, wind = np.interp(np.arange(span + 1), np.linspace(0, span, 16), gusts), gusts[-1]
        forces = MASS * envelope[:, None] * rng.standard_normal((span + 1, stream.storeys))
        building = weathered([0] * stream.storeys, WEATHER * np.sin(2 * np.pi * number / 288))
        response = simulate(building, RATE, ground, forces, state)
        state = response.final_state
        record = record_of(ground[:-1], response.acceleration[:-1], rng, 300 * number)
        for status, count in enumerate(np.bincount(stream.statuses(record).ravel())):
            seconds[Status(status)] += count / RATE
    return seconds, earthquakes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    seeds = parser.parse_args().seeds
    print("Seconds from a 20% loss in one storey to an alert (target: 10)")
    for storeys, share in ((3, 0.0), (3, 0.1), (6, 0.0), (6, 0.05)):
        report_delays(storeys, share, seeds, list(recorded_motions()))
    print("24 healthy hours of quiet, wind, earthquakes and weather (target: no alert)")
    for storeys in (3, 6):
        for seed in range(seeds):
            stream = Stream(storeys, 0.05 * (seed % 2), np.random.default_rng(100 + seed))
            seconds, earthquakes = healthy_day(stream, 24)
            shown = ", ".join(f"{status.name.lower()} {seconds[status]:.0f}" for status in Status)
            print(f"  {storeys} storeys, {earthquakes} earthquakes; channel-seconds: {shown}")


if __name__ == "__main__":
    main()
