"""A state-space model from lagged covariances, and its modes with their errors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.modal.modes import Mode, in_phase
from storeywatch_models.signals.arrays import FloatArray, IntArray
from storeywatch_models.signals.vibration import Vibration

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
class Band:
    """The samples that a model was made from."""

    rate: float
    """Hz."""
    shift: float
    """Hz, by which their spectrum was moved down."""
    count: float
    size: FloatArray
    """(channel,): the RMS, in SI, by which each was divided."""


@dataclass(frozen=True)
class StateSpace:
    """x⁺ = A x + w, y = C x + e, with states of unit covariance."""

    transition: FloatArray
    output: FloatArray
    noise: FloatArray
    """Covariance of [w; e]."""
    correlations: FloatArray
    """(state,): how well the past predicts the future along each state."""
    inflation: FloatArray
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
        linalg.lapack.dtrtri(np.linalg.cholesky(between(times, times)), lower=True)[0]
        for times in (future, past)
    )
    hankel, unit = of_future @ between(future, past) @ of_past.T, np.sqrt(lags * components / count)
    # Its greatest singular values and their vectors, at a third of the cost of an SVD.
    squares, left = np.linalg.eigh(hankel @ hankel.T)
    kept = np.flatnonzero(squares > (_WORTH_A_STATE * unit) ** 2)[::-1]
    kept = kept[: max(len(squares) // 2, 2 * components)]
    correlations = np.sqrt(squares[kept])
    states = (left[:, kept] / correlations).T @ hankel @ of_past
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
    inflation = np.where(strong, 1 / correlations, 1.0)
    return StateSpace(
        transition, output, noise, correlations, inflation, beyond_chance(components) * unit
    )


def modes_of(model: StateSpace, band: Band, layout: Vibration) -> list[Mode]:
    """Each mode, with the error that regressing [x⁺; y] on x leaves in it."""
    if not len(model.correlations):
        return []
    steps, vectors = np.linalg.eig(model.transition)
    inverse = np.linalg.inv(vectors)
    shapes = model.output @ vectors
    states = len(steps)
    modes = []
    for index in np.flatnonzero(steps.imag > 0):
        step = steps[index]
        pole = np.log(step) * band.rate + 2j * np.pi * band.shift
        damping = -pole.real / abs(pole)
        weights = np.abs(inverse[index]) ** 2
        predictable = np.sqrt(weights @ model.correlations**2 / weights.sum())
        if not _LEAST_DAMPING < damping < _MOST_DAMPING or predictable < model.chance:
            continue
        leverage = np.sum(np.abs(vectors[:, index] * model.inflation) ** 2) / band.count / 2
        of_pole = inverse[index] * band.rate / (step * pole)
        variance = leverage * (of_pole @ model.noise[:states, :states] @ of_pole.conj()).real
        if not 0 < variance < _MOST_ERROR**2:
            continue
        to_displacement = band.size * pole ** -layout.order.astype(float)
        to_displacement *= in_phase(shapes[:, index] * to_displacement)
        shape = shapes[:, index] * to_displacement
        length = np.linalg.norm(shape.real)
        gaps = np.where(np.arange(states) == index, np.inf, step - steps)
        of_shape = np.hstack([shapes / gaps @ inverse, np.eye(len(shape))])
        of_shape *= (to_displacement / length)[:, None]
        covariance = leverage * (of_shape @ model.noise @ of_shape.conj().T).real
        power = 2 * weights.sum()
        strength = power * np.mean(np.abs(shapes[layout.levels > 0, index]) ** 2)
        modes.append(
            Mode(
                frequency=float(abs(pole) / (2 * np.pi)),
                error=float(np.sqrt(variance)),
                damping=float(damping),
                shape=shape.real / length,
                quadrature=shape.imag / length,
                covariance=(covariance + covariance.T) / 2,
                amplitude=float(np.sqrt(power) * np.abs(shape).max()),
                strength=float(min(strength, 1.0)),
            )
        )
    return modes
