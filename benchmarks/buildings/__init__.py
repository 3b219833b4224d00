"""Three-dimensional buildings from OpenSees. Nothing here uses the product's own models.

building = Building(Design(storeys=5, period=0.6), Sensors(levels=(0, 1, 2, 3, 4, 5)))
baseline = commission(building.structure(), [building.ambient(1200, seed=0)])
damage = Damage("edge", storey=2, loss=0.4, directions="y", side="high")
found = assess(building.structure(), baseline, building.ambient(600, 1, damage))
truth = building.state(damage).index([2], "y")
"""

from benchmarks.buildings.building import Building, Earthquake
from benchmarks.buildings.design import Damage, Design
from benchmarks.buildings.sensors import Sensors
from benchmarks.buildings.state import State

__all__ = ["Building", "Damage", "Design", "Earthquake", "Sensors", "State"]
