"""Buildings on which a planar chain of storeys goes wrong."""

from benchmarks.buildings import Building, Damage, Design, Sensors

TOWER = Building(
    Design(storeys=36, period=2.78, system="dual", plan=(34, 30), damping=0.012),
    Sensors(
        levels=(36,),
        pattern="pair",
        positions=False,
        rate=250,
        machinery=(6.1, 12.3, 24.7, 49.5, 99.0),
        local_modes=(17.0,),
        clutter=1.5e-3,
    ),
)
"""A first mode of 0.36 Hz, under machinery that moves its one roof sensor more than wind does."""

ECCENTRIC = Building(
    Design(storeys=5, period=0.55, plan=(36, 18), beams=20, eccentricity=(0.05, 0.05)),
    Sensors(levels=(0, 1, 2, 3, 4, 5)),
)
"""Three sensors a floor: x at the centre, and y at the west and east ends."""
EAST_FRAME = Damage("edge", storey=2, loss=0.4, directions="y", side="high")
HALF_EAST_FRAME = Damage("edge", storey=1, loss=0.5, directions="y", side="high")

TWO_ENDS = Building(ECCENTRIC.design, Sensors((0, 1, 2, 3, 4, 5), "ends", positions=False))
"""The same building with only its y sensors, at places that the structure does not give."""

WALL = Building(
    Design(storeys=8, period=0.55, system="wall"), Sensors(levels=(0, 1, 2, 3, 4, 5, 6, 7, 8))
)
SYMMETRIC_WALL = Building(
    Design(storeys=6, period=0.5, system="wall", eccentricity=(0, 0)),
    Sensors(levels=(0, 1, 2, 3, 4, 5, 6), pattern="pair"),
)
HINGE = Damage("hinge", storey=1, loss=0.5)

FRAME = Building(Design(storeys=6, period=0.8, beams=0.5), Sensors(levels=(0, 1, 2, 3, 4, 5, 6)))
BEAMS = Damage("beams", storey=2, loss=0.6)
"""Of level 2, between storeys 2 and 3."""

SIX_STOREYS = Building(
    Design(storeys=6, period=0.65, beams=20, eccentricity=(0.02, 0.02)),
    Sensors(levels=(0, 1, 2, 3, 4, 5, 6), pattern="pair"),
)
"""For near collapse, and for softening in a light earthquake."""
NO_GROUND_SENSOR = Building(SIX_STOREYS.design, Sensors((1, 2, 3, 4, 5, 6), "pair"))
"""For sensor faults in wind, where only the mode shapes can show them."""
THIRD_STOREY = Damage("storey", storey=3, loss=0.3)
NEAR_COLLAPSE = Damage("storey", storey=3, loss=0.95)
