"""`storeywatch plan`, against what the estimator then sees."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.planar.buildings import shaken, shear_structure
from storeywatch.assessment.assess import assess
from storeywatch.cli.main import create_app
from storeywatch.commissioning.commission import commission
from storeywatch.commissioning.plan import plan
from storeywatch.domain.record import Record, Series

RATE, TRAFFIC, NOISE = 100.0, 5e-6, 4e-6


def sensed(levels, storeys=8):
    whole = shear_structure(storeys)
    return whole.model_copy(update={"channels": tuple(whole.channels[n] for n in levels)})


def still_day(structure, losses, seed):
    rng, rows = np.random.default_rng(seed), int(600 * RATE)
    record = shaken(losses, rng.normal(0, TRAFFIC * np.sqrt(RATE / 2), rows), RATE)
    series = {channel.name: record.channels[channel.name] for channel in structure.channels}
    noise = NOISE * np.sqrt(RATE / 2) * rng.standard_normal((len(series), rows))
    pairs = zip(series.items(), noise, strict=True)
    return Record({name: Series(one.time, one.values + own) for (name, one), own in pairs})


def test_a_planned_loss_shows_and_half_of_it_does_not():
    structure = sensed([3, 6, 8])
    planned = [one.smallest_loss for one in plan(structure, NOISE, 0, 1, None).listed.storeys]
    baseline = commission(structure, [still_day(structure, np.zeros(8), 0)])
    advised = [one.loss for one in baseline.review.smallest_losses]
    assert np.mean(planned) == pytest.approx(np.mean(advised), rel=0.35)
    for storey in (1, 4, 6):
        loss = planned[storey] * np.eye(8)[storey]
        small, large = (
            assess(structure, baseline, still_day(structure, k * loss, storey)) for k in (0.5, 1.6)
        )
        assert (small.verdict != "changed", large.verdict) == (True, "changed")


def test_more_and_quieter_sensors_see_more_and_drift_needs_the_ground():
    few, many, noisy = (
        plan(sensed(levels), noise, 5, 1, None).listed.storeys
        for levels, noise in (([4, 8], 1e-4), (range(9), 1e-4), (range(9), 10.0))
    )
    assert sum(one.smallest_loss for one in many) < sum(one.smallest_loss for one in few)
    assert {one.drift_error for one in few} == {one.smallest_loss for one in noisy} == {None}
    assert many[0].drift_error < 0.05


def test_a_building_with_no_sensors_gets_places_and_none_that_gains_nothing(tmp_path):
    (tmp_path / "a.yaml").write_text("id: a\nstoreys: [{height: 3}, {height: 3}, {height: 3}]")
    words = ["plan", str(tmp_path / "a.yaml"), "--sensors", "20"]
    found = json.loads(CliRunner().invoke(create_app(), [*words, "--json"]).stdout)
    places = [(one["direction"], one["level"]) for one in found["best"]["sensors"]]
    assert found["listed"] is None
    assert places[:2] == [("x", 3), ("y", 3)]
    assert sorted(places) == [(way, level) for way in "xy" for level in range(4)]
    assert "would gain nothing" in CliRunner().invoke(create_app(), words).stdout
