"""A checkpoint and a firing alert, as release 0.1 stored them."""

import math

import msgspec

from benchmarks.planar.buildings import shear_structure
from storeywatch.domain.alert import Alert
from tests.alerts.test_rules import Building

MEMORY = {"seen": [], "lost": ["x 2"], "lost_at": 330.0, "recoveries": [], "checked": 330.0}
MEMORY |= {"suspicion": {"f1": 2}, "faults": {"f1": "dead"}, "exceeded_at": -math.inf}
CHECKPOINT = {
    "block": 7,
    "timeline": {"clock": 330.0, "channels": {"f1": [330.0, 1e9, 5.0, None]}},
    "trigger": {"shakings": [[300, 310, ["ground", "f1"], "quake", 1, 700.0, False, None, None]]},
    "alerts": MEMORY | {"drifted": [], "told": {"old": "msg"}},
    "baseline": "baseline",
}
ALERT = """{"id": "old", "structure": "tower", "kind": "damage", "state": "firing",
"severity": "critical", "summary": "Storey 2 has lost 20%", "started": 330.0, "storeys": [2]}"""


def test_its_alert_goes_on_without_being_sent_again_and_can_still_get_worse():
    building = Building(shear_structure())
    building.checkpoint = msgspec.msgpack.encode(CHECKPOINT), None
    building.alerts = {"old": Alert.model_validate_json(ALERT)}
    building.restart()
    assert (building.watch.state.block, building.watch.live.faults) == (7, {"f1": "dead"})
    assert not building.see(360, [0, 0.2, 0]) + building.see(390, [0, 0.2, 0])
    assert building.see(420, [0, 0.5, 0]) == [("damage", "firing", [2])]
    assert (building.latest("damage").id, building.latest("damage").revision) == ("old", 2)
