"""Damage indices of simulated buildings whose excitation nobody measures."""

import time
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import DATA
from benchmarks.commissioning import commission_without_csnn
from benchmarks.planar.shake_table import FINE, recorded
from benchmarks.planar.sites import Site, damaged_in, indices_of, joined
from benchmarks.pnode import EARTHQUAKES, spread
from storeywatch.assessment.assess import LOOKBACK, assess, assess_window
from storeywatch.commissioning.commission import commission, design_baseline
from storeywatch.domain.record import Record
from storeywatch.prediction.predictors import Status
from storeywatch_models.simulation.linear import simulate

SEEDS = range(8)
HEALTHY = 600
"""s of each commissioning record, unless a row says otherwise."""
IASC_MASS = np.array([3452.4, 2652.4, 2652.4, 1809.9])
IASC = {
    "x": Site(IASC_MASS, np.full(4, 106.6e6), damping=0.01, rate=250.0),
    "y": Site(IASC_MASS, np.full(4, 67.9e6), damping=0.01, rate=250.0, direction="y"),
}
PATTERNS = {
    1: {"x": (0.4524, 0, 0, 0), "y": (0.7103, 0, 0, 0)},
    2: {"x": (0.4524, 0, 0.4524, 0), "y": (0.7103, 0, 0.7103, 0)},
    3: {"x": (0, 0, 0, 0), "y": (0.1776, 0, 0, 0)},
    4: {"x": (0, 0, 0.1131, 0), "y": (0.1776, 0, 0, 0)},
    6: {"x": (0, 0, 0, 0), "y": (0.0592, 0, 0, 0)},
}


def _both_ways(sites, seconds, rng, losses=None):
    records = [
        site.ambient(seconds, rng, losses[site.direction] if losses else 0) for site in sites
    ]
    return Record({name: one for record in records for name, one in record.channels.items()})


def _truth(losses, assessment):
    """For each index, the loss of its storeys in series; they are equally stiff."""
    left = 1 - np.asarray(losses)
    return [1 - 1 / np.mean(1 / left[np.array(one.storeys) - 1]) for one in assessment.indices]


def iasc():
    structure = IASC["x"].structure(channels=IASC["x"].channels() + IASC["y"].channels())
    errors = {pattern: [] for pattern in PATTERNS}
    for rng in map(np.random.default_rng, SEEDS):
        baseline = commission_without_csnn(structure, [_both_ways(IASC.values(), 120, rng)])
        for pattern, losses in PATTERNS.items():
            found = assess(structure, baseline, _both_ways(IASC.values(), 120, rng, losses))
            errors[pattern].append(
                max(np.abs(indices_of(found, d) - losses[d]).max() for d in "xy")
            )
    for pattern, worst in errors.items():
        yield f"IASC-ASCE pattern {pattern}, x and y, 120 s, 10% noise", spread(worst), "0.01"


def ambient():
    def wind(site, seconds, rng, losses):
        return site.ambient(seconds, rng, losses)

    cases = (
        ("6 storeys, ambient, 5 minutes, 10% noise", None, wind, "0.015"),
        ("The same, sensors on floors 2, 4 and 6", (2, 4, 6), wind, "0.015"),
        ("The same on every floor, in gusts that all floors share", None, Site.in_gusts, ""),
        ("The same, moved by the soil, with no ground sensor", None, Site.on_soil, ""),
    )
    for case, levels, excite, target in cases:
        site, errors = Site.uniform(6, levels=levels), []
        structure = site.structure(masses=False)
        for seed in SEEDS:
            rng, losses = np.random.default_rng(seed), 0.2 * np.eye(6)[seed % 6]
            baseline = commission_without_csnn(structure, [excite(site, HEALTHY, rng, 0)])
            found = assess(structure, baseline, excite(site, 300, rng, losses))
            errors.append(np.abs(indices_of(found) - _truth(losses, found)).max())
        yield case, spread(errors), target


def _residual_alerts(baseline, record):
    ground = record.channels["x0"]
    statuses = [
        one.advance(
            one.start(), ground.time, ground.values[:, None], record.channels[one.channel].values
        ).status
        for one in baseline.predictors
    ]
    assert statuses, "no channel has a CSNN"
    return bool(np.any(np.array(statuses) == Status.EXCEEDED))


