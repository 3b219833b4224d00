"""The survey counts each kind of wrong answer."""

import pytest

from benchmarks.buildings import cases
from benchmarks.survey import judge, survey
from storeywatch.domain.results import Assessment, StoreyState

HEALTHY = cases.SIX_STOREYS.state(weather=0.05)
DAMAGED = cases.SIX_STOREYS.state(cases.THIRD_STOREY)


def result(verdict, storey, index, finding):
    row = StoreyState(
        storey=storey,
        direction="x",
        index=index,
        low=index - 0.02,
        high=index + 0.02,
        finding=finding,
    )
    return Assessment(status="assessed", verdict=verdict, by_storey=[row])


@pytest.mark.parametrize(
    ("state", "found", "failure", "covered"),
    [
        (HEALTHY, ("no_change_seen", 3, 0.05, "no_change_seen"), None, True),
        (HEALTHY, ("changed", 3, 0.2, "changed"), "healthy, but changed", False),
        (DAMAGED, ("changed", 3, 0.28, "changed"), None, True),
        (DAMAGED, ("changed", 5, 0.28, "changed"), "wrong storey named", False),
        (DAMAGED, ("no_change_seen", 1, 0.0, "no_change_seen"), "20% lost, but cleared", True),
        (DAMAGED, ("cannot_tell", 3, 0.0, "no_change_seen"), "20% lost, but cleared", False),
    ],
)
def test_a_result_is_judged_against_the_truth(state, found, failure, covered):
    trial = judge("ambient", state, result(*found))
    assert trial.failures == ((failure,) if failure else ())
    assert trial.covered == (covered,)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [5126, 5176, 5270])
def test_a_ghost_mode_or_an_odd_last_block_is_no_loss(seed):
    healthy, _ = survey(seed).trials
    assert healthy.verdict != "changed"


@pytest.mark.slow
@pytest.mark.parametrize("seed", [6146, 7024, 7200, 7299])
def test_a_loss_in_a_core_beside_frames_is_within_its_interval(seed):
    _, damaged = survey(seed).trials
    assert damaged.truth == "lost 20% or more"
    assert not damaged.failures
    assert all(damaged.damaged)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [7036, 8159, 10070])
def test_a_heavy_loss_is_sized_and_no_stiffer_storey_is_named_with_it(seed):
    _, damaged = survey(seed).trials
    assert not damaged.failures
    assert damaged.named
    assert all(damaged.damaged)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [7059, 7080, 7090, 8040, 8076, 8104])
def test_a_sound_storey_is_not_named_with_the_one_beside_it(seed):
    _, damaged = survey(seed).trials
    assert damaged.verdict == "changed"
    assert not damaged.failures


@pytest.mark.slow
@pytest.mark.parametrize("seed", [7032, 7218])
def test_a_tall_frame_whose_columns_stretch_is_cleared_and_its_loss_is_sized(seed):
    healthy, damaged = survey(seed).trials
    assert healthy.verdict == "no_change_seen"
    assert damaged.named
    assert all(damaged.damaged)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [7133, 7146, 7264])
def test_the_mixing_of_close_modes_hides_no_loss(seed):
    healthy, damaged = survey(seed).trials
    assert healthy.verdict != "changed"
    assert damaged.verdict == "changed"


@pytest.mark.slow
@pytest.mark.parametrize("seed", [9001, 9211, 11144])
def test_a_storey_is_not_cleared_as_a_frame_while_the_modes_allow_walls(seed):
    _, damaged = survey(seed).trials
    assert damaged.truth == "lost 20% or more"
    assert not damaged.failures


@pytest.mark.slow
def test_the_modes_of_slabs_blame_no_sound_sensor():
    _, damaged = survey(9006).trials
    assert not damaged.failures


@pytest.mark.slow
def test_a_gain_that_commissioning_measured_roughly_blames_no_sound_sensor():
    healthy, _ = survey(8067).trials
    assert not healthy.failures


@pytest.mark.slow
@pytest.mark.parametrize("seed", [6072, 6075])
def test_a_loss_that_looks_like_weather_from_the_roof_is_not_cleared(seed):
    _, damaged = survey(seed).trials
    assert damaged.truth == "lost 20% or more"
    assert "20% lost, but cleared" not in damaged.failures
