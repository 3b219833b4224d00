"""Simulated shear buildings with an accelerometer on the ground and on every floor."""

from dataclasses import replace

import numpy as np

from storeywatch.domain.record import Record
from storeywatch.domain.structure import Structure
from storeywatch_models.building.prior import Prior
from storeywatch_models.simulation.linear import simulate

# The PNODE paper's model.
MASS = 1000.0
STIFFNESS = 2.0343e6


def shear_structure(storeys=3, id="tower", **fields):
    storey = {"height": 3.0, "mass": MASS, "stiffness": {"x": STIFFNESS}}
    names = ["ground", *(f"f{level}" for level in range(1, storeys + 1))]
    channels = [
        {"name": name, "level": level, "direction": "x", "unit": "m/s2"}
        for level, name in enumerate(names)
    ]
    return Structure(**{"id": id, "storeys": [storey] * storeys, "channels": channels, **fields})


def shear_building(losses):
    """One storey for each share of stiffness lost; the damping matrix stays the healthy one."""
    mass = np.full(len(losses), MASS)
    healthy = Prior.shear(mass, np.full(len(losses), STIFFNESS), 0.02)
    damaged = Prior.shear(mass, STIFFNESS * (1 - np.asarray(losses)), 0.02)
    return replace(damaged, damping=healthy.damping)


def shaken(losses, ground, rate=100.0, noise=0.0, seed=0, start=0.0, forces=None):
    """The record of `shear_structure`; `noise` is a share of each channel's RMS."""
    response = simulate(shear_building(losses), rate, ground, forces)
    table = np.column_stack([ground, response.acceleration])
    table += noise * table.std(axis=0) * np.random.default_rng(seed).standard_normal(table.shape)
    names = [channel.name for channel in shear_structure(len(losses)).channels]
    time = start + np.arange(len(ground)) / rate
    return Record.from_columns(time, dict(zip(names, table.T, strict=True)))
