"""Responses to the foundation's motion that the measured modes leave possible.

They differ from the model's by the uncertainty of its parameters, and by the errors of its form:
what it gets wrong of the measured modes, and the twist and soil that sensors show only in part.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from storeywatch_models.building.base_response import BaseResponse
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.sketch import Sketch
from storeywatch_models.building.updating import posterior_about
from storeywatch_models.signals.arrays import FloatArray

_CANDIDATES = 4
"""For each draw, of which the nearest to the measured modes is kept. The posterior is linearised,
and far from its centre it mixes close modes in ways that the sensors rule out."""

# Each is one standard deviation.
_DAMPING_ERROR = 0.1
"""Of a measured mode's: 1/√(ζωT) for ten minutes of ambient motion, at 2% and 1.3 Hz."""
_GUESSED_DAMPING_ERROR = 0.4
"""Of the logarithm of a damping ratio that is interpolated from other modes."""
_SOIL_ERROR = 0.3
"""Of the rise in a frequency when the foundation is held. No sensor tells sway from rocking."""
_COUPLING = 0.3
"""Of the ground's share in a mode that the model lacks, against its share in a sway. This is about
the eccentricity in radii of gyration that model updating expects."""
_LEVER_ARM = 0.4
"""Of a sensor that stands near the plan's centre, in radii of gyration from the centre of twist."""
_TORSION_RATIOS = (1.2, 2.0)
"""The usual range of the first torsional frequency, over the first of sway."""


def plausible_responses(
    sketch: Sketch, expectation: Expectation, count: int, rng: np.random.Generator
) -> Iterator[BaseResponse]:
    """Random draws, each with its own gains of the sensors."""
    posterior, building = posterior_about(sketch, expectation), expectation.dynamics.building
    variances, axes = np.linalg.eigh(posterior.covariance)
    # The symmetric root, with which nearly the same model gives nearly the same draws.
    root = axes * np.sqrt(variances.clip(0)) @ axes.T
    for _ in range(count):
        draws = rng.standard_normal((_CANDIDATES, len(root))) @ root
        trials = (replace(posterior, unknowns=draw) for draw in draws)
        change = min(trials, key=lambda trial: trial.squares.sum()).change
        one = _with_errors(BaseResponse.of(expectation, change), expectation, rng)
        one = _with_unmodelled(one, expectation, rng)
        if len(building.geometry.directions) > 1 and not building.geometry.plan:
            one = _with_torsion(one, rng)
        gains = np.exp(change[building.places.gains])[:, None]
        yield replace(
            one, contributions=one.contributions * gains[:, None], rigid=one.rigid * gains
        )


def _with_errors(
    response: BaseResponse, expectation: Expectation, rng: np.random.Generator
) -> BaseResponse:
    """With errors in the modes: those of measurement, and as large as the model's misfit."""
    own = np.flatnonzero(response.measured >= 0)
    rows, frequencies = response.measured[own], response.frequencies.copy()
    raised = np.log(frequencies[own] / expectation.frequencies[rows])
    errors = np.hypot([expectation.modes[row].error for row in rows], _SOIL_ERROR * raised)
    frequencies[own] *= np.exp(rng.normal(0, errors))
    spreads = np.where(response.measured < 0, _GUESSED_DAMPING_ERROR, _DAMPING_ERROR)
    damping = response.damping * np.exp(rng.normal(0, spreads))

    misfit, modelled = expectation.shapes.copy(), expectation.modelled
    shapes = expectation.dynamics.shapes[expectation.numbers[modelled]]
    misfit[modelled] -= shapes * expectation.scales[:, None]
    contributions = response.contributions.copy()
    sizes = np.linalg.norm(contributions[:, own], axis=0).max(axis=1)
    contributions[:, own] += _driven(misfit[rows], sizes, expectation, rng)
    return replace(response, frequencies=frequencies, damping=damping, contributions=contributions)


def _with_unmodelled(
    response: BaseResponse, expectation: Expectation, rng: np.random.Generator
) -> BaseResponse:
    """With the measured modes that the model lacks.

    As in any series of modes, the higher ones take part less, in proportion to their period.
    """
    rows = np.flatnonzero(expectation.numbers < 0)
    if not len(rows):
        return response
    strengths = np.array([mode.strength for mode in expectation.modes])
    frequencies = expectation.frequencies[rows]
    sizes = np.sqrt(strengths[rows] / (strengths.max() or 1.0)) * frequencies.min() / frequencies
    sizes *= _COUPLING * np.linalg.norm(response.contributions, axis=0).max()
    damping = np.array([expectation.modes[row].damping for row in rows.tolist()])
    contributions = _driven(expectation.shapes[rows], sizes, expectation, rng)
    return _with_modes(response, frequencies, damping, contributions)


def _with_torsion(response: BaseResponse, rng: np.random.Generator) -> BaseResponse:
    """With a first torsional mode, which central sensors may feel too little to identify.

    Only its signs are drawn. A product of two normal draws would leave the largest of a few
    responses, and so the tolerance, to chance.
    """
    strongest = np.linalg.norm(response.contributions, axis=0).argmax(axis=0)
    sways = response.contributions[:, strongest, np.arange(len(strongest))]
    arms, couplings = rng.choice([-1, 1], (2, len(strongest))) * [[_LEVER_ARM], [_COUPLING]]
    contributions = (sways @ arms)[:, None, None] * couplings
    frequency = response.frequencies[:1] * rng.uniform(*_TORSION_RATIOS)
    return _with_modes(response, frequency, response.damping[:1], contributions)


def _driven(
    shapes: FloatArray, sizes: FloatArray, expectation: Expectation, rng: np.random.Generator
) -> FloatArray:
    """Contributions of `shapes`, (mode, channel), with random participation of these `sizes`."""
    building = expectation.dynamics.building
    factors = rng.normal(0, sizes[:, None], (len(sizes), len(building.geometry.directions)))
    return np.asarray((shapes * (building.sensors.levels > 0)).T[:, :, None] * factors)


def _with_modes(
    response: BaseResponse, frequencies: FloatArray, damping: FloatArray, contributions: FloatArray
) -> BaseResponse:
    return replace(
        response,
        frequencies=np.append(response.frequencies, frequencies),
        damping=np.append(response.damping, damping),
        contributions=np.concatenate([response.contributions, contributions], axis=1),
        measured=np.append(response.measured, np.full(len(frequencies), -1)),
    )
