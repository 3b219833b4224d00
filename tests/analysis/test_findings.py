"""What is called damage and what is not, on buildings whose matrices are known exactly."""

from functools import cache

import numpy as np
import pytest

from benchmarks.commissioning import commission_without_csnn
from benchmarks.planar.faults import Tower
from storeywatch.assessment.assess import assess
from storeywatch.domain.record import Record
from storeywatch.domain.results import QUIET
from storeywatch.domain.structure import Monitor, Structure
from storeywatch_models.building.prior import Prior, modal_damping
from storeywatch_models.simulation.linear import simulate

TOWER = Tower(levels=(1, 2, 3))
RATE, MASS, STIFFNESS = 100.0, 2.5e5, 4e8


@cache
def baseline_of(tower):
    return commission_without_csnn(tower.structure, [tower.record("wind", 900, 0)])


def assessed(losses, tower=TOWER, seconds=600, **monitor):
    structure = tower.structure.model_copy(update={"monitor": Monitor(**monitor)})
    return assess(structure, baseline_of(tower), tower.record("wind", seconds, 1, losses))


def damaged(found):
    return [storey for index in found.indices if index.damaged for storey in index.storeys]


@pytest.mark.parametrize(
    ("losses", "common", "storeys"),
    [
        ([0.07] * 3, 0.07, []),
        ([-0.07] * 3, -0.07, []),
        ([-0.3] * 3, -0.1, []),
        ([0.2] * 3, 0.1, [1, 2, 3]),
        ([0.78, 0.76, 0.83], 0.1, [1, 2, 3]),
        ([0.3, 0.3, 0], 0, [1, 2]),
        ([0.08, 0, 0], 0, [1]),
        ([-0.07, 0.037, -0.07], -0.07, [2]),
        ([0, -0.2, 0], 0, []),
    ],
)
def test_a_storey_is_judged_against_what_all_share(losses, common, storeys):
    found = assessed(losses)
    assert (found.common["x"], damaged(found)) == (pytest.approx(common, abs=0.015), storeys)
    assert (found.verdict == "changed") == bool(storeys)


@pytest.mark.parametrize(
    ("losses", "storeys"),
    [([0.04, 0, 0], []), ([0.07, 0.163, 0.07], [2]), ([0, 0, -0.09], []), ([-0.2, 0, 0], [])],
)
def test_a_change_that_weather_could_share_in_is_still_sized_and_judged(losses, storeys):
    found = assessed(losses)
    assert [one.index for one in found.indices] == pytest.approx(losses, abs=0.015)
    assert (damaged(found), found.verdict == "changed") == (storeys, bool(storeys))


def test_a_shared_loss_that_a_season_could_explain_is_neither_cleared_nor_called_damage():
    found = assessed([0.14] * 3)
    assert found.verdict == "cannot_tell"
    assert "may be a season" in found.reason


def test_a_storey_that_does_not_stiffen_in_the_cold_as_the_others_do_is_not_called_damaged():
    assert assessed([0, -0.1, -0.1]).verdict != "changed"


def test_a_building_that_is_far_stiffer_is_not_cleared():
    found = assessed([-0.3] * 3)
    assert found.verdict == "cannot_tell"
    assert "stiffer" in found.reason


def test_the_threshold_and_the_band_are_the_structures():
    assert damaged(assessed([0, 0.08, 0], threshold=0.1)) == []
    assert damaged(assessed([0, 0.08, 0])) == [2]
    assert assessed([0.045, 0, 0], threshold=0.03).verdict != "no_change_seen"
    assert damaged(assessed([0.07] * 3, environmental_band=0.02)) == [1, 2, 3]
    assert assessed([0.15] * 3, environmental_band=0.2).verdict == "no_change_seen"


def test_a_loss_that_a_run_dilutes_is_not_cleared():
    """With one floor sensed, the top storey hardly moves the index, but it moves the overtones."""
    tower = Tower(levels=(3,), noise=0.02)
    assert assessed(0.0, tower).verdict in QUIET
    assert assessed([0, 0, 0.22], tower).verdict != "no_change_seen"


def in_wind(stiffness, seconds, seed):
    """Accelerations, (time, degree of freedom)."""
    mass, rng = np.full(len(stiffness), MASS), np.random.default_rng(seed)
    building = Prior((), mass, stiffness, modal_damping(mass, stiffness, 0.02))
    forces = 250 * rng.standard_normal((round(seconds * RATE), len(mass)))
    return simulate(building, RATE, 0 * forces[:, 0], forces).acceleration


def between(healthy, later, lowest=1):
    """The assessment of the floors' motion `later` against that when `healthy`."""
    rng, levels = np.random.default_rng(0), range(lowest, lowest + healthy.shape[1])
    channels = [{"name": f"f{at}", "level": at, "direction": "x", "unit": "m/s2"} for at in levels]
    structure = Structure(id="b", storeys=[{"height": 3}] * levels[-1], channels=channels)

    def sensed(table):
        noisy = table + 0.1 * table.std(axis=0) * rng.standard_normal(table.shape)
        columns = {f"f{at}": column for at, column in zip(levels, noisy.T, strict=True)}
        return Record.from_columns(np.arange(len(table)) / RATE, columns)

    found = assess(structure, commission_without_csnn(structure, [sensed(healthy)]), sensed(later))
    return np.array([index.index for index in found.indices])


def chain(springs):
    return Prior.shear(np.full(len(springs), MASS), STIFFNESS * np.array(springs), 0.02).stiffness


def test_soft_soil_is_told_from_the_first_storey():
    dry, wet = (in_wind(chain([soil, 1, 1, 1, 1]), 400, soil) for soil in (4, 3))
    assert between(dry, wet, lowest=0) == pytest.approx([0] * 4, abs=0.02)


def test_torsion_at_one_edge_is_never_taken_for_softened_sway():
    def at_the_edge(loss, twist, seed):
        coupling = np.array([[1, 0.05], [0.05, 0.8**2]])
        response = in_wind(np.kron(coupling, chain([1 - loss] * 4)), 400, seed)
        return response[:, :4] + twist * response[:, 4:]

    healthy = at_the_edge(0.0, 0.4, 0)
    assert between(healthy, at_the_edge(0.0, 2.0, 1)) == pytest.approx([0] * 4, abs=0.03)
    assert between(healthy, at_the_edge(0.36, 0.4, 2)) == pytest.approx([0.36] * 4, abs=0.03)


def test_a_wall_that_cracks_at_its_base_is_found():
    def wall(cracked):
        floors, slices = 3.0 * np.arange(1, 7), np.arange(0.05, 18, 0.1)
        moments = np.maximum(floors[:, None] - slices, 0)
        rigidity = 1e11 * np.where(slices < 3, 1 - cracked, 1)
        flexibility = 0.1 * moments / rigidity @ moments.T + np.minimum.outer(floors, floors) / 8e9
        return np.linalg.inv(flexibility)

    indices = between(in_wind(wall(0), 600, 0), in_wind(wall(0.4), 400, 1))
    assert indices[0] == pytest.approx(0.36, abs=0.05)
    assert np.abs(indices[1:]).max() < 0.1
