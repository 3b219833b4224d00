"""Names the channels that the ground's slow motion shows to have the wrong gain, sign or clock."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from storeywatch.assessment.sensors.coherence import BLOCK, coherence
from storeywatch.assessment.sensors.rigid import LOWEST_FREQUENCY, Estimate, RigidFit, fit_rigid
from storeywatch.assessment.sensors.spectra import Spectra
from storeywatch.assessment.sensors.wording import either, gain_fault, skew_fault, swap_faults
from storeywatch.domain.results import SensorFault
from storeywatch.domain.stored import Stored
from storeywatch_models.signals.arrays import BoolArray, FloatArray

GAIN_TOLERANCE = 0.1
"""Of log gain. Healthy sensors on the NCREE frame differ by up to 0.09."""
CALIBRATED_TOLERANCE = 0.04
"""The same, against a gain that commissioning measured."""
DELAY_TOLERANCE = 0.006
"""s. Healthy wireless sensors are up to half a sample apart."""
ERRORS = 4.0
"""Standard errors by which a channel must pass a tolerance."""
SURE = 0.03
"""A gain's standard error, below which it is as good as known."""
MEASURED = 0.15
"""A gain's standard error, above which it says nothing."""
MIN_SAG = 0.1
"""The ground's, a third of the way to the first frequency."""
MAX_LAG = 0.35
"""Periods, at the band's edge, of the longest delay that P's few terms can follow."""
SLIGHT_LAG = 0.1
"""Periods, at the band's edge, of a delay that leaves P's other terms as they are."""
GROSS = 2.5
"""A factor that not even a yielding storey puts between two levels."""
GROSS_SAG = 0.5
"""Likewise for a floor's sag beyond the ground's: half of all the sag up to the first mode."""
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
    """A span in which the ground is seen to carry the building."""

    motion: Spectra
    fit: RigidFit

    def calibrations(self) -> dict[str, Calibration]:
        """Of the channels that are measured well, if they agree as healthy ones do."""
        fit = self.fit
        sure = (fit.log_gain.errors < SURE) & (np.abs(fit.log_gain.values) < 0.3) & (fit.sign > 0)
        sure &= ~self.motion.relative
        if sure.sum() < 2:
            return {}
        gains = fit.log_gain.values[sure]
        delays = np.where(fit.delay.errors[sure] < DELAY_TOLERANCE / 3, fit.delay.values[sure], 0)
        names = np.array(self.motion.names)[sure]
        return {
            str(name): Calibration(log_gain=gain, delay=delay)
            for name, gain, delay in zip(
                names, gains - np.median(gains), delays - np.median(delays), strict=True
            )
        }


def carried_by_ground(motion: Spectra, first: float | None) -> Carried | None:
    """None if wind or footfall drives the span, or the ground moves too little.

    `first` is the first mode's frequency in Hz.
    """
    if 0 not in motion.levels:
        motion = motion.without([channel.name for channel in motion.channels if channel.relative])
    if len(set(motion.levels)) < 2:
        return None
    if motion.levels[0] == 0:
        follows = partial(_follows_ground, first=first or np.inf)
        fit = fit_rigid(motion, HIGHEST_FIRST_MODE, follows) if _stirs(motion) else None
    else:
        # Past the first mode, the change to the second one's shape could pass for the ground's.
        fit = fit_rigid(motion, 1.4 * first, _converges) if first else None
    return Carried(motion, fit) if fit else None


def _stirs(motion: Spectra) -> bool:
    """A quick look, which spares the fit in wind: does the lowest floor follow the ground?"""
    ground, floor = motion.tapered[[0, motion.rows(floors=True)[0]]]
    if len(ground) < BLOCK:
        return False
    return max(coherence(ground, floor), coherence(floor, ground)) > 1.5 / BLOCK


def _follows_ground(fit: RigidFit, first: float) -> bool:
    if fit.edge > 2 * first:  # P cannot follow a second mode.
        return False
    # A P that does not bend is the shape at one frequency, such as a machine's hum.
    bends = np.abs(fit.sag).max() > MIN_SAG
    measured = fit.log_gain.errors[0] < MEASURED and abs(fit.delay.values[0]) * fit.edge < MAX_LAG
    return bool(bends and measured and fit.unexplained < 0.5)


def _converges(fit: RigidFit) -> bool:
    """Whether two levels move alike at low frequency, and far from alike at the band's edge.

    Forces on the floors bend a building in nearly one shape, from rest up to its first mode.
    """
    size, errors = fit.log_gain.values, fit.log_gain.errors
    doubt = np.abs(size - size[:, None]) + np.hypot(errors, errors[:, None])
    parting = np.abs(fit.sag - fit.sag[:, None])
    return bool(((parting > 0.3) & (doubt < 0.08 * parting)).any())


