import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.assessment.rollups import Rollup
from storeywatch.store import findings, history, structures
from storeywatch.store.keys import structure_keys
from storeywatch.store.migrations.steps import s20_history
from tests.alerts.findings import assessment

DAY = 86_400


def test_hourly_and_daily_summaries_are_carried_over_once(db):
    structures.put_structure(db, shear_structure())
    keys = structure_keys("tower")
    for period, starts in (("days", [0, 1, 2]), ("hours", [1.5, 2, 2.5])):
        for day in starts:
            start = (19_000 + day) * DAY
            rollup = Rollup(start=start, end=start + findings.PERIOD_SECONDS[period])
            seen = assessment(start, [day / 100, 0, 0], frequencies={"x": [3.0, 9.0], "y": [4.0]})
            text = rollup.including(seen).model_dump_json()
            db.many(findings.write_history(keys, period, start, text))
    for commands in s20_history.structure(db, keys):
        db.many(commands)
    assert not list(s20_history.structure(db, keys))
    table = history.read_table(db, keys)
    assert table.frequencies() == history.read_modes(db, keys) == {"f1": 3, "f2": 4, "f3": 9}
    assert table.columns["storey 1 x"] == pytest.approx([0, 0.01, 0.02, 0.025], abs=3e-4)
