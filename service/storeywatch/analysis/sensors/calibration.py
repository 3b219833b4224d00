"""Names the channels that the ground's slow motion shows to have the wrong gain, sign or clock."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from storeywatch.analysis.sensors.motion import Motion
from storeywatch.analysis.sensors.resonances import Resonance
from storeywatch.analysis.sensors.rigid import RigidFit, fit_rigid
from storeywatch.analysis.sensors.wording import either, gain_fault, skew_fault
from storeywatch.analysis.stored import Stored
from storeywatch.results import SensorFault
from storeywatch_models.arrays import BoolArray, FloatArray

GAIN_TOLERANCE = 0.11
"""Of log gain. Healthy sensors on the NCREE frame differ by up to 0.09."""
CALIBRATED_GAIN_TOLERANCE = 0.04
"""The same, against a gain that commissioning measured."""
DELAY_TOLERANCE = 0.006
"""s. Healthy wireless sensors are up to half a sample apart."""
ERRORS = 4.0
"""Standard errors by which a channel must pass a tolerance."""
SURE = 0.03
"""A gain's standard error, below which it is as good as known."""
MEASURED = 0.15
"""A gain's standard error, above which it says nothing."""
HIGHEST_FIRST_MODE = 20.0
"""Hz."""

_EVIDENCE = "in slow ground motion, which carries every level alike"


class Calibration(Stored):
    """A healthy channel against the others of its direction."""

    log_gain: float
    delay: float
    """s."""


@dataclass(frozen=True)
class Carried:
    """The absolute channels of a span in which the ground is seen to carry the building."""

    motion: Motion
    fit: RigidFit

    def calibrations(self) -> dict[str, Calibration]:
        """Of the channels that are measured well, if they agree as healthy ones do."""
        fit = self.fit
        sure = (fit.gain_error < SURE) & (np.abs(fit.gain - 1) < 0.3)
        if sure.sum() < 2:
            return {}
        gains = np.log(fit.gain[sure])
        delays = np.where(fit.delay_error[sure] < DELAY_TOLERANCE / 3, fit.delay[sure], 0)
        names = np.array(self.motion.names)[sure]
        return {
            str(name): Calibration(log_gain=gain, delay=delay)
            for name, gain, delay in zip(
                names, gains - np.median(gains), delays - np.median(delays), strict=True
            )
        }


def carried_by_ground(motion: Motion, first: Resonance | None) -> Carried | None:
    """None if wind or footfall drives the span, or the ground moves too little."""
    motion = motion.without([channel.name for channel in motion.channels if channel.relative])
    if len(set(motion.levels)) < 2:
        return None
    if motion.levels[0] == 0:
        fit = fit_rigid(motion, HIGHEST_FIRST_MODE)
        measured = fit and fit.gain_error[0] < MEASURED and fit.unexplained[0] < 0.5
        return Carried(motion, fit) if fit and measured else None
    # Past the first mode, the change to the second one's shape could pass for the ground's work.
    fit = fit_rigid(motion, 1.4 * first.frequency) if first else None
    return Carried(motion, fit) if fit and _converges(fit) else None


def _converges(fit: RigidFit) -> bool:
    """Whether two levels move alike at low frequency, and far from alike at the band's edge.

    Forces on the floors bend a building in nearly one shape, from rest up to its first mode.
    """
    size = np.log(np.abs(fit.gain))
    doubt = np.abs(size - size[:, None]) + np.hypot(fit.gain_error, fit.gain_error[:, None])
    parting = np.abs(fit.sag - fit.sag[:, None])
    return bool(((parting > 0.3) & (doubt < 0.08 * parting)).any())


