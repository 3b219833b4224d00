"""Damage indices from one window of a measured ground motion and the response to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from storeywatch_models.building.prior import Prior
from storeywatch_models.pnode.calibration import trust_sensors
from storeywatch_models.pnode.family import (
    DAMPING,
    INDEX_RANGE,
    STIFFNESS,
    Family,
    joint_changes,
    losses,
    modal_dampers,
    shear_matrix,
    storey_changes,
    storey_diagonal,
)
from storeywatch_models.pnode.networks import (
    DRIFT,
    NEURONS,
    RATE,
    SHEAR,
    Networks,
    input_matrix,
    interpret,
)
from storeywatch_models.pnode.screening import screen
from storeywatch_models.pnode.spectra import Spectrum, spectrum_for
from storeywatch_models.pnode.training import Trial, approach, train
from storeywatch_models.pnode.uncertainty import covariance_of, model_error
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.motion import Motion

Groups = Sequence[Sequence[int]]

FAR_START = 0.7
"""A second start for the indices. With few sensors, a large loss can mimic another mode."""
WORTHWHILE = 0.5
"""Tanh layers are dropped if they leave more than this share of the linear paths' residual
variance. They would then be fitting something else: friction, rocking or a change in mid-window."""
MOST_FLOORS = 40
"""A taller building gets no tanh layers, as its rollout would take minutes."""
COLLAPSED = 0.95
"""No storey stands with such a loss. A fit that needs one is imitating a sensor's slow drift."""
CURVE_POINTS = 21


@dataclass(frozen=True)
class Curve:
    """A group's shear against its drift; each array is (point,)."""

    drift: FloatArray
    """m, summed over the group's storeys."""
    force: FloatArray
    """N."""
    healthy_force: FloatArray


@dataclass(frozen=True)
class PnodeFit:
    indices: FloatArray
    """(group,): the share of stiffness lost."""
    covariance: FloatArray
    """(group, group), from noise, model error and `Prior.errors`, but not `index_covariance`."""
    cubic: tuple[float | None, ...]
    """For each group, N/m³; None where its networks are linear."""
    damping_change: FloatArray
    """(group,): damping gained, as a share of the healthy damping."""
    curves: tuple[Curve, ...]
    explained: float
    """The share of the response's variance that the fit explains, 0 to 1."""
    networks: Networks
    prior: Prior
    """What `networks` act on: the given prior with its modes' damping and its joints refitted."""


def fit_pnode(prior: Prior, motion: Motion, groups: Groups, *, nonlinear: bool = True) -> PnodeFit:
    """Trains one network for each storey, and reads the damage from them.

    Each of `groups` is a run of springs, numbered from 0, with one index. Channels
    on levels that the prior lacks are ignored. With `nonlinear` off, the tanh layers are not used.
    Raises ValueError if the motion has no ground, no live floor, or is too short.
    """
    springs = [spring for group in groups for spring in group]
    known = set(springs) <= set(range(len(prior.mass)))
    if not (springs and all(map(len, groups)) and known and len(set(springs)) == len(springs)):
        raise ValueError("groups must be separate, non-empty runs of the prior's springs")
    trial, for_covariance = trust_sensors(
        _train_linear_paths(prior, spectrum_for(prior, motion), groups)
    )
    neurons = np.zeros((len(prior.mass), NEURONS, 5))
    weights, states, explained = trial.weights, trial.trajectory(), trial.explained
    allowed = WORTHWHILE * (1 - explained)
    screened, storeys = (
        screen(trial) if nonlinear and len(prior.mass) <= MOST_FLOORS else (trial, [])
    )
    if storeys and 1 - screened.explained < allowed:
        # Most windows never get here, and so never load torch.
        from storeywatch_models.pnode.nonlinear import train_layers

        rolled = train_layers(prior, screened, storeys)
        if 1 - rolled.explained < allowed:
            weights, neurons[storeys], _ = rolled.problem.split(rolled.unknowns)
            for_covariance, states, explained = screened, rolled.trajectory(), rolled.explained
    family = trial.problem.family
    paths = _linear_paths(prior, family, groups)
    networks = Networks(paths @ weights, neurons)
    beyond = family.change(weights * ~paths.any(axis=(0, 1)))
    refitted = replace(
        prior,
        stiffness=prior.stiffness + beyond[STIFFNESS],
        damping=prior.damping + beyond[DAMPING],
    )
    inputs = np.tensordot(states, input_matrix(prior), (1, 2))
    own, cubic = interpret(networks, inputs)
    indices, gradient = _in_series(own, inputs, groups)
    gradient = -paths[:, SHEAR].T @ gradient
    # The covariance comes from a looser or an earlier fit: allow for how far the two differ.
    moved = indices - _in_series(-paths[:, SHEAR] @ for_covariance.weights, inputs, groups)[0]
    extra_variance = moved**2 + model_error(indices, explained) ** 2
    return PnodeFit(
        indices=indices,
        covariance=covariance_of(for_covariance, gradient, prior.errors) + np.diag(extra_variance),
        cubic=tuple(float(cubic[list(group)].sum()) or None for group in groups),
        damping_change=_damping_change(prior, refitted, networks, states, groups),
        curves=tuple(_curve(networks, inputs, list(group)) for group in groups),
        explained=explained if indices.max() < COLLAPSED else 0.0,
        networks=networks,
        prior=refitted,
    )


