"""One direction's damage indices, by the method that suits the excitation."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from storeywatch.assessment.damage.stretch import Stretch
from storeywatch.assessment.healthy import HealthyDirection
from storeywatch_models.building.prior import Prior
from storeywatch_models.modal.losses import ModalFit, fit_modes
from storeywatch_models.modal.modes import MOST_MODES, Mode
from storeywatch_models.modal.subspace import identify_modes, layout_of
from storeywatch_models.pnode import PnodeFit, fit_pnode
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import Motion

SHORTEST = 8.0
"""s of samples that can be assessed: the shortest window, less a few lost frames."""
_LEAST_EXPLAINED = 0.4
"""Share of the response that a fit through the ODE must explain. Cheap sensors reach 0.55."""
_MOST_MODEL_ERROR = 0.04
"""Of a frequency, relative, beyond which the measured modes are not the fitted building's."""
_UNEXPLAINED_FALL = 0.04
"""Of the first frequency: more than weather alone moves it against the other modes."""
_SHAKEN_MODES = 6
"""An earthquake excites about this many. Unless half are sampled, their aliases mislead the fit."""
_LARGE_CHANGE = 0.1
"""An index that a single mode cannot prove: one peak in a new place may be anything."""
_BENT_BY_SHAKING = 2.5
"""Times their errors, by which the peaks of an earthquake's own spectrum can move the modes."""


class CannotTellError(Exception):
    """The data do not support an estimate. The message is the reason, for the engineer."""


@dataclass(frozen=True)
class Estimate:
    method: Literal["measured_input", "output_only"]
    start: float
    groups: list[list[int]]
    """The prior's springs, from 0, that share each index."""
    indices: FloatArray
    """(group,)."""
    covariance: FloatArray
    """(group, group), the baseline's own error included."""
    modal: ModalFit | None
    """The measured modes, whichever the method."""
    networks: PnodeFit | None = None
    notes: tuple[str, ...] = ()
    doubt: str | None = None
    """Why small indices would not mean that nothing has changed."""

    @property
    def errors(self) -> FloatArray:
        return np.sqrt(np.diag(self.covariance))


def spring_groups(prior: Prior, sensed: Sequence[int]) -> list[list[int]]:
    """The runs of springs between the `sensed` levels, and the run above the highest."""
    edges = {0, len(prior.levels), *(prior.levels.index(level) + 1 for level in sensed if level)}
    return [list(range(low, high)) for low, high in pairwise(sorted(edges))]


def storeys_of(prior: Prior, group: Sequence[int]) -> list[int]:
    """The storeys, from 1, that a run of springs stands for."""
    levels = (0, *prior.levels)
    return list(range(levels[group[0]] + 1, levels[group[-1] + 1] + 1))


def averaging(groups: Sequence[Sequence[int]]) -> FloatArray:
    """(group, spring): takes the mean over each group."""
    sizes = np.array([len(group) for group in groups])
    return np.repeat(np.diag(1 / sizes), sizes, axis=1)


def modes_in(stretch: Stretch, healthy: HealthyDirection) -> list[Mode]:
    """The modes of a stretch, in the band of the healthy ones."""
    frequencies = healthy.prior.load().frequencies
    highest = healthy.modes[-1].number if healthy.modes else min(len(frequencies), MOST_MODES) - 1
    return identify_modes(stretch.motions, frequencies[0], frequencies[highest])


