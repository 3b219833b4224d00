"""Damage indices from one window of a measured ground motion and the response to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from storeywatch_models.arrays import FloatArray
from storeywatch_models.motion import Motion
from storeywatch_models.pnode.family import (
    DAMPING,
    STIFFNESS,
    Family,
    dashpots,
    losses,
    modal_dampers,
    shear_matrix,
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
from storeywatch_models.pnode.uncertainty import index_covariance
from storeywatch_models.prior import Prior

Groups = Sequence[Sequence[int]]

FAR_START = 0.7
"""A second start for the indices. With floors unseen, a large loss can pass for another mode."""
WORTHWHILE = 0.5
"""Of the variance that linear paths leave. Tanh layers that leave more stay silent: they would be
standing in for something else, such as friction, rocking or a change in mid-window."""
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
    """(group, group), from noise and model error, but not from the prior's own error."""
    cubic: tuple[float | None, ...]
    """For each group, N/m³; None where its networks are linear."""
    damping_change: FloatArray
    """(group,): damping gained, as a share of the healthy damping."""
    curves: tuple[Curve, ...]
    explained: float
    """The share of the response's variance that the fit explains, 0 to 1."""
    networks: Networks
    prior: Prior
    """What `networks` act on: the given prior with its modes' damping refitted."""


def fit_pnode(prior: Prior, motion: Motion, groups: Groups, *, nonlinear: bool = True) -> PnodeFit:
    """Trains one network for each storey, and reads the damage from them.

    Each of `groups` is a run of springs, numbered from 0, that share their linear path. Channels
    on levels that the prior lacks are ignored. With `nonlinear` off, the tanh layers stay silent.
    Raises ValueError if the motion has no ground, no live floor, or is too short.
    """
    springs = [spring for group in groups for spring in group]
    known = set(springs) <= set(range(len(prior.mass)))
    if not (springs and all(map(len, groups)) and known and len(set(springs)) == len(springs)):
        raise ValueError("groups must be separate, non-empty runs of the prior's springs")
    trial = _train_linear_paths(prior, spectrum_for(prior, motion), groups)
    neurons = np.zeros((len(prior.mass), NEURONS, 5))
    weights, states, explained = trial.weights, trial.trajectory(), trial.explained
    allowed = WORTHWHILE * (1 - explained)
    screened, storeys = screen(trial) if nonlinear else (trial, [])
    if storeys and 1 - screened.explained < allowed:
        # Most windows never get here, and so never load the compiler.
        from storeywatch_models.pnode.nonlinear import train_layers

        rolled = train_layers(prior, screened, storeys)
        if 1 - rolled.explained < allowed:
            weights, neurons[storeys], _ = rolled.course.split(rolled.unknowns)
            trial, states, explained = screened, rolled.trajectory(), rolled.explained
    refitted, linear = _linear_paths(prior, trial.problem.family, weights, len(groups))
    networks = Networks(linear, neurons)
    inputs = np.tensordot(states, input_matrix(prior), (1, 2))
    indices, cubic = interpret(networks, inputs)
    shared = np.array([indices[list(group)].mean() for group in groups])
    # After a rollout, the covariance is still the screening's: allow for how far the two differ.
    moved = shared - trial.weights[: len(groups)]
    return PnodeFit(
        indices=shared,
        covariance=index_covariance(trial, len(groups), explained) + np.diag(moved**2),
        cubic=tuple(float(cubic[list(group)].sum()) or None for group in groups),
        damping_change=_damping_change(prior, refitted, networks, states, groups),
        curves=tuple(_curve(networks, inputs, list(group)) for group in groups),
        explained=explained,
        networks=networks,
        prior=refitted,
    )


def _train_linear_paths(prior: Prior, spectrum: Spectrum, groups: Groups) -> Trial:
    """Its weights are each group's loss, then each group's dashpot, then the modes' damping."""
    stiffness = losses(prior, groups)
    starts = [0.0] if len(set(spectrum.dofs)) == len(prior.mass) else [0.0, FAR_START]
    near = approach(
        spectrum, Family.around(prior, stiffness), [np.full(len(groups), loss) for loss in starts]
    )
    damping = dashpots(prior, groups) + modal_dampers(prior)
    family = Family.around(prior, stiffness + damping)
    return train(spectrum, family, np.r_[near, np.zeros(len(damping))])


def _linear_paths(
    prior: Prior, family: Family, weights: FloatArray, count: int
) -> tuple[Prior, FloatArray]:
    """The prior with the modes' new damping, and the weights of `count` groups as linear paths."""
    kind = np.arange(len(weights)) // count
    lost, dashed, modal = (
        family.change(weights * part) for part in (kind == 0, kind == 1, kind > 1)
    )
    linear = np.zeros((len(prior.mass), 3))
    linear[:, SHEAR] = storey_diagonal(lost[STIFFNESS]) / storey_diagonal(prior.stiffness)
    linear[:, RATE] = storey_diagonal(dashed[DAMPING])
    return replace(prior, damping=prior.damping + modal[DAMPING]), linear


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
