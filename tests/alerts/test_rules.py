"""Each rule, given findings directly."""

import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.alert import Remark
from storeywatch.domain.event import Peak
from storeywatch.domain.jobs import EventJob, RecordArrived, RecordRefused, WindowJob
from storeywatch.domain.results import MeasuredMode, SensorFault
from storeywatch.domain.units import GRAVITY
from tests.alerts.findings import assessment, event
from tests.stream.rig import Rig, calm


class Building(Rig):
    """Each action returns the messages that it causes, and ends in a restart."""

    def see(self, end, losses, width=0.01, faults=(), fields=(), **flags):
        found = assessment(end, losses, width, faults, **dict(fields))
        self.watch.assessed(found, WindowJob(0, end - 60, end, 0, **flags))
        return self.told()

    def shake(self, found, **flags):
        job = EventJob(0, found.end + 300, found.id, found.start, found.end, False, 1, **flags)
        self.watch.analysed(found, job)
        return self.told()

    def hear(self, message):
        for rule in self.watch.rules:
            rule.on_message(message)
        return self.told()

    def close(self, kind):
        self.watch.close(self.latest(kind).id, Remark(by="engineer", time=self.now))
        return self.told()

    def told(self, after=0):
        self.now += after
        self.step()
        self.restart()
        sent, self.notified = self.notified, []
        return [(a.kind, a.state, a.storeys or a.channels) for a in sent]

    def latest(self, kind):
        return [alert for alert in self.alerts.values() if alert.kind == kind][-1]

    def damage(self):
        self.see(300, [0, 0.2, 0])
        assert self.see(330, [0, 0.2, 0]) == [("damage", "firing", [2])]


@pytest.fixture
def building():
    return Building(shear_structure())


def test_one_odd_window_raises_nothing_and_two_running_raise_one_incident(building):
    for end, losses in [(30, [0.2, 0, 0]), (60, [0, 0, 0]), (90, [0.2, 0, 0]), (120, [0, 0, 0])]:
        assert not building.see(end, losses)
    building.damage()
    assert not building.see(360, [0, 0.22, 0.2])
    assert building.see(390, [0, 0.22, 0.2]) == [("damage", "firing", [2, 3])]
    assert [entry.what for entry in building.latest("damage").timeline] == ["fired", "spread"]


def test_a_window_that_cannot_tell_does_not_break_the_run(building):
    assert not building.see(30, [0.2, 0, 0]) + building.see(60, [0.1, 0, 0], width=0.2)
    assert building.see(90, [0.2, 0, 0]) == [("damage", "firing", [1])]


def test_the_last_window_before_silence_needs_no_second(building):
    assert building.see(30, [0.2, 0, 0], closing=True) == [("damage", "firing", [1])]


@pytest.mark.parametrize(
    ("shaking", "between", "sent"),
    [(True, [0.1, 0, 0], True), (True, [0, 0, 0], False), (False, [0.1, 0, 0], False)],
)
def test_a_loss_seen_once_in_shaking_is_sent_if_the_sensors_fail_before_it_is_ruled_out(
    building, shaking, between, sent
):
    assert not building.see(30, [0.2, 0, 0], shaking=shaking) + building.see(60, between, 0.07)
    told = building.see(90, None, faults=["f3"])
    assert told == ([("damage", "firing", [1])] if sent else [])
    assert not (sent and building.latest("damage").confirmed)


def unnamed(change):
    mode = MeasuredMode(
        frequency=2, frequency_error=0.01, damping=0.02, direction="x", change=change
    )
    return {"verdict": "changed", "reason": "no storey explains it", "modes": [mode]}


def test_a_change_with_no_storey_named_alerts_gets_worse_and_is_named_later(building):
    assert not building.see(30, [], fields=unnamed(-0.1))
    assert building.see(60, [], fields=unnamed(-0.1)) == [("damage", "firing", [])]
    assert "no storey explains it" in building.latest("damage").summary
    assert not building.see(90, [], fields=unnamed(-0.105)) + building.see(120, [])
    assert building.see(150, [], fields=unnamed(-0.2)) == [("damage", "firing", [])]
    building.see(180, [0, 0.5, 0])
    assert building.see(210, [0, 0.5, 0]) == [("damage", "firing", [2])]
    assert building.latest("damage").revision == 3