def from_ground(stretch: Stretch, motion: Motion, healthy: HealthyDirection) -> Estimate:
    """Trains the storey networks through the ODE on the `motion` that the ground drives."""
    prior = healthy.prior.load()
    groups = spring_groups(prior, motion.levels.tolist())
    _require_rate(motion, prior.frequencies[(min(len(prior.levels), _SHAKEN_MODES) - 1) // 2])
    try:
        fit = fit_pnode(prior, motion, groups)
    except ValueError as error:
        raise CannotTellError(f"the response to the ground cannot be fitted: {error}") from error
    if not fit.explained >= _LEAST_EXPLAINED or not np.isfinite(fit.covariance).all():
        raise CannotTellError(
            f"no change of stiffness explains more than {max(fit.explained, 0):.0%} of the "
            "response to the ground"
        )
    try:
        modal = from_modes(stretch, healthy).modal
    except CannotTellError:
        modal = None
    covariance = fit.covariance + _prior_error(prior, groups)
    return Estimate("measured_input", stretch.start, groups, fit.indices, covariance, modal, fit)


def from_modes(stretch: Stretch, healthy: HealthyDirection) -> Estimate:
    """Fits the networks' linear paths to the modes of the response."""
    known = [name for name in stretch.channels if name in healthy.channels or not healthy.modes]
    columns = [stretch.channels.index(name) for name in known]
    layout = layout_of(stretch.motions[0]).select(columns)
    if not layout.levels.any():
        raise CannotTellError("none of the working sensors was among those commissioned")
    prior = healthy.prior.load()
    _require_rate(stretch.motions[0], prior.frequencies[0])
    found = [mode.select(columns) for mode in modes_in(stretch, healthy)]
    if not found:
        raise CannotTellError("too little signal: no mode of the building stands out of the noise")
    groups = spring_groups(prior, layout.levels.tolist())
    fit = fit_modes(prior, healthy.reference(known), layout, found, groups)
    if fit is None or fit.model_error > _MOST_MODEL_ERROR or _rests_on_one_peak(fit, healthy):
        peaks = ", ".join(f"{mode.frequency:.3g}" for mode in found[:6])
        raise CannotTellError(
            f"the peaks at {peaks} Hz cannot be matched with the baseline's modes; "
            "the building or its sensors may have changed"
        )
    covariance = fit.covariance + (0 if healthy.modes else _prior_error(prior, groups))
    # With no ground sensor, only the frequencies tell of the lowest storey. Its error is taken as
    # it would be with no loss, since that is the state which a false alarm would have to rule out.
    most = _BENT_BY_SHAKING / np.clip(1 - fit.indices[0], 0.5, 1)
    widening = np.r_[most**stretch.unmeasured_shaking, np.ones(len(groups) - 1)]
    covariance *= np.outer(widening, widening)
    doubt = _unexplained(fit, found, healthy)
    return Estimate("output_only", stretch.start, groups, fit.indices, covariance, fit, doubt=doubt)


def _require_rate(motion: Motion, frequency: float) -> None:
    """A mode that is sampled too slowly shows at a lower frequency, as a loss would put it."""
    if motion.rate < 2 * frequency:
        raise CannotTellError(
            f"{motion.rate:.3g} samples a second are too few for the mode at {frequency:.3g} Hz"
        )


def _unexplained(fit: ModalFit, found: Sequence[Mode], healthy: HealthyDirection) -> str | None:
    """A fall of the first mode that the indices do not account for, in words."""
    if first := fit.modes.get(0):
        fall = 1 - first.frequency / fit.expected[0]
        if fall > max(_UNEXPLAINED_FALL, 5 * np.sqrt(first.covariance[0, 0])):
            return f"the first mode is {fall:.0%} lower than any change in the storeys explains"
    elif healthy.modes and healthy.modes[0].number == 0:
        known = np.array([healthy.modes[0].frequency, *healthy.other_frequencies]) * fit.pitch
        strong = [mode for mode in found if mode.strength > healthy.modes[0].strength / 4]
        if strong and strong[0].frequency < (1 - _UNEXPLAINED_FALL) * known.min():
            return (
                f"the first mode is missing, and there is a new one at {strong[0].frequency:.3g} Hz"
            )
    return None


def _rests_on_one_peak(fit: ModalFit, healthy: HealthyDirection) -> bool:
    expected = len(healthy.modes) or len(healthy.prior.levels)
    return len(fit.modes) == 1 < expected and bool(np.abs(fit.indices).min() > _LARGE_CHANGE)


def _prior_error(prior: Prior, groups: Sequence[Sequence[int]]) -> FloatArray:
    mean = averaging(groups)
    return mean @ prior.index_covariance @ mean.T
