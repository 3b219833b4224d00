"""Baselines that `storeywatch commission` and `design_baseline` wrote at 6d1646d.

"wind" and "sparse" learnt 20 minutes of ambient vibration, "earthquake" one of 0.1 g, and "design"
nothing. The files must never be written again by later code.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

from benchmarks.buildings import Building, Damage, Design, Sensors
from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.planar.sites import damaged_in, indices_of
from storeywatch.assessment.assess import assess
from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.commission import summarise
from storeywatch.prediction.whole_record import predict_record
from storeywatch_models.simulation.linear import synthetic_earthquake

IDS = {"wind": "6d5d2377", "sparse": "cf6fb1ea", "earthquake": "cd1c44fa", "design": "0dbb7e6f"}
DESIGN = Design(storeys=3, period=0.35, beams=20, eccentricity=(0, 0), y_ratio=1.5)
EVERY_LEVEL = Building(DESIGN, Sensors((0, 1, 2, 3), "pair", positions=False, masses=True))
SPARSE = Building(DESIGN, Sensors((1, 3), "pair", positions=False))
DAMAGE = Damage("storey", storey=1, loss=0.3, directions="x")


def stored(name):
    return Baseline.from_bytes((Path(__file__).parent / f"baselines/{name}.baseline").read_bytes())


@pytest.mark.parametrize("name", IDS)
def test_it_opens_and_keeps_its_id(name):
    baseline = stored(name)
    assert baseline.id == Baseline.from_bytes(baseline.to_bytes()).id == IDS[name]
    first = summarise(baseline).directions["x"].frequencies[0]
    assert first == pytest.approx(3.195 if name == "design" else 1 / DESIGN.period, rel=0.005)


@pytest.mark.parametrize(
    ("name", "excitation"),
    [*product(["wind", "earthquake"], repeat=2), ("sparse", "wind")],
)
@pytest.mark.parametrize("damage", [None, DAMAGE], ids=["healthy", "damaged"])
def test_it_tells_a_damaged_storey_from_a_healthy_building(name, excitation, damage):
    building = SPARSE if name == "sparse" else EVERY_LEVEL
    if excitation == "wind":
        record = building.ambient(600, 1, damage)
    else:
        record = building.earthquake(0.05, 1, damage).record
    found = assess(building.structure(), stored(name), record)
    assert found.sensor_faults == []
    assert damaged_in(found) == ([[1]] if damage else [])
    assert indices_of(found)[0] == pytest.approx(building.state(damage).index([1], "x"), abs=0.06)


def test_a_design_baseline_finds_a_loss():
    ground = synthetic_earthquake(100, 40, 1.0, np.random.default_rng(0))
    found = assess(shear_structure(3), stored("design"), shaken([0, 0.25, 0], ground, noise=0.02))
    assert indices_of(found) == pytest.approx([0, 0.25, 0], abs=0.02)
    assert damaged_in(found) == [[2]]


def test_its_networks_predict_an_earthquake():
    record = EVERY_LEVEL.earthquake(0.05, 1).record
    predicted = predict_record(stored("earthquake").predictors, record).channels["x3"]
    measured = record.channels["x3"].between(predicted.time[0], np.inf)
    assert np.corrcoef(predicted.values, measured.values)[0, 1] > 0.95
