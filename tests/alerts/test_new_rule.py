from benchmarks.planar.buildings import shear_structure
from storeywatch.alerts import engine
from tests.alerts.findings import event
from tests.alerts.test_rules import Building
from tests.manual import example


def test_the_manuals_rule_works_once_it_is_registered(monkeypatch):
    names = {}
    exec(example("contributing.md", "(Rule)"), names)
    monkeypatch.setattr(engine, "RULES", (names["FierceRule"],))
    building, fierce = Building(shear_structure()), event("inspect", peak_ground_acceleration=6.0)
    assert building.shake(fierce) == [("fierce", "firing", [])]
    assert not building.shake(fierce)
