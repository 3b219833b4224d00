"""Harmless earthquakes on buildings that differ from the prior as much as the real one may.

They stand in for shaking that commissioning did not see: they set the residual's tolerance, and
show the neighbour network how the floors follow the ground.
"""

from dataclasses import replace

import numpy as np
from scipy import integrate, linalg

from storeywatch.domain.record import Record
from storeywatch.domain.structure import Direction, Structure
from storeywatch_models.building.prior import Prior, drift_matrix, modal_damping
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

_EARTHQUAKES = 8
_SECONDS, _QUIET_SECONDS = 25.0, 5.0
_RATES = (20.0, 200.0)
"""Hz, the least and the most: between them lies all that an earthquake excites."""
_PEAK = 10.0
"""Times the event trigger: 0.1 g by default. The building is linear, so this hardly matters."""
_STOREY_SCATTER = 0.02
"""One standard deviation of each storey's stiffness, for a prior that states no errors."""
_DAMPING_FACTORS = (1.0, 2.0)
"""All damping lies between these times the prior's, since it rises with amplitude."""
_DAMPING_SCATTER = 0.1
"""Of each mode's: the error 1/√(ζωT) of ten minutes of ambient motion, at 2% and 1.3 Hz."""
_NOISE = 0.02
"""Of each channel's RMS, as from gains and clocks that are slightly off."""


def simulated_earthquakes(
    structure: Structure, direction: Direction, prior: Prior, rate: float
) -> list[Record]:
    """Records in SI of shaking along one direction, at about `rate` Hz; always the same ones.

    Channels of other directions read zero, and those that the prior lacks are left out.
    """
    rng, rate = np.random.default_rng(0), float(np.clip(rate, *_RATES))
    band, records = structure.monitor.environmental_band, []
    for weather in np.linspace(-band, band, _EARTHQUAKES):
        ground = synthetic_earthquake(rate, _SECONDS, _PEAK * structure.monitor.trigger, rng)
        ground = np.pad(ground, (round(_QUIET_SECONDS * rate), 0))
        response = simulate(_drawn(prior, 1 + weather * (1 - band), rng), rate, ground)
        velocity = integrate.cumulative_trapezoid(ground, dx=1 / rate, initial=0)
        displacement = integrate.cumulative_trapezoid(velocity, dx=1 / rate, initial=0)
        motions = {  # of the ground, and of the floors relative to it
            "acceleration": (ground, response.acceleration - ground[:, None]),
            "velocity": (velocity, response.velocity),
            "displacement": (displacement, response.displacement),
        }
        columns = {}
        for channel in structure.motion_channels:
            base, floors = motions[channel.quantity]
            if channel.direction != direction:
                values = np.zeros(len(ground))
            elif channel.level == 0:
                values = base
            elif channel.level in prior.levels:
                values = floors[:, prior.levels.index(channel.level)] + base * (
                    not channel.relative
                )
            else:
                continue
            columns[channel.name] = values + _NOISE * values.std() * rng.normal(size=len(ground))
        records.append(Record.from_columns(np.arange(len(ground)) / rate, columns))
    return records


def _drawn(prior: Prior, weather: float, rng: np.random.Generator) -> Prior:
    """One building that the prior allows, with all its stiffness multiplied by `weather`."""
    stiffness, mass, count = prior.stiffness, prior.mass, len(prior.mass)
    if prior.errors is not None:
        change = np.tensordot(rng.normal(size=len(prior.errors)), prior.errors, 1)
        # The errors are first-order; as exponents they leave mass and stiffness positive.
        squared, shapes = linalg.eigh(change[:-1], stiffness)
        stiffness = (stiffness @ shapes * np.exp(squared.clip(-1, 1))) @ shapes.T @ stiffness
        mass = mass * np.exp((change[-1] / mass).clip(-1, 1))
    else:
        drift, scatter = drift_matrix(count), np.exp(_STOREY_SCATTER / 2 * rng.normal(size=count))
        by_storey = np.linalg.solve(drift, scatter[:, None] * drift)
        stiffness = by_storey.T @ stiffness @ by_storey
    stiffness = weather * stiffness
    factors = rng.uniform(*_DAMPING_FACTORS) * np.exp(_DAMPING_SCATTER * rng.normal(size=count))
    damping = modal_damping(mass, stiffness, prior.damping_ratios * factors)
    return replace(prior, mass=mass, stiffness=stiffness, damping=damping)