def calibration_faults(
    carried: Carried, known: Mapping[str, Calibration]
) -> tuple[list[SensorFault], set[str]]:
    """The faults, and the names of the channels whose gain is shown to be right."""
    names, fit = carried.motion.names, carried.fit
    calibrated = np.array([name in known for name in names])
    healthy = [known.get(name, Calibration(log_gain=0, delay=0)) for name in names]
    gain = fit.gain * np.exp([-one.log_gain for one in healthy])
    delay = fit.delay - [one.delay for one in healthy]
    tolerance = np.where(calibrated, CALIBRATED_GAIN_TOLERANCE, GAIN_TOLERANCE)
    measured = fit.gain_error < MEASURED
    if len(names) == 2:
        return _pair_faults(carried, gain, delay, float(tolerance.max())), set()

    sign = np.sign(np.sign(gain[measured]).sum())
    size, beyond = _departures(np.log(np.abs(gain)), fit.gain_error, measured, tolerance)
    late, skewed = _departures(
        delay, fit.delay_error, measured, np.full(len(names), DELAY_TOLERANCE)
    )
    if skewed.any() and _may_be_yielding(carried, late, skewed):
        return [], set()
    faults, right = [], set()
    for row in np.flatnonzero(measured):
        turned = sign * gain[row] < 0
        # A long delay bends P out of reach of its few terms, and so spoils the gain too.
        if skewed[row] and (abs(late[row]) * fit.edge > 0.1 or not (turned or beyond[row])):
            faults.append(skew_fault(names[row], late[row]))
        elif turned or beyond[row]:
            faults.append(gain_fault(names[row], np.exp(size[row]) * (-1) ** turned, _EVIDENCE))
        elif abs(size[row]) + 2 * fit.gain_error[row] < GAIN_TOLERANCE:
            right.add(names[row])
    return faults, right


def _may_be_yielding(carried: Carried, late: FloatArray, skewed: BoolArray) -> bool:
    """A storey that yields delays all that stands on it, but only while the shaking is strong."""
    levels, fit = carried.motion.levels, carried.fit
    above = skewed if late[skewed].mean() > 0 else ~skewed
    if above.all() or not above.any() or levels[above].min() <= levels[~above].max():
        return False

    def lag(of: RigidFit) -> tuple[float, float]:
        error = max(np.median(of.delay_error[above]), np.median(of.delay_error[~above]))
        return float(np.median(of.delay[above]) - np.median(of.delay[~above])), float(error)

    whole = lag(fit)[0]
    for shares in ((0.0, 0.4), (0.85, 1.0)):
        part = carried.motion.share(*shares)
        again = fit_rigid(part, 1.5 * fit.edge) if part else None
        if again is None:
            return True
        delay, error = lag(again)
        if abs(delay - whole) > 0.2 * abs(whole) + 2 * error or abs(delay) < 3 * error:
            return True
    return False


def _departures(
    values: FloatArray, errors: FloatArray, measured: BoolArray, tolerance: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Each value less what most channels agree on, and whether that is too much."""
    apart = np.abs(values - values[:, None])
    agree = (
        (apart < tolerance + 2 * np.hypot(errors, errors[:, None])) & measured & measured[:, None]
    )
    majority = agree[np.argmax(agree.sum(axis=1) - 1e-3 * (apart * agree).sum(axis=1))]
    if majority.sum() < max(2, measured.sum() // 2 + 1):
        return np.full(len(values), np.nan), np.zeros(len(values), dtype=bool)
    departure, doubt = np.zeros(len(values)), np.zeros(len(values))
    for row in range(len(values)):
        others = majority & (np.arange(len(values)) != row)
        departure[row] = values[row] - np.median(values[others])
        # The highest channel has no error of its own: it is in all the others'.
        error = errors[row] if row < len(values) - 1 else np.median(errors[others])
        doubt[row] = np.hypot(error, values[others].std())
    return departure, np.abs(departure) > tolerance + ERRORS * doubt


def _pair_faults(
    carried: Carried, gain: FloatArray, delay: FloatArray, tolerance: float
) -> list[SensorFault]:
    """Two channels can show that one of them is wrong, but not which."""
    names, fit = carried.motion.names, carried.fit
    ratio, late = float(gain[0] / gain[1]), float(delay[0] - delay[1])
    if fit.gain_error[0] > SURE:
        return []
    if ratio < 0 or abs(np.log(ratio)) > tolerance + ERRORS * fit.gain_error[0]:
        return either(
            [gain_fault(names[0], ratio, _EVIDENCE), gain_fault(names[1], 1 / ratio, _EVIDENCE)]
        )
    skewed = np.array([abs(late) > DELAY_TOLERANCE + ERRORS * fit.delay_error[0], False])
    if skewed[0] and not _may_be_yielding(carried, np.array([late, 0]), skewed):
        return either([skew_fault(names[0], late), skew_fault(names[1], -late)])
    return []