def test_windows_that_name_different_storeys_still_alert(building):
    building.see(30, [0.2, 0, 0])
    assert building.see(60, [0, 0.2, 0]) == [("damage", "firing", [])]
    building.see(90, [0, 0, 0])
    assert building.see(120, [0, 0, 0]) == [("damage", "resolved", [])]


def test_a_loss_seen_in_the_shaking_is_sent_again_once_confirmed(building):
    building.see(30, [0.2, 0.2, 0], shaking=True)
    assert building.see(60, [0.2, 0.2, 0], shaking=True) == [("damage", "firing", [1, 2])]
    assert not building.latest("damage").confirmed
    assert building.see(90, [0.2, 0, 0]) == [("damage", "firing", [1])]
    alert = building.latest("damage")
    assert (alert.confirmed, alert.revision, alert.timeline[-1].what) == (True, 2, "confirmed")


def test_only_a_clearly_greater_loss_is_news_and_the_first_figures_are_kept(building):
    building.damage()
    for at, loss in enumerate([0.22, 0.18, 0.24, 0.2]):
        assert not building.see(360 + 30 * at, [0, loss, 0])
    assert building.see(600, [0, 0.55, 0]) == [("damage", "firing", [2])]
    first, worse = building.latest("damage").timeline
    assert ("20%" in first.text, "55%" in worse.text, worse.revision) == (True, True, 2)


def test_harmless_softening_later_leaves_a_finding_as_it_is(building):
    building.damage()
    before = building.latest("damage")
    for end in (360, 390):
        assert not building.see(end, [0.1, 0.1, 0.1], shaking=True)
    later = {"start": 400.0, "after": assessment(500, [0, 0.08, 0])}
    assert not building.shake(event("inspect", ground=0.03, **later))
    assert building.shake(event("inspect", id="strong", **later)) == [("event", "firing", [])]
    assert building.latest("damage") == before


def test_a_loss_that_windows_found_first_is_joined_to_its_event_with_no_second_page(building):
    building.damage()
    assert not building.shake(event("inspect", start=250.0, after=assessment(400, [0, 0.2, 0])))
    assert building.latest("damage").event == "quake"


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
def test_damage_resolves_only_on_evidence_of_recovery(building, no_evidence):
    building.damage()
    for end in (360, 390, 420):
        assert not building.see(end, **no_evidence)
    assert not building.see(450, [0, 0, 0])
    assert building.see(480, [0, 0, 0]) == [("damage", "resolved", [2])]
    assert building.latest("damage").resolution == "recovered"


def test_healthy_windows_from_before_the_loss_resolve_nothing(building):
    building.damage()
    assert not building.see(240, [0, 0, 0]) + building.see(270, [0, 0, 0])


@pytest.mark.parametrize("last_heard", [False, True])
def test_an_old_loss_alerts_unless_later_samples_have_shown_it_gone(building, last_heard):
    building.see(4000, [0, 0, 0])
    sent = [building.see(t, [0, 0.4, 0], backfill=True, last_heard=last_heard) for t in (30, 60)]
    assert sent == [[], [("damage", "firing", [2])] * last_heard]


def test_faulty_sensors_are_one_incident_that_keeps_its_evidence(building):
    assert not building.see(30, None, faults=["f1", "f2"])
    assert building.see(60, None, faults=["f1", "f2"]) == [("sensor", "firing", ["f1", "f2"])]
    assert not building.see(90, None) + building.see(120, None, faults=["f1"])
    assert not building.see(150, None)
    assert building.see(180, None) == [("sensor", "resolved", ["f1"])]
    alert = building.latest("sensor")
    assert alert.assessment == 120
    assert alert.evidence == ["f1 (dead): It is flat.", "f2 (dead): It is flat."]


def test_a_faulty_sensor_raises_no_residual_alert(building):
    building.see(30, None, faults=["f1"], closing=True)
    for name, first in [("f1", 40.0), ("f2", 42.0), ("f3", 44.0)]:
        for rule in building.watch.rules:
            rule.on_residual_exceeded({name: (first, first + 1)})
    building.send(calm(0, 1))
    sent = building.told()
    assert sent == [("residual", "firing", ["f2"]), ("residual", "resolved", ["f2", "f3"])]


def test_a_drift_alert_stays_until_closed_and_comes_back_only_if_worse(building):
    assert building.shake(event("inspect", drift=0.006)) == [("drift", "firing", [1])]
    assert not building.see(300, [0, 0, 0]) + building.see(330, [0, 0, 0])
    assert building.close("drift") == [("drift", "resolved", [1])]
    assert not building.shake(event("inspect", drift=0.0065))
    assert building.shake(event("inspect", drift=0.02)) == [("drift", "firing", [1])]


