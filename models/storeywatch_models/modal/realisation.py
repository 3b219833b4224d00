"""A state-space model from lagged covariances, and its modes with their errors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.modal.modes import Mode
from storeywatch_models.signals.arrays import FloatArray, IntArray

_NOISE_FLOOR = 1e-4
"""Share of a channel's variance added as white noise: no building is linear to better than 1%."""
_STRONG_STATE = 2.2
"""Times √(rows / samples): the canonical correlation above which a state is seldom noise."""
_WORTH_A_STATE = 1.6
"""The same multiple, for keeping a state. A few states of noise do no harm, while a weak one that
is left out, such as the soil's, bends the modes."""

_LEAST_DAMPING = 0.0012
"""A sharper peak is a machine's tone."""
_MOST_DAMPING = 0.15
"""A broader peak belongs to the soil, the wind or a filter."""
_MOST_ERROR = 0.03
"""Of a frequency, relative: a pole known no better is noise."""


@dataclass(frozen=True)
class StateSpace:
    """x⁺ = A x + w, y = C x + e, with states of unit covariance."""

    transition: FloatArray
    output: FloatArray
    noise: FloatArray
    """Covariance of [w; e]."""
    correlations: FloatArray
    """(state,): how well the past predicts the future along each state."""
    blur: FloatArray
    """(state,): the factor by which its estimate errs more than if it were measured."""
    chance: float
    """The most that noise alone would give."""


def beyond_chance(components: int) -> float:
    """Times √(rows / samples): a correlation that noise does not reach. Few channels get closer."""
    return _STRONG_STATE + 1.1 / float(np.sqrt(components))


def realise(covariances: FloatArray, components: int, count: float) -> StateSpace:
    """The model with as many states as `count` samples support.

    `covariances` is (2·lags + 1, channel, channel), of channels scaled to unit variance, and the
    state is estimated from their first principal `components`.
    """
    lags, channels = len(covariances) // 2, covariances.shape[1]
    covariances[0] += _NOISE_FLOOR * np.eye(channels)
    axes = linalg.eigh(covariances[0])[1][:, -components:]
    ahead = axes.T @ covariances @ axes
    both = np.concatenate([ahead[:0:-1].transpose(0, 2, 1), ahead])

    def between(rows: IntArray, columns: IntArray) -> FloatArray:
        """The covariance of the components stacked at the times `rows` with those at `columns`."""
        blocks = both[rows[:, None] - columns + 2 * lags]
        return blocks.transpose(0, 2, 1, 3).reshape(len(rows) * components, -1)

    future, past = np.arange(lags), -1 - np.arange(lags)
    of_future, of_past = (
        linalg.solve_triangular(
            linalg.cholesky(between(times, times), lower=True),
            np.eye(lags * components),
            lower=True,
        )
        for times in (future, past)
    )
    left, correlations, right = linalg.svd(of_future @ between(future, past) @ of_past.T)
    unit = np.sqrt(lags * components / count)
    kept = correlations > _WORTH_A_STATE * unit
    kept[max(len(kept) // 2, 2 * components) :] = False
    states = right[kept] @ of_past
    correlations = correlations[kept]
    # Regression on the state errs where noise blurs it. Going by the future does not, but for a
    # weak state it divides by little, and throws up poles that split the real ones.
    regressed = states @ between(past + 1, past) @ states.T
    observed = left[:, kept].T @ of_future / correlations[:, None]
    strong = correlations > _STRONG_STATE * unit
    transition = np.where(
        strong[:, None], observed @ between(future + 1, past) @ states.T, regressed
    )

    output = np.hstack(list(covariances[1 : lags + 1] @ axes)) @ states.T
    next_with_output = states @ np.vstack(list(axes.T @ covariances[:lags].transpose(0, 2, 1)))
    carried = regressed @ transition.T
    process = np.eye(len(states)) - carried - carried.T + transition @ transition.T
    cross = next_with_output - regressed @ output.T
    noise = np.block([[process, cross], [cross.T, covariances[0] - output @ output.T]])
    blur = np.where(strong, 1 / correlations, 1.0)
    return StateSpace(
        transition, output, noise, correlations, blur, beyond_chance(components) * unit
    )


def modes_of(
    model: StateSpace, rate: float, count: float, size: FloatArray, order: IntArray, floors: int
) -> list[Mode]:
    """Each mode, with the error that regressing [x⁺; y] on x leaves in it.

    `size` and `order` are (channel,): its scale in SI, and how often it differentiates a
    displacement. The first `floors` channels are above the ground.
    """
    if not len(model.correlations):
        return []
    steps, vectors = np.linalg.eig(model.transition)
    inverse = np.linalg.pinv(vectors)
    shapes = model.output @ vectors
    modes = []
    for index in np.flatnonzero(steps.imag > 0):
        step = steps[index]
        pole = np.log(step) * rate
        damping = -pole.real / abs(pole)
        predictable = np.average(model.correlations**2, weights=np.abs(inverse[index]) ** 2) ** 0.5
        if not _LEAST_DAMPING < damping < _MOST_DAMPING or predictable < model.chance:
            continue
        gaps = np.where(np.arange(len(steps)) == index, np.inf, step - steps)
        of_pole = np.append(inverse[index] * rate / (step * pole), np.zeros(len(size)))
        of_shape = np.hstack([shapes / gaps @ inverse, np.eye(len(size))])
        # To displacements in SI, turned so that the channels are as nearly in phase as can be.
        turn = pole ** -order.astype(float)
        turn *= np.exp(
            -0.5j * np.angle(np.sum((shapes[:, index] * turn * abs(pole) ** order) ** 2))
        )
        shape = (shapes[:, index] * turn * size).real
        length = np.linalg.norm(shape)
        sensitivity = np.vstack([of_pole, of_shape * (turn * size / length)[:, None]])
        leverage = np.sum(np.abs(vectors[:, index] * model.blur) ** 2) / count
        covariance = leverage / 2 * (sensitivity @ model.noise @ sensitivity.conj().T).real
        strength = (
            2 * np.sum(np.abs(inverse[index]) ** 2) * np.mean(np.abs(shapes[:floors, index]) ** 2)
        )
        if covariance[0, 0] < _MOST_ERROR**2:
            frequency = abs(pole) / (2 * np.pi)
            covariance = (covariance + covariance.T) / 2
            modes.append(Mode(frequency, damping, shape / length, covariance, min(strength, 1.0)))
    return modes
