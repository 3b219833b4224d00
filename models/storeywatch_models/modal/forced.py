"""Modes and their errors from a measured ground motion and the response to it.

In the frequency domain each mode answers the ground through one pole, which all channels share,
and rings with that pole from the motion that the record's ends cut off. Poles are added one at a
time while they explain more than chance would; all else is linear least squares. These are the
modes of the building on the ground sensors' floor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
from scipy import fft, linalg

from storeywatch_models.fitting.least_squares import descend, inverse
from storeywatch_models.modal.bands import USABLE_BAND, band_by_band, band_edges
from storeywatch_models.modal.modes import Mode, assurance, in_phase
from storeywatch_models.signals.arrays import ComplexArray, FloatArray
from storeywatch_models.signals.motion import ACCELERATION
from storeywatch_models.signals.vibration import Vibration

_MARGINS = (0.6, 1.25)
"""By which the fitted lines reach beyond the band whose modes are wanted."""
_BAND_RATIO = 4.0
"""Bands are fitted apart, or the many lines of the high modes would outweigh the first."""
_MOST_POLES = 14
_MOST_REFUSALS = 3
_MOST_COMPONENTS = 10
"""Principal components of the channels, on which the poles are fitted."""
_TRIAL_DAMPING = (0.012, 0.05)
_DAMPING = (0.001, 0.35)
"""From a bare steel frame to a building on isolators."""
_WORTH_A_POLE = 12.0
"""In lines' worth of residual power. The best of a few hundred trial poles gains 8 on noise."""
_NEIGHBOURHOOD, _FEWEST_LINES = 0.2, 14
"""To each side of a line, as a share of its frequency and in lines: where noise is averaged."""
_MODEL_ERROR = 0.002
"""Share of the response's power: no building follows a linear model more closely."""
_SPLIT = 0.12
"""Of frequency. A mode that softens as it shakes would be fitted as two poles this close, whose
shapes are more alike than not."""
_SMOOTH_RESIDUAL = 1.5
"""Times the errors, as model error is alike on neighbouring lines where noise is not."""
_MOST_ERROR = 0.03
"""Of a frequency, relative: a pole known no better is noise."""


