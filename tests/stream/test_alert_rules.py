import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.alerts.rules import AlertRules, Memory
from storeywatch.assessment.rollups import Rollup
from storeywatch.domain.alert import Remark
from storeywatch.domain.event import Drift, Event
from storeywatch.domain.jobs import WindowJob
from storeywatch.domain.results import Assessment, SensorFault, StoreyIndex


def assessment(end, losses, width=0.01, faults=()):
    faults = [SensorFault(channel=name, kind="dead") for name in faults]
    if losses is None:
        return Assessment(status="cannot_tell", reason="quiet", end=end, sensor_faults=faults)
    indices = [
        StoreyIndex(
            storeys=[storey],
            direction="x",
            index=loss,
            low=loss - width,
            high=loss + width,
            damaged=loss - width > 0.05,
        )
        for storey, loss in enumerate(losses, 1)
    ]
    return Assessment(status="assessed", end=end, indices=indices, sensor_faults=faults)


@pytest.fixture
def rules():
    return AlertRules(shear_structure(), Memory(), [])


def see(rules, end, losses, width=0.01, faults=(), **flags):
    """The notifications that one window causes."""
    rules.assessed(assessment(end, losses, width, faults), WindowJob(0, end - 60, end, 0, **flags))
    return told(rules)


def told(rules):
    alerts = [change.alert for change in rules.drain() if change.notification]
    return [(a.kind, a.state, a.storeys or a.channels) for a in alerts]


def fire(rules):
    see(rules, 300, [0, 0.2, 0])
    assert see(rules, 330, [0, 0.2, 0]) == [("damage", "firing", [2])]


def test_one_odd_window_raises_nothing_and_two_running_raise_one_incident(rules):
    for end, losses in [(30, [0.2, 0, 0]), (60, [0, 0, 0]), (90, [0.2, 0, 0]), (120, [0, 0, 0.2])]:
        assert not see(rules, end, losses)
    fire(rules)
    assert not see(rules, 360, [0, 0.22, 0.2])
    assert see(rules, 390, [0, 0.22, 0.2]) == [("damage", "firing", [2, 3])]


def test_the_last_window_before_silence_needs_no_second(rules):
    assert see(rules, 30, [0.2, 0, 0], closing=True) == [("damage", "firing", [1])]


def test_a_loss_is_unconfirmed_until_it_is_seen_after_the_shaking(rules):
    confirmed = []
    for end, shaking in [(30, True), (60, True), (90, False)]:
        rules.assessed(assessment(end, [0.2, 0, 0]), WindowJob(0, 0, end, 0, shaking=shaking))
        confirmed += [change.alert.confirmed for change in rules.drain()]
    assert confirmed == [False, True]


@pytest.mark.parametrize(
    "no_evidence",
    [
        {"losses": None},
        {"losses": [0, 0.02, 0], "width": 0.3},
        {"losses": [0, 0.045, 0]},
        {"losses": [0]},
        {"losses": [0, 0, 0], "backfill": True},
    ],
)
def test_damage_resolves_only_on_evidence_of_recovery(rules, no_evidence):
    fire(rules)
    for end in (360, 390, 420):
        assert not see(rules, end, **no_evidence)
    assert not see(rules, 450, [0, 0, 0])
    assert see(rules, 480, [0, 0, 0]) == [("damage", "resolved", [2])]


def test_healthy_windows_from_before_the_loss_resolve_nothing(rules):
    fire(rules)
    assert not see(rules, 240, [0, 0, 0]) + see(rules, 270, [0, 0, 0])


def test_faulty_sensors_are_one_incident_with_hysteresis(rules):
    assert not see(rules, 30, None, faults=["f1", "f2"])
    assert see(rules, 60, None, faults=["f1", "f2"]) == [("sensor", "firing", ["f1", "f2"])]
    assert not see(rules, 90, None) + see(rules, 120, None, faults=["f1"]) + see(rules, 150, None)
    assert see(rules, 180, None) == [("sensor", "resolved", ["f1"])]


def test_a_faulty_sensor_raises_no_residual_alert(rules):
    see(rules, 30, None, faults=["f1"], closing=True)
    rules.exceeded({"f1": (40.0, 41.0)}, None)
    assert not told(rules)
    rules.exceeded({"f2": (42.0, 43.0)}, None)
    rules.exceeded({"f3": (44.0, 45.0)}, None)
    rules.passed(500.0)
    assert told(rules) == [("residual", "firing", ["f2"]), ("residual", "resolved", ["f2", "f3"])]


def test_a_drift_alert_stays_until_a_person_closes_it_and_does_not_come_back(rules):
    drift = Drift(storeys=[1], direction="x", peak_ratio=0.02, limit=0.005, exceeded=True)
    event = Event(id="quake", start=0, end=60, verdict="inspect", drifts=[drift])
    rules.analysed(event)
    [change] = rules.drain()
    assert not see(rules, 300, [0, 0, 0]) + see(rules, 330, [0, 0, 0])
    rules.close(change.alert.id, Remark(by="engineer", time=400))
    rules.analysed(event)
    [closing] = rules.drain()
    assert (closing.alert.closed.by, closing.follows) == ("engineer", change.notification)


def test_a_rollup_keeps_the_mean_the_extremes_and_what_could_not_be_told():
    rollup = Rollup(start=0, end=3600)
    for losses in ([0.0], None, [0.3], [0.0]):
        rollup = rollup.including(assessment(30, losses))
    [index] = rollup.indices
    assert (index.index, index.least, index.greatest) == pytest.approx((0.1, 0.0, 0.3))
    assert (index.damaged, rollup.assessed, rollup.cannot_tell) == (True, 3, 1)
