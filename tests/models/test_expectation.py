"""What is expected of a building once some of its sensors have failed."""

from dataclasses import replace

import numpy as np

from benchmarks.service.fleet import structure
from storeywatch.commissioning.commission import design_baseline
from storeywatch.domain.structure import Structure


def test_a_mode_that_the_model_cannot_see_at_the_remaining_sensors_is_not_fitted():
    storeys = [{"height": 3.2, "mass": 2.5e5, "stiffness": {"x": 4e8, "y": 3e8}}] * 5
    planar = Structure(**structure("planar").model_dump() | {"storeys": storeys})
    model = design_baseline(planar).model
    designed = model.expectation(planar)
    # Floors that twist a little carry each mode to the other direction's sensors.
    leaking = replace(designed, modes=[replace(m, shape=m.shape + 0.1) for m in designed.modes])
    left = leaking.select(np.flatnonzero([name.startswith("x") for name in model.channels]))
    assert len(left.modelled) == np.count_nonzero(designed.directions == 0) < len(left.modes)
    assert left.scales.max() < 1e9