def _train_linear_paths(prior: Prior, spectrum: Spectrum, groups: Groups) -> Trial:
    stiffness = losses(prior, groups)
    starts = [0.0] if len(set(spectrum.dofs)) == len(prior.mass) else [0.0, FAR_START]
    near = approach(
        spectrum, Family.around(prior, stiffness), [np.full(len(groups), loss) for loss in starts]
    )
    by_storey = np.zeros(len(prior.mass))
    for group, loss in zip(groups, near, strict=True):
        by_storey[list(group)] = loss
    beyond = joint_changes(prior, by_storey) + modal_dampers(prior)
    family = Family.around(prior, storey_changes(prior, groups) + beyond)
    return train(spectrum, family, np.pad(near, (0, len(family.spread) - len(near))))


def _linear_paths(prior: Prior, family: Family, groups: Groups) -> FloatArray:
    """(storey, input, weight): the networks' linear paths for a unit of each weight.

    The last weights, for the joints and the modes' damping, belong to no storey.
    """
    units = np.eye(len(family.spread))
    paths = np.zeros((len(prior.mass), 3, len(units)))
    healthy = storey_diagonal(prior.stiffness)
    for weight, unit in enumerate(units[: len(storey_changes(prior, groups))]):
        change = family.change(unit)
        paths[:, SHEAR, weight] = storey_diagonal(change[STIFFNESS]) / healthy
        paths[:, RATE, weight] = storey_diagonal(change[DAMPING])
    return paths


def _in_series(
    own: FloatArray, inputs: FloatArray, groups: Groups
) -> tuple[FloatArray, FloatArray]:
    """Each group's index, (group,), and its gradient, (storey, group), by the storeys' `own`.

    The storeys of a group are springs in series, so each counts by the strain energy it holds.
    """
    kept = np.maximum(1 - own, 1 - INDEX_RANGE[1])
    energy = kept * np.abs((inputs[..., DRIFT] * inputs[..., SHEAR]).sum(axis=0)) + 1e-300
    shares = np.zeros((len(own), len(groups)))
    for column, group in enumerate(map(list, groups)):
        shares[group, column] = energy[group] / energy[group].sum()
    remaining = kept @ shares
    return 1 - remaining, shares * remaining / kept[:, None]


def _damping_change(
    healthy: Prior, refitted: Prior, networks: Networks, states: FloatArray, groups: Groups
) -> FloatArray:
    """(group,): the energy that its storeys absorb beyond what healthy ones would, as a share."""
    inputs = np.tensordot(states, input_matrix(healthy), (1, 2))
    velocity, rate = states[:, len(healthy.mass) :], inputs[..., RATE]
    viscous = networks.force(inputs) - networks.force(inputs * (np.arange(3) != RATE))
    gained = viscous + velocity @ shear_matrix(refitted.damping - healthy.damping).T
    before = velocity @ shear_matrix(healthy.damping).T
    extra, usual = (gained * rate).sum(axis=0), np.abs((before * rate).sum(axis=0))
    change = [extra[list(group)].sum() / (usual[list(group)].sum() or np.inf) for group in groups]
    return np.maximum(change, -1.0)


def _curve(networks: Networks, inputs: FloatArray, group: list[int]) -> Curve:
    """Over the drifts that the window saw, with the building deformed as it mostly was, at rest."""
    total = inputs[:, group, DRIFT].sum(axis=1)
    shape = np.tensordot(total, inputs, 1) / (total @ total + 1e-300)
    shape[:, RATE] = 0.0
    drift = np.linspace(-1, 1, CURVE_POINTS) * np.abs(total).max()
    along = drift[:, None, None] * shape
    healthy = along[:, group, SHEAR].mean(axis=1)
    return Curve(drift, healthy + networks.force(along)[:, group].mean(axis=1), healthy)
