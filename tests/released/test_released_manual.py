"""Programs that follow the manual at d65d6e9 keep working.

tests/service/test_manual.py runs the examples that need a service, and
tests/analysis/test_yielding.py the storey law.
"""

from types import ModuleType

import pytest

from benchmarks.planar.buildings import shear_structure
from storeywatch.alerts import engine
from storeywatch.records import formats, read_record
from tests.alerts.findings import event
from tests.alerts.test_rules import Building
from tests.manual import RELEASED, example


def ran(words):
    module = ModuleType("example")
    exec(example(RELEASED, words), vars(module))
    return module


def test_a_csnn_is_fitted():
    assert ran("storeywatch_models.csnn").found.error.max() < 0.01


def test_a_pnode_is_fitted():
    assert ran("fit_pnode").fit.indices == pytest.approx([0.3, 0, 0], abs=0.01)


def test_the_names_in_its_text_import():
    from storeywatch.domain.errors import BadInputError, UnavailableError
    from storeywatch.records.trace import NotARecordError
    from storeywatch_models.csnn.module import TorchCSNN
    from storeywatch_models.pnode.module import Pnode

    assert all(map(callable, (BadInputError, UnavailableError, NotARecordError, TorchCSNN, Pnode)))


def test_a_format_is_added(tmp_path, monkeypatch):
    known = (ran("ACME"), *formats.formats())
    monkeypatch.setattr("storeywatch.records.files.formats", lambda: known)
    (tmp_path / "roof.acme").write_text("ACME 1700000000 100 2\n0.5\n-0.25\n")
    assert read_record(tmp_path / "roof.acme").channels["roof"].values.tolist() == [0.5, -0.25]


def test_an_alert_rule_is_added(monkeypatch):
    monkeypatch.setattr(engine, "RULES", (ran("(Rule)").FierceRule,))
    fierce = event("inspect", peak_ground_acceleration=6.0)
    assert Building(shear_structure()).shake(fierce) == [("fierce", "firing", [])]
