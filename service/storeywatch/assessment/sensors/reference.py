"""What healthy sensors show: each channel's gain and delay, and the modes at each channel."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from storeywatch.assessment.healthy_model import HealthyModel
from storeywatch.assessment.modelling import Piece
from storeywatch.assessment.sensors.calibration import Calibration, calibrations
from storeywatch.assessment.sensors.spectra import by_axis, is_shaken
from storeywatch_models.sensors.ground import carried_by_ground


@dataclass(frozen=True)
class SensorReference:
    model: HealthyModel | None = None
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)


def learn_calibrations(
    pieces: Sequence[Piece], model: HealthyModel | None
) -> dict[str, Calibration]:
    first = model.modes[0].frequency if model else None
    found = defaultdict(list)
    observations = [piece.observation for piece in pieces]
    for spectra in (s for one in observations for s in by_axis(one) if is_shaken(s, one)):
        if carried := carried_by_ground(spectra, first):
            for name, calibration in calibrations(carried).items():
                found[name].append(calibration)
    return {name: _median(own) for name, own in found.items()}


def _median(found: Sequence[Calibration]) -> Calibration:
    gain, delay, error = np.median([(one.log_gain, one.delay, one.error) for one in found], axis=0)
    return Calibration(log_gain=gain, delay=delay, error=error / np.sqrt(len(found)))
