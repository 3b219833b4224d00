"""What healthy sensors show: each channel's gain and delay, and the modes at each channel."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from pydantic import Field, JsonValue

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.modelling import Piece, design_model, learn_model, pieces_of
from storeywatch.assessment.observation import CannotTellError
from storeywatch.assessment.sensors.calibration import Calibration, carried_by_ground
from storeywatch.assessment.sensors.spectra import by_axis, is_shaken
from storeywatch.domain.record import Record
from storeywatch.domain.stored import Stored
from storeywatch.domain.structure import Structure


class SensorReference(Stored):
    model: HealthyModel | None = None
    calibrations: dict[str, Calibration] = {}
    """Of the channels that ground motion let commissioning measure."""
    directions: dict[str, JsonValue] = Field(default_factory=dict, repr=False)
    """Only a baseline of version 1 has these: a second copy of its modes, which nothing reads."""


def learn_reference(structure: Structure, records: Sequence[Record]) -> SensorReference | None:
    """From healthy records in SI, or with none from the structure's masses and stiffnesses.

    None if there is nothing to learn from.
    """
    pieces, model = pieces_of(structure, records), None if records else design_model(structure)
    with suppress(CannotTellError):
        modelled, wander = learn_model(structure, pieces)
        model = modelled.stored(wander=wander)
    calibrations = learn_calibrations(pieces, model)
    return (
        SensorReference(model=model, calibrations=calibrations) if model or calibrations else None
    )


def learn_calibrations(
    pieces: Sequence[Piece], model: HealthyModel | None
) -> dict[str, Calibration]:
    first = model.modes[0].frequency if model else None
    found = defaultdict(list)
    observations = [piece.observation for piece in pieces]
    for spectra in (s for one in observations for s in by_axis(one) if is_shaken(s, one)):
        if carried := carried_by_ground(spectra, first):
            for name, calibration in carried.calibrations().items():
                found[name].append((calibration.log_gain, calibration.delay))
    medians = {name: np.median(values, axis=0) for name, values in found.items()}
    return {
        name: Calibration(log_gain=gain, delay=delay) for name, (gain, delay) in medians.items()
    }