@dataclass(frozen=True)
class _Fit:
    """The best linear fit for given poles. A `least_squares.Point`."""

    s: ComplexArray
    """(line,): i times the frequency in Hz."""
    sources: ComplexArray
    """(line, source): the ground's accelerations, and 1 for the ringing."""
    response: ComplexArray
    """(line, channel)."""
    weights: FloatArray
    """(line,): one over the residual's size."""
    unknowns: FloatArray
    """(2 · pole,): by turns, the logarithms of its frequency and damping."""

    def moved(self, step: FloatArray) -> Self:
        poles = (self.unknowns + step.clip(-0.7, 0.7)).reshape(-1, 2)
        lowest = [np.log(abs(self.s[0])), np.log(_DAMPING[0] / 2)]
        highest = [np.log(1.5 * abs(self.s[-1])), np.log(2 * _DAMPING[1])]
        return replace(self, unknowns=poles.clip(lowest, highest).ravel())

    @cached_property
    def terms(self) -> tuple[ComplexArray, ComplexArray]:
        """(line, pole): 2ζ f s and f², over their sum with s²."""
        frequency, damping = np.exp(self.unknowns.reshape(-1, 2).T)
        viscous = 2 * damping * frequency * self.s[:, None]
        whole = self.s[:, None] ** 2 + viscous + frequency**2
        return viscous / whole, frequency**2 / whole

    @cached_property
    def basis(self) -> ComplexArray:
        """(line, column), weighted: the sources through each pole, then through the background."""
        rise = np.abs(self.s / self.s[-1])[:, None]
        shapes = np.hstack([self.terms[0] + self.terms[1], rise ** np.array([-1, 0, 2, 4])])
        weighted = self.sources * self.weights[:, None]
        return np.asarray(shapes[:, :, None] * weighted[:, None, :]).reshape(len(self.s), -1)

    @cached_property
    def gram(self) -> ComplexArray:
        return np.asarray(self.basis.conj().T @ self.basis)

    @cached_property
    def inverse(self) -> ComplexArray:
        size = np.sqrt(np.diag(self.gram).real)
        scales = np.outer(size, size)
        return np.asarray(np.linalg.inv(self.gram / scales + 1e-9 * np.eye(len(size))) / scales)

    @cached_property
    def coefficients(self) -> ComplexArray:
        """(column, channel)."""
        weighted = self.response * self.weights[:, None]
        return np.asarray(self.inverse @ (weighted.conj().T @ self.basis).conj().T)

    @cached_property
    def residual(self) -> ComplexArray:
        """(line, channel), weighted."""
        return np.asarray(self.response * self.weights[:, None] - self.basis @ self.coefficients)

    @cached_property
    def cost(self) -> float:
        return float(np.vdot(self.residual, self.residual).real)

    def columns(self, pole: int) -> slice:
        return slice(pole * self.sources.shape[1], (pole + 1) * self.sources.shape[1])

    @cached_property
    def factors(self) -> tuple[ComplexArray, ComplexArray]:
        """Each pole's part as a shape of length 1, (pole, channel), times a mixture of its
        columns, (pole, source)."""
        poles = np.arange(len(self.unknowns) // 2)
        own = poles[:, None] * self.sources.shape[1] + np.arange(self.sources.shape[1])
        # Weighted by what no other pole could explain: a pure tone passes through all alike.
        parts = self.coefficients[own]
        unique = np.linalg.inv(self.inverse[own[:, :, None], own[:, None, :]])
        powers, mixes = np.linalg.eig(parts @ parts.conj().mT @ unique)
        strongest = mixes[poles, :, powers.real.argmax(axis=1)]
        shapes = (strongest.conj()[:, None] @ unique @ parts)[:, 0]
        shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + np.finfo(float).tiny
        return shapes, (parts @ shapes.conj()[:, :, None])[:, :, 0]

    @cached_property
    def coordinates(self) -> ComplexArray:
        """(line, pole), weighted: the motion of each mode."""
        weighted = self.sources * self.weights[:, None]
        return np.asarray((self.terms[0] + self.terms[1]) * (weighted @ self.factors[1].T))

    @cached_property
    def equations(self) -> tuple[FloatArray, FloatArray]:
        """By variable projection, in Kaufman's form."""
        viscous, elastic = self.terms
        common = self.coordinates * (1 / (viscous + elastic) - 1)
        slopes = np.stack([common * (viscous + 2 * elastic), common * viscous], axis=2)
        slopes = slopes.reshape(len(self.s), -1)
        shapes = np.repeat(self.factors[0], 2, axis=0).conj()
        shared = slopes.conj().T @ self.basis
        overlap = slopes.conj().T @ slopes - shared @ self.inverse @ shared.conj().T
        gradient = np.sum((slopes.conj().T @ self.residual) * shapes, axis=1)
        normal = (overlap * (shapes @ shapes.conj().T)).real
        return normal + 1e-6 * np.eye(len(normal)), gradient.real

    def reweighted(self) -> Self:
        left = np.sum(np.abs(self.residual) ** 2, axis=1) / self.weights**2
        left += _MODEL_ERROR * np.sum(np.abs(self.response) ** 2, axis=1)
        lines = np.arange(len(left))
        reach = np.maximum(_NEIGHBOURHOOD * np.abs(self.s / (self.s[1] - self.s[0])), _FEWEST_LINES)
        low, high = ((lines + side * reach).clip(0, len(left)).astype(int) for side in (-1, 1))
        total = np.append(0, np.cumsum(left[::-1]))[::-1]
        power = np.maximum((total[low] - total[high]) / (high - low), 1e-12 * left.max())
        return replace(self, weights=power**-0.5)


def forced_modes(
    vibration: Vibration, lowest: float, highest: float, forces: Sequence[FloatArray] = ()
) -> list[Mode]:
    """The modes from `lowest` to `highest` Hz, ascending. Their shapes are zero on the ground.

    `forces`, each (time,), are further loads that are known, such as a storey's nonlinear force.
    """
    frequencies = fft.rfftfreq(vibration.samples.shape[1], 1 / vibration.rate)
    spectrum = fft.rfft(np.vstack([vibration.detrended(), *forces]), norm="forward").T
    highest = min(highest, USABLE_BAND * vibration.rate)
    # A band with too few lines to fit joins the next.
    lowest = max(lowest, frequencies[1])
    start = max(lowest, 4 * _FEWEST_LINES * frequencies[1] / _BAND_RATIO)
    return band_by_band(
        lambda low, high: _in_band(vibration, frequencies, spectrum, (low, high)),
        [lowest, *band_edges(start, highest, _BAND_RATIO)[1:]]
        if start < highest
        else [lowest, highest],
    )


def ringing_modes(vibration: Vibration, lowest: float, highest: float) -> list[Mode]:
    """As `forced_modes`, for a building that rings down with nothing driving it."""
    return forced_modes(replace(vibration, levels=vibration.levels + 1), lowest, highest)


def _in_band(
    vibration: Vibration, frequencies: FloatArray, spectrum: ComplexArray, band: tuple[float, float]
) -> list[Mode]:
    """`spectrum` is (line, channel), with the known forces after the channels."""
    lines = (frequencies > _MARGINS[0] * band[0]) & (frequencies < _MARGINS[1] * band[1])
    s = np.asarray(1j * frequencies[lines], dtype=np.complex128)
    spectrum, forces = np.split(spectrum[lines], [len(vibration.order)], axis=1)
    spectrum = spectrum * (2 * np.pi * s[:, None]) ** (ACCELERATION - vibration.order)
    size = np.linalg.norm(spectrum, axis=0)
    if len(s) < 2 * _FEWEST_LINES or not (size.all() and np.isfinite(size).all()):
        return []
    floors = vibration.levels > 0
    loads = np.hstack([spectrum[:, ~floors] @ linalg.orth(vibration.axes[~floors], 0.1), forces])
    sources = np.column_stack([loads / np.linalg.norm(loads, axis=0), np.ones(len(s))])
    response = spectrum[:, floors] / size[floors]
    components = np.linalg.eigh((response.conj().T @ response).real)[1][:, -_MOST_COMPONENTS:]
    fit = _with_poles(_Fit(s, sources, response @ components, np.ones(len(s)), np.empty(0)))
    if not len(fit.unknowns):
        return []
    return [
        mode
        for mode in _modes(replace(fit, response=response), size, vibration)
        if _DAMPING[0] < mode.damping < _DAMPING[1] and mode.error < _MOST_ERROR
    ]


def _with_poles(fit: _Fit) -> _Fit:
    low, high = np.log(np.abs(fit.s[[1, -1]]))
    trials = np.array(
        [
            (at, np.log(ratio))
            for ratio in _TRIAL_DAMPING
            for at in np.arange(low, high, 1.3 * ratio)
        ]
    )
    through = np.add(*replace(fit, unknowns=trials.ravel()).terms).T.conj().astype(np.complex64)
    power = np.abs(through) ** 2
    untried, refusals = np.ones(len(trials), dtype=bool), 0
    most = min(_MOST_POLES, len(fit.s) // (2 * fit.sources.shape[1]) - 2)
    while refusals < _MOST_REFUSALS and len(fit.unknowns) < 2 * most:
        fit = fit.reweighted()
        weighted = fit.sources * fit.weights[:, None]
        weighted /= np.linalg.norm(weighted, axis=0)
        products = weighted.conj()[:, :, None] * fit.residual[:, None, :]
        matches = through @ products.reshape(len(fit.s), -1).astype(np.complex64)
        gains = np.sum(np.abs(matches.reshape(len(trials), weighted.shape[1], -1)) ** 2, axis=2)
        gains /= power @ (np.abs(weighted) ** 2).astype(np.float32)
        best = trials[np.argmax(gains.max(axis=1) * untried)]
        grown = descend(replace(fit, unknowns=np.append(fit.unknowns, best)), 4, 0.5)
        if fit.cost - grown.cost > _WORTH_A_POLE and not _has_split_pole(grown):
            fit = grown
        else:
            refusals += 1
            untried &= np.abs(trials[:, 0] - best[0]) > _SPLIT / 2
    return descend(fit.reweighted(), 10, 0.02).reweighted() if len(fit.unknowns) else fit


def _has_split_pole(fit: _Fit) -> bool:
    poles = zip(fit.unknowns[::2], fit.factors[0], strict=True)
    return any(
        abs(first - second) < _SPLIT and assurance(shape, other) > 0.5
        for (first, shape), (second, other) in combinations(poles, 2)
    )


def _modes(fit: _Fit, size: FloatArray, vibration: Vibration) -> list[Mode]:
    floors = np.flatnonzero(vibration.levels > 0)
    onto_all = np.eye(len(size))[:, floors] * size[floors]
    variances = np.diag(inverse(fit.equations[0]))[::2]
    spare = len(fit.s) / max(len(fit.s) - fit.basis.shape[1], 1) * _SMOOTH_RESIDUAL**2 / 2
    whole = np.sum(np.abs(fit.response) ** 2)
    modes = []
    for pole, (frequency, damping) in enumerate(np.exp(fit.unknowns.reshape(-1, 2))):
        own, motion = fit.columns(pole), np.abs(fit.coordinates[:, pole]) ** 2
        # The residual where the mode moves, with a little of the rest, as that may be few lines.
        near = fit.residual * np.sqrt(motion / motion.sum() + 0.2 / len(motion))[:, None]
        noise = spare * (near.T @ near.conj()).real
        along = fit.gram[own, own] @ fit.factors[1][pole]
        leverage = (along.conj() @ fit.inverse[own, own] @ along).real / motion.sum() ** 2
        shape = onto_all @ fit.factors[0][pole]
        shape *= in_phase(shape)
        length = np.linalg.norm(shape.real)
        power = motion @ fit.weights**-2
        modes.append(
            Mode(
                frequency=float(frequency),
                error=float(np.sqrt(abs(variances[pole]) * np.trace(noise))),
                damping=float(damping),
                shape=shape.real / length,
                quadrature=shape.imag / length,
                covariance=abs(leverage) * onto_all @ noise @ onto_all.T / length**2,
                amplitude=float(
                    np.sqrt(2 * power) * np.abs(shape).max() / (2 * np.pi * frequency) ** 2
                ),
                strength=float(min(power / whole, 1.0)),
            )
        )
    return modes
