"""Whether the ground moves a building as a rigid body, and which channels depart from that.

P and its sag are defined in `rigid`.
"""

from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np

from storeywatch_models.sensors.coherence import BLOCK, coherence
from storeywatch_models.sensors.rigid import LOWEST_FREQUENCY, Estimate, RigidFit, fit_rigid
from storeywatch_models.sensors.spectra import Spectra
from storeywatch_models.signals.arrays import BoolArray, FloatArray

ERRORS = 4.0
"""Standard errors by which a channel must pass a tolerance."""
SURE = 0.03
"""The standard error of a log gain below which it counts as known."""
MEASURED = 0.15
"""The standard error of a log gain above which it counts as not measured."""
MIN_SAG = 0.1
"""The ground's sag at a third of the first frequency, since it grows as the frequency squared."""
MAX_LAG = 0.35
"""Periods, at the band's edge, of the longest delay that P's few terms can follow."""
SLIGHT_LAG = 0.1
"""Periods, at the band's edge, of a delay that leaves P's other terms as they are."""
HIGHEST_FIRST_MODE = 20.0
"""Hz."""


@dataclass(frozen=True)
class Carried:
    """A span in which the ground is seen to carry the building."""

    motion: Spectra
    fit: RigidFit


def carried_by_ground(motion: Spectra, first: float | None) -> Carried | None:
    """None if wind or footfall drives the span, or the ground moves too little.

    `first` is the first mode's frequency in Hz.
    """
    if 0 not in motion.levels:
        motion = motion.without(list(compress(motion.names, motion.relative)))
    if len(set(motion.levels)) < 2:
        return None
    if motion.levels[0] == 0:
        follows = partial(_follows_ground, first=first or np.inf)
        fit = fit_rigid(motion, HIGHEST_FIRST_MODE, follows) if _is_coherent(motion) else None
    else:
        # Past the first mode, the change to the second one's shape could pass for the ground's.
        fit = fit_rigid(motion, 1.4 * first, _converges) if first else None
    return Carried(motion, fit) if fit else None


def _is_coherent(motion: Spectra) -> bool:
    """Whether the lowest floor follows the ground. This cheap test spares the fit in wind."""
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


def swapped_with_ground(
    carried: Carried, measured: BoolArray, least: float
) -> tuple[str, str] | None:
    """A ground channel and a floor's whose sag exceeds it by `least`, so that they changed places.

    Below the first mode every floor amplifies the ground's motion, so the true ground sags most.
    """
    motion, sag = carried.motion, np.where(measured, carried.fit.sag, np.nan)
    grounds, floors = motion.rows(floors=False), motion.rows(floors=True)
    if not grounds or not measured[grounds].all() or not measured[floors].any():
        return None
    ground, floor = grounds[sag[grounds].argmin()], floors[np.nanargmax(sag[floors])]
    least = max(least, ERRORS * np.hypot(*carried.fit.sag_error[[floor, ground]]))
    if sag[floor] - sag[ground] < least or sag[floor] < sag[grounds].max() - MIN_SAG:
        return None
    # A change of stiffness within the span distorts P, so the channels' power must confirm it.
    band = (motion.frequencies > LOWEST_FREQUENCY) & (motion.frequencies < carried.fit.reach)
    slow = motion.tapered[[ground, floor]][:, band]
    sizes = np.log(np.linalg.norm(slow, axis=1)) - carried.fit.log_gain.values[[ground, floor]]
    if sizes[0] < sizes[1]:
        return None
    # A long delay distorts P too.
    if (
        abs(carried.fit.delay.values[floor] - carried.fit.delay.values[ground])
        > SLIGHT_LAG / carried.fit.edge
    ):
        return None
    return motion.names[ground], motion.names[floor]


def departures(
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