def first_earthquake():
    site = Site.uniform(6, levels=tuple(range(7)))
    structure, errors, damaged, residual = site.structure(), [], 0, 0
    for seed in SEEDS:
        rng, losses = np.random.default_rng(seed), 0.2 * np.eye(6)[seed % 6]
        baseline = commission(structure, [site.ambient(1800, rng)])
        ground = recorded(DATA, EARTHQUAKES[seed % 4])[:: round(FINE / site.rate)]
        shaken = replace(site, noise=0.05).shaken
        found = assess(structure, baseline, shaken(ground, rng, losses))
        errors.append(np.abs(indices_of(found) - losses).max())
        unharmed = shaken(ground, rng)
        damaged += bool(damaged_in(assess(structure, baseline, unharmed)))
        residual += _residual_alerts(baseline, unharmed)
    yield "Commissioned on 30 ambient minutes; first earthquake, 20% lost", spread(errors), "0.03"
    yield "The same, undamaged", f"{damaged} damage and {residual} residual alerts", "none"


def ambient_intervals(trials=200):
    """Random losses, noise and lengths; a new baseline for every tenth trial."""
    rng, inside, widths = np.random.default_rng(0), [], []
    for trial in range(trials):
        if trial % 10 == 0:
            levels = (2, 4, 6) if trial % 40 == 0 else None
            site = Site.uniform(6, levels=levels, noise=rng.uniform(0.02, 0.3))
            structure = site.structure(masses=False)
            baseline = commission(structure, [site.ambient(HEALTHY, rng)])
        losses = rng.uniform(0, 0.4, 6) * (rng.random(6) < 0.25)
        found = assess(structure, baseline, site.ambient(rng.uniform(30, 600), rng, losses))
        assert found.status == "assessed", found.reason
        for one, truth in zip(found.indices, _truth(losses, found), strict=True):
            inside.append(one.low <= truth <= one.high)
            widths.append(one.high - one.low)
    covered = f"{np.mean(inside):.1%}; median width {np.median(widths):.4f}"
    yield f"Intervals that hold the truth, {trials} ambient trials", covered, "90 to 99%"


def _stream(site, structure, baseline, rng, start, minutes, losses):
    """The assessment of every window, while all frequencies swing by 3.5% over the day."""
    every, state, recent = structure.monitor.every, None, []
    for end in np.arange(start - LOOKBACK, start + 60 * minutes, every) + every:
        stiffness = (1 + 0.035 * np.sin(2 * np.pi * end / 86_400)) ** 2
        building = site.building(1 - stiffness * (1 - losses * (end > start)))
        forces = site.wind(every, rng)[: round(every * site.rate) + 1]
        ground = np.zeros(len(forces))
        response = simulate(building, site.rate, ground, forces, state)
        state = response.final_state
        part = site.measure(response, ground, rng, end - every).between(-np.inf, end - 1e-3)
        recent = [*recent, part][-round(LOOKBACK / every) :]
        if end > start:
            yield assess_window(structure, baseline, joined(*recent), end - 60, end)


def day():
    site, rng = Site.uniform(6), np.random.default_rng(0)
    structure = site.structure()
    baseline = commission(structure, [site.ambient(1800, rng)])
    windows = list(_stream(site, structure, baseline, rng, 0, 24 * 60, np.zeros(6)))
    assessed = sum(window.status == "assessed" for window in windows)
    damaged = sum(bool(damaged_in(window)) for window in windows)
    shown = f"{assessed} of {len(windows)} windows assessed; {damaged} with damage"
    yield "24 healthy hours, frequencies swinging by ±3.5%", shown, "no alert"
    delays = []
    for number in range(12):
        start, storey = 21_600 * (number % 4), number % 6
        stream = _stream(site, structure, baseline, rng, start, 15, 0.1 * np.eye(6)[storey])
        seen = np.array([damaged_in(window) == [[storey + 1]] for window in stream])
        running = np.flatnonzero(seen[1:] & seen[:-1])
        delays.append((running[0] + 2) / 2 if len(running) else np.inf)
    shown = f"{np.median(delays):.1f} minutes (worst {max(delays):.1f})"
    yield "A 10% loss on top: two windows running name its storey alone", shown, "15 minutes"


def ambient_speed():
    for storeys in (5, 30):
        x = Site.uniform(storeys, rate=200.0, levels=tuple(range(storeys + 1)))
        sites = (x, replace(x, direction="y"))
        storey = {"height": 3, "mass": x.mass[0], "stiffness": dict.fromkeys("xy", x.stiffness[0])}
        channels = [channel for site in sites for channel in site.channels()]
        structure = x.structure(storeys=[storey] * storeys, channels=channels)
        baseline = design_baseline(structure)
        record = _both_ways(sites, LOOKBACK, np.random.default_rng(0))
        with threadpool_limits(1):
            for _ in range(2):
                began = time.process_time()
                indices_of(assess_window(structure, baseline, record, LOOKBACK - 60, LOOKBACK))
        case = f"One ambient refit: {storeys} storeys, x and y, 10 minutes at 200 Hz"
        yield case, f"{time.process_time() - began:.2f} s", ""


PARTS = (iasc, ambient, first_earthquake, ambient_intervals, day, ambient_speed)