CLIPPED = [SensorFault(channel="ground", kind="clipped")]
OUTAGE = [{"channel": "ground", "seconds": 23}]


def roof(peak):
    top = Peak(channel="f3", level=3, direction="x", acceleration=peak * GRAVITY, time=20)
    return {"peaks": [top], "drifts": []}


@pytest.mark.parametrize(
    ("fields", "pages"),
    [
        ({"ground": 0.2}, True),
        ({"ground": 0.05}, False),
        ({"ground": 0.05, "drift": 0.003}, True),
        ({"ground": 0.1, "dropouts": OUTAGE}, True),
        ({"ground": 0.02, "dropouts": OUTAGE}, False),
        ({"ground": 0.02, "sensor_faults": CLIPPED}, True),
        (roof(0.9), True),
        (roof(0.1), False),
    ],
)
def test_only_strong_shaking_that_cannot_be_judged_pages(building, fields, pages):
    assert building.shake(event("cannot_tell", **fields)) == [("event", "firing", [])] * pages
    assert not building.see(600, [0, 0, 0]) + building.see(630, [0, 0, 0])


def test_doubt_that_calm_may_settle_waits_for_the_last_analysis_but_not_for_ever(building):
    assert not building.shake(event("cannot_tell"), final=False)
    assert building.shake(event("no_change_seen")) == [("felt", "firing", [])]
    assert not building.told(after=1000)
    assert not building.shake(event("cannot_tell", id="second"), final=False)
    assert building.told(after=1000) == [("event", "firing", [])]
    building.close("event")
    assert not building.shake(event("cannot_tell", id="second"))


@pytest.mark.parametrize("resumed", [False, True])
def test_moderate_shaking_that_is_cut_short_pages_unless_the_building_is_seen_again(
    building, resumed
):
    cut = {"ground": 0.05, "dropouts": OUTAGE}
    assert not building.shake(event("cannot_tell", **cut))
    if resumed:
        assert not building.shake(event("cannot_tell", **cut, after=assessment(300, [0, 0, 0])))
    assert building.told(after=1000) == ([] if resumed else [("event", "firing", [])])


def test_strong_shaking_whose_analysis_never_comes_pages(building):
    building.send(calm(0, 30) + calm(30, 40, amplitude=3.0) + calm(40, 60))
    assert ("event", "firing", []) in building.told(after=500)


def test_a_call_to_inspect_that_no_other_rule_explains_pages(building):
    assert building.shake(event("inspect", ground=0.03)) == [("event", "firing", [])]


def test_an_event_that_no_earthquake_could_give_is_a_fault_of_set_up():
    building = Building(shear_structure(recording="triggered"))
    wild = event("inspect", ground=588, drift=16.9)
    drifts = [wild.drifts[0].model_copy(update={"channels": ["ground", "f1"]})]
    sent = building.shake(wild.model_copy(update={"drifts": drifts}))
    assert sent == [("sensor", "firing", ["ground"])]
    assert "raw counts" in building.latest("sensor").summary


def test_a_building_that_stops_being_assessed_says_why(building):
    assert not any(building.see(30 * at, None) for at in range(1, 30)), "it never was"
    building.see(900, [0, 0, 0])
    reason = {"reason": "no model fits; have the building looked at"}
    sent = [each for at in range(31, 60) for each in building.see(30 * at, None, fields=reason)]
    assert sent == [("unassessed", "firing", [])]
    assert "looked at" in building.latest("unassessed").summary
    assert building.see(1800, [0, 0, 0]) == [("unassessed", "resolved", [])]


def test_a_triggered_site_is_silent_only_if_it_breaks_a_promise():
    quiet = Building(shear_structure(recording="triggered"))
    quiet.send(calm(0, 5))
    quiet.wait(100)
    assert not quiet.told(after=1e7)

    daily = Building(shear_structure(recording="triggered", monitor={"test_interval": 86_400}))
    assert not daily.told() + daily.told(after=86_000)
    assert not daily.hear(RecordArrived(daily.now)) + daily.told(after=86_500)
    assert daily.told(after=10_000) == [("silence", "firing", [])]
    assert daily.hear(RecordArrived(daily.now)) == [("silence", "resolved", [])]
    assert daily.hear(RecordRefused("a.evt", "it is cut short")) == [("silence", "firing", [])]
