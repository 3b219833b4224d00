"""What an event's verdict takes from its assessments, which are made up here."""

import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.event import Drift, Event
from storeywatch.domain.record import Record
from storeywatch.domain.results import Assessment, StoreyIndex
from storeywatch.domain.structure import Structure
from storeywatch.events import stiffness
from storeywatch.events.motion import EventMotion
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
    indices = []
    for storey, finding in enumerate([first, "no_change_seen"], 1):
        loss = 0.3 * (finding == "changed")
        interval = {"index": loss, "low": loss - 0.01, "high": loss + 0.01}
        found = {"finding": finding, "damaged": finding == "changed"}
        indices.append(StoreyIndex(storeys=[storey], direction="x", **interval, **found))
    return Assessment(status="assessed", verdict=verdict, reason=reason, indices=indices)


CLEAR = assessment("no_change_seen")
NAMED = assessment("changed", "changed")
UNNAMED = assessment("changed", reason="the first mode has fallen")
UNSURE = assessment("cannot_tell", reason="the first mode does not stand out")


def decided(during, after, structure=STRUCTURE):
    drifts = [Drift(storeys=[n], direction="x", peak_ratio=1e-4, limit=0.005) for n in (1, 2)]
    fields = {"drifts": drifts, "baseline": "b", "during": during, "after": after}
    event = Event(id="e", start=0, end=40, verdict="cannot_tell", **fields)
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
        (CLEAR, None, "cannot_tell", [], "Too little was recorded"),
    ],
)
def test_the_assessments_verdicts_decide_whatever_their_intervals(
    during, after, verdict, storeys, words
):
    event = decided(during, after)
    assert (event.verdict, event.storeys) == (verdict, storeys)
    assert words in " ".join(event.evidence)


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
        ([UNNAMED, CLEAR, CLEAR], UNNAMED),
        ([UNNAMED, NAMED, CLEAR], NAMED),
    ],
)
def test_an_earlier_span_can_locate_a_change_but_not_undo_it(monkeypatch, latest_first, chosen):
    answers = iter(latest_first)
    monkeypatch.setattr(stiffness, "assess", lambda *_: next(answers))
    assert stiffness.assess_after(STRUCTURE, None, Record({}), SHAKING) is chosen


def test_a_baseline_of_modes_alone_gives_the_first_mode():
    design = design_baseline(STRUCTURE)
    first = design.healthy.prior("x").frequencies[0]
    healthy = design.healthy.model_copy(update={"directions": {}})
    baseline = type(design)(structure=STRUCTURE, healthy=healthy)
    assert baseline.healthy.prior("x") is None
    motion = EventMotion.of(STRUCTURE, baseline, Record({}), (0, 40), [])
    assert motion.first_modes("x") == [pytest.approx(first, rel=0.01)]
    assert motion.first_modes("y") == []
