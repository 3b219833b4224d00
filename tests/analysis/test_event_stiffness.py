"""What an event's verdict takes from its assessments, which are made up here."""

import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.event import Drift, Event, StoreyDrift
from storeywatch.domain.record import Record
from storeywatch.domain.results import Assessment, StoreyState
from storeywatch.domain.structure import Structure
from storeywatch.events import stiffness
from storeywatch.events.shaking import Shaking
from storeywatch.events.verdict import decide

STRUCTURE = shear_structure(2)
ISOLATED = Structure(
    **STRUCTURE.model_dump()
    | {"storeys": [{"height": 1.0, "isolator": {"travel": 0.4}}, {"height": 3.0}]}
)
SHAKING = Shaking(onset=10, eased=30, faded=60, horizon=200)


def assessment(verdict, first="no_change_seen", reason=None):
    """`first` is the finding of storey 1. Only a changed storey has an index that is not zero."""
    states = []
    for storey, finding in enumerate([first, "no_change_seen"], 1):
        loss = 0.3 * (finding == "changed")
        interval = {"index": loss, "low": loss - 0.01, "high": loss + 0.01}
        states.append(StoreyState(storey=storey, direction="x", finding=finding, **interval))
    return Assessment(status="assessed", verdict=verdict, reason=reason, by_storey=states)


CLEAR = assessment("no_change_seen")
NAMED = assessment("changed", "changed")
UNNAMED = assessment("changed", reason="the first mode has fallen")
PARTLY = assessment("partly_checked", "partly_checked", "a loss could hide in storey 1")
UNSURE = assessment("cannot_tell", reason="the first mode does not stand out")
SUSPECT = UNSURE.model_copy(update={"points_to_loss": True})


def decided(during, after, structure=STRUCTURE, high=2e-4):
    size = {"direction": "x", "peak_ratio": 1e-4, "limit": 0.005}
    fields = {
        "drifts": [Drift(storeys=[n], lines=[{"peak_ratio": 1e-4}], **size) for n in (1, 2)],
        "drifts_by_storey": [
            StoreyDrift(storey=n, low=0, high=high, measured=True, **size) for n in (1, 2)
        ],
        "during": during,
        "after": after,
    }
    event = Event(id="e", start=0, end=40, verdict="cannot_tell", baseline="b", **fields)
    return decide(structure, event, SHAKING, ["x"])


@pytest.mark.parametrize(
    ("during", "after", "verdict", "storeys", "words"),
    [
        (CLEAR, UNNAMED, "inspect", [], "After the shaking, the building had lost stiffness: the"),
        (NAMED, UNNAMED, "inspect", [1], "During the shaking, storey 1 in x had lost 30%"),
        (UNNAMED, NAMED, "inspect", [1], "After the shaking, storey 1 in x had lost 30%"),
        (UNNAMED, UNSURE, "inspect", [], "Nothing shows yet that it came back"),
        (UNNAMED, CLEAR, "no_change_seen", [], "the building lost during the shaking came back"),
        (CLEAR, UNSURE, "cannot_tell", [], "too uncertain: the first mode does not stand out"),
        (CLEAR, PARTLY, "partly_checked", [], "a loss could hide in storey 1"),
        (NAMED, CLEAR, "partly_checked", [], "storey 1 lost during the shaking came back"),
        (CLEAR, None, "cannot_tell", [], "Too little was recorded"),
    ],
)
def test_the_assessments_verdicts_decide_whatever_their_intervals(
    during, after, verdict, storeys, words
):
    event = decided(during, after)
    assert (event.verdict, event.storeys) == (verdict, storeys)
    assert words in " ".join(event.evidence)


@pytest.mark.parametrize("high", [0.0051, None])
def test_a_quiet_verdict_needs_every_storeys_interval_under_its_limit(high):
    assert decided(CLEAR, CLEAR, high=high).verdict == "cannot_tell"


def test_an_isolators_index_neither_blocks_nor_damages():
    after = assessment("no_change_seen", "cannot_tell")
    assert decided(NAMED, after, ISOLATED).verdict == "no_change_seen"
    event = decided(NAMED, NAMED, ISOLATED)
    assert (event.verdict, event.storeys) == ("cannot_tell", [])


@pytest.mark.parametrize(
    ("latest_first", "chosen"),
    [
        ([CLEAR, NAMED, NAMED], CLEAR),
        ([UNSURE, CLEAR, NAMED], CLEAR),
        ([SUSPECT, CLEAR, CLEAR], SUSPECT),
        ([SUSPECT, CLEAR, NAMED], NAMED),
        ([UNNAMED, CLEAR, CLEAR], UNNAMED),
        ([UNNAMED, NAMED, CLEAR], NAMED),
    ],
)
def test_an_earlier_span_can_locate_a_change_but_not_undo_it(monkeypatch, latest_first, chosen):
    answers = iter(latest_first)
    monkeypatch.setattr(stiffness, "assess", lambda *_: next(answers))
    assert stiffness.assess_after(STRUCTURE, None, Record({}), SHAKING, None) is chosen
