"""What the CSNNs of a baseline from wind can do: predict, stand in, and judge a first earthquake.

python -m benchmarks.wind_baseline
"""

import argparse
import itertools
from dataclasses import replace

import numpy as np

from benchmarks import DATA, measured
from benchmarks.buildings import Damage
from benchmarks.buildings.drawn import draw_building
from benchmarks.planar.sites import Site
from benchmarks.residual import RATE, WEATHER, earthquake, recorded_motions
from storeywatch.commissioning.commission import commission
from storeywatch.domain.record import Record, to_si
from storeywatch.domain.structure import Structure
from storeywatch.ingest.alignment import align
from storeywatch.prediction.predictors import Status
from storeywatch.prediction.whole_record import predict_record, streamed

SITE = Site.uniform(6, noise=0.05, levels=tuple(range(7)))
PEAK = 0.981
"""m/s²: 0.1 g."""
MOST_CHANNELS = 15
"""Of a building that is drawn at random. Larger ones take long, and are passed over."""


def correlation(record, channel, predicted):
    return np.corrcoef(align(record.channels[channel], predicted.time), predicted.values)[0, 1]


def correlations(predictors, record):
    predicted = predict_record(predictors, record).channels
    return np.array([correlation(record, name, series) for name, series in predicted.items()])


def alerts(predictors, record):
    return any(Status.EXCEEDED in streamed(each, record).status for each in predictors)


def in_wind(ground, rng, losses, site=SITE):
    """An earthquake, while the wind of commissioning blows on."""
    ground = np.pad(ground, (round(30 * RATE), 0))
    forces = site.wind(len(ground) / RATE, rng)[: len(ground)]
    return site.ambient(0, rng, losses, forces=forces, ground=ground)


def weather(rng):
    """The loss in every storey that shifts all frequencies by up to `WEATHER`."""
    return 1 - (1 + rng.uniform(-WEATHER, WEATHER)) ** 2


def simulated(seed, motions, harmless):
    rng = np.random.default_rng(seed)
    structure = SITE.structure(masses=seed % 2 == 0)
    predictors = commission(structure, [SITE.ambient(600, rng)]).predictors
    later = SITE.ambient(300, rng, weather(rng))
    print(f"Building {seed}, r in wind (target: 0.85): {correlations(predictors, later).round(2)}")
    dead = correlations(predictors, later.without(["x3"]))
    print(f"  the others, with x3 dead: {dead.round(2)}")

    grounds = [earthquake(PEAK, rng), *(PEAK / np.abs(m).max() * m for m in motions)]
    raised = [
        [
            alerts(predictors, in_wind(ground, rng, 1 - (1 - loss) * (1 - weather(rng))))
            for ground in grounds
        ]
        for loss in 0.3 * np.eye(6)
    ]
    false = 0
    for number in range(harmless):
        ground = motions[number // 2 % len(motions)] if number % 2 else earthquake(1.0, rng)
        ground = ground / np.abs(ground).max() * PEAK * np.exp(rng.uniform(np.log(0.1), np.log(2)))
        site = replace(SITE, damping=SITE.damping * rng.uniform(1, 1.5))
        false += alerts(predictors, in_wind(ground, rng, weather(rng), site))
    print(f"  30% lost, alerts by storey, of {len(grounds)}: {np.sum(raised, axis=1)}")
    print(f"  harmless earthquakes that alert: {false} of {harmless}", flush=True)
    return np.mean(raised), false


def shaken(building, seed, rng, damage=None):
    """0.1 g in both directions, in any weather. The building softens by 10% while it lasts."""
    quake = building.earthquake(0.1, seed, damage, weather(rng), softening=0.1)
    return to_si(building.structure(), quake.record)


def drawn_buildings(first_seed):
    """Those of the survey that have ground sensors: they twist and bend, and some stand on soil."""
    for seed in itertools.count(first_seed):
        building = draw_building(np.random.default_rng(seed))
        channels = building.sensors.channels(building.design)
        if 0 in building.sensors.levels and len(channels) <= MOST_CHANNELS:
            yield seed, building


def three_dimensional(seed, building):
    structure, design, rng = building.structure(), building.design, np.random.default_rng(seed)
    predictors = commission(structure, [building.ambient(600, 0)]).predictors
    found = correlations(predictors, to_si(structure, building.ambient(120, 1)))
    false = sum(alerts(predictors, shaken(building, n, rng)) for n in range(5))
    losses = [Damage("storey", int(n), 0.3) for n in 1 + rng.integers(design.storeys, size=3)]
    raised = sum(alerts(predictors, shaken(building, 5, rng, loss)) for loss in losses)
    print(
        f"{seed}: {design.storeys}-storey {design.system}, soil {design.soil}, levels "
        f"{building.sensors.levels}: median r in wind {np.median(found):.2f}; alerts in {false} "
        f"of 5 harmless earthquakes, and in {raised} of 3 with 30% lost",
        flush=True,
    )


def hotel():
    """The service's own CSNN, on the cases that `benchmarks.csnn` gives to `csnn fit`."""

    def record(number):
        table = np.loadtxt(DATA / f"hotel/case{number:02}.csv", delimiter=",", skiprows=1)
        return Record.from_columns(table[:, 0], {"g": table[:, 1], "r": table[:, 2] / 100})

    channel = {"direction": "x", "unit": "m/s2"}
    channels = [{"name": "g", "level": 0, **channel}, {"name": "r", "level": 6, **channel}]
    structure = Structure(id="hotel", storeys=[{"height": 3}] * 6, channels=channels)
    predictors = commission(structure, [record(number) for number in range(1, 16)]).predictors
    found = np.concatenate([correlations(predictors, record(number)) for number in range(16, 22)])
    print(f"hotel: r {found.round(3)}, mean {found.mean():.4f} (target: within 0.002 of csnn fit)")


def palisaden():
    structure, parts = measured.palisaden(DATA)
    predictors = commission(structure, [parts[0].between(0, 600)]).predictors
    found = correlations(predictors, to_si(structure, parts[2]))
    print(f"palisaden: r {found.round(2)}, median {np.median(found):.2f} (target: 0.75)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ("planar", "measured", "drawn")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--drawn", type=int, default=10, help="buildings that OpenSees makes")
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    parts = [options.only] if options.only else parts
    if "planar" in parts:
        motions, seeds = list(recorded_motions()), options.first_seed + np.arange(4)
        shares, false = zip(*(simulated(seed, motions, 50) for seed in seeds), strict=True)
        print(f"Losses that alert: {np.mean(shares):.0%} (target: 90%)")
        print(f"Harmless earthquakes that alert: {sum(false)} of 200 (target: none)")
    if "measured" in parts:
        palisaden()
        hotel()
    if "drawn" in parts:
        for seed, building in itertools.islice(drawn_buildings(options.first_seed), options.drawn):
            three_dimensional(seed, building)


if __name__ == "__main__":
    main()
