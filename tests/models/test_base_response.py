import numpy as np
import pytest

from benchmarks.planar.buildings import shear_building, shear_structure
from storeywatch.assessment.modelling import design_model
from storeywatch_models.building.base_response import BaseResponse
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake


@pytest.mark.parametrize("loss", [0.0, 0.1])
def test_the_modal_response_is_that_of_the_equations_of_motion(loss):
    structure = shear_structure()
    ground = synthetic_earthquake(400, 10, 1.0, np.random.default_rng(0))
    response = BaseResponse.of(design_model(structure).expectation(structure))
    found = response.shaken(ground[None], 400, np.full(len(ground), 1 - loss))[:, 1:]
    truth = simulate(shear_building([loss] * 3), 400, ground)
    expected = truth.displacement, truth.velocity, truth.acceleration - ground[:, None]
    for own, other in zip(found, expected, strict=True):
        # The simulator's dampers stay as they are when its springs soften.
        assert np.std(own.T - other) < (0.05 if loss else 0.002) * np.std(other)
