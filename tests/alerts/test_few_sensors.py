"""Alerts of a building whose sensors cannot check every storey."""

import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.jobs import WindowJob
from storeywatch.domain.results import MeasuredMode
from tests.alerts.findings import event, sparse
from tests.alerts.test_rules import Building

DOUBT = (0.1, 0.4, "cannot_tell")
NAMED = {
    "storeys": [DOUBT, (0.28, 0.33, "changed"), DOUBT],
    "run": (0.1, 0.12, "changed"),
    "verdict": "changed",
}
IN_THE_RUN = NAMED | {"storeys": [DOUBT] * 3}
FIRED, RESOLVED = [("damage", "firing", [2])], [("damage", "resolved", [2])]


def quiet(high, run=0.03, finding="partly_checked", **fields):
    rows = {"storeys": [(0.0, high, finding)] * 3, "run": (0.0, run, finding)}
    return rows | {"verdict": finding, **fields}


def modes(*changes):
    return [
        MeasuredMode(
            frequency=hertz * (1 + change),
            frequency_error=0.003 * hertz,
            damping=0.02,
            direction="x",
            change=change,
            baseline_frequency=hertz,
        )
        for hertz, change in zip((2.0, 6.0), changes, strict=False)
    ]


class Sparse(Building):
    end = 1000

    def windows(self, *found, at=None, **flags):
        sent = []
        for number, fields in enumerate(found):
            self.end += 30
            end = self.end if at is None else at + 30 * number
            self.watch.assessed(sparse(end, **fields), WindowJob(0, end - 60, end, 0, **flags))
            sent += self.told()
        return sent


@pytest.fixture
def building():
    return Sparse(shear_structure(monitor={"every": 3600}))


def test_partly_checked_raises_nothing_and_ends_a_want_of_verdicts(building):
    assert not building.windows(*[quiet(0.6)] * 30)
    doubt = IN_THE_RUN | {"run": DOUBT, "verdict": "cannot_tell"}
    assert building.windows(*[doubt] * 25) == [("unassessed", "firing", [])]
    assert building.windows(quiet(0.6)) == [("unassessed", "resolved", [])]


def test_a_storeys_loss_stands_until_its_own_interval_rules_it_out(building):
    assert building.windows(NAMED, NAMED) == FIRED
    assert not building.windows(*[quiet(0.4)] * 3)
    assert building.windows(quiet(0.22), quiet(0.22)) == RESOLVED


def test_no_change_seen_does_not_clear_a_loss_that_it_could_hide(building):
    slight = NAMED | {"storeys": [DOUBT, (0.09, 0.11, "changed"), DOUBT]}
    assert building.windows(slight, slight) == FIRED
    assert not building.windows(*[quiet(0.15, finding="no_change_seen")] * 3)


def test_a_runs_loss_is_cleared_by_the_runs_interval(building):
    assert building.windows(IN_THE_RUN, IN_THE_RUN) == [("damage", "firing", [1, 2, 3])]
    assert not building.windows(*[quiet(0.4, run=0.15)] * 3)
    assert building.windows(quiet(0.4), quiet(0.4)) == [("damage", "resolved", [1, 2, 3])]


def test_a_change_with_no_place_stands_until_the_mode_that_fell_is_back(building):
    fallen = IN_THE_RUN | {"run": DOUBT, "modes": modes(-0.01, -0.08)}
    assert building.windows(fallen, fallen) == [("damage", "firing", [])]
    for unseen in (modes(-0.01), modes(0.0, -0.06)):
        assert not building.windows(*[quiet(0.6, modes=unseen)] * 3)
    assert building.windows(*[quiet(0.6, modes=modes(0, 0))] * 2) == [("damage", "resolved", [])]


@pytest.mark.parametrize(("high", "sent"), [(0.4, []), (0.22, RESOLVED)])
def test_another_baseline_clears_no_storey_that_it_cannot_check(building, high, sent):
    building.windows(NAMED, NAMED)
    assert building.windows(*[quiet(high, baseline="another")] * 2) == sent


@pytest.mark.parametrize(("high", "sent"), [(0.4, FIRED), (0.22, [])])
def test_only_a_window_that_could_have_seen_a_loss_withholds_its_alert(building, high, sent):
    assert building.windows(NAMED, quiet(high), NAMED) == sent

    late = Sparse(shear_structure())
    assert late.windows(quiet(high)) + late.windows(NAMED, NAMED, at=30, backfill=True) == sent

    shaken = Sparse(shear_structure())
    shaken.windows(quiet(high))
    told = shaken.shake(event("inspect", after=sparse(400, **NAMED)))
    assert [each for each in told if each[0] == "damage"] == sent


def test_an_alert_quotes_one_figure_for_a_storey(building):
    def summary():
        return building.latest("damage").summary

    building.windows(IN_THE_RUN, IN_THE_RUN)
    assert summary() == "Storeys 1-3 have together lost 10% of their stiffness in x (8% to 12%)"
    assert building.windows(NAMED) == FIRED
    assert not building.windows(IN_THE_RUN, IN_THE_RUN, NAMED, IN_THE_RUN)
    assert summary() == "Storey 2 has lost 28% of its stiffness in x (23% to 33%)"
    assert building.windows(IN_THE_RUN | {"run": (0.5, 0.55, "changed")})
    assert summary() == "Storeys 1-3 have together lost 50% of their stiffness in x (45% to 55%)"