def calibration_faults(
    carried: Carried, known: Mapping[str, Calibration], yielding: bool
) -> tuple[list[SensorFault], set[str]]:
    """The faults, and the names of the channels whose gain is shown to be right.

    While the building may be `yielding`, only gross faults count.
    """
    names, fit = carried.motion.names, carried.fit
    healthy = [known.get(name, Calibration(log_gain=0, delay=0)) for name in names]
    gains = replace(fit.log_gain, values=fit.log_gain.values - [one.log_gain for one in healthy])
    delays = replace(fit.delay, values=fit.delay.values - [one.delay for one in healthy])
    tolerance = np.array([CALIBRATED_TOLERANCE if n in known else GAIN_TOLERANCE for n in names])
    # In slow motion a relative channel reads nothing, whatever its gain.
    measured = (gains.errors < MEASURED) & ~carried.motion.relative
    pair = np.count_nonzero(~carried.motion.relative) == 2
    if measured.sum() < 2 or (pair and gains.errors[measured].max() > SURE):
        return [], set()
    if swapped := _swapped_with_ground(carried, measured, GROSS_SAG if yielding else MIN_SAG):
        return swapped, set()
    size, size_error = _departures(gains, measured, tolerance, pair)
    late, late_error = _departures(delays, measured, np.full(len(names), DELAY_TOLERANCE), pair)
    beyond = np.abs(size) > (np.log(GROSS) if yielding else tolerance) + ERRORS * size_error
    skewed = (np.abs(late) > DELAY_TOLERANCE + ERRORS * late_error) & (not yielding)
    votes = fit.sign[measured].sum()
    turned = fit.sign * votes < 0 if not pair else np.full(len(names), votes == 0)

    faults, right = [], set()
    for row in np.flatnonzero(measured):
        # A long delay bends P out of reach of its few terms, and so spoils the gain too.
        if skewed[row] and (
            abs(late[row]) * fit.edge > SLIGHT_LAG or not (turned[row] or beyond[row])
        ):
            faults.append(skew_fault(names[row], late[row]))
        elif turned[row] or beyond[row]:
            gain = np.exp(np.nan_to_num(size[row])) * (-1 if turned[row] else 1)
            faults.append(gain_fault(names[row], gain, _EVIDENCE))
        elif abs(size[row]) + 2 * size_error[row] < GAIN_TOLERANCE:
            right.add(names[row])
    return either(faults) if pair else faults, right


def _swapped_with_ground(carried: Carried, measured: BoolArray, least: float) -> list[SensorFault]:
    """Below the first mode every floor amplifies the ground's motion, so the ground sags most."""
    motion, sag = carried.motion, np.where(measured, carried.fit.sag, np.nan)
    grounds, floors = motion.rows(floors=False), motion.rows(floors=True)
    if not grounds or not measured[grounds].all() or not measured[floors].any():
        return []
    ground, floor = grounds[sag[grounds].argmin()], floors[np.nanargmax(sag[floors])]
    least = max(least, ERRORS * np.hypot(*carried.fit.sag_error[[floor, ground]]))
    if sag[floor] - sag[ground] < least or sag[floor] < sag[grounds].max() - MIN_SAG:
        return []
    # P is of one building: a span in which the stiffness changes bends it at will. Power is not.
    band = (motion.frequencies > LOWEST_FREQUENCY) & (motion.frequencies < carried.fit.reach)
    slow = motion.tapered[[ground, floor]][:, band]
    sizes = np.log(np.linalg.norm(slow, axis=1)) - carried.fit.log_gain.values[[ground, floor]]
    if sizes[0] < sizes[1]:
        return []
    # A long delay bends P too.
    if (
        abs(carried.fit.delay.values[floor] - carried.fit.delay.values[ground])
        > SLIGHT_LAG / carried.fit.edge
    ):
        return []
    return swap_faults(motion.names[ground], motion.names[floor])


def _departures(
    estimate: Estimate, measured: BoolArray, tolerance: FloatArray, pair: bool
) -> tuple[FloatArray, FloatArray]:
    """Each value less what most other channels agree on, and its error; NaN if they do not."""
    values, covariance, count = estimate.values, estimate.covariance, len(measured)
    apart = values[:, None] - values
    own = np.diag(covariance)
    variance = (own[:, None] + own - 2 * covariance).clip(0) + (tolerance[:, None] / 20) ** 2
    agree = (np.abs(apart) < 0.7 * tolerance + 2 * np.sqrt(variance)) & np.outer(measured, measured)
    majority = agree[np.argmax(agree.sum(axis=1) - 1e-3 * np.abs(apart * agree).sum(axis=1))]
    if pair:
        majority = measured
    if majority.sum() < max(2, measured.sum() // 2 + 1):
        return np.full(count, np.nan), np.full(count, np.nan)
    weights = (majority & ~np.eye(count, dtype=bool)) / variance
    weights /= weights.sum(axis=1, keepdims=True)
    departure = (weights * apart).sum(axis=1)
    contrast = np.eye(count) - weights
    scatter = (weights * (apart - departure[:, None]) ** 2).sum(axis=1)
    return departure, np.sqrt(((contrast @ covariance) * contrast).sum(axis=1).clip(0) + scatter)
