"""Buildings, sensors and damage drawn at random, for the survey."""

import numpy as np

from benchmarks.buildings import Building, Damage, Design, Sensors

PERIOD_PER_STOREY = {"frame": (0.07, 0.15), "dual": (0.055, 0.11), "wall": (0.045, 0.08)}
"""s, around the rule of thumb of 0.1 s a storey. Walls are stiffer."""
LAYOUTS = ("roof", "few floors", "every floor")


def _between(rng, low, high):
    """Short enough to be copied from a printed case."""
    return round(float(rng.uniform(low, high)), 3)


def _one_of(rng, *choices):
    return choices[rng.integers(len(choices))]


def draw_design(rng):
    storeys = round(np.exp(rng.uniform(np.log(2), np.log(40))))
    system = _one_of(rng, "frame", "frame", "wall", "dual")
    soil = _between(rng, 0.1, 0.6) if rng.random() < 0.3 else 0.0
    close, depth = rng.random() < 0.25, round(rng.uniform(14, 24) + 0.3 * storeys)
    height = _between(rng, 2.9, 3.8)
    return Design(
        storeys=storeys,
        period=round(storeys * rng.uniform(*PERIOD_PER_STOREY[system]) * (1 + soil) ** 0.5, 3),
        system=system,
        plan=(depth if close else round(depth * rng.uniform(1, 2.2)), depth),
        height=height,
        first_height=round(height * _one_of(rng, 1, 1, 1.3), 3),
        beams=_one_of(rng, 0.5, 1, 2, 20) if system == "frame" else 1,
        y_ratio=_between(rng, 0.96, 1.04) if close else _between(rng, 0.6, 1.7),
        taper=_between(rng, 0.4, 1),
        irregularity=_between(rng, 0.02, 0.15),
        eccentricity=(_between(rng, -0.1, 0.1), _between(rng, -0.1, 0.1)),
        imbalance=_between(rng, -0.15, 0.15),
        soil=soil,
        damping=_between(rng, 0.01, 0.04),
        seed=int(rng.integers(10_000)),
    )


def draw_sensors(rng, storeys):
    layout = _one_of(rng, "roof", "few floors", "few floors", "every floor", "every floor")
    step = {"roof": storeys, "few floors": max(2, storeys // int(rng.integers(2, 7)))}.get(
        layout, 1
    )
    ground = (0,) if rng.random() < (0.3 if layout == "roof" else 0.75) else ()
    rate = _one_of(rng, 50, 100, 100, 200, 250)

    def tones(chance):
        """From 5 Hz to the logger's limit."""
        count = rng.integers(1, 4) if rng.random() < chance else 0
        return tuple(round(5 * (0.08 * rate) ** rng.random(), 2) for _ in range(count))

    return Sensors(
        levels=(*ground, *range(storeys, 0, -step)[::-1]),
        pattern=_one_of(rng, "pair", "corner", "three", "three"),
        positions=bool(rng.random() < 0.65),
        masses=bool(rng.random() < 0.4),
        rate=rate,
        noise=_one_of(rng, 1e-5, 3e-5, 1e-4, 2e-4),
        gain_error=_one_of(rng, 0.005, 0.01, 0.02),
        drift=_one_of(rng, 0.0, 1e-3, 1e-2),
        machinery=tones(0.5),
        local_modes=tuple(10 + tone / 2 for tone in tones(0.25)[:1]),
        clutter=_one_of(rng, 2e-4, 5e-4, 1.5e-3),
        seed=int(rng.integers(10_000)),
    )


def draw_building(rng):
    design = draw_design(rng)
    return Building(design, draw_sensors(rng, design.storeys))


def draw_damage(rng, design):
    """Members lose 20 to 70%, and most often little, which is the hardest to see.

    In a frame, the storey loses less than its members do.
    """
    own = {"frame": ("edge", "beams"), "wall": ("edge", "hinge"), "dual": ("hinge",)}
    kind = _one_of(rng, "storey", "storey", *own[design.system])
    highest = max(1, design.storeys // 4) if kind == "hinge" else design.storeys
    least = 0.2 if kind in ("storey", "hinge") else 0.4
    return Damage(
        kind=kind,
        storey=int(rng.integers(highest)) + 1,
        loss=round(least + (0.7 - least) * rng.random() ** 2, 3),
        directions=_one_of(rng, "x", "y") if kind == "edge" else _one_of(rng, "x", "y", "xy"),
        side=_one_of(rng, "low", "high") if kind == "edge" else None,
    )


def layout_of(building):
    """One of LAYOUTS."""
    floors = len(set(building.sensors.levels) - {0})
    return LAYOUTS[0 if floors == 1 else 2 if floors == building.design.storeys else 1]
