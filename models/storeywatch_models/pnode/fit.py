"""The PNODE for researchers: a prior from healthy motion, and the networks of a later one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.fundamentals import find_fundamentals, unknown_band
from storeywatch_models.building.losses import Run
from storeywatch_models.building.model import Geometry, Sensors, X
from storeywatch_models.building.prior import Prior
from storeywatch_models.building.sketch import Sketch
from storeywatch_models.building.updating import update_model
from storeywatch_models.diagnosis.causes import Conditions
from storeywatch_models.modal.excitation import SHARE_WHEN_SHAKEN, ground_share
from storeywatch_models.modal.forced import forced_modes
from storeywatch_models.modal.modes import Mode, explained_share
from storeywatch_models.modal.subspace import ambient_modes
from storeywatch_models.pnode.curves import Curve, cubic_of, curve_of, damping_changes
from storeywatch_models.pnode.networks import Networks
from storeywatch_models.pnode.refit import Healthy, Refit, band_of
from storeywatch_models.signals.arrays import FloatArray, IntArray
from storeywatch_models.signals.motion import ACCELERATION, Motion
from storeywatch_models.signals.vibration import Vibration

_HEIGHT = 3.0
"""m, of every storey. No result depends on it."""
_WEATHER, _LEAST_BEND = 0.1, 0.05
"""Shares of stiffness, as in a structure that sets no band and no threshold."""


@dataclass(frozen=True)
class PnodeFit:
    """Each field but the last two has an entry for each group."""

    indices: FloatArray
    """The share of stiffness lost."""
    covariance: FloatArray
    cubic: tuple[float | None, ...]
    """N/m³; None where its networks are linear."""
    damping_change: FloatArray
    curves: tuple[Curve, ...]
    networks: Networks
    prior: Expectation
    """What `networks` act on."""


def identify_prior(motions: Sequence[Motion], mass: FloatArray) -> tuple[Expectation, float] | None:
    """The building model of the longest healthy motion, and the share of its variance that lies
    in the modes. `mass` is (floor,), kg. None if no first mode stands out."""
    span, driven = _vibration(max(motions, key=lambda motion: motion.duration))
    sketch = _sketch(np.asarray(mass, dtype=float), span.levels, span.relative)
    lowest, highest = unknown_band(len(mass))
    modes = _modes(span, driven, (lowest, max(highest, span.rate)))
    if X not in (fundamentals := find_fundamentals(sketch, modes)):
        return None
    prior = update_model(sketch, modes, fundamentals, driven).expectation
    return prior, explained_share(prior.modes, span)


def fit_pnode(
    prior: Expectation | Prior,
    motion: Motion,
    groups: Sequence[Sequence[int]] | None = None,
    *,
    nonlinear: bool = True,
) -> PnodeFit:
    """Trains a network for each storey, with or without a ground channel.

    `prior` comes from `identify_prior` with the same sensors, or is a design. Each of `groups` is
    a run of storeys, numbered from 0, with one index; by default each storey is one. With
    `nonlinear` off, the tanh layers are not used. ValueError says why a motion cannot be fitted.
    """
    span, driven = _vibration(motion)
    measured = isinstance(prior, Expectation)
    expected = prior if isinstance(prior, Expectation) else _designed(prior, span)
    building = expected.dynamics.building
    if not np.array_equal(building.sensors.levels, span.levels):
        raise ValueError("the motion must have the sensors that the prior was identified with")
    storeys = range(building.geometry.storeys)
    groups = [[storey] for storey in storeys] if groups is None else groups
    grouped = [storey for group in groups for storey in group]
    if not (grouped and all(map(len, groups))) or len(set(grouped) & set(storeys)) < len(grouped):
        raise ValueError("groups must be separate, non-empty runs of the prior's storeys")
    runs = [Run(X, tuple(storey + 1 for storey in group)) for group in groups]
    modes = _modes(span, driven, band_of(expected.frequencies.tolist()))
    known_soil = not measured or driven == expected.dynamics.fixed_base
    conditions = Conditions(_WEATHER, known_soil)
    fit = Refit(Healthy(expected, measured, groups=runs), modes, driven, conditions)
    if not (modes and fit.evidence.fitted_pairs):
        raise ValueError("no mode of the prior stands out of the motion")
    fit = fit.trained(lambda: span, _LEAST_BEND if nonlinear else np.inf)
    parts = [fit.healthy.causes.parts.index(run) for run in runs]
    left = np.exp(-fit.diagnosis.softening[parts])
    return PnodeFit(
        indices=1 - left,
        covariance=fit.diagnosis.covariance[np.ix_(parts, parts)] * np.outer(left, left),
        cubic=tuple(cubic_of(fit, run) for run in runs),
        damping_change=damping_changes(fit)[parts],
        curves=tuple(curve_of(fit, part) for part in parts),
        networks=fit.networks,
        prior=expected,
    )


def _vibration(motion: Motion) -> tuple[Vibration, bool]:
    """With the ground as its first channel; and whether that drives the building."""
    grounds = np.reshape([] if motion.ground is None else motion.ground, (-1, len(motion.measured)))
    count, top = len(grounds), motion.measured[:, motion.levels.argmax()]
    span = Vibration(
        rate=motion.rate,
        samples=np.vstack([grounds, motion.measured.T]),
        levels=np.pad(motion.levels, (count, 0)),
        axes=np.tile([1.0, 0.0], (count + len(motion.levels), 1)),
        order=np.pad(motion.order, (count, 0), constant_values=ACCELERATION),
        relative=np.pad(motion.relative, (count, 0)),
    )
    return span, ground_share(top, grounds) >= SHARE_WHEN_SHAKEN


def _modes(span: Vibration, driven: bool, band: tuple[float, float]) -> list[Mode]:
    return forced_modes(span, *band) if driven else ambient_modes([span], *band)


def _sketch(mass: FloatArray, levels: IntArray, relative: Sequence[bool] | np.ndarray) -> Sketch:
    count, axes = len(levels), np.tile([1.0, 0.0], (len(levels), 1))
    sensors = Sensors(levels, axes, np.zeros(count), np.asarray(relative, dtype=bool))
    geometry = Geometry(np.full(len(mass), _HEIGHT), (X,), None)
    return Sketch(
        geometry, mass, True, {}, np.zeros(len(mass), bool), sensors, np.ones(count, bool)
    )


def _designed(prior: Prior, span: Vibration) -> Expectation:
    """The building model that has a design's modes, as the span's sensors would see them."""
    count, exact = len(prior.mass), np.zeros((len(prior.mass),) * 2)
    shapes = linalg.eigh(prior.stiffness, np.diag(prior.mass))[1].T
    modes = [
        Mode(f, 0.0, ratio, shape / np.linalg.norm(shape), exact[0], exact, f**-1.5, 1 / count)
        for f, ratio, shape in zip(prior.frequencies, prior.damping_ratios, shapes, strict=True)
    ]
    sketch = _sketch(prior.mass, np.array(prior.levels), [False] * count)
    whole = update_model(sketch, modes, {X: 0}, fixed_base=True).expectation
    sensors = _sketch(prior.mass, span.levels, span.relative).sensors
    reading = (span.levels[:, None] == prior.levels).astype(float)
    seen = [mode.through(reading) for mode in whole.modes]
    return Expectation(
        Dynamics(whole.dynamics.building.seen_by(sensors), True), seen, whole.numbers
    )
