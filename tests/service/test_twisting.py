"""A building that twists, in wind, through the running service."""

import pytest

from benchmarks.buildings import cases
from benchmarks.commissioning import commission_without_csnn
from benchmarks.service.harness import frames_of

START = 1_700_000_010.0


@pytest.mark.slow
def test_the_worker_refits_every_storeys_network_on_every_window(service):
    building, damage = cases.ECCENTRIC, cases.EAST_FRAME
    structure = building.structure(id="twisting")
    service.add(structure, commission_without_csnn(structure, [building.ambient(900, 0)]))
    for start, harm in ((START, None), (START + 180, damage)):
        record = building.ambient(180 + 6 * bool(harm), 1, harm, start=start)
        service.send("twisting", frames_of(record, 10))
    service.assessed("twisting", START + 360)
    found = service.get("twisting", "/assessments", curves=True, limit=100)["assessments"]
    windows = sorted((one for one in found if one["end"] >= START + 60), key=lambda one: one["end"])

    assert {(one["estimator"], len(one["by_storey"])) for one in windows} == {("pnode_linear", 10)}
    rows = [
        next(r for r in one["by_storey"] if (r["storey"], r["direction"]) == (2, "y"))
        for one in windows
    ]
    slopes = [1 - row["index"] for row in rows]
    # The curves say the same, but are rounded to five digits, at which two windows may tie.
    drawn = [row["curve"]["force"][-1] / row["curve"]["healthy_force"][-1] for row in rows]
    assert drawn == pytest.approx(slopes, abs=1e-4)
    assert len(set(slopes)) == len(windows) >= 8, "a window kept another's weights"
    assert slopes[2] == pytest.approx(1, abs=0.03)
    assert slopes[-1] == pytest.approx(1 - building.state(damage).index([2], "y"), abs=0.03)
    assert windows[-1]["verdict"] == "changed"
