"""Names the channels that the ground's slow motion shows to have the wrong gain, sign or clock."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from storeywatch.assessment.sensors.wording import either, gain_fault, skew_fault, swap_faults
from storeywatch.domain.results import SensorFault
from storeywatch.domain.stored import Stored
from storeywatch_models.sensors.ground import (
    ERRORS,
    MEASURED,
    MIN_SAG,
    SLIGHT_LAG,
    SURE,
    Carried,
    departures,
    swapped_with_ground,
)
from storeywatch_models.sensors.participation import ground_gain
from storeywatch_models.sensors.spectra import Spectra

GAIN_TOLERANCE = 0.1
"""Of log gain. Healthy sensors on the NCREE frame differ by up to 0.09."""
CALIBRATED_TOLERANCE = 0.04
"""The same, against a gain that commissioning measured exactly."""
DELAY_TOLERANCE = 0.006
"""s. Healthy wireless sensors are up to half a sample apart."""
GROSS = 2.5
"""A factor that not even a yielding storey puts between two levels."""
GROSS_SAG = 0.5
"""Likewise for a floor's sag beyond the ground's: half of all the sag up to the first mode."""
MIN_FACTOR = 1.6
MIN_PHASE = 0.25
"""rad. Beyond these, no building's participation factor explains the ground channel."""

_EVIDENCE = "in slow ground motion, which carries every level alike"


class Calibration(Stored):
    """A healthy channel against the others of its direction."""

    log_gain: float
    delay: float
    """s."""
    error: float = SURE / 2
    """Of the log gain. A baseline that lacks it knew only that it was under `SURE`."""

    @property
    def trust(self) -> float:
        """Its weight against the belief that healthy sensors have one gain."""
        return 1 / (1 + (ERRORS * self.error / GAIN_TOLERANCE) ** 2)


def calibrations(carried: Carried) -> dict[str, Calibration]:
    """Of the channels that are measured well, if they agree as healthy ones do."""
    fit = carried.fit
    sure = (fit.log_gain.errors < SURE) & (np.abs(fit.log_gain.values) < 0.3) & (fit.sign > 0)
    sure &= ~carried.motion.relative
    if sure.sum() < 2:
        return {}
    gains = fit.log_gain.values[sure]
    delays = np.where(fit.delay.errors[sure] < DELAY_TOLERANCE / 3, fit.delay.values[sure], 0)
    names, against_all = np.array(carried.motion.names)[sure], np.eye(len(gains)) - 1 / len(gains)
    variances = np.diag(against_all @ fit.log_gain.covariance[np.ix_(sure, sure)] @ against_all)
    return {
        str(name): Calibration(log_gain=gain, delay=delay, error=np.sqrt(max(variance, 0.0)))
        for name, gain, delay, variance in zip(
            names, gains - np.median(gains), delays - np.median(delays), variances, strict=True
        )
    }


def calibration_faults(
    carried: Carried, known: Mapping[str, Calibration], yielding: bool
) -> tuple[list[SensorFault], set[str]]:
    """The faults, and the names of the channels whose gain is shown to be right.

    While the building may be `yielding`, only gross faults count.
    """
    names, fit = carried.motion.names, carried.fit
    healthy = [known.get(name, Calibration(log_gain=0, delay=0)) for name in names]
    trust = np.array([known[name].trust if name in known else 0.0 for name in names])
    expected = trust * [one.log_gain for one in healthy]
    gains = replace(fit.log_gain, values=fit.log_gain.values - expected)
    delays = replace(fit.delay, values=fit.delay.values - [one.delay for one in healthy])
    tolerance = trust * CALIBRATED_TOLERANCE + (1 - trust) * GAIN_TOLERANCE
    # In slow motion a relative channel reads nothing, whatever its gain.
    measured = (gains.errors < MEASURED) & ~carried.motion.relative
    pair = np.count_nonzero(~carried.motion.relative) == 2
    if measured.sum() < 2 or (pair and gains.errors[measured].max() > SURE):
        return [], set()
    if swapped := swapped_with_ground(carried, measured, GROSS_SAG if yielding else MIN_SAG):
        return swap_faults(*swapped), set()
    size, size_error = departures(gains, measured, tolerance, pair)
    late, late_error = departures(delays, measured, np.full(len(names), DELAY_TOLERANCE), pair)
    beyond = np.abs(size) > (np.log(GROSS) if yielding else tolerance) + ERRORS * size_error
    skewed = (np.abs(late) > DELAY_TOLERANCE + ERRORS * late_error) & (not yielding)
    votes = fit.sign[measured].sum()
    turned = fit.sign * votes < 0 if not pair else np.full(len(names), votes == 0)

    faults, right = [], set()
    for row in np.flatnonzero(measured):
        # The fit's few terms cannot follow a long delay, which therefore spoils the gain too.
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


def participation_faults(
    motion: Spectra, first: float, storeys: int, yielding: bool
) -> list[SensorFault]:
    """Of the ground channel, where every floor is measured relative to it. `first` is in Hz."""
    if (gain := ground_gain(motion, first, storeys)) is None:
        return []
    phase = float(np.angle(gain * np.sign(gain.real)))
    if abs(phase) > MIN_PHASE:
        return [] if yielding else [skew_fault(motion.names[0], -phase / (2 * np.pi * first))]
    factor = GROSS if yielding else MIN_FACTOR
    if not 1 / factor < gain.real < factor:
        return [gain_fault(motion.names[0], gain.real, "at the building's first mode")]
    return []
