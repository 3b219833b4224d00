"""Chooses the method for a window, and how far back ambient evidence may reach."""

from contextlib import suppress

import numpy as np

from storeywatch.assessment.damage.estimates import (
    SHORTEST,
    CannotTellError,
    Estimate,
    from_ground,
    from_modes,
)
from storeywatch.assessment.damage.stretch import BURST, Stretch
from storeywatch.assessment.healthy import HealthyDirection

_LONGEST_GAP = 5.0
"""s. A longer gap may hide the shaking that caused it."""
_GROWTH = 3.2
"""From one span to the next: 60 s, 190 s and then the whole ten minutes."""
_DISAGREEMENT = 3.5
"""Standard errors by which a short span must differ from a long one to show a recent change."""
_NEGLIGIBLE = 0.02
"""A difference of index that is not worth giving up the long span for."""


def estimate(stretch: Stretch, start: float, healthy: HealthyDirection) -> Estimate:
    """The state of the building in the window from `start` to the end of `stretch`."""
    window = stretch.between(start, stretch.end)
    if window is None or window.duration < SHORTEST:
        raise CannotTellError(f"there are less than {SHORTEST:.0f} s of samples to work on")
    if window.driven is None:
        return _longest_consistent(stretch, window, healthy)
    try:
        return from_ground(window, window.driven, healthy)
    except CannotTellError:
        with suppress(CannotTellError):
            return from_modes(window, healthy)
        raise


def _longest_consistent(stretch: Stretch, window: Stretch, healthy: HealthyDirection) -> Estimate:
    """From ever longer spans, until one contradicts a shorter: the building has changed since."""
    longest = stretch.end - _undisturbed_since(stretch, window)
    lengths = [stretch.end - window.start]
    while lengths[-1] * 1.1 < longest:
        lengths.append(min(lengths[-1] * _GROWTH, longest))
    accepted: list[Estimate] = []
    failure = None
    for length in lengths:
        try:
            longer = from_modes(
                stretch.between(stretch.end - length, stretch.end) or window, healthy
            )
        except CannotTellError as error:
            failure = error
            continue
        if any(_contradicts(longer, shorter) for shorter in accepted):
            break
        accepted.append(longer)
    if not accepted:
        raise CannotTellError(str(failure))
    return min(accepted, key=lambda one: np.trace(one.covariance))


def _contradicts(longer: Estimate, shorter: Estimate) -> bool:
    # The spans share their samples, so their difference varies less than the shorter does.
    covariance = shorter.covariance
    tests = np.vstack([np.eye(len(covariance)), np.linalg.eigh(covariance)[1].T])
    difference = tests @ (longer.indices - shorter.indices)
    errors = np.sqrt(np.diag(tests @ covariance @ tests.T))
    return bool(np.any(np.abs(difference) > np.maximum(_DISAGREEMENT * errors, _NEGLIGIBLE)))


def _undisturbed_since(stretch: Stretch, window: Stretch) -> float:
    """The end of the last shaking or long gap before the window; its start if it is shaken."""
    ends, sizes = stretch.sizes()
    before = ends <= window.start
    if not before.any() or before.all():
        return window.start
    if sizes[~before].max() > BURST * np.median(sizes[before]):
        return window.start
    disturbed = [stretch.start, *ends[sizes > BURST * np.median(sizes[~before])]]
    for (first, motion), (following, _) in zip(stretch.spans, stretch.spans[1:], strict=False):
        if following - (first + motion.duration) > _LONGEST_GAP:
            disturbed.append(following)
    return min(float(max(disturbed)), window.start)
