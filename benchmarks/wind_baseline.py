"""What the CSNNs of a baseline from wind can do: predict, stand in, and judge a first earthquake.

python -m benchmarks.wind_baseline
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks import DATA, measured
from benchmarks.buildings import Building, Damage, Design, Sensors
from benchmarks.planar.sites import Site
from benchmarks.residual import RATE, WEATHER, earthquake, recorded_motions
from storeywatch.commissioning.commission import commission
from storeywatch.domain.record import to_si
from storeywatch.ingest.alignment import align
from storeywatch.prediction.predictors import Status
from storeywatch.prediction.whole_record import predict_record, stand_in

SITE = Site.uniform(6, noise=0.05, levels=tuple(range(7)))
PEAK = 0.981
"""m/s²: 0.1 g."""
BUILDINGS = {
    "Frame, every level": Building(Design(4, 0.5), Sensors((0, 1, 2, 3, 4), "pair", masses=True)),
    "Frame that twists, three levels": Building(
        Design(6, 0.7, eccentricity=(0.1, 0.06)), Sensors((0, 3, 6))
    ),
    "Walls on soil, three levels": Building(
        Design(8, 0.6, "wall", soil=0.2), Sensors((0, 4, 8), "pair")
    ),
}


def correlation(record, channel, predicted):
    return np.corrcoef(align(record.channels[channel], predicted.time), predicted.values)[0, 1]


def correlations(predictors, record):
    predicted = predict_record(predictors, record).channels
    return np.array([correlation(record, name, series) for name, series in predicted.items()])


def alerts(predictors, record):
    for predictor in predictors:
        own = record.channels[predictor.channel]
        inputs = np.column_stack([record.channels[name].values for name in predictor.inputs])
        found = predictor.advance(predictor.start(), own.time, inputs, own.values)
        if Status.EXCEEDED in found.status:
            return True
    return False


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
    quake = in_wind(earthquake(PEAK, rng), rng, weather(rng))
    names = [predictor.channel for predictor in predictors]
    stood = [correlation(quake, name, stand_in(predictors, quake, name)) for name in names]
    print(f"  stand-ins in an earthquake: {np.round(stood, 3)}")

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


def three_dimensional(name, building, records):
    """A building that OpenSees made: it twists, bends, and softens by 10% while it shakes."""
    structure, rng = building.structure(), np.random.default_rng(0)
    baseline = commission(structure, [building.ambient(600, 0)])
    predictors, storeys = baseline.predictors, building.design.storeys
    found = correlations(predictors, to_si(structure, building.ambient(120, 1)))
    print(f"{name}: r in wind from {found.min():.2f}, median {np.median(found):.2f}")

    def alerted(seed, damage):
        quake = building.earthquake(0.1, seed, damage, weather(rng), softening=0.1)
        return alerts(predictors, to_si(structure, quake.record))

    false = sum(alerted(seed, None) for seed in range(records))
    raised = [alerted(n, Damage("storey", 1 + n % storeys, 0.3)) for n in range(records)]
    print(f"  of {records} earthquakes, alerts: {false} harmless, {sum(raised)} with 30% lost")
    for note in baseline.notes:
        print(f"  {note}", flush=True)


def palisaden():
    structure, parts = measured.palisaden(DATA)
    predictors = commission(structure, [parts[0].between(0, 600)]).predictors
    found = correlations(predictors, to_si(structure, parts[2]))
    print(f"palisaden: r {found.round(2)}, median {np.median(found):.2f} (target: 0.75)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--buildings", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=0)
    options, motions = parser.parse_args(), list(recorded_motions())
    seeds = options.first_seed + np.arange(options.buildings)
    shares, false = zip(*(simulated(seed, motions, 50) for seed in seeds), strict=True)
    print(f"Losses that alert: {np.mean(shares):.0%} (target: 90%)")
    print(f"Harmless earthquakes that alert: {sum(false)} of {50 * len(seeds)} (target: none)")
    palisaden()
    for name, building in BUILDINGS.items():
        three_dimensional(name, building, 12)


if __name__ == "__main__":
    main()
