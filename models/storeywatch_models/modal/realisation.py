"""A state-space model from lagged covariances, and its modes with their errors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.modal.modes import Mode, in_phase
from storeywatch_models.signals.arrays import FloatArray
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
    axes = np.linalg.eigh(covariances[0])[1][:, -components:]
    ahead = axes.T @ covariances @ axes
    both = np.concatenate([ahead[:0:-1].transpose(0, 2, 1), ahead])

    # The covariance of the components at the times from −lags to lags with those at the past's.
    times, size = np.arange(2 * lags + 1), lags * components
    table = both[times[:, None] - times[:lags] + 2 * lags].transpose(0, 2, 1, 3).reshape(-1, size)
    past, next_past, future, next_future = (
        table[first * components :][:size] for first in (0, 1, lags, lags + 1)
    )
    # The future has the covariance of the past.
    whitener = linalg.lapack.dtrtri(np.linalg.cholesky(past), lower=True)[0]
    hankel, unit = whitener @ future @ whitener.T, np.sqrt(size / count)
    # Its greatest singular values and their vectors, at a sixth of the cost of an SVD.
    single = hankel.astype(np.float32)
    found = linalg.eigh(single @ single.T, driver="evd", check_finite=False)
    squares, left = (one.astype(float) for one in found)
    kept = np.flatnonzero(squares > (_WORTH_A_STATE * unit) ** 2)[::-1]
    kept = kept[: max(len(squares) // 2, 2 * components)]
    correlations = np.sqrt(squares[kept])
    states = (left[:, kept] / correlations).T @ hankel @ whitener
    # Regression on the state errs where noise blurs it. Going by the future does not, but for a
    # weak state it divides by little, and throws up poles that split the real ones.
    regressed = states @ next_past @ states.T
    observed = left[:, kept].T @ whitener / correlations[:, None]
    strong = correlations > _STRONG_STATE * unit
    transition = np.where(strong[:, None], observed @ next_future @ states.T, regressed)

    output = np.hstack(list(covariances[lags:0:-1] @ axes)) @ states.T
    next_with_output = states @ np.vstack(list(axes.T @ covariances[lags - 1 :: -1].mT))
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
    steps, vectors = (one.astype(complex) for one in np.linalg.eig(model.transition))
    inverse = np.linalg.inv(vectors)
    shapes = model.output @ vectors
    states, upper = len(steps), np.flatnonzero(steps.imag > 0)
    poles = np.log(steps[upper]) * band.rate + 2j * np.pi * band.shift
    damping, weights = -poles.real / abs(poles), np.abs(inverse[upper]) ** 2
    powers = 2 * weights.sum(axis=1)
    predictable = np.sqrt(2 * weights @ model.correlations**2 / powers)
    leverage = model.inflation**2 @ np.abs(vectors[:, upper]) ** 2 / band.count / 2
    of_poles = inverse[upper] * (band.rate / (steps[upper] * poles))[:, None]
    spread = of_poles @ model.noise[:states, :states] * of_poles.conj()
    variances = leverage * spread.sum(axis=1).real
    real = (damping > _LEAST_DAMPING) & (damping < _MOST_DAMPING) & (predictable >= model.chance)
    real &= (variances > 0) & (variances < _MOST_ERROR**2)
    upper, poles, powers = upper[real], poles[real], powers[real]

    own = shapes.T[upper]
    to_displacement = band.size * poles[:, None] ** -layout.order.astype(float)
    to_displacement *= in_phase(own * to_displacement)[..., None]
    moved = own * to_displacement
    lengths = np.linalg.norm(moved.real, axis=1, keepdims=True)
    gaps = np.where(np.arange(states) == upper[:, None], np.inf, steps[upper, None] - steps)
    direct = np.broadcast_to(np.eye(len(shapes)), (len(upper), len(shapes), len(shapes)))
    of_shapes = np.concatenate([shapes / gaps[:, None] @ inverse, direct], axis=2)
    of_shapes *= (to_displacement / lengths)[..., None]
    covariances = sum(part @ model.noise @ part.mT for part in (of_shapes.real, of_shapes.imag))
    covariances *= leverage[real, None, None]
    strengths = powers * np.mean(np.abs(own[:, layout.levels > 0]) ** 2, axis=1)
    columns = (
        (abs(poles) / (2 * np.pi)).tolist(),
        np.sqrt(variances[real]).tolist(),
        damping[real].tolist(),
        moved.real / lengths,
        moved.imag / lengths,
        (covariances + covariances.mT) / 2,
        (np.sqrt(powers) * np.abs(moved).max(axis=1)).tolist(),
        np.minimum(strengths, 1.0).tolist(),
    )
    return list(map(Mode, *columns))
