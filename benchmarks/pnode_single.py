"""The paper's rival: one network that sees the whole state and pushes on every floor.

It gets the same solver, start and noise model as the storeys' networks, so that only the
architecture differs. The buildings compared are linear, so its linear path is all that it needs.
"""

from itertools import product

import numpy as np

from storeywatch_models.pnode.family import (
    DAMPING,
    STIFFNESS,
    Family,
    Weight,
    losses,
    shear_matrix,
)
from storeywatch_models.pnode.spectra import spectrum_for
from storeywatch_models.pnode.training import approach, train


def single_network_indices(prior, motion):
    """(storey,): minus the slope of the shear that the network adds, against the healthy shear."""
    count = len(prior.mass)
    floors = np.eye(count)
    storeys = Family.around(prior, losses(prior, [[storey] for storey in range(count)]))
    spectrum = spectrum_for(prior, motion)
    start = storeys.change(approach(spectrum, storeys, [np.zeros(count)]))
    weights = [
        Weight([(kind, left, right)], np.abs(matrix).max())
        for kind, matrix in ((STIFFNESS, prior.stiffness), (DAMPING, prior.damping))
        for left, right in product(floors, floors)
    ]
    family = Family.around(prior, weights)
    trial = train(spectrum, family, start[:2].ravel())
    states = trial.trajectory()
    gained = states @ shear_matrix(np.hstack(family.change(trial.weights)[:2])).T
    healthy = states[:, :count] @ shear_matrix(prior.stiffness).T
    return -(gained * healthy).sum(axis=0) / (healthy**2).sum(axis=0)
