"""Each storey's own index and finding, where an average over storeys or over time would mislead."""

import re

import numpy as np
import pytest

from benchmarks import measured_events
from benchmarks.buildings import cases
from benchmarks.commissioning import commission_without_csnn
from benchmarks.planar.faults import spoil
from benchmarks.planar.sites import Site, joined
from storeywatch.assessment.assess import assess, assess_stream
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.results import QUIET, Assessment
from storeywatch.records import read_record
from storeywatch.records.structure_file import read_structure
from storeywatch.verdict.decision import Doubt, decide
from storeywatch.verdict.findings import Findings, Leeway
from storeywatch_models.diagnosis.resolution import unchanged

FIVE = Site.uniform(5)


def commissioned(site, seconds=1200):
    return commission_without_csnn(
        site.structure(), [site.ambient(seconds, np.random.default_rng(0))]
    )


@pytest.fixture(scope="module")
def five():
    return commissioned(FIVE)


def test_ground_and_roof_sensors_clear_no_storey_that_lost_a_quarter():
    site = Site.uniform(10, levels=(0, 10))
    baseline, rng = commissioned(site), np.random.default_rng(1)
    healthy = assess(baseline.structure, baseline, site.ambient(600, rng))
    assert healthy.verdict in QUIET
    assert "could still hide" in healthy.reason
    covered = []
    for storey in (0, 1, 3, 4, 6, 8, 9):
        found = assess(baseline.structure, baseline, site.ambient(600, rng, np.eye(10)[storey] / 4))
        row = found.by_storey[storey]
        assert "no_change_seen" not in (found.verdict, row.finding)
        covered.append(row.low < 0.25 < row.high)
    assert sum(covered) >= 6


def test_a_loss_that_begins_within_a_record_is_read_whole(data):
    structure = read_structure(data / "field" / "building.yaml")
    record = read_record(data / "field" / "late-damage.csv.gz", structure)
    found = assess(structure, design_baseline(structure, csnns=False), record)
    assert found.verdict == "changed"
    assert [one.index for one in found.by_storey] == pytest.approx([0.3, 0, 0], abs=0.03)


@pytest.mark.parametrize("loss", [0.07, 0.12, 0.4])
def test_the_lookback_neither_clears_nor_dilutes_a_new_loss(five, loss):
    rng, kept = np.random.default_rng(2), {}
    record = joined(FIVE.ambient(615, rng), FIVE.ambient(600, rng, loss * np.eye(5)[1], 615))
    ends = range(660, 1201, 30)
    windows = [assess_stream(five.structure, five, record.between, t - 60, t, kept) for t in ends]
    verdicts = [one.verdict for one in windows]
    first = verdicts.index("changed")
    assert not set(verdicts[first:]) & set(QUIET)
    assert verdicts[-1] == "changed"
    assert all(one.by_storey[1].high > loss for one in windows[first:])


@pytest.mark.parametrize("shaken", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_loss_of_one_edge_frame_is_sized_as_the_storeys(shaken):
    building, damage = cases.ECCENTRIC, cases.EAST_FRAME
    baseline = commission_without_csnn(building.structure(), [building.ambient(1200, 0)])
    record = (
        building.earthquake(0.1, 1, damage).record if shaken else building.ambient(300, 1, damage)
    )
    found = assess(baseline.structure, baseline, record)
    [row] = [one for one in found.by_storey if one.finding == "changed"]
    truth = building.state(damage).index([2], "y")
    assert (row.storey, row.direction, row.side) == (2, "y", "high")
    assert row.index == pytest.approx(truth, abs=0.03)
    assert row.low < truth < row.high


def test_a_doubt_withholds_the_quiet_verdict_of_its_storeys_and_of_the_building(five):
    healthy = five.model.healthy(five.structure, five.structure.motion_channels)
    findings = Findings(unchanged(healthy), 0.05, Leeway(0.16, 0.1, 0.16))
    assert decide(findings, []).verdict == "no_change_seen"
    decision = decide(findings, [Doubt("a doubt", "x", (2,))])
    assert (decision.verdict, decision.reason) == ("cannot_tell", "a doubt")
    assert [finding == "cannot_tell" for finding in decision.findings] == [0, 1, 0, 0, 0]


def test_a_result_with_no_verdict_is_no_all_clear():
    assert Assessment.model_validate_json('{"status": "assessed"}').verdict == "cannot_tell"


def test_a_sensor_that_reads_a_hundred_times_too_much_is_sized_and_clears_no_storey(five):
    record = spoil(FIVE.ambient(300, np.random.default_rng(3)), "gain 100", "x3")
    found = assess(five.structure, five, record)
    [fault] = found.sensor_faults
    assert float(re.search(r"reads (\S+) times", fault.detail)[1]) == pytest.approx(100, rel=0.1)
    assert (
        found.verdict == found.by_storey[2].finding == found.by_storey[3].finding == "cannot_tell"
    )


def test_no_sensor_of_a_building_that_yields_is_blamed(data):
    """The peak at 17.6 Hz is its second mode: it falls to 10.5 Hz with the damage."""
    structure, record = measured_events.edefense(data)
    baseline = commission_without_csnn(structure, [record.between(0, 72)])
    prior = baseline.model.expectation(structure)
    assert prior.frequencies[prior.modelled[:2]] == pytest.approx([3.7, 17.6], rel=0.03)
    assert baseline.sensor_faults == ()
    assert "'floor1' (skew)" in baseline.notes[0]  # Its phase does slip by 25 ms, 57 s in.
    for span in ((72, 160), (160, np.inf)):
        found = assess(structure, baseline, record.between(*span))
        assert (found.verdict, found.sensor_faults) == ("changed", [])


def test_an_explanation_gives_the_figures_of_the_table_and_no_weather_beside_a_loss(five):
    record = FIVE.ambient(300, np.random.default_rng(4), [0.72, 0.05, 0.45, 0.05, 0.05])
    found = assess(five.structure, five, record)
    assert found.explanations[0].storeys == [1, 3]
    for one in found.explanations:
        assert "weather" not in one.detail
        for storey in (1, 3):
            figures = re.findall(rf"Storey {storey} in x is about (\d+%) softer", one.detail)
            assert figures == [f"{found.by_storey[storey - 1].index:.0%}"]


@pytest.mark.slow
def test_a_crack_that_opens_and_closes_in_wind_bends_its_storeys_curve():
    rng = np.random.default_rng(5)
    baseline = commission_without_csnn(FIVE.structure(), [FIVE.cracked(600, rng)])
    found = assess(baseline.structure, baseline, FIVE.cracked(600, rng, storey=2, loss=0.3))
    assert (found.estimator, found.verdict) == ("pnode_neural", "changed")
    assert [one.curve.is_bent for one in found.by_storey] == [0, 1, 0, 0, 0]
    curve = found.by_storey[1].curve
    closed, opened = (curve.force[end] / curve.healthy_force[end] for end in (0, -1))
    assert closed - opened == pytest.approx(0.3, abs=0.1)


def test_a_linear_building_is_not_called_nonlinear(five):
    rng = np.random.default_rng(6)
    for losses in rng.uniform(0, 0.4, (12, 5)) * (rng.random((12, 5)) < 0.2):
        found = assess(five.structure, five, FIVE.in_gusts(120, rng, losses))
        assert found.estimator == "pnode_linear"
