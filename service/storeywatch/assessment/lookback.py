"""How far back ambient evidence may reach: to the last shaking, long gap or sudden change."""

from dataclasses import replace

import numpy as np

from storeywatch.assessment.agreement import Agreement
from storeywatch.assessment.comparison import Comparison
from storeywatch.assessment.observation import AROUND_A_BURST, BURST, CannotTellError, Observation

_LONGEST_GAP = 5.0
"""s. A longer gap may hide the shaking that caused it."""
_DISAGREEMENT = 3.5
"""Standard errors by which a short span must differ from a long one to show a recent change."""
_WORTH_A_SPAN = 1.1
"""Times the window's length."""


def longest_consistent(window: Comparison, history: Observation) -> Comparison:
    """The window with as much of its `history` as agrees with it."""
    observed = window.observation
    longest = observed.end - _undisturbed_since(history, observed)
    shortest = observed.end - observed.start
    for length in (longest, np.sqrt(longest * shortest)):
        span = history.between(observed.end - length, observed.end)
        if span and length > _WORTH_A_SPAN * shortest:
            longer = replace(window, observation=span)
            if _is_usable(longer) and not (_is_usable(window) and _contradicts(longer, window)):
                return longer
    return window


def _is_usable(comparison: Comparison) -> bool:
    try:
        Agreement(comparison).require_match()
    except CannotTellError:
        return False
    return True


def _contradicts(longer: Comparison, window: Comparison) -> bool:
    if longer.runs != window.runs:
        return False
    # The spans share their samples, so their difference varies less than the window does.
    softening, errors = window.diagnosis.measured
    return bool(np.any(np.abs(longer.diagnosis.measured[0] - softening) > _DISAGREEMENT * errors))


def _undisturbed_since(history: Observation, window: Observation) -> float:
    """The end of the last shaking or long gap before the window; its start if it is shaken."""
    ends, sizes = history.sizes()
    before = ends <= window.start
    if not before.any() or before.all():
        return window.start
    if sizes[~before].max() > BURST * np.median(sizes[before]):
        return window.start
    bursts = ends[sizes > BURST * np.median(sizes[~before])]
    disturbed = [history.start, *(bursts + AROUND_A_BURST)]
    for (first, span), (following, _) in zip(history.spans, history.spans[1:], strict=False):
        if following - (first + span.duration) > _LONGEST_GAP:
            disturbed.append(following)
    return min(float(max(disturbed)), window.start)


def after_shaking(comparison: Comparison, shortest: float) -> Comparison | None:
    """The calm that follows the last burst, if it lasts `shortest` seconds."""
    observed = comparison.observation
    ends, sizes = observed.sizes()
    bursts = ends[sizes > BURST * np.quantile(sizes, 0.1)]
    calm = observed.between(bursts[-1], observed.end) if len(bursts) else None
    return replace(comparison, observation=calm) if calm and calm.duration >= shortest else None
