"""A linear building, solved exactly so that it shares no error with the models' RK4."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, signal

from storeywatch_models.building.prior import Prior
from storeywatch_models.signals.arrays import FloatArray


@dataclass(frozen=True)
class Response:
    """Floor motion, each array (time, floor), in SI."""

    displacement: FloatArray
    """Relative to the ground."""
    velocity: FloatArray
    """Relative to the ground."""
    acceleration: FloatArray
    """Absolute."""

    @property
    def final_state(self) -> FloatArray:
        """[x; x'] at the last sample, (2·floor,), from which another span can start."""
        return np.concatenate([self.displacement[-1], self.velocity[-1]])


def simulate(
    building: Prior,
    rate: float,
    ground: FloatArray,
    forces: FloatArray | None = None,
    state: FloatArray | None = None,
) -> Response:
    """The exact response to inputs that are linear between samples at `rate` Hz.

    `ground` is (time,) in m/s², `forces` (time, floor) in N, and `state` [x; x'] at the first
    sample. To change the building midway, simulate two spans that share a sample.
    """
    count = len(building.mass)
    restoring = -np.hstack([building.stiffness, building.damping]) / building.mass[:, None]
    system = np.vstack([np.eye(count, 2 * count, k=count), restoring])
    pushed = np.zeros((len(ground), count)) if forces is None else forces / building.mass

    poles, shapes = linalg.eig(system)
    inverse = linalg.inv(shapes)
    load = inverse[:, count:] @ (pushed - ground[:, None]).T
    start = np.zeros(2 * count) if state is None else inverse @ state
    modal = np.empty_like(load)
    for mode, pole in enumerate(poles):
        step = pole / rate
        held = np.expm1(step) / pole
        ramp = (np.expm1(step) - step) / (pole * step)
        carried = [start[mode] - ramp * load[mode, 0]]
        modal[mode], _ = signal.lfilter(
            [ramp, held - ramp], [1, -np.exp(step)], load[mode], zi=carried
        )
    states = (shapes @ modal).real.T
    return Response(states[:, :count], states[:, count:], states @ restoring.T + pushed)


def synthetic_earthquake(
    rate: float, duration: float, peak: float, rng: np.random.Generator
) -> FloatArray:
    """Ground acceleration, (time,), m/s²: firm-soil Kanai-Tajimi noise that builds and fades."""
    time = np.arange(round(duration * rate)) / rate
    soil, ratio = 2 * np.pi * 2.5, 0.6
    numerator, denominator = signal.bilinear(
        [2 * ratio * soil, soil**2], [1, 2 * ratio * soil, soil**2], rate
    )
    shaking = signal.lfilter(numerator, denominator, rng.standard_normal(len(time)))
    age = time / (0.2 * duration)
    band = signal.butter(4, [0.2, min(25.0, 0.3 * rate)], "bandpass", fs=rate, output="sos")
    ground = signal.sosfilt(band, shaking * age**2 * np.exp(-2 * age))
    return np.asarray(peak * ground / np.abs(ground).max())
