"""A core inside moment frames: its model, its stored form, and its drift between sensors."""

from functools import cache

import numpy as np
import pytest

from benchmarks.buildings import Building, Design, Sensors
from benchmarks.commissioning import commission_without_csnn
from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.events import analyse_record
from storeywatch_models.pnode.module import Pnode
from storeywatch_models.pnode.networks import Networks

pytestmark = pytest.mark.slow
DESIGNS = {
    "three": Design(8, 0.65, "dual", eccentricity=(0.06, -0.04)),
    "pair": Design(8, 0.65, "dual", eccentricity=(0.01, 0.01), y_ratio=1.6),
}


@cache
def commissioned(pattern):
    building = Building(DESIGNS[pattern], Sensors((0, 1, 2, 4, 6, 8), pattern))
    baseline = commission_without_csnn(building.structure(), [building.ambient(600, 0)])
    return building, Baseline.from_bytes(baseline.to_bytes())


def test_the_model_has_the_modes_of_sway_and_twist_as_they_interleave():
    building, baseline = commissioned("three")
    found = baseline.model.expectation(baseline.structure).dynamics.frequencies
    assert found[:12] == pytest.approx(building.state().modes.frequencies[:12], rel=0.02)


@pytest.mark.parametrize(("pattern", "lines"), [("three", 6), ("pair", 4)])
def test_the_torch_module_has_the_stored_models_modes(pattern, lines):
    _, baseline = commissioned(pattern)
    prior = baseline.model.expectation(baseline.structure)
    assert len(prior.dynamics.building.springs) == lines
    rest = np.zeros(prior.dynamics.building.places.size)
    module = Pnode(prior, Networks(rest))
    root = module.mass.numpy() ** -0.5
    squares = np.linalg.eigvalsh(module.stiffness().detach().numpy() * np.outer(root, root))
    expected = prior.after(rest, True).dynamics.frequencies
    assert np.sqrt(squares) / (2 * np.pi) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("pattern", ["three", "pair"])
def test_every_storeys_drift_is_within_its_interval(pattern):
    building, baseline = commissioned(pattern)
    quake = building.earthquake(0.05, 1)
    rows = analyse_record(baseline.structure, baseline, quake.record).drifts_by_storey
    inside = [r.low <= quake.peak_drift([r.storey], r.direction) <= r.high for r in rows]
    assert len(inside) == 16
    assert np.mean(inside) >= 0.85


def test_a_model_stored_without_offsets_has_its_lines_where_the_plan_puts_them():
    _, baseline = commissioned("three")
    model = HealthyModel.model_validate_json(baseline.model.model_dump_json(exclude={"offsets"}))
    building = model.expectation(baseline.structure).dynamics.building
    assert building.line_map[:, -1] == pytest.approx(building.geometry.arms)
